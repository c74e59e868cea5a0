"""Threads for frames.

ThreadPoolExecutor takes no work once the main thread has returned, and at exit it waits for frames of any length.
"""

import atexit
import contextlib
import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeAlias, TypeVar

from mxflow._errors import CancelledError

T = TypeVar("T")
_Jobs: TypeAlias = queue.SimpleQueue[Callable[[], None] | None]

_pools: weakref.WeakSet["Pool"] = weakref.WeakSet()


class Cancellation(threading.Event):
    def heed(self) -> None:
        if self.is_set():
            raise CancelledError("the run was cancelled")


class Pool:
    """Its threads end when it is closed or collected."""

    def __init__(self, threads: int) -> None:
        self._count = threads
        self._closed = Cancellation()
        _pools.add(self)
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        self._jobs: _Jobs = queue.SimpleQueue()
        self._threads = [
            threading.Thread(target=_serve, args=(self._jobs,), name="mxflow", daemon=True) for _ in range(self._count)
        ]
        weakref.finalize(self, self._jobs.put, None)
        for thread in self._threads:
            thread.start()

    def submit(self, work: Callable[[Callable[[], None]], T], poll: Callable[[], None]) -> Future[T]:
        """`work` is given a function to call now and then, which raises once `poll` does or the pool is closed."""
        if self._process != os.getpid() and not self._closed.is_set():
            self._start()  # A forked child has none of the threads.
        future: Future[T] = Future()

        def heed() -> None:
            self._closed.heed()
            poll()

        def job() -> None:
            try:
                heed()
                future.set_result(work(heed))
            except BaseException as error:
                future.set_exception(error)

        self._jobs.put(job)
        if self._closed.is_set():
            self._drain()
        return future

    def close(self) -> None:
        self._closed.set()
        self._jobs.put(None)
        for thread in self._threads:
            thread.join()
        self._drain()

    def _drain(self) -> None:
        """Jobs that came too late for the threads fail here."""
        with contextlib.suppress(queue.Empty):
            while True:
                if job := self._jobs.get_nowait():
                    job()
        self._jobs.put(None)


def _serve(jobs: _Jobs) -> None:
    while job := jobs.get():
        job()
        del job
    jobs.put(None)


@atexit.register
def _close_all() -> None:
    for pool in list(_pools):
        pool.close()
