"""Holding a GPU's first frame against the CPU's."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mxflow._elements import Array
from mxflow._errors import CancelledError, DeviceError, Error, InvalidError, ResourceError
from mxflow._gpu import borrow, to_host
from mxflow._runner import Runner
from mxflow._state import State

# Of the error's root mean square, as a share of the output's. They tell a device that works from one that does not,
# and measure no accuracy. Where a model rounds its activations, a last bit can move a value by a whole step.
_FLOAT32 = 0.005
_FEWER_BITS = 0.05
_ROUNDED = 0.2
# Large elements would hide the others from that, so only this share may be off by so many tolerances of their own size.
_SHARE_OF_STRAYS = 0.01
_STRAY_TOLERANCES = 10
# A graph is captured in the second frame, and only replayed from the third.
_GPU_RUNS = 3
# What is left where terms cancel.
_NEGLIGIBLE = 1e-6
# Near ties decide an index or a comparison either way.
_LEAST_SHARE_OF_FLIPS = 0.02


def tolerance_for(*, has_fewer_bits: bool, rounds_values: bool) -> float:
    return _ROUNDED if rounds_values else _FEWER_BITS if has_fewer_bits else _FLOAT32


@dataclass(frozen=True)
class Verdict:
    runner: Runner  # The one to go on with.
    outputs: list[Any]  # Its own. Those that the state carries are among them.
    fault: str | None = None  # The GPU's.
    is_final: bool = True  # Empty outputs prove nothing.


class Trial:
    """The CPU's copy of the model lives only within `run`. Hold the lock for that."""

    def __init__(self, gpu: Runner, open_cpu: Callable[[], Runner], tolerance: float) -> None:
        self.lock = threading.Lock()
        self._gpu = gpu
        self._open_cpu = open_cpu
        self._tolerance = tolerance

    def run(
        self, feed: Mapping[str, Any], state: State | None, poll: Callable[[], None] | None, *, may_fall_back: bool
    ) -> Verdict:
        """A frame that the CPU fails too, or that is cancelled, raises and changes nothing."""
        if state is not None:
            self._gpu.require_own(state)
        self._require_own_gpu(feed)
        try:
            cpu = self._open_cpu()
            on_host = {name: to_host(name, value) for name, value in feed.items()}
            expected, cpu_state = self._run_on(cpu, on_host, state, poll)
        except ResourceError as error:
            raise ResourceError(
                f"{error}; that was on the CPU, which checks the first frame unless CUDA is the only provider"
            ) from None
        try:
            for _ in range(_GPU_RUNS):
                outputs, own_state = self._run_on(self._gpu, feed, state, poll)
                if fault := self._first_difference(outputs, expected):
                    break
        except CancelledError:
            raise
        except Error as error:
            fault = str(error)
        runner = self._gpu
        if fault is not None:
            if not may_fall_back:
                raise DeviceError(f"the GPU failed the check of its first frame: {fault}")
            cpu.succeed(self._gpu)
            runner, outputs, own_state = cpu, expected, cpu_state
        if state is not None and own_state is not None:
            state._become(own_state)
        is_empty = all(isinstance(value, np.ndarray) and value.size == 0 for value in expected)
        return Verdict(runner, outputs, fault, is_final=fault is not None or state is not None or not is_empty)

    def _require_own_gpu(self, feed: Mapping[str, Any]) -> None:
        for name, value in feed.items():
            if (borrowed := borrow(name, value)) and borrowed.gpu != self._gpu.gpu:
                raise InvalidError(f"input {name!r} is on cuda:{borrowed.gpu}, and the session on cuda:{self._gpu.gpu}")

    def _run_on(
        self, runner: Runner, feed: Mapping[str, Any], state: State | None, poll: Callable[[], None] | None
    ) -> tuple[list[Any], State | None]:
        # Random operators run on the host, so both sides draw the same numbers.
        runner.session.seed(self._gpu.seed)
        if state is None:
            return runner.run(runner.in_order(feed), poll), None
        # No frame has succeeded yet, so every state is still as it was made.
        own = runner.state_like(state)
        outputs = runner.run_with_state(feed, own, poll)
        input_of = own._carried.input_of
        pairs = zip(runner.model.outputs, outputs, strict=True)
        return [own.read(input_of[port.name]) if port.name in input_of else value for port, value in pairs], own

    def _first_difference(self, outputs: list[Any], expected: list[Any]) -> str | None:
        for port, value, wanted in zip(self._gpu.model.outputs, outputs, expected, strict=True):
            if found := difference(value, wanted, self._tolerance):
                return f"output {port.name!r} {found}"
        return None


def difference(value: Any, expected: Any, tolerance: float) -> str | None:
    """How a tensor, a sequence or an absent optional differs from the CPU's, if it does by too much."""
    if value is None or expected is None:
        return None if value is expected else "is present on only one of them"
    if isinstance(expected, list):
        if len(value) != len(expected):
            return f"has {len(value)} tensors, and the CPU's has {len(expected)}"
        return next(filter(None, map(difference, value, expected, [tolerance] * len(value))), None)
    if value.shape != expected.shape:
        return f"has the shape {value.shape}, and the CPU's has {expected.shape}"
    if expected.dtype.kind not in "biu":
        return _difference_of_magnitudes(value, expected, tolerance)
    flips = np.count_nonzero(value != expected)
    if flips <= max(tolerance, _LEAST_SHARE_OF_FLIPS) * expected.size:
        return None
    # Bytes may be quantised values as well as labels.
    if expected.dtype in (np.int8, np.uint8) and not _difference_of_magnitudes(value, expected, tolerance):
        return None
    return f"differs from the CPU's in {flips} of {expected.size} elements"


def _difference_of_magnitudes(value: Array, expected: Array, tolerance: float) -> str | None:
    value, expected = value.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    if not np.isfinite(value[finite]).all() or not np.array_equal(value[~finite], expected[~finite], equal_nan=True):
        return "has NaNs or infinities in other places than the CPU's"
    if not finite.any():
        return None
    value, expected = value[finite], expected[finite]
    unit = max(np.abs(value).max(), np.abs(expected).max(), 1)  # Squares of large doubles would overflow.
    errors, sizes = np.abs(value / unit - expected / unit), np.abs(expected / unit)
    error, size = (np.sqrt(np.mean(np.square(part))) for part in (errors, sizes))
    if error > tolerance * size + _NEGLIGIBLE / unit:
        return f"is off by {error * unit:.3g} in the root mean square, where the CPU's has {size * unit:.3g}"
    strays = np.count_nonzero(errors > _STRAY_TOLERANCES * tolerance * (sizes + np.median(sizes)) + _NEGLIGIBLE / unit)
    return f"is off in {strays} of {sizes.size} elements" if strays > _SHARE_OF_STRAYS * sizes.size else None
