"""Telling whether frames are lost in the middle of a recording. FFmpeg skips what it cannot parse without a word.

A gap in time proves nothing by itself, since the rate may vary.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import av

from mxflow._errors import InvalidError
from mxflow._video.extent import TRANSPORT_PACKETS
from mxflow._video.segments import Segments

_LONG_STEP = 1.5  # Times the usual one.
_MOST_FRAMING = 256  # Bytes between two packets.
_MARK_REACH = 3  # Packets. A parser hands the mark of a broken counter to one nearby.
_SYNC = b"\x47"
_CHUNK = 4096  # Transport packets.
_HEADER, _SEGMENT, _CLUSTER = 0x1A45DFA3, 0x18538067, 0x1F43B675
_VOID, _CHECKSUM, _TIMESTAMP = 0xEC, 0xBF, 0xE7
_IN_CLUSTER = (_TIMESTAMP, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF, 0x5854)
_IN_SEGMENT = (0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367, _CLUSTER)


def _element(file: BinaryIO, place: int) -> tuple[int, int, int | None] | None:
    """Its id, where its contents start, and their size if that is told. The id is 0 for garbage, and a cut is None."""
    file.seek(place)
    head = file.read(12)
    if len(head) < 12:
        return None
    width = 9 - head[0].bit_length()
    if width > 4 or (length := 9 - head[width].bit_length()) > 8:
        return 0, place, 0
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[width : width + length]) & unknown
    return int.from_bytes(head[:width]), place + width + length, None if size == unknown else size


def _walk_matroska(file: BinaryIO) -> Iterator[float]:
    """Yields the places up to which the file is sound, and infinity if all of it is."""
    place, end, has_frames = 0, math.inf, False
    while place < end and (element := _element(file, place)):
        name, start, size = element
        if name == _SEGMENT and size:
            end = start + size
        if name in (_SEGMENT, _CLUSTER):
            place, has_frames = start, name == _CLUSTER
        elif size is not None and name in (_HEADER, _VOID, _CHECKSUM, *_IN_SEGMENT, *_IN_CLUSTER):
            place = start + size
        elif name and size is not None and not has_frames:
            place = start + size  # Some recorders have headers of their own.
        else:
            return
        yield place
    yield math.inf


def _walk_transport(file: BinaryIO, first: int) -> Iterator[float]:
    """As `_walk_matroska`, from the first frame's place."""
    file.seek(first)
    head = file.read(8 * max(TRANSPORT_PACKETS))
    layouts = [(skip, size) for size in TRANSPORT_PACKETS for skip in (0, 4) if not head[skip::size].strip(_SYNC)]
    for skip, size in layouts[:1]:
        place = file.seek(first + skip)
        while marks := file.read(_CHUNK * size)[::size]:
            rest = marks.lstrip(_SYNC)
            place += (len(marks) - len(rest)) * size
            yield place - skip
            if rest:
                return
    yield math.inf


def _walk(path: Path, form: str, first: int) -> Iterator[float]:
    with path.open("rb") as file:
        yield from _walk_matroska(file) if form == "matroska" else _walk_transport(file, first)


class Holes:
    """`path` is that of a regular file, whose structure is then checked as far as it has been read."""

    def __init__(self, form: str, video: av.VideoStream, path: Path | None, segments: Segments | None) -> None:
        self._format = form.partition(",")[0]
        self._video = video
        self._path = path if self._format in ("matroska", "mpegts") else None
        self._segments = segments
        self._walk: Iterator[float] | None = None
        self._sound_until = 0.0
        self._counts_bytes = self._format == "flv" or (self._format == "matroska" and not path)
        self._next_place: int | None = None
        self._suspicion = 0  # For how many more frames.
        self._last: tuple[int, int] | None = None  # A frame's stamp, and its duration.
        self._longest_step = 0  # Of those above suspicion.
        self._suspects: list[tuple[int, int]] = []  # Steps, each longer than the last, and the stamps after them.
        # The stamps of the first frames after broken bytes, and after any gap.
        self._after_break: float | None = None
        self._after_gap = math.inf

    def add(self, packet: av.Packet) -> None:
        if not packet.size:
            return
        if self._counts_bytes and packet.pos is not None:
            if self._next_place is not None and packet.pos - self._next_place > _MOST_FRAMING:
                self._suspicion = 1
            start = packet.pos if self._next_place is None else max(packet.pos, self._next_place)
            self._next_place = start + packet.size + sum(data.data_size for data in packet.iter_sidedata())
        stamp = packet.dts if packet.dts is not None else packet.pts
        if packet.stream_index != self._video.index or stamp is None:
            return
        shown = stamp if packet.pts is None else packet.pts
        if packet.pos is not None and self._after_break is None and not self._is_sound(packet.pos):
            self._after_break = shown
        counts_packets = self._format == "mpegts" or (self._segments and not self._segments.has_joints)
        if packet.is_corrupt and counts_packets:  # Also where two whole streams were joined.
            self._suspicion = _MARK_REACH
        if self._last:
            step = stamp - self._last[0]
            if step > _LONG_STEP * self._last[1]:
                self._after_gap = min(self._after_gap, shown)
            if not self._suspicion:
                self._longest_step = max(self._longest_step, step)
            elif not self._suspects or step > self._suspects[-1][0]:
                self._suspects.append((step, shown))
        self._last = stamp, packet.duration or 0
        self._suspicion = max(self._suspicion - 1, 0)

    def require_none(self, until: float = math.inf) -> None:
        """Before the frame with that stamp, or else in all of the recording."""
        segments, is_all = self._segments, until == math.inf
        if segments and segments.failure and (segments.lacks_start or self._after_gap <= until):
            raise InvalidError(f"it is damaged or cut off, as a segment is missing: {segments.failure}")
        stamps: list[float] = [stamp for step, stamp in self._suspects if step > _LONG_STEP * self._longest_step > 0]
        if self._after_break is not None:
            stamps.append(self._after_break)
        if stamps and min(stamps) <= until:
            seconds = float((min(stamps) - (self._video.start_time or 0)) * self._video.time_base)
            raise InvalidError(f"it is damaged or cut off, and frames are lost before {seconds:.2f} s")
        if is_all and self._walk and not self._is_sound(math.inf):
            raise InvalidError("it is damaged or cut off at its end")

    def _is_sound(self, place: float) -> bool:
        if not self._path:
            return True
        self._walk = self._walk or _walk(self._path, self._format, int(place))
        while self._sound_until < place and (further := next(self._walk, None)) is not None:
            self._sound_until = further
        return place <= self._sound_until
