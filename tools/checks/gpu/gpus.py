"""Finding the GPUs, and the drivers and libraries that they need."""

import ctypes
import importlib.util
import json
import os
import platform
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jobs import BUNDLE, CORES, NATIVE, FailedError, SkippedError, Stage
from subjects import Model

_ARITHMETICS = {"cuda": ("", "tf32", "half"), "opencl": ("", "half")}
_NVIDIA_OPENCL = "libnvidia-opencl.so.1"


class Engine(NamedTuple):
    device: str  # Such as cuda:0.
    arithmetic: str  # Empty for float32.

    @property
    def kind(self) -> str:
        return self.device.partition(":")[0]

    @property
    def name(self) -> str:
        return f"{self.device}:{self.arithmetic}".removesuffix(":")

    @property
    def flags(self) -> list[str]:
        return [f"--device={self.device}", *[f"--{self.arithmetic}"] * bool(self.arithmetic)]


def set_variables() -> None:
    """Those that the caller has set stay, but for the caches."""
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(BUNDLE / "python"), os.environ.get("PYTHONPATH")]))
    for name in "MXFLOW_CACHE", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR":
        (BUNDLE / name).mkdir()
        os.environ[name] = str(BUNDLE / name)
    # mxflow looks for pip's packages beside itself, and here it is not among them.
    packages = importlib.util.find_spec("nvidia")
    roots = (packages and packages.submodule_search_locations) or []
    if folders := [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]:
        os.environ.setdefault("MXFLOW_CUDA_LIBRARIES", os.pathsep.join(folders))
    if not _loads("libOpenCL.so.1"):
        os.environ.setdefault("MXFLOW_OPENCL_LIBRARY", str(BUNDLE / "opencl/libOpenCL.so.1"))
    vendors = list(Path("/etc/OpenCL/vendors").glob("*.icd"))
    if not any("nvidia" in file.name for file in vendors) and _loads(_NVIDIA_OPENCL):
        for file in vendors:
            shutil.copy(file, BUNDLE / "opencl")
        (BUNDLE / "opencl/nvidia.icd").write_text(f"{_NVIDIA_OPENCL}\n")
        os.environ.setdefault("OCL_ICD_VENDORS", f"{BUNDLE}/opencl/")


def find_devices(stage: Stage, wanted: Sequence[str] | None) -> list[str]:
    """Those that are wanted, or else all but OpenCL's CPUs."""
    machine = {"commit": (BUNDLE / "commit").read_text().strip(), "system": platform.platform(), "cores": CORES}
    machine |= {"python": platform.python_version(), "nvidia_gpus": ""}
    if shutil.which("nvidia-smi"):
        with stage.check("nvidia-smi") as check:
            query = "--query-gpu=name,memory.total,driver_version"
            check["detail"] = machine["nvidia_gpus"] = stage.run(
                "nvidia-smi", query, "--format=csv,noheader"
            ).output.strip()
    details: dict[str, str] = {}
    devices: list[str] = []
    with stage.check("list") as check:
        lines = stage.run(NATIVE / "mxrun", "--list-devices").output.splitlines()[1:]
        details = {name: detail.strip() for name, _, detail in (line.partition(" ") for line in lines)}
        usable = [name for name, detail in details.items() if not detail.startswith("not available")]
        gpus = [name for name in usable if name.partition(":")[0] in _ARITHMETICS and ", CPU," not in details[name]]
        devices = [f"{name}:0" if name in _ARITHMETICS else name for name in wanted] if wanted else sorted(gpus)
        if not devices:
            raise FailedError("there is no GPU")
        check["detail"] = "; ".join(f"{name} is {details.get(name, 'not listed')}" for name in devices)
    stage.record.note(machine=machine, devices=details)
    for kind in _ARITHMETICS:
        if not wanted and not any(name.startswith(kind) for name in devices):
            with stage.check(kind):
                listed = "; ".join(f"{name}: {detail}" for name, detail in details.items() if name.startswith(kind))
                is_needed = kind == "cuda" and machine["nvidia_gpus"]
                raise (FailedError if is_needed else SkippedError)(f"it has no GPU ({listed or 'it is not listed'})")
    return devices


def start_engines(stage: Stage, devices: Sequence[str], model: Model) -> list[Engine]:
    """One at a time, since a first session may tune itself. It leaves out only the half that OpenCL may lack."""
    engines = [Engine(name, each) for name in devices for each in _ARITHMETICS.get(name.partition(":")[0], ("",))]
    for engine in engines.copy():
        with stage.check(f"start {engine.name}") as check:
            done = stage.run(*model.command(), *engine.flags, "--json")
            report = json.loads(done.output)
            if not report["device"].startswith(engine.kind):
                raise FailedError(f"it ran on {report['device']}")
            if done.notes and engine.arithmetic and engine.kind == "opencl":
                engines.remove(engine)
                raise SkippedError(done.notes.strip())
            if done.notes and engine.kind == "cuda":  # Such as that cuDNN is missing.
                raise FailedError(done.notes.strip())
            check["detail"] = report["device_detail"]
    return engines


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
