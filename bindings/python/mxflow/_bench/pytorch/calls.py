"""A model as calls of PyTorch's functions, with known shapes. What follows from constants is computed at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch

from mxflow._errors import UnsupportedError

Value: TypeAlias = Any  # A Call, or a constant: a tensor or a number.


@dataclass(eq=False, repr=False)
class Call:
    function: Callable[..., Any] | None  # None for an input of the model.
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    result: Any  # On the meta device, so with a shape and a type but no elements.

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.result.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> Any:
        return self.result.dtype

    def operands(self) -> Iterator["Call"]:
        return _calls_in([*self.arguments, *self.keywords.values()])


def call(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Value:
    made = Call(function, arguments, keywords, None)
    if not any(made.operands()):
        return function(*arguments, **keywords)
    made.result = function(*_on_meta(arguments), **{name: _on_meta(value) for name, value in keywords.items()})
    return made


def integers(value: Value) -> list[int]:
    return [int(number) for number in numbers(value)]


def numbers(value: Value) -> list[Any]:
    """Of an attribute, or of an operand that PyTorch takes as plain numbers."""
    if isinstance(value, Call):
        raise UnsupportedError("one of its sizes or settings depends on the values of the model's inputs")
    return list(value.reshape(-1).tolist() if is_tensor(value) else value if isinstance(value, list) else [value])


def is_tensor(value: Value) -> bool:
    return isinstance(value, torch.Tensor)


def _calls_in(values: Sequence[Any]) -> Iterator[Call]:
    for value in values:
        if isinstance(value, Call):
            yield value
        elif isinstance(value, list | tuple):
            yield from _calls_in(value)


def _on_meta(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_on_meta, value))
    return value.result if isinstance(value, Call) else value.to("meta") if is_tensor(value) else value
