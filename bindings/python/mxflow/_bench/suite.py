"""mxbench suite: models by shapes by batches by threads by precisions by devices."""

import itertools
from argparse import Namespace
from contextlib import closing
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from mxflow._bench import machine, report
from mxflow._bench.accuracy import outcome
from mxflow._bench.baseline import Baseline, label_of
from mxflow._bench.race import Method, Result, race, steps_of
from mxflow._bench.report import Column, Report, Row
from mxflow._bench.subject import Subject, holds_only_arrays, preprocessing_in, probe
from mxflow._bench.suite_accuracy import add_accuracy, measure_accuracy
from mxflow._bench.suite_file import Item, read_suite
from mxflow._bench.suite_shapes import input_shapes
from mxflow._bench.unfinished import Unfinished, fingerprint
from mxflow._bench.values import parse_fraction
from mxflow._calibration import Calibration, Preprocessing
from mxflow._console import Parser, Progress, argument, note, parse_share, spell
from mxflow._errors import InvalidError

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
    *outcome.COLUMNS,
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
    add(
        "--accuracy-threshold",
        type=argument(parse_fraction),
        default=0.005,
        metavar="X",
        help="how much less top-1 or mAP is a regression (default: 0.5%%, which is half a point)",
    )


def run(given: Namespace) -> Report:
    items = read_suite(given.suite)
    baseline = Baseline(given.baseline) if given.baseline else None
    if baseline and (results := given.output_dir / "results.json").exists() and results.samefile(baseline.file):
        raise InvalidError(f"writing {str(results)!r} would overwrite the baseline; choose another folder with -o")
    groups = [(item, shape, batch) for item in items for shape in item.shapes for batch in item.batches]
    unfinished = Unfinished(given.output_dir)
    rows: list[Row] = []
    remarks: list[str] = []
    test_sets: dict[str, Row] = {}
    steps = [0, *itertools.accumulate(sum(map(steps_of, _methods(item))) for item, _, _ in groups)]
    with Progress() as bar:
        for number, (item, shape, batch) in enumerate(groups):
            label = f"{item.name} {spell(shape or ())}".strip() + (f", batch {batch}" if batch else "")
            key = fingerprint(item, shape)
            is_kept = f"{key} {batch}" in unfinished
            note("mxbench", f"{number + 1}/{len(groups)} {label}" + ", kept from the interrupted run" * is_kept)
            bar.show(steps[number], steps[-1])
            timed = unfinished.get(f"{key} {batch}", partial(_measure, item, shape, batch, bar))
            if item.accuracy:  # It is the same for all batches and threads.
                measured = unfinished.get(f"{key} accuracy", partial(measure_accuracy, item, shape, bar))
                timed = add_accuracy(timed, measured)
                remarks += [f"{item.name}: {finding}" for finding in measured["findings"]]
                test_sets[item.name] = test_sets.get(item.name, {}) | measured["test_set"]
            rows += timed
    findings = [f"{sum(not row['failure'] for row in rows)} of {len(rows)} rows passed.", *dict.fromkeys(remarks)]
    findings += baseline.judge(rows, given.threshold, given.accuracy_threshold) if baseline else []
    has_threads = len({row["threads"] for row in rows}) > 1
    plots = [
        plot for _, own in itertools.groupby(rows, lambda row: row["name"]) for plot in _plots(list(own), has_threads)
    ]
    columns = [column for column in _COLUMNS if column is not _THREADS or has_threads]
    data = {"suite": str(given.suite), "test_sets": test_sets}
    return Report("suite", given.suite.name, columns, rows, data, findings, plots)


def _plots(rows: list[Row], has_threads: bool) -> list[Element]:
    """Of one model."""
    name = rows[0]["name"]
    plots = [
        report.latency_plot(f"{name}: median latency, ms", rows, lambda row: label_of(row | {"name": ""}, has_threads))
    ]
    scored = {label_of(row | {"name": "", "batch": None}): row for row in rows if row.get("accuracy")}
    labelled = [row | {"label": label} for label, row in scored.items()]
    return plots + [
        report.column_plot(f"{name}: {column.title}", labelled, column, lambda row: row["label"])
        for column in (outcome.TOP1, outcome.MAP)
        if any(column.value_in(row) is not None for row in labelled)
    ]


def _methods(item: Item) -> list[Method]:
    counts = dict.fromkeys(threads or machine.cores() for threads in item.threads)
    return [Method(threads, item.rounds, item.warmup, item.frames) for threads in counts]


def _preprocessing_for(item: Item, samples: Path | None) -> Preprocessing:
    """Keys at the top of a suite reach the models that take arrays, too."""
    return Preprocessing() if samples is None or holds_only_arrays(samples) else preprocessing_in(item)


def _measure(item: Item, shape: tuple[int, ...] | None, batch: int | None, bar: Progress) -> list[Row]:
    lineup, methods = item.lineup, _methods(item)
    samples = item.calibration or item.pictures
    preprocessing = vars(_preprocessing_for(item, samples))
    calibration = Calibration(samples, max_error=item.max_error, **preprocessing) if samples else None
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
    rows: list[Row] = [
        head | {"threads": method.threads, "precision": precision} | result.summary()
        for (method, (precision, _)), result in zip(itertools.product(methods, lineup), results, strict=True)
    ]
    return [row | {"samples_per_second": batch and row["fps"] and batch * row["fps"]} for row in rows]
