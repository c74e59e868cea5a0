"""mxbench compare: one model on mxflow's devices and on the peers."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from mxflow._bench import options, report
from mxflow._bench.names import PEERS, is_peer, split
from mxflow._bench.race import race, steps_of
from mxflow._bench.report import Column, Report, Row
from mxflow._bench.subject import Shapes, Subject
from mxflow._bench.worker import Frame
from mxflow._console import Parser, Progress, argument, parse_count, spell

SUMMARY = "Races mxflow's devices and the installed peers on one model."
EXAMPLES = """\
  mxbench compare model.onnx
  mxbench compare model.onnx --device cuda:0:half
  mxbench compare detector.onnx --input photos --mean 127 --std 128 --engines cpu,sim,onnxruntime"""

SPEED_UP = Column("Speed-up", "speed_up", report.times)
_THROUGHPUT = Column("Throughput FPS", "throughput_fps")
_COLUMNS = [
    report.ENGINE,
    report.ERROR,
    report.RMS_ERROR,
    report.TOP1,
    Column("Compile ms", "compile_ms"),
    report.LOAD,
    report.MEDIAN,
    report.SPREAD,
    SPEED_UP,
    _THROUGHPUT,
    report.MEMORY,
    report.FAILURE,
]
_MOST_SAMPLES = 100


def declare(parser: Parser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="an ONNX model")
    options.add_engines(parser, PEERS)
    options.add_method(parser, rounds=7)
    add(
        "--streams",
        type=argument(parse_count),
        metavar="S",
        help="frames in flight for throughput (default: the threads)",
    )
    add("--no-throughput", action="store_true", help="time only the latency")
    options.add_shapes(parser)
    add(
        "--input",
        action="append",
        default=[],
        metavar="NAME=FILE",
        help="a .npy or .npz file, a picture or a folder (default: random)",
    )
    options.add_preprocessing(parser)


def run(given: Namespace) -> Report:
    method = options.method_of(given)
    names = options.engines_of(given, PEERS)
    streams = given.streams or method.threads
    preprocessing = options.preprocessing_of(given)
    shapes: Shapes = options.given_shapes(given.model, given.input_shape)
    with closing(Subject(given.model, shapes, method.threads)) as source, Progress(2 * steps_of(method)) as bar:
        frames = source.frames(given.input, preprocessing, _MOST_SAMPLES)
        shapes = common_shapes(frames)
        with closing(Subject(given.model, shapes, method.threads)) as subject:
            bar.say("latency")
            entries = [subject.entry(name, given.tolerance) for name in names]
            results = race(entries, subject.oracles, frames, method, bar)
            # A peer that nobody asked for has not failed if it cannot be given the model.
            absent = [each for each in results if each.is_unsupported and is_peer(each.engine) and not given.engines]
            rows = [result.summary() for result in results if result not in absent]
            for row in rows:
                row |= {"compile_ms": subject.compile_ms.get(row["engine"]), "throughput_fps": None}
            bar.say("throughput")
            sound = [row for row in rows if not row["failure"] and not given.no_throughput]
            entries = [subject.entry(row["engine"], given.tolerance, streams=streams) for row in sound]
            entries = [replace(entry, rms_tolerance=None) for entry in entries]  # One frame's spread tells too little.
            for row, result in zip(sound, race(entries, subject.oracles, frames[:1], method, bar), strict=True):
                row["throughput_fps"] = result.summary()["fps"]
                row["failure"] = result.failure and f"with {streams} streams: {result.failure}"
    findings = add_speed_ups(rows) + [f"{result.engine} is left out: {result.failure}." for result in absent]
    findings += [f"The input {name!r} is {spell(sizes) or 'a scalar'}." for name, sizes in shapes.items()]
    plots = [
        report.latency_plot("Median latency, ms", rows),
        report.column_plot(f"Throughput with {streams} in flight, FPS", rows, _THROUGHPUT),
        report.column_plot("Load time, ms", rows, report.LOAD),
        report.column_plot("Peak memory of the process, MiB", rows, report.MEMORY),
    ]
    data = {
        "model": str(given.model),
        "input_shapes": shapes,
        "method": options.describe_method(method) | {"streams": streams},
    }
    return Report("compare", given.model.name, _COLUMNS, rows, data, findings, plots)


def common_shapes(frames: Sequence[Frame]) -> Shapes:
    """Those of the inputs that have one shape in all frames."""
    found = {name: {np.load(frame[name], mmap_mode="r").shape for frame in frames} for name in frames[0]}
    return {name: shapes.pop() for name, shapes in found.items() if len(shapes) == 1}


def add_speed_ups(rows: Sequence[Row]) -> list[str]:
    """Over the first peer that ran, if possible with the same arithmetic, or else the first engine. It says which."""
    timed = [row for row in rows if row["latency_ms"]]
    peers = [row for row in timed if is_peer(row["engine"])]
    for row in rows:
        row["speed_up"] = row["speed_up_over"] = None
    for row in timed:
        alike = [peer for peer in peers if split(peer["engine"]).arithmetic == split(row["engine"]).arithmetic]
        base = (alike or peers or timed)[0]
        row |= {"speed_up": base["latency_ms"]["median"] / row["latency_ms"]["median"], "speed_up_over": base["engine"]}
    bases = list(dict.fromkeys(row["speed_up_over"] for row in timed))
    if len(bases) > 1:
        return [f"Speed-ups are over the first with the same arithmetic of {', '.join(bases)}, by the median."]
    return [f"Speed-ups are over {base}, by the median." for base in bases]
