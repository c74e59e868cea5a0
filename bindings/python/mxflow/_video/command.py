"""mxvideo."""

import argparse
import logging
import sys
import time

from mxflow._console import (
    Parser,
    Progress,
    UsageError,
    argument,
    note,
    parse_choice,
    parse_count,
    parse_count_or_zero,
    parse_number,
    run_command,
)
from mxflow._errors import InvalidError
from mxflow._native import core
from mxflow._video.destinations import require_known_kind
from mxflow._video.results import Tally
from mxflow._video.runner import PRESETS, VideoRunner
from mxflow._video.sources import is_address, without_secrets

_EXAMPLES = """\
  mxcc yolo.onnx --task detect -o yolo.dfp                       first, a program with a task
  mxvideo yolo.dfp street.mp4 -o boxes.mp4
  mxvideo yolo.dfp a.mp4 b.mp4 -o boxes.mp4 --jsonl boxes.jsonl  writes boxes-0.mp4 and boxes-1.mp4
  mxvideo yolo.dfp 0 --frames 100 -o shots/cam.jpg               the first camera, as numbered pictures
  mxvideo yolo.dfp rtsp://user:password@camera/stream            JSON lines, until Ctrl-C"""


class _Masked(str):
    """An argument as a message may quote it, which keeps what was given."""

    given: str


def _masked(text: str, previous: str) -> str:
    if previous == "--option":
        masked = _Masked("KEY=***")
    elif is_address(text):
        masked = _Masked(without_secrets(text))
    else:
        return text
    masked.given = text
    return masked


def _given(text: str) -> str:
    return text.given if isinstance(text, _Masked) else text


def _parse_seconds(text: str) -> float:
    if (seconds := parse_number(text)) <= 0:
        raise ValueError(f"{text!r} is not above 0")
    return seconds


def _parser() -> Parser:
    parser = Parser(
        prog="mxvideo",
        description="Runs a detector or a classifier on videos, cameras and streams.",
        examples=_EXAMPLES,
    )
    add = parser.add_argument
    add("dfp", metavar="PROGRAM.dfp", help="from mxcc --task")
    add("sources", metavar="SOURCE", nargs="+", help="a file, a camera's number or device, or an address")
    add("-o", "--output", metavar="OUT", help="an annotated .mp4, .mov, .mkv or .webm, or numbered .jpg or .png")
    add("--jsonl", metavar="FILE", help="a line of JSON for each frame; - is standard output, the default without -o")
    add("--frames", type=argument(parse_count), metavar="N", help="the most to take of each source")
    add("--timeout", type=argument(_parse_seconds), default=10.0, metavar="S", help="for a stream (default: 10)")
    add(
        "--retries",
        type=argument(parse_count_or_zero),
        metavar="N",
        help="how often in a row a live source is opened again (default: without end, once it has worked)",
    )
    add("--option", action="append", dest="options", metavar="KEY=VALUE", help="FFmpeg's, for opening the sources")
    add("--preset", choices=PRESETS, default=PRESETS[0], metavar="NAME", help="x264's (default: ultrafast)")
    add("--font", metavar="FILE", help="for the labels (default: an installed one that has their letters)")
    add(
        "--device",
        type=argument(lambda text: parse_choice(text, core.devices, "device")),
        default="auto",
        help="as for mxrun (default: auto)",
    )
    add("--half", action="store_true", help="let a GPU compute in half precision")
    add("--tf32", action="store_true", help="let an NVIDIA GPU multiply on its tensor cores")
    add("--threads", type=argument(parse_count_or_zero), default=0, metavar="T", help="for the program, in all")
    add("--streams", type=argument(parse_count_or_zero), default=0, metavar="S", help="frames that compute at once")
    return parser


def _parse() -> argparse.Namespace:
    """The parser quotes arguments in its errors, so it never sees a secret."""
    parts = [part for text in sys.argv[1:] for part in (text.split("=", 1) if text.startswith("--") else [text])]
    options = _parser().parse_intermixed_args(list(map(_masked, parts, ["", *parts])))
    options.sources = list(map(_given, options.sources))
    pairs = [_given(text).partition("=") for text in options.options or []]
    if not all(key and sign for key, sign, _ in pairs):
        raise UsageError("--option takes KEY=VALUE")
    options.options = {key: value for key, _, value in pairs}
    files = {"the program": options.dfp, "-o": options.output, "--jsonl": options.jsonl, "--font": options.font}
    for role, name in files.items():
        if isinstance(name, _Masked):
            raise UsageError(f"{role} must be a file, and {name!r} is an address")
    if options.output is not None:
        try:
            require_known_kind(options.output)
        except InvalidError as error:
            raise UsageError(str(error)) from None
    elif options.jsonl is None:
        options.jsonl = "-"
    return options


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note("mxvideo", record.getMessage())


def _summary(tally: Tally) -> str:
    extras = {"dropped": tally.dropped, "damaged": tally.damaged, "reconnections": tally.reconnections}
    counts = [f"{count} {word.removesuffix('s') if count == 1 else word}" for word, count in extras.items() if count]
    return ", ".join([f"{tally.name}: {tally.frames} frame{'s' * (tally.frames != 1)}", *counts])


def _run() -> int:
    options = _parse()
    logging.getLogger("mxflow").addHandler(_Notes())
    video = VideoRunner(**vars(options))
    totals = [min(filter(None, (tally.total, options.frames)), default=0) for tally in video.tallies]
    shows_bar = not (options.jsonl == "-" and sys.stdout.isatty())
    start = time.perf_counter()
    try:
        with video, Progress() as bar:
            for done, _ in enumerate(video, 1):
                if shows_bar:
                    bar.show(done, max(sum(totals), done) if all(totals) else done)
    finally:
        seconds = time.perf_counter() - start
        if frames := sum(tally.frames for tally in video.tallies):
            for tally in video.tallies:
                note("mxvideo", _summary(tally))
            note("mxvideo", f"{frames / seconds:.1f} frames a second on {video.device}, for {seconds:.1f} s")
    return 0


def main() -> int:
    return run_command("mxvideo", _run)
