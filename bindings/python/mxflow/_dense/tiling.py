"""Cutting a volume into input tiles that overlap by the field of view, so that their outputs abut."""

import math

import numpy as np

from mxflow._console import spell
from mxflow._dense.image import Box, Sizes, Volume
from mxflow._dense.layout import Layout
from mxflow._dense.network import Network
from mxflow._elements import Array
from mxflow._errors import InvalidError

# A tile's outputs, unless told otherwise: enough to make the overlap cheap, in about 150 MB at 60 channels.
_USUAL_VOXELS = 1 << 18


class Tiling:
    """Tiles are numbered in row-major order, frame after frame."""

    def __init__(self, network: Network, layout: Layout, tile: Sizes | None, mirror: bool) -> None:
        self.network = network
        self.layout = layout
        self.frame_sizes = layout.shape[: len(layout.frames)]
        sizes = tuple(layout.shape[len(layout.frames) + axis] for axis in network.input_axes)
        self._overlaps = tuple(field - 1 for field in network.field)
        self._margins = tuple(overlap // 2 if mirror else 0 for overlap in self._overlaps)
        # The voxel that the first output stands for: the middle of its field of view, rounded down.
        self.offsets = tuple(0 if mirror else overlap // 2 for overlap in self._overlaps)
        self.output_sizes = sizes if mirror else _difference(sizes, self._overlaps)
        if min(self.output_sizes) < 1:
            raise InvalidError(
                f"the volume, {spell(sizes)}, is smaller than the field of view, {spell(network.field)}"
                + ("" if mirror else "; mirror padding would keep its size")
            )
        self.steps = tuple(map(min, self._choose_steps(tile), self.output_sizes))
        self._counts = tuple(-(-size // step) for size, step in zip(self.output_sizes, self.steps, strict=True))

    def __len__(self) -> int:
        return math.prod(self.frame_sizes + self._counts)

    def outputs_of(self, number: int) -> tuple[Box, Box]:
        """A tile's frame, and its outputs along the spatial axes."""
        place = [int(at) for at in np.unravel_index(number, self.frame_sizes + self._counts)]
        frames = len(self.frame_sizes)
        spatial = zip(place[frames:], self.steps, self.output_sizes, strict=True)
        return (
            tuple(slice(at, at + 1) for at in place[:frames]),
            tuple(slice(at * step, min((at + 1) * step, size)) for at, step, size in spatial),
        )

    def read(self, volume: Volume, number: int) -> Array:
        """A tile's input, with the model's axes."""
        frame, outputs = self.outputs_of(number)
        shape = self.layout.shape[len(frame) :]
        box = [slice(0, size) for size in shape]
        mirrored = {}
        for axis, part, overlap, margin in zip(
            self.network.input_axes, outputs, self._overlaps, self._margins, strict=True
        ):
            size = shape[axis]
            wanted = np.arange(part.start - margin, part.stop - margin + overlap)
            sources = np.minimum(wanted % (2 * size), (-1 - wanted) % (2 * size))  # NumPy's "symmetric".
            box[axis] = slice(int(sources.min()), int(sources.max()) + 1)
            if wanted[0] < 0 or wanted[-1] >= size:
                mirrored[axis] = sources - sources.min()
        block = self.layout.read(volume, (*frame, *box))
        block = block.reshape(block.shape[len(frame) :])
        for axis, sources in mirrored.items():
            block = block.take(sources, axis)
        return block

    def _choose_steps(self, tile: Sizes | None) -> Sizes:
        field, pinned = self.network.field, self.network.pinned_tile
        if tile is None:
            # Sides in proportion to the field of view waste the least on overlap.
            factor = (_USUAL_VOXELS / math.prod(field)) ** (1 / len(field))
            tile = tuple(
                fixed or side - 1 + math.ceil(side * factor) for side, fixed in zip(field, pinned, strict=True)
            )
        if len(tile) != len(field):
            raise InvalidError(f"a tile needs {len(field)} sizes, one for each spatial axis, not {spell(tile)}")
        if any(size < side for size, side in zip(tile, field, strict=True)):
            raise InvalidError(f"a tile of {spell(tile)} does not hold the field of view, {spell(field)}")
        if any(fixed not in (None, size) for size, fixed in zip(tile, pinned, strict=True)):
            raise InvalidError(f"the program was compiled for tiles of {spell(pinned)}, not {spell(tile)}")
        return _difference(tile, self._overlaps)


def _difference(sizes: Sizes, less: Sizes) -> Sizes:
    return tuple(size - part for size, part in zip(sizes, less, strict=True))
