"""The engines that run a language model, behind one interface. Only a worker process loads one."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mxflow._bench.engines import open_onnxruntime, version_of
from mxflow._bench.names import HALF, ONNXRUNTIME, TF32, Name, split
from mxflow._elements import Array
from mxflow._errors import Error
from mxflow._extras import require
from mxflow._forms import Numbers
from mxflow._generation.folder import Folder
from mxflow._generation.network import Network, Reading, open_session
from mxflow._model import NodeArg

DEVICES = ("cpu", "cuda", "opencl")
GENAI = "onnxruntime-genai"
LLAMA = "llama.cpp"
LLAMA_BENCH = "llama-bench"

# It takes more tokens, and gives a function that fetches the next one's scores.
Step: TypeAlias = Callable[[Sequence[int]], Callable[[], Array]]
# From a prompt, to a new text's step and the tokens that it must be given first.
Start: TypeAlias = Callable[[Sequence[int]], tuple[Step, Sequence[int]]]


@dataclass(frozen=True)
class TextEngine:
    name: str
    folder: Folder
    threads: int
    prompt_length: int
    precision: str
    gguf: Path | None


class Timing(NamedTuple):
    first_token_ms: float
    token_ms: float


class LoopingSession:
    """ONNX Runtime in the loop that its users write, where each cache goes out and comes back in."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def get_inputs(self) -> list[NodeArg]:
        return list(map(_port, self._session.get_inputs()))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(_port, self._session.get_outputs()))

    def new_state(self, carried: Mapping[str, str]) -> tuple[Mapping[str, str], dict[str, Array]]:
        return carried, {}

    def run(self, names: Sequence[str], feed: Mapping[str, Any], *, state: Any = None) -> list[Any]:
        carried, values = state or ({}, {})
        outputs = self._session.run([*names, *carried], {**values, **feed})
        values.update(zip(carried.values(), outputs[len(names) :], strict=True))
        return list(outputs[: len(names)])


class BindingSession(LoopingSession):
    """The same loop for a GPU, where the caches stay on it."""

    def __init__(self, session: Any, device: str, number: int) -> None:
        super().__init__(session)
        self._place = device, number

    def run(self, names: Sequence[str], feed: Mapping[str, Any], *, state: Any = None) -> list[Any]:
        carried, values = state or ({}, {})
        binding = self._session.io_binding()
        for name in values.keys() - feed.keys():
            binding.bind_ortvalue_input(name, values[name])
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        bound = list(dict.fromkeys([*names, *carried]))
        for name in bound:
            binding.bind_output(name, *(self._place if name in carried else ()))
        self._session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        outputs = dict(zip(bound, binding.get_outputs(), strict=True))
        values.update((name, outputs[output]) for output, name in carried.items())
        return [outputs[name].numpy() for name in names]


def is_ours(engine: str) -> bool:
    return engine.partition(":")[0] in DEVICES


def _open_peer(library: Any, name: Name, threads: int, file: Path, _is_decoder: bool) -> LoopingSession:
    session = open_onnxruntime(library, name, file, threads)
    return LoopingSession(session) if name.gpu is None else BindingSession(session, "cuda", name.gpu)


def _port(port: Any) -> NodeArg:
    element = port.type.removeprefix("tensor(").removesuffix(")")
    element = "float32" if element == "float" else element
    return NodeArg(port.name, Numbers(element), port.shape)


def _start_network(network: Network, prompt: Sequence[int]) -> tuple[Step, Sequence[int]]:
    source, first = network.split(prompt)
    reading = Reading(network, source)
    return lambda tokens: reading.read(tokens).copy, first


def _genai(library: Any, engine: TextEngine, length: int) -> Start:
    config = library.Config(str(engine.folder.path))
    file = str(engine.folder.graphs.decoder.relative_to(engine.folder.path))
    decoder = {"filename": file, "session_options": {"intra_op_num_threads": engine.threads}}
    config.overlay(json.dumps({"model": {"decoder": decoder}}))
    model = library.Model(config)
    parameters = library.GeneratorParams(model)
    parameters.set_search_options(max_length=length)

    def start(prompt: Sequence[int]) -> tuple[Step, Sequence[int]]:
        generator = library.Generator(model, parameters)

        def step(tokens: Sequence[int]) -> Callable[[], Array]:
            generator.append_tokens(np.array(tokens, np.int32))
            return lambda: generator.get_logits()[0, -1].copy()

        return step, prompt

    return start


class TextBench:
    """The worker's side. Every engine is given the same tokens, so that near ties cannot part them."""

    def __init__(self, engine: TextEngine, tokens: Sequence[int]) -> None:
        self._engine = engine
        self._prompt, self._rest = tokens[: engine.prompt_length], tokens[engine.prompt_length :]

    def load(self) -> tuple[str, float]:
        engine = self._engine
        name = split(engine.name)
        extra = "onnxruntime" if name.kind == ONNXRUNTIME else "genai"
        library = None if is_ours(engine.name) else require(name.kind.replace("-", "_"), extra, engine.name)
        self._version = f"{engine.name} {library.__version__}" if library else ""
        start = time.perf_counter()
        if name.kind == GENAI:
            self._start = _genai(library, engine, len(self._prompt) + len(self._rest) + 1)
        else:
            opener = partial(_open_peer, library, name, engine.threads) if library else self._open_ours
            self._start = partial(_start_network, Network(engine.folder, opener))
        return self._version, 1e3 * (time.perf_counter() - start)

    def _open_ours(self, file: Path, is_decoder: bool) -> Any:
        engine, name = self._engine, split(self._engine.name)
        half, tf32 = name.arithmetic == HALF, name.arithmetic == TF32
        session: Any = open_session(
            file,
            is_decoder,
            threads=engine.threads,
            device=name.device,
            half=half,
            tf32=tf32,
            precision=engine.precision,
        )
        self._version = version_of(session._runner, name)
        return session

    def scores(self) -> list[Array]:
        """Those after the prompt, and after all tokens."""
        step, first = self._start(self._prompt)
        after_prompt = step(first)()
        for token in self._rest:
            fetch = step([token])
        return [scores.astype(np.float32) for scores in (after_prompt, fetch())]

    def times(self) -> Timing:
        start = time.perf_counter()
        step, first = self._start(self._prompt)
        step(first)
        middle = time.perf_counter()
        for token in self._rest:
            step([token])
        return Timing(1e3 * (middle - start), 1e3 * (time.perf_counter() - middle) / len(self._rest))


def time_llama(engine: TextEngine, count: int) -> tuple[str, Timing]:
    """llama.cpp's own benchmark, with flash attention or without, whichever is faster at each job."""

    def fastest(*sizes: object) -> dict[str, Any]:
        flags = ["-m", engine.gguf, "-t", engine.threads, "-r", 1, "-o", "json", "-fa", "0,1", *sizes]
        done = subprocess.run([LLAMA_BENCH, *map(str, flags)], capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            raise Error(f"{LLAMA_BENCH} failed: {done.stderr.strip().splitlines()[-1:] or done.returncode}")
        best: dict[str, Any] = max(json.loads(done.stdout), key=lambda run: float(run["avg_ts"]))
        return best

    prompt = fastest("-p", engine.prompt_length, "-n", 0)
    decoding = fastest("-p", 0, "-n", count, "-d", engine.prompt_length)
    version = f"{LLAMA} {prompt['build_commit']}, {prompt['model_type']}"
    return version, Timing(1e3 * engine.prompt_length / prompt["avg_ts"], 1e3 / decoding["avg_ts"])
