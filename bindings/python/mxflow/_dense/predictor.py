"""Predicting one tile."""

import hashlib
from dataclasses import dataclass

import numpy as np

from mxflow._dense.levels import Levels
from mxflow._dense.mosaic import Mosaic
from mxflow._dense.tiling import Tiling
from mxflow._dfp import Dfp
from mxflow._elements import Array
from mxflow._errors import InvalidError, UnsupportedError
from mxflow._runner import Runner


@dataclass(frozen=True)
class Job:
    """All that decides a tile's result. It can be sent to another machine."""

    dfp: Dfp
    tiling: Tiling
    mosaic: Mosaic
    device: str
    levels: Levels

    def digest(self, volume_dtype: str) -> bytes:
        """Together with the digests of the tiles' inputs, it stands for the whole output."""
        header = self.mosaic.header
        geometry = self.tiling.layout.shape, header.shape, header.chunk, header.letters
        scaling = volume_dtype, self.levels
        digest = hashlib.sha256(repr((geometry, scaling, header.dtype.name, self.device)).encode())
        digest.update(bytes(self.dfp))
        return digest.digest()


class Predictor:
    """As many threads as there are streams may call it at once."""

    def __init__(self, job: Job, threads: int, streams: int = 1) -> None:
        self._job = job
        self._runner = Runner(job.dfp, 0, job.device, threads, streams)

    def __call__(self, tile: Array) -> Array:
        """The result has the output's axes."""
        network = self._job.tiling.network
        # A program with pinned sizes sees the last tiles filled up. The outputs that the filling reaches are dropped.
        lacking = [(fixed or size) - size for fixed, size in zip(network.input_shape, tile.shape, strict=True)]
        tile = self._job.levels.apply(tile, network, self._runner.model.inputs[0].dtype)
        if any(lacking):
            tile = np.pad(tile, [(0, count) for count in lacking], "edge")
        batch: Array = self._runner.run([tile[np.newaxis]])[0]
        if len(batch) != 1:
            raise UnsupportedError(f"the output's first axis must be the batch, but it has a size of {len(batch)}")
        result: Array = batch[0]
        kept = [slice(None)] * result.ndim
        for source, axis in zip(network.input_axes, network.output_axes, strict=True):
            kept[axis] = slice(result.shape[axis] - lacking[source])
        return self._job.mosaic.piece_of(self._as_output(result[tuple(kept)]))

    def _as_output(self, result: Array) -> Array:
        dtype = self._job.mosaic.header.dtype
        if dtype != np.uint8:
            return result.astype(dtype, copy=False)
        is_float = "float" in result.dtype.name
        levels = np.rint(result.astype(np.float32) * 255) if is_float else result
        if not 0 <= levels.min() <= levels.max() <= 255:
            raise InvalidError(
                f"uint8 holds {'probabilities from 0 to 1' if is_float else 'labels from 0 to 255'}, "
                f"but the model gave {result.min():g} to {result.max():g}; write float32"
            )
        return levels.astype(np.uint8)
