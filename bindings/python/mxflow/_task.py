"""What the compiler puts around a network, so that the program takes a picture and gives an answer."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from mxflow._files import PathLike


@dataclass(frozen=True)
class Task:
    """As mxcc's flags of these names. None leaves a setting to the model's metadata, or to its family.

    labels: the classes' names, a file with them, or "coco".
    """

    kind: Literal["detect", "classify"]
    _: KW_ONLY
    labels: Sequence[str] | PathLike | None = None
    top: int | None = None
    min_score: float | None = None
    max_overlap: float | None = None
    max_boxes: int | None = None
    decoder: str | None = None

    @contextlib.contextmanager
    def _flags(self) -> Iterator[list[str]]:
        """They are valid only inside the block."""
        names = ("top", "min_score", "max_overlap", "max_boxes", "decoder")
        flags = [f"--task={self.kind}"]
        flags += [f"--{name.replace('_', '-')}={value}" for name in names if (value := getattr(self, name)) is not None]
        if self.labels is None:
            yield flags
        elif isinstance(self.labels, str | os.PathLike):
            yield [*flags, f"--labels={os.fspath(self.labels)}"]
        else:
            with tempfile.NamedTemporaryFile("w", prefix="mxflow-labels-") as file:
                json.dump(self.labels if isinstance(self.labels, dict) else list(self.labels), file)
                file.flush()
                yield [*flags, f"--labels={file.name}"]
