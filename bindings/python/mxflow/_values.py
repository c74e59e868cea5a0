"""ONNX Runtime's OrtValue."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mxflow._elements import NUMBERS, dtype_named, dtype_of, element_of, spelt_as_in_onnx
from mxflow._errors import InvalidError, UnsupportedError
from mxflow._gpu import borrow, to_gpu, to_host


def is_gpu(device_type: str) -> bool:
    if device_type not in ("cpu", "cuda"):
        raise UnsupportedError(f"a value must lie on 'cpu' or 'cuda', not {device_type!r}")
    return device_type == "cuda"


def array_at(address: int, element_type: Any, shape: Sequence[int]) -> NDArray[Any]:
    """The caller keeps the memory alive."""
    dtype = dtype_of(element_type)
    if dtype.hasobject:
        raise UnsupportedError("strings cannot be bound by their address")
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or (size and not address):
        raise InvalidError(f"there is no tensor of the shape {list(shape)} at the address {address}")
    if size == 0:
        return np.empty(shape, dtype)
    return np.frombuffer(memoryview((ctypes.c_byte * size).from_address(address)), dtype).reshape(shape)


class OrtValue:
    """A tensor on the host or on a GPU, a sequence, or an absent optional. It shares its memory where it can."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        array = np.asarray(numpy_obj, dtype_of(numpy_obj.dtype), order="C")
        return cls(to_gpu(array, device_id) if is_gpu(device_type) else array)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> OrtValue:
        """Reads the array's bits as that type."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidError(f"an array of {data.dtype} cannot hold {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return cls.ortvalue_from_numpy(np.zeros(shape, dtype_of(element_type)), device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        if borrow("value", data) is not None:
            return cls(data)
        array = np.from_dlpack(data)
        if not array.flags.c_contiguous:
            raise InvalidError("a tensor that is shared through DLPack must be contiguous")
        return cls(array)

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return self.has_value() and not isinstance(self._value, list | dict)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and not any(isinstance(item, dict) for item in self._value)

    def is_sparse_tensor(self) -> bool:
        return False

    def device_name(self) -> str:
        return "cuda" if self.is_tensor() and not isinstance(self._value, np.ndarray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        return spelt_as_in_onnx(self._element())

    def element_type(self) -> int:
        return NUMBERS[self._element()]

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * dtype_named(self._element()).itemsize

    def data_ptr(self) -> int:
        return self._array().ctypes.data

    def numpy(self) -> NDArray[Any]:
        """From a GPU it is a copy."""
        array: NDArray[Any] = to_host("value", self._tensor())
        return array

    def update_inplace(self, data: NDArray[Any] | OrtValue) -> None:
        source = data.numpy() if isinstance(data, OrtValue) else data
        self._require_room_for(source)
        np.copyto(self._value, source)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.asarray(self.numpy(), dtype)
        return array.copy() if copy else array

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._tensor().__dlpack_device__()

    def _require_room_for(self, source: Any) -> None:
        target = self._array()
        if not target.flags.writeable:
            raise InvalidError("the tensor's memory is read-only")
        if not isinstance(source, np.ndarray):
            raise InvalidError(f"a tensor's memory cannot hold a {type(source).__name__}")
        if (source.dtype, source.shape) != (target.dtype, target.shape):
            raise InvalidError(f"{source.dtype}{list(source.shape)} does not fit {target.dtype}{list(target.shape)}")

    def _tensor(self) -> Any:
        if not self.is_tensor():
            raise InvalidError("the value is not a tensor")
        return self._value

    def _array(self) -> NDArray[Any]:
        if not isinstance(tensor := self._tensor(), np.ndarray):
            raise UnsupportedError("a tensor on the GPU can only be read, or shared through DLPack")
        return tensor

    def _element(self) -> str:
        borrowed = borrow("value", self._tensor())
        return element_of(self._value.dtype) if borrowed is None else borrowed.element
