"""mxbench sweep: one model's speed over a range of input sizes."""

import math
import re
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from mxflow._bench import grid, options, page, report
from mxflow._bench.checks import largest_error
from mxflow._bench.grid import Side
from mxflow._bench.names import PEERS, is_peer
from mxflow._bench.race import Method, Result, race, steps_of
from mxflow._bench.report import Column, Report, Row
from mxflow._bench.subject import Shapes, Subject, probe
from mxflow._calibration import Preprocessing
from mxflow._compiler import NeuralCompiler
from mxflow._console import Parser, Progress, UsageError, argument, spell
from mxflow._errors import Error, ResourceError
from mxflow._files import write_whole
from mxflow._model import Model

SUMMARY = "Times a model over a range of input sizes, and names the fastest."
EXAMPLES = """\
  mxbench sweep net3d.onnx --dense --vary z=8:24 --vary xy=63:255 --max-memory 2G
  mxbench sweep detector.onnx --vary xy=320:640:64
  mxbench sweep encoder.onnx --vary batch=1,2,4 --vary sequence=32,64,128"""

_SPEED = Column("Speed [MPix/s]", "mpix_per_s")
_PIXELS = Column("pixel", "pixels", str)


def declare(parser: Parser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="an ONNX model")
    add(
        "--vary",
        type=argument(grid.parse_range),
        action="append",
        default=[],
        metavar="NAME=SIZES",
        help="z, xy, height, width, length, batch or an open dimension's name, over A:B, A:B:STEP or A,B,C",
    )
    add("--dense", action="store_true", help="time the model as mxcc --dense rewrites it")
    add(
        "--max-memory",
        type=argument(_parse_bytes),
        metavar="SIZE",
        help="for an engine's process, such as 2G (default: half of what is free)",
    )
    options.add_shapes(parser)
    options.add_engines(parser, PEERS, "the device")
    options.add_method(parser, rounds=3)


def run(given: Namespace) -> Report:
    names = options.engines_of(given, usual_peers=())
    if len(given.vary) > 2 or len(dict(given.vary)) < len(given.vary):
        raise UsageError("--vary takes one name, or two different ones")
    if given.dense and any(map(is_peer, names)):
        raise UsageError("--dense is for mxflow's devices, since the peers cannot run the rewritten model")
    method = options.method_of(given)
    method = replace(method, memory_limit=given.max_memory or method.memory_limit // 2)
    model = probe(given.model)
    if given.dense:
        NeuralCompiler(given.model, dense=True, target="cpu").run()  # A refusal is then told once.
    sides = grid.choose_sides(model, dict(given.vary))
    points = list(grid.points(model, sides, options.given_shapes(given.model, given.input_shape)))
    rows: list[Row] = []
    too_large: dict[str, list[tuple[int, ...]]] = {name: [] for name in names}
    with Progress() as bar:
        for number, (sizes, shapes) in enumerate(points):
            bar.show(number * steps_of(method), len(points) * steps_of(method))
            bar.say(spell(sizes))
            fitting = [
                name for name in names if not any(all(map(int.__ge__, sizes, other)) for other in too_large[name])
            ]
            results = {result.engine: result for result in _measure(given, model, shapes, fitting, method, bar)}
            for name in names:
                result = results.get(name) or Result(name, is_over_memory=True)
                if result.is_over_memory:
                    too_large[name].append(sizes)
                rows.append(_row(result, sizes, shapes, _pixels(model, sides, shapes, given.dense)))
    return _report(given, model, sides, rows, method)


def _parse_bytes(text: str) -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:i?B)?", text.strip(), re.IGNORECASE)
    if not found:
        raise ValueError(f"{text!r} is not a size such as 500M or 2G")
    return max(int(float(found[1]) * 1024 ** (1 + "KMGT".index(found[2].upper()))), 1)


def _measure(
    given: Namespace, model: Model, shapes: Shapes, names: Sequence[str], method: Method, bar: Progress
) -> list[Result]:
    def check(entry: int, frame: int, outputs: list[Any], expected: list[Any]) -> float:
        if not given.dense:
            return largest_error(outputs, expected)
        # The model as it is gives every stride-th of the dense outputs.
        strides = {axis.output_axis: axis.stride for axis in model.spatial_axes}
        return largest_error(
            [outputs[0][tuple(slice(None, None, strides.get(axis)) for axis in range(outputs[0].ndim))]], expected[:1]
        )

    if not names:
        return []
    with closing(Subject(given.model, shapes, method.threads)) as subject:
        try:
            if sum(math.prod(shapes[port.name]) * port.dtype.itemsize for port in model.inputs) > method.memory_limit:
                raise ResourceError("the input alone is over the memory limit")
            entries = [subject.entry(name, given.tolerance, dense=given.dense) for name in names]
            return race(entries, subject.oracles, subject.frames([], Preprocessing(), 1), method, bar, check)
        except Error as error:
            return [Result.failed(name, error) for name in names]


def _pixels(model: Model, sides: Sequence[Side], shapes: Shapes, is_dense: bool) -> int:
    """Output voxels, where the field of view tells them. Otherwise the input's pixels, or its tokens or frames."""
    first = model.inputs[0].name
    shape = shapes[first]
    counts = {axis: shape[axis] for side in sides for name, axis in side.places if name == first} | dict(
        enumerate(shape[:1])
    )
    for axis in model.spatial_axes:
        counts[axis.input_axis] = size = shape[axis.input_axis]
        if axis.field_of_view and not axis.is_padded:
            counts[axis.input_axis] = (size - axis.field_of_view) // (1 if is_dense else axis.stride) + 1
    return math.prod(counts.values())


def _row(result: Result, sizes: Sequence[int], shapes: Shapes, pixels: int) -> Row:
    """A size over the memory limit is what the sweep looks for, and no failure."""
    row: Row = result.summary() | {"sizes": list(sizes), "input_shapes": shapes, "pixels": pixels}
    row["mpix_per_s"] = pixels / row["latency_ms"]["median"] / 1e3 if row["latency_ms"] else None
    row["skipped"] = "over the memory limit" if result.is_over_memory else None
    return row | {"failure": None} if result.is_over_memory else row


def _heat_map(name: str, sides: Sequence[Side], rows: Sequence[Row]) -> Element:
    cells = {
        (str(row["sizes"][0]) if len(sides) == 2 else "", str(row["sizes"][-1])): (
            row["mpix_per_s"],
            _SPEED.text_in(row) or ("memory" if row["skipped"] else "failed"),
        )
        for row in rows
    }
    return page.heat_map(f"{name}: MPix/s by input size", " \\ ".join(side.name for side in sides), cells)


def _report(given: Namespace, model: Model, sides: Sequence[Side], rows: list[Row], method: Method) -> Report:
    axes = model.spatial_axes
    fields, strides = [axis.field_of_view for axis in axes], [axis.stride for axis in axes]
    findings = [f"Valid {side.name}: {side.rule}" for side in sides]
    if axes:
        known = f"The field of view is {spell(fields)} and the stride" if any(fields) else "The greatest stride is"
        findings.insert(0, f"{known} {spell(strides)}, in the order of the input's axes.")
    size_columns = [Column(f"{side.name}-shape", f"sizes.{index}", str) for index, side in enumerate(sides)]
    names = list(dict.fromkeys(row["engine"] for row in rows))
    plots, fastest = [], {}
    for name in names:
        own = [row for row in rows if row["engine"] == name]
        timed = [row for row in own if row["mpix_per_s"]]
        plots.append(_heat_map(name, sides, own))
        file = "speeds.tsv" if name == names[0] else f"speeds-{name.replace(':', '-')}.tsv"
        write_whole(given.output_dir / file, [report.delimited([*size_columns, _PIXELS, _SPEED], timed, "\t").encode()])
        if not timed:
            own[0]["failure"] = own[0]["failure"] or "no size fits the memory limit"
            continue
        best = max(timed, key=lambda row: row["mpix_per_s"])
        shape = best["input_shapes"][model.inputs[0].name]
        fastest[name] = {
            "sizes": best["sizes"],
            "tile": [shape[axis.input_axis] for axis in axes],
            "mpix_per_s": best["mpix_per_s"],
        }
        tile = f"a tile of {spell(fastest[name]['tile'])}" if axes else "an input"
        findings.append(f"Fastest on {name}: {tile}, as {spell(shape)}, at {_SPEED.text_in(best)} MPix/s.")
    data = {
        "model": str(given.model),
        "dense": given.dense,
        "field_of_view": fields,
        "stride": strides,
        "varied": [{"name": side.name, "least": side.least, "step": side.step} for side in sides],
        "fastest": fastest,
        "method": options.describe_method(method) | {"max_memory_mb": method.memory_limit >> 20},
    }
    columns = [*size_columns, report.ENGINE, _PIXELS, _SPEED, report.MEDIAN, report.SPREAD, report.MEMORY, report.ERROR]
    columns += [Column("Skipped", "skipped", None), report.FAILURE]
    return Report("sweep", given.model.name + ", dense" * given.dense, columns, rows, data, findings, plots)
