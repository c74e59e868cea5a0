"""Runs a script or a module with mxflow in the place of ONNX Runtime and of MemryX's SDK."""

import argparse
import importlib.util
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mxflow import __version__, replace_memryx, replace_onnxruntime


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
    replace_memryx()
    if options.is_module:
        module, code = _find_module(sys.argv[0], parser)
    else:
        module, code = _find_script(Path(sys.argv[0]), parser)
    # Unlike runpy's, it stays, so that exit handlers and threads can still pickle its classes.
    module.__name__ = "__main__"
    sys.modules["__main__"] = module
    exec(code, vars(module))


def _find_module(name: str, parser: argparse.ArgumentParser) -> tuple[ModuleType, CodeType]:
    spec = importlib.util.find_spec(name)
    if spec is not None and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(f"{name}.__main__")
    loader: Any = spec and spec.loader
    if spec is None or (code := loader.get_code(spec.name)) is None:
        parser.error(f"there is no module {name!r} to run")
    sys.argv[0] = spec.origin or name
    return importlib.util.module_from_spec(spec), code


def _find_script(script: Path, parser: argparse.ArgumentParser) -> tuple[ModuleType, CodeType]:
    if not script.is_file():
        parser.error(f"there is no file {str(script)!r}")
    if not sys.flags.safe_path:
        sys.path[0] = str(script.resolve().parent)
    module = ModuleType("__main__")
    module.__file__ = str(script.absolute())
    return module, compile(script.read_bytes(), module.__file__, "exec")


if __name__ == "__main__":
    main()
