"""Tensors in a GPU's memory, which come and go through DLPack."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mxflow._elements import RUNTIME_ELEMENTS, dtype_named
from mxflow._errors import InvalidError
from mxflow._native import core

# DLPack's numbers.
_ON_HOST = (1, 3, 11)  # The last two are pinned.
_CUDA = 2
_CUDA_MANAGED = 13
_LEGACY_DEFAULT_STREAM = 1


class GpuTensor:
    """An output in the GPU's memory, for `torch.from_dlpack` and its like, or for another run.

    Its elements are ready. Once it and all that was made from it are gone, a later run may use the memory.
    """

    def __init__(self, native: core.GpuOutput) -> None:
        self._native = native

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self._native.element)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return self._native.download().view(self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        raise TypeError("a GpuTensor lies on the GPU; numpy() gives a copy on the host")

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._native.gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and dl_device[0] in _ON_HOST and copy is not False:
            return self.numpy().__dlpack__(max_version=max_version)
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a GpuTensor is shared where it lies, or copied to the host")
        # Runs wait only for the default stream, so they could overwrite what another has yet to read.
        if stream not in (None, _LEGACY_DEFAULT_STREAM):
            self._native.forbid_reuse()
        return self._native.exporter().__dlpack__(max_version=max_version)

    def __repr__(self) -> str:
        return f"GpuTensor(shape={self.shape}, dtype={self.dtype}, device='cuda:{self._native.gpu}')"


def borrow(name: str, value: Any) -> core.GpuInput | None:
    """None for what NumPy must convert. The producer makes the default stream wait for the elements."""
    if not hasattr(value, "__dlpack_device__") or isinstance(value, np.ndarray):
        return None
    if (kind := value.__dlpack_device__()[0]) in _ON_HOST:
        return None
    if kind not in (_CUDA, _CUDA_MANAGED):
        if hasattr(value, "__array__"):
            return None
        raise InvalidError(f"input {name!r}: it is on neither the host nor a CUDA device (DLPack's type {int(kind)})")
    try:
        capsule = value.__dlpack__(stream=_LEGACY_DEFAULT_STREAM, max_version=(1, 0))
    except TypeError:  # It is from before DLPack 1.
        capsule = value.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)
    try:
        return core.GpuInput(capsule)
    except InvalidError as error:
        raise InvalidError(f"input {name!r}: {error}") from None


def to_host(name: str, value: Any) -> Any:
    """An input, or its copy if it lies on a GPU."""
    if (borrowed := borrow(name, value)) is None:
        return value
    try:
        return borrowed.download().view(dtype_named(borrowed.element))
    except InvalidError as error:
        raise InvalidError(f"input {name!r}: {error}") from None


def to_gpu(value: Any, gpu: int) -> Any:
    """An output as a GpuTensor, if it is a tensor of a type that the runtime has."""
    if isinstance(value, np.ndarray) and value.dtype.name in RUNTIME_ELEMENTS:
        contents = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        value = core.GpuOutput(gpu, value.dtype.name, value.shape, contents)
    return GpuTensor(value) if isinstance(value, core.GpuOutput) else value
