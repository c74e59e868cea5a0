"""Choosing the next token from its scores."""

import math
from numbers import Integral, Real

import numpy as np

from mxflow._elements import Array
from mxflow._errors import InvalidError


def check_count(name: str, count: int | None, least: int) -> None:
    if count is not None and not (isinstance(count, Integral) and count >= least):
        raise InvalidError(f"{name} must be a whole number of at least {least}, not {count!r}")


class Sampler:
    """Takes the best token if the temperature is 0, or if all three settings are None."""

    def __init__(self, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None) -> None:
        if temperature is not None and not (isinstance(temperature, Real) and 0 <= temperature < math.inf):
            raise InvalidError(f"temperature must be a number of at least 0, not {temperature!r}")
        if top_p is not None and not (isinstance(top_p, Real) and 0 < top_p <= 1):
            raise InvalidError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        check_count("top_k", top_k, 1)
        check_count("seed", seed, 0)
        self._temperature = float(top_k is not None or top_p is not None) if temperature is None else temperature
        self._top_k = top_k
        self._top_p = 1 if top_p is None else top_p
        self._random = np.random.default_rng(seed)

    def choose(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not math.isfinite(logits[best]):
            raise InvalidError(f"the model gave the score {logits[best]}; its weights are damaged, or it overflows")
        if self._temperature == 0:
            return best
        tokens = np.arange(logits.size)
        if self._top_k is not None and self._top_k < logits.size:
            tokens = np.argpartition(logits, -self._top_k)[-self._top_k :]
        with np.errstate(over="ignore"):
            weights = np.exp((logits[tokens].astype(np.float64) - float(logits[best])) / self._temperature)
        if self._top_p < 1:
            falling = np.sort(weights)[::-1]
            sums = falling.cumsum()
            weights[weights < falling[sums.searchsorted(self._top_p * sums[-1])]] = 0
        sums = weights.cumsum()
        return int(tokens[sums.searchsorted(self._random.random() * sums[-1], side="right")])
