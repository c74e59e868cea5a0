"""The work on tiles that one process does, be it the caller's or a Dask worker."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from mxflow._dense.image import Target, Volume
from mxflow._dense.predictor import Job, Predictor
from mxflow._elements import Array
from mxflow._errors import InvalidError

# A tile's number, and the digest that its input must have, if any.
Order: TypeAlias = tuple[int, bytes | None]

DIGEST_SIZE = 16


def digest_of(tile: Array) -> bytes:
    return hashlib.sha256(tile.tobytes()).digest()[:DIGEST_SIZE]


class Station:
    def __init__(self, job: Job, volume: Volume | None, target: Target | None, threads: int, streams: int = 1) -> None:
        self._job = job
        self._volume = volume
        self._target = target
        self._predictor = Predictor(job, threads, streams)

    def digest(self, number: int) -> bytes:
        return digest_of(self._read(number))

    def predict(self, number: int, digest: bytes | None, tile: Array | None = None) -> Array | None:
        """Returns the result, unless it has a target to write it to. Without a volume, it must be given the tile."""
        tile = self._read(number) if tile is None else tile
        if digest is not None and digest_of(tile) != digest:
            raise InvalidError("the volume changed during the prediction; restore it to resume, or ask to overwrite")
        result = self._predictor(tile)
        if self._target is None:
            return result
        self._target[self._job.mosaic.box_of(number)] = result
        return None

    def digests(self) -> Iterator[tuple[int, bytes]]:
        return ((number, self.digest(number)) for number in range(len(self._job.tiling)))

    def predictions(self, orders: Iterable[Order]) -> Iterator[tuple[int, Array | None]]:
        return ((number, self.predict(number, digest)) for number, digest in orders)

    def _read(self, number: int) -> Array:
        assert self._volume is not None
        return self._job.tiling.read(self._volume, number)
