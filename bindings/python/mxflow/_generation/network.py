"""A language model's graphs, which take tokens and score the next one."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mxflow._compiler import open_program
from mxflow._elements import Array
from mxflow._errors import InvalidError, UnsupportedError
from mxflow._generation.folder import Folder
from mxflow._model import NodeArg
from mxflow._providers import CPU, providers_for
from mxflow._session import InferenceSession
from mxflow._session_options import SessionOptions

LOGITS = "logits"
# A prompt is read in runs of this many tokens, so that its intermediate values stay small.
CHUNK = 512

_BRANCH = "use_cache_branch"
# By an input's name: its value, from the new tokens and the count of those before them.
_STEP_INPUTS: dict[str, Callable[[Sequence[int], int], Any]] = {
    "input_ids": lambda tokens, seen: [tokens],
    "attention_mask": lambda tokens, seen: np.ones((1, seen + len(tokens)), np.int64),
    "position_ids": lambda tokens, seen: np.arange(seen, seen + len(tokens))[None],
    "cache_position": lambda tokens, seen: np.arange(seen, seen + len(tokens)),
    "num_logits_to_keep": lambda tokens, seen: 1,
    _BRANCH: lambda tokens, seen: [seen > 0],
}
_ENCODER_RESULTS = ("encoder_hidden_states", "encoder_attention_mask")


class Session(Protocol):
    def get_inputs(self) -> list[NodeArg]: ...
    def get_outputs(self) -> list[NodeArg]: ...
    def new_state(self, carried: Mapping[str, str], /) -> Any: ...
    def run(self, names: Sequence[str], feed: Mapping[str, Any], /, *, state: Any = None) -> list[Any]: ...


def open_session(
    file: Path,
    is_decoder: bool,
    *,
    threads: int,
    device: str = "cpu",
    half: bool = False,
    tf32: bool = False,
    **compiling: Any,
) -> Session:
    providers = providers_for(device, half=half, tf32=tf32)
    dfp = open_program(file, target="cpu", last_step=LOGITS if is_decoder else None, **compiling)
    return InferenceSession(dfp, SessionOptions(intra_op_num_threads=threads), providers)


class Graph:
    """A session, with its ports sorted by their use."""

    def __init__(self, file: Path, session: Session) -> None:
        self.session = session
        self.inputs = {port.name: port for port in session.get_inputs()}
        self.pasts = [name for name in self.inputs if name.startswith("past")]
        self._step_inputs = [(name, port.dtype) for name, port in self.inputs.items() if name in _STEP_INPUTS]
        if unknown := [name for name in self.inputs if name not in (*self.pasts, *_STEP_INPUTS, *_ENCODER_RESULTS)]:
            raise UnsupportedError(f"{str(file)!r} has the input {unknown[0]!r}, which does not follow from a text")

    def step_feed(self, tokens: Sequence[int], seen: int) -> dict[str, Array]:
        return {name: np.asarray(_STEP_INPUTS[name](tokens, seen), dtype) for name, dtype in self._step_inputs}

    def links_to(self, pasts: Sequence[str]) -> dict[str, str]:
        """Its outputs that become those inputs."""
        presents = [port.name for port in self.session.get_outputs() if port.name.startswith("present")]
        pairs = [
            (name, name.replace("present", start, 1)) for name in presents for start in ("past_key_values", "past")
        ]
        return {present: past for present, past in pairs if past in pasts}


class Network:
    """Any threads may start readings of it at once."""

    def __init__(self, folder: Folder, open_graph: Callable[[Path, bool], Session]) -> None:
        decoder, first, encoder = folder.graphs
        self.decoder = Graph(decoder, open_graph(decoder, True))
        if not self.decoder.pasts:
            raise UnsupportedError(f"{str(decoder)!r} has no cache; export it with a task that ends in -with-past")
        self.first = Graph(first, open_graph(first, True)) if first else self.decoder
        self.encoder = Graph(encoder, open_graph(encoder, False)) if encoder else None
        # Such a decoder takes one token at a time after its first step.
        self.starts_apart = first is not None or _BRANCH in self.decoder.inputs
        self.first_links = self.first.links_to(self.decoder.pasts)
        if unfed := [name for name in self.decoder.pasts if name not in self.first_links.values()]:
            raise UnsupportedError(f"{str(decoder)!r} has the input {unfed[0]!r}, but no output for it")
        # What comes of the encoder's result is computed once.
        self.carried = self.decoder.links_to([name for name in self.decoder.pasts if ".encoder." not in name])
        self.empty_cache = {name: _empty(self.first.inputs[name], folder.head_size) for name in self.first.pasts}
        if encoder and folder.decoder_start is None:
            raise InvalidError(f"{str(folder.path)!r} has an encoder, but no config gives a decoder_start_token_id")
        self._start = [token for token in (folder.decoder_start, folder.forced_first_token) if token is not None]

    def split(self, prompt: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
        """What the encoder reads of a prompt, and what the decoder reads first."""
        return (prompt, self._start) if self.encoder else ((), prompt)


def _empty(port: NodeArg, head_size: int | None) -> Array:
    """An open size is the batch, a head's size, or else the length."""
    usual = {0: 1, 3: head_size or 0}
    sizes = [size if isinstance(size, int) else usual.get(axis, 0) for axis, size in enumerate(port.shape)]
    return np.zeros(sizes, port.dtype)


class Reading:
    """One text on its way through a network. `source` is for the encoder, if there is one."""

    def __init__(self, network: Network, source: Sequence[int] = ()) -> None:
        self._network = network
        self._seen = 0
        self._held: list[str] = []
        decoder = network.decoder
        if isinstance(decoder.session, InferenceSession) and decoder.session.get_providers() != [CPU]:
            # A GPU would otherwise be sent what comes of the encoder for every token.
            lasting = {*_ENCODER_RESULTS, *decoder.pasts} - {*network.carried.values()}
            self._held = [name for name in decoder.inputs if name in lasting]
            self._state = decoder.session.new_state(network.carried, hold=self._held)
        else:
            self._state = decoder.session.new_state(network.carried)
        self._starting = network.empty_cache  # These set the state in the next step.
        self._lasting: dict[str, Array] = {}
        if encoder := network.encoder:
            name = encoder.session.get_outputs()[0].name
            (hidden,) = encoder.session.run([name], encoder.step_feed(source, 0))
            self._lasting = dict(zip(_ENCODER_RESULTS, (hidden, np.ones((1, len(source)), np.int64)), strict=True))

    def read(self, tokens: Sequence[int]) -> Array:
        """Returns the scores of the token after these, of which there must be some."""
        if self._network.starts_apart and not self._seen:
            return self._first_step(tokens)
        length = 1 if self._network.starts_apart else CHUNK
        for start in range(0, len(tokens), length):
            (logits,) = self._step(self._network.decoder, [LOGITS], tokens[start : start + length], self._state)
        scores: Array = logits[0, -1]
        return scores

    def _first_step(self, tokens: Sequence[int]) -> Array:
        network = self._network
        logits, *presents = self._step(network.first, [LOGITS, *network.first_links], tokens, None)
        for past, value in zip(network.first_links.values(), presents, strict=True):
            (self._starting if past in network.carried.values() else self._lasting)[past] = value
        scores: Array = logits[0, -1]
        return scores

    def _step(self, graph: Graph, names: Sequence[str], tokens: Sequence[int], state: Any) -> list[Any]:
        lasting = {name: value for name, value in self._lasting.items() if name in graph.inputs}
        feed = graph.step_feed(tokens, self._seen) | lasting | self._starting
        outputs = graph.session.run(names, feed, state=state)
        self._seen += len(tokens)
        self._starting = {}
        if state is not None and self._held:
            self._lasting = {name: value for name, value in self._lasting.items() if name not in self._held}
        return outputs
