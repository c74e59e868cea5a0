"""mxbench compare, sweep and tts, from end to end."""

import importlib.util
import json
import wave
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

import browser
import commands
import models
from mxflow import Error, InvalidError, NeuralCompiler
from mxflow._bench import checks, grid, voice
from mxflow._bench.subject import Subject
from mxflow._calibration import Preprocessing

QUICK = ["--rounds", 2, "--frames", 4, "--json", "-o", "out"]


def bench(*arguments, status=0):
    results = json.loads(commands.run("mxbench", *arguments, *QUICK, status=status).stdout)
    assert results == json.loads(Path("out/results.json").read_text())
    return results


@pytest.mark.parametrize(("peer", "package"), [("ncnn", "ncnn"), ("mnn", "MNN")])
def test_a_peer_with_its_own_format_agrees_or_names_its_extra(folder, peer, package):
    onnx.save(models.convolutional([((3, 3), 8, True), ((1, 1), 4, False)], ("n", 3, 16, 16)), "net.onnx")
    arguments = ["compare", "net.onnx", "--engines", f"cpu,{peer}", "--input-shape", "1,3,40,48"]
    if importlib.util.find_spec(package) is None:
        assert f"mxflow[{peer}]" in bench(*arguments, status=1)["rows"][1]["failure"]
        return
    row = bench(*arguments)["rows"][1]
    assert row["failure"] is None
    assert row["error"] < 1e-4
    assert sorted(path.name for path in folder.iterdir()) == ["net.onnx", "out"]


def test_compare_checks_and_times_each_engine(folder):
    onnx.save(models.convolutional([((3, 3), 8, True), ((1, 1), 4, False)], ("n", 3, 16, 16)), "net.onnx")
    results = bench("compare", "net.onnx", "--engines", "cpu,onnxruntime", "--input-shape", "1,3,40,48")
    assert results["input_shapes"] == {"volume": [1, 3, 40, 48]}
    assert results["rows"][0]["checked_against"] == "onnxruntime"
    assert results["machine"]["cores"] >= 1
    assert results["versions"]["onnxruntime"]
    ours, theirs = results["rows"]
    for row in ours, theirs:
        assert (row["failure"], row["frames"], len(row["round_medians_ms"])) == (None, 4, 2)
        assert row["error"] < 1e-5
        assert min(row["load_ms"], row["throughput_fps"], row["peak_memory_mb"]) > 0
    assert ours["speed_up"] == pytest.approx(theirs["latency_ms"]["median"] / ours["latency_ms"]["median"])
    page = browser.show("out/report.html")
    assert [row[0] for row in page["rows"]] == ["cpu", "onnxruntime"]
    assert page["bars"][0][1] / page["bars"][0][0] == pytest.approx(ours["speed_up"], rel=0.2)


def test_a_wrong_engine_is_not_timed(folder):
    onnx.save(models.convolutional([((3, 3), 32, False), ((3, 3), 16, False)], (1, 16, 16, 16)), "net.onnx")
    wrong, right = bench("compare", "net.onnx", "--engines", "sim,cpu", "--tolerance", "1e-4", status=1)["rows"]
    assert "wrong output" in wrong["failure"]
    assert (wrong["latency_ms"], right["failure"]) == (None, None)


def test_an_offset_in_the_logits_hides_no_wrong_answers(folder):
    model = models.model("net (float[1, 64] x) => (float[1, 64] y) { y = Gemm(x, w, offset) }")
    weights = np.random.default_rng(0).normal(0, 0.01, (64, 64))
    for name, values in ("w", weights), ("offset", np.full(64, 100)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    onnx.save(model, "net.onnx")
    np.savez("x.npz", x=np.random.default_rng(1).normal(size=(1, 64)).astype(np.float32))
    wrong, right = bench("compare", "net.onnx", "--engines", "sim,cpu", "--input", "x.npz", status=1)["rows"]
    assert wrong["error"] < 0.01 < 0.5 < wrong["rms_error"]
    assert "of the spread" in wrong["failure"]
    assert (right["failure"], right["top1_agreement"]) == (None, 1)


def test_a_large_folder_gives_its_first_frames_in_natural_order(folder):
    onnx.save(models.model("net (float[1] x) => (float[1] y) { y = Neg(x) }"), "net.onnx")
    Path("in").mkdir()
    for number in 1, 2, 10, 11, 100:
        np.save(f"in/{number}.npy", models.floats(number))
    with closing(Subject(Path("net.onnx"), {}, 1)) as subject:
        assert [np.load(frame["x"])[0] for frame in subject.frames(["in"], Preprocessing(), 3)] == [1, 2, 10]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--engines cpu --engines sim", "--engines: it takes one value"),
        ("-o a --output-dir b", "is given both a and b"),
        ("--mean 0.5 --std 0.5", "so add --pixel-range 0..1"),
    ],
)
def test_flags_that_could_mean_two_things(folder, flags, message):
    assert message in commands.run("mxbench", "compare", "m.onnx", *flags.split(), status=2).stderr


@pytest.mark.parametrize(
    ("got", "message"),
    [
        ([], "0 outputs"),
        ([np.ones(2)], "float64"),
        ([models.floats(1)], r"\[1\]"),
        ([models.floats(1, np.nan)], "NaNs"),
    ],
)
def test_outputs_that_cannot_be_compared(got, message):
    assert checks.largest_error([models.floats(1, 3, np.inf)], [models.floats(1, 4, np.inf)]) == 0.25
    with pytest.raises(Error, match=message):
        checks.largest_error(got, [models.floats(1, 2)])


def test_bad_usage_and_bad_files_leave_nothing(folder):
    assert (
        "no device or peer 'tpu'" in commands.run("mxbench", "compare", "m.onnx", "--engines", "tpu", status=2).stderr
    )
    assert "m.onnx" in commands.run("mxbench", "compare", "m.onnx", status=1).stderr
    assert not list(folder.iterdir())


def test_sweep_writes_elektronns_table(folder):
    onnx.save(models.convolutional(models.ELEKTRONN, (1, 1, 5, 31, 31)), "net.onnx")
    results = bench("sweep", "net.onnx", "--dense", "--vary", "z=5,6", "--vary", "xy=32:40")
    assert (results["field_of_view"], results["stride"]) == ([5, 31, 31], [1, 4, 4])
    head, *lines = (line.split("\t") for line in Path("out/speeds.tsv").read_text().splitlines())
    assert head == ["z-shape", "xy-shape", "pixel", "Speed [MPix/s]"]
    assert [line[:3] for line in lines] == [["5", "35", "25"], ["5", "39", "81"], ["6", "35", "50"], ["6", "39", "162"]]
    z, xy, *_ = max(lines, key=lambda line: float(line[3]))
    assert results["fastest"]["cpu"]["tile"] == [int(z), int(xy), int(xy)]
    page = browser.show("out/report.html")
    assert (len(page["heat"]), len(page["best"])) == (4, 1)
    assert len(set(page["heat"])) > 1
    assert f"a tile of {z}x{xy}x{xy}" in page["text"]


def test_sweep_keeps_to_the_memory_limit(folder):
    onnx.save(models.convolutional([((1, 1), 64, False)], (1, 1, 8, 8)), "net.onnx")
    rows = bench("sweep", "net.onnx", "--vary", "xy=16,700,60000", "--max-memory", "150M")["rows"]
    assert [(row["pixels"], bool(row["skipped"]), row["failure"]) for row in rows] == [
        (256, False, None),
        (490000, True, None),
        (60000**2, True, None),
    ]


def test_sequence_lengths_and_batches_vary_in_all_inputs():
    text = "m (float[b, n] x, float[b, n] mask) => (float[b, n] y) { y = Mul(x, mask) }"
    model = NeuralCompiler(models.model(text)).run().models[0]
    sides = grid.choose_sides(model, dict(map(grid.parse_range, ["batch=2", "n=3:9:5"])))
    assert list(grid.points(model, sides, {})) == [((2, n), {"x": [2, n], "mask": [2, n]}) for n in (3, 8)]
    assert [side.name for side in grid.choose_sides(model, {})] == ["n"]


def test_an_invalid_size_is_refused_with_the_valid_ones():
    model = NeuralCompiler(models.convolutional(models.ELEKTRONN), target="cpu").run().models[0]
    with pytest.raises(InvalidError, match="valid sizes are 31, 35, 39"):
        grid.choose_sides(model, dict([grid.parse_range("xy=64")]))


def save_voice(loudness):
    """It says each phoneme as 256 samples of a tone."""
    text = f"""voice (int64[1, n] input, int64[1] input_lengths, float[3] scales) => (float[1, 1, 1, s] output)
        <float zero = {{0}}, float last = {{256}}, float one = {{1}}, float gain = {{{loudness}}},
         int64[2] column = {{-1, 1}}, int64[4] shape = {{1, 1, 1, -1}}> {{
        ids = Cast<to = 1>(input)  pitches = Reshape(ids, column)  time = Range(zero, last, one)
        phases = Mul(pitches, time)  tone = Sin(phases)  loud = Mul(tone, gain)  output = Reshape(loud, shape)
    }}"""
    onnx.save(models.model(text), "voice.onnx")
    ids = {"_": [0], "^": [1], "$": [2], "a": [3], "b": [4]}
    Path("voice.onnx.json").write_text(json.dumps({"audio": {"sample_rate": 16000}, "phoneme_id_map": ids}))


def test_tts_writes_each_engines_audio(folder):
    save_voice(0.5)
    rows = bench("tts", "voice.onnx", "--phonemes", "ab", "--engines", "cpu,onnxruntime")["rows"]
    tone = 0.5 * np.sin(np.outer([1, 0, 3, 0, 4, 0, 2], np.arange(256))).ravel()
    for row in rows:
        assert row["real_time_factor"] == pytest.approx(row["latency_ms"]["median"] / 1e3 / (tone.size / 16000))
        with wave.open(f"out/{row['wav']}") as file:
            assert file.getframerate() == 16000
            np.testing.assert_allclose(np.frombuffer(file.readframes(-1), np.int16) / 32767, tone, atol=1e-4)
    assert [height > 50 for height in browser.show("out/report.html")["waves"]] == [True, True]
    assert (
        "lacks the phonemes ['c']" in commands.run("mxbench", "tts", "voice.onnx", "--phonemes", "abc", status=1).stderr
    )


def test_tts_rejects_silence(folder):
    save_voice(0.0001)
    assert (
        bench("tts", "voice.onnx", "--phonemes", "ab", "--engines", "cpu", status=1)["rows"][0]["failure"]
        == "the audio is silent"
    )
    assert not Path("out/cpu.wav").exists()
    Path("out/cpu.wav").write_text("kept")
    text = commands.run("mxbench", "tts", "voice.onnx", "--phonemes=ab", "--engines=cpu", "-o", "out", status=1).stdout
    assert (Path("out/cpu.wav").read_text(), "cpu.wav is from an earlier run" in text) == ("kept", True)


def test_audio_may_be_a_frame_longer_but_not_other():
    def tone(pitch, frames):
        return np.sin(pitch * np.arange(frames * 256))

    assert voice.audio_error(tone(0.3, 41), tone(0.3, 40)) < 0.02 < voice.audio_error(tone(0.4, 41), tone(0.3, 40))
    with pytest.raises(Error, match="samples"):
        voice.audio_error(tone(0.3, 50), tone(0.3, 40))
