"""mxflow, under ONNX Runtime's name."""

import importlib.metadata

import mxflow
from mxflow import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    IOBinding,
    ModelMetadata,
    NodeArg,
    OrtValue,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_seed,
)
from mxflow._providers import NAMES as _PROVIDERS
from mxflow._replacement.session import InferenceSession

from . import capi

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]

__version__ = importlib.metadata.version("onnxruntime")


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"mxflow {mxflow.__version__}"


def get_all_providers() -> list[str]:
    return list(_PROVIDERS)


def set_default_logger_verbosity(level: int) -> None:
    """mxflow keeps no log."""


def enable_telemetry_events() -> None:
    """mxflow has no telemetry."""


disable_telemetry_events = enable_telemetry_events


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """The cuda device finds NVIDIA's libraries itself."""
