"""MemryX's interfaces that wait for their results, and what all of them share."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

from mxflow._attachments import End, Host, attach
from mxflow._dfp import DfpLike, as_dfp
from mxflow._errors import CancelledError, InvalidError
from mxflow._frames import unwrapped
from mxflow._limits import Limits
from mxflow._pipeline import Frame, Pipeline
from mxflow._pool import Cancellation, Pool
from mxflow._runner import Runner
from mxflow._sdk_options import SdkOptions, check, modules_of, open_on
from mxflow._waiting import ends_within, result_of, wait_in_slices


def streams_for_throughput() -> int:
    return min(max(len(os.sched_getaffinity(0)), 2), 4)


class Lane:
    """One model, with a thread for each of its streams."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline: Pipeline | None = pipeline
        self.depth = pipeline.runner.session.streams + 2
        self._pool = Pool(pipeline.runner.session.streams)

    @property
    def pipeline(self) -> Pipeline:
        if (pipeline := self._pipeline) is None:
            raise CancelledError("the run was cancelled")
        return pipeline

    @pipeline.setter
    def pipeline(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline

    def close(self) -> None:
        self._pool.close()
        self._pipeline = None

    def submit(self, frame: Frame, poll: Callable[[], None]) -> Future[list[Any]]:
        return self._pool.submit(partial(self.pipeline.run, frame), poll)

    def run_all(self, frames: list[Frame]) -> list[list[Any]]:
        if len(frames) == 1:
            return [self.pipeline.run(frames[0])]
        cancellation = Cancellation()
        try:
            return [result_of(future) for future in [self.submit(frame, cancellation.heed) for frame in frames]]
        finally:
            cancellation.set()


class Accl:
    """A program on a device.

    device: "auto" takes the accelerator if a driver can run the program, and otherwise "cpu". "sim" is its simulator.
        "cuda" and "opencl" are GPUs, and `list_devices` names them all. None takes MXFLOW_DEVICE, or else "auto".
    threads: in all, for each model. 0 takes the cores that the process may use.
    streams: how many frames of a model compute at once.
    num_chips: the chips that a DFP from MemryX's compiler is for. 0 takes all of a module's.
    half: lets a GPU compute in half precision.
    tf32: lets an NVIDIA GPU multiply float32 on its tensor cores, with 10 bits after the point.
    limits: on each model's memory, and on a frame's time.
    device_ids, group_id: the accelerator's modules, which share the frames.
    use_model_shape: for inputs and for outputs. False is [height, width, depth, channels], as on MemryX's chips.
    The SDK's other keywords, such as local_mode and chip_gen, have no effect.
    """

    _may_omit_batch = True

    def __init__(
        self,
        dfp: DfpLike,
        *,
        device: str | None = None,
        threads: int = 0,
        streams: int = 1,
        num_chips: int = 0,
        half: bool = False,
        tf32: bool = False,
        limits: Limits | None = None,
        **sdk: Unpack[SdkOptions],
    ) -> None:
        check(sdk)
        self._dfp = as_dfp(dfp)
        self._file_stem = Path(dfp).stem if isinstance(dfp, str | os.PathLike) else ""
        self._asked_device = device
        self._modules = modules_of(sdk)
        self._use_model_shape = sdk.get("use_model_shape")
        self._open = partial(
            Runner, self._dfp, threads=threads, streams=streams, chips=num_chips, half=half, tf32=tf32, limits=limits
        )
        self._lanes: dict[int, Lane] = {}
        self._lock = threading.Lock()
        _all.add(self)
        self._closed = Cancellation()
        self._device = self._lane(0).pipeline.runner.session.device

    @property
    def device(self) -> str:
        """The device that runs the first model, never "auto"."""
        return self._device

    def set_preprocessing_model(self, model_or_path: Any, model_idx: int = 0) -> None:
        """A model that runs on the CPU before each frame, unless the DFP holds it already."""
        self._attach(model_or_path, "pre", model_idx)

    def set_postprocessing_model(self, model_or_path: Any, model_idx: int = 0) -> None:
        """The same, after each frame."""
        self._attach(model_or_path, "post", model_idx)

    def _attach(self, source: Any, end: End, model_idx: int) -> None:
        lane = self._lane(model_idx)
        pipeline, runner = lane.pipeline, lane.pipeline.runner
        attached = attach(source, end, Host(runner.model, self._file_stem, pipeline.is_vendors, runner.session.streams))
        lane.pipeline = replace(pipeline, pre=attached) if end == "pre" else replace(pipeline, post=attached)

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
                runner = open_on(partial(self._open, model_idx), self._dfp, self._asked_device, self._modules)
                pipeline = Pipeline(runner, self._use_model_shape, self._may_omit_batch, not self._dfp.models)
                self._lanes[model_idx] = Lane(pipeline)
            return self._lanes[model_idx]

    def _run(self, inputs: Any, model_idx: int) -> Any:
        lane = self._lane(model_idx)
        return unwrapped([unwrapped(outputs) for outputs in lane.run_all(lane.pipeline.several_frames(inputs))])


_all: weakref.WeakSet[Accl] = weakref.WeakSet()


def _forget_parents() -> None:
    for accl in _all:
        accl._forget_parent()


os.register_at_fork(after_in_child=_forget_parents)


class Queued(Accl):
    """Keeps the frames that were sent, for each model and stream, until they are received."""

    def __init__(self, dfp: DfpLike, **options: Any) -> None:
        super().__init__(dfp, **options)
        self._sent: dict[tuple[int, int], deque[Future[list[Any]]]] = {}
        self._changed = threading.Condition()

    def _send(self, data: Any, model_idx: int, stream: int, timeout: float | None) -> None:
        lane = self._lane(model_idx)
        frame = lane.pipeline.one_frame(data, copy=True)
        with self._changed:
            sent = self._sent.setdefault((model_idx, stream), deque())
            oldest = sent[-lane.depth] if len(sent) >= lane.depth else None
        if oldest is not None and not ends_within(oldest, _seconds(timeout)):
            raise TimeoutError(f"there was no room for a frame within {timeout} ms")
        future = lane.submit(frame, self._closed.heed)
        with self._changed:
            sent.append(future)
        future.add_done_callback(self._notify)

    def _receive(self, model_idx: int, stream: int, timeout: float | None) -> list[Any]:
        self._lane(model_idx)
        with self._changed:
            sent = self._sent.setdefault((model_idx, stream), deque())
            has_come = partial(self._changed.wait_for, lambda: self._closed.is_set() or (sent and sent[0].done()))
            if not wait_in_slices(has_come, _seconds(timeout)):
                raise TimeoutError(f"no frame came out within {timeout} ms")
            self._closed.heed()
            return sent.popleft().result()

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


class SyncAccl(Queued):
    """Runs frames and returns their outputs."""

    def run(self, inputs: Any, model_idx: int = 0) -> Any:
        """Takes a frame or a list of frames, and gives the same. A lone frame or output has no list around it."""
        return self._run(inputs, model_idx)

    def send(self, data: Any, model_idx: int = 0, timeout: float | None = None) -> None:
        """Starts a copy of one frame. It waits, for `timeout` ms at most, while several have yet to be computed."""
        self._send(data, model_idx, 0, timeout)

    def receive(self, model_idx: int = 0, timeout: float | None = None) -> Any:
        """The outputs of the oldest frame sent, or its error. It waits for `timeout` ms at most."""
        return unwrapped(self._receive(model_idx, 0, timeout))


class Simulator(Accl):
    """Computes what the accelerator would: with its quantised weights and its rounding."""

    def __init__(self, dfp: DfpLike, *, threads: int = 0, **sdk: Unpack[SdkOptions]) -> None:
        super().__init__(dfp, device="sim", threads=threads, **sdk)

    def infer(self, inputs: Any, model_idx: int = 0) -> Any:
        """As SyncAccl.run."""
        return self._run(inputs, model_idx)


def _seconds(milliseconds: float | None) -> float | None:
    """0 waits for ever, as in MemryX's driver."""
    return milliseconds / 1e3 if milliseconds else None
