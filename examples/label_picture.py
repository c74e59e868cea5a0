"""Classifies a picture, prints the best labels, and writes a copy that shows the first.

Usage: python label_picture.py MODEL.dfp CONFIG.json PICTURE LABELLED.png
docs/getting-started.md says where the first two come from. It needs Pillow.
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import mxflow

program, config, source, target = sys.argv[1:]
labels = json.loads(Path(config).read_bytes())["id2label"]
picture = ImageOps.exif_transpose(Image.open(source)).convert("RGB")

# The DFP knows the input's size, and how its pixels are scaled.
model = mxflow.Dfp(program).models[0]
_, _, height, width = model.inputs[0].shape
if model.preprocessing is None:
    sys.exit("compile the model with --mean and --std")
pixels = np.asarray(ImageOps.fit(picture, (width, height), Image.Resampling.BILINEAR))
pixels = (pixels - model.preprocessing.mean) / model.preprocessing.std
frame = pixels.transpose(2, 0, 1)[np.newaxis].astype(np.float32)

session = mxflow.InferenceSession(program)
scores = session.run(None, {model.inputs[0].name: frame})[0][0]

shares = np.exp(scores - scores.max())
shares /= shares.sum()
lines = [f"{shares[index]:.0%} {labels[str(index)]}" for index in np.argsort(-shares)[:3]]
print(*lines, sep="\n")
ImageDraw.Draw(picture).text((8, 8), lines[0], font_size=picture.width / 20, stroke_width=2, stroke_fill="black")
picture.save(target)
