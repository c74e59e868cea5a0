"""Exporting published PyTorch models to ONNX, with open shapes. Only this module needs PyTorch."""

import contextlib
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import transformers

import feeds
from cache import HUB
from check import ExportError
from engines import Feeds

Axes = Mapping[int, str]


@dataclass(frozen=True)
class Recipe:
    model: Any
    forward: Callable[..., Any]  # Takes the model and the inputs, and returns a tensor or a tuple of them.
    example: Feeds  # No open size is 0 or 1 here, which an exporter would take for a constant.
    open_axes: Sequence[Axes]  # Of each input.
    outputs: Sequence[str]


class _Wrapper(torch.nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model = recipe.model
        self.function = recipe.forward

    def forward(self, *inputs: Any) -> Any:
        return self.function(self.model, *inputs)


def _resnet18() -> Recipe:
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True, cache_dir=HUB)
    axes = [{0: "batch", 2: "height", 3: "width"}]
    return Recipe(model, lambda model, pixels: model(pixels), feeds.pictures(2, 128, 160), axes, ["logits"])


def _vit() -> Recipe:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224", cache_dir=HUB)
    example = feeds.pictures(2, 224, 224)
    return Recipe(model, lambda model, pixels: model(pixels).logits, example, [{0: "batch"}], ["logits"])


def _distilgpt2() -> Recipe:
    def forward(model: Any, ids: Any, mask: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache()
        for layer in range(feeds.GPT2_LAYERS):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = model(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2", cache_dir=HUB)
    axes = [{0: "batch", 1: "length"}, {0: "batch", 1: "total"}, *[{0: "batch", 2: "past"}] * (2 * feeds.GPT2_LAYERS)]
    return Recipe(model, forward, feeds.gpt2_step(2, 3, 4), axes, ["logits", *feeds.cache_names("present")])


def _whisper() -> Any:
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny", cache_dir=HUB)


def _whisper_encoder() -> Recipe:
    def forward(encoder: Any, features: Any) -> Any:
        return encoder(features).last_hidden_state

    return Recipe(_whisper().model.encoder, forward, feeds.spectrograms(2), [{0: "batch"}], ["last_hidden_state"])


def _whisper_decoder() -> Recipe:
    def forward(model: Any, ids: Any, states: Any) -> Any:
        # Without a mask the model looks for packed sequences, which the TorchScript exporter cannot follow.
        mask = torch.ones_like(ids)
        result = model.model.decoder(input_ids=ids, attention_mask=mask, encoder_hidden_states=states, use_cache=False)
        return model.proj_out(result.last_hidden_state)

    axes = [{0: "batch", 1: "length"}, {0: "batch", 1: "frames"}]
    return Recipe(_whisper(), forward, feeds.whisper_step(2, 3, 50), axes, ["logits"])


_RECIPES = {
    "resnet18": _resnet18,
    "vit": _vit,
    "distilgpt2": _distilgpt2,
    "whisper-encoder": _whisper_encoder,
    "whisper-decoder": _whisper_decoder,
}


@contextlib.contextmanager
def _no_standard_output() -> Iterator[None]:
    """The exporters print their progress, and from C++ a whole graph when they fail, in the middle of the results."""
    descriptor = sys.stdout.fileno()
    sys.stdout.flush()
    original = os.dup(descriptor)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, descriptor)
        os.close(original)


def _write(recipe: Recipe, path: Path, dynamo: bool) -> None:
    names = list(recipe.example)
    shapes: dict[str, Any]
    if dynamo:
        # The outer tuple stands for forward's one parameter, *inputs.
        shapes = {"dynamic_shapes": (tuple(dict(axes) for axes in recipe.open_axes),)}
    else:
        shapes = {"dynamic_axes": dict(zip(names, recipe.open_axes, strict=True))}
    example = tuple(torch.from_numpy(array) for array in recipe.example.values())
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), _no_standard_output():
        module = _Wrapper(recipe).eval()
        torch.onnx.export(
            module, example, path, input_names=names, output_names=recipe.outputs, dynamo=dynamo, **shapes
        )


def export(name: str, path: Path, dynamo: bool) -> None:
    """Writes the model and any external weights. Their folder appears only when they are complete."""
    torch.set_num_threads(1)
    transformers.logging.disable_progress_bar()
    recipe = _RECIPES[name]()
    path.parent.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent.parent) as work:
        folder = Path(work) / "export"
        folder.mkdir()
        try:
            _write(recipe, folder / path.name, dynamo)
        except OSError:
            raise
        except Exception as error:
            cause = error.__cause__ or error
            raise ExportError(f"{type(cause).__name__}: {cause}") from error
        folder.rename(path.parent)
