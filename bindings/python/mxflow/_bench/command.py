"""mxbench's command line."""

import os
import warnings

from mxflow._bench import compare, generate, options, suite, sweep, tts
from mxflow._bench.accuracy import command as accuracy
from mxflow._bench.faults import FaultsError
from mxflow._bench.report import Report
from mxflow._bench.unfinished import UNFINISHED
from mxflow._console import Parser, note, run_command
from mxflow._errors import InvalidError
from mxflow._files import make_folders

_COMMANDS = {"accuracy": accuracy, "compare": compare, "generate": generate, "suite": suite, "sweep": sweep, "tts": tts}
_EXAMPLES = """\
  mxbench accuracy yolo.onnx labels.json
  mxbench compare model.onnx
  mxbench generate smollm2
  mxbench suite suite.yml
  mxbench sweep net3d.onnx --dense
  mxbench tts voice.onnx"""


def _parser() -> Parser:
    parser = Parser(prog="mxbench", description="Checks models' outputs, and then times them.", examples=_EXAMPLES)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY, examples=module.EXAMPLES)
        module.declare(command)
        options.add_outputs(command, f"mxbench-{name}")
    return parser


def _bench() -> int:
    given = _parser().parse_args()
    folder = given.output_dir
    is_new = not folder.exists()
    make_folders(folder)
    try:
        if not os.access(folder, os.W_OK):
            raise InvalidError(f"the folder {str(folder)!r} cannot be written")
        report: Report = _COMMANDS[given.command].run(given)
        json_text = report.write(folder)
        if given.command == "suite":
            (folder / UNFINISHED).unlink(missing_ok=True)
    except FaultsError as error:
        for fault in error.faults:
            note("mxbench", f"error: {fault}")
        return 1
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
    print(json_text if given.json else report.as_text(), end="", flush=True)
    note("mxbench", f"wrote {folder / 'report.html'}, with results.json and results.csv")
    if report.has_failure:
        note("mxbench", "error: a row failed or regressed")
    return int(report.has_failure)


def main() -> int:
    warnings.showwarning = lambda message, *_, **__: note("mxbench", str(message))  # Such as the compiler's notes.
    return run_command("mxbench", _bench)
