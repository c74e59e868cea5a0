"""What `gpu.sh run` does, inside the unpacked bundle."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import correctness
import gpus
from jobs import Record, Stage, in_parallel, line_of
from speed import Race
from subjects import ATTENTION, Model, all_models

_STAGES = ("suite", "models", "sanitizer", "speed")
_RACED = ("resnet50", "detector", "volume3d", "encoder")
# The shares of the time by which the devices must have started, and the stages before `speed` have ended.
_STARTED, _CHECKED = 0.2, 0.55


def _options(models: dict[str, Model]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpu.sh run",
        description="Tests each GPU against the reference, and races it. The exit status is 1 if a check fails.",
    )
    add = parser.add_argument
    add("-o", dest="folder", type=Path, default=Path("gpu-check"), help="for log.txt and results.json (gpu-check)")
    add("--stages", nargs="+", choices=_STAGES, default=_STAGES, help="(all)")
    add("--devices", nargs="+", metavar="DEVICE", help="such as cuda:1 or opencl (every GPU)")
    add("--models", nargs="+", choices=models, help=f"(all, of which it races {', '.join(_RACED)})")
    add("--frames", type=int, default=200, help="timed for each engine (200)")
    add("--seconds", type=int, default=560, help="the time limit for it all (560)")
    return parser.parse_args()


def _check(options: argparse.Namespace, known: dict[str, Model], record: Record) -> str:
    """Returns the table of speeds."""

    def stage(name: str, share: float) -> Stage:
        return Stage(name, record, record.start + share * options.seconds)

    start = stage("start", _STARTED)
    devices = gpus.find_devices(start, options.devices)
    if not devices:
        return ""
    checked = (options.models or list(known)) if "models" in options.stages else []
    raced = options.models or [name for name in _RACED if name in known] or list(known)
    raced = raced if "speed" in options.stages else []
    made = set()

    def make(name: str) -> None:
        with start.check(f"compile {name}"):
            known[name].make(start)
            made.add(name)

    in_parallel(make, dict.fromkeys([ATTENTION, *checked, *raced]))
    engines = gpus.start_engines(start, devices, known[ATTENTION])
    models = [known[name] for name in checked if name in made]
    race = Race(engines, [known[name] for name in raced if name in made], options.frames)
    work: dict[str, Callable[[Stage], None]] = {
        "suite": lambda own: correctness.check_suite(own, engines),
        "models": lambda own: correctness.check_models(own, engines, models),
        "sanitizer": lambda own: correctness.check_with_sanitizer(own, engines),
        "speed": race.compile_ahead,
    }
    in_parallel(lambda name: work[name](stage(name, _CHECKED if raced else 1)), set(options.stages), len(work))
    if not raced:
        return ""
    race.run(stage("speed", 1))
    return race.table()


def main() -> int:
    known = all_models()
    options = _options(known)
    record = Record(options.folder)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: setattr(record, "is_interrupted", True))
    gpus.set_variables()
    table = _check(options, known, record)
    checks = record.results["checks"]
    failed, skipped = ([check for check in checks if check["result"] == each] for each in ("FAILED", "skipped"))
    record.note(is_complete=not record.is_interrupted, passed=not failed, table=table)
    counts = f"{len(checks) - len(failed) - len(skipped)} passed, {len(failed)} failed and {len(skipped)} skipped"
    ending = f"{counts} in {record.results['seconds']:.0f} s; see {options.folder / 'log.txt'}"
    record.say("\n".join(["", *map(line_of, failed + skipped), "", *[table] * bool(table), ending]))
    return 130 if record.is_interrupted else int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
