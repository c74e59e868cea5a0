"""The list of checks."""

from functools import partial
from pathlib import Path

import feeds
import speech
from cache import EXPORTS, fetch
from check import Case, Check, agrees_on

_EXPORTED: dict[str, dict[str, Case]] = {
    "resnet18": {
        "1x3x224x224": agrees_on(feeds.pictures, 1, 224, 224),
        "3x3x97x150": agrees_on(feeds.pictures, 3, 97, 150),
    },
    "vit": {
        "batch=1": agrees_on(feeds.pictures, 1, 224, 224),
        "batch=3": agrees_on(feeds.pictures, 3, 224, 224),
    },
    "distilgpt2": {
        "batch=1 length=7 past=0": agrees_on(feeds.gpt2_step, 1, 7, 0),
        "batch=1 length=1 past=7": agrees_on(feeds.gpt2_step, 1, 1, 7),
        "batch=3 length=5 past=20": agrees_on(feeds.gpt2_step, 3, 5, 20),
    },
    "whisper-encoder": {
        "batch=1": agrees_on(feeds.spectrograms, 1),
        "batch=3": agrees_on(feeds.spectrograms, 3),
    },
    "whisper-decoder": {
        "batch=1 length=1 frames=1500": agrees_on(feeds.whisper_step, 1, 1, 1500),
        "batch=3 length=9 frames=100": agrees_on(feeds.whisper_step, 3, 9, 100),
    },
}


def _exported(name: str, exporter: str) -> Path:
    path = EXPORTS / f"{name}-{exporter}" / "model.onnx"
    if not path.exists():
        import exports  # PyTorch is slow to load, and is not needed once the export is kept.

        exports.export(name, path, dynamo=exporter == "dynamo")
    return path


def all_checks(silero: Path | None) -> list[Check]:
    sentences = {
        "batch=1 length=8": agrees_on(feeds.sentences, 1, 8),
        "batch=3 length=70": agrees_on(feeds.sentences, 3, 70),
    }
    return [
        speech.piper(),
        speech.silero(silero),
        Check("minilm", partial(fetch, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), sentences),
        *(
            Check(f"{name}-{exporter}", partial(_exported, name, exporter), cases)
            for name, cases in _EXPORTED.items()
            for exporter in ("dynamo", "torchscript")
        ),
    ]
