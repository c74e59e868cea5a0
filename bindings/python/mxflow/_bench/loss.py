"""What an engine loses over all frames, in the figures that mxcc reports and mxflow/compiler.h defines."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from mxflow._elements import Array


class _Tally:
    def __init__(self) -> None:
        self.noise = 0.0
        self.spread = 0.0
        self.means: list[float] = []  # Of each sample, with its count of values.
        self.counts: list[int] = []
        self.is_classifier = True
        self.agreements: list[bool] = []

    def add(self, got: Array, want: Array) -> None:
        classes = want.shape[1:] or want.shape
        is_scores = want.dtype.kind not in "biu" and want.ndim > 0 and classes[0] > 1 and set(classes[1:]) <= {1}
        self.is_classifier &= is_scores or (want.dtype.name in ("int32", "int64") and want.size == 1)
        if want.size == 0:
            return
        rows = (array.astype(np.float64).reshape(-1, classes[0] if is_scores else want.size) for array in (got, want))
        for ours, theirs in zip(*rows, strict=True):
            if self.is_classifier:
                self.agreements.append(theirs[ours.argmax()] == theirs.max() if is_scores else ours[0] == theirs[0])
            finite = np.isfinite(theirs)
            if values := np.count_nonzero(finite):
                self.noise += np.square(ours[finite] - theirs[finite]).sum()
                self.spread += _squares(theirs[finite], np.ones(values))
                self.means.append(theirs[finite].mean())
                self.counts.append(int(values))

    @property
    def error(self) -> float:
        if not self.noise:
            return 0
        means, counts = np.array(self.means), np.array(self.counts)
        signal = self.spread or _squares(means, counts) or np.square(means) @ counts
        return float(np.sqrt(self.noise / signal)) if signal else 1


def _squares(values: Array, weights: Array) -> float:
    """Of the distances from their mean. It is exactly 0 if all are equal."""
    shifted = values - values[0]
    return float(np.square(shifted - np.average(shifted, weights=weights)) @ weights)


class LossMeter:
    def __init__(self) -> None:
        self._tallies: dict[int, _Tally] = defaultdict(_Tally)

    def add(self, outputs: Sequence[Any], expected: Sequence[Any]) -> None:
        """Takes a frame whose outputs `largest_error` could compare."""
        for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
            tensors = zip(got, want, strict=True) if isinstance(want, list) else [] if want is None else [(got, want)]
            for ours, theirs in tensors:
                self._tallies[index].add(np.asarray(ours), np.asarray(theirs))

    @property
    def rms_error(self) -> float | None:
        """Of the worst output."""
        return max((tally.error for tally in self._tallies.values()), default=None)

    @property
    def top1_agreement(self) -> float | None:
        answers = (tally.agreements for tally in self._tallies.values() if tally.is_classifier and tally.agreements)
        return next((float(np.mean(each)) for each in answers), None)
