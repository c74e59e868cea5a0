"""The SDK's runtime."""

from .accl import AsyncAccl, ClientOptions, MultiStreamAsyncAccl, SchedulerOptions, SyncAccl
from .benchmark import Benchmark
from .dfp import Dfp

__all__ = ["AsyncAccl", "Benchmark", "ClientOptions", "Dfp", "MultiStreamAsyncAccl", "SchedulerOptions", "SyncAccl"]
