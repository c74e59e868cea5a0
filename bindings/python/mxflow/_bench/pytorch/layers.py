"""ONNX's layers as calls of PyTorch's. A function's parameters are the operator's operands and attributes."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from mxflow._bench.pytorch import idioms
from mxflow._bench.pytorch.calls import Value, call, numbers
from mxflow._errors import UnsupportedError

functional = torch.nn.functional


def only(**settings: tuple[Any, ...]) -> None:
    """Each is an attribute's value, and then the values that are implemented."""
    for name, (value, *known) in settings.items():
        if value not in known:
            raise UnsupportedError(f"{name} is {value!r}")


def padded(x: Value, pads: Sequence[int], mode: str = "constant", value: float | None = None) -> Value:
    """`pads` are in ONNX's order, for the last axes."""
    count = len(pads) // 2
    pairs = [(pads[axis], pads[count + axis]) for axis in reversed(range(count))]
    return call(functional.pad, x, [size for pair in pairs for size in pair], mode, value) if any(pads) else x


class _Window:
    def __init__(
        self,
        x: Value,
        kernel_shape: Sequence[int],
        *,
        auto_pad: str = "NOTSET",
        dilations: Sequence[int] = (),
        pads: Sequence[int] = (),
        strides: Sequence[int] = (),
    ) -> None:
        rank = len(kernel_shape)
        only(rank=(rank, 1, 2, 3))
        self.kernel, self.strides = tuple(kernel_shape), tuple(strides or [1] * rank)
        self.dilations, self.pads = tuple(dilations or [1] * rank), tuple(pads or [0] * 2 * rank)
        if auto_pad.startswith("SAME"):
            totals = [
                max((-(-size // stride) - 1) * stride + (kernel - 1) * dilation + 1 - size, 0)
                for size, kernel, stride, dilation in zip(
                    x.shape[2:], self.kernel, self.strides, self.dilations, strict=True
                )
            ]
            less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
            self.pads = (*less, *more) if auto_pad == "SAME_UPPER" else (*more, *less)
        self.before, self.none = self.pads[:rank], (0,) * rank
        self.is_even = self.before == self.pads[rank:]
        self.suits_a_pool = self.is_even and all(map(operator.le, self.before, (size // 2 for size in self.kernel)))

    def function(self, name: str) -> Any:
        return getattr(functional, f"{name}{len(self.kernel)}d")


def conv(x: Value, w: Value, b: Value = None, *, group: int = 1, kernel_shape: Any = None, **settings: Any) -> Value:
    window = _Window(x, kernel_shape or w.shape[2:], **settings)
    x, padding = (x, window.before) if window.is_even else (padded(x, window.pads), window.none)
    return call(window.function("conv"), x, w, b, window.strides, padding, window.dilations, group)


def conv_transpose(
    x: Value,
    w: Value,
    b: Value = None,
    *,
    auto_pad: str = "NOTSET",
    group: int = 1,
    kernel_shape: Any = None,
    output_padding: Any = 0,
    **settings: Any,
) -> Value:
    window = _Window(x, kernel_shape or w.shape[2:], **settings)
    only(auto_pad=(auto_pad, "NOTSET", "VALID"), pads=(window.pads, window.before * 2))
    function = window.function("conv_transpose")
    return call(function, x, w, b, window.strides, window.before, output_padding, group, window.dilations)


def max_pool(x: Value, *, ceil_mode: int = 0, storage_order: int = 0, **settings: Any) -> Value:
    """`storage_order` concerns only the indices, which this does not give."""
    window = _Window(x, **settings)
    padding = window.before
    if not window.suits_a_pool:
        only(ceil_mode=(ceil_mode, 0))
        x, padding = padded(x, window.pads, value=-math.inf), window.none
    function = window.function("max_pool")
    return call(function, x, window.kernel, window.strides, padding, window.dilations, bool(ceil_mode))


def average_pool(x: Value, *, ceil_mode: int = 0, count_include_pad: int = 0, **settings: Any) -> Value:
    window = _Window(x, **settings)
    only(dilations=(max(window.dilations), 1))
    if not window.suits_a_pool:
        raise UnsupportedError(f"pads is {list(window.pads)}")
    function = window.function("avg_pool")
    return call(function, x, window.kernel, window.strides, window.before, bool(ceil_mode), bool(count_include_pad))


def gemm(a: Value, b: Value, c: Value = None, *, alpha: float = 1, beta: float = 1, **turns: int) -> Value:
    only(attributes=(turns.keys() - {"transA", "transB"}, set()))
    a, b = (idioms.permute(x, (1, 0)) if turns.get(name) else x for x, name in ((a, "transA"), (b, "transB")))
    product = idioms.matmul(a, b)
    product = product if alpha == 1 else call(torch.mul, product, alpha)
    return product if c is None else idioms.arithmetic(torch.add, product, c if beta == 1 else call(torch.mul, c, beta))


def batch_norm(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Value:
    only(spatial=(spatial, 1), training_mode=(training_mode, 0))
    return call(functional.batch_norm, x, mean, variance, scale, bias, False, momentum, epsilon)


def instance_norm(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    return call(functional.group_norm, x, x.shape[1], scale, bias, epsilon)


def layer_norm(
    x: Value, scale: Value, bias: Value = None, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    only(stash_type=(stash_type, 1))
    return call(functional.layer_norm, x, x.shape[axis:], scale, bias, epsilon)


def rms_norm(x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Value:
    only(stash_type=(stash_type, 1))
    return call(functional.rms_norm, x, x.shape[axis:], scale, epsilon)


def softmax(x: Value, *, opset: int, axis: int | None = None) -> Value:
    axis = ((-1 if opset >= 13 else 1) if axis is None else axis) % x.ndim
    if opset >= 13 or axis == x.ndim - 1:
        return call(torch.softmax, x, axis)
    return call(torch.reshape, call(torch.softmax, call(torch.flatten, x, axis), axis), x.shape)


def attention(
    q: Value,
    k: Value,
    v: Value,
    mask: Value = None,
    *,
    is_causal: int = 0,
    kv_num_heads: int = 0,
    q_num_heads: int = 0,
    scale: float | None = None,
) -> Value:
    is_joined = q.ndim == 3
    if is_joined:
        q, k, v = (
            idioms.permute(call(torch.reshape, x, (*x.shape[:2], heads, -1)), (0, 2, 1, 3))
            for x, heads in ((q, q_num_heads), (k, kv_num_heads), (v, kv_num_heads))
        )
    if mask is not None:
        only(is_causal=(is_causal, 0), mask_length=(mask.shape[-1], k.shape[2]))
    settings = {"is_causal": bool(is_causal), "scale": scale, "enable_gqa": q.shape[1] != k.shape[1]}
    y = call(functional.scaled_dot_product_attention, q, k, v, mask, **settings)
    return call(torch.flatten, idioms.permute(y, (0, 2, 1, 3)), 2) if is_joined else y


def resize(
    x: Value,
    roi: Value = None,
    scales: Value = None,
    sizes: Value = None,
    *,
    opset: int,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    **others: Any,
) -> Value:
    """`roi` and `cubic_coeff_a` belong to modes that are refused."""
    usual = {"antialias": 0, "exclude_outside": 0, "extrapolation_value": 0, "keep_aspect_ratio_policy": "stretch"}
    only(**{name: (value, usual.get(name)) for name, value in others.items()})
    only(opset=(opset, max(opset, 11)), mode=(mode, "nearest", "linear"), rank=(x.ndim, 3, 4, 5))
    target = numbers(sizes) if sizes is not None else list(map(operator.mul, x.shape, numbers(scales)))
    if target != list(map(int, target)) or tuple(target[:2]) != x.shape[:2]:
        raise UnsupportedError(f"it scales {list(x.shape)} to {target}")
    size, coordinates = list(map(int, target[2:])), coordinate_transformation_mode
    if mode == "nearest":
        only(coordinate_transformation_mode=(coordinates, "asymmetric"), nearest_mode=(nearest_mode, "floor"))
        return call(functional.interpolate, x, size)
    centred = ["half_pixel", "pytorch_half_pixel"][: 1 if 1 in size else 2]
    only(coordinate_transformation_mode=(coordinates, "align_corners", *centred))
    mode = ("linear", "bilinear", "trilinear")[x.ndim - 3]
    return call(functional.interpolate, x, size, mode=mode, align_corners=coordinates == "align_corners")
