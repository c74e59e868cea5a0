"""The classes that run a DFP, with the SDK's positional arguments."""

from collections import Counter
from typing import Any

from mxflow import _accl, _async_accl, _benchmark
from mxflow._dfp import DfpLike
from mxflow._mx_accl import by_name
from mxflow._sdk.dfp import ports_of

# After the DFP and the modules.
_PARAMETERS = [
    "use_model_shape",
    "local_mode",
    "scheduler_options",
    "client_options",
    "manager_addr",
    "manager_port",
    "ignore_manager",
]


class _SdkAccl(_accl.Accl):
    _may_omit_batch = False
    _outlasts_main = True
    chip_gen = 3.1

    @property
    def device_ids(self) -> list[int]:
        return self._modules or [0]

    @property
    def group_id(self) -> int:
        return self.device_ids[0]

    def inport_assignment(self, model_idx: int = 0) -> dict[int, str]:
        return self._assignment("inputs", model_idx)

    def outport_assignment(self, model_idx: int = 0) -> dict[int, str]:
        return self._assignment("outputs", model_idx)

    def _assignment(self, side: str, model_idx: int) -> dict[int, str]:
        self._lane(model_idx)
        ports = ports_of(self._dfp, side).items()
        return {number: port["layer_name"] for number, port in ports if port["model_index"] == model_idx}


class SyncAccl(_SdkAccl, _accl.SyncAccl):
    def __init__(self, dfp: DfpLike, *arguments: Any, **keywords: Any) -> None:
        super().__init__(dfp, **by_name(["device_ids", *_PARAMETERS], arguments, keywords))


class AsyncAccl(_SdkAccl, _async_accl.AsyncAccl):
    def __init__(self, dfp: DfpLike, *arguments: Any, **keywords: Any) -> None:
        super().__init__(dfp, **by_name(["device_ids", *_PARAMETERS], arguments, keywords))


class MultiStreamAsyncAccl(_SdkAccl, _async_accl.MultiStreamAsyncAccl):
    """The indices of a model's streams go on from one `connect_streams` to the next."""

    def __init__(self, dfp: DfpLike, *arguments: Any, **keywords: Any) -> None:
        super().__init__(dfp, **by_name(["device_ids", "stream_workers", *_PARAMETERS], arguments, keywords))
        self._stream_counts: Counter[int] = Counter()

    def _stream_indices(self, model_idx: int, count: int) -> range:
        self._stream_counts[model_idx] += count
        return range(self._stream_counts[model_idx] - count, self._stream_counts[model_idx])


class Simulator(_SdkAccl, _accl.Simulator):
    def __init__(self, dfp: DfpLike, verbose: int = 0, **keywords: Any) -> None:
        super().__init__(dfp, **keywords)


class Benchmark(_benchmark.Benchmark):
    _may_omit_batch = False

    def __init__(
        self, dfp: DfpLike, verbose: int = 0, *, group: int | None = None, frames: int = 100, **keywords: Any
    ) -> None:
        super().__init__(dfp, verbose=verbose, **{"group_id": group, **keywords})
        self._frames = frames

    def run(
        self, inputs: Any = None, frames: int | None = None, threading: bool = True, model_idx: int = 0
    ) -> tuple[Any, float, float]:
        return super().run(inputs, self._frames if frames is None else frames, threading, model_idx=model_idx)
