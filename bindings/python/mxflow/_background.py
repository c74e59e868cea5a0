"""Runs that report to a callback."""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

# It gets the outputs, the user's data, and an error's text, which is empty after a success.
Callback: TypeAlias = Callable[[list[Any], Any, str], None]


class _Workers:
    """Its threads end when no job is left. An executor would refuse jobs once the main thread has ended."""

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()
        self._vacancies = (os.cpu_count() or 1) + 4

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            if self._vacancies > 0:
                threading.Thread(target=self._work, name="mxflow", daemon=False).start()
                self._vacancies -= 1
            self._jobs.append(job)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._vacancies += 1
                    return
                job = self._jobs.popleft()
            job()


def run_in_background(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    _workers(os.getpid()).submit(partial(_report, run, callback, user_data))


@cache
def _workers(process: int) -> _Workers:
    """A forked child lacks its parent's threads."""
    return _Workers()


def _report(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    try:
        outputs, message = run(), ""
    except Exception as error:
        outputs, message = [], str(error) or repr(error)
    try:
        callback(outputs, user_data, message)
    except BaseException:  # Even SystemExit must leave the worker alive.
        logging.getLogger("mxflow").exception("the callback of run_async failed")
