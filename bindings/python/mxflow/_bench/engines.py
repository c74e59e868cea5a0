"""mxflow's devices and the peers, behind one interface. Only a worker process loads one."""

import importlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeAlias

from mxflow._bench.names import HALF, MNN, NCNN, ONNXRUNTIME, OPENVINO, TF32, Name, is_peer, split
from mxflow._dfp import Dfp
from mxflow._elements import Array
from mxflow._errors import DeviceError
from mxflow._extras import require
from mxflow._model import NodeArg
from mxflow._native import core
from mxflow._runner import Runner

Feed: TypeAlias = Mapping[str, Array]

_CUDA_PROVIDER = "CUDAExecutionProvider"


@dataclass(frozen=True)
class Conversion:
    """For a peer that has a format of its own."""

    scratch: Path
    inputs: list[NodeArg]
    outputs: list[NodeArg]


@dataclass(frozen=True)
class Engine:
    name: str  # A device or a peer.
    file: Path  # A DFP or an ONNX model.
    threads: int
    streams: int = 1
    conversion: Conversion | None = None


class Loaded(NamedTuple):
    run: Callable[[Feed], list[Any]]  # As many threads as there are streams may call it at once.
    version: str


def open_onnxruntime(library: Any, name: Name, file: Path, threads: int) -> Any:
    """Left alone, it uses TF32, and turns to the CPU when the GPU fails."""
    options = library.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if name.gpu is None:
        return library.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    if _CUDA_PROVIDER not in library.get_available_providers():
        raise DeviceError(f"this ONNX Runtime has no {_CUDA_PROVIDER}; the package onnxruntime-gpu has")
    if hasattr(library, "preload_dlls"):
        library.preload_dlls()
    settings = {"device_id": name.gpu, "use_tf32": int(name.arithmetic in (TF32, HALF))}
    session = library.InferenceSession(str(file), options, providers=[(_CUDA_PROVIDER, settings)], enable_fallback=0)
    session.disable_fallback()
    if _CUDA_PROVIDER not in session.get_providers():
        raise DeviceError(f"ONNX Runtime cannot start its {_CUDA_PROVIDER}, and would run on the CPU")
    return session


def _onnxruntime(library: Any, engine: Engine) -> Loaded:
    name, file = split(engine.name), engine.file
    with TemporaryDirectory(prefix="mxbench-") as folder:
        if name.arithmetic == HALF:
            onnx = require("onnx", "onnx", f"the engine {engine.name}")
            convert = importlib.import_module("onnxruntime.transformers.float16").convert_float_to_float16
            model, file = convert(onnx.load(file, format="protobuf"), keep_io_types=True), Path(folder, "half.onnx")
            onnx.save(model, file)
        session = open_onnxruntime(library, name, file, max(engine.threads // engine.streams, 1))
    place = "" if name.gpu is None else f", cuda:{name.gpu}"
    return Loaded(lambda feed: session.run(None, feed), f"ONNX Runtime {library.__version__}{place}")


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


def version_of(runner: Runner, name: Name) -> str:
    """Raises if the session is not what the name says. cuda's note, of a library that is missing, is recorded."""
    session = runner.session
    if name.gpu is not None and session.device.partition(":")[0] != name.kind:
        raise DeviceError(f"it would run on {session.device}: {session.device_note}")
    if name.kind == "opencl" and name.arithmetic and session.device_note:
        raise DeviceError(session.device_note)
    note = f" ({session.device_note})" if name.gpu is not None and session.device_note else ""
    return f"mxflow {core.version}, {session.device}: {session.device_detail}{note}"


def _mxflow(engine: Engine) -> Loaded:
    name, threads = split(engine.name), max(engine.threads, engine.streams)
    half, tf32 = name.arithmetic == HALF, name.arithmetic == TF32
    runner = Runner(Dfp(engine.file), 0, name.device, threads, engine.streams, half=half, tf32=tf32)
    return Loaded(lambda feed: runner.run(runner.in_order(feed)), version_of(runner, name))


def loader(engine: Engine) -> Callable[[], Loaded]:
    """Imports what the engine needs, which is no part of loading a model."""
    if not is_peer(engine.name):
        return lambda: _mxflow(engine)
    kind, purpose = split(engine.name).kind, f"the engine {engine.name}"
    if load := {ONNXRUNTIME: _onnxruntime, OPENVINO: _openvino}.get(kind):
        library = require(kind, kind, purpose)
        return lambda: load(library, engine)
    if kind in (NCNN, MNN):
        from mxflow._bench.converting_peers import prepare_mnn, prepare_ncnn

        return prepare_ncnn(engine) if kind == NCNN else prepare_mnn(engine)
    ready: Callable[[], Loaded] = require("mxflow._bench.pytorch.engine", "torch", purpose).prepare(engine)
    return ready
