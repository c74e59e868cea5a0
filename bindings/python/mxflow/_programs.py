"""The programs that the package holds, as commands and for its own use."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NoReturn

from mxflow._errors import Error
from mxflow._files import PathLike
from mxflow._waiting import wait_in_slices


def path_of(name: str) -> Path:
    return Path(__file__).parent / "_native" / name


def run(
    name: str, arguments: Sequence[PathLike], scratch: Path, failures: Mapping[int, type[Error]]
) -> tuple[str, str]:
    """Returns the output and the notes. Paths into `scratch` mean nothing to the user, so messages lose them.

    `failures` has the exception for each kind of error. Any other is a bug, and raises Error.
    """
    status, output, notes = _wait_for([path_of(name), *arguments])
    notes = re.sub(re.escape(str(scratch)) + r"/(\w+/)?", "", notes)
    if status == 0:
        return output, notes
    if status < 0:
        raise Error(f"{name} was ended by signal {-status}")
    kind = re.search(r"^kind (\d+)$", notes, re.MULTILINE)
    failure = failures.get(int(kind[1]), Error) if kind else Error
    raise failure(notes.rpartition(f"{name}: error: ")[2].strip().removesuffix(f" (see '{name} --help')"))


def _wait_for(command: Sequence[PathLike]) -> tuple[int, str, str]:
    environment = {**os.environ, "MXFLOW_PRIVATE_ERROR_KIND": "1"}
    with subprocess.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=environment) as process:
        texts: list[str] = []

        def has_ended(seconds: float) -> bool:
            with contextlib.suppress(subprocess.TimeoutExpired):
                texts.extend(text.decode(errors="replace") for text in process.communicate(timeout=seconds))
            return bool(texts)

        try:
            wait_in_slices(has_ended)
        finally:
            process.kill()
    return process.returncode, texts[0], texts[1]


def _become(name: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(path_of(name), [name, *sys.argv[1:]])


def mxcc() -> NoReturn:
    _become("mxcc")


def mxrun() -> NoReturn:
    _become("mxrun")


def mxinspect() -> NoReturn:
    _become("mxinspect")
