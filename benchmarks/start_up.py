#!/usr/bin/env python3
"""Times InferenceSession(MODEL) in new processes, beside ONNX Runtime's, and weighs two processes on one model.

The imports are not timed, and the model is in the page cache. The cache is a new folder under TMPDIR.
"""

import argparse
import importlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

# The engine and the state of the cache. Within a round, "second" follows "first".
CASES = {"onnxruntime": "onnxruntime", "off": "mxflow", "first": "mxflow", "second": "mxflow"}


def mebibytes(file: str, field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+) kB", Path(file).read_text(), re.MULTILINE)
    assert found is not None
    return int(found[1]) / 1024


def feed_for(session: Any) -> dict[str, Any]:
    """Ones. Open sizes are 1, but a past has no steps, and heads of 64."""
    feed = {}
    for port in session.get_inputs():
        usual = {2: 0, 3: 64} if port.name.startswith("past") else {}
        shape = [size if isinstance(size, int) else usual.get(axis, 1) for axis, size in enumerate(port.shape)]
        element = port.type.removeprefix("tensor(").removesuffix(")")
        feed[port.name] = np.ones(shape, "float32" if element == "float" else element)
    return feed


def be_worker(engine: str, model: str, frames: int) -> None:
    """Prints its figures, and lives until its input ends."""
    module = importlib.import_module(engine)
    start = time.perf_counter()
    session = module.InferenceSession(model)
    figures = {"ready ms": 1000 * (time.perf_counter() - start), "peak MiB": mebibytes("/proc/self/status", "VmHWM")}
    feed = feed_for(session)
    times = []
    for _ in range(1 + frames):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(1000 * (time.perf_counter() - start))
    figures |= {"first frame ms": times[0], "frame ms": statistics.median(times[1:])}
    figures["huge file MiB"] = mebibytes("/proc/self/smaps_rollup", "FilePmdMapped")
    print(json.dumps(figures), flush=True)
    sys.stdin.read()


def start_worker(case: str, model: str, frames: int, cache: Path) -> subprocess.Popen[str]:
    command = [sys.executable, __file__, model, f"--frames={frames}", f"--worker={CASES[case]}"]
    environment = {**os.environ, "MXFLOW_CACHE": "off" if case == "off" else str(cache)}
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True)


def figures_of(worker: subprocess.Popen[str]) -> dict[str, float]:
    assert worker.stdout is not None
    return dict(json.loads(worker.stdout.readline()))


def measure(model: str, rounds: int, frames: int, cache: Path) -> None:
    runs: dict[str, list[dict[str, float]]] = {case: [] for case in CASES}
    for _ in range(rounds):
        for case in CASES:
            if case == "first":
                shutil.rmtree(cache, ignore_errors=True)
            with start_worker(case, model, frames, cache) as worker:
                runs[case].append(figures_of(worker))
    columns = list(runs["off"][0])
    print(f"\n{model}: medians of {rounds}\n{'':12}", *(f"{name:>15}" for name in [*columns, "Pss of two MiB"]))
    for case in CASES:
        if case == "first":
            shutil.rmtree(cache, ignore_errors=True)
        with start_worker(case, model, 1, cache) as one, start_worker(case, model, 1, cache) as other:
            figures_of(one)
            figures_of(other)
            shared = sum(mebibytes(f"/proc/{worker.pid}/smaps_rollup", "Pss") for worker in (one, other))
        medians = [statistics.median(run[name] for run in runs[case]) for name in columns]
        print(f"{case:12}", *(f"{number:15.2f}" for number in [*medians, shared]))
    print(f"The cache holds {sum(file.stat().st_size for file in cache.glob('*/*')) / 2**20:.0f} MiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="MODEL.onnx")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--frames", type=int, default=30)
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        be_worker(options.worker, options.models[0], options.frames)
        return
    with tempfile.TemporaryDirectory(prefix="mxflow-") as folder:
        for model in options.models:
            measure(model, options.rounds, options.frames, Path(folder) / "cache")


if __name__ == "__main__":
    main()
