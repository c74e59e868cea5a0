"""Where the SDK defines Benchmark."""

from mxflow._sdk.runtime import Benchmark

__all__ = ["Benchmark"]
