"""The table of the ONNX operators that PyTorch is given. A function's parameters are their operands and attributes."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import onnx
import torch

from mxflow._bench.pytorch import idioms, layers
from mxflow._bench.pytorch.calls import Value, call, integers, is_tensor, numbers
from mxflow._bench.pytorch.layers import only
from mxflow._errors import UnsupportedError

functional = torch.nn.functional

_TYPES = {
    "FLOAT": torch.float32,
    "FLOAT16": torch.float16,
    "DOUBLE": torch.float64,
    "BOOL": torch.bool,
    "INT8": torch.int8,
    "UINT8": torch.uint8,
    "INT16": torch.int16,
    "INT32": torch.int32,
    "INT64": torch.int64,
}


def element_type(code: int) -> Any:
    name = onnx.TensorProto.DataType.Name(code)
    only(type=(name, *_TYPES))
    return _TYPES[name]


def _unary(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda x: call(function, x)


def _binary(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda a, b: idioms.arithmetic(function, a, b)


def _variadic(function: Callable[..., Any]) -> Callable[..., Value]:
    return lambda *operands: functools.reduce(functools.partial(call, function), operands)


def _reduction(function: Callable[..., Any]) -> Callable[..., Value]:
    def reduce(x: Value, axes: Value = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Value:
        chosen = [] if axes is None else integers(axes)
        if not chosen and noop_with_empty_axes:
            return x
        return _as_type(call(function, x, [axis % x.ndim for axis in chosen or range(x.ndim)], bool(keepdims)), x.dtype)

    return reduce


def _as_type(x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype else call(torch.Tensor.to, x, dtype)


def _divide(a: Value, b: Value) -> Value:
    if a.dtype.is_floating_point:
        return idioms.arithmetic(torch.div, a, b)
    return call(torch.div, a, b, rounding_mode="trunc")


def _clip(x: Value, min: Value = None, max: Value = None) -> Value:
    bounds = [None if bound is None else numbers(bound)[0] for bound in (min, max)]
    return x if bounds == [None, None] else idioms.pointwise(torch.clamp, x, *bounds)


def _hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    if math.isclose(alpha, 1 / 6, rel_tol=1e-6) and beta == 0.5:
        return call(functional.hardsigmoid, x)
    return call(torch.clamp, call(torch.add, call(torch.mul, x, alpha), beta), 0, 1)


def _constant(**attributes: Any) -> Value:
    ((name, value),) = attributes.items()
    only(attribute=(name, "value", "value_int", "value_ints", "value_float", "value_floats"))
    return torch.as_tensor(value)


def _constant_of_shape(shape: Value, *, value: Value = None) -> Value:
    return (torch.zeros(()) if value is None else value.reshape(())).expand(integers(shape))


def _range(start: Value, limit: Value, delta: Value) -> Value:
    return torch.arange(*(numbers(each)[0] for each in (start, limit, delta)), dtype=start.dtype)


def _reshaped(x: Value, shape: list[int]) -> Value:
    return x if list(x.shape) == shape else call(torch.reshape, x, shape)


def _reshape(x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    return _reshaped(x, [size if size or allowzero else x.shape[axis] for axis, size in enumerate(integers(shape))])


def _squeeze(x: Value, axes: Value = None) -> Value:
    gone = range(x.ndim) if axes is None else [axis % x.ndim for axis in integers(axes)]
    return _reshaped(x, [size for axis, size in enumerate(x.shape) if size != 1 or axis not in gone])


def _unsqueeze(x: Value, axes: Value) -> Value:
    shape, added = list(x.shape), integers(axes)
    for axis in sorted(axis % (x.ndim + len(added)) for axis in added):
        shape.insert(axis, 1)
    return _reshaped(x, shape)


def _expand(x: Value, shape: Value) -> Value:
    return call(torch.broadcast_to, x, tuple(torch.broadcast_shapes(x.shape, integers(shape))))


def _split(x: Value, split: Value = None, *, outputs: int, axis: int = 0, num_outputs: int = 0) -> list[Value]:
    parts = call(
        torch.split, x, -(-x.shape[axis] // (num_outputs or outputs)) if split is None else integers(split), axis
    )
    return [call(operator.getitem, parts, index) for index in range(outputs)]


def _slice(x: Value, starts: Value, ends: Value, axes: Value = None, steps: Value = None) -> Value:
    firsts = integers(starts)
    chosen = range(len(firsts)) if axes is None else integers(axes)
    strides = [1] * len(firsts) if steps is None else integers(steps)
    index = [slice(None)] * x.ndim
    for axis, first, end, step in zip(chosen, firsts, integers(ends), strides, strict=True):
        size = x.shape[axis]
        first, end, _ = slice(max(first, -size), end, step).indices(size)
        if step < 0:
            x, first, end = call(torch.flip, x, [axis]), size - 1 - first, size - 1 - end
        index[axis] = slice(first, end, abs(step))
    return call(operator.getitem, x, tuple(index))


def _gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    if is_tensor(indices) and indices.ndim == 0:
        return call(torch.select, x, axis, int(indices))
    if is_tensor(x) and not is_tensor(indices) and x.ndim == 2 and axis == 0 and x.dtype.is_floating_point:
        return call(functional.embedding, indices, x)  # It raises an error for a negative index.
    return call(operator.getitem, x, (*[slice(None)] * (axis % x.ndim), indices))


def _pad(x: Value, pads: Value, value: Value = None, *, mode: str = "constant") -> Value:
    sizes = integers(pads)
    if mode == "constant":
        return layers.padded(x, sizes, value=None if value is None else numbers(value)[0])
    before, after = sizes[: x.ndim], sizes[x.ndim :]
    if x.ndim < 3 or any(before[:2] + after[:2]):
        raise UnsupportedError(f"it pads the first two axes with the mode {mode!r}")
    return layers.padded(x, before[2:] + after[2:], {"edge": "replicate", "wrap": "circular"}.get(mode, mode))


# A parameter named `opset` or `outputs` gets the model's opset, or the node's number of outputs.
OPERATORS: dict[str, Callable[..., Value]] = {
    "Abs": _unary(torch.abs),
    "Add": _binary(torch.add),
    "And": _variadic(torch.logical_and),
    "Attention": layers.attention,
    "AveragePool": layers.average_pool,
    "BatchNormalization": layers.batch_norm,
    "Cast": lambda x, *, to, saturate=1: _as_type(x, element_type(to)),  # Only 8-bit floats saturate.
    "Ceil": _unary(torch.ceil),
    "Clip": _clip,
    "Concat": lambda *operands, axis: call(torch.cat, list(operands), axis),
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Conv": layers.conv,
    "ConvTranspose": layers.conv_transpose,
    "Cos": _unary(torch.cos),
    "Div": _divide,
    "Elu": lambda x, *, alpha=1.0: call(functional.elu, x, alpha),
    "Equal": _binary(torch.eq),
    "Erf": _unary(torch.erf),
    "Exp": _unary(torch.exp),
    "Expand": _expand,
    "Flatten": lambda x, *, axis=1: _reshaped(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])]),
    "Floor": _unary(torch.floor),
    "Gather": _gather,
    "Gelu": lambda x, *, approximate="none": call(functional.gelu, x, approximate=approximate),
    "Gemm": layers.gemm,
    "GlobalAveragePool": lambda x: call(torch.mean, x, list(range(2, x.ndim)), True),
    "GlobalMaxPool": lambda x: call(torch.amax, x, list(range(2, x.ndim)), True),
    "Greater": _binary(torch.gt),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _unary(functional.hardswish),
    "Identity": lambda x: x,
    "InstanceNormalization": layers.instance_norm,
    "LayerNormalization": layers.layer_norm,
    "LeakyRelu": lambda x, *, alpha=0.01: idioms.pointwise(functional.leaky_relu, x, alpha),
    "Less": _binary(torch.lt),
    "Log": _unary(torch.log),
    "MatMul": idioms.matmul,
    "Max": _variadic(torch.maximum),
    "MaxPool": layers.max_pool,
    "Min": _variadic(torch.minimum),
    "Mul": _binary(torch.mul),
    "Neg": _unary(torch.neg),
    "Not": _unary(torch.logical_not),
    "Or": _variadic(torch.logical_or),
    "Pad": _pad,
    "Pow": lambda a, b: _as_type(idioms.arithmetic(torch.pow, a, b), a.dtype),
    "Range": _range,
    "Reciprocal": _unary(torch.reciprocal),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceMin": _reduction(torch.amin),
    "ReduceSum": _reduction(torch.sum),
    "Relu": lambda x: idioms.pointwise(torch.relu, x),
    "Reshape": _reshape,
    "Resize": layers.resize,
    "RMSNormalization": layers.rms_norm,
    "Shape": lambda x, *, start=0, end=None: torch.tensor(x.shape[start:end], dtype=torch.int64),
    "Sigmoid": _unary(torch.sigmoid),
    "Sin": _unary(torch.sin),
    "Slice": _slice,
    "Softmax": layers.softmax,
    "Softplus": _unary(functional.softplus),
    "Split": _split,
    "Sqrt": _unary(torch.sqrt),
    "Squeeze": _squeeze,
    "Sub": _binary(torch.sub),
    "Sum": _variadic(torch.add),
    "Tanh": _unary(torch.tanh),
    "Tile": lambda x, repeats: call(torch.tile, x, integers(repeats)),
    "Transpose": lambda x, *, perm=None: idioms.permute(x, perm or range(x.ndim)[::-1]),
    "Unsqueeze": _unsqueeze,
    "Where": lambda condition, a, b: call(torch.where, condition, a, b),
}
