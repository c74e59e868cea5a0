"""mxbench suite: models by shapes by precisions by devices."""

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
from mxflow._bench.subject import Shapes, Subject, holds_only_arrays, preprocessing_in, probe
from mxflow._bench.suite_file import Item, read_suite
from mxflow._calibration import Calibration, Preprocessing
from mxflow._console import Parser, Progress, argument, note, parse_share, spell
from mxflow._errors import InvalidError
from mxflow._files import write_whole
from mxflow._model import Model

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

_COLUMNS = [
    Column("Model", "name", None),
    Column("Shape", "shape", None),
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
    def key(item: Item, shape: tuple[int, ...] | None) -> str:
        paths = [path for path in (item.model, item.pictures, item.calibration) if path]
        paths += item.model.parent.glob(f"{glob.escape(item.model.name)}?*")  # Where exporters put large weights.
        files = sorted(
            file for path in paths for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()
        )
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        settings = {name: value.resolve() if isinstance(value, Path) else value for name, value in vars(item).items()}
        facts = settings | {"shapes": shape}, stamps, machine.describe(), machine.versions()
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def add(self, key: str, rows: list[Row]) -> None:
        self.rows[key] = rows
        write_whole(self._file, [json.dumps(self.rows).encode()])


def run(given: Namespace) -> Report:
    items = read_suite(given.suite)
    baseline = Baseline(given.baseline) if given.baseline else None
    if baseline and (results := given.output_dir / "results.json").exists() and results.samefile(baseline.file):
        raise InvalidError(f"writing {str(results)!r} would overwrite the baseline; choose another folder with -o")
    groups = [(item, shape) for item in items for shape in item.shapes]
    unfinished = _Unfinished(given.output_dir)
    rows: list[Row] = []
    steps = [0, *itertools.accumulate(steps_of(_method(item)) for item, _ in groups)]
    with Progress() as bar:
        for number, (item, shape) in enumerate(groups):
            label, key = f"{item.name} {spell(shape or ())}".strip(), _Unfinished.key(item, shape)
            is_kept = key in unfinished.rows
            note("mxbench", f"{number + 1}/{len(groups)} {label}" + ", kept from the interrupted run" * is_kept)
            bar.show(steps[number], steps[-1])
            if not is_kept:
                unfinished.add(key, _measure(item, shape, bar))
            rows += unfinished.rows[key]
    findings = [f"{sum(not row['failure'] for row in rows)} of {len(rows)} rows passed."]
    findings += baseline.judge(rows, given.threshold) if baseline else []
    plots = [
        report.latency_plot(f"{name}: median latency, ms", list(own), lambda row: label_of(row | {"name": ""}))
        for name, own in itertools.groupby(rows, lambda row: row["name"])
    ]
    return Report("suite", given.suite.name, _COLUMNS, rows, {"suite": str(given.suite)}, findings, plots)


def _method(item: Item) -> Method:
    return Method(item.threads or machine.cores(), item.rounds, item.warmup, item.frames)


def _preprocessing_for(item: Item, samples: Path | None) -> Preprocessing:
    """Keys at the top of a suite reach the models that take arrays, too."""
    return Preprocessing() if samples is None or holds_only_arrays(samples) else preprocessing_in(item)


def _measure(item: Item, shape: tuple[int, ...] | None, bar: Progress) -> list[Row]:
    """The peers run the model as it is, so each has one row."""
    pairs = itertools.product(item.precisions, item.devices)
    lineup = list(dict.fromkeys(("fp32" if is_peer(device) else precision, device) for precision, device in pairs))
    method = _method(item)
    samples = item.calibration or item.pictures
    calibration = Calibration(samples, **vars(_preprocessing_for(item, samples))) if samples else None
    try:
        model = probe(item.model)
        with closing(Subject(item.model, _input_shapes(model, shape), method.threads)) as subject:
            inputs = [f"{model.inputs[0].name}={item.pictures}"] if item.pictures and model.inputs else []
            frames = subject.frames(inputs, _preprocessing_for(item, item.pictures if inputs else None), item.frames)
            entries = [
                subject.entry(device, item.tolerance, precision=precision, calibration=calibration)
                for precision, device in lineup
            ]
            results = race(entries, subject.oracles, frames, method, bar)
    except Exception as error:  # Whatever one model does, the others go on.
        results = [Result.failed(device, error) for _, device in lineup]
    head = {"name": item.name, "model": str(item.model), "shape": spell(shape or ()), "threads": method.threads}
    return [
        head | {"precision": precision} | result.summary()
        for (precision, _), result in zip(lineup, results, strict=True)
    ]


def _input_shapes(model: Model, shape: tuple[int, ...] | None) -> Shapes:
    """A shape is all the sizes of the first input, or its spatial ones. An open batch is 1."""
    if not model.inputs:
        return {}
    port = model.inputs[0]
    sizes = [size if isinstance(size, int) else 1 if axis == 0 else None for axis, size in enumerate(port.shape)]
    if shape is not None and (len(shape) == len(sizes) or not sizes):
        return {port.name: shape}
    if shape is not None:
        axes = [axis.input_axis for axis in model.spatial_axes]
        if len(axes) != len(shape) and len(shape) == 2 and len(sizes) == 4:
            axes = [2, 3] if sizes[1] in (1, 3) else [1, 2]
        if len(axes) != len(shape):
            raise InvalidError(f"the shape {spell(shape)} does not fit the input {port.name!r}, {spell(port.shape)}")
        for axis, size in zip(axes, shape, strict=True):
            sizes[axis] = size
    known = [size for size in sizes if size is not None]
    if shape is not None and len(known) < len(sizes):
        raise InvalidError(f"the input {port.name!r}, {spell(sizes)}, has other open sizes; give all of them")
    return {port.name: known} if sizes and len(known) == len(sizes) else {}
