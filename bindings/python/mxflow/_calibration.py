"""How samples become a model's inputs, and what int8 takes from them."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from mxflow._files import PathLike


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """As mxrun's flags of these names. None leaves a flag out."""

    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    bgr: bool = False
    resize: str | None = None

    def _flags(self) -> list[str]:
        flags = ["--bgr"] if self.bgr else []
        for name, value in (("mean", self.mean), ("std", self.std)):
            if value is not None:
                numbers = np.ravel(value).tolist()
                flags.append(f"--{name}={','.join(str(number) for number in numbers)}")
        return flags if self.resize is None else [*flags, f"--resize={self.resize}"]


@dataclass(frozen=True)
class Calibration(Preprocessing):
    """A folder of pictures, .npy or .npz files, with mxcc's flags for calibration."""

    folder: PathLike
    _: KW_ONLY
    method: str | None = None
    max_error: float | None = None

    def _flags(self) -> list[str]:
        named = {"calibration": os.fspath(self.folder), "calibration-method": self.method, "max-error": self.max_error}
        return super()._flags() + [f"--{name}={value}" for name, value in named.items() if value is not None]
