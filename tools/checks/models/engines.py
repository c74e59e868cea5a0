"""Running a model with mxflow's programs, and with ONNX Runtime."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = Mapping[str, Array]


class CheckError(Exception):
    """A check did not pass. The message says why."""


class Reference:
    """A model in ONNX Runtime, as it was written: its optimiser could hide a fault, or add one."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(self, feeds: Feeds) -> list[Array]:
        return list(self._session.run(None, dict(feeds)))


class Compiled:
    """A model that mxcc has compiled into `folder`. Each run of it is one call of mxrun."""

    def __init__(self, programs: Path, model: Path, folder: Path) -> None:
        self._programs = programs
        self._dfp = folder / "model.dfp"
        self._call("mxcc", model, "-o", self._dfp)

    def run(self, feeds: Feeds) -> list[Array]:
        return self.run_frames([feeds])[0]

    def run_frames(
        self, frames: Sequence[Feeds], fixed: Feeds | None = None, feedback: Sequence[str] = ()
    ) -> list[list[Array]]:
        """Runs `frames` from folders, with `fixed` as the same files for all. Returns each frame's outputs."""
        with tempfile.TemporaryDirectory(dir=self._dfp.parent) as name:
            work = Path(name)
            files = [f"{number:06}.npy" for number in range(len(frames))]
            flags = [f"--feedback={link}" for link in feedback]
            for index, port in enumerate(frames[0]):
                folder = work / f"input_{index}"
                folder.mkdir()
                for file, frame in zip(files, frames, strict=True):
                    np.save(folder / file, frame[port])
                flags.append(f"--input={port}={folder}")
            for index, (port, array) in enumerate((fixed or {}).items()):
                np.save(work / f"fixed_{index}.npy", array)
                flags.append(f"--input={port}={work}/fixed_{index}.npy")
            self._call("mxrun", self._dfp, "--warmup=0", "--output-dir", work / "out", *flags)
            return [_read_outputs(work / "out" / file) for file in files]

    def _call(self, program: str, *arguments: str | Path) -> None:
        command = [self._programs / program, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode < 0:
            raise CheckError(f"{program} was ended by signal {-result.returncode}")
        if result.returncode != 0:
            raise CheckError(result.stderr.strip().rpartition("\n")[2] or f"{program} exited with {result.returncode}")


def _read_outputs(folder: Path) -> list[Array]:
    return [np.load(folder / f"output_{index}.npy") for index in range(len(list(folder.iterdir())))]
