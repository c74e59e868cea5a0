"""Runs a script or a module with mxflow in ONNX Runtime's place."""

import argparse
import runpy
import sys
from pathlib import Path

from mxflow import __version__, replace_onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser("python -m mxflow", description=__doc__)
    parser.add_argument("--version", action="version", version=f"mxflow {__version__}")
    parser.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT is a module's name")
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT ARGS", help="as they would follow python")
    options = parser.parse_args()
    if not options.command:
        parser.error("name a script")
    sys.argv = options.command
    replace_onnxruntime()
    if options.is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    script = Path(sys.argv[0])
    if not script.exists():
        parser.error(f"there is no file {sys.argv[0]!r}")
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
