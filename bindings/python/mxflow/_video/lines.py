"""Results as JSON, a line for each frame."""

import errno
import json
import math
import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from mxflow._files import PathLike, check_may_overwrite
from mxflow._video.destinations import blaming, require_folder, writing
from mxflow._video.results import Result, Tally


def _rounded(number: float, digits: int) -> float | None:
    return round(number, digits) if math.isfinite(number) else None


def line_of(result: Result, tally: Tally) -> bytes:
    found: list[dict[str, Any]] = [
        {"class": number, "label": label, "score": _rounded(score, 4)}
        for number, label, score in zip(result.classes.tolist(), result.labels, result.scores.tolist(), strict=True)
    ]
    if result.boxes is not None:
        for entry, box in zip(found, result.boxes.tolist(), strict=True):
            entry["box"] = [_rounded(side, 2) for side in box]
    height, width, _ = result.picture.shape
    name = os.fsencode(tally.name).decode(errors="replace")
    line = {"source": result.source, "name": name, "frame": result.frame, "time": round(result.time, 6)}
    if result.clock is not None:
        line |= {"clock": round(result.clock, 3), "dropped": result.frame - tally.frames}
    line |= {"width": width, "height": height, "found": found}
    return json.dumps(line).encode() + b"\n"


def _standard_stream(path: Path) -> int | None:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


class Lines:
    """All sources' writers share it. The name "-" is standard output."""

    def __init__(self, path: PathLike, inputs: Sequence[PathLike], grows: bool) -> None:
        self._path = Path(path)
        self._grows = grows
        self._descriptor = 1 if os.fspath(path) == "-" else _standard_stream(self._path)
        self._is_plain = self._descriptor is None and (self._path.is_file() or not self._path.exists())
        if self._descriptor is None and self._path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
        if self._is_plain:
            require_folder(self._path)
        if os.fspath(path) != "-":
            check_may_overwrite(path, b"{}\n", inputs)
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._file: BinaryIO | None = None
        self._has_failed = False

    def write(self, result: Result, tally: Tally) -> None:
        line = memoryview(line_of(result, tally))
        with self._lock, blaming("standard output" if self._descriptor == 1 else self._path):
            if self._has_failed:
                return
            try:
                self._file = self._file or self._open()
                while line:
                    line = line[self._file.write(line) :]
            except BaseException:
                self._has_failed = True
                with self._stack:
                    raise

    def close(self) -> None:
        with self._lock, blaming(self._path):
            self._stack.close()

    def _open(self) -> BinaryIO:
        if self._is_plain:
            return self._stack.enter_context(writing(self._path, self._grows))
        if self._descriptor is None:
            return self._stack.enter_context(self._path.open("wb", buffering=0))
        return self._stack.enter_context(os.fdopen(self._descriptor, "wb", buffering=0, closefd=False))
