"""mxflow, under the name of MemryX's SDK."""

import importlib.metadata

from mxflow._sdk.compiler import NeuralCompiler
from mxflow._sdk.dfp import Dfp
from mxflow._sdk.runtime import AsyncAccl, Benchmark, MultiStreamAsyncAccl, Simulator, SyncAccl
from mxflow._sdk_options import ClientOptions, SchedulerOptions

from . import errors, mxapi, runtime

__all__ = [
    "AsyncAccl",
    "Benchmark",
    "ClientOptions",
    "Dfp",
    "MultiStreamAsyncAccl",
    "NeuralCompiler",
    "SchedulerOptions",
    "Simulator",
    "SyncAccl",
    "errors",
    "mxapi",
    "runtime",
]

__version__ = importlib.metadata.version("memryx")
