"""A test set, and the check of all its pictures before any model runs."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from mxflow._bench import machine
from mxflow._bench.accuracy import pictures
from mxflow._bench.accuracy.pictures import Header
from mxflow._bench.accuracy.settings import Settings
from mxflow._bench.faults import FaultsError, listed, some_of
from mxflow._console import Progress, spell
from mxflow._errors import InvalidError

_AT_ONCE = 256


class Category(NamedTuple):
    name: str
    number: int | None  # A COCO file's id, or a folder's name as a number.
    is_used: bool  # Whether it has a picture or a box.


class Box(NamedTuple):
    category: int  # An index into the set's categories.
    place: tuple[float, float, float, float]  # Left, top, width and height.
    area: float
    is_crowd: bool


class Sample(NamedTuple):
    path: Path
    category: int | None = None  # Of the whole picture.
    boxes: tuple[Box, ...] = ()
    size: tuple[int, int] | None = None  # The width and height that its boxes are for.
    pixels: int = 0


@dataclass(frozen=True)
class Labelled:
    categories: list[Category]  # In the order that training gives them.
    samples: list[Sample]
    findings: list[str]
    is_upright: bool = True
    unreadable: list[Path] = field(default_factory=list)


def survey(labelled: Labelled, settings: Settings, bar: Progress) -> Labelled:
    """Keeps the pictures that will be run, and settles how they are turned."""
    samples, findings = labelled.samples, list(labelled.findings)
    if settings.limit and settings.limit < len(samples):
        findings.append(f"Only {settings.limit} of the {len(samples)} pictures are taken, spread evenly.")
        samples = [samples[(2 * index + 1) * len(samples) // (2 * settings.limit)] for index in range(settings.limit)]
    found = list(zip(samples, _inspect(samples, bar), strict=True))
    sound = [(sample, header) for sample, header in found if isinstance(header, Header)]
    unreadable = {sample.path: fault for sample, fault in found if isinstance(fault, str)}
    if unreadable and not (sound and settings.skip_unreadable):
        advice = f"; {settings.spell('skip_unreadable', 'yes' * settings.is_in_suite)} leaves them out" * bool(sound)
        raise FaultsError(
            listed(list(unreadable.values()), f"{len(unreadable)} of {len(found)} are unreadable{advice}")
        )
    if unreadable:
        findings.append(f"Pictures that cannot be read are left out: {some_of(list(unreadable))}.")
    turned = [(sample, header) for sample, header in sound if header.orientation != 1]
    is_upright = _is_upright(turned, settings)
    if turned:
        how = "turned upright" if is_upright else "taken as they are stored"
        findings.append(f"Pictures with an EXIF orientation, {len(turned)} in all, are {how}.")
    _require_sizes(sound, is_upright)
    samples = [sample._replace(pixels=header.size[0] * header.size[1]) for sample, header in sound]
    if settings.task == "detect" and (bare := sum(not sample.boxes for sample in samples)):
        findings.append(f"Pictures without annotations, {bare} of {len(samples)}, count: a box on one is a false one.")
    return replace(labelled, samples=samples, findings=findings, is_upright=is_upright, unreadable=list(unreadable))


def _inspect(samples: list[Sample], bar: Progress) -> list[Header | str]:
    library = pictures.pillow()

    def one(sample: Sample) -> Header | str:
        try:
            return pictures.inspect(sample.path, library)
        except InvalidError as error:
            return str(error)

    headers: list[Header | str] = []
    bar.say("checking pictures")
    with ThreadPoolExecutor(machine.cores()) as pool:
        for start in range(0, len(samples), _AT_ONCE):
            bar.show(start, len(samples))
            headers += pool.map(one, samples[start : start + _AT_ONCE])
    return headers


def _is_upright(turned: list[tuple[Sample, Header]], settings: Settings) -> bool:
    """Some labelling tools heed EXIF and some do not. A quarter turn swaps the sizes, and so tells which."""
    if settings.orientation or settings.task == "classify":
        return settings.orientation != "stored"
    votes = Counter(
        sample.size == header.upright_size
        for sample, header in turned
        if header.size != header.upright_size and sample.size in (header.size, header.upright_size)
    )
    doubtful = [sample.path for sample, _ in turned if sample.boxes]
    if doubtful and not votes:
        raise InvalidError(
            f"EXIF turns {some_of(doubtful)}, and nothing tells whether the boxes were drawn before or after that; "
            f"add {settings.spell('orientation', 'upright')} or {settings.spell('orientation', 'stored')}"
        )
    return votes[True] >= votes[False]


def _require_sizes(sound: list[tuple[Sample, Header]], is_upright: bool) -> None:
    faults = []
    for sample, header in sound:
        size = header.upright_size if is_upright else header.size
        if sample.size not in (None, size):
            how = "" if header.orientation == 1 else " upright" if is_upright else " as stored"
            faults.append(f"{str(sample.path)!r} is {spell(size)}{how}, but its labels are for {spell(sample.size)}")
    if faults:
        raise FaultsError(listed(faults, "the boxes of a picture that was resized or turned would not fit it"))
