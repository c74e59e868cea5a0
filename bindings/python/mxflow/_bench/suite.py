"""mxbench suite: models by shapes by batches by threads by precisions by devices."""

import glob
import hashlib
import itertools
import json
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from mxflow._bench import machine, report
from mxflow._bench.baseline import Baseline, label_of
from mxflow._bench.names import is_peer
from mxflow._bench.race import Method, Result, race, steps_of
from mxflow._bench.report import Column, Report, Row
from mxflow._bench.subject import Subject, holds_only_arrays, preprocessing_in, probe
from mxflow._bench.suite_file import Item, read_suite
from mxflow._bench.suite_shapes import input_shapes
from mxflow._calibration import Calibration, Preprocessing
from mxflow._console import Parser, Progress, argument, note, parse_share, spell
from mxflow._errors import InvalidError
from mxflow._files import write_whole

SUMMARY = "Compiles, checks and profiles a list of models."
EXAMPLES = """\
  mxbench suite suite.yml -o today                     run it again to resume
  mxbench suite suite.yml -o today --baseline yesterday

a suite:
  pictures: photos
  devices: [cpu, onnxruntime]
  models:
    - model: resnet.onnx
      shapes: [224x224, 320x320]
      precisions: [fp32, int8]"""

UNFINISHED = "unfinished.json"

_THREADS = Column("Threads", "threads", str)
_COLUMNS = [
    Column("Model", "name", None),
    Column("Shape", "shape", None),
    Column("Batch", "batch", str),
    _THREADS,
    Column("Precision", "precision", None),
    Column("Device", "engine", None),
    report.ERROR,
    report.RMS_ERROR,
    report.TOP1,
    Column("Mean ms", "latency_ms.mean"),
    report.MEDIAN,
    Column("Least ms", "latency_ms.min"),
    Column("Greatest ms", "latency_ms.max"),
    Column("FPS", "fps"),
    Column("Samples/s", "samples_per_second"),
    report.SPREAD,
    Column("Change", "change", "{:+.0%}".format),
    report.FAILURE,
]


def declare(parser: Parser) -> None:
    add = parser.add_argument
    add("suite", type=Path, help="a YAML file")
    add("--baseline", type=Path, metavar="RESULTS", help="an earlier results.json, or its folder")
    add(
        "--threshold",
        type=argument(parse_share),
        default=0.1,
        metavar="X",
        help="how much slower is a regression (default: 10%%)",
    )


class _Unfinished:
    """The rows of a run that has not ended, by a fingerprint of all that they depend on."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / UNFINISHED
        try:
            self.rows: dict[str, list[Row]] = dict(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            self.rows = {}

    @staticmethod
    def key(item: Item, shape: tuple[int, ...] | None, batch: int | None) -> str:
        paths = [path for path in (item.model, item.pictures, item.calibration) if path]
        paths += item.model.parent.glob(f"{glob.escape(item.model.name)}?*")  # Where exporters put large weights.
        files = sorted(
            file for path in paths for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()
        )
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        settings = {name: value.resolve() if isinstance(value, Path) else value for name, value in vars(item).items()}
        facts = settings | {"shapes": shape, "batches": batch}, stamps, machine.describe(), machine.versions()
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def add(self, key: str, rows: list[Row]) -> None:
        self.rows[key] = rows
        write_whole(self._file, [json.dumps(self.rows).encode()])


def run(given: Namespace) -> Report:
    items = read_suite(given.suite)
    baseline = Baseline(given.baseline) if given.baseline else None
    if baseline and (results := given.output_dir / "results.json").exists() and results.samefile(baseline.file):
        raise InvalidError(f"writing {str(results)!r} would overwrite the baseline; choose another folder with -o")
    groups = [(item, shape, batch) for item in items for shape in item.shapes for batch in item.batches]
    unfinished = _Unfinished(given.output_dir)
    rows: list[Row] = []
    steps = [0, *itertools.accumulate(sum(map(steps_of, _methods(item))) for item, _, _ in groups)]
    with Progress() as bar:
        for number, (item, shape, batch) in enumerate(groups):
            label = f"{item.name} {spell(shape or ())}".strip() + (f", batch {batch}" if batch else "")
            key = _Unfinished.key(item, shape, batch)
            is_kept = key in unfinished.rows
            note("mxbench", f"{number + 1}/{len(groups)} {label}" + ", kept from the interrupted run" * is_kept)
            bar.show(steps[number], steps[-1])
            if not is_kept:
                unfinished.add(key, _measure(item, shape, batch, bar))
            rows += unfinished.rows[key]
    findings = [f"{sum(not row['failure'] for row in rows)} of {len(rows)} rows passed."]
    findings += baseline.judge(rows, given.threshold) if baseline else []
    has_threads = len({row["threads"] for row in rows}) > 1
    plots = [
        report.latency_plot(
            f"{name}: median latency, ms", list(own), lambda row: label_of(row | {"name": ""}, has_threads)
        )
        for name, own in itertools.groupby(rows, lambda row: row["name"])
    ]
    columns = [column for column in _COLUMNS if column is not _THREADS or has_threads]
    return Report("suite", given.suite.name, columns, rows, {"suite": str(given.suite)}, findings, plots)


def _methods(item: Item) -> list[Method]:
    counts = dict.fromkeys(threads or machine.cores() for threads in item.threads)
    return [Method(threads, item.rounds, item.warmup, item.frames) for threads in counts]


def _preprocessing_for(item: Item, samples: Path | None) -> Preprocessing:
    """Keys at the top of a suite reach the models that take arrays, too."""
    return Preprocessing() if samples is None or holds_only_arrays(samples) else preprocessing_in(item)


def _lineup(item: Item) -> list[tuple[str, str]]:
    """Precisions with devices. The peers run the model as it is, so each comes once."""
    pairs = itertools.product(item.precisions, item.devices)
    return list(dict.fromkeys(("fp32" if is_peer(device) else precision, device) for precision, device in pairs))


def _measure(item: Item, shape: tuple[int, ...] | None, batch: int | None, bar: Progress) -> list[Row]:
    lineup, methods = _lineup(item), _methods(item)
    samples = item.calibration or item.pictures
    calibration = samples and Calibration(samples, max_error=item.max_error, **vars(_preprocessing_for(item, samples)))
    results: list[Result] = []
    try:
        model = probe(item.model)
        with closing(Subject(item.model, input_shapes(model, shape, batch), machine.cores())) as subject:
            inputs = [f"{model.inputs[0].name}={item.pictures}"] if item.pictures and model.inputs else []
            frames = subject.frames(inputs, _preprocessing_for(item, item.pictures if inputs else None), item.frames)
            for method in methods:
                entries = [
                    subject.entry(
                        device, item.tolerance, precision=precision, calibration=calibration, threads=method.threads
                    )
                    for precision, device in lineup
                ]
                results += race(entries, subject.oracles, frames, method, bar)
    except Exception as error:  # Whatever one model does, the others go on.
        results = [Result.failed(device, error) for _ in methods for _, device in lineup]
    head = {"name": item.name, "model": str(item.model), "shape": spell(shape or ()), "batch": batch}
    rows = [
        head | {"threads": method.threads, "precision": precision} | result.summary()
        for (method, (precision, _)), result in zip(itertools.product(methods, lineup), results, strict=True)
    ]
    return [row | {"samples_per_second": batch and row["fps"] and batch * row["fps"]} for row in rows]
