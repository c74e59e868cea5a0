"""What a run tells of each frame, and of each source."""

from dataclasses import dataclass, field

from mxflow._elements import Array


@dataclass(frozen=True, eq=False)
class Result:
    source: int  # Its place among the sources.
    frame: int  # From 0. Dropped frames count too.
    time: float  # Seconds since the source's first frame.
    clock: float | None  # When a live source's frame arrived, as time.time() tells it.
    picture: Array = field(repr=False)  # uint8 [height, width, 3], RGB, as a player shows it, with nothing drawn.
    boxes: Array | None  # Left, top, right and bottom, in the picture's pixels. A classifier has none.
    scores: Array
    classes: Array
    labels: list[str]  # A class that has no label is spelt as its number.


@dataclass
class Tally:
    name: str  # Without secrets.
    total: int | None = None  # The frames that a file says it has.
    frames: int = 0
    dropped: int = 0
    damaged: int = 0
    reconnections: int = 0
    error: Exception | None = None  # What ended the source early.
