"""Finds the calls that a model's author wrote, in the pieces that an exporter made of them.

Each function gives the value of one operation. Pieces that it absorbs are left out unless others read them.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from mxflow._bench.pytorch.calls import Call, Value, call, is_tensor

functional = torch.nn.functional
CONVOLUTIONS = (functional.conv1d, functional.conv2d, functional.conv3d)


def permute(x: Value, order: Sequence[int]) -> Value:
    match x:
        case Call(torch.permute, (source, first)):
            return permute(source, [first[axis] for axis in order])
    return x if list(order) == sorted(order) else call(torch.permute, x, tuple(order))


def pointwise(function: Callable[..., Any], x: Value, *settings: Any) -> Value:
    """It goes before a permutation, which may then cancel with the next one."""
    match x:
        case Call(torch.permute, (source, order)):
            return permute(call(function, source, *settings), order)
    return call(function, x, *settings)


def arithmetic(function: Callable[..., Any], a: Value, b: Value) -> Value:
    if function in (torch.add, torch.mul) and is_tensor(a):
        a, b = b, a
    if not isinstance(a, Call):
        return call(function, a, b)
    if is_tensor(b) and b.ndim <= a.ndim:
        match a:
            case Call(torch.permute, (source, order)):
                turned = _with_rank(b, a.ndim).permute([order.index(axis) for axis in range(a.ndim)])
                return permute(arithmetic(function, source, turned), order)
        if (layer := _into_weights(function, a, b)) is not None:
            return layer
        if b.numel() == 1:
            b = b.item()
    for idiom in _IDIOMS.get(function, ()):
        if (found := idiom(a, b)) is not None:
            return found
    return call(function, a, b)


def matmul(a: Value, b: Value) -> Value:
    if isinstance(a, Call) and is_tensor(b) and b.ndim == 2:
        return call(functional.linear, a, b.T, None)
    found = _attention(a, b)
    return call(torch.matmul, a, b) if found is None else found


def _with_rank(constant: Any, rank: int) -> Any:
    return constant.reshape([1] * (rank - constant.ndim) + list(constant.shape))


def _into_weights(function: Callable[..., Any], layer: Call, constant: Any) -> Value:
    """A bias, a batch norm, or a layer norm's scale: one number for each channel."""
    if function not in (torch.add, torch.sub, torch.mul) or layer.function is None:
        return None
    is_norm = layer.function is functional.layer_norm and len(layer.arguments[1]) == 1
    if not (is_norm or layer.function in (functional.linear, *CONVOLUTIONS)):
        return None
    axis = 1 if layer.function in CONVOLUTIONS else layer.ndim - 1
    place = 2 if is_norm else 1
    weights, bias = layer.arguments[place : place + 2]
    is_by_channel = constant.numel() == _with_rank(constant, layer.ndim).shape[axis] == layer.shape[axis]
    if not is_by_channel or isinstance(weights, Call) or isinstance(bias, Call):
        return None
    values = constant.reshape(-1)
    bias = function(torch.zeros_like(values) if bias is None else bias, values)
    if function is torch.mul:
        weights = values if weights is None else weights * values.reshape([-1] + [1] * (weights.ndim - 1))
    return call(layer.function, *layer.arguments[:place], weights, bias, *layer.arguments[place + 2 :])


def _is_near(value: Value, number: float) -> bool:
    return isinstance(value, float) and math.isclose(value, number, rel_tol=1e-6)


def _silu(a: Value, b: Value) -> Value:
    for x, gate in (a, b), (b, a):
        match gate:
            case Call(torch.sigmoid, (operand,)) if operand is x:
                return call(functional.silu, x)
    return None


def _gelu(a: Value, b: Value) -> Value:
    """x * (erf(x / sqrt 2) + 1) * 0.5, in any order."""
    for product, other in (a, b), (b, a):
        match product:
            case Call(torch.mul, (first, second)):
                for half, x, gate in _orders(first, second, other):
                    match gate:
                        case Call(torch.add, (Call(torch.erf, (Call(torch.div, (operand, root)),)), one)):
                            if operand is x and all(map(_is_near, (half, root, one), (0.5, math.sqrt(2), 1))):
                                return call(functional.gelu, x)
    return None


def _orders(*factors: Value) -> Iterator[tuple[Value, ...]]:
    for turn in range(3):
        yield factors[turn], factors[turn - 1], factors[turn - 2]
        yield factors[turn], factors[turn - 2], factors[turn - 1]


def _last_mean_of(value: Value) -> Value:
    match value:
        case Call(torch.mean, (x, [axis], True)) if axis == x.ndim - 1:
            return x
    return None


def _layer_norm(centred: Value, deviation: Value) -> Value:
    match centred, deviation:
        case Call(torch.sub, (x, mean)), Call(torch.sqrt, (Call(torch.add, (variance, float(epsilon))),)):
            match _last_mean_of(variance):
                case Call(torch.pow, (base, int(2) | float(2))) if base is centred and _last_mean_of(mean) is x:
                    return call(functional.layer_norm, x, x.shape[-1:], None, None, epsilon)
    return None


def _unscaled(value: Value) -> tuple[Value, float]:
    match value:
        case Call(torch.mul, (x, float(factor))) if factor > 0:
            return x, factor
        case Call(torch.div, (x, float(divisor))) if divisor > 0:
            return x, 1 / divisor
        case Call(torch.permute, (source, order)):
            x, scale = _unscaled(source)
            return permute(x, order), scale
    return value, 1


def _attention(weights: Value, values: Value) -> Value:
    match weights:
        case Call(torch.softmax, (scores, axis)) if axis == weights.ndim - 1 >= 2:
            choices = [(scores, None)]
            match scores:
                case Call(torch.add, (a, b)) if not isinstance(b, float):
                    choices = [(a, b), (b, a)]
            for scaled, mask in choices:
                product, scale = _unscaled(scaled)
                match product:
                    case Call(torch.matmul, pair) if product.shape == weights.shape and all(
                        each.ndim == weights.ndim and each.shape[:-2] == weights.shape[:-2] for each in (*pair, values)
                    ):
                        (queries, first), (keys, second) = map(_unscaled, pair)
                        keys = permute(keys, [*range(axis - 1), axis, axis - 1])
                        if mask is not None and mask.ndim < 2:
                            mask = call(torch.reshape, mask, (1, -1))
                        attend = functional.scaled_dot_product_attention
                        return call(attend, queries, keys, values, mask, scale=scale * first * second)
    return None


_IDIOMS = {torch.mul: (_silu, _gelu), torch.div: (_layer_norm,)}
