"""Bounds on what a model may take."""

import math
from dataclasses import dataclass

from mxflow._errors import InvalidError

_LARGEST = 2**60


@dataclass(frozen=True, kw_only=True)
class Limits:
    """For files that cannot be trusted. Passing either raises a ResourceError.

    max_memory: bytes of tensors. None is all that the machine has.
    timeout: seconds for one compilation, or for one frame.
    """

    max_memory: float | None = None
    timeout: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not value > 0:
                raise InvalidError(f"{name} must be above 0 or None, not {value!r}")

    def _numbers(self) -> tuple[int, int]:
        """Bytes and milliseconds, with 0 for None."""
        return math.ceil(min(self.max_memory or 0, _LARGEST)), math.ceil(min(1000 * (self.timeout or 0), _LARGEST))

    def _flags(self) -> list[str]:
        size, milliseconds = self._numbers()
        return [f"--max-memory={size}"] * (size > 0) + [f"--timeout={milliseconds / 1000}"] * (milliseconds > 0)
