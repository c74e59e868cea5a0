"""The arguments that MemryX's SDK takes beside a DFP, and the device that they choose."""

import operator
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from mxflow._dfp import Dfp
from mxflow._errors import InvalidError
from mxflow._runner import Runner


@dataclass
class SchedulerOptions:
    """For MemryX's service that shares a module among programs. They have no effect."""

    frame_limit: int = 20
    time_limit: int = 250
    stop_on_empty: bool = False
    ifmap_queue_size: int = 16
    ofmap_queue_size: int = 21


@dataclass
class ClientOptions:
    """As SchedulerOptions."""

    smoothing: bool = False
    fps_target: float = 0.0


class SdkOptions(TypedDict, total=False):
    device_ids: int | Sequence[int] | None
    group_id: int | None
    use_model_shape: Sequence[bool] | None
    # These have no effect.
    chip_gen: Any
    local_mode: bool
    stream_workers: int
    scheduler_options: Any
    client_options: Any
    manager_addr: str
    manager_port: int
    ignore_manager: bool


def check(options: SdkOptions) -> None:
    if unknown := options.keys() - SdkOptions.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    pair: Any = options.get("use_model_shape")
    if pair is not None and not (isinstance(pair, list | tuple) and len(pair) == 2):
        raise InvalidError(f"use_model_shape must be a pair, for the inputs and the outputs, and not {pair!r}")


def modules_of(options: SdkOptions) -> list[int]:
    """Empty if any will do."""
    ids, group = options.get("device_ids"), options.get("group_id")
    if ids is not None and group is not None:
        raise InvalidError("give device_ids or group_id, not both")
    given: Any = group if ids is None else ids
    if given is None:
        return []
    modules = list(dict.fromkeys(map(operator.index, given if isinstance(given, Sequence) else [given])))
    if not modules or min(modules) < 0:
        raise InvalidError(f"device_ids must name modules by numbers from 0, and not be {given!r}")
    return modules


def open_on(opener: Callable[..., Runner], dfp: Dfp, device: str | None, modules: list[int]) -> Runner:
    """Modules are the accelerator's, so the other devices pass them over."""
    device = device or os.environ.get("MXFLOW_DEVICE") or "auto"
    if device == "sim" and modules == [0]:
        modules = []  # The SDK's default, which several DFPs may share there. Each gets a simulated module of its own.
    if modules and device == "auto" and dfp.models:
        runner = opener(device=device)
        if not runner.session.device.startswith("mxa"):
            return runner
        del runner  # It may hold a module that is asked for.
    family, _, named = ("mxa" if modules and device == "auto" else device).partition(":")
    if modules and family in ("mxa", "sim"):
        listed = ",".join(map(str, modules))
        if named not in ("", listed):
            raise InvalidError(f"the device {device!r} and device_ids {modules} name different modules")
        device = f"{family}:{listed}"
    return opener(device=device)
