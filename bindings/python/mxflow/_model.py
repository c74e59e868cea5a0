"""A model's inputs and outputs as ONNX has them, and their conversion to and from a program's tensors."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mxflow._calibration import RESIZINGS, Preprocessing
from mxflow._errors import InvalidError
from mxflow._gpu import borrow, dtype_named, to_host
from mxflow._values import OrtValue, spelt_as_in_onnx

if TYPE_CHECKING:
    from mxflow._native import core

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = list[int | str | None]

_MOST_AXES = 16


class NodeArg:
    """An input or output: a tensor, a list of tensors, or an optional of those, which may be None."""

    def __init__(self, name: str, element: str, shape: Shape | None, *, is_sequence: bool, is_optional: bool) -> None:
        self.name = name
        self._element = element
        self._shape = shape
        self._is_sequence = is_sequence
        self._is_optional = is_optional
        self._is_plain = not (is_sequence or is_optional or element == "bfloat16")
        self._carrier: np.dtype[Any] = np.dtype("uint16" if element == "bfloat16" else element)

    @property
    def type(self) -> str:
        """As ONNX spells it, such as "tensor(float)"."""
        text = spelt_as_in_onnx(self._element)
        text = f"seq({text})" if self._is_sequence else text
        return f"optional({text})" if self._is_optional else text

    @property
    def shape(self) -> Shape:
        """An open size is its name or None. It is empty if even the rank is open."""
        return list(self._shape or [])

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self._element) if self._element == "bfloat16" else self._carrier

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape!r})"

    def _with_sizes(self, sizes: Mapping[str, int]) -> NodeArg:
        """It tells those sizes in place of their names."""
        if not sizes or self._shape is None:
            return self
        port = copy.copy(self)
        port._shape = [sizes.get(size, size) if isinstance(size, str) else size for size in self._shape]
        return port

    def _tensor(self, value: Any) -> Array:
        """The value itself, if the runtime can read it where it lies."""
        if type(value) is not np.ndarray or value.dtype != self._carrier or self._element == "bfloat16":
            value = self._convert(value).view(self._carrier)
        flags = value.flags
        array: Array = value if flags.c_contiguous and flags.aligned else value.copy()
        return array

    def _convert(self, value: Any) -> Array:
        """Python's own numbers take the input's type. An array must have it already, in either byte order."""
        array = np.asarray(value)
        if hasattr(value, "dtype"):
            fits = array.dtype.name == self._element
        else:
            fits = array.size == 0 or array.dtype.kind in ("biuf" if "float" in self._element else "biu")
        if not fits:
            given = "None" if value is None else array.dtype
            raise InvalidError(f"input {self.name!r}: wrong type: the model takes {self._element}, but got {given}")
        converted = array.astype(self.dtype, copy=False)
        if converted.dtype.kind in "biu" and converted is not array and not np.array_equal(converted, array):
            raise InvalidError(f"input {self.name!r}: a value does not fit {self._element}")
        return converted

    def _pack(self, value: Any, on_cuda: bool = False) -> list[Any]:
        if type(value) is OrtValue:
            value = value._value
        # Elsewhere, what can convert itself does, as JAX's arrays do from any device.
        may_borrow = type(value) is not np.ndarray and (on_cuda or not hasattr(value, "__array__"))
        if may_borrow and not self._is_sequence and (borrowed := borrow(self.name, value)):
            return [borrowed, np.array(True)] if self._is_optional else [borrowed]
        if self._is_plain:
            return [self._tensor(value)]
        is_absent = self._is_optional and value is None
        if self._is_sequence:
            parts = self._pack_sequence([] if is_absent else value)
        elif is_absent:
            parts = [np.zeros([size if isinstance(size, int) else 0 for size in self.shape], self._carrier)]
        else:
            parts = [self._tensor(value)]
        return [*parts, np.array(not is_absent)] if self._is_optional else parts

    def _pack_sequence(self, value: Any) -> list[Array]:
        if not isinstance(value, list | tuple):
            raise InvalidError(f"input {self.name!r}: the model takes a list of arrays, but got {type(value).__name__}")
        tensors = [self._tensor(to_host(self.name, item)) for item in value]
        shapes = np.full((len(tensors), _MOST_AXES), -1, np.int64)
        for row, tensor in zip(shapes, tensors, strict=True):
            if tensor.ndim > _MOST_AXES:
                raise InvalidError(f"input {self.name!r}: a rank of {tensor.ndim} is more than {_MOST_AXES}")
            row[: tensor.ndim] = tensor.shape
        return [np.concatenate([np.empty(0, self._carrier), *(tensor.ravel() for tensor in tensors)]), shapes]

    def _unpack(self, parts: Iterator[Array]) -> Any:
        if self._is_plain:
            return next(parts)
        value: Any = next(parts)
        if not isinstance(value, np.ndarray):  # A state carries it, or it is on the GPU.
            return value
        value = value.view(self.dtype)
        if self._is_sequence:
            elements, value = value, []
            for row in next(parts):
                shape = row[row >= 0].tolist()
                first, elements = np.split(elements, [math.prod(shape)])
                value.append(first.reshape(shape))
        return None if self._is_optional and not next(parts) else value


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class SpatialAxis:
    """An axis of the first input along which a convolution or pooling slides."""

    input_axis: int
    stride: int  # Without a field of view, the greatest stride in the model.
    field_of_view: int | None  # None if the model resizes, reshapes or reduces the axis.
    output_axis: int | None  # In the first output.
    is_padded: bool


@dataclass(frozen=True)
class Model:
    """One model of a DFP."""

    name: str
    inputs: list[NodeArg]
    outputs: list[NodeArg]
    metadata: ModelMetadata
    spatial_axes: list[SpatialAxis]
    preprocessing: Preprocessing | None = None  # What pictures need before they are fed. A session does none of it.


def describe(model: core.Model) -> Model:
    axes = [SpatialAxis(*axis) for axis in model["spatial_axes"]]
    inputs, outputs = _join(model["inputs"]), _join(model["outputs"])
    pictures = _preprocessing(*model["preprocessing"]) if model["preprocessing"] else None
    return Model(model["name"], inputs, outputs, ModelMetadata(*model["metadata"]), axes, pictures)


def _preprocessing(mean: list[float], std: list[float], bgr: bool, fit: int | None) -> Preprocessing:
    resize = None if fit is None else RESIZINGS[fit]
    if not mean:
        return Preprocessing(bgr=bgr, resize=resize)
    return Preprocessing(mean=tuple(mean), std=tuple(std), bgr=bgr, resize=resize, pixel_range=(0, 255))


def _join(ports: list[tuple[str, str, Shape | None]]) -> list[NodeArg]:
    """A sequence NAME is the ports NAME#elements and NAME#shapes, and an optional is followed by NAME#present."""
    names = [name for name, _, _ in ports] + [""]
    joined = []
    index = 0
    while index < len(ports):
        name, element, shape = ports[index]
        stem = name.removesuffix("#elements")
        is_sequence = stem != name and names[index + 1] == f"{stem}#shapes"
        if is_sequence:
            name, shape = stem, None
        index += 1 + is_sequence
        is_optional = names[index] == f"{name}#present"
        index += is_optional
        joined.append(NodeArg(name, element, shape, is_sequence=is_sequence, is_optional=is_optional))
    return joined
