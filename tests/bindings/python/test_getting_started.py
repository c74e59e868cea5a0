"""The two programs of docs/getting-started.md, with a model that tells a picture's colour."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import mxflow
from models import model

PYTHON = [sys.executable, Path(__file__).parents[3] / "examples" / "label_picture.py"]
CPP = [Path(os.environ["MXFLOW_TEST_PROGRAMS"]) / "label_picture"]


@pytest.mark.parametrize("program", [PYTHON, CPP], ids=["python", "cpp"])
def test_labels_the_centre_of_a_picture(program, folder):
    colours = model("""colours (float[1, 3, 8, 8] x) => (float[1, 3] y) {
        means = GlobalAveragePool(x)
        y = Flatten(means)
    }""")
    scaling = mxflow.Preprocessing(mean=(100, 0, 0), std=(50, 100, 200))
    mxflow.NeuralCompiler(colours, target="cpu", preprocessing=scaling, dfp_fname="colours.dfp").run()
    Path("config.json").write_text(json.dumps({"id2label": {"0": "red", "1": "green", "2": "blue"}}))
    pixels = np.full((100, 400, 3), (255, 0, 0), np.uint8)
    pixels[:, 120:280] = (100, 200, 200)
    Image.fromarray(pixels).save("picture.png")

    arguments = ["colours.dfp", "config.json", "picture.png", "labelled.png"]
    done = subprocess.run([*program, *arguments], capture_output=True, text=True)

    # The scores are 0, 2 and 1.
    assert done.stdout.splitlines() == ["67% green", "24% blue", "9% red"], done.stderr
    labelled = np.asarray(Image.open("labelled.png"))
    assert (labelled[:50] == 255).all(axis=2).any()
    np.testing.assert_array_equal(labelled[50:], pixels[50:])
