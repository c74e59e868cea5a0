"""A source's annotated frames, as a video."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Self

import av
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc

from mxflow._errors import UnsupportedError
from mxflow._files import PathLike
from mxflow._video.destinations import blaming, check_media, require_folder, writing
from mxflow._video.drawing import Area, Painter
from mxflow._video.frames import UNTAGGED, Converter, Frame, planes_of
from mxflow._video.results import Result

_TICKS = 90000  # In a second.
_LONGEST_FRAME = 3600 * _TICKS  # MP4 cannot show one for 7 hours, and a camera may be away for longer.
_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_BT709 = 1
_MATRICES = {_BT709: "ITU709", UNTAGGED: "ITU601", 5: "ITU601", 6: "ITU601"}  # By FFmpeg's numbers.
_BLACK = (16, 128, 128)
# What is written stays playable, and no index grows in memory.
_GROWING = {"movflags": "empty_moov+default_base_moof+skip_trailer", "frag_duration": "1000000"}
_GROWING |= {"cluster_time_limit": "1000", "flush_packets": "1"}


def _even(size: int) -> int:
    return size + size % 2


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        with blaming(path):
            yield
    except av.FFmpegError as error:
        raise UnsupportedError(f"FFmpeg cannot write {str(path)!r}: {error.strerror}") from None


class _Sink:
    """Keeps a file's first error for `check`. Raised through FFmpeg, it would be lost among those that follow."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None
        self.tell = file.tell

    def write(self, data: bytes) -> int:
        return self._tried(lambda: self._file.write(data), len(data))

    def seek(self, offset: int, whence: int) -> int:
        return self._tried(lambda: self._file.seek(offset, whence), offset)

    def check(self) -> None:
        if self._error:
            raise self._error

    def _tried(self, action: Callable[[], int], pretence: int) -> int:
        try:
            return pretence if self._error else action()
        except OSError as error:
            self._error = error
            return pretence


class Movie:
    """The first frame makes the file, and sets its size and its colours. Leaving the block by an error abandons it."""

    def __init__(
        self, path: Path, inputs: Sequence[PathLike], font: PathLike | None, preset: str, threads: int
    ) -> None:
        require_folder(path)
        check_media(path, inputs)
        self._path = path
        self._inputs = inputs
        self._font = font
        self._preset = preset
        self._threads = threads
        self._converter = Converter()
        self._stack = ExitStack()
        self._stream: av.VideoStream = None
        self._last_tick = -1
        self._durations: dict[int, int] = {}  # Of the frames in the encoder.

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with _blaming(self._path):
            if error:
                self._stack.__exit__(kind, error, traceback)
            elif self._stream:
                with self._stack:
                    self._encode(None)

    def write(self, frame: Frame, result: Result) -> None:
        with _blaming(self._path):
            if not self._stream:
                self._open(frame)
            tick = max(round(frame.time * _TICKS), self._last_tick + 1)
            while 0 <= self._last_tick < tick - _LONGEST_FRAME:
                self._encode_canvas(self._last_tick + _LONGEST_FRAME, 1)
            self._canvas.make_writable()
            area = self._fill(frame, result)
            self._painter.draw(planes_of(self._canvas), result, area)
            self._encode_canvas(tick, max(round(frame.duration * _TICKS), 1))

    def _open(self, frame: Frame) -> None:
        check_media(self._path, self._inputs)
        form, is_live = _FORMATS[self._path.suffix.lower()], frame.clock is not None
        self._sink = _Sink(self._stack.enter_context(writing(self._path, is_live)))
        self._stack.callback(self._sink.check)
        self._container = av.open(self._sink, "w", form, container_options=_GROWING if is_live else {})
        self._stack.enter_context(self._container)
        if form == "webm":
            codec, options = "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "crf": "32", "lag-in-frames": "0"}
        else:
            codec, options = "libx264", {"preset": self._preset, **({"tune": "zerolatency"} if is_live else {})}
            if self._preset == "ultrafast":  # Choosing a quantiser for each frame would take a third of its time.
                options["qp"] = "24"
        if codec not in av.codecs_available:
            raise UnsupportedError(f"cannot write {str(self._path)!r}: this FFmpeg was built without {codec}")
        self._size = frame.width, frame.height
        self._canvas = av.VideoFrame(_even(frame.width), _even(frame.height), "yuv420p")
        self._canvas.time_base = Fraction(1, _TICKS)
        rate = Fraction(min(max(1 / frame.duration, 1), 240)).limit_denominator(1001)
        stream = self._container.add_stream(codec, rate, options, time_base=self._canvas.time_base)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = self._canvas.width, self._canvas.height, "yuv420p"
        encoder.time_base, encoder.bit_rate = self._canvas.time_base, 0
        encoder.thread_count = self._threads
        self._tag_colours(frame, encoder)
        try:
            encoder.open()
        except av.FFmpegError as error:
            size = f"{frame.width}x{frame.height}"
            raise UnsupportedError(f"cannot write {str(self._path)!r} at {size}: {error.strerror}") from None
        self._painter = Painter(self._canvas.width, self._canvas.height, self._matrix, self._font)
        self._stream = stream

    def _tag_colours(self, frame: Frame, encoder: av.VideoCodecContext) -> None:
        """The source's tags, and its lack of them, so that a player shows both videos alike."""
        pixels = frame.pixels
        keeps_matrix = pixels.colorspace in _MATRICES and not _goes_through_rgb(frame)
        encoder.colorspace = pixels.colorspace if keeps_matrix else _BT709
        encoder.color_range = ColorRange.MPEG
        encoder.color_primaries = ColorPrimaries.BT709 if frame.is_hdr else pixels.color_primaries
        encoder.color_trc = ColorTrc.BT709 if frame.is_hdr else pixels.color_trc
        self._matrix = _MATRICES[encoder.colorspace]

    def _fill(self, frame: Frame, result: Result) -> Area:
        """A frame of another size than the first is fitted between black bars."""
        planes = planes_of(self._canvas)
        area = Area(0, 0, *self._size)
        if (frame.width, frame.height) != self._size:
            scale = min(area.width / frame.width, area.height / frame.height)
            width, height = max(round(frame.width * scale), 1), max(round(frame.height * scale), 1)
            area = Area((area.width - width) // 4 * 2, (area.height - height) // 4 * 2, width, height)
            for plane, black in zip(planes, _BLACK, strict=True):
                plane[:] = black
        pixels = av.VideoFrame.from_ndarray(result.picture) if _goes_through_rgb(frame) else frame.pixels
        parts = self._converter.to_planes(pixels, area.width, area.height, self._matrix)
        for plane, part, step in zip(planes, parts, (1, 2, 2), strict=True):
            plane[area.top // step :, area.left // step :][: part.shape[0], : part.shape[1]] = part
        if self._size[0] % 2:
            planes[0][:, -1] = planes[0][:, -2]
        if self._size[1] % 2:
            planes[0][-1] = planes[0][-2]
        return area

    def _encode_canvas(self, tick: int, duration: int) -> None:
        self._canvas.pts = self._last_tick = tick
        self._durations[tick] = min(duration, _LONGEST_FRAME)
        self._encode(self._canvas)

    def _encode(self, pixels: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(pixels):
            packet.duration = self._durations.pop(packet.pts, 0)
            self._container.mux_one(packet)
        self._sink.check()


def _goes_through_rgb(frame: Frame) -> bool:
    return frame.is_hdr or frame.pixels.format.is_rgb or frame.pixels.format.has_palette
