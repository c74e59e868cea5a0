"""Writing an HDF5 dataset.

The library does not survive a failed write: the file cannot be closed, and the process crashes later. So it only lays
the file out, in memory, and the tiles go straight to the places that it chose for their chunks.
"""

import io
import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

import numpy as np

from mxflow._dense.formats.attributes import attributes_of
from mxflow._dense.formats.hdf5 import members_of
from mxflow._dense.formats.mapped import reserve
from mxflow._dense.image import UNNAMED, Box, Header, Target
from mxflow._dense.location import Location
from mxflow._elements import Array
from mxflow._errors import InvalidError

_USUAL_NAME = "prediction"
_PAGE = 512


def check_nothing_is_lost(location: Location) -> None:
    if location.library().is_hdf5(location.path):
        with location.library().File(location.path, "r") as file:
            if others := set(members_of(file)) - {location.name or _USUAL_NAME}:
                raise InvalidError(f"overwriting {location} would lose {sorted(others)}; name another file")


def create(location: Location, file: BinaryIO, header: Header) -> Target:
    outline = _SparseFile()
    with ThreadPoolExecutor(1) as thread:  # In the main thread, Ctrl-C could fail one of the library's writes.
        offsets = thread.submit(_lay_out, location, outline, header).result()
    reserve(file, outline.size)
    for number, page in outline.pages.items():
        file.seek(number * _PAGE)
        file.write(page[: max(outline.size - number * _PAGE, 0)])
    return _Chunks(file, header, offsets)


def _lay_out(location: Location, outline: "_SparseFile", header: Header) -> Array:
    """Returns each chunk's offset."""
    h5py = location.library()
    plan = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    plan.set_chunk(header.chunk)
    plan.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    plan.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
    offsets = np.zeros([-(-size // step) for size, step in zip(header.shape, header.chunk, strict=True)], np.int64)

    def note(chunk: Any) -> None:
        offsets[tuple(at // step for at, step in zip(chunk.chunk_offset, header.chunk, strict=True))] = (
            chunk.byte_offset
        )

    with h5py.File(outline, "w") as file:
        kind, space = h5py.h5t.py_create(header.dtype), h5py.h5s.create_simple(header.shape)
        dataset = h5py.Dataset(h5py.h5d.create(file.id, None, kind, space, plan))
        file[location.name or _USUAL_NAME] = dataset
        for axis, letter in zip(dataset.dims, header.letters, strict=True):
            axis.label = letter.lower().strip(UNNAMED)
        dataset.attrs.update(attributes_of(header))
        dataset.id.chunk_iter(note)
    return offsets


class _Chunks:
    def __init__(self, file: BinaryIO, header: Header, offsets: Array) -> None:
        self._file = file
        self._header = header
        self._offsets = offsets

    def __setitem__(self, box: Box, values: Array, /) -> None:
        lacking = [(0, whole - size) for whole, size in zip(self._header.chunk, values.shape, strict=True)]
        self._file.seek(int(self._offsets[self._header.chunk_at(box)]))
        self._file.write(np.pad(values, lacking).tobytes())


class _SparseFile(io.RawIOBase):
    """A file in memory, in which what was never written takes no room."""

    def __init__(self) -> None:
        self.pages: dict[int, bytearray] = defaultdict(lambda: bytearray(_PAGE))
        self.size = 0
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def truncate(self, size: int | None = None, /) -> int:
        self.size = self._position if size is None else size
        return self.size

    def readinto(self, buffer: Any, /) -> int:
        for stored, part in self._parts(buffer):
            part[:] = stored
        return len(buffer)

    def write(self, buffer: Any, /) -> int:
        for stored, part in self._parts(buffer):
            stored[:] = part
        self.size = max(self.size, self._position)
        return len(buffer)

    def _parts(self, buffer: Any) -> Iterator[tuple[memoryview, memoryview]]:
        rest = memoryview(buffer).cast("B")
        while rest:
            number, start = divmod(self._position, _PAGE)
            stored = memoryview(self.pages[number])[start : start + len(rest)]
            yield stored, rest[: len(stored)]
            rest = rest[len(stored) :]
            self._position += len(stored)
