"""What is measured on."""

import functools
import os
import platform
import re
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from mxflow._native import core

_FEATURES = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "asimd", "asimddp")


def _text(file: str) -> str:
    try:
        return Path(file).read_text(errors="replace")
    except OSError:
        return ""


def _field(file: str, name: str) -> str:
    found = re.search(rf"^(?:{name})\s*:\s*(.*)$", _text(file), re.MULTILINE)
    return found[1] if found else ""


def _bytes(file: str, name: str) -> int:
    return 1024 * int(_field(file, name).removesuffix("kB") or 0)


def peak_memory(process: int) -> int:
    return _bytes(f"/proc/{process}/status", "VmHWM")


def available_memory() -> int:
    limit = _text("/sys/fs/cgroup/memory.max").strip()
    free = _bytes("/proc/meminfo", "MemAvailable") or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(free, int(limit)) if limit.isdigit() else free


def cores() -> int:
    """Those that the process may use. Every engine is told this number, since each would guess another."""
    count = len(os.sched_getaffinity(0))
    quota = re.fullmatch(r"(\d+) (\d+)\n", _text("/sys/fs/cgroup/cpu.max"))
    return min(count, -(-int(quota[1]) // int(quota[2]))) if quota else count


@functools.cache
def _gpus() -> list[dict[str, str]]:
    """NVIDIA's. Each row of a report names its own GPU too, whoever made it."""
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    try:
        lines = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True).stdout.splitlines()
        return [dict(zip(("name", "memory", "driver"), line.rsplit(", ", 2), strict=True)) for line in lines]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def describe() -> dict[str, Any]:
    features = _field("/proc/cpuinfo", "flags|Features").split()
    return {
        "cpu": _field("/proc/cpuinfo", "model name") or platform.machine(),
        "features": [name for name in _FEATURES if name in features],
        "cores": cores(),
        "memory_mb": _bytes("/proc/meminfo", "MemTotal") >> 20,
        "system": platform.platform(),
    } | ({"gpus": _gpus()} if _gpus() else {})


def versions() -> dict[str, str]:
    found = {"mxflow": core.version, "python": platform.python_version()}
    for name in ("numpy", "onnxruntime", "onnxruntime-gpu", "onnxruntime-genai", "openvino", "torch", "ncnn", "mnn"):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
