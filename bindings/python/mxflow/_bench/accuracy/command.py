"""mxbench accuracy: top-1 or mAP for each precision and device, beside the speed."""

import itertools
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from mxflow._bench import machine, options, report
from mxflow._bench.accuracy import outcome
from mxflow._bench.accuracy.evaluation import evaluate
from mxflow._bench.accuracy.programs import Programs, is_compiled
from mxflow._bench.accuracy.settings import VALUES, Settings
from mxflow._bench.names import parse_device
from mxflow._bench.report import Column, Report, Row
from mxflow._bench.subject import Subject
from mxflow._bench.values import parse_fraction, parse_list, parse_precision
from mxflow._calibration import Calibration, Preprocessing
from mxflow._console import Parser, Progress, UsageError, argument
from mxflow._errors import InvalidError

SUMMARY = "Gives a model's top-1 or mAP on labelled pictures, for each precision and device."
EXAMPLES = """\
  mxbench accuracy resnet.onnx val --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --pixel-range 0..1
  mxbench accuracy yolo.onnx instances_val2017.json --test-pictures val2017 --devices cpu,sim
  mxbench accuracy yolo.onnx test/labels.json --precisions fp16,int8 --calibration train --max-drop 1%"""

_COLUMNS = [
    Column("Precision", "precision", None),
    Column("Device", "engine", None),
    *outcome.COLUMNS,
    report.MEDIAN,
    Column("FPS", "fps"),
    report.FAILURE,
]
_OF_A_RESULT = ("engine", "version", "load_ms", "peak_memory_mb", "latency_ms", "fps")


def declare(parser: Parser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="an ONNX model, or a DFP that was compiled with --task")
    add("test_set", type=Path, help="a folder with a subfolder for each class, or a COCO file")
    add("--test-pictures", type=Path, metavar="DIR", help="a COCO file's pictures (default: its own folder)")
    add(
        "--devices",
        "--device",
        type=argument(lambda text: parse_list(text, parse_device)),
        default=["cpu"],
        metavar="A,B",
        help="(default: cpu)",
    )
    add(
        "--precisions",
        "--precision",
        type=argument(lambda text: parse_list(text, parse_precision)),
        default=["fp32"],
        metavar="A,B",
        help="as for mxcc; fp32 on cpu always runs too",
    )
    add("--calibration", type=Path, metavar="DIR", help="pictures for int8, which should not be the test's")
    add("--max-error", type=argument(parse_fraction), metavar="X", help="as for mxcc")
    add("--labels", type=Path, metavar="FILE", help="the names of the model's classes, as for mxcc")
    for name, value in VALUES.items():
        flag = f"--{name.replace('_', '-')}"
        add(flag, type=argument(value.parse), metavar=value.metavar, help=value.help.replace("%", "%%"))
    add("--skip-unreadable", action="store_true", help="leaves out pictures that are damaged or missing")
    options.add_threads(parser)
    options.add_shapes(parser)
    options.add_preprocessing(parser)


def run(given: Namespace) -> Report:
    settings = Settings.of(given)
    preprocessing, threads = options.preprocessing_of(given), given.threads or machine.cores()
    lineup = _lineup(given, preprocessing)
    calibration = _calibration_of(given)
    shapes = options.given_shapes(given.model, given.input_shape) if given.input_shape else {}
    with closing(Subject(given.model, shapes, threads)) as subject, Progress() as bar:
        programs = Programs(given.model, subject, settings, preprocessing, calibration)
        evaluation = evaluate(programs, lineup, settings, threads, bar)
    facts, findings = outcome.describe(evaluation, settings, given.calibration)
    findings.append("Times are from a decoded picture to the answer, with resizing and all that follows the model.")
    rows: list[Row] = []
    for score, judgement in zip(evaluation.scores, outcome.judged(evaluation, settings), strict=True):
        summary = score.result.summary()
        rows.append({"precision": score.precision} | {key: summary[key] for key in _OF_A_RESULT} | judgement)
    column = outcome.TOP1 if settings.task == "classify" else outcome.MAP
    plots = [
        report.column_plot(column.title, rows, column, _label),
        report.column_plot("Median latency, ms", rows, report.MEDIAN, _label),
    ]
    data = {"model": str(given.model), "test_set": facts, "method": {"threads": threads}}
    return Report("accuracy", given.model.name, _COLUMNS, rows, data, findings, plots)


def _label(row: Row) -> str:
    return f"{row['precision']} {row['engine']}".strip()


def _lineup(given: Namespace, preprocessing: Preprocessing) -> list[tuple[str, str]]:
    if not is_compiled(given.model):
        return list(dict.fromkeys([("fp32", "cpu"), *itertools.product(given.precisions, given.devices)]))
    if given.precisions != ["fp32"] or given.input_shape or preprocessing != Preprocessing():
        raise UsageError("a DFP's precision, shape and preprocessing are fixed; give the ONNX model")
    return [("", device) for device in dict.fromkeys(given.devices)]


def _calibration_of(given: Namespace) -> Calibration | None:
    is_needed = "int8" in given.precisions or (given.max_error is not None and set(given.precisions) != {"fp32"})
    if is_needed and not given.calibration:
        raise UsageError("int8 and --max-error need --calibration, with pictures that are not in the test set")
    if not is_needed and (given.calibration or given.max_error is not None):
        raise UsageError("--calibration is for --precisions int8, or with --max-error for any but fp32")
    if is_needed and not given.calibration.is_dir():
        raise InvalidError(f"there is no folder {str(given.calibration)!r}")
    return Calibration(given.calibration, max_error=given.max_error) if is_needed else None
