"""The models and inputs that the libraries get. Each is made once, in the current folder."""

import shutil
import subprocess
import sys
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

SENTENCES = [
    "The old man walked down to the river every morning.",
    "Nobody in the village knew what he was waiting for.",
    "He sat there until the children came home from school.",
]
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def make(name: str) -> None:
    """A marker tells that it is whole."""
    if not (marker := Path(f"{name}.made")).exists():
        _MAKERS[name]()
        marker.touch()


def _export(repository: str, task: str, folder: str, *flags: str) -> None:
    tool = Path(sys.executable).parent / "optimum-cli"
    subprocess.run([tool, "export", "onnx", "-m", repository, "--task", task, *flags, folder], check=True)


def _page() -> None:
    page = Image.new("RGB", (960, 540), "white")
    pen = ImageDraw.Draw(page)
    pen.ellipse((380, 280, 620, 500), "tomato")
    for index, sentence in enumerate(SENTENCES):
        pen.text((40, 40 + 70 * index), sentence, "black", ImageFont.load_default(32))
    page.save("page.png")


def _voice() -> None:
    for ending in ("", ".json"):
        shutil.copyfile(hf_hub_download("rhasspy/piper-voices", _VOICE + ending), f"voice.onnx{ending}")


def _speech() -> None:
    import piper

    make("voice")
    with wave.open("speech.wav", "wb") as file:
        piper.PiperVoice.load("voice.onnx").synthesize_wav(" ".join(SENTENCES), file)


def _kokoro() -> None:
    """The voice is seeded noise."""
    shutil.copyfile(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"), "kokoro.onnx")
    np.savez("voices.npz", seeded=np.random.default_rng(1).normal(0, 0.1, (510, 1, 256)).astype(np.float32))


def _settle(model: Any, size: int) -> Any:
    """Gives seeded weights the statistics of a picture, so that their outputs neither vanish nor tie."""
    import torch

    make("page")
    picture = torch.tensor(np.array(Image.open("page.png").resize((size, size)))).permute(2, 0, 1) / 255
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    model.train()(torch.stack([picture, torch.rand_like(picture)]))
    return model.eval()


def _detector() -> None:
    """YOLO11n, with seeded weights."""
    import torch
    import ultralytics

    torch.manual_seed(1)
    model = ultralytics.YOLO("yolo11n.yaml")
    _settle(model.model, 640)
    for branch in model.model.model[-1].cv3:
        branch[-1].bias.data.fill_(-4)  # Or no score would pass the threshold.
    model.export(format="onnx", simplify=False)


def _stand_in(file: str, size: int, build: Callable[[Any, Any], Any]) -> None:
    import timm
    import torch

    torch.manual_seed(1)
    model = _settle(build(timm, torch.nn), size)
    torch.onnx.export(model, (torch.zeros(1, 3, size, size),), file, dynamo=False)


def _mask(timm: Any, nn: Any) -> Any:
    """It has the input and output of rembg's U2-Net."""
    body = timm.create_model("resnet18", num_classes=0, global_pool="")
    return nn.Sequential(body, nn.Conv2d(512, 1, 1), nn.Upsample(scale_factor=32, mode="bilinear"), nn.Sigmoid())


def _face(timm: Any, nn: Any) -> Any:
    """It has the input and output of insightface's ArcFace."""
    return timm.create_model("resnet50", num_classes=512)


_MAKERS: dict[str, Callable[[], None]] = {
    "minilm": lambda: _export(
        "sentence-transformers/all-MiniLM-L6-v2", "feature-extraction", "minilm", "--library=transformers"
    ),
    "whisper": lambda: _export("openai/whisper-tiny", "automatic-speech-recognition-with-past", "whisper"),
    "decoder": lambda: _export("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past", "decoder"),
    "page": _page,
    "voice": _voice,
    "speech": _speech,
    "kokoro": _kokoro,
    "detector": _detector,
    "mask": lambda: _stand_in("mask.onnx", 320, _mask),
    "face": lambda: _stand_in("face.onnx", 112, _face),
}
