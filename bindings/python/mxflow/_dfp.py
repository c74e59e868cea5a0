"""Compiled programs."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from mxflow._errors import InvalidError
from mxflow._files import PathLike, check_may_overwrite, write_whole
from mxflow._model import Model, describe
from mxflow._native import core

Bytes: TypeAlias = bytes | bytearray | memoryview


@dataclass(frozen=True)
class Estimate:
    """From the accelerator's timing model. Nothing here is measured."""

    chips: int
    fps: float
    latency_ms: float
    bottleneck: str


class Dfp:
    """A verified Dataflow Program, from a file or from its bytes. It is immutable, and its users share its weights."""

    def __init__(self, source: PathLike | Bytes) -> None:
        self._sources: list[str] = []  # The files that it was compiled from.
        self._contents: bytes | int  # The bytes, or the open file, which may since have lost its name.
        if isinstance(source, bytes | bytearray | memoryview):
            self._contents = bytes(source)
            self._program = core.Program.borrow(self._contents)
        else:
            self._contents = os.open(source, os.O_RDONLY | os.O_NONBLOCK)
            weakref.finalize(self, os.close, self._contents)
            self._stamp = _stamp_of(self._contents)
            self._program = core.Program.load(os.fsencode(source))

    @property
    def models(self) -> list[Model]:
        """Empty for a DFP from MemryX's compiler, which mxflow cannot look into."""
        return [describe(model) for model in self._program.models()]

    def estimate(self, model_idx: int = 0) -> Estimate | None:
        """None if that model is not mapped onto the accelerator."""
        if model_idx < 0:
            raise InvalidError(f"there is no model {model_idx}")
        found = self._program.estimate(model_idx)
        return Estimate(*found) if found else None

    def write(self, path: PathLike) -> None:
        """Writes the file whole or not at all. As with mxcc, it replaces only a DFP or text, and no source."""
        check_may_overwrite(path, next(self._blocks(), b""), self._sources)
        write_whole(path, self._blocks())

    def __bytes__(self) -> bytes:
        return b"".join(self._blocks())

    def __reduce__(self) -> tuple[type[Dfp], tuple[bytes]]:
        return Dfp, (bytes(self),)

    def _blocks(self) -> Iterator[bytes]:
        if isinstance(self._contents, bytes):
            yield self._contents
            return
        offset = 0
        while block := os.pread(self._contents, 1 << 22, offset):
            offset += len(block)
            yield block
        if _stamp_of(self._contents) != self._stamp:
            raise InvalidError("the DFP's file was overwritten after it was opened")


def _stamp_of(descriptor: int) -> tuple[int, int]:
    status = os.fstat(descriptor)
    return status.st_size, status.st_mtime_ns


DfpLike: TypeAlias = Dfp | PathLike | Bytes


def as_dfp(dfp: DfpLike) -> Dfp:
    return dfp if isinstance(dfp, Dfp) else Dfp(dfp)


def take_dfp(descriptor: int) -> Dfp:
    """From an open file, which it closes. That may have lost its name."""
    try:
        return Dfp(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def is_dfp(head: bytes) -> bool:
    """By its first 12 bytes: mxflow's identifier, or a version of MemryX's format."""
    return head[8:12] == b"MXDF" or (len(head) >= 8 and int.from_bytes(head[:8], "little") in (5, 6))
