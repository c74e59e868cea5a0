"""Running a dense program over a whole volume."""

import hashlib
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from mxflow._compiler import open_program, target_for
from mxflow._dense.formats.zarr_output import ZarrOutput
from mxflow._dense.image import Target, Volume
from mxflow._dense.layout import Channel, Layout
from mxflow._dense.levels import Levels
from mxflow._dense.location import Location
from mxflow._dense.mosaic import Mosaic
from mxflow._dense.network import Network
from mxflow._dense.predictor import Job, Predictor
from mxflow._dense.resumable import check_resumable, resuming
from mxflow._dense.station import DIGEST_SIZE, Station
from mxflow._dense.tiling import Tiling
from mxflow._dense.volumes import check_replaceable, check_slices, image_of, reading, writing
from mxflow._elements import Array
from mxflow._errors import InvalidError, UnsupportedError
from mxflow._files import PathLike

if TYPE_CHECKING:
    from mxflow._dense.cluster import Cluster

Report: TypeAlias = Callable[[int, int], None]


def predict_dense(
    program: Any,
    volume: Any,
    output: PathLike | None = None,
    *,
    axes: str | None = None,
    channel: Channel | None = None,
    series: int | str | None = None,
    tile: Sequence[int] | None = None,
    mirror: bool = False,
    dtype: Literal["float32", "uint8"] = "float32",
    mean: float | None = None,
    std: float | None = None,
    pixel_range: tuple[int, int] | None = None,
    overwrite: bool = False,
    device: str = "cpu",
    threads: int = 0,
    scheduler: Any = None,
    progress: Report | None = None,
    check_progress: Report | None = None,
) -> Array | None:
    """Predicts at every voxel, a tile at a time. Returns the prediction, unless it is written to `output`.

    program: a DFP compiled with `dense`, or a model, which is then compiled so.
    volume: an array, a folder of slices, or the path of a .npy, HDF5, TIFF or Zarr volume, with ":NAME" if the file
        holds several. Unless it names its axes, it is laid out as the model's input without the batch, and may leave
        out a single channel.
    output: a file of those kinds, which is OME's if it ends in .ome.tif or .ome.zarr. A Zarr output that was left
        unfinished is resumed.
    axes: the volume's axes as letters of T, C, Z, Y and X, such as "ZCYX", in place of what it says itself.
    channel: the channel or channels that the model sees, by number from 0 or by name.
    series: one of a file's images, by number from 0 or by name.
    tile: the spatial sizes of the input that the model sees at once.
    mirror: pads the volume as NumPy's "symmetric" does, so that the prediction has its size.
    dtype: "uint8" stores a probability as a number from 0 to 255, and a label as it is.
    mean, std: the model sees (voxel - mean) / std. By default std is 255 for uint8, 65535 for uint16, and otherwise 1.
        For those two types, a preprocessing that the DFP keeps is the default, and must not be contradicted.
    pixel_range: (0, 1) scales uint8 or uint16 voxels to that first. A mean or std that is a fraction needs a range.
    overwrite: replaces an output that exists, finished or not.
    threads: in all, or on each Dask worker. 0 takes the process's cores, or the worker's threads.
    scheduler: a Dask scheduler's address, or a Client. Its workers must see the files under the same paths.
    progress: called with the tiles done and their total.
    check_progress: called likewise before that, while the volume is read to tell it from any other for a Zarr output.
    """
    if np.dtype(dtype) not in (np.float32, np.uint8):
        raise InvalidError(f"the output can be float32 or uint8, not {dtype}")
    source = Location.of_volume(volume, series) if isinstance(volume, str | os.PathLike) else None
    if source is None and series is not None:
        raise InvalidError("a series can be chosen from a file, but not from an array")
    target = None if output is None else Location.of_file(output)
    if target is not None:
        _protect(target, [source.path] if source else [], may_hold_it=True)
        if target.format != "Zarr":
            check_replaceable(target, overwrite)
    dfp = open_program(program, dense=True, target=target_for(device))
    if len(dfp.models) != 1:
        raise UnsupportedError("dense prediction needs a DFP that holds one of mxflow's models")
    with ExitStack() as stack:
        image = stack.enter_context(reading(source)) if source else image_of(volume)
        voxels = image.voxels
        if voxels.dtype.kind not in "biuf":
            raise InvalidError(f"a volume must be an array of numbers, not {voxels.dtype}")
        if target is not None:
            _protect(target, image.files)
        network = Network.of(dfp.models[0])
        sizes = None if tile is None else tuple(map(operator.index, tile))
        tiling = Tiling(network, Layout.of(image, network, axes, channel), sizes, mirror)
        levels = Levels.of(dfp.models[0], voxels.dtype, mean, std, pixel_range)
        job = Job(dfp, tiling, Mosaic(tiling, np.dtype(dtype), bool(target and target.is_ome)), device, levels)
        header = job.mosaic.header
        chunks = ZarrOutput(target, header) if target and target.format == "Zarr" else None
        crew: Station | Cluster
        if scheduler is None:
            crew = Station(job, voxels, chunks, threads)
        else:
            from mxflow._dense import cluster

            crew = cluster.Cluster(stack, scheduler, job, source or voxels, chunks, threads)
        if chunks is not None:
            _fill_zarr(job, crew, voxels, chunks, overwrite, progress or _ignore, check_progress or _ignore)
            return None
        check_slices(image)
        result = stack.enter_context(writing(target, header)) if target else np.empty(header.shape, header.dtype)
        _fill(job, crew, result, progress or _ignore)
    return result if isinstance(result, np.ndarray) else None


def _ignore(done: int, total: int) -> None:
    pass


def _protect(target: Location, sources: Iterable[Path], may_hold_it: bool = False) -> None:
    """An output may be a new member of the volume's group or folder, but not of the volume's own array."""
    place = target.path.resolve()
    for source in map(Path.resolve, sources):
        if source.is_relative_to(place) or (place.is_relative_to(source) and not may_hold_it):
            raise InvalidError(f"the output {target} would overwrite the volume")


def _fill(job: Job, crew: "Station | Cluster", target: Target, report: Report) -> None:
    total = len(job.tiling)
    report(0, total)
    for done, (number, values) in enumerate(crew.predictions((number, None) for number in range(total)), 1):
        assert values is not None
        target[job.mosaic.box_of(number)] = values
        report(done, total)


def _fill_zarr(
    job: Job,
    crew: "Station | Cluster",
    voxels: Volume,
    output: ZarrOutput,
    overwrite: bool,
    report: Report,
    report_check: Report,
) -> None:
    """Every tile's input is read twice: for its digest, and for its prediction, when it must still have that."""
    total = len(job.tiling)
    job_digest = job.digest(voxels.dtype.str)
    check_resumable(output, job_digest, None, overwrite)
    if overwrite and output.location.path.exists():
        Predictor(job, 0)(job.tiling.read(voxels, 0))  # A job that cannot work must not cost the old output.
    digests = np.empty((total, DIGEST_SIZE), np.uint8)
    for done, (number, digest) in enumerate(crew.digests(), 1):
        digests[number] = np.frombuffer(digest, np.uint8)
        report_check(done, total)
    with resuming(output, job_digest, hashlib.sha256(digests.data).digest(), overwrite) as journal:
        is_done = bytes(journal.has(number) and output.has(job.mosaic.box_of(number)) for number in range(total))
        report(sum(is_done), total)
        orders = ((number, digests[number].tobytes()) for number in range(total) if not is_done[number])
        for done, (number, _) in enumerate(crew.predictions(orders), sum(is_done) + 1):
            journal.add(number)
            report(done, total)
