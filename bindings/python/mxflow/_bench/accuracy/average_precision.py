"""COCO's mean average precision. pycocotools matches the boxes and sums the curves; this keeps its memory small."""

import copy
import io
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from mxflow._bench.accuracy.labelled import Category, Sample
from mxflow._elements import Array
from mxflow._errors import Error
from mxflow._extras import require

_SIZES = ("all", "small", "medium", "large")
_OVERLAPS = 10  # From 0.5 to 0.95.
_MOST_BOXES = 100  # Of one category in one picture.
# All that the curves need of a box, once it is matched.
_OUTCOME = np.dtype([("score", "f4"), *((name, "?", (len(_SIZES), _OVERLAPS)) for name in ("matched", "ignored"))])


class AveragePrecision:
    """Pictures are matched as they come. The outcomes wait in a file for each category, somewhere in `scratch`."""

    def __init__(self, categories: Sequence[Category], category_of: dict[int, int], scratch: Path) -> None:
        self._coco, self._evaluation = (
            require(f"pycocotools.{name}", "accuracy", "mAP") for name in ("coco", "cocoeval")
        )
        self._categories = categories
        self._category_of = category_of
        self._scored = {index for index in category_of.values() if categories[index].is_used}
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._truths: Counter[tuple[int, int]] = Counter()  # The boxes to find, by category and size.
        self._least_score: float | None = None

    def add(self, samples: Sequence[Sample], answers: Sequence[Sequence[Array]]) -> None:
        truths = [
            _annotation(image, box.category, box.place) | {"area": box.area, "iscrowd": int(box.is_crowd)}
            for image, sample in enumerate(samples)
            for box in sample.boxes
            if box.category in self._scored
        ]
        found = [box for image, answer in enumerate(answers) for box in self._detections(image, *answer)]
        present = sorted({box["category_id"] for box in truths + found})
        evaluation = self._new_evaluation(len(samples), present, truths, found)
        with redirect_stdout(io.StringIO()):
            evaluation.evaluate()
        results = np.array(evaluation.evalImgs, object).reshape(len(present), len(_SIZES), len(samples))
        for category, by_size in zip(present, results, strict=True):
            self._keep(category, [list(filter(None, pictures)) for pictures in by_size])

    def figures(self) -> dict[str, Any]:
        curves = {category: self._curves(category) for category in sorted(self._scored) if self._truths[category, 0]}
        if not curves:
            raise Error("these pictures have no box of the model's classes, so nothing can be scored")
        precision = np.stack(list(curves.values()))  # By category, overlap, recall and size.
        return {
            "map": _mean(precision[..., 0]),
            "map50": _mean(precision[:, 0, :, 0]),
            "map75": _mean(precision[:, 5, :, 0]),
            **{f"map_{name}": _mean(precision[..., size]) for size, name in enumerate(_SIZES) if size},
            "least_score": self._least_score,
            "per_class": {self._categories[index].name: _mean(own[..., 0]) for index, own in curves.items()},
        }

    def _detections(self, image: int, boxes: Array, scores: Array, classes: Array) -> list[dict[str, Any]]:
        """A box with a NaN in it would overlap everything, so it has no area instead."""
        corners = np.where(np.isfinite(boxes).all(axis=1, keepdims=True), boxes, 0).astype(np.float64)
        places = np.hstack([corners[:, :2], np.maximum(corners[:, 2:] - corners[:, :2], 0)])
        found = []
        for place, score, index in zip(places.tolist(), scores.tolist(), classes.tolist(), strict=True):
            if not np.isnan(score):
                self._least_score = score if self._least_score is None else min(score, self._least_score)
                if (category := self._category_of.get(index, -1)) in self._scored:
                    found.append(_annotation(image, category, place) | {"score": score})
        return found

    def _new_evaluation(self, images: int, categories: list[int], *lists: list[dict[str, Any]]) -> Any:
        sets = [self._coco.COCO() for _ in lists]
        for each, boxes in zip(sets, lists, strict=True):
            each.dataset = {
                "images": [{"id": image} for image in range(images)],
                "categories": [{"id": category} for category in categories],
                # It takes an id of 0 for no match.
                "annotations": [box | {"id": number} for number, box in enumerate(boxes, 1)],
            }
            with redirect_stdout(io.StringIO()):
                each.createIndex()
        evaluation = self._evaluation.COCOeval(*sets, "bbox")
        evaluation.params.maxDets = [_MOST_BOXES]
        return evaluation

    def _keep(self, category: int, by_size: list[list[dict[str, Any]]]) -> None:
        scores = [score for picture in by_size[0] for score in picture["dtScores"]]
        outcomes = np.zeros(len(scores), _OUTCOME)
        outcomes["score"] = scores
        for size, pictures in enumerate(by_size):
            self._truths[category, size] += sum(int(np.count_nonzero(each["gtIgnore"] == 0)) for each in pictures)
            outcomes["matched"][:, size] = np.hstack([picture["dtMatches"] for picture in pictures]).T
            outcomes["ignored"][:, size] = np.hstack([picture["dtIgnore"] for picture in pictures]).T
        with (self._folder / str(category)).open("ab") as file:
            file.write(outcomes.tobytes())

    def _curves(self, category: int) -> Array:
        """Precision by overlap, recall and size, or -1 without a box of that size. All pictures pass for one."""
        outcomes = np.fromfile(self._folder / str(category), _OUTCOME)
        evaluation = self._new_evaluation(1, [category], [], [])
        evaluation.params.maxDets = [len(outcomes)]
        evaluation._paramsEval = copy.deepcopy(evaluation.params)
        evaluation.evalImgs = [
            {
                "dtScores": outcomes["score"],
                "dtMatches": outcomes["matched"][:, size].T,
                "dtIgnore": outcomes["ignored"][:, size].T,
                "gtIgnore": np.zeros(self._truths[category, size], bool),
            }
            for size in range(len(_SIZES))
        ]
        with redirect_stdout(io.StringIO()):
            evaluation.accumulate()
        return np.asarray(evaluation.eval["precision"][:, :, 0, :, 0])


def _annotation(image: int, category: int, place: Sequence[float]) -> dict[str, Any]:
    return {"image_id": image, "category_id": category, "bbox": list(place), "area": place[2] * place[3], "iscrowd": 0}


def _mean(precision: Array) -> float | None:
    known = precision[precision > -1]
    return float(known.mean()) if known.size else None
