#!/usr/bin/env python3
"""Compiles published models with mxcc, runs them with mxrun, and holds the outputs against ONNX Runtime's."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cache import ROOT
from catalogue import all_checks
from check import Check, ExportError, SkipError
from engines import CheckError, Compiled, Reference

EXAMPLES = f"""\
examples:
  check_models.py --silero silero_vad.onnx
  check_models.py piper whisper --bin build/bin

Downloads and exports are kept in {ROOT}."""


@dataclass(frozen=True)
class Row:
    case: str
    result: Literal["ok", "FAILED", "not exported", "skipped"]
    detail: str = ""
    error: float | None = None


def _describe(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, CheckError | ExportError) else f"{type(error).__name__}: {text}"


def _run(check: Check, programs: Path) -> Iterator[Row]:
    """Whatever goes wrong, in a download or in either engine, becomes a row, and the other checks go on."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            model = check.model()
            compiled = Compiled(programs, model, Path(folder))
            reference = Reference(model)
        except SkipError as error:
            yield Row("", "skipped", str(error))
            return
        except ExportError as error:
            yield Row("", "not exported", _describe(error)[:300])
            return
        except Exception as error:
            yield Row("", "FAILED", _describe(error))
            return
        for name, case in check.cases.items():
            try:
                measured = case(compiled, reference)
            except Exception as error:
                yield Row(name, "FAILED", _describe(error))
                continue
            if measured <= check.tolerance:
                yield Row(name, "ok", error=measured)
            else:
                yield Row(name, "FAILED", f"past the tolerance of {check.tolerance:g}", measured)


def _print_line(check: str, case: str, error: str, result: str) -> None:
    print(f"{check:<28} {case:<29} {error:<8} {result}", flush=True)


def _parse_arguments() -> tuple[argparse.Namespace, list[Check]]:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=EXAMPLES, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="run the checks whose names hold this (default: all)")
    built = Path(__file__).resolve().parents[3] / "build" / "bin"
    parser.add_argument("--bin", type=Path, default=built, metavar="DIR", help="the folder of mxcc and mxrun")
    parser.add_argument("--silero", type=Path, metavar="FILE", help="silero_vad.onnx; its check is skipped without it")
    parser.add_argument("--list", action="store_true", help="print the checks' names")
    arguments = parser.parse_args()

    checks = all_checks(arguments.silero)
    for name in arguments.names:
        if not any(name in check.name for check in checks):
            parser.error(f"no check is named {name!r}; they are {', '.join(check.name for check in checks)}")
    for program in () if arguments.list else ("mxcc", "mxrun"):
        if not os.access(arguments.bin / program, os.X_OK):
            parser.error(f"there is no {program} in {arguments.bin}; build it, or give its folder with --bin")
    arguments.bin = arguments.bin.resolve()
    return arguments, [check for check in checks if any(name in check.name for name in arguments.names or [""])]


def main() -> int:
    arguments, checks = _parse_arguments()
    if arguments.list:
        print("\n".join(check.name for check in checks))
        return 0
    _print_line("check", "case", "error", "result")
    counts: Counter[str] = Counter()
    for check in checks:
        for row in _run(check, arguments.bin):
            counts[row.result] += 1
            error = "" if row.error is None else f"{row.error:.1e}"
            _print_line(check.name, row.case, error, f"{row.result}: {row.detail}" if row.detail else row.result)
    print(", ".join(f"{count} {result}" for result, count in counts.items()))
    return 0 if counts["ok"] and not counts["FAILED"] else 1


if __name__ == "__main__":
    sys.exit(main())
