"""From a prompt to a stream of text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Self, TypeAlias

from mxflow._errors import InvalidError
from mxflow._files import PathLike
from mxflow._generation.chat import ChatTemplate, Messages
from mxflow._generation.folder import Folder
from mxflow._generation.network import Network, Reading, open_session
from mxflow._generation.sampling import Sampler, check_count
from mxflow._generation.vocabulary import Vocabulary

StopReason: TypeAlias = Literal["stop_token", "max_tokens", "context"]


@dataclass
class _Progress:
    """It is apart from the Generation, so that no cycle keeps the cache of one that was dropped."""

    tokens: list[int] = field(default_factory=list)
    stop_reason: StopReason | None = None


class Generation:
    """An iterator of pieces of text, each of which is computed when it is asked for.

    prompt_tokens: what the model was given.
    tokens: those that it has made so far, without the stop token.
    stop_reason: None until it ends.
    """

    def __init__(self, prompt_tokens: list[int], progress: _Progress, pieces: Iterator[str]) -> None:
        self.prompt_tokens = prompt_tokens
        self.tokens = progress.tokens
        self._progress = progress
        self._pieces = pieces

    @property
    def stop_reason(self) -> StopReason | None:
        return self._progress.stop_reason

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        return next(self._pieces)


class TextGenerator:
    """A language model that is loaded once. Its generations are independent, and any threads may run them.

    folder: as Optimum or onnxruntime-genai's builder wrote it.
    model: the decoder's ONNX file within it, if that is not the usual one.
    threads: 0 takes the cores that the process may use.
    device: "cpu", "cuda" or "opencl", or a GPU such as "cuda:1".
    half, tf32: as for SyncAccl.
    precision, narrow_arithmetic: as for NeuralCompiler.
    """

    def __init__(
        self,
        folder: PathLike,
        *,
        model: PathLike | None = None,
        threads: int = 0,
        device: str = "cpu",
        half: bool = False,
        tf32: bool = False,
        precision: str = "fp32",
        narrow_arithmetic: bool = False,
    ) -> None:
        self._folder = Folder(folder, model)
        self._vocabulary = Vocabulary(self._folder.path / "tokenizer.json")
        self._template = ChatTemplate(self._folder)
        end = self._folder.special_tokens().get("eos_token")
        self._stop_tokens = self._folder.stop_tokens | {self._vocabulary.number_of(end) if end else None}
        self._network = Network(
            self._folder,
            partial(
                open_session,
                threads=threads,
                device=device,
                half=half,
                tf32=tf32,
                precision=precision,
                narrow_arithmetic=narrow_arithmetic,
            ),
        )

    def generate(
        self,
        prompt: str | Messages,
        *,
        max_tokens: int | None = 1024,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        chat: bool | None = None,
        template_variables: Mapping[str, Any] | None = None,
    ) -> Generation:
        """Streams the answer to a text, or to messages that each have a "role" and a "content".

        max_tokens: None goes on until a stop token or the end of the model's context.
        temperature, top_k, top_p: any of them has the tokens sampled. A temperature of 0 takes the best all the same.
        seed: makes the samples repeat.
        chat: whether the prompt goes through the model's chat template. By default it does if there is one.
        template_variables: more for that template, such as `tools`.
        """
        check_count("max_tokens", max_tokens, 0)
        sampler = Sampler(temperature, top_k, top_p, seed)
        if chat is None:
            chat = not isinstance(prompt, str) or bool(template_variables or self._template.source)
        tokens = self._chat_tokens(prompt, template_variables or {}) if chat else self._plain_tokens(prompt)
        if not tokens:
            raise InvalidError("the prompt is empty, and the model has no token to start a text with")
        if (limit := self._folder.context_length) is not None and len(tokens) >= limit:
            raise InvalidError(f"the prompt has {len(tokens)} tokens, and the model's context holds {limit} in all")
        progress = _Progress()
        is_continued = not chat and self._network.encoder is None
        made = self._make_tokens(tokens, sampler, max_tokens, progress)
        return Generation(list(tokens), progress, self._vocabulary.pieces(made, tokens if is_continued else ()))

    def _plain_tokens(self, prompt: str | Messages) -> list[int]:
        if not isinstance(prompt, str):
            raise InvalidError(f"without the chat template the prompt must be a string, not {type(prompt).__name__}")
        first = self._folder.first_token
        return self._vocabulary.encode(prompt) or ([] if first is None else [first])

    def _chat_tokens(self, prompt: str | Messages, variables: Mapping[str, Any]) -> list[int]:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if not (isinstance(messages, Sequence) and messages and all(map(_is_message, messages))):
            raise InvalidError("the prompt must be a string, or a list of messages that each have a role and a content")
        return self._vocabulary.encode(self._template.render(messages, variables), with_marks=False)

    def _make_tokens(self, prompt: list[int], sampler: Sampler, most: int | None, progress: _Progress) -> Iterator[int]:
        source, new = self._network.split(prompt)
        reading = Reading(self._network, source)
        limit = self._folder.context_length
        room = None if limit is None else max(limit - len(new), 0)
        while len(progress.tokens) not in (most, room):
            token = sampler.choose(reading.read(new))
            if token in self._stop_tokens:
                progress.stop_reason = "stop_token"
                return
            progress.tokens.append(token)
            yield token
            new = [token]
        progress.stop_reason = "max_tokens" if len(progress.tokens) == most else "context"


def _is_message(message: Any) -> bool:
    return isinstance(message, Mapping) and "role" in message and ("content" in message or "tool_calls" in message)


def generate(
    folder: PathLike,
    prompt: str | Messages,
    *,
    model: PathLike | None = None,
    threads: int = 0,
    device: str = "cpu",
    half: bool = False,
    tf32: bool = False,
    precision: str = "fp32",
    narrow_arithmetic: bool = False,
    **options: Any,
) -> Generation:
    """Loads a TextGenerator, and gives the other options to its `generate`."""
    generator = TextGenerator(
        folder,
        model=model,
        threads=threads,
        device=device,
        half=half,
        tf32=tf32,
        precision=precision,
        narrow_arithmetic=narrow_arithmetic,
    )
    return generator.generate(prompt, **options)
