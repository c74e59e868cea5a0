"""ImageDecoder against Pillow."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import mxflow
from nodes import run_node

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (37, 50, 4), np.uint8))
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "JPEG2000", "PPM"]


def saved(kind, mode="RGB", **settings):
    file = io.BytesIO()
    PICTURE.convert(mode).save(file, kind, **settings)
    return file.getvalue()


def decode(data, **attributes):
    return run_node("ImageDecoder", [np.frombuffer(data, np.uint8)], **attributes)[0]


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *((kind, mode) for kind in FORMATS for mode in ("RGB", "L")),
        *(("PNG", mode) for mode in ("RGBA", "LA", "P", "1")),
        ("BMP", "P"),
        ("WEBP", "RGBA"),
    ],
)
def test_decodes_as_pillow_does(kind, mode, capfd):
    data = saved(kind, mode)
    picture = Image.open(io.BytesIO(data)).convert("RGB")
    assert_array_equal(decode(data), picture)
    assert_array_equal(decode(data, pixel_format="BGR")[..., ::-1], picture)
    assert_array_equal(decode(data, pixel_format="Grayscale")[..., 0], picture.convert("L"))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", FORMATS)
def test_refuses_a_file_that_is_cut_off(kind):
    data = saved(kind)
    for size in (0, 20, len(data) // 2):
        with pytest.raises(mxflow.InvalidError, match="not a whole JPEG"):
            decode(data[:size])


@pytest.mark.parametrize(("kind", "mode"), [("BMP", "RGBA"), ("JPEG2000", "CMYK")])
def test_refuses_what_it_would_colour_wrongly(kind, mode):
    with pytest.raises(mxflow.UnsupportedError, match="four channels"):
        decode(saved(kind, mode))
