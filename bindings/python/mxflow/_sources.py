"""Getting a model of any accepted kind to the compiler."""

import contextlib
import io
import os
import re
import tempfile
from pathlib import Path
from typing import Any, TypeAlias

from mxflow._errors import InvalidModelError, UnsupportedModelError
from mxflow._extras import missing, require

_KERAS_FILES = (".keras", ".h5", ".hdf5")

# A path and None, or a name and the model's bytes.
Source: TypeAlias = tuple[bytes, bytes | None]


def onnx_source(model: Any) -> Source:
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        suffix = path.suffix.lower()
        path.stat()  # A missing file gives an OSError, and before the slow imports.
        if suffix == ".tflite":
            return os.fsencode(path.stem), _export_tflite(path)
        if suffix in _KERAS_FILES:
            loaded = require("keras", "keras", "a Keras file").saving.load_model(path, compile=False)
            return os.fsencode(path.stem), _export_keras(loaded)
        return os.fsencode(path), None
    if isinstance(model, bytes | bytearray | memoryview):
        return b"model", bytes(model)
    if hasattr(model, "SerializeToString") and hasattr(model, "graph"):
        return _plain(model.graph.name), model.SerializeToString()
    if any(base.__module__.split(".")[0] == "keras" for base in type(model).__mro__):
        return _plain(model.name), _export_keras(model)
    raise TypeError(f"a model must be a path, bytes, an onnx.ModelProto or a Keras model, not {type(model).__name__}")


def _plain(name: str) -> bytes:
    return re.sub(r"[^\w-]", "_", name[:60] or "model").encode()


def _export_keras(model: Any) -> bytes:
    if not hasattr(model, "export"):
        raise UnsupportedModelError(
            "this version of Keras cannot export ONNX; pip install 'mxflow[keras]' brings one that can"
        )
    try:
        # Keras exports only to a file.
        with contextlib.redirect_stdout(io.StringIO()), tempfile.TemporaryDirectory(prefix="mxflow-") as folder:
            target = Path(folder) / "model.onnx"
            model.export(str(target), format="onnx", verbose=False, input_signature=_signature(model))
            return target.read_bytes()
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


def _export_tflite(path: Path) -> bytes:
    converter = require("tf2onnx", "keras", "a .tflite file").convert
    try:
        return bytes(converter.from_tflite(str(path))[0].SerializeToString())
    except Exception as error:  # A damaged file can give any.
        raise InvalidModelError(f"{str(path)!r} cannot be converted as a TFLite model: {error}") from error
