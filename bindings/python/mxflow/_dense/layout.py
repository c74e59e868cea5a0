"""Matching a volume's axes and channels to a model's."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from mxflow._console import spell
from mxflow._dense.image import LETTERS, SPACE, UNNAMED, Box, Image, Sizes, Volume, choose, listing
from mxflow._dense.network import Network
from mxflow._dense.scale import Scales
from mxflow._elements import Array
from mxflow._errors import InvalidError

Channel: TypeAlias = int | str | Iterable[int | str]

_ADVICE = "give --axes a letter of T, C, Z, Y and X for each axis"


@dataclass(frozen=True)
class Layout:
    """A volume seen as frames that are each laid out as the model's input: the frames' axes, then the model's."""

    shape: Sizes
    sources: tuple[int | None, ...]  # The volume's axis for each of those. It has a size of 1 on any other.
    frames: str  # The letters of the axes along which the model runs once for each index.
    spatial: str  # Those of the model's spatial axes.
    scales: Scales
    channel_axis: int | None  # The volume's.
    channel_runs: tuple[slice, ...]  # The channels to read, unless it is all.

    @classmethod
    def of(cls, image: Image, network: Network, axes: str | None, channel: Channel | None) -> Self:
        shape = list(image.voxels.shape)
        if axes is None and image.doubt:
            raise InvalidError(image.doubt)
        named = image.letters if axes is None else _given_letters(axes, tuple(shape))
        subject = f"the volume is {spell(shape) or 'a single number'}"
        if named.strip(UNNAMED):
            subject += f" with the axes {named}"
        channels = [] if channel is None else _chosen_channels(image, named, channel, subject)
        if channels and "C" in named:
            shape[named.index("C")] = len(channels)
        letters = _complete(named, tuple(shape), network, subject)
        spatial = _spatial_letters(letters, len(network.field), subject)
        slots = _slots(network, spatial)
        sizes = dict(zip(letters, shape, strict=True))
        frames = "".join(letter for letter in "TZ" if letter not in spatial and sizes.get(letter, 1) != 1)
        wanted = {"C": 1} | dict(zip(slots, network.input_shape, strict=True))
        for letter, size in wanted.items():
            if letter not in spatial and size not in (None, sizes.get(letter, 1)):
                if letter != "C" or (letter in letters and letter not in named):
                    raise _misfit(network, subject)
                raise _channel_misfit(image, sizes.get("C", 1), size or 1, bool(channels), subject)
        for axis, letter in enumerate(letters):
            if shape[axis] != 1 and (letter not in frames + slots or letters.index(letter) != axis):
                raise InvalidError(f"{subject}, and the model has no place for its axis {letter}; {_ADVICE}")
        if 0 in shape:
            raise InvalidError(f"{subject}, so it is empty")
        return cls(
            tuple(sizes.get(letter, 1) for letter in frames + slots),
            tuple(letters.rindex(letter) if letter in letters else None for letter in frames + slots),
            frames,
            spatial,
            _renamed_scales(image, letters),
            letters.index("C") if "C" in letters else None,
            _runs(channels) if "C" in letters else (),
        )

    def read(self, volume: Volume, box: Box) -> Array:
        """The box, which must span the channels, and the result both have the layout's axes."""
        parts = dict(zip(self.sources, box, strict=True))
        stored = [parts.get(axis, slice(0, 1)) for axis in range(len(volume.shape))]
        if self.channel_runs and (axis := self.channel_axis) is not None:
            runs = [np.asarray(volume[(*stored[:axis], run, *stored[axis + 1 :])]) for run in self.channel_runs]
            block = np.concatenate(runs, axis)
        else:
            block = np.asarray(volume[tuple(stored)])
        kept = [source for source in self.sources if source is not None]
        return np.moveaxis(block, kept, range(len(kept))).reshape([part.stop - part.start for part in box])


def _given_letters(axes: str, shape: Sizes) -> str:
    """They may leave out the axes of size 1. S is what TIFF's tools call the colours."""
    letters = axes.strip().upper().replace("S", "C")
    if not set(letters) <= set(LETTERS) or len(set(letters)) != len(letters):
        raise InvalidError(f"the axes {axes!r} must be letters of T, C, Z, Y and X, each at most once")
    if len(letters) == len(shape):
        return letters
    if len(letters) != len(shape) - shape.count(1):
        raise InvalidError(f"the volume is {spell(shape)}, but the axes {axes!r} are {len(letters)}; {_ADVICE}")
    rest = iter(letters)
    return "".join("1" if size == 1 else next(rest) for size in shape)


def _chosen_channels(image: Image, letters: str, channel: Channel, subject: str) -> list[int]:
    shape = image.voxels.shape
    if "C" not in letters and UNNAMED in letters:
        raise InvalidError(f"{subject}, and does not say which axis holds the channels; {_ADVICE}")
    names = _channel_names(image, shape[letters.index("C")] if "C" in letters else 1)
    if isinstance(channel, str):
        channel = [channel] if channel in names else channel.split(",")
    wanted = list(channel) if isinstance(channel, Iterable) else [channel]
    if not wanted or ("C" not in letters and wanted[1:]):
        raise InvalidError(f"{subject}, so {len(wanted)} channels cannot be chosen")
    return [choose(each, names, "channel", "the volume") for each in wanted]


def _channel_names(image: Image, count: int) -> list[str]:
    return list(image.channel_names) if len(image.channel_names) == count else [""] * count


def _runs(channels: list[int]) -> tuple[slice, ...]:
    """Neighbours are read at once, since they often share their chunks."""
    runs: list[slice] = []
    for channel in channels:
        start = runs.pop().start if runs and runs[-1].stop == channel else channel
        runs.append(slice(start, channel + 1))
    return tuple(runs)


def _slots(network: Network, spatial: str) -> str:
    """A letter for each axis of the model's input. Any beside the spatial ones and the channels get small letters."""
    letters = dict(zip(network.input_axes, spatial, strict=True))
    others = [axis for axis in range(len(network.input_shape)) if axis not in letters]
    letters.update(
        zip(sorted(others, key=lambda axis: network.input_shape[axis] == 1), "Cabcdefghijklmn", strict=False)
    )
    return "".join(letters[axis] for axis in sorted(letters))


def _complete(letters: str, shape: Sizes, network: Network, subject: str) -> str:
    """Unnamed axes are those that the model still lacks, in its order. A single channel may be left out."""
    lacking = [slot for slot in _slots(network, SPACE[-len(network.field) :]) if slot not in letters]
    unnamed = [axis for axis, letter in enumerate(letters) if letter == UNNAMED]
    surplus = [axis for axis in unnamed if shape[axis] == 1][: max(len(unnamed) - len(lacking), 0)]
    unnamed = [axis for axis in unnamed if axis not in surplus]
    if len(unnamed) != len(lacking):
        lacking = [slot for slot in lacking if slot in SPACE]
    if (unnamed or not letters) and len(unnamed) != len(lacking):
        raise _misfit(network, subject)
    filled = dict(zip(unnamed, lacking, strict=False))
    return "".join(filled.get(axis, letter) for axis, letter in enumerate(letters))


def _spatial_letters(letters: str, count: int, subject: str) -> str:
    present = "".join(letter for letter in SPACE if letter in letters)
    if count == 1 and not present and "T" in letters:  # A signal.
        return "T"
    if len(present) < count:
        raise InvalidError(
            f"{subject}, but the model slides along {SPACE[-count:]}; if the volume's axes are others, {_ADVICE}"
        )
    return present[-count:]


def _misfit(network: Network, subject: str) -> InvalidError:
    wanted = spell(None if axis in network.input_axes else size for axis, size in enumerate(network.input_shape))
    return InvalidError(f"{subject}, but the model takes {wanted}; {_ADVICE}")


def _channel_misfit(image: Image, count: int, wanted: int, is_chosen: bool, subject: str) -> InvalidError:
    problem = f"the model takes {wanted} channel{'s' * (wanted != 1)}"
    if is_chosen:
        return InvalidError(f"{problem}, but --channel gives {count}")
    choice = f"choose from {listing(_channel_names(image, count))} with --channel, or " if count > wanted else ""
    return InvalidError(f"{subject}, but {problem}, not {count}; {choice}if the volume's axes are others, {_ADVICE}")


def _renamed_scales(image: Image, letters: str) -> Scales:
    """A spatial axis that is called by another's letter keeps its voxel size."""
    pairs = zip(image.letters, letters, strict=True)
    return Scales(image.scales | {new: image.scales[old] for old, new in pairs if old in SPACE and new in SPACE})
