"""From the types of inputs and outputs, such as "tensor(float)", to NumPy's and PyTorch's."""

import importlib
from typing import Any

from mxflow._elements import ELEMENT_OF_TYPE, dtype_named


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return dtype_named(ELEMENT_OF_TYPE[ort_type]).type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return getattr(importlib.import_module("torch"), ELEMENT_OF_TYPE[ort_type])
