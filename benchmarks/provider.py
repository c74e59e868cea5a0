#!/usr/bin/env python3
"""Times models through ONNX Runtime with mxflow as its provider, beside mxflow's own interfaces, from C and Python.

Each way has a process of its own, and they take turns in rounds. A ratio is the median, over the rounds, of the
provider's time over mxflow's own. The exit status is 1 if a result differs from ONNX Runtime's.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import mxflow

WAYS = ("C", "C provider", "Python", "Python provider", "ONNX Runtime")
# ONNX Runtime's threads spin for tens of milliseconds after a run, which the next process must not feel.
REST_SECONDS = 0.15


def open_session(way: str, model: str, threads: int) -> Any:
    module: Any = mxflow if way == "Python" else onnxruntime
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    if way == "Python provider":
        onnxruntime.register_execution_provider_library("mxflow", mxflow.provider_library())
        devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == "MxflowExecutionProvider"]
        options.add_provider_for_devices(devices, {})
    return module.InferenceSession(model, options)


def be_worker(way: str, folder: Path, threads: int, model: str) -> None:
    """It answers as provider.c does."""
    session = open_session(way, model, threads)
    feed = dict(np.load(folder / "inputs.npz"))
    for index, output in enumerate(session.run(None, feed)):
        output.tofile(folder / f"output{index}")
    for line in sys.stdin:
        times = []
        for _ in range(int(line)):
            start = time.perf_counter()
            session.run(None, feed)
            times.append(1000 * (time.perf_counter() - start))
        print(*times, flush=True)


def feed_for(session: Any, described: dict[str, Any]) -> dict[str, Any]:
    random, feed = np.random.default_rng(0), {}
    for port in session.get_inputs():
        given = described.get(port.name, {})
        element = port.type.removeprefix("tensor(").removesuffix(")")
        dtype = {"float": "float32", "double": "float64"}.get(element, element)
        shape = given.get("shape", [size if isinstance(size, int) else 1 for size in port.shape])
        low, high = given.get("range", (0, 1))
        values = np.full(shape, given["value"]) if "value" in given else random.uniform(low, high, shape)
        feed[port.name] = values.astype(dtype)
    return feed


def write_inputs(feed: dict[str, Any], folder: Path) -> None:
    np.savez(folder / "inputs.npz", **feed)
    for index, value in enumerate(feed.values()):
        head = np.array([onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.ndim, *value.shape], np.int64)
        (folder / f"input{index}").write_bytes(head.tobytes() + value.tobytes())


def error_of(folder: Path, wanted: list[Any]) -> float:
    """The largest difference, over its output's largest magnitude. It takes the files away."""
    errors = []
    for index, output in enumerate(wanted):
        file = folder / f"output{index}"
        difference = np.fromfile(file, output.dtype).reshape(output.shape).astype(float) - output
        errors.append(np.abs(difference).max(initial=0) / np.abs(output.astype(float)).max(initial=1e-3))
        file.unlink()
    return float(np.max(errors))


def times_of(worker: subprocess.Popen[str], frames: int) -> list[float]:
    assert worker.stdin is not None
    assert worker.stdout is not None
    print(frames, file=worker.stdin, flush=True)
    times = list(map(float, worker.stdout.readline().split()))
    if len(times) != frames:
        sys.exit(f"{worker.args!r} has failed")
    return times


def commands_for(model: Path, folder: Path, arguments: argparse.Namespace) -> Iterator[list[Any]]:
    """In the order of WAYS."""
    program = folder / "model.dfp"
    subprocess.run([arguments.bin / "mxcc", model, "--target", "cpu", "-o", program], check=True, capture_output=True)
    (runtime,) = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    start = [arguments.bin / "mxflow_provider_benchmark", folder, str(arguments.threads)]
    yield [*start, program]
    yield [*start, model, runtime, mxflow.provider_library()]
    for way in WAYS[2:]:
        yield [sys.executable, __file__, "--worker", way, folder, str(arguments.threads), model]


def measure(model: Path, described: dict[str, Any], arguments: argparse.Namespace) -> tuple[list[list[float]], float]:
    """Each way's milliseconds in each round, and the provider's largest error."""
    plain = open_session("ONNX Runtime", str(model), 1)
    feed = feed_for(plain, described)
    wanted = plain.run(None, feed)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_inputs(feed, folder)
        workers, errors = [], []
        for way, command in zip(WAYS, commands_for(model, folder, arguments), strict=True):
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            workers.append(stack.enter_context(process))
            times_of(process, 2)
            error = error_of(folder, wanted)
            errors.append(error if way.endswith("provider") else 0)
        frames = max(3, round(1000 * arguments.seconds / min(times_of(workers[0], 3))))
        rounds: list[list[float]] = [[] for _ in WAYS]
        for number in range(arguments.rounds):
            for index in range(len(WAYS))[:: -1 if number % 2 else 1]:
                time.sleep(REST_SECONDS)
                rounds[index].append(statistics.median(times_of(workers[index], frames + 1)[1:]))
    return rounds, float(np.max(errors))


def main() -> None:
    if sys.argv[1:2] == ["--worker"]:
        be_worker(sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FILE.json",
        help='{MODEL: {"inputs": {NAME: {"shape": [...], and "range": [LOW, HIGH] or "value": V}}}}, by the file\'s '
        "stem; by default open sizes are 1, and values lie between 0 and 1",
    )
    parser.add_argument(
        "--bin", type=Path, default=Path(__file__).parents[1] / "build/bin", help="the programs' folder"
    )
    parser.add_argument("--threads", type=int, default=0, help="by default, each way's own choice")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=0.25, help="about how long a way runs in a round")
    parser.add_argument("--tolerance", type=float, default=1e-4, help="over an output's largest magnitude")
    arguments = parser.parse_args()
    described = json.loads(arguments.inputs.read_text()) if arguments.inputs else {}

    print(f"ONNX Runtime {onnxruntime.__version__}; times in ms\n")
    print("| Model |", " | ".join(WAYS), "| C ratio | Python ratio | Error |")
    print("|---" * (len(WAYS) + 4) + "|")
    differing = []
    for model in arguments.models:
        rounds, error = measure(model, described.get(model.stem, {}).get("inputs", {}), arguments)
        ratios = [np.median(np.divide(rounds[own + 1], rounds[own])) for own in (0, 2)]
        cells = [f"{figure:.3f}" for figure in (*map(statistics.median, rounds), *ratios)]
        print(f"| {model.stem} |", " | ".join(cells), f"| {error:.0e} |", flush=True)
        if not error <= arguments.tolerance:
            differing.append(model.stem)
    if differing:
        sys.exit(f"the results differ from ONNX Runtime's: {', '.join(differing)}")


if __name__ == "__main__":
    main()
