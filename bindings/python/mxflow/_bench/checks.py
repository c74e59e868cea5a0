"""Whether an engine's outputs are right."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mxflow._bench.names import HALF, TF32, split
from mxflow._errors import Error

EXACT_TOLERANCE = 1e-3
TF32_TOLERANCE = 0.02
LOSSY_TOLERANCE = 0.1
# Of the spread. Logits that share a large offset can be within the tolerance, and yet all in the wrong order.
LOSSY_RMS_TOLERANCE = 0.5


def usual_tolerances(engine: str, precision: str = "fp32") -> tuple[float, float | None]:
    """For the largest difference, and for the RMS error."""
    arithmetic = split(engine).arithmetic
    if precision != "fp32" or engine in ("mxa", "sim", "auto") or arithmetic == HALF:
        return LOSSY_TOLERANCE, LOSSY_RMS_TOLERANCE
    return TF32_TOLERANCE if arithmetic == TF32 else EXACT_TOLERANCE, None


def largest_error(outputs: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest difference, as a share of its output's largest magnitude. Raises if they cannot be compared."""
    if len(outputs) != len(expected):
        raise Error(f"it gave {len(outputs)} outputs, not {len(expected)}")
    return max((_error(index, *pair) for index, pair in enumerate(zip(outputs, expected, strict=True))), default=0)


def _error(index: int, got: Any, want: Any) -> float:
    if isinstance(got, list) and isinstance(want, list):
        return largest_error(got, want)
    if got is None and want is None:
        return 0
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise Error(f"output {index} is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}")
    got, want = got.astype(np.float64), want.astype(np.float64)
    finite = np.isfinite(want)
    if not np.isfinite(got[finite]).all() or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        raise Error(f"output {index} has NaNs or infinities in other places")
    return float(np.abs(got[finite] - want[finite]).max(initial=0) / (np.abs(want[finite]).max(initial=0) or 1))
