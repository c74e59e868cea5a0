"""Running commands against a deadline, and recording what came of them."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

BUNDLE = Path(__file__).resolve().parent.parent
NATIVE = BUNDLE / "python/mxflow/_native"
CORES = len(os.sched_getaffinity(0))

_LONGEST_OUTPUT = 100_000  # Of one command in the log.


class FailedError(Exception):
    pass


class SkippedError(Exception):
    """The check does not apply to this machine."""


class Done(NamedTuple):
    status: int
    output: str
    notes: str  # From standard error.


class Record:
    """log.txt and results.json, which are up to date after each check, should the run be cut short."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.start = time.monotonic()
        self.results: dict[str, Any] = {"is_complete": False, "checks": []}
        self.is_interrupted = False
        self._json = folder / "results.json"
        self._log = (folder / "log.txt").open("w", buffering=1, encoding="utf-8")
        self._lock = threading.RLock()

    def log(self, text: str) -> None:
        with self._lock:
            print(text, file=self._log)

    def say(self, text: str) -> None:
        with self._lock:
            print(text)
            self.log(text)

    def add(self, check: dict[str, Any]) -> None:
        with self._lock:
            self.results["checks"].append(check)
            self.say(line_of(check))
            self.note(seconds=round(time.monotonic() - self.start, 1))

    def note(self, **facts: Any) -> None:
        with self._lock:
            self.results |= facts
            self._json.write_text(json.dumps(self.results, indent=1) + "\n")


def line_of(check: Mapping[str, Any]) -> str:
    return "{result:7} {stage:9} {name}, {seconds:.0f} s: {detail}".format(**check).removesuffix(": ")[:300]


@dataclass(frozen=True)
class Stage:
    name: str
    record: Record
    deadline: float  # By time.monotonic().

    @property
    def seconds_left(self) -> float:
        return 0 if self.record.is_interrupted else self.deadline - time.monotonic()

    def within(self, share: float) -> "Stage":
        """With a share of the time that is left."""
        return replace(self, deadline=time.monotonic() + min(share, 1) * self.seconds_left)

    @contextmanager
    def check(self, name: str) -> Iterator[dict[str, Any]]:
        """Records a failure and goes on. The body may set "detail", and add facts."""
        start, facts = time.monotonic(), {"stage": self.name, "name": name, "result": "ok", "detail": ""}
        try:
            yield facts
        except SkippedError as reason:
            facts |= {"result": "skipped", "detail": str(reason)}
        except Exception as error:  # Also for a fault of the check's own, which must not hide the others.
            facts |= {"result": "FAILED", "detail": str(error) if isinstance(error, FailedError) else repr(error)}
        self.record.add(facts | {"seconds": round(time.monotonic() - start, 1)})

    def attempt(self, *command: object, **variables: str) -> Done:
        """It fails only at the deadline. No process that the command started outlives it."""
        if self.seconds_left <= 0:
            raise FailedError("no time was left to start it")
        words = list(map(str, command))
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as notes:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": notes}
            process = subprocess.Popen(words, env=os.environ | variables, process_group=0, **streams)
            try:
                while (status := process.poll()) is None and self.seconds_left > 0:
                    time.sleep(0.05)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            notes.seek(0)
            texts = [file.read().decode(errors="replace") for file in (output, notes)]
        settings = [f"{name}={value}" for name, value in variables.items()]
        ending = "out of time" if status is None else f"status {status}"
        self.record.log("\n".join([f"$ {shlex.join(settings + words)}", *map(_shortened, texts), f"[{ending}]"]))
        if status is None:
            raise FailedError(f"it ran out of time{_last_line(texts)}")
        return Done(status, *texts)

    def run(self, *command: object, **variables: str) -> Done:
        done = self.attempt(*command, **variables)
        if done.status != 0:
            raise failure_of(done)
        return done


def failure_of(done: Done) -> FailedError:
    ending = signal.strsignal(-done.status) if done.status < 0 else f"status {done.status}"
    return FailedError(f"{ending}{_last_line([done.output, done.notes])}")


def in_parallel(function: Callable[[T], object], items: Iterable[T], most: int = CORES) -> None:
    with ThreadPoolExecutor(max(most, 1)) as pool:
        list(pool.map(function, items))


def _last_line(texts: Sequence[str]) -> str:
    return "".join(f", after: {line}" for line in "\n".join(texts).strip().splitlines()[-1:])


def _shortened(text: str) -> str:
    half = _LONGEST_OUTPUT // 2
    return text.rstrip() if len(text) <= _LONGEST_OUTPUT else f"{text[:half]}\n[...]\n{text[-half:].rstrip()}"
