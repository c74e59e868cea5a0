"""VideoRunner."""

import atexit
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from mxflow._dfp import Bytes, Dfp, DfpLike, as_dfp
from mxflow._errors import InvalidError
from mxflow._extras import require
from mxflow._files import PathLike
from mxflow._limits import Limits
from mxflow._runner import Runner
from mxflow._video.destinations import require_known_kind
from mxflow._video.lines import Lines
from mxflow._video.results import Result, Tally
from mxflow._video.sources import SourceLike, require_file_name, source_of
from mxflow._video.task import TaskRunner, model_with_task

PRESETS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower", "veryslow")
_MOST_STREAMS = 8
_MOST_CODEC_THREADS = 8


class VideoRunner:
    """Runs a program with a task on videos, cameras and streams, once. Iterate over it for each frame's result.

    sources: one or several of a file, a camera's number or device, and an address.
    output: the annotated video or pictures. With several sources, each adds its number to the name.
    jsonl: a file for a line of JSON for each frame, or "-" for standard output.
    frames: the most to take of each source.
    timeout: the seconds that a stream may give no video, before it is opened again.
    retries: how many times in a row that is tried. None is without end, for a source that has worked once.
    options: FFmpeg's, for opening the sources, such as {"video_size": "1280x720"}.
    preset: x264's. Slower ones give smaller videos.
    font: a TrueType or OpenType file for the labels.
    streams: how many frames compute at once. 0 chooses.
    device, threads, half, tf32, limits: as for SyncAccl.
    """

    def __init__(
        self,
        dfp: DfpLike,
        sources: SourceLike | Sequence[SourceLike],
        output: PathLike | None = None,
        jsonl: PathLike | None = None,
        *,
        frames: int | None = None,
        timeout: float = 10.0,
        retries: int | None = None,
        options: Mapping[str, str] | None = None,
        preset: str = "ultrafast",
        font: PathLike | None = None,
        device: str = "auto",
        threads: int = 0,
        streams: int = 0,
        half: bool = False,
        tf32: bool = False,
        limits: Limits | None = None,
    ) -> None:
        for module in ("av", "PIL"):
            require(module, "video", "video")
        from mxflow._video.connection import Settings
        from mxflow._video.outputs import outputs_for
        from mxflow._video.pipeline import Pipeline
        from mxflow._video.reading import count_frames

        _check_numbers(timeout, frames=(frames, 1), retries=(retries, 0), threads=(threads, 0), streams=(streams, 0))
        if preset not in PRESETS:
            raise InvalidError(f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
        program = None if isinstance(dfp, Dfp | Bytes) else dfp
        for role, path in {"the program": program, "the output": output, "jsonl": jsonl, "the font": font}.items():
            if path is not None:
                require_file_name(path, role)
        if output is not None:
            require_known_kind(output)
        dfp = as_dfp(dfp)
        model = model_with_task(dfp)

        if isinstance(sources, bytes):  # Each byte would pass for a camera's number.
            sources = os.fsdecode(sources)
        given = [sources] if isinstance(sources, str | int | os.PathLike) else list(sources)
        if not (opened := [source_of(source) for source in given]):
            raise InvalidError("there are no sources")
        files = [source for source in opened if source.kind == "file"]
        cores = threads or len(os.sched_getaffinity(0))
        # A codec's threads cost time in all, and help only where the sources alone cannot keep the cores busy.
        codec_threads = min(max(cores // (2 * len(opened)), 1), _MOST_CODEC_THREADS)
        settings = Settings(timeout, retries, {key: str(text) for key, text in (options or {}).items()}, codec_threads)
        self.tallies = [Tally(source.name) for source in opened]
        for source, tally in zip(opened, self.tallies, strict=True):
            if source.is_regular:  # A pipe can be read only once.
                tally.total = count_frames(source, settings)

        inputs = [path for path in (program, font) if path is not None] + [*dfp._sources, *(f.name for f in files)]
        outputs = outputs_for(output, jsonl, len(opened), inputs, font, preset, codec_threads)
        lines = None if jsonl is None else Lines(jsonl, inputs, grows=len(files) < len(opened))
        # Streams of one thread waste the least. A live source has one frame at a time, which more threads hasten.
        streams = streams or min(cores, _MOST_STREAMS, _MOST_STREAMS if files else len(opened))
        runner = Runner(dfp, model, device, threads, streams, half=half, tf32=tf32, limits=limits)
        self.device = runner.session.device
        self._pipeline = Pipeline(TaskRunner(runner), opened, settings, self.tallies, outputs, lines, frames)
        self._is_used = False

    def __iter__(self) -> Iterator[Result]:
        """Each source's results come in order. A source that fails leaves the others running, and raises at the end."""
        if self._is_used:
            raise InvalidError("a VideoRunner runs only once")
        self._is_used = True
        atexit.register(self.close)  # An iterator that is left unfinished may outlive the threads.
        try:
            yield from self._pipeline.results()
        finally:
            self.close()
        for tally in self.tallies:
            if tally.error:
                raise tally.error

    def run(self) -> list[Tally]:
        """To the end of all sources."""
        for _ in self:
            pass
        return self.tallies

    def stop(self) -> None:
        """From any thread. The iteration ends after the frames that are done."""
        self._pipeline.stop()

    def close(self) -> None:
        """Stops, and finishes the outputs with the frames that they have."""
        self._is_used = True
        self._pipeline.close()
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _check_numbers(timeout: float, **counts: tuple[int | None, int]) -> None:
    if not 0 < timeout < math.inf:
        raise InvalidError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    for name, (count, least) in counts.items():
        if count is not None and (count < least or count != int(count)):
            raise InvalidError(f"{name} must be a whole number of at least {least}, not {count!r}")
