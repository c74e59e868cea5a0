"""The part of ONNX Runtime's inner package that libraries import."""

from . import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
