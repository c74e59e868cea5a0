"""What says how accuracy is measured. A suite's keys and the command's flags both come from here."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from mxflow._bench.values import parse_fraction
from mxflow._console import parse_choice, parse_count

MATCHINGS = ("name", "number", "order")
ORIENTATIONS = ("upright", "stored")

# Average precision sums over all recalls, and the last of them come from boxes that nobody would draw.
MIN_SCORE = 0.001


@dataclass(frozen=True)
class Settings:
    test_set: Path
    test_pictures: Path | None = None
    labels: Path | None = None
    match: str | None = None
    limit: int | None = None
    orientation: str | None = None
    skip_unreadable: bool = False
    decoder: str | None = None
    min_score: float | None = None
    max_overlap: float | None = None
    max_boxes: int | None = None
    max_drop: float | None = None
    is_in_suite: bool = False

    @classmethod
    def of(cls, given: Any) -> Self:
        """From the attributes that are named as its fields."""
        return cls(**{field.name: getattr(given, field.name) for field in fields(cls) if field.name != "is_in_suite"})

    def has(self, name: str) -> bool:
        return getattr(self, name) is not None

    @property
    def task(self) -> str:
        return "classify" if self.test_set.is_dir() else "detect"

    def spell(self, name: str, value: str = "") -> str:
        """A setting, as the user would write it."""
        if self.is_in_suite:
            return f"'{name}: {value}'" if value else f"'{name}'"
        return f"--{name.replace('_', '-')} {value}".strip()


class Value(NamedTuple):
    parse: Callable[[str], Any]
    metavar: str
    help: str


VALUES = {
    "match": Value(
        lambda text: parse_choice(text, MATCHINGS, "matching"),
        "HOW",
        "finds the model's classes by name, number or order (default: the one that fits)",
    ),
    "limit": Value(parse_count, "N", "takes so many pictures, spread evenly"),
    "orientation": Value(
        lambda text: parse_choice(text, ORIENTATIONS, "orientation"),
        "HOW",
        "upright by EXIF, or as stored (default: upright, or as a COCO file's sizes tell)",
    ),
    "decoder": Value(str, "NAME", "as for mxcc"),
    "min_score": Value(parse_fraction, "S", f"as for mxcc (default: {MIN_SCORE})"),
    "max_overlap": Value(parse_fraction, "IOU", "as for mxcc"),
    "max_boxes": Value(parse_count, "N", "as for mxcc"),
    "max_drop": Value(parse_fraction, "X", "fails a row that loses more top-1 or mAP; 1% is one point"),
}
FOR_DETECTORS = ("test_pictures", "decoder", "min_score", "max_overlap", "max_boxes")
FOR_COMPILING = ("labels", "decoder", "min_score", "max_overlap", "max_boxes")
