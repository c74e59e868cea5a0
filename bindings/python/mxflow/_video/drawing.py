"""Boxes and labels, drawn on a picture's planes. A video's frames so stay in YUV from decoder to encoder."""

import colorsys
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mxflow._elements import Array
from mxflow._files import PathLike
from mxflow._video.lettering import Lettering
from mxflow._video.results import Result

_RED_AND_BLUE_SHARES = {"ITU601": (0.299, 0.114), "ITU709": (0.2126, 0.0722)}  # Of the luma.
_GOLDEN_TURN = 0.618034  # Keeps the hues of near classes far apart.


class Area(NamedTuple):
    """Where the picture lies on the planes."""

    left: int
    top: int
    width: int
    height: int


def colour_of(number: int) -> tuple[float, float, float]:
    """Red, green and blue, from 0 to 1, and light enough for black letters."""
    return colorsys.hsv_to_rgb((1 / 3 + number * _GOLDEN_TURN) % 1, 0.65, 1)


@lru_cache(maxsize=4096)
def _shades(number: int, matrix: str | None) -> Array:
    """For each plane, its value under each coverage of a black letter on the class's colour."""
    rgb = np.outer(colour_of(number), np.linspace(1, 0, 256))
    levels = 255 * rgb
    if matrix:
        red, blue = _RED_AND_BLUE_SHARES[matrix]
        luma = red * rgb[0] + (1 - red - blue) * rgb[1] + blue * rgb[2]
        chroma = [128 + 112 * (rgb[channel] - luma) / (1 - share) for channel, share in ((2, blue), (0, red))]
        levels = np.stack([16 + 219 * luma, *chroma])
    shades: Array = np.rint(levels).astype(np.uint8)
    return shades


class Painter:
    """For one thread. With a matrix the planes are Y, U and V in 4:2:0, and without one R, G and B."""

    def __init__(self, width: int, height: int, matrix: str | None, font: PathLike | None) -> None:
        self.size = width, height
        self._matrix = matrix
        self._steps = (1, 2, 2) if matrix else (1, 1, 1)
        self._lettering = Lettering(max(min(width, height) // 40, 11), font)
        self._stroke = 2 * max(min(width, height) // 540, 1)

    def draw(self, planes: Sequence[Array], result: Result, area: Area) -> None:
        entries = list(zip(result.classes.tolist(), result.labels, result.scores.tolist(), strict=True))
        line = self._lettering.height
        if result.boxes is None:
            for row, entry in enumerate(entries[: max(area.height // line, 1)]):
                self._tag(planes, area.left, area.top + row * line, *entry)
            return
        height, width, _ = result.picture.shape
        boxes = np.clip(result.boxes, 0, (width, height) * 2) * ((area.width / width, area.height / height) * 2)
        boxes += (area.left, area.top) * 2
        for box, entry in reversed(list(zip(boxes.tolist(), entries, strict=True))):  # The best lies on top.
            if not any(map(math.isnan, box)):
                # Even places, as a sample of chroma covers two pixels each way.
                left, top, right, bottom = (2 * round(side / 2) for side in box)
                self._outline(planes, left, top, right, bottom, entry[0])
                self._tag(planes, left, top - line if top >= line else top, *entry)

    def _outline(self, planes: Sequence[Array], left: int, top: int, right: int, bottom: int, number: int) -> None:
        for plane, step, shades in zip(planes, self._steps, _shades(number, self._matrix), strict=True):
            inside, stroke = plane[top // step : bottom // step, left // step : right // step], self._stroke // step
            inside[:stroke] = inside[-stroke:] = inside[:, :stroke] = inside[:, -stroke:] = shades[0]

    def _tag(self, planes: Sequence[Array], left: int, top: int, number: int, label: str, score: float) -> None:
        mask = np.hstack([self._lettering.mask(label, str(number)), self._lettering.mask(f"{score:.2f}")])
        left = max(min(left, self.size[0] - mask.shape[1]), 0)
        for plane, step, shades in zip(planes, self._steps, _shades(number, self._matrix), strict=True):
            part = mask[::step, ::step]
            target = plane[top // step :, left // step :][: part.shape[0], : part.shape[1]]
            target[:] = shades.take(part[: target.shape[0], : target.shape[1]])
