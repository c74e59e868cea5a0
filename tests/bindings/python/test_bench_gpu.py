"""mxbench's engines for GPUs: their names, their peers, and that none runs on the CPU unnoticed."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

import browser
import commands
import language_models
import models
from mxflow import DeviceError
from mxflow._bench import compare, engines, names, text_engines
from test_bench import bench, save_voice

NET = [((3, 3), 8, True), ((1, 1), 4, False)]


@pytest.mark.parametrize(
    ("engine", "parts"),
    [
        ("cpu", ("cpu", None, "")),
        ("cuda", ("cuda", 0, "")),
        ("CUDA:tf32", ("cuda", 0, "tf32")),
        ("cuda:1:half", ("cuda", 1, "half")),
        ("torch:half", ("torch", None, "half")),
        ("torch-compile:cuda", ("torch-compile", 0, "")),
        ("onnxruntime:cuda:2:tf32", ("onnxruntime", 2, "tf32")),
    ],
)
def test_names(engine, parts):
    assert names.split(names.parse_engine(engine)) == parts


@pytest.mark.parametrize("engine", ["cpu:half", "cuda:", "cuda:half:0", "opencl:tf32", "torch:1", "openvino:cuda"])
def test_names_that_mean_nothing(engine):
    with pytest.raises(ValueError, match=f"no engine '{engine}'; write {engine.partition(':')[0]}"):
        names.parse_engine(engine)


def test_a_gpus_peers_are_the_cuda_builds_at_its_precision(folder, monkeypatch):
    monkeypatch.setattr(
        names.importlib.util, "find_spec", lambda name: SimpleNamespace(submodule_search_locations=[name])
    )
    Path("torch/lib").mkdir(parents=True)
    Path("onnxruntime").mkdir()
    assert (names.installed_peers("cpu"), names.installed_peers("cuda")) == (["onnxruntime"], [])
    Path("torch/lib/libtorch_cuda.so").touch()
    assert names.installed_peers("cuda:1:half") == ["torch:cuda:1:half", "torch-compile:cuda:1:half"]


def test_speed_ups_are_over_the_same_precision():
    times = {"cuda": 2, "cuda:half": 1, "cuda:tf32": 4, "torch:cuda": 8, "torch:cuda:half": 3}
    rows = [{"engine": name, "latency_ms": {"median": ms}} for name, ms in times.items()]
    compare.add_speed_ups(rows)
    assert [row["speed_up"] for row in rows] == [4, 3, 2, 1, 1]


@pytest.mark.parametrize(("engine", "use_tf32"), [("onnxruntime:cuda:1", 0), ("onnxruntime:cuda:1:tf32", 1)])
def test_onnxruntime_is_told_the_precision_and_may_not_turn_to_the_cpu(engine, use_tf32):
    asked = []

    def open_session(*_, providers, enable_fallback):
        asked.extend([providers, enable_fallback])
        return SimpleNamespace(disable_fallback=lambda: None, get_providers=lambda: ["CPUExecutionProvider"])

    library = SimpleNamespace(SessionOptions=SimpleNamespace, InferenceSession=open_session)
    library.get_available_providers = lambda: ["CUDAExecutionProvider"]
    with pytest.raises(DeviceError, match="would run on the CPU"):
        engines.open_onnxruntime(library, names.split(engine), Path("m.onnx"), 1)
    assert asked == [[("CUDAExecutionProvider", {"device_id": 1, "use_tf32": use_tf32})], 0]


def test_bound_caches_pass_from_step_to_step():
    model = models.model(
        "m (float[1] x, float[1] past) => (float[1] y, float[1] now) { now = Add(x, past)  y = Neg(now) }"
    )
    session = text_engines.BindingSession(onnxruntime.InferenceSession(model.SerializeToString()), "cpu", 0)
    state, one = session.new_state({"now": "past"}), models.floats(1)
    feeds = [{"x": one, "past": one}, {"x": one}, {"x": one, "past": 5 * one}, {"x": one}]
    assert np.ravel([session.run(["y"], feed, state=state) for feed in feeds]).tolist() == [-2, -3, -6, -7]


def test_absent_gpus_fail_and_the_driver_is_recorded(folder, monkeypatch):
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'Big, Fast, 81559 MiB, 580.1'\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    onnx.save(models.convolutional(NET, (1, 3, 16, 16)), "net.onnx")
    lineup = "--engines=cuda:99,onnxruntime:cuda:99,torch:cuda:99,onnxruntime:half"
    results = bench("compare", "net.onnx", lineup, "--no-throughput", status=1)
    *absent, half = results["rows"]
    assert [(bool(row["failure"]), row["latency_ms"]) for row in absent] == [(True, None)] * 3
    assert (half["failure"], half["throughput_fps"], 1e-5 < half["error"] < 0.01) == (None, None, True)
    assert results["machine"]["gpus"] == [{"name": "Big, Fast", "memory": "81559 MiB", "driver": "580.1"}]
    assert "driver 580.1" in browser.show("out/report.html")["text"]


def assert_ran_on_cuda(rows, *names):
    assert [(row["engine"], row["failure"]) for row in rows] == [(name, None) for name in names]
    assert all(", cuda" in row["version"] and "driver" in row["version"] for row in rows)


def test_compare_sweep_and_suite_take_cuda(folder, doubles):
    onnx.save(models.convolutional(NET, (1, 3, 16, 16)), "net.onnx")
    lineup = "cuda", "cuda:0:tf32", "cuda:half"
    assert_ran_on_cuda(bench("compare", "net.onnx", "--engines", ",".join(lineup))["rows"], *lineup)
    assert_ran_on_cuda(bench("sweep", "net.onnx", "--device=cuda:0", "--vary=xy=16")["rows"], "cuda:0")
    Path("suite.yml").write_text("{devices: ['cuda:0:tf32'], frames: 2, warmup: 1, models: [net.onnx]}")
    assert_ran_on_cuda(
        json.loads(commands.run("mxbench", "suite", "suite.yml", "--json").stdout)["rows"], "cuda:0:tf32"
    )


def test_tts_and_generate_take_cuda(folder, doubles):
    save_voice(0.5)
    assert_ran_on_cuda(bench("tts", "voice.onnx", "--phonemes=ab", "--engines=cuda")["rows"], "cuda")
    language_models.optimum()
    flags = "--prompt-tokens=5", "--tokens=2", "--rounds=1", "--engines=cuda,cuda:0:tf32", "--json"
    rows = json.loads(commands.run("mxbench", "generate", "model", *flags).stdout)["rows"]
    assert_ran_on_cuda(rows, "cuda", "cuda:0:tf32")
    assert rows[0]["error"] < 1e-5
