"""One opening of a source, which FFmpeg reads and decodes."""

import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av

from mxflow._errors import InvalidError, UnsupportedError
from mxflow._video.extent import Extent
from mxflow._video.sources import Source

_SEGMENTED = ("hls", "dash")
_USUAL_RATE = 25


@dataclass(frozen=True)
class Settings:
    timeout: float
    retries: int | None
    options: Mapping[str, str]
    threads: int  # For each decoder.

    def __repr__(self) -> str:
        return "Settings(...)"  # An option may be a header with a token.


class Connection:
    """FFmpeg's errors name the address, so only their `strerror` may be shown. No other error names the source."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._timeout = settings.timeout if source.kind != "file" else None
        self._container = _open(source, settings)
        try:
            self._stream = _video_of(self._container)
        except BaseException:
            self.close()
            raise
        container, stream = self._container, self._stream
        self._format = container.format.name
        self.is_segmented = self._format in _SEGMENTED
        has_end = container.duration or (container.size and self._format not in (*_SEGMENTED, "mpjpeg"))
        self.is_live = source.kind == "camera" or (source.kind == "stream" and not has_end)
        # FFmpeg makes up 25 frames a second for these.
        self._has_stamps = self._format != "mpjpeg" and not container.format.flags & av.format.Flags.no_timestamps.value
        self._usual_duration = float(1 / (stream.guessed_rate or _USUAL_RATE))
        self.total: int | None = stream.frames or None
        # An aspect that the container sets overrules the one in the frames, which may change.
        aspect = stream.sample_aspect_ratio
        self._aspect = aspect if aspect != stream.codec_context.sample_aspect_ratio else None
        stream.codec_context.thread_count = settings.threads
        stream.codec_context.thread_type = "SLICE" if self.is_live else "AUTO"  # A thread for each frame delays them.
        self._extent = Extent(container, stream, Path(source.location) if source.is_regular else None)

    def close(self) -> None:
        self._container.close()

    @property
    def pixel_aspect(self) -> Fraction | None:
        aspect: Fraction | None = self._aspect or self._stream.codec_context.sample_aspect_ratio
        return aspect

    def stamp_of(self, pixels: av.VideoFrame) -> float | None:
        if self.is_live and not self._has_stamps:
            return time.monotonic()
        stamp = pixels.best_effort_timestamp
        return None if stamp is None else float(stamp * self._stream.time_base)

    def duration_of(self, pixels: av.VideoFrame) -> float:
        return float(pixels.duration * self._stream.time_base) if pixels.duration > 0 else self._usual_duration

    def frames(self, is_wanted: Callable[[], bool]) -> Iterator[av.VideoFrame | None]:
        """None stands for a damaged one. Those in the decoder come out before an error is raised."""
        has_begun = False  # A recording of a stream may start between two key frames.
        try:
            packets = self._packets(is_wanted)
            for packet in packets if self.is_live else self._whole(packets):
                has_begun = has_begun or packet.is_keyframe
                # Transport streams also mark whole packets, where two were joined.
                if packet.is_corrupt and self._format not in ("mpegts", *_SEGMENTED):
                    yield None
                else:
                    yield from (pixels for pixels in self._decode(packet) if has_begun or pixels is not None)
        except (av.FFmpegError, TimeoutError):
            yield from self._decode(None)
            raise
        if is_wanted():
            yield from self._decode(None)
            if not self.is_live:
                self._extent.require_all()

    def _packets(self, is_wanted: Callable[[], bool]) -> Iterator[av.Packet]:
        waiting_since = time.monotonic()
        for packet in self._container.demux():
            if not is_wanted():
                return
            self._extent.add(packet)
            if packet.size and packet.stream_index == self._stream.index:
                yield packet
                waiting_since = time.monotonic()
            elif self._timeout and time.monotonic() - waiting_since >= self._timeout:
                # Sound may go on without pictures, and some demuxers take a timeout for the end.
                raise TimeoutError

    def _whole(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Holds each back until the next has come, since H.265's decoder makes a picture of any part of one."""
        last = next(packets, None)
        for packet in packets:
            yield last
            last = packet
        if last is not None and not self._extent.ends_within_a_packet():
            yield last

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame | None]:
        try:
            return [None if pixels.is_corrupt else pixels for pixels in self._stream.codec_context.decode(packet)]
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            return [None]


def _open(source: Source, settings: Settings) -> av.container.InputContainer:
    location, form, options = source.location, None, {}
    if source.kind == "file":
        location, options = f"file:{location}", {"pattern_type": "none"}
    elif source.kind == "camera":
        form = "v4l2"
    else:
        # FFmpeg logs addresses and request headers, and has only one log for the process.
        av.logging.set_level(None)
        options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "1000000", "fpsprobesize": "0", "tls_verify": "1"}
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
    return av.open(
        location,
        format=form,
        container_options={**options, **settings.options},
        metadata_errors="replace",
        timeout=settings.timeout if source.kind != "file" else None,
    )


def _video_of(container: av.container.InputContainer) -> av.VideoStream:
    # FFmpeg would play a text file as a terminal does, and a song's cover as one frame.
    streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if not streams or container.format.name == "tty":
        raise InvalidError("it holds no video")
    best = container.streams.best("video")
    stream = best if best in streams else streams[0]
    if stream.codec_context is None:
        raise UnsupportedError("FFmpeg has no decoder for its video")
    return stream
