"""The bounded queues between each source's reader, the streams that all share, and each source's writer."""

from __future__ import annotations

import threading
import time
from collections import deque
from dataclasses import dataclass

from mxflow._video.frames import Frame
from mxflow._video.results import Result, Tally

_MOST_WAITING = 2  # A network may deliver two frames together.


@dataclass
class Job:
    lane: Lane
    frame: Frame
    result: Result | None = None


class Lane:
    """One source's frames, in their order. Each kind of waiter has its own condition, so none wakes in vain."""

    def __init__(self, board: Board, index: int, tally: Tally, depth: int, limit: int | None) -> None:
        self.index = index
        self._board = board
        self._tally = tally
        self._depth = depth
        self._frames_left = limit
        self._waiting: deque[Frame] = deque()
        self._jobs: deque[Job] = deque()
        self._has_room = threading.Condition(board.lock)
        self._has_result = threading.Condition(board.lock)
        self._closed = threading.Event()
        self.failure: Exception | None = None

    def is_open(self) -> bool:
        return not self._closed.is_set()

    def closes_within(self, seconds: float) -> bool:
        return self._closed.wait(seconds)

    def offer(self, frame: Frame, due: float) -> None:
        """Waits for room until the monotonic clock is at `due`, and then drops the oldest frame."""
        with self._board.lock:
            while len(self._waiting) >= _MOST_WAITING and (seconds := due - time.monotonic()) > 0:
                self._has_room.wait(min(seconds, threading.TIMEOUT_MAX))
            if not self.is_open():
                return
            if len(self._waiting) >= _MOST_WAITING:
                del self._waiting[1 if self._waiting[0].index == 0 else 0]  # All times count from the first.
                self._tally.dropped += 1
            self._waiting.append(frame)
            self._board.has_work.notify()

    def end(self, failure: Exception | None) -> None:
        """No more frames will be offered."""
        with self._board.lock:
            if self.is_open():
                self.failure = failure
                self._closed.set()
                self._has_result.notify()

    def cut(self) -> None:
        """No more frames are wanted, so it does not matter how the source would have ended."""
        with self._board.lock:
            if self._waiting or self._frames_left == 0:
                self.failure = None
            self._closed.set()
            self._waiting.clear()
            self._has_room.notify()
            self._has_result.notify()

    def start_job(self) -> Job | None:
        """With the lock held."""
        if not self._waiting or len(self._jobs) >= self._depth:
            return None
        self._jobs.append(Job(self, self._waiting.popleft()))
        self._has_room.notify()
        if self._frames_left is not None:
            self._frames_left -= 1
            if self._frames_left == 0:
                self.cut()
        return self._jobs[-1]

    def finish_job(self, job: Job, result: Result) -> None:
        with self._board.lock:
            job.result = result
            if job is self._jobs[0]:
                self._has_result.notify()

    def next_result(self) -> tuple[Frame, Result] | None:
        """None at the end."""
        with self._board.lock:
            while not self._jobs or (result := self._jobs[0].result) is None:
                if self._board.is_stopped or not (self.is_open() or self._waiting or self._jobs):
                    return None
                self._has_result.wait()
            if self._waiting:
                self._board.has_work.notify()
            return self._jobs.popleft().frame, result


class Board:
    """Hands out the lanes' frames in turn, so that a quick source cannot starve another."""

    def __init__(self, tallies: list[Tally], streams: int, limit: int | None) -> None:
        self.lock = threading.RLock()
        self.has_work = threading.Condition(self.lock)
        self.is_stopped = False
        self.lanes = [Lane(self, index, tally, streams + 1, limit) for index, tally in enumerate(tallies)]
        self._turns = deque(self.lanes)

    def next_job(self) -> Job | None:
        """None once it is stopped."""
        with self.lock:
            while not self.is_stopped:
                for _ in self.lanes:
                    self._turns.rotate(-1)
                    if job := self._turns[-1].start_job():
                        return job
                self.has_work.wait()
        return None

    def stop(self) -> None:
        with self.lock:
            self.is_stopped = True
            self.has_work.notify_all()
            for lane in self.lanes:
                lane.cut()
