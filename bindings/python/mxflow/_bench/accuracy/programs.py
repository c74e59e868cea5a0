"""The programs that take a picture and give an answer: a DFP as it is, or a model compiled at each precision."""

import math
from pathlib import Path

from mxflow._bench.accuracy.matching import Classes
from mxflow._bench.accuracy.settings import FOR_COMPILING, FOR_DETECTORS, MIN_SCORE, Settings
from mxflow._bench.accuracy.top_k import TOP
from mxflow._bench.engines import Engine
from mxflow._bench.subject import Subject, probe
from mxflow._calibration import Calibration, Preprocessing
from mxflow._dfp import Dfp, is_dfp
from mxflow._errors import InvalidError
from mxflow._task import Task

_TEST_SETS = {"classify": "a folder with a subfolder for each class", "detect": "a COCO file"}


def is_compiled(path: Path) -> bool:
    with path.open("rb") as file:
        return is_dfp(file.read(12))


class Programs:
    """`subject` holds what is compiled. A `calibration` says nothing of pictures, which are as the task has them."""

    def __init__(
        self,
        model: Path,
        subject: Subject,
        settings: Settings,
        preprocessing: Preprocessing,
        calibration: Calibration | None,
    ) -> None:
        self._model, self._subject, self._settings = model, subject, settings
        self._preprocessing, self._calibration = preprocessing, calibration
        self._is_compiled = is_compiled(model)
        if settings.task == "classify" and (given := [name for name in FOR_DETECTORS if settings.has(name)]):
            raise InvalidError(f"{settings.spell(given[0])} is for a COCO file, but the test set is a folder")
        if self._is_compiled and (given := [name for name in FOR_COMPILING if settings.has(name)]):
            raise InvalidError(f"{settings.spell(given[0])} is fixed when a DFP is compiled; give the ONNX model")

    def engine(self, precision: str, device: str, threads: int) -> Engine:
        if self._is_compiled:
            return Engine(device, self._model, threads)
        return self._subject.entry(
            device,
            None,
            precision=precision,
            threads=threads,
            calibration=self._calibration,
            task=self._task(),
            preprocessing=self._preprocessing,
        ).make()

    def classes(self) -> Classes:
        """Raises if the model is not for the test set's task."""
        models = Dfp(self.engine("fp32", "cpu", 1).file).models
        properties = models[0].metadata.custom_metadata_map if models else {}
        task = properties.get("mxflow.task")
        if task not in _TEST_SETS:
            raise InvalidError(f"{str(self._model)!r} was compiled without --task; give the ONNX model")
        if task != self._settings.task:
            raise InvalidError(f"{str(self._model)!r} is to {task}, so its test set is {_TEST_SETS[task]}")
        labels = properties["mxflow.labels"].split("\n") if "mxflow.labels" in properties else []
        if labels or task == "detect" or self._is_compiled:
            return Classes(labels, len(labels) or None)
        sizes = probe(self._model).outputs[0].shape
        count = math.prod(size for size in sizes if isinstance(size, int))
        return Classes(labels, count if count > 1 else None)

    def _task(self) -> Task:
        settings = self._settings
        if settings.task == "classify":
            return Task("classify", labels=settings.labels, top=TOP)
        return Task(
            "detect",
            labels=settings.labels,
            decoder=settings.decoder,
            min_score=MIN_SCORE if settings.min_score is None else settings.min_score,
            max_overlap=settings.max_overlap,
            max_boxes=settings.max_boxes,
        )
