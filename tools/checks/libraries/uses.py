"""Each library as its users call it. Nothing here knows of mxflow.

`uses.py NAME FILE` saves that use's result.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from materials import SENTENCES


@dataclass(frozen=True)
class Use:
    run: Callable[[], Any]
    materials: tuple[str, ...]
    tolerance: float = 1e-4  # Of the largest value, for floats. All else must be equal.


def _samples() -> Any:
    import faster_whisper

    return faster_whisper.decode_audio("speech.wav")


def _optimum_encoder() -> Any:
    import transformers
    from optimum.onnxruntime import ORTModelForFeatureExtraction

    tokens = transformers.AutoTokenizer.from_pretrained("minilm")(SENTENCES * 10, padding=True, return_tensors="pt")
    models = [ORTModelForFeatureExtraction.from_pretrained("minilm", use_io_binding=binds) for binds in (False, True)]
    return [model(**tokens).last_hidden_state.numpy() for model in models]


def _optimum_whisper() -> Any:
    import transformers
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq

    processor = transformers.AutoProcessor.from_pretrained("whisper")
    features = processor(_samples(), sampling_rate=16000, return_tensors="pt").input_features
    return processor.batch_decode(ORTModelForSpeechSeq2Seq.from_pretrained("whisper").generate(features, language="en"))


def _optimum_decoder() -> Any:
    import transformers
    from optimum.onnxruntime import ORTModelForCausalLM

    tokens = transformers.AutoTokenizer.from_pretrained("decoder")(SENTENCES[0], return_tensors="pt")
    model = ORTModelForCausalLM.from_pretrained("decoder")
    return model.generate(**tokens, min_new_tokens=64, max_new_tokens=64, do_sample=False).numpy()


def _sentence_transformers() -> Any:
    import sentence_transformers

    return sentence_transformers.SentenceTransformer("minilm", backend="onnx").encode(SENTENCES * 100)


def _fastembed() -> Any:
    import fastembed

    model = fastembed.TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path="minilm")
    return list(model.embed(SENTENCES * 100))


def _ultralytics() -> Any:
    import ultralytics

    model = ultralytics.YOLO("yolo11n.onnx", task="detect")
    return [model("page.png", conf=0.01, max_det=5, verbose=False)[0].boxes.data.numpy() for _ in range(10)]


def _rapidocr() -> Any:
    import rapidocr

    return rapidocr.RapidOCR()("page.png").txts


def _rembg() -> Any:
    os.environ["U2NET_HOME"] = str(Path.cwd())
    import rembg

    session = rembg.new_session("u2net_custom", model_path="mask.onnx")
    return np.array(rembg.remove(Image.open("page.png"), session=session, only_mask=True), np.float32)


def _insightface() -> Any:
    import insightface

    model = insightface.model_zoo.get_model("face.onnx")
    model.prepare(ctx_id=-1)
    return [model.get_feat(np.array(Image.open("page.png").rotate(angle).resize((112, 112)))) for angle in range(20)]


def _magika() -> Any:
    import magika

    files = [Path(__file__), Path("page.png"), Path("speech.wav"), Path("voice.onnx.json")]
    return [str(result.output.label) for result in magika.Magika().identify_paths(files)]


def _kokoro() -> Any:
    """Only the length. With a made-up voice, the samples differ wholly even between ONNX Runtime's own settings."""
    import kokoro_onnx

    samples, _ = kokoro_onnx.Kokoro("kokoro.onnx", "voices.npz").create(SENTENCES[0], "seeded", trim=False)
    return [len(samples), np.count_nonzero(np.isfinite(samples))]


def _piper() -> Any:
    import piper

    without_noise = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = piper.PiperVoice.load("voice.onnx").synthesize(" ".join(SENTENCES), without_noise)
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def _voice_detector() -> Any:
    from faster_whisper.vad import get_speech_timestamps

    samples = np.tile(np.concatenate([_samples(), np.zeros(48000, np.float32)]), 5)
    return [(span["start"], span["end"]) for span in get_speech_timestamps(samples)]


USES = {
    "optimum-encoder": Use(_optimum_encoder, ("minilm",)),
    "optimum-whisper": Use(_optimum_whisper, ("whisper", "speech")),
    "optimum-decoder": Use(_optimum_decoder, ("decoder",)),
    "sentence-transformers": Use(_sentence_transformers, ("minilm",)),
    "fastembed": Use(_fastembed, ("minilm",)),
    "ultralytics": Use(_ultralytics, ("detector",)),
    "rapidocr": Use(_rapidocr, ("page",)),
    "rembg": Use(_rembg, ("mask",), 1.5 / 255),  # One level.
    "insightface": Use(_insightface, ("face",), 1e-3),
    "magika": Use(_magika, ("page", "speech")),
    "kokoro-onnx": Use(_kokoro, ("kokoro",)),
    "piper": Use(_piper, ("voice",), 2e-3),
    "faster-whisper": Use(_voice_detector, ("speech",)),
}

if __name__ == "__main__":
    np.save(sys.argv[2], USES[sys.argv[1]].run())
