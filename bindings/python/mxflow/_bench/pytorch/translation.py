"""An ONNX model at given input shapes, as a module whose `forward` is one line of PyTorch for each layer."""

import inspect
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import torch

from mxflow._bench.pytorch.calls import Call, Value, is_tensor
from mxflow._bench.pytorch.idioms import CONVOLUTIONS
from mxflow._bench.pytorch.operators import OPERATORS, element_type
from mxflow._errors import UnsupportedError

_IN_PLACE = {torch.relu: torch.relu_, torch.clamp: torch.clamp_}
_MAKE_NEW_TENSORS = (*CONVOLUTIONS, torch.nn.functional.linear, torch.add)
_LARGEST_HALF = 65504.0


def require_known_operators(model: onnx.ModelProto) -> None:
    names = {f"{node.domain}.{node.op_type}".removeprefix("ai.onnx.").lstrip(".") for node in model.graph.node}
    if unknown := sorted(names - OPERATORS.keys()):
        raise UnsupportedError(f"mxbench cannot give PyTorch the model's {', '.join(unknown)}")


def translate(model: onnx.ModelProto, inputs: Mapping[str, Any], *, half: bool = False) -> Any:
    """The module takes tensors like `inputs`, in their order. With `half`, all between its ports is float16."""
    require_known_operators(model)
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    ports = {name: Call(None, (), {}, tensor.to("meta")) for name, tensor in inputs.items()}
    values: dict[str, Value] = {"": None} | {each.name: _tensor(each) for each in model.graph.initializer} | ports
    for node in model.graph.node:
        try:
            results = _results_of(node, [values[name] for name in node.input], opset)
        except (UnsupportedError, TypeError, RuntimeError, IndexError) as error:  # The last two are PyTorch's own.
            place = f"the {node.op_type} {node.name or node.output[0]!r}"
            raise UnsupportedError(f"mxbench cannot give PyTorch {place}: {error}") from error
        values |= {name: result for name, result in zip(node.output, results, strict=False) if name}
    return _Writer(half).module(list(ports.values()), [values[port.name] for port in model.graph.output])


def _tensor(proto: onnx.TensorProto) -> Any:
    dtype = element_type(proto.data_type)
    return torch.tensor(onnx.numpy_helper.to_array(proto), dtype=dtype)


def _attribute(proto: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(proto)
    return (
        _tensor(value) if isinstance(value, onnx.TensorProto) else value.decode() if isinstance(value, bytes) else value
    )


def _results_of(node: onnx.NodeProto, operands: list[Value], opset: int) -> list[Value]:
    """An operand or an attribute for which the function has no parameter is a TypeError."""
    function = OPERATORS[node.op_type]
    context = {"opset": opset, "outputs": len(node.output)}
    keywords = {name: context[name] for name in context.keys() & inspect.signature(function).parameters.keys()}
    while operands and operands[-1] is None:
        operands.pop()
    results = function(*operands, **keywords, **{each.name: _attribute(each) for each in node.attribute})
    results = results if isinstance(results, list) else [results]
    if any(node.output[len(results) :]):
        raise UnsupportedError("it has more than one output")
    return list(results)


def _in_order(outputs: Sequence[Value]) -> list[Call]:
    """The calls that they need, each after its operands. Models are too deep for recursion."""
    done: dict[Call, None] = {}
    stack = [output for output in reversed(outputs) if isinstance(output, Call)]
    while stack:
        if waiting := next((operand for operand in stack[-1].operands() if operand not in done), None):
            stack.append(waiting)
        else:
            done[stack.pop()] = None
    return list(done)


class _Writer:
    def __init__(self, half: bool) -> None:
        self._half = half
        self._graph = torch.fx.Graph()
        self._constants = torch.nn.Module()
        self._nodes: dict[int, Any] = {}  # By the identity of a call or a tensor.

    def module(self, inputs: Sequence[Call], outputs: Sequence[Value]) -> Any:
        placeholders = [self._graph.placeholder(f"input_{index}") for index in range(len(inputs))]
        for port, node in zip(inputs, placeholders, strict=True):
            self._nodes[id(port)] = self._converted(node, port, "half")
        calls = _in_order(outputs)
        reads = Counter(id(value) for value in [*outputs, *(each for made in calls for each in made.operands())])
        for made in calls:
            if made.function is not None:
                self._nodes[id(made)] = self._write(made, is_only_reader=reads[id(made.arguments[0])] == 1)
        self._graph.output([self._converted(self._argument(value), value, "float") for value in outputs])
        return torch.fx.GraphModule(self._constants, self._graph)

    def _write(self, made: Call, *, is_only_reader: bool) -> Any:
        arguments = self._argument(made.arguments)
        if made.function is torch.Tensor.to:
            return self._graph.call_method("to", arguments)
        function = made.function
        if is_only_reader and getattr(made.arguments[0], "function", None) in _MAKE_NEW_TENSORS:
            function = _IN_PLACE.get(function, function)
        return self._graph.call_function(function, arguments, dict(made.keywords))

    def _converted(self, node: Any, value: Value, method: str) -> Any:
        return self._graph.call_method(method, (node,)) if self._half and value.dtype == torch.float32 else node

    def _argument(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(self._argument, value))
        if is_tensor(value) and id(value) not in self._nodes:
            name, stored = f"constant_{len(self._nodes)}", value.contiguous()
            if self._half and stored.dtype == torch.float32:
                # A mask is often 0 or 1 times the least float32, and 0 times infinity is NaN.
                stored = torch.where(stored.isinf(), stored, stored.clamp(-_LARGEST_HALF, _LARGEST_HALF)).half()
            self._constants.register_buffer(name, stored)
            self._nodes[id(value)] = self._graph.get_attr(name)
        if is_tensor(value) or isinstance(value, Call):
            return self._nodes[id(value)]
        if self._half and isinstance(value, float) and _LARGEST_HALF < abs(value) < torch.inf:
            return _LARGEST_HALF if value > 0 else -_LARGEST_HALF
        return torch.float16 if self._half and value is torch.float32 else value
