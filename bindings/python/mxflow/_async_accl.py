"""MemryX's interfaces that stream frames between callbacks.

The threads are Python's and not those of a C++ Connection. So Ctrl-C and the end of the program never wait for a
callback that is blocked, on a camera or a queue.
"""

import inspect
import logging
import queue
import threading
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mxflow._accl import Accl, Lane, streams_for_throughput
from mxflow._dfp import DfpLike
from mxflow._errors import CancelledError, InvalidError
from mxflow._pool import Cancellation
from mxflow._waiting import wait_in_slices


class Source:
    """An input callback. A frame that it gives after its stream has ended is kept for the next one that connects it."""

    def __init__(self, callback: Callable[..., Any] | Iterable[Any], *arguments: int) -> None:
        self._is_resumable = callable(callback) and not inspect.isgeneratorfunction(callback)
        self._key = callback, arguments
        self._frames = _frames_from(partial(callback, *arguments)) if callable(callback) else iter(callback)
        self._reading = threading.Lock()
        self._kept: Any = None

    @property
    def is_unfinished(self) -> bool:
        return self._is_resumable and (self._reading.locked() or self._kept is not None)

    def calls_as(self, other: "Source") -> bool:
        return self._is_resumable and other._is_resumable and self._key == other._key

    def read(self, cancelled: Cancellation) -> Any:
        with self._reading:
            data = next(self._frames, None) if self._kept is None else self._kept
            data, self._kept = (None, data) if cancelled.is_set() else (data, None)
            return data


@dataclass
class _Round:
    """The streams that were connected since the last `wait` returned."""

    stopped: threading.Event = field(default_factory=threading.Event)
    cancelled: Cancellation = field(default_factory=Cancellation)
    queues: list[queue.SimpleQueue[Future[list[Any]] | None]] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    running: int = 0
    waiters: int = 0
    error: BaseException | None = None

    def end_queues(self) -> None:
        for results in self.queues:
            results.put(None)


class Streaming(Accl):
    """Each stream has a thread for each callback, and its outputs keep the order of its inputs."""

    _outlasts_main = False

    def __init__(self, dfp: DfpLike, *, streams: int | None = None, **options: Any) -> None:
        super().__init__(dfp, streams=streams_for_throughput() if streams is None else streams, **options)
        self._changed = threading.Condition()
        self._round = _Round()
        self._earlier_sources: list[Source] = []
        self._callers: list[threading.Thread] = []
        # The callbacks, by model, that still lack their partner.
        self._sources: dict[int, Source] = {}
        self._sinks: dict[int, Callable[..., object]] = {}

    def wait(self) -> None:
        """Returns when every stream has ended. The first exception of a callback or a frame ends all, and is raised."""
        if threading.current_thread() in self._callers:
            raise InvalidError("a callback cannot wait for its own stream")
        for waiting, other in ((self._sources, "connect_output"), (self._sinks, "connect_input")):
            if waiting and not self._round.stopped.is_set():
                raise InvalidError(f"model {min(waiting)} cannot start without {other}")
        with self._changed:
            current = self._round
            current.waiters += 1
            try:
                wait_in_slices(partial(self._changed.wait_for, lambda: current.running == 0))
            except BaseException:
                self._cancel(current)
                raise
            finally:
                current.waiters -= 1
                if self._round is current:
                    self._round = _Round()
                    self._earlier_sources = [
                        each for each in self._earlier_sources + current.sources if each.is_unfinished
                    ]
        if current.error is not None:
            raise current.error

    def _forget_parent(self) -> None:
        super()._forget_parent()
        self._changed, self._round, self._earlier_sources = threading.Condition(), _Round(), []

    def stop(self) -> None:
        """Asks for no further input. The frames that it has still come out. Outside a callback, it waits for that."""
        self._round.stopped.set()
        if threading.current_thread() not in self._callers:
            self.wait()

    def shutdown(self) -> None:
        """As `stop`, but it does not wait for an input callback that is blocked. Then it lets go of the device."""
        current = self._round
        try:
            current.stopped.set()
            current.end_queues()
            Streaming.stop(self)
        finally:
            self._cancel(current)
            super().shutdown()

    def __exit__(self, *details: object) -> None:
        if details[0] is None:
            self.shutdown()
        else:
            self._cancel(self._round)
            super().shutdown()

    def _cancel(self, current: _Round, error: BaseException | None = None) -> None:
        with self._changed:
            if not current.cancelled.is_set():
                current.error = error
                if error is not None and current.waiters == 0 and not isinstance(error, CancelledError):
                    logging.getLogger("mxflow").error("the streams have ended with an error", exc_info=error)
            current.cancelled.set()
            current.end_queues()

    def _start(self, lane: Lane, source: Source, sink: Callable[..., object]) -> threading.Thread:
        """Returns the thread that ends with the stream."""
        with self._changed:
            current = self._round
            if earlier := next((each for each in self._earlier_sources if each.calls_as(source)), None):
                self._earlier_sources.remove(earlier)
                source = earlier
        results: queue.SimpleQueue[Future[list[Any]] | None] = queue.SimpleQueue()
        room = threading.Semaphore(lane.depth)

        def feed() -> None:
            try:
                while (
                    room.acquire()
                    and not (current.stopped.is_set() or current.cancelled.is_set())
                    and (data := source.read(current.cancelled)) is not None
                ):
                    results.put(lane.submit(lane.pipeline.one_frame(data, copy=True), current.cancelled.heed))
            except BaseException as error:
                # It takes its turn, so that the frames before it come out.
                failure: Future[list[Any]] = Future()
                failure.set_exception(error)
                results.put(failure)
            results.put(None)

        def deliver() -> None:
            try:
                while (result := results.get()) is not None:
                    outputs = result.result()
                    current.cancelled.heed()
                    sink(*outputs)
                    room.release()
            except BaseException as error:
                self._cancel(current, error)
            room.release()
            with self._changed:
                current.running -= 1
                self._changed.notify_all()

        threads = [threading.Thread(target=job, name="mxflow callback", daemon=True) for job in (deliver, feed)]
        threads[0].daemon = not self._outlasts_main
        with self._changed:
            self._callers = [*(thread for thread in self._callers if thread.is_alive()), *threads]
            current.queues.append(results)
            current.sources.append(source)
            for thread in threads:
                thread.start()
            current.running += 1
        return threads[0]


class AsyncAccl(Streaming):
    """Streams frames through each model, from when both of its callbacks are connected."""

    def connect_input(self, callback: Callable[[], Any] | Iterable[Any], model_idx: int = 0) -> None:
        """A function that returns each frame and then None, or a generator of frames. Each frame is copied."""
        self._require_unconnected(model_idx, self._sources, "input")
        self._sources[model_idx] = Source(callback)
        self._start_if_connected(model_idx)

    def connect_output(self, callback: Callable[..., object], model_idx: int = 0) -> None:
        """It is called with each frame's outputs as its arguments, and may keep them."""
        self._require_unconnected(model_idx, self._sinks, "output")
        self._sinks[model_idx] = require_sink(callback)
        self._start_if_connected(model_idx)

    def _require_unconnected(self, model_idx: int, waiting: Container[int], end: str) -> None:
        self._lane(model_idx)
        if model_idx in waiting:
            raise InvalidError(f"model {model_idx} has an {end} already, which waits for its other end")

    def _start_if_connected(self, model_idx: int) -> None:
        lane = self._lane(model_idx)
        if model_idx in self._sources and model_idx in self._sinks:
            self._start(lane, self._sources.pop(model_idx), self._sinks.pop(model_idx))


class MultiStreamAsyncAccl(Streaming):
    """Streams frames from several sources, such as cameras, through one model."""

    def connect_streams(
        self,
        input_callback: Callable[[int], Any],
        output_callback: Callable[..., object],
        stream_count: int,
        model_idx: int = 0,
    ) -> None:
        """As AsyncAccl's callbacks, but with the stream's index as the first argument. Streams call side by side."""
        if stream_count < 1:
            raise InvalidError(f"stream_count must be 1 or more, not {stream_count}")
        lane = self._lane(model_idx)
        for index in self._stream_indices(model_idx, stream_count):
            source = Source(require_callable(input_callback), index)
            self._start(lane, source, partial(require_sink(output_callback), index))

    def _stream_indices(self, model_idx: int, count: int) -> range:
        return range(count)


def require_callable(callback: Callable[..., object]) -> Callable[..., object]:
    if not callable(callback):
        raise TypeError(f"a callback must be a function, not {type(callback).__name__}")
    return callback


def require_sink(callback: Callable[..., object]) -> Callable[..., object]:
    kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
    if any(is_kind(callback) for is_kind in kinds):
        raise TypeError("an output callback must be a plain function, as calling any other would not run it")
    return require_callable(callback)


def _frames_from(function: Callable[[], Any]) -> Iterator[Any]:
    first = function()
    if isinstance(first, Iterator):
        yield from first
        return
    yield first
    while True:
        yield function()
