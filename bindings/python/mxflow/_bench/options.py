"""The flags that several subcommands have."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mxflow._bench import machine
from mxflow._bench.names import installed_peers, parse_device, parse_engine
from mxflow._bench.race import Method
from mxflow._bench.subject import preprocessing_in, probe
from mxflow._bench.values import parse_channels
from mxflow._calibration import RESIZINGS, Preprocessing, refuse_fractions
from mxflow._console import (
    Parser,
    UsageError,
    argument,
    parse_count,
    parse_count_or_zero,
    parse_pixel_range,
    parse_share,
    parse_sizes,
)
from mxflow._errors import InvalidError


def add_outputs(parser: Parser, folder: str) -> None:
    add = parser.add_argument
    add(
        "-o",
        "--output-dir",
        type=Path,
        default=Path(folder),
        metavar="DIR",
        help=f"for the reports (default: {folder})",
    )
    add("--json", action="store_true", help="print results.json in place of the table")


def add_threads(parser: Parser) -> None:
    parser.add_argument(
        "--threads",
        type=argument(parse_count_or_zero),
        default=0,
        metavar="T",
        help="for each engine (default: all cores)",
    )


def add_turns(parser: Parser, rounds: int) -> None:
    add_threads(parser)
    parser.add_argument(
        "--rounds",
        type=argument(parse_count),
        default=rounds,
        metavar="R",
        help=f"turns that each engine gets (default: {rounds})",
    )


def add_engines(parser: Parser, peers: Sequence[str], usual: str = "the device and its installed peers") -> None:
    def engines(text: str) -> list[str]:
        return list(dict.fromkeys(parse_engine(name, peers) for name in text.split(",")))

    add = parser.add_mutually_exclusive_group().add_argument
    add("--device", type=argument(parse_device), metavar="D", help="such as cuda or cuda:1:half (default: cpu)")
    add("--engines", type=argument(engines), metavar="A,B", help=f"devices, {', '.join(peers)} (default: {usual})")


def engines_of(options: Namespace, usual_peers: Sequence[str]) -> list[str]:
    device = options.device or "cpu"
    return options.engines or [device, *installed_peers(device, usual_peers)]


def add_method(parser: Parser, *, rounds: int) -> None:
    add = parser.add_argument
    add_turns(parser, rounds)
    add("--frames", type=argument(parse_count), metavar="N", help="timed in all (default: 0.3 s of them in each round)")
    add(
        "--warmup",
        type=argument(parse_count_or_zero),
        default=1,
        metavar="W",
        help="untimed frames after the checks (default: 1)",
    )
    add("--tolerance", type=argument(parse_share), metavar="X", help="the largest error that passes")


def add_shapes(parser: Parser) -> None:
    parser.add_argument(
        "--input-shape",
        type=argument(_named_shape),
        action="append",
        default=[],
        metavar="NAME=SHAPE",
        help="pins or replaces an input's shape",
    )


def add_preprocessing(parser: Parser) -> None:
    add = parser.add_argument
    for name in ("--mean", "--std"):
        add(name, type=argument(parse_channels), help="as for mxrun")
    add("--pixel-range", type=argument(parse_pixel_range), metavar="R", help="as for mxrun")
    add("--bgr", action="store_true", help="as for mxrun")
    add("--resize", choices=RESIZINGS, help="as for mxrun")


def preprocessing_of(options: Namespace) -> Preprocessing:
    try:
        if options.pixel_range is None:
            refuse_fractions(options.mean, options.std, "--pixel-range {}..{}")
    except InvalidError as error:
        raise UsageError(str(error)) from None
    return preprocessing_in(options)


def method_of(options: Namespace) -> Method:
    return Method(options.threads or machine.cores(), options.rounds, options.warmup, options.frames)


def describe_method(method: Method) -> dict[str, Any]:
    return {name: value for name, value in vars(method).items() if name != "memory_limit"}


def given_shapes(model: Path, named: Sequence[tuple[str, tuple[int, ...]]]) -> dict[str, tuple[int, ...]]:
    names = [port.name for port in probe(model).inputs]
    shapes = {name or (names[0] if len(names) == 1 else ""): sizes for name, sizes in named}
    if len(shapes) < len(named):
        raise UsageError("--input-shape is given twice for one input")
    if unknown := shapes.keys() - names:
        raise InvalidError(f"--input-shape must name one of the inputs {names}, not {unknown.pop()!r}")
    return shapes


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    return name, parse_sizes(sizes) if sizes else ()
