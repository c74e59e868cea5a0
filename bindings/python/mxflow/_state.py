"""What passes from one run to the next."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

from mxflow._elements import Array
from mxflow._errors import InvalidError
from mxflow._model import NodeArg
from mxflow._native import core


@dataclass(frozen=True)
class Carried:
    """The ports of a state and its copies."""

    owner: object  # Stands for the session.
    pairs: list[tuple[str, str]]  # An output, or "" for none, and an input.
    inputs: dict[str, NodeArg]
    input_of: dict[str, str]  # By the output's name.


class State:
    """A key-value cache, or other outputs that are the next run's inputs. `InferenceSession.new_state` makes one.

    One run or call at a time may use it.
    """

    def __init__(self, native: core.State, carried: Carried) -> None:
        self._native = native
        self._carried = carried

    @property
    def length(self) -> int:
        """The steps in the cache, or 0 if there is none."""
        return self._native.length()

    def copy(self) -> State:
        """One that goes on by itself."""
        return State(self._native.copy(), self._carried)

    def truncate(self, steps: int) -> None:
        """Keeps the cache's first steps. A cross-attention cache stays whole, and a recurrent state cannot be cut."""
        if not 0 <= operator.index(steps) < 2**63:
            raise InvalidError(f"cannot keep {steps} steps")
        self._native.truncate(operator.index(steps))

    def reset(self) -> None:
        """Makes it as it was at first."""
        self._native.reset()

    def read(self, name: str) -> Array:
        """A copy of what that input would get."""
        if name not in self._carried.inputs:
            raise InvalidError(f"the state carries no input {name!r}")
        return self._native.read(name).view(self._carried.inputs[name].dtype)

    def _become(self, other: State) -> None:
        self._native, self._carried = other._native, other._carried

    def __copy__(self) -> State:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, Any]) -> State:
        return self.copy()
