"""Spreading tiles over a Dask cluster."""

import itertools
import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from mxflow._dense.image import Target, Volume
from mxflow._dense.location import Location
from mxflow._dense.predictor import Job
from mxflow._dense.station import Order, Station, digest_of
from mxflow._dense.volumes import reading
from mxflow._elements import Array
from mxflow._errors import Error
from mxflow._extras import require

distributed = require("distributed", "dask", "a Dask scheduler")

# Tiles in flight for each of the cluster's threads: enough that none waits for this process.
_TILES_PER_THREAD = 3


class _Plugin(distributed.WorkerPlugin):  # type: ignore[misc, name-defined]
    """Loads the program and opens the volume once on each worker, also on one that joins later."""

    def __init__(self, job: Job, source: Location | None, target: Target | None, threads: int) -> None:
        self._job = job
        self._source = source
        self._target = target
        self._threads = threads

    def setup(self, worker: Any) -> None:
        streams = worker.state.nthreads
        self._files = ExitStack()
        volume = self._files.enter_context(reading(self._source)).voxels if self._source else None
        self.station = Station(self._job, volume, self._target, max(self._threads, streams), streams)

    def teardown(self, worker: Any) -> None:
        self._files.close()


def _call(plugin: str, method: str, *arguments: Any) -> Any:
    return getattr(distributed.get_worker().plugins[plugin].station, method)(*arguments)


class Cluster:
    """Does what a Station does, in any order, until `stack` is closed.

    Workers read a source that is a file themselves. Dask runs a lost worker's tiles again, which does no harm.
    """

    def __init__(
        self, stack: ExitStack, scheduler: Any, job: Job, source: Location | Volume, target: Target | None, threads: int
    ) -> None:
        self._tiling = job.tiling
        self._volume = None if isinstance(source, Location) else source
        self._name = f"mxflow-{secrets.token_hex(8)}"
        self._running: dict[Any, int] = {}
        self._client = scheduler
        if isinstance(scheduler, str):
            self._client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        plugin = _Plugin(job, source if isinstance(source, Location) else None, target, threads)
        self._client.register_plugin(plugin, name=self._name)
        stack.callback(self._client.unregister_worker_plugin, self._name)
        stack.callback(lambda: self._client.cancel(list(self._running)))

    def digests(self) -> Iterator[tuple[int, bytes]]:
        numbers = range(len(self._tiling))
        if (volume := self._volume) is not None:
            return ((number, digest_of(self._tiling.read(volume, number))) for number in numbers)
        return self._spread("digest", ((number,) for number in numbers))

    def predictions(self, orders: Iterable[Order]) -> Iterator[tuple[int, Array | None]]:
        if (volume := self._volume) is None:
            return self._spread("predict", iter(orders))
        return self._spread("predict", ((*order, self._tiling.read(volume, order[0])) for order in orders))

    def _spread(self, method: str, calls: Iterator[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Each call's arguments start with a tile's number."""
        client, running = self._client, self._running
        ended = distributed.as_completed(loop=client.loop)

        def refill() -> None:
            room = _TILES_PER_THREAD * max(sum(client.nthreads().values()), 1) - len(running)
            for arguments in itertools.islice(calls, max(room, 0)):
                future = client.submit(_call, self._name, method, *arguments, pure=False)
                running[future] = arguments[0]
                ended.add(future)

        refill()
        for future in ended:
            try:
                result = future.result()
            except distributed.KilledWorker as error:
                raise Error(f"tile {running[future]} ended every worker that took it; try a smaller tile") from error
            yield running.pop(future), result
            refill()
