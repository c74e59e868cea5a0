"""Small test sets, and models whose answers on them are plain to see."""

import json
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

import models

COLOURS = {"red": (250, 0, 0), "green": (0, 250, 0), "blue": (0, 0, 250)}


def save(path, colour="red", size=(24, 16), orientation=None, **options):
    """`colour` is a name, three values or all the pixels."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(colour, np.ndarray):
        image = Image.fromarray(colour)
    else:
        image = Image.new("RGB", size, COLOURS.get(colour, colour))
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    image.save(path, **options)
    return Path(path)


def classifier(path, colours):
    """Each class's score is the picture's mean colour times that class's."""
    weights = ", ".join(str(float(value)) for colour in colours for value in colour)
    text = f"""g (float[1, 3, 8, 8] x) => (float[1, {len(colours)}] y)
        <float[{len(colours)}, 3, 1, 1] w = {{{weights}}}> {{
        each = Conv(x, w)
        mean = GlobalAveragePool(each)
        y = Flatten(mean)
    }}"""
    onnx.save(models.model(text), path)


def detector(path):
    """YOLOv8's layout. Each of 4x4 cells of 16 pixels is a box, whose scores are its mean red, green and blue."""
    centres = np.arange(8, 64, 16)
    boxes = np.concatenate([np.tile(centres, 4), np.repeat(centres, 4), np.full(32, 16)])
    text = f"""g (float[1, 3, 64, 64] x) => (float[1, 7, 16] y)
        <float[1, 4, 16] boxes = {{{", ".join(f"{value}.0" for value in boxes)}}}, int64[3] shape = {{1, 3, 16}}> {{
        cells = AveragePool<kernel_shape = [16, 16], strides = [16, 16]>(x)
        scores = Reshape(cells, shape)
        y = Concat<axis = 1>(boxes, scores)
    }}"""
    onnx.save(models.model(text), path)


def cells(*painted):
    """A black picture for `detector`, with a colour in each given row and column."""
    pixels = np.zeros((64, 64, 3), np.uint8)
    for row, column, colour in painted:
        pixels[16 * row : 16 * row + 16, 16 * column : 16 * column + 16] = COLOURS.get(colour, colour)
    return pixels


def write_coco(path, images, annotations, categories):
    """Images are a name and two sizes, annotations an image's index, an id and a box, and categories names by id."""
    document = {
        "images": [{"id": index, "file_name": n, "width": w, "height": h} for index, (n, w, h) in enumerate(images)],
        "annotations": [
            {"id": number, "image_id": image, "category_id": category, "bbox": box}
            for number, (image, category, box) in enumerate(annotations)
        ],
        "categories": [{"id": number, "name": name} for number, name in categories.items()],
    }
    Path(path).write_text(json.dumps(document))
    return document
