"""The forms in which MemryX's interfaces take frames and give results."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mxflow._errors import InvalidError
from mxflow._model import NodeArg
from mxflow._runner import Runner


def values_of(runner: Runner, data: Any) -> list[Any]:
    """Of a frame: an array, a list with one for each input, or a dict by name."""
    if isinstance(data, Mapping):
        return runner.in_order(data)
    return list(data) if isinstance(data, list | tuple) else [data]


def completed(ports: list[NodeArg], values: list[Any], copy: bool) -> list[Any]:
    """A batch of 1 may be left out of a shape."""
    if len(values) == len(ports):
        values = [_with_batch(port, value) for port, value in zip(ports, values, strict=True)]
    return [_copied(value) for value in values] if copy else values


def split_frames(runner: Runner, data: Any) -> list[Any]:
    """One frame, or a list of frames."""
    is_list = isinstance(data, list | tuple)
    if not is_list or (len(runner.model.inputs) > 1 and data and not isinstance(data[0], list | tuple | Mapping)):
        return [data]
    return list(data)


def unwrapped(items: list[Any]) -> Any:
    """A lone output, or a lone frame's result, comes without a list around it."""
    return items[0] if len(items) == 1 else items


def random_frame(runner: Runner) -> list[Any]:
    """Seeded. Floats are from [0, 1), and other types 0 or 1. An open batch is 1."""
    random = np.random.default_rng(0)
    frame = []
    for port in runner.model.inputs:
        shape = [1 if axis == 0 and not isinstance(size, int) else size for axis, size in enumerate(port.shape)]
        sizes = [size for size in shape if isinstance(size, int)]
        if port._shape is None or len(sizes) < len(shape):
            raise InvalidError(f"input {port.name!r} has open sizes; give inputs, or compile with input_shapes")
        values = random.random(sizes) if "float" in port.dtype.name else random.integers(0, 2, sizes)
        frame.append(np.asarray(values).astype(port.dtype))
    return frame


def _with_batch(port: NodeArg, value: Any) -> Any:
    shape = port.shape
    if (
        isinstance(value, np.ndarray)
        and value.ndim + 1 == len(shape)
        and (shape[0] == 1 or not isinstance(shape[0], int))
    ):
        return value[np.newaxis]
    return value


def _copied(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_copied(item) for item in value]
    return np.array(value, order="C") if hasattr(value, "dtype") else value
