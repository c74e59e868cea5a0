"""The cache of compiled programs and packed weights, as a session meets it."""

import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import models
import mxflow
from mxflow import _compiler

SIZE = 1024
X = np.ones((1, SIZE), np.float32)


def scaling(factor):
    """Each element of the result is `factor`."""
    model = models.model(f"net (float[1, {SIZE}] x) => (float[1, {SIZE}] y) {{ y = MatMul(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(factor * np.eye(SIZE, dtype=np.float32), "w"))
    return model


def save(path, factor, *, apart=False):
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(scaling(factor), path, save_as_external_data=apart, location="data")
    time.sleep(0.03)  # So that the cache trusts its times.


def overwrite(path, contents):
    before = Path(path).stat()
    assert len(contents) == before.st_size
    with Path(path).open("r+b") as file:
        file.write(contents)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def factor_of(source, options=None):
    (factor,) = set(mxflow.InferenceSession(source, options).run(None, {"x": X})[0].flat)
    return factor


@pytest.fixture
def entries(folder, monkeypatch):
    monkeypatch.setenv("MXFLOW_CACHE", str(folder / "cache"))
    return folder / "cache/mxflow-entries"


@pytest.fixture
def compilations(entries, monkeypatch):
    """A list that grows with each."""
    calls, compiler = [], _compiler._native_compiler
    monkeypatch.setattr(_compiler, "_native_compiler", lambda: calls.append(None) or compiler())
    return calls


def test_a_second_start_compiles_nothing(compilations):
    save("net.onnx", 2)
    Path("copy").mkdir()
    shutil.copy("net.onnx", "copy")
    assert [factor_of(path) for path in ("net.onnx", "net.onnx", "copy/net.onnx")] == [2, 2, 2]
    assert len(compilations) == 1
    assert [factor_of(scaling(factor).SerializeToString()) for factor in (3, 4, 3, 4)] == [3, 4, 3, 4]
    assert len(compilations) == 3


def test_it_can_be_turned_off(compilations, monkeypatch):
    monkeypatch.setenv("MXFLOW_CACHE", "off")
    save("net.onnx", 2)
    assert [factor_of("net.onnx"), factor_of("net.onnx")] == [2, 2]
    assert len(compilations) == 2
    assert list(Path().iterdir()) == [Path("net.onnx")]


@pytest.mark.parametrize("changed", ["net.onnx", "data"])
def test_a_change_in_place_is_seen(entries, changed):
    save("old/net.onnx", 2, apart=changed == "data")
    save("new/net.onnx", 3, apart=changed == "data")
    assert factor_of("old/net.onnx") == 2
    overwrite(f"old/{changed}", Path("new", changed).read_bytes())
    assert factor_of("old/net.onnx") == 3


def test_a_dfp_is_known_by_its_contents(entries):
    programs = [bytes(mxflow.NeuralCompiler(scaling(factor), target="cpu").run()) for factor in (2, 3)]
    Path("net.dfp").write_bytes(programs[0])
    time.sleep(0.03)
    assert [factor_of(source) for source in ("net.dfp", *programs, *map(mxflow.Dfp, programs))] == [2, 2, 3, 2, 3]
    assert len(list(entries.glob("*.blob"))) == 2
    opened = mxflow.Dfp("net.dfp")
    for contents in programs[1], programs[0][:-1] + b"?":
        overwrite("net.dfp", contents)
        with pytest.raises(mxflow.InvalidError, match="is damaged"):
            factor_of(opened)
    overwrite("net.dfp", programs[1])
    assert factor_of("net.dfp") == 3


def test_external_data_is_looked_for_anew(compilations):
    for name, factor in ("a", 2), ("b", 3):
        save(f"{name}/net.onnx", factor, apart=True)
    assert [factor_of(f"{name}/net.onnx") for name in "abab"] == [2, 3, 2, 3]
    assert len(compilations) == 2
    Path("a/data").rename("outside")
    with pytest.raises(mxflow.InvalidError, match="cannot open the external data"):
        factor_of("a/net.onnx")
    Path("a/data").symlink_to("../outside")
    with pytest.raises(mxflow.InvalidError, match="outside the model's folder"):
        factor_of("a/net.onnx")


def test_damage_to_any_entry_is_mended(entries, compilations):
    save("net.onnx", 2)
    factor_of("net.onnx")
    assert {entry.suffix for entry in entries.iterdir()} == {"", ".blob", ".seen", ".data", ".program", ".weights"}
    for entry in sorted(entries.iterdir(), key=lambda entry: entry.name == "secret"):
        entry.chmod(0o600)
        contents = entry.read_bytes()
        half = len(contents) // 2
        time.sleep(0.03)
        overwrite(entry, contents[:half] + b"?" * (len(contents) - half))
        assert factor_of("net.onnx") == 2
        compilations.clear()
        assert factor_of("net.onnx") == 2
        assert not compilations


def test_a_kept_program_is_an_ordinary_one(entries):
    save("net.onnx", 2, apart=True)
    expected = bytes(mxflow.NeuralCompiler("net.onnx", target="cpu").run())
    for _ in range(2):
        dfp = _compiler.open_program("net.onnx", target="cpu")
        assert pickle.loads(pickle.dumps(dfp))._contents == expected
        with pytest.raises(mxflow.InvalidError, match="data"):
            dfp.write("data")
    shutil.rmtree(entries)
    assert factor_of(dfp) == 2


def test_limits_hold_whatever_is_kept(entries):
    save("net.onnx", 2)
    options = mxflow.SessionOptions()
    options.limits = mxflow.Limits(max_memory=3e6)
    for source in "net.onnx", mxflow.NeuralCompiler("net.onnx").run():
        assert factor_of(source) == 2
        with pytest.raises(mxflow.ResourceError, match="out of memory"):
            factor_of(source, options)


def test_processes_share_the_weights_and_later_ones_load_no_compiler(entries):
    save("net.onnx", 2)
    script = f"""
import mxflow, numpy, sys
session = mxflow.InferenceSession("net.onnx")
y = session.run(None, dict(x=numpy.ones((1, {SIZE}), "f")))[0]
print(y.min(), y.max(), "mxflow._native.compiler" in sys.modules, flush=True)
sys.stdin.read()"""

    def start():
        return subprocess.Popen(
            [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    with start() as first, start() as second:
        assert all(process.stdout.readline().startswith("2.0 2.0") for process in (first, second))
        with start() as third:
            assert third.stdout.readline() == "2.0 2.0 False\n"
            mappings = "".join(Path(f"/proc/{process.pid}/smaps").read_text() for process in (first, second, third))
    kibibytes = [int(size) for size in re.findall(r"\.blob\n.*?^Pss: +(\d+)", mappings, re.DOTALL | re.MULTILINE)]
    assert len(kibibytes) == 3
    assert sum(kibibytes) == pytest.approx(4096, abs=8)
