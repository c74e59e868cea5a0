"""Engines' names, such as cuda:1:tf32 and torch:cuda:half, and which engines race by default."""

import importlib.util
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mxflow._console import parse_choice
from mxflow._native import core

ONNXRUNTIME = "onnxruntime"
OPENVINO = "openvino"
TORCH = "torch"
COMPILED_TORCH = "torch-compile"
NCNN = "ncnn"
MNN = "mnn"
PEERS = (ONNXRUNTIME, OPENVINO, TORCH, COMPILED_TORCH, NCNN, MNN)

TF32 = "tf32"
HALF = "half"

# The package of each peer that runs on NVIDIA's GPUs, and a file that only its build for them has.
_CUDA_BUILDS = {
    TORCH: ("torch", "lib/libtorch_cuda.so"),
    COMPILED_TORCH: ("torch", "lib/libtorch_cuda.so"),
    ONNXRUNTIME: ("onnxruntime", "capi/libonnxruntime_providers_cuda.so"),
}


class Name(NamedTuple):
    kind: str  # A peer, or a device without its number.
    gpu: int | None
    arithmetic: str  # TF32, HALF, or empty for the model's own.

    @property
    def device(self) -> str:
        return self.kind if self.gpu is None else f"{self.kind}:{self.gpu}"


def split(engine: str) -> Name:
    kind = engine.partition(":")[0]
    rest = engine.removeprefix(kind)
    if kind in _CUDA_BUILDS:
        found = re.fullmatch(r"(?:(?P<gpu>:cuda)(?::(?P<number>[0-9]+))?)?(?::(?P<arithmetic>half|tf32))?", rest)
        forms = f"{kind}, {kind}:cuda or {kind}:cuda:N, then :half, or :tf32 on a GPU"
    elif kind in ("cuda", "opencl"):
        found = re.fullmatch(r"(?P<gpu>)(?::(?P<number>[0-9]+))?(?::(?P<arithmetic>half|tf32))?", rest)
        forms = f"{kind} or {kind}:N, then :half{' or :tf32' * (kind == 'cuda')}"
    elif rest:
        found, forms = None, kind
    else:
        return Name(kind, None, "")
    if not found or (found["arithmetic"] == TF32 and "cuda" not in engine):
        raise ValueError(f"there is no engine {engine!r}; write {forms}")
    return Name(kind, None if found["gpu"] is None else int(found["number"] or 0), found["arithmetic"] or "")


def is_peer(engine: str) -> bool:
    return engine.partition(":")[0] in PEERS


def parse_engine(text: str, peers: Sequence[str] = PEERS) -> str:
    engine = parse_choice(text, [*core.devices, *peers], "device or peer" if peers else "device")
    split(engine)
    return engine


def parse_device(text: str) -> str:
    return parse_engine(text, peers=())


def installed_peers(device: str, among: Sequence[str] = PEERS) -> list[str]:
    """On its hardware, and with its arithmetic. For any device but cuda, that is the CPU."""
    if split(device).kind == "cuda":
        return [f"{peer}:{device}" for peer, build in _CUDA_BUILDS.items() if peer in among and _has(*build)]
    return [peer for peer in (ONNXRUNTIME, OPENVINO) if peer in among and _has(peer, "")]


def _has(package: str, file: str) -> bool:
    found = importlib.util.find_spec(package)
    return any((Path(folder) / file).exists() for folder in (found and found.submodule_search_locations) or ())
