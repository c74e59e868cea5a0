"""One rising line of time for a source, across jumps in its timestamps and across connections."""

import time

_LEAST_STEP = 0.001
_LONGEST_STEP = 24 * 3600


class Timeline:
    def __init__(self) -> None:
        self._last: float | None = None
        self._last_stamp = 0.0
        self._last_arrival = 0.0
        self._offset: float | None = None

    def interrupt(self) -> None:
        """The next frame comes as much later as it does by the clock."""
        self._offset = None

    def place(self, stamp: float | None, duration: float) -> float:
        """The time of the next frame, in seconds from the first. A stamp may be missing, repeat, or start anew."""
        now = time.monotonic()
        if stamp is None:
            stamp = self._last_stamp + duration
        if self._last is None:
            self._offset = -stamp
        elif self._offset is None:
            self._offset = self._last + now - self._last_arrival - stamp
        elif not 0 <= stamp - self._last_stamp <= _LONGEST_STEP:
            self._offset = self._last + duration - stamp
        placed = stamp + self._offset
        if self._last is not None and placed <= self._last:
            placed = self._last + min(_LEAST_STEP, duration / 2)
        self._last, self._last_stamp, self._last_arrival = placed, stamp, now
        return placed
