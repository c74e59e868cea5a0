"""One model of a program on one device, which takes and gives its values in order."""

import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from mxflow._dfp import Dfp
from mxflow._errors import InvalidError, UnsupportedError
from mxflow._forms import Numbers
from mxflow._limits import Limits
from mxflow._model import describe
from mxflow._native import core
from mxflow._state import Carried, State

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
        tf32: bool = False,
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
            bool(tf32),
            bool(winograd),
            *(limits or Limits())._numbers(),
        )
        if note := self.session.device_note:
            warnings.warn(f"mxflow runs on the {self.session.device} device: {note}", stacklevel=2)
        family, _, number = self.session.device.partition(":")
        self.gpu = int(number or 0) if family == "cuda" else None
        self.seed = _seed
        self.session.seed(self.seed)
        self._owner = object()  # Marks its states.
        self._predecessor: object = None
        self.model = describe(self.session.model())
        self._inputs = {port.name: port for port in self.model.inputs}
        self._has_plain_outputs = all(isinstance(p._form, Numbers) and p._form.is_native for p in self.model.outputs)

    def run(self, values: Sequence[Any], poll: Callable[[], None] | None = None, on_gpu: bool = False) -> list[Any]:
        """The frame ends with whatever `poll` or a signal handler raises. Both get a turn about every 100 ms.

        With `on_gpu`, an output that is a plain tensor is a core.GpuOutput.
        """
        ports = self.model.inputs
        if len(values) != len(ports):
            raise InvalidError(f"the model takes {len(ports)} inputs, but got {len(values)}")
        tensors = []
        for index, port in enumerate(ports):
            tensors += port._pack(values[index], self.gpu is not None)
        if on_gpu:
            return self._unpack(self.session.run(tensors, poll, None, self._lone_outputs({}), self.gpu or 0))
        return self._unpack(self.session.run(tensors, poll))

    def new_state(self, carry: Mapping[str, str] | None, hold: Sequence[str]) -> State:
        pairs = self.session.carries_by_name() if carry is None else list(carry.items())
        held = {name for output, name in pairs if not output}
        pairs += [("", name) for name in hold if name not in held]
        if carry is not None and not pairs:
            raise InvalidError("the state has nothing to carry")
        outputs = {port.name: port for port in self.model.outputs}
        for output, name in pairs:
            for port in (outputs.get(output), self._inputs.get(name)):
                if port and not port._is_one_part:
                    raise UnsupportedError(f"a state carries only tensors of numbers, and {port.name!r} is {port.type}")
        return self._state_of(pairs)

    def state_like(self, state: State) -> State:
        """A new one that carries the same."""
        return self._state_of(state._carried.pairs)

    def _state_of(self, pairs: list[tuple[str, str]]) -> State:
        native = core.State(self.session, pairs)
        inputs = {name: self._inputs[name] for _, name in pairs}
        return State(native, Carried(self._owner, pairs, inputs, {output: name for output, name in pairs if output}))

    def succeed(self, other: "Runner") -> None:
        """Takes over the other's states, which no frame may have set."""
        self._predecessor = other._owner

    def require_own(self, state: State) -> None:
        if not isinstance(state, State):
            raise TypeError(f"state must come from new_state(), and not be a {type(state).__name__}")
        if state._carried.owner is self._predecessor:
            state._become(self.state_like(state))
        if state._carried.owner is not self._owner:
            raise InvalidError("the state was made for another session")

    def run_with_state(
        self, feed: Mapping[str, Any], state: State, poll: Callable[[], None] | None, on_gpu: bool = False
    ) -> list[Any]:
        """A carried output is None."""
        self.require_own(state)
        carried = state._carried.inputs
        self._require_known(feed)
        tensors: list[Any] = []
        for name, port in self._inputs.items():
            if name in feed:
                tensors += port._pack(feed[name], self.gpu is not None)
            elif name in carried:
                tensors.append(None)
            elif port._is_optional:
                tensors += port._pack(None)
            else:
                raise InvalidError(f"input {name!r} is neither fed nor carried")
        staying = self._lone_outputs(state._carried.input_of) if on_gpu else []
        return self._unpack(self.session.run(tensors, poll, state._native, staying, self.gpu or 0))

    def _lone_outputs(self, carried: Mapping[str, str]) -> list[int]:
        """The indices of the program's tensors that are whole outputs, and not carried."""
        indices, index = [], 0
        for port in self.model.outputs:
            if port._is_one_part and port.name not in carried:
                indices.append(index)
            index += port._form.part_count
        return indices

    def _require_known(self, feed: Mapping[str, Any]) -> None:
        if not self._inputs.keys() >= feed.keys():
            unknown = next(name for name in feed if name not in self._inputs)
            raise InvalidError(f"the model has no input {unknown!r}; its inputs are {list(self._inputs)}")

    def _unpack(self, results: list[Any]) -> list[Any]:
        if self._has_plain_outputs:
            return results
        parts = iter(results)
        return [port._form.unpack(parts) for port in self.model.outputs]

    def in_order(self, feed: Mapping[str, Any]) -> list[Any]:
        ports = self.model.inputs
        if feed.keys() != self._inputs.keys():
            self._require_known(feed)
            if missing := [port.name for port in ports if port.name not in feed and not port._is_optional]:
                raise InvalidError(f"the inputs {missing} are missing from the feed")
        return [feed.get(port.name) for port in ports]
