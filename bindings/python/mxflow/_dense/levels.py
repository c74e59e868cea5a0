"""How a volume's voxels become the numbers that a model sees."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mxflow._calibration import Preprocessing, refuse_fractions
from mxflow._dense.network import Network
from mxflow._elements import Array
from mxflow._errors import InvalidError
from mxflow._model import Model

_FULL_SCALE = {"uint8": 255, "uint16": 65535}
# As in mxrun: what counts as the stored mean, in 255 levels, and as the stored deviation.
_MEAN_SLACK, _STD_SLACK = 0.5, 0.01


@dataclass(frozen=True)
class Levels:
    """The model sees (voxel - mean) / std. Each has one value, or one for each channel."""

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    reverses_channels: bool = False

    @classmethod
    def of(
        cls,
        model: Model,
        voxels: np.dtype[Any],
        mean: float | None,
        std: float | None,
        pixel_range: tuple[int, int] | None,
    ) -> Self:
        """Voxels of uint8 and uint16 count as a picture's, for which the DFP may keep a preprocessing."""
        if std == 0 or not math.isfinite((mean or 0) + (std or 0)):
            raise InvalidError("mean and std must be finite, and std not 0")
        full = _FULL_SCALE.get(voxels.name)
        stored = (model.preprocessing if full else None) or Preprocessing()
        wanted = model.inputs[0].dtype
        if "float" not in wanted.name:
            if voxels.name != wanted.name or mean or std is not None or pixel_range is not None:
                raise InvalidError(f"the model takes {wanted} as it is, with no mean or std; the volume is {voxels}")
            return cls(reverses_channels=stored.bgr)
        unit = _unit_of(voxels, mean, std, pixel_range)
        given_mean = (mean or 0) * unit
        given_std = std * unit if std is not None else unit if pixel_range else full or 1
        if full is None or stored.mean is None or stored.std is None:
            return cls((float(given_mean),), (float(given_std),))
        means, stds = (np.ravel(values) * full / 255 for values in (stored.mean, stored.std))
        if ((mean is not None or pixel_range) and not np.allclose(means, given_mean, 0, _MEAN_SLACK * full / 255)) or (
            (std is not None or pixel_range) and not np.allclose(stds, given_std, _STD_SLACK, 0)
        ):
            raise InvalidError(
                f"the program was compiled for a mean of {_spelt(means)} and a std of {_spelt(stds)} on {voxels} "
                "voxels; leave out mean, std and the range, or compile it again with yours"
            )
        return cls(tuple(means.tolist()), tuple(stds.tolist()), stored.bgr)

    def apply(self, tile: Array, network: Network, dtype: np.dtype[Any]) -> Array:
        channels = [axis for axis in range(tile.ndim) if axis not in network.input_axes]
        if self.reverses_channels:
            tile = np.flip(tile, tuple(channels))
        if "float" not in dtype.name:
            return tile
        values = tile.astype(np.result_type(tile.dtype, np.float32))
        along = [-1 if axis in channels[:1] else 1 for axis in range(tile.ndim)]
        values -= np.array(self.mean, values.dtype).reshape(along)
        values /= np.array(self.std, values.dtype).reshape(along)
        return values.astype(dtype, copy=False)


def _unit_of(voxels: np.dtype[Any], mean: float | None, std: float | None, pixel_range: tuple[int, int] | None) -> int:
    """What a mean or std of 1 stands for."""
    full = _FULL_SCALE.get(voxels.name)
    if pixel_range is None:
        if full:
            refuse_fractions(mean, std, "--pixel-range {}..{}", full)
        return 1
    if full is None:
        raise InvalidError(f"a pixel range is for uint8 and uint16 voxels, and the volume is {voxels}")
    if tuple(pixel_range) not in ((0, 1), (0, full)):
        raise InvalidError(f"the pixel range of {voxels} voxels is 0..1 or 0..{full}")
    return full // pixel_range[1]


def _spelt(values: Array) -> str:
    return ",".join(f"{value:g}" for value in values)
