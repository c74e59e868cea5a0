"""The stages that hold the GPUs against the reference."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from gpus import Engine
from jobs import BUNDLE, CORES, FailedError, SkippedError, Stage, failure_of, in_parallel
from subjects import Model

# mxrun's own for float32, and mxbench's for the others.
_TOLERANCES = {"": 3e-4, "tf32": 0.02, "half": 0.1}
# A model would also be right if the CPU had run it.
_LEAST_SHARE = 0.99

# The one test that is left out reads the kernels' sources.
_SUITES = {"cuda": "*cuda*", "opencl": "*opencl*:OpenCl*:-*.TuningIsRedone*"}
# Kernels whose threads share memory.
_RACY = ("LayerNorm", "ReductionsAndSoftmax", "Copies", "PackedMatrices", "Tiles", "FewQueries")
# Parts of the names of NVIDIA's kernels, which are not this project's to race, and would take most of the time.
_NVIDIAS = ("_ZN", "cudnn", "gemm", "nvjet", "xmma")
# A fault on a GPU fails all later tests in its process, so there are several.
_SHARDS = 6


class _Tests(NamedTuple):
    name: str
    device: str
    program: str
    filter: str
    shard: int = 0
    shards: int = 1
    wrapper: Sequence[str] = ()

    def sharded(self, count: int) -> list["_Tests"]:
        return [self._replace(name=f"{self.name} {at + 1}/{count}", shard=at, shards=count) for at in range(count)]


def check_suite(stage: Stage, engines: Sequence[Engine]) -> None:
    jobs = []
    for engine in engines:
        if engine.arithmetic or engine.kind not in _SUITES:
            continue
        if engine.kind == "opencl" and engine.device != "opencl:0":
            with stage.check(engine.device):
                raise SkippedError("the suite runs on OpenCL's first device only")
            continue
        jobs.append(_Tests(f"{engine.device} state", engine.device, "engine_test", "State.*"))
        jobs += _Tests(engine.device, engine.device, "devices_test", _SUITES[engine.kind]).sharded(_SHARDS)
    in_parallel(lambda tests: _run_tests(stage, tests), jobs, CORES // 2)


def check_with_sanitizer(stage: Stage, engines: Sequence[Engine]) -> None:
    device = next((engine.device for engine in engines if engine.kind == "cuda"), None)
    program = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path="/usr/local/cuda/bin")
    if not device or not program:
        with stage.check("compute-sanitizer"):
            raise FailedError("it is not on the PATH") if device else SkippedError("there is no cuda device")
        return
    # mxflow checks each call's status itself, and some calls are meant to fail.
    memcheck = [program, "--error-exitcode=9", "--tool=memcheck", "--report-api-errors=no", "--padding=32"]
    racecheck = [program, "--error-exitcode=9", "--tool=racecheck"]
    racecheck += [f"--kernel-name-exclude=kns={part}" for part in _NVIDIAS]
    racy = ":".join(f"*.{test}/cuda" for test in _RACY)
    jobs = _Tests("racecheck", device, "devices_test", racy, wrapper=racecheck).sharded(2)
    jobs += _Tests("memcheck", device, "devices_test", _SUITES["cuda"], wrapper=memcheck).sharded(_SHARDS)
    in_parallel(lambda tests: _run_tests(stage, tests), jobs, CORES // 2)


def _run_tests(stage: Stage, tests: _Tests) -> None:
    kind, _, number = tests.device.partition(":")
    variables = {"GTEST_SHARD_INDEX": str(tests.shard), "GTEST_TOTAL_SHARDS": str(tests.shards)}
    if kind == "cuda":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        variables |= {
            "MXFLOW_TEST_CUDA": "alone",
            "CUDA_VISIBLE_DEVICES": visible.split(",")[int(number)] if visible else number,
        }
    with stage.check(tests.name) as check:
        command = [*tests.wrapper, BUNDLE / "tests" / tests.program, f"--gtest_filter={tests.filter}"]
        done = stage.attempt(*command, **variables)
        passed, failed = (
            re.findall(rf"^\[ +{word} +\] (\w+[./]\S+?),? ", done.output, re.M) for word in ("OK", "FAILED")
        )
        if failed:
            raise FailedError(", ".join(dict.fromkeys(failed)))
        if done.status != 0:
            raise failure_of(done)
        if not passed:
            raise FailedError("no test ran")
        check |= {"detail": f"{len(passed)} tests", "tests": passed}


def check_models(stage: Stage, engines: Sequence[Engine], models: Sequence[Model]) -> None:
    in_parallel(lambda model: _check_model(stage, engines, model), models)


def _check_model(stage: Stage, engines: Sequence[Engine], model: Model) -> None:
    expected = model.file("expected")
    with stage.check(f"{model.name} on reference"):
        stage.run(*model.command(), "--device=reference", "--threads=1", "--output-dir", expected)
    for engine in engines if expected.exists() else ():
        with stage.check(f"{model.name} on {engine.name}") as check:
            _compare(stage, engine, model, check)


def _compare(stage: Stage, engine: Engine, model: Model, check: dict[str, object]) -> None:
    """The frame that is compared comes after others, so on cuda it is a graph's replay."""
    flags = [*engine.flags, "--threads=2", "--json", "--expect", model.file("expected")]
    done = stage.attempt(*model.command(warmup=2), *flags, f"--tolerance={_TOLERANCES[engine.arithmetic]}")
    if not done.output.strip():
        raise failure_of(done)
    outputs = json.loads(done.output)["expect"]["outputs"]
    if problems := [f"{output['name']}: {output['problem']}" for output in outputs if not output["passed"]]:
        raise FailedError("; ".join(problems))
    if done.status != 0:
        raise failure_of(done)
    error = check["error"] = max(output["error"] for output in outputs)
    report = json.loads(stage.run(*model.command(), *engine.flags, "--threads=2", "--json", "--profile").output)
    share = check["device_share"] = report["profile"]["device_share"] or 0
    check["detail"] = f"error {error:.1e}, with {share:.1%} of the arithmetic on the device"
    if share < _LEAST_SHARE and engine.kind in _SUITES:
        raise FailedError(check["detail"])
