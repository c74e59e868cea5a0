"""Checking several engines, and then timing them in alternating rounds."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from mxflow._bench import machine
from mxflow._bench.checks import largest_error
from mxflow._bench.engines import Engine
from mxflow._bench.loss import LossMeter
from mxflow._bench.worker import Bench, Frame, Worker
from mxflow._console import Progress, describe_error
from mxflow._errors import Error, ResourceError, UnsupportedError

# An engine's threads spin for a while after its last frame, and must not do so in the next one's turn.
SETTLE_SECONDS = 0.05
_USUAL_ROUND_MS = 300
_MOST_FRAMES_A_ROUND = 10_000

# From an entry's index, a frame's, its outputs and the expected ones, to the error. It raises Error for a wrong result.
Check: TypeAlias = Callable[[int, int, list[Any], list[Any]], float]


@dataclass(frozen=True)
class Method:
    threads: int
    rounds: int
    warmup: int
    frames: int | None = None  # In all rounds together. None fits a round's frames to the engine's speed.
    memory_limit: int = field(default_factory=machine.available_memory)


@dataclass(frozen=True)
class Entry:
    name: str
    make: Callable[[], Engine]  # It may compile, and fail.
    tolerance: float
    rms_tolerance: float | None = None


@dataclass
class Result:
    """An engine that failed has no times."""

    engine: str
    failure: str | None = None
    is_over_memory: bool = False
    is_unsupported: bool = False
    version: str | None = None
    checked_against: str | None = None
    error: float | None = None
    rms_error: float | None = None
    top1_agreement: float | None = None
    load_ms: float | None = None
    first_frame_ms: float | None = None
    peak_memory_mb: float | None = None
    rounds: list[list[float]] = field(default_factory=list)

    @classmethod
    def failed(cls, engine: str, error: Exception) -> "Result":
        result = cls(engine)
        result.fail(error)
        return result

    def fail(self, error: Exception) -> None:
        self.failure = describe_error(error)
        self.is_over_memory = isinstance(error, ResourceError)
        self.is_unsupported = isinstance(error, UnsupportedError)
        self.rounds = []

    def summary(self) -> dict[str, Any]:
        times = [each for times in self.rounds for each in times]
        medians = [statistics.median(times) for times in self.rounds]
        kinds: dict[str, Callable[[list[float]], float]] = {
            "mean": statistics.fmean,
            "median": statistics.median,
            "min": min,
            "max": max,
        }
        facts = {name: value for name, value in vars(self).items() if name != "rounds" and name[:3] != "is_"}
        return facts | {
            "frames": len(times),
            "latency_ms": {name: of(times) for name, of in kinds.items()} if times else None,
            "fps": 1e3 / statistics.fmean(times) if times else None,
            "round_medians_ms": medians,
            "spread": (max(medians) - min(medians)) / statistics.median(medians) if len(medians) > 1 else None,
        }


def race(
    entries: Sequence[Entry],
    oracles: Callable[[], Iterator[Engine]],
    frames: Sequence[Frame],
    method: Method,
    bar: Progress,
    check: Check | None = None,
) -> list[Result]:
    """One engine's failure is recorded, and the others go on. A `check` replaces the comparison of whole outputs."""
    results = [Result(entry.name) for entry in entries]
    meters = [LossMeter() for _ in entries]
    workers: dict[int, Worker] = {}

    @contextmanager
    def turn(index: int) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Making an engine may call on other libraries.
            results[index].fail(error)
            if index in workers:
                workers.pop(index).close()
        if len(workers) > 1:
            time.sleep(SETTLE_SECONDS)

    with ExitStack() as stack:
        for index, entry in enumerate(entries):
            with turn(index):
                workers[index] = stack.enter_context(Worker(entry.make(), frames, method.memory_limit))
                workers[index].start(Bench.prepare)
        for index, worker in list(workers.items()):
            with turn(index):
                worker.finish()
        for index in list(workers):
            with turn(index):
                results[index].version, results[index].load_ms = workers[index].call(Bench.load)
                results[index].first_frame_ms = workers[index].call(Bench.outputs, 0)[1]
        bar.advance()
        try:
            for frame, (oracle, expected) in enumerate(_expected(oracles(), frames) if workers else ()):
                for index, worker in list(workers.items()):
                    results[index].checked_against = oracle
                    with turn(index):
                        outputs = worker.call(Bench.outputs, frame)[0]
                        if check:
                            error = check(index, frame, outputs, expected)
                        else:
                            error = largest_error(outputs, expected)
                            meters[index].add(outputs, expected)
                        results[index].error = max(error, results[index].error or 0)
        except Error as failure:
            for index in workers:
                results[index].fail(Error(f"there is nothing to check it against: {failure}"))
            return results
        counts = {}
        for index, worker in list(workers.items()):
            with turn(index):
                _judge(results[index], meters[index], entries[index])
                counts[index] = _warm_up(worker, method)
        bar.advance()
        for number in range(method.rounds):
            # Going back and forth spreads a drift in the machine's speed evenly.
            for index, worker in sorted(workers.items(), reverse=number % 2 == 1):
                with turn(index):
                    if count := counts[index] * (number + 1) // method.rounds - counts[index] * number // method.rounds:
                        results[index].rounds.append(worker.call(Bench.times, count))
                    results[index].peak_memory_mb = worker.peak_memory / 2**20 or None
            bar.advance()
    return results


def steps_of(method: Method) -> int:
    """How often a race advances its bar."""
    return method.rounds + 2


def _expected(oracles: Iterator[Engine], frames: Sequence[Frame]) -> Iterator[tuple[str, list[Any]]]:
    """Each frame's outputs, from the first oracle that can load the model."""
    failure = Error("there is no oracle")
    for oracle in oracles:
        with Worker(oracle, frames, machine.available_memory()) as worker:
            try:
                worker.call(Bench.prepare)
                worker.call(Bench.load)
            except Error as error:
                failure = error
                continue
            for frame in range(len(frames)):
                yield oracle.name, worker.call(Bench.outputs, frame)[0]
            return
    raise failure


def _judge(result: Result, meter: LossMeter, entry: Entry) -> None:
    result.rms_error, result.top1_agreement = meter.rms_error, meter.top1_agreement
    error, rms_error = result.error or 0, result.rms_error or 0
    if not error <= entry.tolerance:
        raise Error(f"wrong output: the error is {error:.1e}, and the tolerance {entry.tolerance:g}")
    if entry.rms_tolerance is not None and rms_error > entry.rms_tolerance:
        raise Error(f"wrong output: the RMS error is {rms_error:.0%} of the spread, above {entry.rms_tolerance:.0%}")


def _warm_up(worker: Worker, method: Method) -> int:
    """Returns how many frames to time."""
    worker.call(Bench.times, method.warmup)
    if method.frames is not None:
        return method.frames
    frame_ms: float = worker.call(Bench.times, 1)[0]
    return method.rounds * min(int(_USUAL_ROUND_MS / frame_ms) + 1, _MOST_FRAMES_A_ROUND)
