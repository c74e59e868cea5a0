"""ncnn and MNN, in float32. Each first converts the model, which is no part of loading it."""

import importlib.util
import math
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from mxflow._bench.engines import Engine, Feed, Loaded
from mxflow._errors import UnsupportedError
from mxflow._extras import missing, require
from mxflow._model import NodeArg


def _ports(engine: Engine) -> tuple[list[NodeArg], list[NodeArg]]:
    assert engine.conversion is not None
    inputs, outputs = engine.conversion.inputs, engine.conversion.outputs
    for port in [*inputs, *outputs]:
        if port.type != "tensor(float)" or not port.shape or not all(isinstance(size, int) for size in port.shape):
            raise UnsupportedError(f"{engine.name} is raced on float32 tensors of fixed sizes, but there is {port}")
    return inputs, outputs


def _sizes(port: NodeArg) -> tuple[int, ...]:
    return tuple(size for size in port.shape if isinstance(size, int))


def _convert(engine: Engine, command: list[str], result: str) -> Path:
    """The command reads model.onnx in a folder of its own, where it may leave more files."""
    assert engine.conversion is not None
    folder = Path(mkdtemp(dir=engine.conversion.scratch))
    (folder / "model.onnx").symlink_to(engine.file.absolute())
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode != 0 or not (folder / result).exists():
        raise UnsupportedError(f"{engine.name} cannot convert the model: {(done.stdout + done.stderr).strip()[-200:]}")
    return folder / result


def _in_turn(run: Callable[[Feed], list[Any]]) -> Callable[[Feed], list[Any]]:
    """Streams take turns, each with all the threads."""
    lock = threading.Lock()

    def run_alone(feed: Feed) -> list[Any]:
        with lock:
            return run(feed)

    return run_alone


def prepare_ncnn(engine: Engine) -> Callable[[], Loaded]:
    ncnn = require("ncnn", "ncnn", "the engine ncnn")
    # Importing the converter's package would load PyTorch.
    if (package := importlib.util.find_spec("pnnx")) is None or package.origin is None:
        raise missing("ncnn", "the engine ncnn", ImportError("No module named 'pnnx'"))
    inputs, outputs = _ports(engine)
    if any(port.shape[0] != 1 or len(port.shape) == 1 for port in inputs):
        raise UnsupportedError("ncnn is raced on inputs whose first axis is a batch of 1")
    shapes = ",".join(str(port.shape).replace(" ", "") for port in inputs)
    command = [str(Path(package.origin).with_name("pnnx")), "model.onnx", f"inputshape={shapes}", "fp16=0"]
    layers = _convert(engine, command, "model.ncnn.param")

    def load() -> Loaded:
        net = ncnn.Net()
        net.opt.num_threads = engine.threads
        for option in ("vulkan_compute", "fp16_storage", "fp16_packed", "fp16_arithmetic", "bf16_storage"):
            setattr(net.opt, f"use_{option}", False)
        if net.load_param(str(layers)) != 0 or net.load_model(str(layers.with_suffix(".bin"))) != 0:
            raise UnsupportedError("ncnn cannot load the model that its converter wrote")

        def run(feed: Feed) -> list[Any]:
            extractor = net.create_extractor()
            for index, port in enumerate(inputs):
                extractor.input(f"in{index}", ncnn.Mat(feed[port.name][0]).clone())
            return [np.array(extractor.extract(f"out{i}")[1]).reshape(_sizes(port)) for i, port in enumerate(outputs)]

        return Loaded(_in_turn(run), f"ncnn {ncnn.__version__}")

    return load


def prepare_mnn(engine: Engine) -> Callable[[], Loaded]:
    os.dup2(2, 1)  # It prints, and standard output is for the report.
    mnn = require("MNN", "mnn", "the engine mnn")
    inputs, outputs = _ports(engine)
    # The package's own command would also report the conversion to its makers.
    script = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    flags = ["-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn", "--bizCode", "mxbench"]
    file = _convert(engine, [sys.executable, "-c", script, *flags], "model.mnn")

    def on_host(port: NodeArg, values: Any) -> Any:
        return mnn.Tensor(_sizes(port), mnn.Halide_Type_Float, values, mnn.Tensor_DimensionType_Caffe)

    def load() -> Loaded:
        interpreter = mnn.Interpreter(str(file))
        session = interpreter.createSession({"numThread": engine.threads, "precision": "high"})
        results = [on_host(port, np.zeros(math.prod(_sizes(port)), np.float32)) for port in outputs]

        def run(feed: Feed) -> list[Any]:
            for port in inputs:
                interpreter.getSessionInput(session, port.name).copyFrom(on_host(port, feed[port.name]))
            interpreter.runSession(session)
            for port, result in zip(outputs, results, strict=True):
                interpreter.getSessionOutput(session, port.name).copyToHostTensor(result)
            return [np.array(result.getNumpyData()) for result in results]

        return Loaded(_in_turn(run), f"MNN {mnn.version()}")

    return load
