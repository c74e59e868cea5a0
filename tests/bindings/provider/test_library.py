"""The library in whole processes: beside other modules, loaded again, and from C."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import mxflow
from sessions import alone, dense, model, normal

ROOT = Path(__file__).parents[3]

PLUG_IN = """
import numpy, onnxruntime
onnxruntime.register_execution_provider_library("mxflow", library)
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.add_provider_for_devices([d for d in onnxruntime.get_ep_devices() if d.ep_vendor == "mxflow"], {})
session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
print(session.run(None, {"x": numpy.ones((1, 64), "f")})[0].sum())
del session, options
onnxruntime.unregister_execution_provider_library("mxflow")
"""
NATIVE = """
import mxflow, numpy
print(mxflow.InferenceSession(path).run(None, {"x": numpy.ones((1, 64), "f")})[0].sum())
"""


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(
    "steps", [(PLUG_IN, PLUG_IN), (NATIVE, PLUG_IN), (PLUG_IN, NATIVE)], ids=["again", "after", "before"]
)
def test_loading(tmp_path, steps):
    path = tmp_path / "model.onnx"
    onnx.save(dense(), path)
    script = f"library, path = {mxflow.provider_library()!r}, {str(path)!r}" + "".join(steps)
    wanted = alone(path).run(None, {"x": np.ones((1, 64), np.float32)})[0].sum()
    assert list(map(float, output_of(sys.executable, "-c", script).split())) == pytest.approx([wanted] * 2, rel=1e-5)


def test_it_exports_two_functions_and_links_no_onnx_runtime():
    library = mxflow.provider_library()
    assert output_of("nm", "-D", "--defined-only", "-j", library).split() == ["CreateEpFactories", "ReleaseEpFactory"]
    needed = [line for line in output_of("readelf", "-d", library).splitlines() if "NEEDED" in line]
    assert needed
    assert not [line for line in needed if "onnxruntime" in line or "[libprotobuf" in line]


def test_a_build_without_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("mxflow._programs.__file__", str(tmp_path / "_programs.py"))
    with pytest.raises(mxflow.UnsupportedError, match="ONNXRUNTIME_INCLUDE_DIR"):
        mxflow.provider_library()


def test_the_c_example(tmp_path):
    (library,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    (tmp_path / "libonnxruntime_providers_shared.so").symlink_to(
        library.with_name("libonnxruntime_providers_shared.so")
    )
    program, path, raw = tmp_path / "example", tmp_path / "model.onnx", tmp_path / "input.raw"
    source, headers = ROOT / "examples/classify_onnxruntime.c", os.environ["ONNXRUNTIME_INCLUDE_DIR"]
    output_of("cc", source, "-I", headers, library, f"-Wl,-rpath,{tmp_path}", "-o", program)
    text = "g (float[n, 512] x) => (float[n, 512] y) { p = MatMul(x, w) y = Softmax(p) }"
    onnx.save(model(text, w=normal(512, 512, seed=1) / 8), path)
    normal(1, 512).tofile(raw)
    (scores,) = alone(path).run(None, {"x": normal(1, 512)})
    command = [program, mxflow.provider_library(), path, raw]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "mxflow takes 2 of 2 nodes" in done.stderr
    best, score = done.stdout.removeprefix("class ").split(":")
    assert (int(best), float(score)) == (scores.argmax(), pytest.approx(scores.max(), abs=1e-4))
