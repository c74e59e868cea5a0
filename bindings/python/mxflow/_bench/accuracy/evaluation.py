"""Running a test set through several engines, and scoring their answers."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mxflow._bench import machine
from mxflow._bench.accuracy import pictures
from mxflow._bench.accuracy.average_precision import AveragePrecision
from mxflow._bench.accuracy.class_folders import read_class_folders
from mxflow._bench.accuracy.coco_file import read_coco
from mxflow._bench.accuracy.labelled import Labelled, Sample, survey
from mxflow._bench.accuracy.matching import Classes, Matching, match
from mxflow._bench.accuracy.programs import Programs
from mxflow._bench.accuracy.settings import Settings
from mxflow._bench.accuracy.top_k import TopK
from mxflow._bench.race import SETTLE_SECONDS, Result
from mxflow._bench.worker import Bench, Worker
from mxflow._console import Progress
from mxflow._elements import Array
from mxflow._errors import Error, InvalidError

# Of one turn.
_MOST_PICTURES = 64
_MOST_PIXELS = 16 << 20


@dataclass
class Score:
    precision: str
    result: Result
    figures: dict[str, Any] | None = None


@dataclass(frozen=True)
class Evaluation:
    labelled: Labelled
    classes: Classes
    matching: Matching
    scores: list[Score]


class _Answerer(Bench):
    """The worker's side."""

    def answers(self, pictures: Sequence[Array]) -> tuple[list[list[Array]], list[float]]:
        """And their times in ms, after one frame that wakes the threads and fills the caches."""
        answers, times = [], []
        self._run({"picture": pictures[0]})
        for picture in pictures:
            start = time.perf_counter()
            outputs = self._run({"picture": picture})
            times.append(1e3 * (time.perf_counter() - start))
            answers.append(outputs)
        return answers, times


def evaluate(
    programs: Programs, lineup: Sequence[tuple[str, str]], settings: Settings, threads: int, bar: Progress
) -> Evaluation:
    """A lineup is precisions with devices. A fault of the model or the test set raises, and an engine's is recorded."""
    labelled = read_class_folders(settings.test_set) if settings.task == "classify" else read_coco(settings)
    classes = programs.classes()
    matching = match(labelled.categories, classes, settings)
    scored = {None, *matching.category_of.values()}
    labelled = replace(labelled, samples=[sample for sample in labelled.samples if sample.category in scored])
    scores = [Score(precision, Result(device)) for precision, device in lineup]
    workers: dict[int, Worker] = {}

    @contextmanager
    def turn(index: int) -> Iterator[None]:
        try:
            yield
        except Error as error:
            scores[index].result.fail(error)
            if index in workers:
                workers.pop(index).close()

    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="mxbench-")))
        meters = [
            TopK(labelled.categories, matching.category_of, classes.count)
            if settings.task == "classify"
            else AveragePrecision(labelled.categories, matching.category_of, scratch)
            for _ in lineup
        ]
        labelled = survey(labelled, settings, bar)
        for index, (precision, device) in enumerate(lineup):
            bar.say(f"compiling {precision} for {device}")
            with turn(index):
                engine, result = programs.engine(precision, device, threads), scores[index].result
                workers[index] = stack.enter_context(Worker(engine, [], machine.available_memory(), _Answerer))
                workers[index].call(_Answerer.prepare)
                result.version, result.load_ms = workers[index].call(_Answerer.load)
                result.rounds = [[]]
        bar.say("pictures")
        done = 0
        for number, (samples, pixels) in enumerate(_turns(labelled) if workers else ()):
            # Going back and forth spreads a drift in the machine's speed evenly.
            for index, worker in sorted(workers.items(), reverse=number % 2 == 1):
                with turn(index):
                    answers, times = worker.call(_Answerer.answers, pixels)
                    scores[index].result.rounds[0] += times
                    scores[index].result.peak_memory_mb = worker.peak_memory / 2**20 or None
                    _require_known_classes(answers, matching, settings)
                    meters[index].add(samples, answers)
                time.sleep(SETTLE_SECONDS * (len(workers) > 1))
            bar.show(done := done + len(samples), len(labelled.samples))
            if not workers:
                break
        for index in list(workers):
            with turn(index):
                workers.pop(index).close()
                scores[index].figures = meters[index].figures()
    return Evaluation(labelled, classes, matching, scores)


def _turns(labelled: Labelled) -> Iterator[tuple[list[Sample], list[Array]]]:
    """Each picture is decoded once for all engines, while none of them runs."""
    library = pictures.pillow()
    turns: list[list[Sample]] = [[]]
    for sample in labelled.samples:
        if len(turns[-1]) == _MOST_PICTURES or sum(each.pixels for each in turns[-1]) >= _MOST_PIXELS:
            turns.append([])
        turns[-1].append(sample)
    with ThreadPoolExecutor(machine.cores()) as pool:
        for samples in turns:
            decoded = pool.map(lambda each: pictures.decode(each.path, library, upright=labelled.is_upright), samples)
            yield samples, list(decoded)


def _require_known_classes(answers: Sequence[Sequence[Array]], matching: Matching, settings: Settings) -> None:
    """Where a model does not tell how many classes it has, its answers may."""
    highest = max(int(classes.max(initial=0)) for *_, classes in answers)
    if matching.assumed_count and highest >= matching.assumed_count:
        raise InvalidError(
            f"it gives the class {highest}, so the test set's {matching.assumed_count} are not all of its classes; "
            f"name them with {settings.spell('labels')}, or add {settings.spell('match', 'number')}"
        )
