"""The stage that races the GPUs against PyTorch and ONNX Runtime, through mxbench."""

import importlib.util
import json
import operator
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from gpus import Engine
from jobs import CORES, NATIVE, FailedError, SkippedError, Stage, failure_of, in_parallel
from subjects import Model

_MXBENCH = "import sys; from mxflow._bench.command import main; sys.exit(main())"
_COMPILED = "torch-compile"
_LEEWAY = 1.8  # Times its even share of the time that is left, which a race may take.


class Race:
    def __init__(self, engines: Sequence[Engine], models: Sequence[Model], frames: int) -> None:
        self._engines, self._models, self._frames = engines, models, frames
        self._gpu = next((engine.device for engine in engines if engine.kind == "cuda"), None)
        self._peers = ["torch", _COMPILED] if importlib.util.find_spec("torch") else []
        self._peers += ["onnxruntime"] * any(metadata.distributions(name="onnxruntime-gpu"))
        self._rows: dict[str, dict[str, Any]] = {}  # mxbench's, by model and engine.

    def compile_ahead(self, stage: Stage) -> None:
        """Fills torch.compile's cache, which would take longer than all else if done in turn. `run` reports faults."""

        def compile_one(job: tuple[Model, str]) -> None:
            with suppress(FailedError):
                _mxbench(stage, job[0], [job[1]], "--frames=1", "--rounds=1")

        names = dict.fromkeys(self._peer(_COMPILED, engine) for engine in self._engines if _COMPILED in self._peers)
        in_parallel(compile_one, [(model, name) for name in names for model in self._models], CORES * 3 // 4)
        # It chose those among its kernels while the GPU was busy, and may now choose again.
        for file in Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.best_config"):
            file.unlink()

    def run(self, stage: Stage) -> None:
        if _COMPILED not in self._peers:
            with stage.check("PyTorch"):
                raise SkippedError("it is not installed")
        # The others come last, so that one that hangs cannot cost cuda its figures.
        others = [engine.name for engine in self._engines if self._gpu and engine.kind != "cuda"]
        names = [engine.name for engine in self._engines if engine.name not in others]
        names += dict.fromkeys(self._peer(peer, engine) for engine in self._engines for peer in self._peers)
        races = [(model, lineup) for lineup in (names, others) if lineup for model in self._models]
        flags = [f"--frames={self._frames}", f"--warmup={self._frames // 10}", "--rounds=5"]
        for number, (model, lineup) in enumerate(races):
            share = _LEEWAY * len(lineup) / sum(len(later) for _, later in races[number:])
            with stage.check(f"{model.name} on {lineup[0]}") as check:
                report = _mxbench(stage.within(share), model, lineup, *flags)
                check |= {"versions": report["versions"], "rows": report["rows"]}
                self._rows.setdefault(model.name, {}).update((row["engine"], row) for row in report["rows"])
                if failures := [f"{row['engine']}: {row['failure']}" for row in report["rows"] if row["failure"]]:
                    raise FailedError("; ".join(failures))

    def table(self) -> str:
        lines = [["model", "device", "ms", *(title for peer in self._peers for title in (peer, "ratio"))]]
        for model in self._models:
            for engine in self._engines:
                rows = self._rows.get(model.name, {})
                ours = _median(rows.get(engine.name))
                cells = [model.name, engine.name, f"{ours:.3f}" if ours else "-"]
                for theirs in (_median(rows.get(self._peer(peer, engine))) for peer in self._peers):
                    cells += [f"{theirs:.3f}" if theirs else "-", f"{theirs / ours:.2f}x" if ours and theirs else "-"]
                lines.append(cells)
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligns = [str.ljust] * 2 + [str.rjust] * (len(widths) - 2)
        text = ["  ".join(map(operator.call, aligns, line, widths)) for line in lines]
        text.append("Median times from host to host.")
        if self._peers:
            text.append(f"The peers ran on {'the GPU' if self._gpu else 'the CPU'}, at the same precision.")
            text.append("A ratio above 1 means that mxflow is faster.")
        return "\n".join(text)

    def _peer(self, peer: str, engine: Engine) -> str:
        place = engine.device if engine.kind == "cuda" else self._gpu
        return ":".join(filter(None, [peer, place, engine.arithmetic]))


def _mxbench(stage: Stage, model: Model, engines: Sequence[str], *flags: str) -> dict[str, Any]:
    version = f"{sys.version_info.major}{sys.version_info.minor}"
    if not any(NATIVE.glob(f"core.cpython-{version}-*")):
        raise FailedError(f"the bundle is for another Python; make it with --python python3.{sys.version_info.minor}")
    command = [sys.executable, "-c", _MXBENCH, "compare", model.file("onnx"), "--input", model.file("npz"), *flags]
    command += [f"--engines={','.join(engines)}", "--no-throughput", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        # Each compiler would otherwise start a process for each core.
        done = stage.attempt(*command, "-o", folder, TORCHINDUCTOR_COMPILE_THREADS="1")
        with suppress(FileNotFoundError):
            return dict(json.loads(Path(folder, "results.json").read_bytes()))
    raise failure_of(done)


def _median(row: Mapping[str, Any] | None) -> float | None:
    return float(row["latency_ms"]["median"]) if row and row["latency_ms"] else None
