"""Where the SDK defines Dfp."""

from mxflow._sdk.dfp import Dfp

__all__ = ["Dfp"]
