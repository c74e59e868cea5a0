"""A model's inputs and outputs as ONNX has them."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mxflow._calibration import RESIZINGS, Preprocessing
from mxflow._elements import NARROW_ELEMENTS, dtype_named
from mxflow._forms import (
    Form,
    MapForm,
    NarrowNumbers,
    Numbers,
    OptionalForm,
    SequenceForm,
    Shape,
    Strings,
    TensorForm,
)
from mxflow._gpu import borrow
from mxflow._values import OrtValue

if TYPE_CHECKING:
    from mxflow._native import core

_Port: TypeAlias = tuple[str, str, Shape | None]


class NodeArg:
    """An input or output: a tensor, a list of tensors, a dict, a list of dicts, or an optional, which may be None."""

    def __init__(self, name: str, form: Form, shape: Shape | None) -> None:
        self.name = name
        self._form = form
        self._shape = shape
        self._is_optional = isinstance(form, OptionalForm)
        self._is_one_part = isinstance(form, Numbers)  # The program has a port just like it.
        self._is_scalar = shape == []
        self._may_borrow = isinstance(form.inner if isinstance(form, OptionalForm) else form, Numbers)

    @property
    def type(self) -> str:
        """As ONNX spells it, such as "tensor(float)"."""
        return self._form.type

    @property
    def shape(self) -> Shape:
        """An open size is its name or None. It is empty if even the rank is open."""
        return list(self._shape or [])

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self._form.element)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape!r})"

    def _with_sizes(self, sizes: Mapping[str | tuple[str, int], int]) -> NodeArg:
        """It tells those in place of its open sizes. They go by a size's name, or by the port's name and an axis."""
        if not sizes or self._shape is None:
            return self
        port = copy.copy(self)
        port._shape = [
            size if isinstance(size, int) else sizes.get((self.name, axis), sizes.get(size or "", size))
            for axis, size in enumerate(self._shape)
        ]
        return port

    def _pack(self, value: Any, on_cuda: bool = False) -> list[Any]:
        if type(value) is OrtValue:
            value = value._value
        # Elsewhere, what can convert itself does, as JAX's arrays do from any device.
        may_borrow = type(value) is not np.ndarray and (on_cuda or not hasattr(value, "__array__"))
        if may_borrow and self._may_borrow and (borrowed := borrow(self.name, value)):
            return [borrowed, np.array(True)] if self._is_optional else [borrowed]
        parts = self._form.pack(self.name, value)
        if self._is_scalar and parts[0].size == 1:  # ONNX Runtime takes it at any rank.
            parts[0] = parts[0].reshape(())
        return parts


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


def _join(ports: list[_Port]) -> list[NodeArg]:
    """From a program's ports, which have the names that docs/onnx.md gives for the parts of a value."""
    joined = []
    index = 0
    while index < len(ports):
        name, form, shape = _whole_value(ports, index)
        if _name_at(ports, index + form.part_count) == f"{name}#present":
            form = OptionalForm(form, shape)
        index += form.part_count
        joined.append(NodeArg(name, form, shape))
    return joined


def _name_at(ports: list[_Port], index: int) -> str:
    return ports[index][0] if index < len(ports) else ""


def _whole_value(ports: list[_Port], index: int) -> tuple[str, Form, Shape | None]:
    name, first = _tensor_at(ports, index)
    stem, _, part = name.rpartition("#")
    after = index + first.part_count
    if part == "elements" and _name_at(ports, after) == f"{stem}#shapes":
        return stem, SequenceForm(first), None
    if part == "keys" and after < len(ports):
        other, values = _tensor_at(ports, after)
        if other in (f"{stem}#values", f"{stem}#rows"):
            return stem, MapForm(first, values, is_sequence=other.endswith("#rows")), None
    return name, first, ports[index][2]


def _tensor_at(ports: list[_Port], index: int) -> tuple[str, TensorForm]:
    name, element, _ = ports[index]
    stem, mark, part = name.rpartition("#")
    if mark and part == "lengths" and _name_at(ports, index + 1) == f"{stem}#text":
        return stem, Strings()
    if mark and part in NARROW_ELEMENTS:
        return stem, NarrowNumbers(part)
    return name, Numbers(element)
