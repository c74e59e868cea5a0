"""A Piper voice's inputs, and its audio."""

import io
import json
import unicodedata
import wave
from pathlib import Path

import numpy as np

from mxflow._elements import Array
from mxflow._errors import Error, InvalidError
from mxflow._extras import require

# "A small boat drifted past the harbour, and nobody on the shore could say whose it was."
USUAL_PHONEMES = "ɐ smˈɔːl bˈoʊt dɹˈɪftᵻd pˈæst ðə hˈɑːɹbɚ, ænd nˈoʊbɑːdi ɔnðə ʃˈoːɹ kʊd sˈeɪ hˌuːz ɪt wˈʌz."  # noqa: RUF001

_SILENCE = 1e-3  # The greatest root mean square that counts as none: -60 dB.
_FRAME = 256  # Samples. A duration is rounded up to whole frames.


class Voice:
    def __init__(self, file: Path) -> None:
        try:
            self._settings = json.loads(file.read_bytes())
            self.sample_rate = int(self._settings["audio"]["sample_rate"])
            self._ids: dict[str, list[int]] = dict(self._settings["phoneme_id_map"])
            self._start, self._gap, self._end = (self._ids[mark] for mark in "^_$")
            self.speakers = int(self._settings.get("num_speakers", 1))
            self._length_scale = float(self._settings.get("inference", {}).get("length_scale", 1))
        except (ValueError, KeyError, TypeError) as error:
            raise InvalidError(f"{str(file)!r} does not hold a Piper voice's settings: {error!r}") from None

    def phonemes_of(self, text: str) -> str:
        if self._settings.get("phoneme_type") == "text":
            return text
        piper = require("piper", "piper", "turning text into phonemes")
        sentences = piper.PiperVoice(session=None, config=piper.PiperConfig.from_dict(self._settings)).phonemize(text)
        return " ".join("".join(sentence) for sentence in sentences)

    def feed(self, phonemes: str, speaker: int) -> dict[str, Array]:
        """Without noise, so that every engine must say the same."""
        phonemes = unicodedata.normalize("NFD", " ".join(phonemes.split()))
        if unknown := set(phonemes) - self._ids.keys():
            raise InvalidError(
                f"the voice lacks the phonemes {sorted(unknown)}; give --text or --phonemes that suit it"
            )
        if not phonemes:
            raise InvalidError("there is nothing to say")
        if speaker >= self.speakers:
            raise InvalidError(f"there is no speaker {speaker}; the voice has {self.speakers}, counted from 0")
        ids = (
            self._start
            + self._gap
            + [id_ for phoneme in phonemes for id_ in self._ids[phoneme] + self._gap]
            + self._end
        )
        return {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array([0, self._length_scale, 0], np.float32),
            "sid": np.array([speaker], np.int64),
        }

    def as_wav(self, samples: Array) -> bytes:
        contents = io.BytesIO()
        with wave.open(contents, "wb") as file:
            file.setparams((1, 2, self.sample_rate, samples.size, "NONE", ""))
            file.writeframes(np.rint(np.clip(samples, -1, 1) * 32767).astype(np.int16).tobytes())
        return contents.getvalue()


def audio_error(samples: Array, expected: Array) -> float:
    """The largest difference as a share of the peak. Raises for audio that is silent or of another length.

    Rounding may move a duration by a frame, which shifts all that follows. Then the mean spectra are compared.
    """
    if not np.isfinite(samples).all():
        raise Error("the audio has NaNs or infinities")
    if samples.size == 0 or np.sqrt(np.mean(np.square(samples, dtype=np.float64))) < _SILENCE:
        raise Error("the audio is silent")
    if samples.size != expected.size:
        if abs(samples.size - expected.size) > 2 * _FRAME or min(samples.size, expected.size) < 4 * _FRAME:
            raise Error(f"the audio has {samples.size} samples, not {expected.size}")
        samples, expected = _mean_spectrum(samples), _mean_spectrum(expected)
    return float(np.abs(samples - expected).max() / (np.abs(expected).max() or 1))


def _mean_spectrum(samples: Array) -> Array:
    frames = samples[: samples.size // _FRAME * _FRAME].reshape(-1, _FRAME)
    spectrum: Array = np.abs(np.fft.rfft(frames * np.hanning(_FRAME))).mean(axis=0)
    return spectrum
