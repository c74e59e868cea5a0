"""The threads of a run: a reader and a writer for each source, and a worker for each of the program's streams."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue

from mxflow._console import describe_error
from mxflow._errors import CancelledError
from mxflow._video.connection import Settings
from mxflow._video.frames import Converter
from mxflow._video.lines import Lines
from mxflow._video.movie import Movie
from mxflow._video.queues import Board, Lane
from mxflow._video.reading import Reader
from mxflow._video.results import Result, Tally
from mxflow._video.sources import Source
from mxflow._video.stills import Stills
from mxflow._video.task import TaskRunner

_SLICE_SECONDS = 0.1  # Ctrl-C may reach another thread, and then does not wake the main one.
_READERS_SECONDS = 1.0  # One that waits for the network cannot be woken, and ends by itself at its timeout.


class Pipeline:
    def __init__(
        self,
        task: TaskRunner,
        sources: Sequence[Source],
        settings: Settings,
        tallies: list[Tally],
        outputs: Sequence[Movie | Stills | None],
        lines: Lines | None,
        limit: int | None,
    ) -> None:
        self._task = task
        self._tallies = tallies
        self._lines = lines
        self._board = Board(tallies, task.streams, limit)
        self._failures: list[BaseException] = []  # Those that end the whole run.
        # A writer takes a ticket for each result. Unlike a Queue, these cannot be left locked by Ctrl-C.
        self._results: SimpleQueue[Result | None] = SimpleQueue()
        self._tickets: SimpleQueue[None] = SimpleQueue()
        self._give_tickets()
        lanes = self._board.lanes
        self._readers = [
            self._thread(partial(self._read, Reader(source, settings, lane, tally), lane))
            for source, lane, tally in zip(sources, lanes, tallies, strict=True)
        ]
        self._workers = [self._thread(self._work) for _ in range(task.streams)]
        self._writers = [
            self._thread(partial(self._write, lane, output)) for lane, output in zip(lanes, outputs, strict=True)
        ]

    def results(self) -> Iterator[Result]:
        for thread, _ in (*self._writers, *self._workers, *self._readers):
            thread.start()
        writers = len(self._writers)
        while writers:
            try:
                result = self._results.get(timeout=_SLICE_SECONDS)
            except Empty:
                continue
            if result is None:
                writers -= 1
            else:
                self._tickets.put(None)
                yield result

    def stop(self) -> None:
        self._board.stop()
        self._give_tickets()

    def close(self) -> None:
        """Finishes the outputs, and raises what has ended the run, if anything has."""
        self.stop()
        for thread, ended in (*self._writers, *self._workers):
            while thread.ident and not ended.wait(_SLICE_SECONDS):
                pass
        if self._lines:
            self._guarded(self._lines.close)
        deadline = time.monotonic() + _READERS_SECONDS
        for thread, ended in self._readers:
            if thread.ident:
                ended.wait(deadline - time.monotonic())
        if failures := self._failures:
            self._failures = []
            raise failures[0]

    def _give_tickets(self) -> None:
        for _ in self._tallies:
            self._tickets.put(None)

    def _thread(self, work: Callable[[], None]) -> tuple[threading.Thread, threading.Event]:
        """And an event for its end, since a join that Ctrl-C interrupts takes the thread for ended."""
        ended = threading.Event()

        def run() -> None:
            self._guarded(work)
            ended.set()

        return threading.Thread(target=run, name="mxflow video", daemon=True), ended

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._failures.append(error)
            self.stop()

    def _read(self, reader: Reader, lane: Lane) -> None:
        lane.end(reader.read())

    def _work(self) -> None:
        # The colours are converted here, so a dropped frame never is, and the program finds its picture in the cache.
        converters = [Converter() for _ in self._tallies]
        with suppress(CancelledError):
            while job := self._board.next_job():
                frame, source = job.frame, job.lane.index
                picture = converters[source].to_rgb(frame)
                found = self._task(picture, self._heed_stop)
                job.lane.finish_job(job, Result(source, frame.index, frame.time, frame.clock, picture, *found))

    def _heed_stop(self) -> None:
        if self._board.is_stopped:
            raise CancelledError("the run was stopped")

    def _write(self, lane: Lane, output: Movie | Stills | None) -> None:
        try:
            self._guarded(partial(self._write_all, lane, output))
        finally:
            self._results.put(None)

    def _write_all(self, lane: Lane, output: Movie | Stills | None) -> None:
        tally = self._tallies[lane.index]
        with output if isinstance(output, Movie) else nullcontext():
            while done := lane.next_result():
                frame, result = done
                if output:
                    output.write(frame, result)
                if self._lines:  # Its failure is no reason to abandon the video.
                    self._guarded(partial(self._lines.write, result, tally))
                tally.frames += 1
                if not self._board.is_stopped:
                    self._tickets.get()
                self._results.put(result)
        tally.error = lane.failure
        if tally.error and len(self._tallies) > 1:  # The others may go on for days.
            logging.getLogger("mxflow").warning("source %d has failed: %s", lane.index, describe_error(tally.error))
