"""ONNX Runtime's execution providers and their options, as mxflow's devices."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mxflow._errors import InvalidError, UnsupportedError

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
_OPENCL = "OpenCLExecutionProvider"
_DEVICES = {
    CPU: "cpu",
    CUDA: "cuda",
    _OPENCL: "opencl",
    "MxaExecutionProvider": "mxa",
    "MxaSimExecutionProvider": "sim",
}
NAMES = tuple(_DEVICES)

_OPTIONS = {_OPENCL: ("device_id", "half"), CUDA: ("device_id", "half", "use_tf32")}
_SWITCHES = {"0": "0", "false": "0", "1": "1", "true": "1"}
# These tune ONNX Runtime's allocator and its choice of kernels.
_WITHOUT_EFFECT_ON_CUDA = {
    "arena_extend_strategy",
    "cuda_mem_limit",
    "cudnn_conv1d_pad_to_nc1d",
    "cudnn_conv_algo_search",
    "cudnn_conv_use_max_workspace",
    "do_copy_in_default_stream",
    "enable_cuda_graph",
    "enable_skip_layer_norm_strict_mode",
    "fuse_conv_bias",
    "gpu_external_alloc",
    "gpu_external_empty_cache",
    "gpu_external_free",
    "gpu_mem_limit",
    "prefer_nhwc",
    "sdpa_kernel",
    "tunable_op_enable",
    "tunable_op_max_tuning_duration_ms",
    "tunable_op_tuning_enable",
    "use_ep_level_unified_stream",
}
_USERS_STREAM = ("has_user_compute_stream", "user_compute_stream")

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]]


@dataclass(frozen=True)
class Request:
    """A provider with its options, as the caller gave them."""

    name: str
    options: Mapping[Any, Any]
    later: tuple[str, ...] = ()  # The providers that are listed after it.

    @property
    def family(self) -> str:
        return _DEVICES[self.name]


@dataclass(frozen=True)
class Provider:
    name: str
    settings: dict[str, str]  # The options that have an effect.

    @property
    def device(self) -> str:
        return _DEVICES[self.name] + (f":{self.settings['device_id']}" if "device_id" in self.settings else "")

    def has(self, switch: str) -> bool:
        return self.settings.get(switch) == "1"


def requests(providers: Providers | None, options: Sequence[Mapping[Any, Any]] | None) -> Iterator[Request]:
    """Those that mxflow has, and in the end the CPU. It warns of the others as it passes them."""
    providers = providers or [CPU]
    if isinstance(providers, str):
        raise TypeError(f"providers must be a list, such as [{providers!r}]")
    if options and len(options) != len(providers):
        raise InvalidError("there must be as many provider_options as providers")
    pairs = [
        (provider, options[index] if options else {}) if isinstance(provider, str) else provider
        for index, provider in enumerate(providers)
    ]
    for index, (name, given) in enumerate(pairs):
        if name in _DEVICES:
            yield Request(name, given, tuple(later for later, _ in pairs[index + 1 :]))
        else:
            warnings.warn(f"mxflow has no {name}, and passes it over; it has {', '.join(_DEVICES)}", stacklevel=4)
    yield Request(CPU, {})


def provider_for(request: Request) -> Provider:
    """As in ONNX Runtime, a value may be its text."""
    known = _OPTIONS.get(request.name)
    if known is None:
        return Provider(request.name, {})
    settings = {}
    for key, value in request.options.items():
        text = str(value).lower()
        if request.name == CUDA and key in _USERS_STREAM:
            if _SWITCHES.get(text) != "0":
                raise UnsupportedError(f"mxflow runs on streams of its own, so it cannot take the option {key!r}")
        elif key in known:
            if key != "device_id" and text not in _SWITCHES:
                raise InvalidError(f"the option {key!r} must be True or False, not {value!r}")
            settings[key] = text if key == "device_id" else _SWITCHES[text]
        elif request.name != CUDA or key not in _WITHOUT_EFFECT_ON_CUDA:
            raise InvalidError(f"{request.name} has the options {', '.join(map(repr, known))}, not {key!r}")
    return Provider(request.name, settings)


def providers_for(device: str, *, half: bool = False, tf32: bool = False) -> Providers:
    """What stands for a device of the CPU or a GPU, such as "cuda:1"."""
    family, colon, index = device.partition(":")
    name = next((name for name in (CPU, CUDA, _OPENCL) if _DEVICES[name] == family), None)
    if name is None or (colon and name == CPU):
        raise InvalidError(f"the device must be 'cpu', 'cuda' or 'opencl', or a GPU such as 'cuda:1', not {device!r}")
    options: dict[str, Any] = {"device_id": index} if colon else {}
    for option, spelling, is_set in (("half", "half", half), ("use_tf32", "tf32", tf32)):
        if is_set and option in _OPTIONS.get(name, ()):
            options[option] = True
        elif is_set:
            warnings.warn(f"{spelling} has no effect on {device}", stacklevel=2)
    return [(name, options)]
