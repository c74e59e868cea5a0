"""Measuring a program's speed."""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, Self, Unpack

from mxflow._accl import streams_for_throughput
from mxflow._dfp import Dfp, DfpLike, as_dfp
from mxflow._errors import CancelledError, InvalidError
from mxflow._frames import random_frame, unwrapped
from mxflow._limits import Limits
from mxflow._pipeline import Frame, Pipeline
from mxflow._pool import Cancellation, Pool
from mxflow._runner import Runner
from mxflow._sdk_options import SdkOptions, check, modules_of, open_on
from mxflow._waiting import result_of

_WARM_UP_FRAMES = 3


class Benchmark:
    """Times frames by the wall clock, on the device that runs them. `Dfp.estimate` has the accelerator's estimate.

    verbose: unless it is 0, `run` names the device and the result on standard error.
    device, threads, num_chips, half, tf32, limits, and the SDK's keywords: as for SyncAccl.
    """

    _may_omit_batch = True

    def __init__(
        self,
        dfp: DfpLike,
        *,
        verbose: int = 1,
        device: str | None = None,
        threads: int = 0,
        num_chips: int = 0,
        half: bool = False,
        tf32: bool = False,
        limits: Limits | None = None,
        **sdk: Unpack[SdkOptions],
    ) -> None:
        check(sdk)
        self._dfp: Dfp | None = as_dfp(dfp)
        self._verbose = verbose
        self._asked_device = device
        self._modules = modules_of(sdk)
        self._use_model_shape = sdk.get("use_model_shape")
        self._open = partial(Runner, threads=threads, chips=num_chips, half=half, tf32=tf32, limits=limits)
        self._device: str | None = None

    @property
    def device(self) -> str | None:
        """The device that the last run was measured on, never "auto"."""
        return self._device

    def run(
        self, inputs: Any = None, frames: int = 100, threading: bool = True, *, model_idx: int = 0
    ) -> tuple[Any, float, float]:
        """Returns the outputs, the median latency in ms, and the frames a second.

        inputs: a frame or a list of frames, each run once, with outputs as from SyncAccl.run. With None, it runs
            `frames` frames of seeded random values, and the outputs are None.
        threading: keeps several frames in flight, for throughput. Without it the latency is lowest.
        """
        if self._dfp is None:
            raise InvalidError("this Benchmark was shut down")
        streams = streams_for_throughput() if threading else 1
        opener = partial(self._open, self._dfp, model_idx, streams=streams)
        runner = open_on(opener, self._dfp, self._asked_device, self._modules)
        pipeline = Pipeline(runner, self._use_model_shape, self._may_omit_batch, not self._dfp.models)
        given = [Frame(random_frame(runner))] if inputs is None else pipeline.several_frames(inputs)
        count = frames if inputs is None else len(given)
        if count < 1:
            raise InvalidError("there must be at least one frame")
        _measure(pipeline, given[:1], _WARM_UP_FRAMES * streams, None)
        results: list[Any] | None = None if inputs is None else [None] * count
        latency_ms, fps = _measure(pipeline, given, count, results)
        session = runner.session
        self._device = session.device
        if self._verbose:
            where = f"{session.device} ({session.device_detail}; threads: {session.threads}, streams: {streams})"
            print(f"mxflow: measured {fps:.1f} FPS and {latency_ms:.3f} ms on {where}", file=sys.stderr)
        return None if results is None else unwrapped(results), latency_ms, fps

    def shutdown(self) -> None:
        self._dfp = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()


def _measure(pipeline: Pipeline, frames: list[Frame], count: int, results: list[Any] | None) -> tuple[float, float]:
    streams = pipeline.runner.session.streams
    cancellation = Cancellation()
    latencies: list[float] = []

    def work(heed: Callable[[], None]) -> None:
        try:
            for number in numbers:
                heed()
                began = time.perf_counter()
                outputs = pipeline.run(frames[number % len(frames)], heed)
                latencies.append(time.perf_counter() - began)
                if results is not None:
                    results[number] = unwrapped(outputs)
        except CancelledError:
            return
        except BaseException:
            cancellation.set()
            raise

    numbers = iter(range(count))
    with closing(Pool(streams)) as pool:
        try:
            start = time.perf_counter()
            for worker in [pool.submit(work, cancellation.heed) for _ in range(streams)]:
                result_of(worker)
            seconds = time.perf_counter() - start
        finally:
            cancellation.set()
    return 1e3 * statistics.median(latencies), count / seconds
