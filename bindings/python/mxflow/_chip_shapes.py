"""The shapes that arrays have at the ports of MemryX's chips: [height, width, depth, channels], with no batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxflow._model import Model, NodeArg


def has_channels_first(model: Model) -> bool:
    """By the axes along which its windows slide, or else by its framework. Rows of tokens have them last."""
    if axes := [axis.input_axis for axis in model.spatial_axes]:
        return 1 not in axes
    has_pictures = any(len(port.shape) > 3 for port in (*model.inputs, *model.outputs))
    return has_pictures and "tf2onnx" not in model.metadata.producer_name


def fits(shape: Sequence[int | str | None], other: Sequence[int | str | None]) -> bool:
    """An open size fits any."""
    return len(shape) == len(other) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int)) for a, b in zip(shape, other, strict=True)
    )


def sizes_after_batch(port: NodeArg) -> list[int] | None:
    """None for a port that no chip could have: one without a batch of 1, or with other open sizes."""
    shape = port.shape
    sizes = [size for size in shape[1:] if isinstance(size, int)]
    return sizes if 1 <= len(sizes) == len(shape) - 1 <= 4 and fits(shape[:1], [1]) else None


def chip_shape(sizes: Sequence[int], channels_first: bool) -> list[int]:
    *space, channels = [*sizes[1:], sizes[0]] if channels_first else sizes
    if len(space) == 1:
        space = [1, *space]
    return [*space, *[1] * (3 - len(space)), channels]


def is_chip_shape(shape: Sequence[int | str | None], port: NodeArg, channels_first: bool) -> bool:
    """As in the SDK, sizes of 1 may stand anywhere."""
    sizes = sizes_after_batch(port)
    return sizes is not None and _squeezed(shape) == _squeezed(chip_shape(sizes, channels_first))


def from_chip(value: Any, port: NodeArg, channels_first: bool) -> Any:
    """For a value that `is_chip_shape`."""
    sizes = sizes_after_batch(port)
    assert sizes is not None
    if not channels_first:
        return np.reshape(value, [1, *sizes])
    return np.moveaxis(np.reshape(value, [1, *sizes[1:], sizes[0]]), -1, 1)


def to_chip(value: Any, port: NodeArg, channels_first: bool, keeps_depth: bool) -> Any:
    """What no chip could give stays as it is. SDK 1 leaves out a depth of 1."""
    sizes = sizes_after_batch(port)
    if sizes is None or len(value) != 1:
        return value
    shape = chip_shape(sizes, channels_first)
    if shape[2] == 1 and not keeps_depth:
        del shape[2]
    return np.ascontiguousarray(np.moveaxis(value, 1, -1) if channels_first else value).reshape(shape)


def _squeezed(shape: Sequence[int | str | None]) -> list[int | str | None]:
    return [size for size in shape if size != 1]
