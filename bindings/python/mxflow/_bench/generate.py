"""mxbench generate: a language model's prompt and decoding, on mxflow and on the peers."""

import itertools
import statistics
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

from mxflow._bench import checks, machine, options, page, report
from mxflow._bench.names import HALF, ONNXRUNTIME, installed_peers, split
from mxflow._bench.race import SETTLE_SECONDS
from mxflow._bench.report import Column, Report, Row
from mxflow._bench.text_engines import DEVICES, GENAI, LLAMA, TextBench, TextEngine, Timing, is_ours, time_llama
from mxflow._bench.worker import Worker
from mxflow._console import (
    Parser,
    Progress,
    UsageError,
    argument,
    describe_error,
    parse_count,
    parse_share,
)
from mxflow._elements import Array
from mxflow._errors import Error, InvalidError
from mxflow._extras import is_installed
from mxflow._generation.folder import Folder
from mxflow._generation.vocabulary import Vocabulary

SUMMARY = "Times a language model's first token and its decoding, on mxflow and the installed peers."
EXAMPLES = """\
  mxbench generate smollm2
  mxbench generate smollm2 --device cuda
  mxbench generate smollm2-int4 --prompt-tokens 2048 --gguf smollm2-q4_0.gguf"""

# Its tokens are repeated as often as needed.
_TEXT = (
    "The ferry left the harbour at dawn, with forty passengers and a load of apples for the islands. By noon the wind "
    "had turned, and the captain chose to wait behind the northern cliffs until the sea grew calm again. "
)
_FIRST_TOKEN = Column("First token ms", "first_token_ms")
_PROMPT = Column("Prompt tokens/s", "prompt_tokens_per_second")
_DECODING = Column("Tokens/s", "tokens_per_second")
_SPEED_UPS = {
    _PROMPT: Column("Prompt speed-up", "prompt_speed_up", report.times),
    _DECODING: Column("Speed-up", "speed_up", report.times),
}
_COLUMNS = [
    report.ENGINE,
    report.ERROR,
    report.LOAD,
    _FIRST_TOKEN,
    _PROMPT,
    _SPEED_UPS[_PROMPT],
    _DECODING,
    _SPEED_UPS[_DECODING],
    report.SPREAD,
    report.MEMORY,
    report.FAILURE,
]


def declare(parser: Parser) -> None:
    add = parser.add_argument
    count = argument(parse_count)
    add("folder", type=Path, help="from Optimum or onnxruntime-genai's builder")
    add("--model", type=Path, metavar="FILE", help="the decoder within it, if there are several")
    add("--prompt-tokens", type=count, default=256, metavar="N", help="the prompt's length (default: 256)")
    add("--tokens", type=count, default=64, metavar="N", help="decoded after it (default: 64)")
    add("--precision", choices=["fp32", "fp16", "bf16", "int8-weights", "int4"], default="fp32", help="as for mxcc")
    add("--gguf", type=Path, metavar="FILE", help="the same model for llama.cpp, whose llama-bench must be on the PATH")
    options.add_engines(parser, (ONNXRUNTIME, GENAI, LLAMA))
    options.add_turns(parser, rounds=5)
    add("--tolerance", type=argument(parse_share), metavar="X", help="the largest error that passes")


def _engines(given: Namespace, is_builders: bool) -> list[str]:
    """ONNX Runtime has no switch for half precision, and a converted model would convert its caches at every step."""
    device = given.device or "cpu"
    peers = [] if split(device).arithmetic == HALF else installed_peers(device, [ONNXRUNTIME])
    peers += [GENAI] * (is_builders and split(device).kind != "cuda" and is_installed("onnxruntime_genai"))
    names: list[str] = given.engines or [device, *peers, *[LLAMA] * (given.gguf is not None)]
    for name in map(split, names):
        if name.kind not in (*DEVICES, ONNXRUNTIME, GENAI, LLAMA):
            raise UsageError(f"the devices for a language model are {', '.join(DEVICES)}, and not {name.kind}")
        if name.kind == ONNXRUNTIME and name.arithmetic == HALF:
            raise UsageError(f"{ONNXRUNTIME} runs the folder as it is, so for half precision give one in float16")
    return names


def run(given: Namespace) -> Report:
    folder = Folder(given.folder, given.model)
    is_builders = folder.setting("genai_config:model") is not None
    names = _engines(given, is_builders)
    if (LLAMA in names) != (given.gguf is not None):
        raise UsageError(f"the engine {LLAMA} and --gguf go together")
    if given.gguf:
        given.gguf.stat()
    tokens = _tokens(folder, given.prompt_tokens + given.tokens)
    threads = given.threads or machine.cores()
    engines = [TextEngine(name, folder, threads, given.prompt_tokens, given.precision, given.gguf) for name in names]

    with Progress(given.rounds + 2) as bar:
        expected, findings = _expected(replace(engines[0], name=ONNXRUNTIME), tokens)
        bar.advance()
        with ExitStack() as stack:
            racers = [_Racer(engine, tokens) for engine in engines]
            for racer in racers:
                racer.prepare(stack, expected, _tolerance(given, racer.engine.name, is_builders))
            bar.advance()
            for number in range(given.rounds):
                for racer in racers[:: -1 if number % 2 else 1]:
                    racer.take_turn()
                bar.advance()
    rows = [racer.summary() for racer in racers]
    findings += [f"The prompt has {given.prompt_tokens} tokens, and {given.tokens} follow it.", *_add_speed_ups(rows)]
    findings += [f"{LLAMA} times itself on another file, and its outputs are not checked."] * (LLAMA in names)
    plots = [
        _plot("Time to the first token, ms", racers, lambda timing: timing.first_token_ms),
        _plot("Decoding, tokens a second", racers, lambda timing: 1e3 / timing.token_ms),
    ]
    method = {"threads": threads, "rounds": given.rounds, "prompt_tokens": given.prompt_tokens, "tokens": given.tokens}
    data = {"folder": str(given.folder), "precision": given.precision, "method": method}
    return Report("generate", given.folder.resolve().name, _COLUMNS, rows, data, findings, plots)


def _tolerance(given: Namespace, engine: str, is_builders: bool) -> float:
    """The builder's files let a product round its input to 8 bits."""
    usual = checks.LOSSY_TOLERANCE if is_builders else checks.usual_tolerances(engine, given.precision)[0]
    return usual if given.tolerance is None else float(given.tolerance)


def _tokens(folder: Folder, count: int) -> list[int]:
    if folder.context_length is not None and count >= folder.context_length:
        raise InvalidError(f"there are {count} tokens in all, and the model's context holds {folder.context_length}")
    tokens = Vocabulary(folder.path / "tokenizer.json").encode(_TEXT, with_marks=False)
    return list(itertools.islice(itertools.cycle(tokens or [0]), count))


def _expected(oracle: TextEngine, tokens: Sequence[int]) -> tuple[list[Array] | None, list[str]]:
    """ONNX Runtime's scores, or the reason why there are none."""
    with Worker(oracle, tokens, machine.available_memory(), TextBench) as worker:
        try:
            worker.call(TextBench.load)
            return worker.call(TextBench.scores), []
        except Error as error:
            return None, [f"The outputs are not checked: {describe_error(error)}."]


class _Racer:
    """One engine. Its failure is recorded, and the others go on."""

    def __init__(self, engine: TextEngine, tokens: Sequence[int]) -> None:
        self.engine = engine
        self.rounds: list[Timing] = []
        self._tokens = tokens
        self._worker: Worker | None = None
        self._row: Row = {"engine": engine.name}
        self._row |= dict.fromkeys(["failure", "version", "checked_against", "error", "load_ms", "peak_memory_mb"])

    def prepare(self, stack: ExitStack, expected: list[Array] | None, tolerance: float) -> None:
        """The check warms it up too."""
        if self.engine.name == LLAMA:
            return
        with self._turn():
            self._worker = stack.enter_context(Worker(self.engine, self._tokens, machine.available_memory(), TextBench))
            self._row["version"], self._row["load_ms"] = self._worker.call(TextBench.load)
            scores = self._worker.call(TextBench.scores)
            if expected is not None:
                error = checks.largest_error(scores, expected)
                self._row |= {"checked_against": ONNXRUNTIME, "error": error}
                if not error <= tolerance:
                    raise Error(f"wrong output: the error is {error:.1e}, and the tolerance {tolerance:g}")

    def take_turn(self) -> None:
        if self._row["failure"]:
            return
        with self._turn():
            if self._worker is None:
                self._row["version"], timing = time_llama(self.engine, len(self._tokens) - self.engine.prompt_length)
            else:
                timing = self._worker.call(TextBench.times)
                self._row["peak_memory_mb"] = self._worker.peak_memory / 2**20
            self.rounds.append(timing)

    def summary(self) -> Row:
        row = self._row | {"rounds": [timing._asdict() for timing in self.rounds]}
        row |= dict.fromkeys([_FIRST_TOKEN.key, _PROMPT.key, _DECODING.key, "spread"])
        if self.rounds:
            firsts, others = zip(*self.rounds, strict=True)
            first, other = statistics.median(firsts), statistics.median(others)
            row |= {_FIRST_TOKEN.key: first, _PROMPT.key: 1e3 * self.engine.prompt_length / first}
            row |= {_DECODING.key: 1e3 / other, "spread": (max(others) - min(others)) / other if others[1:] else None}
        return row

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            yield
        except (Error, OSError, ValueError, KeyError) as error:  # The last two for what llama-bench prints.
            self._row["failure"] = describe_error(error)
            self.rounds = []
            if self._worker is not None:
                self._worker.close()
        time.sleep(SETTLE_SECONDS)


def _add_speed_ups(rows: Sequence[Row]) -> list[str]:
    peers = [row for row in rows if row["rounds"] and not is_ours(row["engine"])]
    for rate, speed_up in _SPEED_UPS.items():
        best = max((peer[rate.key] for peer in peers), default=None)
        for row in rows:
            row[speed_up.key] = row[rate.key] / best if best and row["rounds"] else None
    return ["Speed-ups are over the peer that is fastest at that job, by the median."] if peers else []


def _plot(title: str, racers: Sequence[_Racer], value_of: Callable[[Timing], float]) -> Element:
    bars = []
    for racer in racers:
        if values := list(map(value_of, racer.rounds)):
            name, median = racer.engine.name, statistics.median(values)
            bars.append(page.Bar(name, median, report.figure(median), not is_ours(name), (min(values), max(values))))
    return page.bars(title, bars)
