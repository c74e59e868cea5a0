"""Voxels that lie in a file as they would in memory."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from mxflow._dense.image import Box, Sizes
from mxflow._elements import Array

# A last axis up to this long holds a pixel's channels rather than a row.
_MOST_SAMPLES = 16


@dataclass(frozen=True)
class Mapped:
    """It maps a plane at a time, since mapped pages count as the process's memory."""

    file: Path | BinaryIO
    offset: int | Array  # Or one for each index of the first axes, as for a TIFF's pages.
    shape: Sizes
    dtype: np.dtype[Any]
    is_fortran: bool = False

    def __getitem__(self, box: Box, /) -> Array:
        values = np.empty([part.stop - part.start for part in box], self.dtype)
        for plane, part in self._planes(box, values, "r"):
            part[...] = plane
        return values

    def __setitem__(self, box: Box, values: Array, /) -> None:
        for plane, part in self._planes(box, values, "r+"):
            plane[...] = part

    def _planes(self, box: Box, values: Array, mode: Literal["r", "r+"]) -> Iterator[tuple[Array, Array]]:
        shape = self.shape
        if self.is_fortran:
            shape, box, values = shape[::-1], box[::-1], values.T
        offsets = np.asarray(self.offset)
        outer = offsets.ndim
        rank = min(3 if shape[-1] <= _MOST_SAMPLES else 2, len(shape) - outer)
        for index in np.ndindex(values.shape[:-rank]):
            place = tuple(part.start + at for part, at in zip(box, index, strict=False))
            piece = np.memmap(self.file, self.dtype, mode, int(offsets[place[:outer]]), shape[outer:])
            yield piece[place[outer:] + box[-rank:]], values[index]


def reserve(file: BinaryIO, size: int = 0) -> None:
    """Takes the room for a file of at least that size: a full disk must be an error now, not a signal from a page."""
    file.flush()
    os.posix_fallocate(file.fileno(), 0, max(size, os.fstat(file.fileno()).st_size))
