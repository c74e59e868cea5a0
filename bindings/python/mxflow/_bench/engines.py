"""mxflow's devices and the peers, behind one interface. Only a worker process loads one."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from mxflow._console import parse_choice
from mxflow._dfp import Dfp
from mxflow._errors import DeviceError
from mxflow._extras import is_installed, require
from mxflow._model import Array
from mxflow._native import core
from mxflow._runner import Runner

Feed: TypeAlias = Mapping[str, Array]

HALF = ":half"  # After an OpenCL device's name.


@dataclass(frozen=True)
class Engine:
    name: str  # A device or a peer.
    file: Path  # A DFP or an ONNX model.
    threads: int
    streams: int = 1


class Loaded(NamedTuple):
    run: Callable[[Feed], list[Any]]  # As many threads as there are streams may call it at once.
    version: str


def _onnxruntime(library: Any, engine: Engine) -> Loaded:
    options = library.SessionOptions()
    options.intra_op_num_threads = max(engine.threads // engine.streams, 1)
    options.log_severity_level = 4
    session = library.InferenceSession(str(engine.file), options, providers=["CPUExecutionProvider"])
    return Loaded(lambda feed: session.run(None, feed), f"ONNX Runtime {library.__version__}")


def _openvino(library: Any, engine: Engine) -> Loaded:
    # Left alone, it computes in bfloat16 where the CPU can, and keeps off a core's second thread.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_HYPER_THREADING": "YES"}
    settings |= {"INFERENCE_NUM_THREADS": str(engine.threads), "NUM_STREAMS": str(engine.streams)}
    model = library.Core().compile_model(str(engine.file), "CPU", settings)
    own = threading.local()

    def run(feed: Feed) -> list[Any]:
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        return list(own.request.infer(feed, share_inputs=True, share_outputs=True).to_tuple())

    return Loaded(run, f"OpenVINO {library.__version__.partition('-')[0]}")


def _mxflow(engine: Engine) -> Loaded:
    device, threads = engine.name.removesuffix(HALF), max(engine.threads, engine.streams)
    runner = Runner(Dfp(engine.file), 0, device, threads, engine.streams, half=engine.name.endswith(HALF))
    if runner.session.device_note and engine.name.endswith(HALF):
        raise DeviceError(runner.session.device_note)
    version = f"mxflow {core.version}, {runner.session.device}: {runner.session.device_detail}"
    return Loaded(lambda feed: runner.run(runner.in_order(feed)), version)


PEERS = {"onnxruntime": _onnxruntime, "openvino": _openvino}


def loader(engine: Engine) -> Callable[[], Loaded]:
    """Imports what the engine needs, which is no part of loading a model."""
    if engine.name not in PEERS:
        return lambda: _mxflow(engine)
    library = require(engine.name, engine.name, f"the engine {engine.name}")
    return lambda: PEERS[engine.name](library, engine)


def parse_engine(text: str) -> str:
    return parse_choice(text, [*core.devices, *PEERS], "device or peer")


def usual_engines() -> list[str]:
    return ["cpu", *filter(is_installed, PEERS)]
