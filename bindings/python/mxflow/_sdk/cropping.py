"""The _pre, _crop and _post files that the SDK's compiler leaves in the current folder."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mxflow._attachments import CROPPED, PLACEHOLDER, is_written_by_mxflow
from mxflow._errors import InvalidModelError
from mxflow._extras import require
from mxflow._files import write_whole
from mxflow._model import Model
from mxflow._sources import onnx_source


def _onnx() -> Any:
    return require("onnx", "onnx", "cropping a model, or giving it input shapes,")


class Crop:
    """A model as ONNX, and the parts that were cut off it."""

    def __init__(self, source: Any) -> None:
        onnx = _onnx()
        name, contents = onnx_source(source)
        is_file = isinstance(source, str | os.PathLike)
        self._suffix = Path(source).suffix if is_file else ".onnx"
        try:
            self.model = onnx.load(source, format="protobuf") if contents is None else onnx.load_from_string(contents)
        except require("google.protobuf.message", "onnx", "ONNX").DecodeError as error:
            raise InvalidModelError(f"{os.fsdecode(name)!r} is not an ONNX model") from error
        self._name = self.model.graph.name = Path(source).stem if is_file else os.fsdecode(name)
        self._producer = f"{CROPPED} {self.model.producer_name}"
        self._parts: dict[str, Any] = {}

    def set_input_shapes(self, shapes: Sequence[Sequence[int]]) -> None:
        """A shape without a batch has its channels last."""
        graph, inputs = self.model.graph, self._inputs()
        if len(shapes) != len(inputs):
            raise InvalidModelError(f"{self._name!r} has {len(inputs)} inputs, but is given {len(shapes)} shapes")
        for port, shape in zip(inputs, shapes, strict=True):
            dims = port.type.tensor_type.shape.dim
            if len(shape) + 1 == len(dims):
                is_last = dims[-1].dim_value == shape[-1] != dims[1].dim_value or "tf2onnx" in self._producer
                shape = [1, *shape] if is_last else [1, shape[-1], *shape[:-1]]
                if dims[1].dim_value not in (0, shape[1]) and not is_last:
                    raise InvalidModelError(f"give the shape of {port.name!r} with its batch, or with channels last")
            del dims[:]
            for size in shape:
                dims.add(dim_value=size)
        del graph.value_info[:]
        for port in graph.output:
            for dim in port.type.tensor_type.shape.dim:
                dim.Clear()

    def cut(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """At these tensors. An empty list leaves that end as it is."""
        onnx = _onnx()
        whole = onnx.shape_inference.infer_shapes(self.model)
        first, last = [port.name for port in self._inputs()], [port.name for port in whole.graph.output]
        known = {port.name for port in whole.graph.value_info}.union(first, last)
        if unknown := [name for name in (*inputs, *outputs) if name not in known]:
            raise InvalidModelError(f"{self._name!r} has no tensor {unknown[0]!r} of a known type to cut at")
        extractor = onnx.utils.Extractor(whole)
        self.model = _extract(extractor, inputs or first, outputs or last)
        if self.model is None:
            raise InvalidModelError(f"the outputs of {self._name!r} need more than the inputs {list(inputs)}")
        if any(name not in first for name in inputs):
            self._parts["pre"] = _extract(extractor, first, inputs)
        if outputs and (tail := [name for name in last if name not in outputs]):
            self._parts["post"] = _extract(extractor, outputs, tail)
        self.model.graph.name, self.model.producer_name = self._name, self._producer
        metadata = {entry.key: entry.value for entry in whole.metadata_props}
        onnx.helper.set_model_props(self.model, metadata | {CROPPED: " ".join(self._parts)})

    def write(self, prefix: str, compiled: Model) -> None:
        """An end that was not cut gets a placeholder, and one that cannot run on the cut alone gets no file."""
        parts = {"pre": _placeholder(compiled.inputs), "post": _placeholder(compiled.outputs), "crop": self.model}
        for end, part in (parts | self._parts).items():
            path = Path(f"{prefix}{self._name}_{end}{'.onnx' if end == 'crop' else self._suffix}")
            if path.exists() and not is_written_by_mxflow(path):
                warnings.warn(f"{str(path)!r} is kept, since mxflow did not write it", stacklevel=3)
            elif part is None:
                path.unlink(missing_ok=True)
            else:
                if part.producer_name != PLACEHOLDER:
                    part.producer_name = self._producer
                write_whole(path, [part.SerializeToString()], is_guarded=False)

    def _inputs(self) -> list[Any]:
        constants = {tensor.name for tensor in self.model.graph.initializer}
        return [port for port in self.model.graph.input if port.name not in constants]


def _extract(extractor: Any, inputs: Sequence[str], outputs: Sequence[str]) -> Any:
    """None if the outputs need other inputs. Those that they do not need are dropped."""
    model = extractor.extract_model(list(inputs), list(outputs))
    graph = model.graph
    needed = {name for node in graph.node for name in node.input if name}.union(outputs)
    made = {name for node in graph.node for name in node.output}.union(tensor.name for tensor in graph.initializer)
    if not needed <= made.union(inputs):
        return None
    for port in [port for port in graph.input if port.name not in needed]:
        graph.input.remove(port)
    return model


def _placeholder(ports: Sequence[Any]) -> Any:
    helper = _onnx().helper
    values = [
        helper.make_tensor_value_info(port.name, helper.np_dtype_to_tensor_dtype(port.dtype), port._shape)
        for port in ports
    ]
    graph = helper.make_graph([], "placeholder", values, values)
    return helper.make_model_gen_version(graph, producer_name=PLACEHOLDER, opset_imports=[helper.make_opsetid("", 17)])
