"""Where the SDK defines the classes that run a DFP."""

from mxflow._sdk.runtime import AsyncAccl, MultiStreamAsyncAccl, SyncAccl
from mxflow._sdk_options import ClientOptions, SchedulerOptions

__all__ = ["AsyncAccl", "ClientOptions", "MultiStreamAsyncAccl", "SchedulerOptions", "SyncAccl"]
