"""One model of a program on one device, which takes and gives its values in order."""

import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxflow._dfp import Dfp
from mxflow._errors import InvalidError
from mxflow._limits import Limits
from mxflow._model import describe
from mxflow._native import core

_seed = 0


def set_seed(seed: int) -> None:
    """For the random operators of the sessions that are opened from now on."""
    global _seed
    _seed = operator.index(seed) % 2**64


class Runner:
    """Any threads may run it at once. Each frame takes a free stream."""

    def __init__(
        self,
        dfp: Dfp,
        model: int,
        device: str,
        threads: int,
        streams: int,
        chips: int = 0,
        half: bool = False,
        limits: Limits | None = None,
        winograd: bool = True,
    ) -> None:
        if model < 0:
            raise InvalidError(f"there is no model {model}")
        self.session = core.Session(
            dfp._program,
            device,
            model,
            threads,
            streams,
            chips,
            bool(half),
            bool(winograd),
            *(limits or Limits())._numbers(),
        )
        if note := self.session.device_note:
            warnings.warn(f"mxflow runs on the {self.session.device} device: {note}", stacklevel=2)
        self.session.seed(_seed)
        self.model = describe(self.session.model())
        self._input_names = {port.name for port in self.model.inputs}
        self._has_plain_outputs = all(port._is_plain for port in self.model.outputs)

    def run(self, values: Sequence[Any], poll: Callable[[], None] | None = None) -> list[Any]:
        """The frame ends with whatever `poll` or a signal handler raises. Both get a turn about every 100 ms."""
        ports = self.model.inputs
        if len(values) != len(ports):
            raise InvalidError(f"the model takes {len(ports)} inputs, but got {len(values)}")
        tensors = []
        for index, port in enumerate(ports):
            tensors += port._pack(values[index])
        results = self.session.run(tensors, poll)
        if self._has_plain_outputs:
            return results
        parts = iter(results)
        return [port._unpack(parts) for port in self.model.outputs]

    def in_order(self, feed: Mapping[str, Any]) -> list[Any]:
        ports = self.model.inputs
        if feed.keys() != self._input_names:
            names = [port.name for port in ports]
            if unknown := [name for name in feed if name not in self._input_names]:
                raise InvalidError(f"the model has no input {unknown[0]!r}; its inputs are {names}")
            if missing := [port.name for port in ports if port.name not in feed and not port._is_optional]:
                raise InvalidError(f"the inputs {missing} are missing from the feed")
        return [feed.get(port.name) for port in ports]
