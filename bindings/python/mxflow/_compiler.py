"""Compiling. The options go to the compiler as mxcc's flags, so both mean the same."""

import contextlib
import ctypes
import functools
import importlib.util
import os
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from mxflow._calibration import Calibration, Preprocessing
from mxflow._dfp import Dfp, is_dfp, take_dfp
from mxflow._errors import InvalidError, InvalidModelError
from mxflow._files import PathLike
from mxflow._limits import Limits
from mxflow._native import core
from mxflow._sources import onnx_source
from mxflow._task import Task

Sizes: TypeAlias = Sequence[int | None]

PRECISIONS = ("fp32", "fp16", "bf16", "int8", "int8-weights", "int4")


class NeuralCompiler:
    """Compiles one or more models into a Dfp.

    models: a path (.onnx, .keras, .h5 or .tflite), bytes, an onnx.ModelProto or a Keras model; or a list of them.
    num_chips: the accelerator's chips. None or "min" takes the fewest that fit.
    verbose: 1 prints mxcc's summary and notes, and 2 each stage too.
    dfp_fname: where `run` also writes the DFP. It gets ".dfp" if it lacks that.
    input_shapes: sizes by input name, or those of the only input. None leaves a size open.
    inputs, outputs: tensors at which to cut the model, as a list or with commas between them.
    last_step: outputs that keep only the last index of the axis before their last one, such as a prompt's logits.
    autocrop, effort: accepted for MemryX's sake. What the accelerator lacks always stays in the DFP, on the CPU.
    target: "all", "cpu" or "mxa", as for mxcc.
    weight_bits: 4, 8 or 16; "auto", which chooses each layer's on `calibration`; those of single layers by name; or a
        file from mxinspect --accuracy.
    dense: rewrites unpadded convolution and pooling to predict at every position, for `predict_dense`.
    precision: "fp32", "fp16", "bf16", "int8", "int8-weights" or "int4", for the CPU. Without `verbose`, mxcc's notes on
        it become warnings.
    narrow_arithmetic: lets matrix products round their inputs to 8 bits or bfloat16, like their weights.
    calibration: a folder of samples or a Calibration. "int8" needs it, and the others measure their error on it.
    limits: on the memory and the time that compiling takes.
    preprocessing: for pictures, which the DFP keeps for the tools. It keeps a Calibration's too.
    tune: times the ways to compute each layer on this CPU, and stores the fastest.
    task: "detect", "classify" or a Task. The program then takes a picture of any size, prepared by `preprocessing`.
    """

    def __init__(
        self,
        models: Any,
        *,
        num_chips: int | Literal["min"] | None = None,
        verbose: int = 0,
        dfp_fname: PathLike | None = None,
        input_shapes: Mapping[str, Sizes] | Sizes | Sequence[Sizes] | None = None,
        inputs: str | Sequence[str] | None = None,
        outputs: str | Sequence[str] | None = None,
        last_step: str | Sequence[str] | None = None,
        autocrop: bool = True,
        effort: str = "normal",
        target: Literal["all", "cpu", "mxa"] = "all",
        weight_bits: int | Mapping[str, int] | PathLike | None = None,
        dense: bool = False,
        precision: str = "fp32",
        narrow_arithmetic: bool = False,
        calibration: Calibration | PathLike | None = None,
        limits: Limits | None = None,
        preprocessing: Preprocessing | None = None,
        tune: bool = False,
        task: Task | Literal["detect", "classify"] | None = None,
    ) -> None:
        self._models = list(models) if isinstance(models, list | tuple) else [models]
        if not self._models:
            raise InvalidError("there is no model to compile")
        self._verbose = verbose
        self._is_lossy = precision != "fp32" or weight_bits == "auto"
        # The cache knows of no other files than the model's, and keeps no summary.
        self._is_cacheable = len(self._models) == 1 and calibration is None and weight_bits is None and not verbose
        self._task = Task(task) if isinstance(task, str) else task
        self._is_cacheable &= self._task is None or self._task.labels is None
        self._dfp_fname = dfp_fname
        self._weight_bits = weight_bits
        self._flags = ["--target", target, *_shape_flags(input_shapes), *(limits or Limits())._flags()]
        self._flags += _name_flags("--inputs", inputs) + _name_flags("--outputs", outputs)
        self._flags += _name_flags("--last-step", last_step)
        if num_chips not in (None, "min"):
            self._flags += ["--chips", str(num_chips)]
        if weight_bits is not None and not isinstance(weight_bits, Mapping):
            given = os.fspath(weight_bits) if isinstance(weight_bits, os.PathLike) else str(weight_bits)
            self._flags += ["--weight-bits", given]
        elif weight_bits is not None and target == "cpu":
            raise InvalidModelError("weight_bits are for the accelerator, which the target 'cpu' leaves out")
        if dense:
            self._flags.append("--dense")
        if precision != "fp32":
            self._flags.append(f"--precision={precision}")
        if calibration is not None:
            self._flags += (calibration if isinstance(calibration, Calibration) else Calibration(calibration))._flags()
        if narrow_arithmetic:
            self._flags.append("--narrow-arithmetic")
        if preprocessing is not None:
            self._flags += preprocessing._flags()
        if tune:
            self._flags.append("--tune")
        if verbose > 1:
            self._flags.append("--verbose")

    def run(self) -> Dfp:
        return self._run(may_use_cache=False)

    def _run(self, *, may_use_cache: bool) -> Dfp:
        with contextlib.ExitStack() as stack:
            more = stack.enter_context(self._task._flags()) if self._task else []
            return self._compile([os.fsencode(flag) for flag in (*self._flags, *more)], may_use_cache)

    def _compile(self, flags: list[bytes], may_use_cache: bool) -> Dfp:
        bits = self._weight_bits
        layers = [(name.encode(), int(width)) for name, width in bits.items()] if isinstance(bits, Mapping) else []
        sources = [onnx_source(model) for model in self._models]
        may_use_cache = may_use_cache and self._is_cacheable
        compiled = core.find_program(os.fsencode(_compiler_module()), flags, sources[0]) if may_use_cache else None
        summary = ""
        if compiled is None:
            compiled, summary = _native_compiler()(flags, sources, layers, may_use_cache)
        program, files, notes = compiled
        dfp = Dfp(program) if isinstance(program, bytes) else take_dfp(program)
        if isinstance(bits, str | os.PathLike):
            files.append(os.fsencode(bits))
        dfp._sources = [os.path.realpath(os.fsdecode(file)) for file in files]
        if self._verbose:
            sys.stderr.writelines(f"mxcc: {note}\n" for note in notes)
            print(summary, end="", flush=True)
        elif self._is_lossy:
            for note in notes:
                if bits == "auto" or "is compiled for the CPU only" not in note:
                    warnings.warn(note, stacklevel=4)
        if self._dfp_fname is not None:
            dfp.write(os.fspath(self._dfp_fname).removesuffix(".dfp") + ".dfp")
        return dfp


def _compiler_module() -> str:
    spec = importlib.util.find_spec("mxflow._native.compiler")
    assert spec is not None
    assert spec.origin is not None
    return spec.origin


@functools.cache
def _load_compiler() -> None:
    """So that it prefers its own Protocol Buffers to any that another library has made global."""
    ctypes.CDLL(_compiler_module(), mode=os.RTLD_NOW | os.RTLD_DEEPBIND)


def _native_compiler() -> Callable[..., tuple["core.Compiled", str]]:
    _load_compiler()
    from mxflow._native import compiler

    return compiler.compile


def read_declarations(source: Any) -> tuple[list[tuple[str, str, list[int]]], list[tuple[str, int, str]]]:
    """As the native compiler's. A DFP has none."""
    if source is None or _is_program(source):
        return [], []
    _load_compiler()
    from mxflow._native import compiler

    return compiler.read_declarations(onnx_source(source))


def _is_program(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            return is_dfp(file.read(12))
    return isinstance(source, bytes | bytearray | memoryview) and is_dfp(bytes(source[:12]))


def open_program(source: Any, **options: Any) -> Dfp:
    """A DFP as it is, or a model compiled with NeuralCompiler's options, which the cache may have."""
    if isinstance(source, Dfp):
        return source
    return Dfp(source) if _is_program(source) else NeuralCompiler([source], **options)._run(may_use_cache=True)


def target_for(device: str) -> Literal["all", "cpu", "mxa"]:
    """The least that a DFP must carry to run there."""
    return "mxa" if device in ("mxa", "sim") else "all" if device == "auto" else "cpu"


def _shape_flags(shapes: Any) -> list[str]:
    if shapes is None:
        return []
    if not isinstance(shapes, Mapping):
        nested = len(shapes) > 0 and isinstance(shapes[0], list | tuple)
        if isinstance(shapes, str) or (nested and len(shapes) > 1):
            raise InvalidError("input_shapes must be one list of sizes, or a dict of them by input name")
        shapes = {"": shapes[0] if nested else shapes}
    texts = {name: ",".join("?" if size is None else str(size) for size in sizes) for name, sizes in shapes.items()}
    return [f"--input-shape={name}={text}" if name else f"--input-shape=[{text}]" for name, text in texts.items()]


def _name_flags(flag: str, names: str | Sequence[str] | None) -> list[str]:
    if not names:
        return []
    if not isinstance(names, str):
        names = ",".join(re.sub(r"[\\,\s-]", r"\\\g<0>", name) for name in names)
    return [f"{flag}={names}"]
