"""What a check is, and how two engines' outputs are compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engines import Array, CheckError, Compiled, Feeds, Reference

TOLERANCE = 3e-4

# Returns the error that it measured, or raises CheckError.
Case = Callable[[Compiled, Reference], float]


class SkipError(Exception):
    """The user has not given what a check needs."""


class ExportError(Exception):
    """PyTorch could not export a model, so there is nothing to check."""


@dataclass(frozen=True)
class Check:
    """One model, which is compiled once, and the cases that it then runs."""

    name: str
    model: Callable[[], Path]
    cases: Mapping[str, Case]
    tolerance: float = TOLERANCE


def largest_error(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The largest difference in any output, as a share of that output's largest expected magnitude."""
    if len(actual) != len(expected):
        raise CheckError(f"got {len(actual)} outputs, expected {len(expected)}")
    errors = [0.0]
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            raise CheckError(
                f"output {index} is {ours.dtype}{list(ours.shape)}, expected {theirs.dtype}{list(theirs.shape)}"
            )
        for engine, array in (("ONNX Runtime", theirs), ("mxflow", ours)):
            if not np.isfinite(array).all():
                raise CheckError(f"{engine}'s output {index} is not finite")
        wide = theirs.astype(np.float64)
        errors.append(float(np.abs(ours - wide).max(initial=0) / (np.abs(wide).max(initial=0) or 1)))
    return max(errors)


def agrees_on(make_feeds: Callable[..., Feeds], *sizes: int) -> Case:
    """The case that runs `make_feeds(*sizes)` on both engines."""

    def case(compiled: Compiled, reference: Reference) -> float:
        feeds = make_feeds(*sizes)
        return largest_error(compiled.run(feeds), reference.run(feeds))

    return case
