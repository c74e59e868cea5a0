"""Top-1 and top-5 accuracy."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxflow._bench.accuracy.labelled import Category, Sample
from mxflow._elements import Array

TOP = 5


class TopK:
    def __init__(self, categories: Sequence[Category], category_of: dict[int, int], class_count: int | None) -> None:
        self._categories = categories
        self._category_of = category_of
        self._has_top5 = class_count is None or class_count > TOP  # Of five classes, it would be 100%.
        self._seen: Counter[int] = Counter()
        self._first: Counter[int] = Counter()
        self._among_five = 0

    def add(self, samples: Sequence[Sample], answers: Sequence[Sequence[Array]]) -> None:
        for sample, (scores, classes) in zip(samples, answers, strict=True):
            assert sample.category is not None
            # NaN has no rank, so whichever class came with it is no answer.
            found = [] if np.isnan(scores).any() else [self._category_of.get(each) for each in classes[:TOP].tolist()]
            self._has_top5 &= len(classes) >= TOP
            self._seen[sample.category] += 1
            self._first[sample.category] += found[:1] == [sample.category]
            self._among_five += sample.category in found

    def figures(self) -> dict[str, Any]:
        total = self._seen.total()
        return {
            "top1": self._first.total() / total,
            "top5": self._among_five / total if self._has_top5 else None,
            "per_class": {self._categories[i].name: self._first[i] / count for i, count in sorted(self._seen.items())},
        }
