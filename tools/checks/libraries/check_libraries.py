#!/usr/bin/env python3
"""Runs libraries on ONNX Runtime and under `python -m mxflow`, and compares their results and their times."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import materials
from uses import USES

SCRIPT = Path(__file__).resolve().with_name("uses.py")
FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mxflow/libraries"


class CheckError(Exception):
    pass


def run(name: str, launcher: list[str], scratch: Path) -> tuple[float, Any]:
    """The seconds of a whole process, and its result."""
    start = time.perf_counter()
    command = [sys.executable, *launcher, str(SCRIPT), name, str(scratch / "result.npy")]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"MXFLOW_CACHE": str(scratch)})
    if done.returncode != 0:
        raise CheckError(f"on {'mxflow' if launcher else 'ONNX Runtime'}:\n{done.stderr[-1500:]}")
    return time.perf_counter() - start, np.load(scratch / "result.npy")


def compare(got: Any, wanted: Any, tolerance: float) -> None:
    if wanted.size == 0 or got.shape != wanted.shape:
        raise CheckError(f"the shape is {got.shape}, and ONNX Runtime's is {wanted.shape}")
    if wanted.dtype.kind != "f":
        if not np.array_equal(got, wanted):
            raise CheckError(f"it gives {got}, and ONNX Runtime {wanted}")
    elif not (error := np.abs(got - wanted).max() / np.abs(wanted).max()) <= tolerance:
        raise CheckError(f"it is off by {error:.2g} of the largest value, and may be by {tolerance:.2g}")


def check(name: str, rounds: int) -> str:
    for material in USES[name].materials:
        materials.make(material)
    theirs, ours = [], []
    with tempfile.TemporaryDirectory() as scratch:
        run(name, [], Path(scratch))  # It brings the files into memory.
        for _ in range(1 + rounds):
            seconds, wanted = run(name, [], Path(scratch))
            theirs.append(seconds)
            seconds, got = run(name, ["-m", "mxflow"], Path(scratch))
            ours.append(seconds)
            compare(got, wanted, USES[name].tolerance)
    return f"{statistics.median(theirs):12.2f} {ours[0]:12.2f} {statistics.median(ours[1:]):12.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"names: {', '.join(USES)}")
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all")
    parser.add_argument("--rounds", type=int, default=3, help="after mxflow's first run, which fills its cache")
    options = parser.parse_args()
    if set(options.names) - USES.keys() or options.rounds < 1:
        parser.error(f"it takes one round or more, and the names {', '.join(USES)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    print(f"{'seconds':22} {'ONNX Runtime':>12} {'first':>12} {'later':>12}")
    status = 0
    with contextlib.chdir(FOLDER):
        for name in options.names or USES:
            try:
                print(f"{name:22} {check(name, options.rounds)}", flush=True)
            except CheckError as error:
                print(f"{name:22} FAILED {error}", flush=True)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
