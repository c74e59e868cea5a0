"""A folder with a TIFF, PNG or .npy file for each slice."""

import fnmatch
import itertools
import re
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from mxflow._console import spell
from mxflow._dense.formats import npy, tiff
from mxflow._dense.image import UNNAMED, Box, Image
from mxflow._dense.location import Location, name_parts, natural_key
from mxflow._elements import Array
from mxflow._errors import InvalidError

_FORMATS = {".tif": "TIFF", ".tiff": "TIFF", ".png": "PNG", ".npy": "npy"}
# What may stand before the number in the files' names, as in cell_t007.tif.
_PREFIXES = {"t": "T", "tp": "T", "time": "T", "c": "C", "ch": "C", "channel": "C"}


def read(location: Location, files: ExitStack) -> Image:
    names = [path.name for path in location.path.iterdir() if path.suffix.lower() in _FORMATS and not path.is_dir()]
    names = sorted(fnmatch.filter((name for name in names if name[0] != "."), location.name or "*"), key=natural_key)
    if not names:
        raise InvalidError(
            f"{location} holds no TIFF, PNG or .npy files" + f" like {location.name!r}" * bool(location.name)
        )
    parts = [Location(location.path / name, _FORMATS[Path(name).suffix.lower()], "", location.series) for name in names]
    with ExitStack() as opened:
        first = _read_slice(parts[0], opened)
    stack = Stack(parts, first)
    files.callback(stack.close)
    letter, problem = _axis_of(names)
    letters = first.letters
    if len(letters.replace("C", "")) == 2:
        letters = "YX" if letters == UNNAMED * 2 else letters
        letter = letter or "Z"
    doubt = problem and (
        f"{location} {problem}; pick the files with a pattern, as in '{location.path.name}/*_c0.tif', "
        "or give --axes, as in --axes ZYX, to stack them as they are"
    )
    letters = (letter if letter and letter not in letters else UNNAMED) + letters
    return replace(
        first, voxels=stack, letters=letters, doubt=first.doubt or doubt, files=[part.path for part in parts]
    )


class Stack:
    """It keeps the slices of the last box open, since the next tile mostly needs the same. Any thread may read."""

    def __init__(self, parts: list[Location], first: Image) -> None:
        self.shape = (len(parts), *first.voxels.shape)
        self.dtype = first.voxels.dtype.newbyteorder("=")
        self._parts = parts
        self._first = _kind_of(first)
        self._open: dict[int, tuple[Image, ExitStack]] = {}
        self._lock = threading.Lock()

    def __getitem__(self, box: Box, /) -> Array:
        wanted = range(box[0].start, box[0].stop)
        values = np.empty([part.stop - part.start for part in box], self.dtype)
        with self._lock:
            self.close(but=wanted)
            for place, index in enumerate(wanted):
                with self._parts[index].named_in_errors():
                    values[place] = self._slice(index).voxels[box[1:]]
        return values

    def check(self) -> None:
        """Finds a slice that does not belong before any time is spent on predicting."""
        for index in range(len(self._parts)):
            self._slice(index)
            self.close()

    def close(self, but: range = range(0)) -> None:
        for index in [index for index in self._open if index not in but]:
            self._open.pop(index)[1].close()

    def _slice(self, index: int) -> Image:
        if index not in self._open:
            with ExitStack() as files:
                image = _read_slice(self._parts[index], files)
                if _kind_of(image) != self._first:
                    raise InvalidError(
                        f"{self._parts[index]} is {_kind_of(image)}, but {self._parts[0]} is {self._first}"
                    )
                self._open[index] = image, files.pop_all()
        return self._open[index][0]


def _read_slice(location: Location, files: ExitStack) -> Image:
    with location.named_in_errors():
        if location.format == "PNG":
            location.choose_series([""])
            pixels = location.library().png_decode(location.path.read_bytes())
            return Image(pixels, "YXC"[: pixels.ndim])
        image = (tiff.read if location.format == "TIFF" else npy.read)(location, files)
    if len(image.files) > 1:
        raise InvalidError(
            f"{location} is one of an OME image's files; name it, in place of the folder, to read them all"
        )
    return image


def _kind_of(image: Image) -> str:
    return f"{spell(image.voxels.shape)} {image.voxels.dtype.name}"


def _axis_of(names: list[str]) -> tuple[str, str]:
    """The letter that the names give their number, if any, and why they are not plainly one series, if so."""
    parts = [name_parts(Path(name).stem) for name in names]
    places: set[int] = set()
    steps = []
    for index, (before, after) in enumerate(itertools.pairwise(parts)):
        places |= {at for at, pair in enumerate(itertools.zip_longest(before, after)) if pair[0] != pair[1]}
        if len(places) != 1 or min(places) % 2 == 0 or before == after:
            return "", f"holds files that are not numbered as one series, such as {_pair(names, index)}"
        steps.append(after[min(places)] - before[min(places)])
    if not steps:
        return "", ""
    if min(steps) != max(steps):
        return "", f"lacks the slices between {_pair(names, steps.index(max(steps)))}"
    return _PREFIXES.get(re.split("[^a-z]", parts[0][min(places) - 1])[-1], ""), ""


def _pair(names: list[str], index: int) -> str:
    return f"{names[index]!r} and {names[index + 1]!r}"
