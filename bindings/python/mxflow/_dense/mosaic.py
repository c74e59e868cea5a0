"""Putting the tiles' results together: the output's axes, its voxel sizes, and each tile's place."""

from dataclasses import replace
from typing import Any

import numpy as np

from mxflow._dense.image import LETTERS, UNNAMED, Box, Header
from mxflow._dense.scale import Scales
from mxflow._dense.tiling import Tiling
from mxflow._elements import Array
from mxflow._errors import InvalidError, UnsupportedError


class Mosaic:
    """The output has the model's axes, with time in front and a stack's Z before Y. OME has an order of its own."""

    def __init__(self, tiling: Tiling, dtype: np.dtype[Any], is_ome: bool) -> None:
        self._tiling = tiling
        network, layout = tiling.network, tiling.layout
        others = {axis: size for axis, size in enumerate(network.output_shape) if axis not in network.output_axes}
        if None in others.values():
            raise UnsupportedError(
                "the model's output has an open size besides the spatial ones; pin it with --input-shape"
            )
        self._others = {axis: size or 0 for axis, size in others.items()}
        named = dict.fromkeys(others, UNNAMED if len(others) > 1 else "C")
        letters = "".join(self._arranged(layout.frames, layout.spatial, named))
        self._order = list(range(len(letters)))
        if is_ome:
            if UNNAMED in letters or not layout.spatial.endswith("YX"):
                raise InvalidError(
                    f"OME holds images with Y and X and no unnamed axis, but the output has the axes {letters}; "
                    "leave '.ome' out of its name"
                )
            self._order.sort(key=lambda axis: LETTERS.index(letters[axis]))
        elif "Z" in layout.frames:
            stack = self._order.pop(letters.index("Z"))
            self._order.insert(self._order.index(len(layout.frames) + min(network.output_axes)), stack)
        shape = self._arranged(tiling.frame_sizes, tiling.output_sizes, self._others)
        chunk = self._arranged([1] * len(layout.frames), tiling.steps, self._others)
        scales = Scales({letter: layout.scales[letter] for letter in layout.frames + layout.spatial})
        for letter, offset in zip(layout.spatial, tiling.offsets, strict=True):
            scales[letter] = replace(scales[letter], origin=scales[letter].at(offset))
        self.header = Header(self._stored(shape), self._stored(chunk), dtype, "".join(self._stored(letters)), scales)

    def box_of(self, number: int) -> Box:
        whole = {axis: slice(0, size) for axis, size in self._others.items()}
        return self._stored(self._arranged(*self._tiling.outputs_of(number), whole))

    def piece_of(self, result: Array) -> Array:
        """A tile's result with the output's axes."""
        return result.reshape((1,) * len(self._tiling.frame_sizes) + result.shape).transpose(self._order)

    def _arranged(self, frames: Any, spatial: Any, others: dict[int, Any]) -> list[Any]:
        """A value for each of the frames' axes, and then for each of the model's."""
        values = others | dict(zip(self._tiling.network.output_axes, spatial, strict=True))
        return [*frames, *(values[axis] for axis in sorted(values))]

    def _stored(self, values: Any) -> tuple[Any, ...]:
        return tuple(values[axis] for axis in self._order)
