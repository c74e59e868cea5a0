"""Runs that report to a callback."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeAlias

# It gets the outputs, the user's data, and an error's text, which is empty after a success.
Callback: TypeAlias = Callable[[list[Any], Any, str], None]


def run_in_background(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    _workers(os.getpid()).submit(_report, run, callback, user_data)


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """A forked child lacks its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="mxflow")


def _report(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    try:
        outputs, message = run(), ""
    except Exception as error:
        outputs, message = [], str(error) or repr(error)
    try:
        callback(outputs, user_data, message)
    except Exception:
        logging.getLogger("mxflow").exception("the callback of run_async failed")
