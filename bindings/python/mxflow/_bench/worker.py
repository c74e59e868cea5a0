"""An engine in a process of its own, where it shares no threads or memory with another, and may crash."""

import itertools
import multiprocessing
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from mxflow._bench.engines import Engine, Feed, loader
from mxflow._bench.machine import peak_memory
from mxflow._console import describe_error
from mxflow._errors import Error, ResourceError, UnsupportedError

Frame: TypeAlias = Mapping[str, Path]  # A .npy file for each input.

_WATCH_SECONDS = 0.02


class Bench:
    """The worker's side. Times are in ms, and leave out the reading of inputs."""

    def __init__(self, engine: Engine, frames: Sequence[Frame]) -> None:
        self._engine = engine
        self._frames = frames
        self._next = itertools.cycle(range(len(frames)))
        self._held: dict[int, Feed] = {}
        self._pool = ThreadPoolExecutor(engine.streams)  # Peers keep tuned kernels and requests for each thread.

    def prepare(self) -> None:
        self._load = loader(self._engine)

    def load(self) -> tuple[str, float]:
        start = time.perf_counter()
        self._run, version = self._load()
        return version, 1e3 * (time.perf_counter() - start)

    def outputs(self, frame: int) -> tuple[list[Any], float]:
        feed = self._feed(frame)
        start = time.perf_counter()
        outputs = self._run(feed)
        return outputs, 1e3 * (time.perf_counter() - start)

    def times(self, count: int) -> list[float]:
        """Each frame's latency. With several streams, the wall time that a frame of them all took."""
        streams = self._engine.streams
        if streams == 1:
            return [self.outputs(frame)[1] for frame in itertools.islice(self._next, count)]
        feed, share = self._feed(next(self._next)), -(-count // streams)
        all_started = threading.Barrier(streams)

        def stream(frames: int) -> None:
            all_started.wait()
            for _ in range(frames):
                self._run(feed)

        list(self._pool.map(stream, [1] * streams))
        start = time.perf_counter()
        list(self._pool.map(stream, [share] * streams))
        return [1e3 * (time.perf_counter() - start) / (share * streams)] if count else []

    def _feed(self, frame: int) -> Feed:
        if frame not in self._held:
            self._held = {frame: {name: np.load(path) for name, path in self._frames[frame].items()}}
        return self._held[frame]


def _serve(pipe: Connection, kind: Callable[..., Any], bench: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and ends this process.
    served = kind(*bench)
    try:
        while True:
            method, arguments = pipe.recv()
            reply: tuple[type[Error] | None, Any]
            try:
                reply = None, method(served, *arguments)
            except Exception as error:  # The peers' errors have no common base.
                reply = UnsupportedError if isinstance(error, UnsupportedError) else Error, describe_error(error)
            pipe.send(reply)
    except (EOFError, ConnectionError):
        return


class Worker:
    """The caller's side of a `kind(engine, work)`. One that outgrows `memory_limit` bytes ends in a ResourceError."""

    def __init__(self, engine: Any, work: Sequence[Any], memory_limit: int, kind: Callable[..., Any] = Bench) -> None:
        context = multiprocessing.get_context("spawn")
        self._limit = memory_limit
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(other_end, kind, (engine, work)), daemon=True)
        self._process.start()
        other_end.close()

    @property
    def peak_memory(self) -> int:
        return peak_memory(self._process.pid or 0)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Calls a method of its kind."""
        self.start(method, *arguments)
        return self.finish()

    def start(self, method: Callable[..., Any], *arguments: Any) -> None:
        with suppress(ConnectionError):  # `finish` tells why.
            self._pipe.send((method, arguments))

    def finish(self) -> Any:
        try:
            while not self._pipe.poll(_WATCH_SECONDS):
                self._enforce_limit()
            self._enforce_limit()
            failure, value = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            code = self._process.exitcode or 0
            raise Error(f"its process died: {signal.strsignal(-code) if code < 0 else f'status {code}'}") from None
        if failure:
            raise failure(value)
        return value

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _enforce_limit(self) -> None:
        if self.peak_memory > self._limit:
            self.close()
            raise ResourceError(f"over the memory limit of {self._limit >> 20} MiB")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
