"""MemryX's MxAccl and MxAcclMT, with the arguments of its `mxapi` module."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from mxflow._accl import Accl, Queued, streams_for_throughput
from mxflow._async_accl import Source, Streaming, require_callable, require_sink
from mxflow._errors import InvalidError
from mxflow._waiting import wait_in_slices

# mxapi's parameters after the DFP, in order, and the names that the other classes have for them.
_PARAMETERS = {
    "device_ids_to_use": "device_ids",
    "use_model_shape": "use_model_shape",
    "local_mode": "local_mode",
    "sched_options": "scheduler_options",
    "client_options": "client_options",
    "server_addr": "manager_addr",
    "server_port_base": "manager_port",
    "ignore_server": "ignore_manager",
}


def by_name(names: Sequence[str], arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    if len(arguments) > len(names):
        raise TypeError(f"got {len(arguments)} positional arguments, of at most {len(names)}")
    given = dict(zip(names, arguments, strict=False))
    if twice := given.keys() & keywords.keys():
        raise TypeError(f"got several values for the argument {min(twice)!r}")
    return given | keywords


def _options(arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    has_size = len(arguments) > 1 and isinstance(arguments[0], bytes) and isinstance(arguments[1], int)
    head = ["dfp_bytes", "dfp_bytes_size"] if has_size else ["dfp_path"]
    given = by_name([*head, *_PARAMETERS], arguments, keywords)
    if "dfp_bytes" in given:
        given["dfp_path"] = given.pop("dfp_bytes")[: given.pop("dfp_bytes_size", None)]
    names = {**_PARAMETERS, "dfp_path": "dfp"}
    options = {"use_model_shape": (True, True), "streams": streams_for_throughput()}
    return options | {names.get(name, name): value for name, value in given.items()}


class _MxBase(Accl):
    def connect_pre_model(self, pre_model_path: Any, model_id: int = 0) -> None:
        self._attach(pre_model_path, "pre", model_id)

    def connect_post_model(self, post_model_path: Any, model_id: int = 0, post_size_list: Sequence[int] = ()) -> None:
        """Outputs of open sizes need no `post_size_list`."""
        self._attach(post_model_path, "post", model_id)

    def set_operating_frequency(self, device_id: int, freq: int) -> bool:
        """mxflow sets no clock and reads no sensor. This and the next three answer as the SDK does where it cannot."""
        return False

    def can_get_power_consumption(self, device_id: int) -> bool:
        return False

    def get_power(self, device_id: int) -> float:
        return -1.0

    def get_max_temperature(self, device_id: int) -> float:
        return -1.0


class MxAccl(_MxBase, Streaming):
    """MxAccl(dfp_path, device_ids_to_use, use_model_shape, local_mode, ...), and AsyncAccl's keywords.

    Its streams are connected first, and run from `start`. A `model_id` of -1 means every model.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(**_options(arguments, keywords))
        self._connected: dict[tuple[int, int], tuple[Any, Callable[..., object]]] = {}
        self._started: dict[tuple[int, int], threading.Thread] = {}
        self._stopped: dict[int, threading.Event] = defaultdict(threading.Event)

    def connect_stream(
        self,
        in_callback: Callable[[int], Any] | Iterator[Any],
        out_callback: Callable[[list[Any], int], object],
        stream_id: int,
        model_id: int = 0,
    ) -> None:
        """`in_callback(stream_id)`, or a generator, gives each frame and then None. `out_callback` gets the outputs."""
        self._lane(model_id)
        if (model_id, stream_id) in self._connected:
            raise InvalidError(f"stream {stream_id} of model {model_id} is connected already")
        if not isinstance(in_callback, Iterator):
            require_callable(in_callback)
        self._connected[model_id, stream_id] = in_callback, require_sink(out_callback)

    def start(self, model_id: int = -1) -> None:
        keys = self._streams_of(model_id)
        if not keys:
            raise InvalidError("there is no stream to start; call connect_stream first")
        for model in {key[0] for key in keys} - {key[0] for key in self._started}:
            self._stopped[model].clear()
        for model, stream in keys:
            if (model, stream) not in self._started:
                source, sink = self._connected[model, stream]
                self._started[model, stream] = self._start(
                    self._lane(model),
                    Source(partial(_read, source, stream, self._stopped[model])),
                    partial(_deliver, sink, stream),
                )

    def wait(self, model_id: int = -1) -> None:
        """Returns when the model's streams have ended, or raises the first exception of any stream."""
        keys = [key for key in self._streams_of(model_id) if key in self._started]
        try:
            if len(keys) < len(self._started) and threading.current_thread() not in self._callers:
                for key in keys:
                    wait_in_slices(partial(_has_ended, self._started[key]))
                if self._round.error is None:
                    return
            super().wait()
        finally:
            self._started = {key: thread for key, thread in self._started.items() if key not in keys}

    def stop(self, model_id: int = -1) -> None:
        """Asks for no further input, and does not wait."""
        for model, _ in self._streams_of(model_id):
            self._stopped[model].set()

    def _streams_of(self, model_id: int) -> list[tuple[int, int]]:
        if model_id != -1:
            self._lane(model_id)
        return [key for key in self._connected if model_id in (-1, key[0])]


def _read(source: Any, stream: int, stopped: threading.Event) -> Any:
    if stopped.is_set():
        return None
    return next(source, None) if isinstance(source, Iterator) else source(stream)


def _deliver(sink: Callable[..., object], stream: int, *outputs: Any) -> None:
    sink(list(outputs), stream)


def _has_ended(thread: threading.Thread, seconds: float) -> bool:
    thread.join(seconds)
    return not thread.is_alive()


class MxAcclMT(_MxBase, Queued):
    """As MxAccl, for a program that has threads of its own. Timeouts are in ms, and 0 is none."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(**_options(arguments, keywords))

    def send_input(self, in_data: Any, model_id: int, stream_id: int, timeout: float = 0) -> bool:
        self._send(in_data, model_id, stream_id, timeout)
        return True

    def receive_output(self, model_id: int, stream_id: int, timeout: float = 0) -> list[Any]:
        """The outputs of the oldest frame that was sent with this `stream_id`."""
        return self._receive(model_id, stream_id, timeout)

    def run(self, in_data: Any, model_id: int, stream_id: int, timeout: float = 0) -> list[Any]:
        self._send(in_data, model_id, stream_id, timeout)
        return self._receive(model_id, stream_id, timeout)
