"""A model at given input shapes, made ready for any engine."""

import functools
import re
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeAlias

from mxflow import _programs
from mxflow._bench.checks import usual_tolerances
from mxflow._bench.engines import Conversion, Engine
from mxflow._bench.names import MNN, NCNN, is_peer
from mxflow._bench.race import Entry
from mxflow._bench.worker import Frame
from mxflow._calibration import Calibration, Preprocessing
from mxflow._compiler import NeuralCompiler, target_for
from mxflow._dfp import Dfp
from mxflow._errors import RUN_ERRORS
from mxflow._extras import is_installed, require
from mxflow._model import Model
from mxflow._sources import onnx_source

Shapes: TypeAlias = Mapping[str, Sequence[int]]  # By input name.
OpenShapes: TypeAlias = Mapping[str, Sequence[int | None]]  # None leaves a size open.

_LARGEST_ONNX_FILE = 2**31 - 1
_ARRAYS = (".npy", ".npz")
_PICTURES = (".png", ".jpg", ".jpeg", ".bmp")


def preprocessing_in(settings: Any) -> Preprocessing:
    """From the attributes that are named as its fields."""
    return Preprocessing(**{field.name: getattr(settings, field.name) for field in fields(Preprocessing)})


def holds_only_arrays(path: Path) -> bool:
    return all(file.suffix.lower() in _ARRAYS for file in (_samples_in(path) if path.is_dir() else [path]))


def _samples_in(folder: Path) -> list[Path]:
    kinds = _ARRAYS + _PICTURES
    return [path for path in folder.iterdir() if path.suffix.lower() in kinds and not path.name.startswith(".")]


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    """As mxrun's: numbers count by value."""
    parts = re.split("([0-9]+)", path.stem)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


@functools.cache
def probe(path: Path) -> Model:
    """The model as its file has it."""
    return NeuralCompiler(path, target="cpu").run().models[0]


class Subject:
    """Its files last until it is closed."""

    def __init__(self, path: Path, shapes: OpenShapes, threads: int) -> None:
        self._path = path
        self._shapes = shapes
        self._threads = threads
        self._scratch = tempfile.TemporaryDirectory(prefix="mxbench-")
        self.folder = Path(self._scratch.name)
        self.compile_ms: dict[str, float] = {}  # By engine.
        self._programs: dict[str, tuple[Path, float]] = {}

    def close(self) -> None:
        self._scratch.cleanup()

    def entry(
        self,
        name: str,
        tolerance: float | None,
        *,
        streams: int = 1,
        precision: str = "fp32",
        calibration: Calibration | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> Entry:
        """`options` are NeuralCompiler's. Entries that differ only in their threads or streams share a program."""
        is_bounded = precision != "fp32" and calibration is not None and calibration.max_error is not None
        options |= {"precision": precision, "calibration": calibration if precision == "int8" or is_bounded else None}
        tolerances = usual_tolerances(name, precision) if tolerance is None else (tolerance, None)
        return Entry(
            name, lambda: replace(self._engine(name, streams, options), threads=threads or self._threads), *tolerances
        )

    def oracles(self) -> Iterator[Engine]:
        """The engines whose outputs count as right, the best first."""
        if is_installed("onnxruntime"):
            yield self.entry("onnxruntime", None).make()
        yield self.entry("reference", None).make()

    def frames(self, inputs: Sequence[str], preprocessing: Preprocessing, most: int) -> list[Frame]:
        """`inputs` are as for mxrun, which makes the frames by running a program whose outputs are its inputs."""
        names = [port.name for port in probe(self._path).inputs]
        if not names:
            return [{}]
        program, target = self.folder / "inputs.dfp", self.folder / "inputs"
        NeuralCompiler(self._path, input_shapes=self._shapes, inputs=names, outputs=names, target="cpu").run().write(
            program
        )
        flags = [f"--input={self._shortened(each, most)}" for each in inputs] + preprocessing._flags()
        arguments = [*flags, "--device=cpu", "--frames=1", "--warmup=0", f"--output-dir={target}", str(program)]
        _programs.run("mxrun", arguments, self.folder, RUN_ERRORS)
        folders = sorted(filter(Path.is_dir, target.iterdir()), key=_natural_order) or [target]
        return [{name: folder / f"output_{index}.npy" for index, name in enumerate(names)} for folder in folders]

    def _shortened(self, given: str, most: int) -> str:
        """For a folder that may be a whole data set, one of links to its first samples."""
        names = [f"{port.name}=" for port in probe(self._path).inputs]
        prefix = max(filter(given.startswith, names), key=len, default="")
        folder = Path(given.removeprefix(prefix))
        if not folder.is_dir():
            return given
        files = _samples_in(folder)
        if len(files) <= most:
            return given
        links = Path(tempfile.mkdtemp(dir=self.folder))
        for path in sorted(files, key=_natural_order)[:most]:
            (links / path.name).symlink_to(path.absolute())
        return f"{prefix}{links}"

    def _engine(self, name: str, streams: int, options: dict[str, Any]) -> Engine:
        if name in (NCNN, MNN):
            model = Dfp(self._engine("cpu", 1, {}).file).models[0]
            conversion = Conversion(self.folder, model.inputs, model.outputs)
            return Engine(name, self._pinned_onnx, self._threads, streams, conversion)
        if is_peer(name):
            return Engine(name, self._pinned_onnx, self._threads, streams)
        options = options | {"target": target_for(name)}
        key = repr(options)
        if key not in self._programs:
            file, start = self.folder / f"{len(self._programs)}.dfp", time.perf_counter()
            NeuralCompiler(self._path, input_shapes=self._shapes, dfp_fname=file, **options).run()
            self._programs[key] = file, 1e3 * (time.perf_counter() - start)
        file, self.compile_ms[name] = self._programs[key]
        return Engine(name, file, self._threads, streams)

    @functools.cached_property
    def _onnx(self) -> Path:
        _, converted = onnx_source(self._path)
        if converted is None:
            return self._path
        file = self.folder / "converted.onnx"
        file.write_bytes(converted)
        return file

    @functools.cached_property
    def _pinned_onnx(self) -> Path:
        """The peers get the same shapes as mxflow's compiler."""
        declared = {port.name: port.shape for port in probe(self._path).inputs}
        if all(declared.get(name) == list(sizes) for name, sizes in self._shapes.items()) or not is_installed("onnx"):
            return self._onnx
        onnx = require("onnx", "onnx", "pinning a peer's shapes")
        model = onnx.load(self._onnx, format="protobuf")
        for port in model.graph.input:
            if port.name in self._shapes:
                tensor = port.type.tensor_type
                port.type.CopyFrom(onnx.helper.make_tensor_type_proto(tensor.elem_type, list(self._shapes[port.name])))
        del model.graph.value_info[:]
        for port in model.graph.output:
            if port.type.HasField("tensor_type"):
                port.type.tensor_type.ClearField("shape")
        file = self.folder / "pinned.onnx"
        is_large = sum(len(weight.raw_data) for weight in model.graph.initializer) > _LARGEST_ONNX_FILE // 2
        onnx.save(model, file, save_as_external_data=is_large)
        return file
