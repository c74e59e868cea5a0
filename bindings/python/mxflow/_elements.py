"""Element types by their names, their numbers in ONNX, and their NumPy types."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mxflow._errors import UnsupportedError

Array: TypeAlias = NDArray[Any]

RUNTIME_ELEMENTS = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "uint16": 4,
    "int16": 5,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "uint32": 12,
    "uint64": 13,
    "bfloat16": 16,
}
# Each with its number, and its name in ml_dtypes.
NARROW_ELEMENTS = {
    "float8e4m3fn": (17, "float8_e4m3fn"),
    "float8e4m3fnuz": (18, "float8_e4m3fnuz"),
    "float8e5m2": (19, "float8_e5m2"),
    "float8e5m2fnuz": (20, "float8_e5m2fnuz"),
    "uint4": (21, "uint4"),
    "int4": (22, "int4"),
    "float4e2m1": (23, "float4_e2m1fn"),
    "float8e8m0": (24, "float8_e8m0fnu"),
    "uint2": (25, "uint2"),
    "int2": (26, "int2"),
}
NUMBERS = RUNTIME_ELEMENTS | {"string": 8} | {element: number for element, (number, _) in NARROW_ELEMENTS.items()}

_IN_ML_DTYPES = {"bfloat16": "bfloat16"} | {element: name for element, (_, name) in NARROW_ELEMENTS.items()}
_BY_NUMBER = {number: element for element, number in NUMBERS.items()}
_BY_DTYPE_NAME = {name: element for element, name in _IN_ML_DTYPES.items()}


def spelt_as_in_onnx(element: str) -> str:
    return "tensor({})".format({"float32": "float", "float64": "double"}.get(element, element))


ELEMENT_OF_TYPE = {spelt_as_in_onnx(element): element for element in NUMBERS}


@cache
def dtype_named(element: str) -> np.dtype[Any]:
    if element not in _IN_ML_DTYPES:
        return np.dtype(object if element == "string" else element)
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, _IN_ML_DTYPES[element]))
    return dtype


def element_of(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "OSTU" else _BY_DTYPE_NAME.get(dtype.name, dtype.name)


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """Of a NumPy type, or of a type's number in ONNX."""
    element = _BY_NUMBER.get(element_type) if isinstance(element_type, int) else element_of(np.dtype(element_type))
    if element is None or element not in NUMBERS:
        raise UnsupportedError(f"mxflow has no tensors of the type {element_type}")
    return dtype_named(element)
