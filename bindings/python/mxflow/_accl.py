"""MemryX's interfaces that wait for their results, and what all of them share."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, Self

from mxflow._dfp import DfpLike, as_dfp
from mxflow._errors import CancelledError, InvalidError
from mxflow._frames import one_frame, several_frames, unwrapped
from mxflow._limits import Limits
from mxflow._pool import Cancellation, Pool
from mxflow._runner import Runner
from mxflow._waiting import ends_within, result_of, wait_in_slices


def streams_for_throughput() -> int:
    return min(max(len(os.sched_getaffinity(0)), 2), 4)


class Lane:
    """One model, with a thread for each of its streams."""

    def __init__(self, runner: Runner) -> None:
        self._runner: Runner | None = runner
        self.depth = runner.session.streams + 2
        self._pool = Pool(runner.session.streams)

    @property
    def runner(self) -> Runner:
        if (runner := self._runner) is None:
            raise CancelledError("the run was cancelled")
        return runner

    def close(self) -> None:
        self._pool.close()
        self._runner = None

    def submit(self, frame: list[Any], poll: Callable[[], None]) -> Future[list[Any]]:
        return self._pool.submit(lambda heed: self.runner.run(frame, heed), poll)

    def run_all(self, frames: list[list[Any]]) -> list[list[Any]]:
        if len(frames) == 1:
            return [self.runner.run(frames[0])]
        cancellation = Cancellation()
        try:
            return [result_of(future) for future in [self.submit(frame, cancellation.heed) for frame in frames]]
        finally:
            cancellation.set()


class Accl:
    """A program on a device.

    device: "auto" takes the accelerator if a driver can run the program, and otherwise "cpu". "sim" is its simulator.
        "cuda" and "opencl" are GPUs, and `list_devices` names them all.
    threads: in all, for each model. 0 takes the cores that the process may use.
    streams: how many frames of a model compute at once.
    num_chips: the chips that a DFP from MemryX's compiler is for. 0 takes all of a module's.
    half: lets a GPU compute in half precision.
    tf32: lets an NVIDIA GPU multiply float32 on its tensor cores, with 10 bits after the point.
    limits: on each model's memory, and on a frame's time.
    """

    def __init__(
        self,
        dfp: DfpLike,
        device: str,
        threads: int,
        streams: int,
        num_chips: int,
        half: bool = False,
        tf32: bool = False,
        limits: Limits | None = None,
    ) -> None:
        self._dfp = as_dfp(dfp)
        self._open = partial(
            Runner,
            device=device,
            threads=threads,
            streams=streams,
            chips=num_chips,
            half=half,
            tf32=tf32,
            limits=limits,
        )
        self._lanes: dict[int, Lane] = {}
        self._lock = threading.Lock()
        _all.add(self)
        self._closed = Cancellation()
        self._device = self._lane(0).runner.session.device

    @property
    def device(self) -> str:
        """The device that runs the first model, never "auto"."""
        return self._device

    def shutdown(self) -> None:
        """Drops the frames in flight, and lets go of the device."""
        with self._lock:
            self._closed.set()
            lanes, self._lanes = self._lanes, {}
        for lane in lanes.values():
            lane.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def _forget_parent(self) -> None:
        """A forked child has none of the threads that held locks, or that worked on the frames in flight."""
        self._lock = threading.Lock()

    def _lane(self, model_idx: int) -> Lane:
        with self._lock:
            if self._closed.is_set():
                raise InvalidError(f"this {type(self).__name__} was shut down")
            if model_idx not in self._lanes:
                self._lanes[model_idx] = Lane(self._open(self._dfp, model_idx))
            return self._lanes[model_idx]

    def _run(self, inputs: Any, model_idx: int) -> Any:
        lane = self._lane(model_idx)
        return unwrapped([unwrapped(outputs) for outputs in lane.run_all(several_frames(lane.runner, inputs))])


_all: weakref.WeakSet[Accl] = weakref.WeakSet()


def _forget_parents() -> None:
    for accl in _all:
        accl._forget_parent()


os.register_at_fork(after_in_child=_forget_parents)


class SyncAccl(Accl):
    """Runs frames and returns their outputs."""

    def __init__(
        self,
        dfp: DfpLike,
        *,
        device: str = "auto",
        threads: int = 0,
        streams: int = 1,
        num_chips: int = 0,
        half: bool = False,
        tf32: bool = False,
        limits: Limits | None = None,
    ) -> None:
        super().__init__(dfp, device, threads, streams, num_chips, half, tf32, limits)
        self._sent: dict[int, deque[Future[list[Any]]]] = {}
        self._changed = threading.Condition()

    def run(self, inputs: Any, model_idx: int = 0) -> Any:
        """Takes a frame or a list of frames, and gives the same. A lone frame or output has no list around it."""
        return self._run(inputs, model_idx)

    def send(self, data: Any, model_idx: int = 0, timeout: float | None = None) -> None:
        """Starts a copy of one frame. It waits, for `timeout` ms at most, while several have yet to be computed."""
        lane = self._lane(model_idx)
        frame = one_frame(lane.runner, data, copy=True)
        with self._changed:
            sent = self._sent.setdefault(model_idx, deque())
            oldest = sent[-lane.depth] if len(sent) >= lane.depth else None
        if oldest is not None and not ends_within(oldest, _seconds(timeout)):
            raise TimeoutError(f"there was no room for a frame within {timeout} ms")
        future = lane.submit(frame, self._closed.heed)
        with self._changed:
            sent.append(future)
        future.add_done_callback(self._notify)

    def receive(self, model_idx: int = 0, timeout: float | None = None) -> Any:
        """The outputs of the oldest frame sent, or its error. It waits for `timeout` ms at most."""
        self._lane(model_idx)
        with self._changed:
            sent = self._sent.setdefault(model_idx, deque())
            has_come = partial(self._changed.wait_for, lambda: self._closed.is_set() or (sent and sent[0].done()))
            if not wait_in_slices(has_come, _seconds(timeout)):
                raise TimeoutError(f"no frame came out within {timeout} ms")
            self._closed.heed()
            return unwrapped(sent.popleft().result())

    def shutdown(self) -> None:
        super().shutdown()
        with self._changed:
            self._sent.clear()
            self._changed.notify_all()

    def _forget_parent(self) -> None:
        super()._forget_parent()
        self._sent, self._changed = {}, threading.Condition()

    def _notify(self, *_: object) -> None:
        with self._changed:
            self._changed.notify_all()


class Simulator(Accl):
    """Computes what the accelerator would: with its quantised weights and its rounding."""

    def __init__(self, dfp: DfpLike, *, threads: int = 0) -> None:
        super().__init__(dfp, "sim", threads, 1, 0)

    def infer(self, inputs: Any, model_idx: int = 0) -> Any:
        """As SyncAccl.run."""
        return self._run(inputs, model_idx)


def _seconds(milliseconds: float | None) -> float | None:
    """0 waits for ever, as in MemryX's driver."""
    return milliseconds / 1e3 if milliseconds else None
