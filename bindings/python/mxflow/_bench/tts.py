"""mxbench tts: a Piper voice on several engines."""

from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from mxflow._bench import options, page, report
from mxflow._bench.compare import SPEED_UP, add_speed_ups
from mxflow._bench.names import ONNXRUNTIME, OPENVINO, PEERS
from mxflow._bench.race import race, steps_of
from mxflow._bench.report import Column, Report
from mxflow._bench.subject import Subject, probe
from mxflow._bench.voice import USUAL_PHONEMES, Voice, audio_error
from mxflow._console import Parser, Progress, argument, parse_count_or_zero
from mxflow._elements import Array
from mxflow._errors import InvalidError
from mxflow._files import write_whole

SUMMARY = "Times a Piper voice on mxflow's devices and the installed peers."
EXAMPLES = """\
  mxbench tts en_US-ljspeech-medium.onnx
  mxbench tts voice.onnx --text 'Good morning.' --engines cpu,onnxruntime"""

_TOLERANCE = 0.02
_FACTOR = Column("Real-time factor", "real_time_factor")
_COLUMNS = [
    report.ENGINE,
    report.ERROR,
    report.LOAD,
    Column("Warm-up ms", "first_frame_ms"),
    report.MEDIAN,
    report.SPREAD,
    Column("Audio s", "audio_seconds"),
    _FACTOR,
    SPEED_UP,
    report.FAILURE,
]


def declare(parser: Parser) -> None:
    add = parser.add_argument
    add("voice", type=Path, help="a voice's ONNX model")
    add("--config", type=Path, metavar="FILE", help="its settings (default: the model's name and .json)")
    words = parser.add_mutually_exclusive_group()
    words.add_argument("--text", help="what to say; this needs the piper-tts package")
    words.add_argument(
        "--phonemes", default=USUAL_PHONEMES, metavar="IPA", help="the same as phonemes (default: an English sentence)"
    )
    add("--speaker", type=argument(parse_count_or_zero), default=0, metavar="N", help="for a voice that has several")
    options.add_engines(parser, PEERS)
    options.add_method(parser, rounds=7)


def run(given: Namespace) -> Report:
    method = options.method_of(given)
    inputs = [port.name for port in probe(given.voice).inputs]
    voice = Voice(given.config or Path(f"{given.voice}.json"))
    phonemes = given.phonemes if given.text is None else voice.phonemes_of(given.text)
    feed = voice.feed(phonemes, given.speaker)
    if not {"input", "input_lengths", "scales"} <= set(inputs) <= feed.keys():
        raise InvalidError(f"{str(given.voice)!r} is not a Piper voice: its inputs are {inputs}")
    audio: dict[int, Array] = {}

    def check(entry: int, frame: int, outputs: list[Any], expected: list[Any]) -> float:
        audio[entry] = outputs[0].ravel()
        return audio_error(audio[entry], expected[0].ravel())

    with closing(Subject(given.voice, {}, method.threads)) as subject, Progress(steps_of(method)) as bar:
        frame = {name: subject.folder / f"{name}.npy" for name in inputs}
        for name, file in frame.items():
            np.save(file, feed[name])
        tolerance = _TOLERANCE if given.tolerance is None else given.tolerance
        entries = [subject.entry(name, tolerance) for name in options.engines_of(given, (ONNXRUNTIME, OPENVINO))]
        rows = [result.summary() for result in race(entries, subject.oracles, [frame], method, bar, check)]
    waves, earlier = [], []
    for index, row in enumerate(rows):
        file = given.output_dir / f"{row['engine'].replace(':', '-')}.wav"
        row |= {"audio_seconds": None, "real_time_factor": None, "wav": None}
        if row["failure"]:
            earlier += [f"{file.name} is from an earlier run."] * file.exists()
            continue
        write_whole(file, [voice.as_wav(audio[index])])
        seconds = audio[index].size / voice.sample_rate
        row |= {
            "audio_seconds": seconds,
            "real_time_factor": row["latency_ms"]["median"] / 1e3 / seconds,
            "wav": file.name,
        }
        waves.append(page.waveform(file.name, audio[index]))
    findings = [*add_speed_ups(rows), "The real-time factor is compute seconds over audio seconds.", *earlier]
    plots = [
        report.latency_plot("Median time, ms", rows),
        report.column_plot("Load time, ms", rows, report.LOAD),
        *waves,
    ]
    data = {"voice": str(given.voice), "text": given.text, "phonemes": phonemes, "sample_rate": voice.sample_rate}
    return Report(
        "tts", given.voice.name, _COLUMNS, rows, data | {"method": options.describe_method(method)}, findings, plots
    )
