"""Telling whether a recording has all that its header promises. FFmpeg takes a cut for the end."""

from pathlib import Path

import av

from mxflow._errors import InvalidError

_TOLD_DURATION = ("matroska", "flv", "asf", "hls", "rtsp")
_SLACK_SECONDS = 0.1
_TRANSPORT_PACKETS = (188, 192, 204)  # Bytes: plain, with a timestamp, and with parity.
_SEGMENT = b"\x18\x53\x80\x67"


def _matroska_size(path: Path) -> int:
    """Where the segment says it ends, or 0 if it does not."""
    with path.open("rb") as file:
        head = file.read(256)
    _, mark, rest = head.partition(_SEGMENT)
    if not rest or not rest[0]:
        return 0
    length = 9 - rest[0].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(rest[:length]) & unknown
    return 0 if size == unknown else head.index(mark) + len(mark) + length + size


class Extent:
    """`path` is that of a regular file."""

    def __init__(self, container: av.container.InputContainer, video: av.VideoStream, path: Path | None) -> None:
        self._container = container
        self._video = video
        self._path = path
        self._format = container.format.name.partition(",")[0]
        self._packets = 0
        self._last_stamp = 0
        self._last_place = 0
        self._end = 0.0  # Of any stream, as sound may outlast the pictures.
        self._longest_step = 0.0

    def add(self, packet: av.Packet) -> None:
        stamp = packet.pts if packet.pts is not None else packet.dts
        if stamp is None:
            return
        end = float((stamp + (packet.duration or 0)) * packet.time_base)
        if packet.stream_index == self._video.index:
            if self._packets and not packet.duration:  # The last frame may then be shown for as long.
                self._longest_step = max(self._longest_step, end - self._end)
            self._packets += 1
            self._last_stamp = max(self._last_stamp, stamp)
            self._last_place = packet.pos or self._last_place
        self._end = max(self._end, end)

    def ends_within_a_packet(self) -> bool:
        """Of a transport stream, whose frames do not tell their sizes."""
        if self._format != "mpegts" or not (size := self._container.size):
            return False
        return all((size - self._last_place) % packet for packet in _TRANSPORT_PACKETS)

    def require_all(self) -> None:
        video, duration = self._video, (self._container.duration or 0) / av.time_base
        if self._format == "mov" and self._packets < len(video.index_entries):
            raise InvalidError(f"it is cut off after {self._packets} of {len(video.index_entries)} frames")
        # AVI also counts repeats of the last frame, which have no packets. FFmpeg shortens a cut file's duration.
        if self._format == "avi" and max(self._last_stamp + 1, video.duration or 0) < video.frames:
            raise InvalidError(f"it is cut off after {self._packets} of {video.frames} frames")
        if self._format == "matroska" and self._path and (promised := _matroska_size(self._path)):
            if (size := self._path.stat().st_size) < promised:
                raise InvalidError(f"it is cut off after {size} of {promised} bytes")
        elif self._format in _TOLD_DURATION and self._end + self._longest_step + _SLACK_SECONDS < duration:
            raise InvalidError(f"it is cut off after {self._end:.2f} of {duration:.2f} seconds")
        if self.ends_within_a_packet():
            raise InvalidError(f"it is cut off within frame {self._packets}")
