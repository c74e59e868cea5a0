"""Running a model in PyTorch, eagerly or compiled, from arrays on the host to arrays on the host."""

import multiprocessing
import threading
import warnings
from collections.abc import Callable
from typing import Any

import onnx
import torch

from mxflow._bench.engines import Engine, Feed, Loaded
from mxflow._bench.names import COMPILED_TORCH, HALF, TF32, split
from mxflow._bench.pytorch.translation import require_known_operators, translate
from mxflow._errors import DeviceError

# PyTorch compiles in the first, records a CUDA graph in the second, and replays it from the third on.
_FIRST_RUNS = 3


def prepare(engine: Engine) -> Callable[[], Loaded]:
    """PyTorch imports much on first use, which is no part of loading a model."""
    name = split(engine.name)
    if name.gpu is not None and name.gpu >= torch.cuda.device_count():
        reason = f"finds {torch.cuda.device_count()} GPUs" if torch.version.cuda else "is built without CUDA"
        raise DeviceError(f"there is no cuda:{name.gpu}: PyTorch {torch.__version__} {reason}")
    torch.ones(1, device="meta").relu()
    if name.kind == COMPILED_TORCH:
        # Under the worker's own method, its progress bars' locks would be reported as leaks.
        multiprocessing.set_start_method(None, force=True)
        torch.compile(torch.relu)
    return lambda: _Model(engine).loaded()


class _Model:
    def __init__(self, engine: Engine) -> None:
        self._name = name = split(engine.name)
        self._device = torch.device("cpu" if name.gpu is None else f"cuda:{name.gpu}")
        self._threads, self._streams = max(engine.threads // engine.streams, 1), engine.streams
        # PyTorch's CUDA graphs belong to one thread.
        self._mode = "reduce-overhead" if name.gpu is not None and engine.streams == 1 else "default"
        self._model = onnx.load(engine.file, format="protobuf")
        require_known_operators(self._model)
        self._modules: dict[tuple[Any, ...], Any] = {}  # By the inputs' shapes.
        self._own = threading.local()
        # By default, convolutions use TF32 and products do not. Inductor reads only these older switches.
        warnings.filterwarnings("ignore", ".*(TF32|TensorFloat32)")
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = name.arithmetic in (TF32, HALF)
        torch.backends.cudnn.benchmark = True

    def loaded(self) -> Loaded:
        version = f"PyTorch {torch.__version__}" + f", compiled ({self._mode})" * (self._name.kind == COMPILED_TORCH)
        if self._name.gpu is not None:
            gpu = torch.cuda.get_device_name(self._device)
            version += f", {self._device}: {gpu}, CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
        return Loaded(self._run, version)

    def _run(self, feed: Feed) -> list[Any]:
        if not hasattr(self._own, "is_set_up"):
            self._set_up_thread()
        shapes = tuple(array.shape for array in feed.values())
        if shapes not in self._modules:
            self._modules[shapes] = self._module_for(feed)
            for _ in range(_FIRST_RUNS):
                self._run(feed)
        with torch.inference_mode():
            outputs = self._modules[shapes](*[torch.from_numpy(array).to(self._device) for array in feed.values()])
            return [output.cpu().numpy() for output in outputs]  # The copy waits for the GPU.

    def _set_up_thread(self) -> None:
        self._own.is_set_up = True
        torch.set_num_threads(self._threads)
        if self._name.gpu is not None:
            torch.cuda.set_device(self._device)
            if self._streams > 1:
                torch.cuda.set_stream(torch.cuda.Stream())

    def _module_for(self, feed: Feed) -> Any:
        inputs = {name: torch.from_numpy(array) for name, array in feed.items()}
        module = translate(self._model, inputs, half=self._name.arithmetic == HALF).to(self._device).eval()
        # Tensor cores work on channels-last tensors, and the compiler would otherwise convert weights in every frame.
        if self._name.arithmetic or self._name.kind == COMPILED_TORCH:
            _store_weights_as(torch.channels_last, module, torch.nn.functional.conv2d)
        if self._name.arithmetic:
            _store_weights_as(torch.channels_last_3d, module, torch.nn.functional.conv3d)
        if self._name.kind != COMPILED_TORCH:
            return module.forward
        # With `fullgraph`, what it cannot compile is an error, and does not run eagerly.
        return torch.compile(module, mode=self._mode, fullgraph=True, dynamic=False)


def _store_weights_as(layout: Any, module: Any, convolution: Any) -> None:
    for node in module.graph.nodes:
        if node.target is convolution and (weights := node.args[1]).op == "get_attr":
            setattr(module, weights.target, getattr(module, weights.target).to(memory_format=layout))
