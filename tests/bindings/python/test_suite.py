"""mxbench suite, and its file."""

import copy
import csv
import json
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

import browser
import commands
import models
from mxflow import InvalidError
from mxflow._bench.baseline import Baseline
from mxflow._bench.report import Column, delimited
from mxflow._bench.subject import Subject, probe
from mxflow._bench.suite_file import read_suite
from mxflow._bench.suite_shapes import input_shapes

CLEAN = "pictures: photos\nmodels:\n  - model: net.onnx\n    shapes: [32x48]\n    frames: 4\n"
QUICK = "frames: 4\nwarmup: 1\nrounds: 2\n"


@pytest.fixture(autouse=True)
def files(folder):
    onnx.save(models.convolutional([((3, 3), 4, True)], ("n", 3, 16, 16)), "net.onnx")
    Path("photos").mkdir()
    for number in range(2):
        pixels = np.random.default_rng(number).bytes(8 * 8 * 3)
        header = np.array([54 + len(pixels), 0, 54, 40, 8, 8, 1 | 24 << 16, 0, 0, 0, 0, 0, 0], "<u4")
        Path(f"photos/{number}.bmp").write_bytes(b"BM" + header.tobytes() + pixels)


def read(text, encoding="utf-8"):
    Path("suite.yml").write_bytes(text.encode(encoding))
    return read_suite(Path("suite.yml"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        ("# A suite\n---\n" + CLEAN.replace("\n", "  # why\n"), "utf-8"),
        ("x-usual: &usual {frames: 4, shapes: 1x1}\n" + CLEAN.replace("frames: 4", "<<: *usual"), "utf-8"),
        *(
            (CLEAN.replace("[32x48]", shapes), "utf-8")
            for shapes in ("[32X48]", "32x48", "[32, 48]", "[[32, 48]]", "['32 x 48']")
        ),
    ],
)
def test_a_suite_reads_alike_however_it_is_saved(text, encoding):
    (item,) = read(text, encoding)
    assert (item.name, item.shapes, item.frames) == ("net", ((32, 48),), 4)
    assert [item] == read(CLEAN)


@pytest.mark.parametrize("pixels", ["0..1", "0-1", "[0, 1]"])
def test_fractions_come_with_their_range(pixels):
    assert read(CLEAN + f"mean: 0.5\nstd: 0.5\npixel_range: {pixels}\n")[0].pixel_range == (0, 1)


@pytest.mark.parametrize("mean", ["1, 2.5, 3", "1,2.5,3", "[1, 2.5, 3]", "(1, 2.5, 3)", "1 2.5 3", "'1, 2.5, 3'"])
def test_a_mean_is_read_however_it_is_listed(mean):
    assert read(CLEAN + f"mean: {mean}\n")[0].mean == (1, 2.5, 3)


@pytest.mark.parametrize(
    ("text", "counts"), [("2", (2,)), ("1, 2, 1", (1, 2)), ("[4, 1]", (4, 1)), ("\n- 1\n- 8", (1, 8))]
)
def test_threads_and_batches_are_lists(text, counts):
    (item,) = read(CLEAN + f"threads: {text}\nbatches: {text}\n")
    assert (item.threads, item.batches) == (counts, counts)


def test_each_unknown_key_has_a_short_line():
    Path("suite.yml").write_text("colour: red\nbatch_size: 2\n" + CLEAN + "    max-error: 1%\n    backend: x\n")
    assert commands.run("mxbench", "suite", "suite.yml", status=1).stderr.splitlines() == [
        "mxbench: error: suite.yml:1: unknown key 'colour'",
        "mxbench: error: suite.yml:2: unknown key 'batch_size' (did you mean 'batches'?)",
        "mxbench: error: suite.yml:8: unknown key 'max-error' (did you mean 'max_error'?)",
        "mxbench: error: suite.yml:9: unknown key 'backend'",
    ]


def test_a_batch_reaches_the_inputs_that_share_it():
    text = "g (float[n, s] a, float[n, s] b, float[1] c) => (float[n, s] y) { t = Add(a, b) y = Mul(t, c) }"
    onnx.save(models.model(text), "three.onnx")
    assert input_shapes(probe(Path("three.onnx").absolute()), (1, 5), 4) == {"a": [4, 5], "b": [4, 5]}
    assert input_shapes(probe(Path("net.onnx").absolute()), (20, 24), 3) == {"volume": [3, 3, 20, 24]}
    onnx.save(models.sum_and_difference(), "pair.onnx")
    with pytest.raises(InvalidError, match="no axis for a batch"):
        input_shapes(probe(Path("pair.onnx").absolute()), None, 4)


def test_there_is_a_row_for_each_batch_and_number_of_threads():
    read(QUICK + "pictures: photos\nthreads: 1, 2\nbatches: [1, 3]\nmodels: net.onnx")
    assert "Batch  Threads" in commands.run("mxbench", "suite", "suite.yml", "-o", "out").stdout
    results = json.loads(Path("out/results.json").read_text())
    rows = results["rows"]
    assert [(row["batch"], row["threads"]) for row in rows] == [(1, 1), (1, 2), (3, 1), (3, 2)]
    assert all(row["samples_per_second"] == row["batch"] * row["fps"] for row in rows)

    now = copy.deepcopy(rows)
    rows[2]["latency_ms"]["median"] = 1e-6
    Path("before.json").write_text(json.dumps(results))
    (finding,) = Baseline(Path("before.json")).judge(now, 0.1, 0.005)
    assert finding.startswith("Regression: net batch 3 threads 1 fp32 cpu takes")


def test_an_engine_gets_its_own_threads_and_the_same_program():
    with closing(Subject(Path("net.onnx"), {}, 2)) as subject:
        one, usual = subject.entry("cpu", None, threads=1).make(), subject.entry("cpu", None).make()
    assert (one.threads, usual.threads, one.file) == (1, 2, usual.file)


@pytest.mark.parametrize("precision", ["int8", "int8-weights"])
def test_max_error_keeps_layers_in_float32(precision):
    onnx.save(models.convolutional([((3, 3), 32, True), ((3, 3), 32, False)], (1, 3, 16, 16)), "deep.onnx")
    models_text = "models:\n- deep.onnx\n- {model: deep.onnx, name: bounded, max_error: 0.001%}"
    read(QUICK + f"pictures: photos\nprecisions: {precision}\ntolerance: 1\n{models_text}")
    free, bounded = json.loads(commands.run("mxbench", "suite", "suite.yml", "--json").stdout)["rows"]
    assert bounded["rms_error"] < 1e-5 < 1e-3 < free["rms_error"]


def test_shapes_may_have_commas_between_them():
    assert read(CLEAN.replace("[32x48]", "32x48, 20X20"))[0].shapes == ((32, 48), (20, 20))


@pytest.mark.parametrize("name", ["SEPT2", ".5", "1-2", "@a", "TRUE"])
def test_a_name_that_a_spreadsheet_would_change_is_marked(name):
    assert delimited([Column("Model", "name", None)], [{"name": name}], ",") == f'"Model"\n"\'{name}"\n'


def test_a_model_that_the_peer_cannot_load_is_checked_against_the_reference():
    text = "g (double[1,1,4] x) => (double[1,1,3] y) <double[1,1,2] w = {1, 2}> { y = Conv(x, w) }"
    onnx.save(models.model(text), "double.onnx")
    read(QUICK + "models: double.onnx")
    (row,) = json.loads(commands.run("mxbench", "suite", "suite.yml", "--json").stdout)["rows"]
    assert (row["checked_against"], row["error"]) == ("reference", 0)
    other = row | {"name": "other"}
    Baseline(Path("mxbench-suite")).judge([other], 0.1, 0.005)
    assert "baseline has none" in other["failure"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("shapes", "shape"), r"suite.yml:4: unknown key 'shape' \(did you mean 'shapes'"),
        (
            CLEAN.replace("net.", "nut.").replace("photos", "pics"),
            "yml:1: there is no folder 'pics'\nsuite.yml:3: there is no file 'nut.onnx'",
        ),
        (CLEAN + "    frames: 5\n", ":6: the key 'frames' is given twice"),
        (CLEAN + "  - net.onnx\n", ":6: two models are named 'net'"),
        (CLEAN + "devices: [gpu]\n", ":6: there is no device or peer 'gpu'"),
        (CLEAN.replace("32x48", "0x48"), ":4: '0x48' is not a list of sizes"),
        (CLEAN.replace("]", ""), ":5: not YAML"),
        ("precisions: int8\nmodels: net.onnx", ":2: int8 needs a folder"),
        (CLEAN + "mean: [0.485, 0.456, 0.406]\n", ":3: mean and std look meant .* so add 'pixel_range: 0..1'"),
        (CLEAN + "pixel_range: 255\n", ":6: '255' is not 0..1 or 0..255"),
        (CLEAN + "mean: 123,675\n", ":6: '123,675' is 2 numbers, not one or three; decimals take a point"),
        (CLEAN + "std: [58,4, 57,1, 57,4]\n", ":6: .* is 6 numbers"),
        (CLEAN + "batches: 1,024\n", ":6: '1,024' has a comma inside a number"),
        (CLEAN + "batches: [1, 0]\n", ":6: '0' is not a whole number of at least 1"),
        (CLEAN + "max_error: 2\n", ":6: '2' is 200%; write a share below 100%"),
        ("precisions: int4\nmax_error: 1%\nmodels: net.onnx", ":3: max_error needs a folder"),
        ("models: {model: net.onnx, threads: 1, 2}", r":1: unknown key '2' \(between braces, a list needs brackets"),
        (CLEAN + "    limit: 5\n", ":3: 'limit' needs a 'test_set'"),
        (CLEAN + "max_drop: 1%\n", ":6: 'max_drop' needs a 'test_set'"),
        (CLEAN + "    test_set: photos\n    min_score: 0.1", ":3: 'min_score' is for a COCO file"),
        (CLEAN + "test_set: photos\ndevices: openvino", ":3: a 'test_set' is for mxflow's devices"),
        (CLEAN.replace("    frames", "\tframes"), ":5: not YAML.*spaces in place of tabs"),
        (CLEAN.replace(": photos", ":\xa0photos"), "not YAML.*line 1 has a no-break space"),
        ("frames: 3", "'models' is missing"),
        ("", "empty"),
    ],
)
def test_faults_are_told_with_their_lines(text, message):
    with pytest.raises(InvalidError, match=message):
        read(text)


def test_a_name_is_printed_whatever_the_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("suite.yml").write_text(QUICK + "models: [{model: net.onnx, name: Zoë}]", encoding="utf-8")
    assert "Zo\\xeb" in commands.run("mxbench", "suite", "suite.yml").stdout


def test_a_failed_row_is_recorded_and_names_stay_text():
    name = "=1+1<script>alert(1)</script>é"
    Path("broken.onnx").write_text("no model")
    read(
        QUICK
        + "pictures: photos\nmodels:\n- broken.onnx\n"
        + f"- {{model: net.onnx, name: '{name}', shapes: [32x48, 2x2], devices: [cpu, onnxruntime]}}"
    )
    assert "2 of 5 rows passed" in commands.run("mxbench", "suite", "suite.yml", "-o", "out", status=1).stdout
    broken, ours, theirs, too_small, _ = json.loads(Path("out/results.json").read_text())["rows"]
    assert "not an ONNX model" in broken["failure"]
    assert "Conv0" in too_small["failure"]
    for row in ours, theirs:
        times = row["latency_ms"]
        assert 0 < times["min"] <= times["median"] <= times["max"]
        assert (row["shape"], row["frames"], row["fps"]) == ("32x48", 4, pytest.approx(1e3 / times["mean"]))
    with Path("out/results.csv").open(encoding="utf-8-sig") as file:
        assert [row["Model"] for row in csv.DictReader(file)] == ["broken", *[f"'{name}"] * 4]
    page = browser.show("out/report.html")
    assert ([row[0] for row in page["rows"]], page["bad"]) == (["broken", *[name] * 4], 3)


def test_an_interrupted_suite_resumes_and_a_baseline_flags_regressions():
    read(QUICK + "models: {model: net.onnx, shapes: [16x16, 24x24]}")
    with subprocess.Popen(
        commands.line("mxbench", "suite", "suite.yml", "-o", "out"), stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("2/2" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    (kept,) = json.loads(Path("out/unfinished.json").read_text()).values()
    commands.run("mxbench", "suite", "suite.yml", "-o", "out")
    results = json.loads(Path("out/results.json").read_text())
    assert results["rows"][:1] == kept
    assert not Path("out/unfinished.json").exists()

    for row, median in zip(results["rows"], (1e6, 1e-6), strict=True):
        row["latency_ms"]["median"] = median
    Path("before.json").write_text(json.dumps(results))
    text = commands.run("mxbench", "suite", "suite.yml", "-o", "out", "--baseline", "before.json", status=1).stdout
    assert (text.count("Regression"), text.count("Regression: net 24x24 fp32 cpu")) == (1, 1)
    same = commands.run("mxbench", "suite", "suite.yml", "-o", "out", "--baseline", "out", status=1)
    assert "would overwrite the baseline" in same.stderr
    with pytest.raises(InvalidError, match="not the results"):
        Baseline(Path("suite.yml"))
