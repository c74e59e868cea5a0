"""A source's frames from first to last, over as many connections as that takes."""

import errno
import logging
import math
import time
from contextlib import closing

import av

from mxflow._errors import Error, InvalidError, ResourceError
from mxflow._video.connection import Connection, Settings
from mxflow._video.frames import Frame, require_known_colours
from mxflow._video.orientation import Orienter
from mxflow._video.queues import Lane
from mxflow._video.results import Tally
from mxflow._video.sources import Source
from mxflow._video.timeline import Timeline

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8.0


def _restated(error: Exception, source: Source, timeout: float) -> Exception:
    """A new error, which names the source, and keeps no reference to one that holds its address."""
    if isinstance(error, av.error.ExitError | TimeoutError):
        return TimeoutError(f"{source.name!r}: no video came for {timeout:g} s")
    if isinstance(error, Error):
        return type(error)(f"{source.name!r}: {error}")
    assert isinstance(error, av.FFmpegError)
    if error.errno == errno.ENOMEM:
        return ResourceError(f"{source.name!r}: {error.strerror}")
    if source.kind == "stream":
        # FFmpeg tells no more of a certificate that it does not trust.
        may_be_distrust = error.errno == errno.EIO and source.name.lower().startswith(("https", "rtsps", "rtmps"))
        hint = "; if its certificate is its own, name that in SSL_CERT_FILE" if may_be_distrust else ""
        return ConnectionError(f"{source.name!r}: {error.strerror}{hint}")
    if source.kind == "camera":
        return OSError(error.errno, f"cannot be read as a camera: {error.strerror}", source.name)
    if isinstance(error, PermissionError | FileNotFoundError):
        return OSError(error.errno, error.strerror, source.name)
    return InvalidError(f"{source.name!r}: it is no video, or is damaged or cut off ({error.strerror})")


def count_frames(source: Source, settings: Settings) -> int | None:
    """As a file's header has it. Raises what keeps the file from being opened."""
    try:
        with closing(Connection(source, settings)) as connection:
            return connection.total
    except (av.FFmpegError, Error) as error:
        failure = _restated(error, source, settings.timeout)
    raise failure


class Reader:
    def __init__(self, source: Source, settings: Settings, lane: Lane, tally: Tally) -> None:
        self._source = source
        self._settings = settings
        self._lane = lane
        self._tally = tally
        self._timeline = Timeline()
        self._orient = Orienter()
        self._count = 0
        self._last_moment = 0.0
        self._is_live = source.kind != "file"  # Until a stream turns out to be a recording.

    def read(self) -> Exception | None:
        """Feeds the lane. Returns what ended the source, unless that was its end, or the lane's."""
        failures, pause = 0, _FIRST_PAUSE
        while True:
            count, start = self._count, time.monotonic()
            failure = self._attempt()
            if not self._lane.is_open():
                return None
            if not self._is_live:
                return failure or self._flaw()
            if self._count > count:
                failures = 0
                if time.monotonic() - start > _LONGEST_PAUSE:
                    pause = _FIRST_PAUSE
            failure = failure or ConnectionError(f"{self._source.name!r}: the stream has ended")
            retries = self._settings.retries
            # A source that has never worked is more likely mistyped than down.
            if failures >= (retries if retries is not None else math.inf if self._count else 0):
                return failure
            logging.getLogger("mxflow").warning("%s; trying again in %g s", failure, pause)
            if self._lane.closes_within(pause):
                return None
            failures, pause = failures + 1, min(2 * pause, _LONGEST_PAUSE)
            self._timeline.interrupt()

    def _flaw(self) -> Exception | None:
        name, damaged = self._source.name, self._tally.damaged
        if damaged:
            return InvalidError(f"{name!r}: it is damaged or cut off, and {damaged} of its frames could not be decoded")
        return None if self._count else InvalidError(f"{name!r}: it has no frames")

    def _attempt(self) -> Exception | None:
        try:
            with closing(Connection(self._source, self._settings)) as connection:
                if self._count == 0:
                    self._is_live = connection.is_live
                self._feed(connection)
        except (av.FFmpegError, Error, TimeoutError) as error:
            return _restated(error, self._source, self._settings.timeout)
        return None

    def _feed(self, connection: Connection) -> None:
        is_back = self._count > 0
        due = time.monotonic() if self._is_live else math.inf
        for pixels in connection.frames(self._lane.is_open):
            if pixels is None:
                self._tally.damaged += 1
                continue
            require_known_colours(pixels)
            if is_back:
                is_back = False
                self._tally.reconnections += 1
                logging.getLogger("mxflow").warning("%r is back", self._source.name)
            duration = connection.duration_of(pixels)
            moment = self._timeline.place(connection.stamp_of(pixels), duration)
            clock = time.time() if self._is_live else None
            frame = Frame(*self._orient(pixels, connection.pixel_aspect), self._count, moment, duration, clock)
            self._count += 1
            if connection.is_segmented:  # Seconds of frames come at once, and none is late before its own time.
                due = max(due, time.monotonic() - 1) + min(moment - self._last_moment, 1)
            self._last_moment = moment
            self._lane.offer(frame, due)
