"""Compile ONNX and Keras models, and run them, through the interfaces of MemryX's SDK or of ONNX Runtime."""

from mxflow._accl import Simulator, SyncAccl
from mxflow._async_accl import AsyncAccl, MultiStreamAsyncAccl
from mxflow._benchmark import Benchmark
from mxflow._calibration import Calibration, Preprocessing
from mxflow._compiler import NeuralCompiler
from mxflow._dense.predict import predict_dense
from mxflow._devices import DeviceInfo, list_devices
from mxflow._dfp import Dfp, Estimate
from mxflow._errors import (
    CancelledError,
    CompileError,
    DeviceError,
    Error,
    InvalidError,
    ResourceError,
    UnsupportedError,
)
from mxflow._generation.generator import Generation, TextGenerator, generate
from mxflow._gpu import GpuTensor
from mxflow._io_binding import IOBinding
from mxflow._limits import Limits
from mxflow._model import Model, ModelMetadata, NodeArg, SpatialAxis
from mxflow._mx_accl import MxAccl, MxAcclMT
from mxflow._native import core as _core
from mxflow._plug_in import provider_library
from mxflow._replacement import replace_memryx, replace_onnxruntime
from mxflow._runner import set_seed
from mxflow._session import InferenceSession, get_available_providers, get_device, set_default_logger_severity
from mxflow._session_options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from mxflow._state import State
from mxflow._task import Task
from mxflow._values import OrtValue
from mxflow._video.runner import VideoRunner

__version__: str = _core.version

__all__ = [
    "AsyncAccl",
    "Benchmark",
    "Calibration",
    "CancelledError",
    "CompileError",
    "DeviceError",
    "DeviceInfo",
    "Dfp",
    "Error",
    "Estimate",
    "ExecutionMode",
    "ExecutionOrder",
    "Generation",
    "GpuTensor",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidError",
    "Limits",
    "Model",
    "ModelMetadata",
    "MultiStreamAsyncAccl",
    "MxAccl",
    "MxAcclMT",
    "NeuralCompiler",
    "NodeArg",
    "OrtValue",
    "Preprocessing",
    "ResourceError",
    "RunOptions",
    "SessionOptions",
    "Simulator",
    "SpatialAxis",
    "State",
    "SyncAccl",
    "Task",
    "TextGenerator",
    "UnsupportedError",
    "VideoRunner",
    "generate",
    "get_available_providers",
    "get_device",
    "list_devices",
    "predict_dense",
    "provider_library",
    "replace_memryx",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_seed",
]
