"""The kinds of value at a model's ports, and how each is taken apart into a program's tensors and put together."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from mxflow._elements import NARROW_ELEMENTS, Array, dtype_named, spelt_as_in_onnx
from mxflow._errors import InvalidError
from mxflow._gpu import to_host

Shape: TypeAlias = list[int | str | None]

_MOST_AXES = 16


class Form(ABC):
    """`name` is the port's, for messages."""

    type: str  # As ONNX spells it.
    element: str
    part_count = 1

    @abstractmethod
    def pack(self, name: str, value: Any) -> list[Array]: ...

    @abstractmethod
    def unpack(self, parts: Iterator[Array]) -> Any: ...


class TensorForm(Form):
    def __init__(self, element: str) -> None:
        self.element = element
        self.type = spelt_as_in_onnx(element)

    def convert(self, name: str, value: Any) -> Array:
        """Python's own numbers take the input's type. An array must have it already, in either byte order."""
        array, dtype = np.asarray(value), dtype_named(self.element)
        if hasattr(value, "dtype"):
            fits = array.dtype.name == dtype.name
        else:
            fits = array.size == 0 or array.dtype.kind in ("biuf" if "float" in self.element else "biu")
        if not fits:
            raise self._wrong_type(name, value, array)
        converted = array.astype(dtype, copy=False)
        if "float" not in self.element and converted is not array and not np.array_equal(converted, array):
            raise InvalidError(f"input {name!r}: a value does not fit {self.element}")
        return converted

    def _wrong_type(self, name: str, value: Any, array: Array) -> InvalidError:
        given = "None" if value is None else array.dtype
        return InvalidError(f"input {name!r}: wrong type: the model takes {self.element}, but got {given}")


class Numbers(TensorForm):
    """Of a type that the runtime has. NumPy has no bfloat16, so that travels as uint16."""

    def __init__(self, element: str) -> None:
        super().__init__(element)
        self.is_native = element != "bfloat16"
        self.carrier: np.dtype[Any] = np.dtype(element if self.is_native else "uint16")

    def pack(self, name: str, value: Any) -> list[Array]:
        """The value itself, if the runtime can read it where it lies."""
        if type(value) is not np.ndarray or value.dtype != self.carrier or not self.is_native:
            value = self.convert(name, value).view(self.carrier)
        flags = value.flags
        return [value if flags.c_contiguous and flags.aligned else value.copy()]

    def unpack(self, parts: Iterator[Array]) -> Any:
        value = next(parts)
        # Otherwise a state carries it, or it is on the GPU.
        return value if self.is_native or not isinstance(value, np.ndarray) else value.view(dtype_named(self.element))


class NarrowNumbers(TensorForm):
    def __init__(self, element: str) -> None:
        super().__init__(element)
        self._holder = "float32" if "float" in element else "uint8" if "uint" in element else "int8"

    def pack(self, name: str, value: Any) -> list[Array]:
        return [self.convert(name, value).astype(self._holder, order="C")]

    def unpack(self, parts: Iterator[Array]) -> Any:
        return next(parts).astype(dtype_named(self.element))


class Strings(TensorForm):
    """Bytes that are not UTF-8 come and go as Python's file names do."""

    part_count = 2

    def __init__(self) -> None:
        super().__init__("string")

    def convert(self, name: str, value: Any) -> Array:
        array = np.asarray(value, None if hasattr(value, "dtype") else object)
        if value is None or array.dtype.kind not in "OSTU":
            raise self._wrong_type(name, value, array)
        return array.astype(object, copy=False)

    def pack(self, name: str, value: Any) -> list[Array]:
        """As in ONNX Runtime, any other object counts as what it prints, so a missing value is "nan" or "None"."""
        array = self.convert(name, value)
        try:
            strings = [s if isinstance(s, bytes) else str(s).encode(errors="surrogateescape") for s in array.flat]
        except UnicodeEncodeError as error:
            raise InvalidError(f"input {name!r}: {error}") from None
        lengths = np.fromiter(map(len, strings), np.int64, len(strings))
        return [lengths.reshape(array.shape), np.frombuffer(b"".join(strings), np.uint8)]

    def unpack(self, parts: Iterator[Array]) -> Any:
        lengths, text = next(parts), next(parts).tobytes()
        bounds = pairwise([0, *lengths.cumsum().tolist()])
        strings = (text[start:end].decode(errors="surrogateescape") for start, end in bounds)
        return np.fromiter(strings, object, lengths.size).reshape(lengths.shape)


class SequenceForm(Form):
    def __init__(self, tensors: TensorForm) -> None:
        self._tensors = tensors
        self.type, self.element, self.part_count = f"seq({tensors.type})", tensors.element, tensors.part_count + 1

    def pack(self, name: str, value: Any) -> list[Array]:
        if not isinstance(value, list | tuple):
            raise InvalidError(f"input {name!r}: the model takes a list of arrays, but got {type(value).__name__}")
        tensors = [self._tensors.convert(name, to_host(name, item)) for item in value]
        shapes = np.full((len(tensors), _MOST_AXES), -1, np.int64)
        for row, tensor in zip(shapes, tensors, strict=True):
            if tensor.ndim > _MOST_AXES:
                raise InvalidError(f"input {name!r}: a rank of {tensor.ndim} is more than {_MOST_AXES}")
            row[: tensor.ndim] = tensor.shape
        elements = np.concatenate([np.empty(0, dtype_named(self.element)), *(tensor.ravel() for tensor in tensors)])
        return [*self._tensors.pack(name, elements), shapes]

    def unpack(self, parts: Iterator[Array]) -> Any:
        elements, tensors = self._tensors.unpack(parts), []
        for row in next(parts):
            shape = row[row >= 0].tolist()
            first, elements = np.split(elements, [math.prod(shape)])
            tensors.append(first.reshape(shape))
        return tensors


class OptionalForm(Form):
    def __init__(self, inner: Form, shape: Shape | None) -> None:
        self.inner = inner
        self._sizes = [size if isinstance(size, int) else 0 for size in shape or []]
        self.type, self.element, self.part_count = f"optional({inner.type})", inner.element, inner.part_count + 1

    def pack(self, name: str, value: Any) -> list[Array]:
        if value is not None:
            return [*self.inner.pack(name, value), np.array(True)]
        empty = np.zeros(self._sizes, dtype_named(self.element))
        stand_in: Any = [] if isinstance(self.inner, SequenceForm) else empty
        return [*self.inner.pack(name, stand_in), np.array(False)]

    def unpack(self, parts: Iterator[Array]) -> Any:
        value = self.inner.unpack(parts)
        return value if next(parts) else None


class MapForm(Form):
    """A dict; or, as an output, a list of dicts with the same keys."""

    def __init__(self, keys: TensorForm, values: TensorForm, *, is_sequence: bool) -> None:
        self._keys, self._values, self._is_sequence = keys, values, is_sequence
        self.element, self.part_count = values.element, keys.part_count + values.part_count
        self.type = ("seq(map({},{}))" if is_sequence else "map({},{})").format(keys.element, values.type)

    def pack(self, name: str, value: Any) -> list[Array]:
        if not isinstance(value, Mapping):
            raise InvalidError(f"input {name!r}: the model takes a dict, but got {type(value).__name__}")
        return self._keys.pack(name, list(value)) + self._values.pack(name, list(value.values()))

    def unpack(self, parts: Iterator[Array]) -> Any:
        keys, values = self._keys.unpack(parts).tolist(), self._values.unpack(parts).tolist()
        if self._is_sequence:
            return [dict(zip(keys, row, strict=True)) for row in values]
        return dict(zip(keys, values, strict=True))


def tensor_form(element: str) -> TensorForm:
    if element in NARROW_ELEMENTS:
        return NarrowNumbers(element)
    return Strings() if element == "string" else Numbers(element)
