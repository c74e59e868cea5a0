"""Values that flags and a suite's keys spell alike."""

import re
from collections.abc import Callable
from typing import TypeVar

from mxflow._compiler import PRECISIONS
from mxflow._console import parse_choice, parse_number, parse_share

T = TypeVar("T")


def parse_list(text: str, parse: Callable[[str], T]) -> list[T]:
    """Commas or spaces part the values."""
    if re.search(r"\d,0\d", text):
        raise ValueError(f"{text!r} has a comma inside a number; commas part the values of a list")
    return [parse(part) for part in re.split(r"\s*,\s*|\s+", text.strip().strip("[]()").strip().removesuffix(","))]


def parse_channels(text: str) -> tuple[float, ...]:
    values = parse_list(text, parse_number)
    if len(values) not in (1, 3):
        raise ValueError(f"{text!r} is {len(values)} numbers, not one or three; decimals take a point")
    return tuple(values)


def parse_fraction(text: str) -> float:
    """A share below the whole, since a bare 1 or 2 is more likely meant in percent."""
    if (share := parse_share(text)) >= 1:
        raise ValueError(f"{text!r} is {share:.0%}; write a share below 100%, such as 0.02 or 2%")
    return share


def parse_precision(text: str) -> str:
    return parse_choice(text, PRECISIONS, "precision")
