"""NeuralCompiler and Dfp."""

import ctypes
import pickle
import platform
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mxflow
from models import dense, floats, model, sum_and_difference
from mxflow import CompileError, Dfp, NeuralCompiler, SyncAccl


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_writes_several_models_into_one_file(tmp_path, capsys):
    dfp = NeuralCompiler(
        models=[dense(), sum_and_difference()], num_chips=2, dfp_fname=tmp_path / "both", verbose=1
    ).run()
    assert "on 2 chips" in capsys.readouterr().out
    assert [item.name for item in dfp.models] == ["dense", "pair"]
    assert dfp.estimate(0).chips == 2
    assert dfp.estimate(1) is None
    assert (tmp_path / "both.dfp").read_bytes() == bytes(dfp) == bytes(pickle.loads(pickle.dumps(dfp)))


def test_a_dfp_can_replace_its_own_file_and_a_failed_write_leaves_nothing(tmp_path):
    path = tmp_path / "a.dfp"
    NeuralCompiler(dense()).run().write(path)
    before = path.read_bytes()
    Dfp(path).write(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        Dfp(path).write(tmp_path / "absent" / "a.dfp")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
    with pytest.raises(mxflow.InvalidError, match="cut off"):
        Dfp(before[:50])


def test_pins_shapes_and_cuts_at_any_name():
    for shapes in ([5, 2], [[5, 2]], {"x": (5, 2)}):
        assert NeuralCompiler(dense(), input_shapes=shapes).run().models[0].outputs[0].shape == [5, 2]
    proto = model("g (float[2] x) => (float[2] y) { t = Neg(x) y = Relu(t) }")
    proto.graph.node[0].output[0] = proto.graph.node[1].input[0] = name = "-a, b\\ "
    assert_array_equal(SyncAccl(NeuralCompiler(proto, outputs=[name]).run()).run(floats(1, -2)), [-1, 2])


def test_gives_weights_their_bits():
    errors = [
        abs(mxflow.Simulator(NeuralCompiler(dense(), weight_bits=bits).run()).infer(floats([1, 0])) - [1, 2]).max()
        for bits in (4, {"y": 4}, 16)
    ]
    assert errors[0] == errors[1] > 0.1 > errors[2]


def test_names_the_cause_of_a_failure():
    with pytest.raises(CompileError, match="unsupported operator: Unheard"):
        NeuralCompiler(model("g (float x) => (float y) { y = Unheard(x) }")).run()
    with pytest.raises(CompileError, match="--chips"):
        NeuralCompiler(dense(), num_chips=5).run()
    with pytest.raises(TypeError, match="not int"):
        NeuralCompiler(3).run()


@pytest.mark.parametrize("name", ["a.keras", "a.H5", "a.tflite"])
def test_says_which_extra_is_missing(tmp_path, monkeypatch, name):
    for module in ("keras", "tf2onnx"):
        monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(ImportError, match=r"pip install 'mxflow\[keras\]'"):
        NeuralCompiler(tmp_path / name).run()


def test_compiles_keras_models_and_their_files(tmp_path):
    import keras
    import tensorflow as tf

    layers = [keras.Input((6, 6, 3)), keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.Flatten()]
    network = keras.Sequential([*layers, keras.layers.Dense(2)])
    network.save(tmp_path / "a.keras")
    network.save(tmp_path / "a.h5")
    x = np.random.default_rng(0).random((1, 6, 6, 3), np.float32)
    sources = [network, tmp_path / "a.keras", tmp_path / "a.h5"]
    dfps = [NeuralCompiler(source).run() for source in sources]
    (tmp_path / "a.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(network).convert())
    for dfp in [*dfps, NeuralCompiler(tmp_path / "a.tflite").run()]:
        assert_allclose(SyncAccl(dfp).run(x), network(x), atol=1e-5)


def test_names_a_damaged_tflite_file(tmp_path):
    (tmp_path / "a.tflite").write_text("not a model")
    with pytest.raises(mxflow.CompileError, match=r"a\.tflite' cannot be converted as a TFLite model"):
        NeuralCompiler(tmp_path / "a.tflite").run()


def test_the_keras_example_writes_a_file_that_mxrun_runs(tmp_path):
    done = python(Path(__file__).parents[3] / "examples" / "keras_mobilenet.py", cwd=tmp_path)
    assert done.stdout.endswith("FPS on cpu\n"), done.stderr
    ran = python("-c", "from mxflow._programs import mxrun; mxrun()", "mobilenet.dfp", "--frames", "1", cwd=tmp_path)
    assert "FPS" in ran.stdout, ran.stderr


def test_compiles_with_no_other_process_and_no_file(tmp_path, monkeypatch):
    for module, name in ((subprocess, "Popen"), (tempfile, "mkdtemp")):
        monkeypatch.setattr(module, name, None)
    (tmp_path / "file.onnx").write_bytes(dense().SerializeToString())
    dfp = NeuralCompiler([tmp_path / "file.onnx", sum_and_difference(), dense().SerializeToString()]).run()
    assert [item.name for item in dfp.models] == ["file", "pair", "model"]


def test_running_a_dfp_loads_no_compiler():
    script = (
        "import mxflow, sys; mxflow.InferenceSession(bytes.fromhex(sys.argv[1])); print(open('/proc/self/maps').read())"
    )
    loaded = python("-c", script, bytes(NeuralCompiler(dense()).run()).hex()).stdout
    assert "_native/core" in loaded
    assert not [name for name in ("_native/compiler", "protobuf", "onnx_proto") if name in loaded]


# The system's ONNX messages are then registered, and TensorFlow's own Protocol Buffers are global.
@pytest.mark.parametrize(
    "other",
    [
        "ctypes.CDLL(ctypes.util.find_library('onnx_proto'), os.RTLD_GLOBAL)",
        "sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL); import tensorflow",
    ],
)
def test_lives_beside_other_protocol_buffers(other):
    script = f"""import ctypes.util, os, sys
{other}
import mxflow
print(mxflow.InferenceSession(bytes.fromhex(sys.argv[1])).get_inputs()[0].name, open('/proc/self/maps').read())"""
    done = python("-c", script, dense().SerializeToString().hex())
    assert done.stdout.startswith("x "), done.stderr
    assert "libmxflow_protobuf" in done.stdout


def test_compiles_where_another_allocator_is_preloaded(monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libjemalloc.so.2")
    script = (
        "import mxflow, sys; mxflow.InferenceSession(bytes.fromhex(sys.argv[1])); print(open('/proc/self/maps').read())"
    )
    done = python("-c", script, dense().SerializeToString().hex())
    assert done.returncode == 0, done.stderr
    assert "libjemalloc" in done.stdout


def test_the_callers_rounding_mode_does_not_change_the_program():
    third = model("g (float x) => (float y) <float a = {1}, float b = {3}> { c = Div(a, b) y = Add(x, c) }")
    usual = bytes(NeuralCompiler(third).run())
    maths = ctypes.CDLL("libm.so.6")
    toward_zero = 0xC00 if platform.machine() == "x86_64" else 0xC00000
    assert maths.fesetround(toward_zero) == 0
    try:
        assert bytes(NeuralCompiler(third).run()) == usual
    finally:
        maths.fesetround(0)


def test_a_signal_ends_a_compilation(tmp_path):
    # Calibration would run this loop for years.
    endless = model("""g (float[1,2] x) => (float[1,2] y)
        <float[2,2] w = {1, 0, 0, 1}, int64 n = {9000000000000000000}> {
        p = MatMul(x, w)
        y = Loop(n, "", p) <body = b (int64 i, bool c, float[1,2] v) => (bool d, float[1,2] u) {
            d = Identity(c) u = Neg(v) }> }""")
    np.save(tmp_path / "x.npy", floats([1, 2]))

    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            NeuralCompiler(endless, precision="int8", calibration=tmp_path, target="cpu").run()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert NeuralCompiler(dense()).run().models


def test_a_failure_has_its_kind():
    with pytest.raises(mxflow.UnsupportedError):
        NeuralCompiler(model("g (float x) => (float y) { y = Unheard(x) }")).run()
    with pytest.raises(mxflow.InvalidError):
        NeuralCompiler(b"no model").run()
    with pytest.raises(mxflow.ResourceError):
        NeuralCompiler(dense(), limits=mxflow.Limits(max_memory=1)).run()
    with pytest.raises(FileNotFoundError):
        NeuralCompiler("absent.onnx").run()


def test_a_dfp_whose_file_was_overwritten_is_not_passed_on(tmp_path):
    NeuralCompiler(dense(), dfp_fname=tmp_path / "a").run()
    dfp = Dfp(tmp_path / "a.dfp")
    (tmp_path / "a.dfp").write_bytes(b"")
    with pytest.raises(mxflow.InvalidError, match="overwritten"):
        dfp.write(tmp_path / "b.dfp")
    assert not (tmp_path / "b.dfp").exists()


def test_every_released_name_is_still_there():
    released = (Path(__file__).parents[2] / "compatibility" / "python_names.txt").read_text().split()
    assert sorted(mxflow.__all__) == sorted(released)
