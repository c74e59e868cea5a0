"""A volume, together with what its file says about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np

from mxflow._dense.scale import Scales
from mxflow._elements import Array
from mxflow._errors import InvalidError

Sizes: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[slice, ...]

# An axis has a letter: one of these, UNNAMED, or any other for a kind that mxflow has no use for, such as an angle.
LETTERS = "TCZYX"
SPACE = "ZYX"
UNNAMED = "?"

_WORDS = {"time": "T", "frame": "T", "channel": "C", "band": "C", "depth": "Z", "height": "Y", "width": "X"}


class Volume(Protocol):
    @property
    def shape(self) -> Sizes: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, box: Box, /) -> Any: ...


class Target(Protocol):
    """It is written a tile at a time."""

    def __setitem__(self, box: Box, values: Array, /) -> None: ...


@dataclass(frozen=True)
class Image:
    voxels: Volume
    letters: str
    scales: Scales = field(default_factory=Scales)
    channel_names: Sequence[str] = ()
    doubt: str = ""  # Why the letters cannot be trusted, so that the user must give them.
    files: Sequence[Path] = ()  # Those that hold voxels, besides the one that was named.


@dataclass(frozen=True)
class Header:
    """All that an output says, but its voxels. A chunk is a tile's output."""

    shape: Sizes
    chunk: Sizes
    dtype: np.dtype[Any]
    letters: str
    scales: Scales

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def size_of(self, letter: str) -> int:
        return self.shape[self.letters.index(letter)] if letter in self.letters else 1

    def chunk_at(self, box: Box) -> Sizes:
        return tuple(part.start // size for part, size in zip(box, self.chunk, strict=True))


def letter_of(label: Any) -> str:
    """That of an axis' name, such as "z" or "channels"."""
    word = (label.decode(errors="replace") if isinstance(label, bytes) else str(label)).strip().lower()
    if len(word) == 1 and word.upper() in LETTERS:
        return word.upper()
    return _WORDS.get(word.removesuffix("s"), UNNAMED)


def choose(wanted: int | str, names: Sequence[str], kind: str, owner: str) -> int:
    """The index of a series or channel, which is given by its number or its name."""
    text = str(wanted).strip()
    found = [int(text)] if text.isdecimal() else [index for index, name in enumerate(names) if name == text]
    if len(found) == 1 and found[0] < len(names):
        return found[0]
    raise InvalidError(f"{owner} has {'more than one' if found[1:] else 'no'} {kind} {text!r}; it has {listing(names)}")


def listing(names: Sequence[str]) -> str:
    """What there is to choose from."""
    if not any(names):
        return f"0 to {len(names) - 1}" if names[1:] else "only 0"
    shown = [f"{index} ({name!r})" if name else str(index) for index, name in enumerate(names[:12])]
    return ", ".join(shown) + (f" and so on to {len(names) - 1}" if names[12:] else "")
