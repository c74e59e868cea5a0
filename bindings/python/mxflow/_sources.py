"""Getting a model of any accepted kind into a file that mxcc reads."""

import contextlib
import io
import os
import re
from pathlib import Path
from typing import Any

from mxflow._errors import InvalidModelError, UnsupportedModelError
from mxflow._extras import missing, require

_KERAS_FILES = (".keras", ".h5", ".hdf5")


def onnx_file(model: Any, folder: Path) -> Path:
    """The model's own path, or that of a new file in `folder`. The compiled model takes its name from it."""
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        suffix = path.suffix.lower()
        path.stat()  # A missing file gives an OSError, and before the slow imports.
        if suffix not in (*_KERAS_FILES, ".tflite"):
            return path
        target = folder / f"{path.stem}.onnx"
        if suffix == ".tflite":
            _export_tflite(path, target)
        else:
            _export_keras(require("keras", "keras", "a Keras file").saving.load_model(path, compile=False), target)
        return target
    if isinstance(model, bytes | bytearray | memoryview):
        target = folder / "model.onnx"
        target.write_bytes(model)
    elif hasattr(model, "SerializeToString") and hasattr(model, "graph"):
        target = _named(model.graph.name, folder)
        target.write_bytes(model.SerializeToString())
    elif any(base.__module__.split(".")[0] == "keras" for base in type(model).__mro__):
        target = _named(model.name, folder)
        _export_keras(model, target)
    else:
        raise TypeError(
            f"a model must be a path, bytes, an onnx.ModelProto or a Keras model, not {type(model).__name__}"
        )
    return target


def _named(name: str, folder: Path) -> Path:
    return folder / (re.sub(r"[^\w-]", "_", name[:60] or "model") + ".onnx")


def _export_keras(model: Any, target: Path) -> None:
    if not hasattr(model, "export"):
        raise UnsupportedModelError(
            "this version of Keras cannot export ONNX; pip install 'mxflow[keras]' brings one that can"
        )
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            model.export(str(target), format="onnx", verbose=False, input_signature=_signature(model))
    except ImportError as error:
        raise missing("keras", "exporting a Keras model", error) from error


def _signature(model: Any) -> list[Any] | None:
    """Without one, Keras exports only a model that has been called."""
    inputs = getattr(model, "inputs", None)
    if not inputs:
        return None
    keras = require("keras", "keras", "a Keras model")
    return [
        keras.tree.map_structure(
            lambda x: keras.InputSpec(x.dtype, x.shape, name=x.name), inputs[0] if len(inputs) == 1 else model.input
        )
    ]


def _export_tflite(path: Path, target: Path) -> None:
    converter = require("tf2onnx", "keras", "a .tflite file").convert
    try:
        converter.from_tflite(str(path), output_path=str(target))
    except Exception as error:  # A damaged file can give any.
        raise InvalidModelError(f"{str(path)!r} cannot be converted as a TFLite model: {error}") from error
