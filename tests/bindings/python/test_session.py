"""ONNX Runtime's interface."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import mxflow
from models import ENDLESS, count, dense, floats, model, sum_and_difference
from mxflow import InferenceSession, InvalidError


def test_opens_paths_bytes_and_dfps(tmp_path):
    path = tmp_path / "-a é=1.onnx"
    onnx.save(dense(), path)
    options = mxflow.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "kept.onnx")
    InferenceSession(path, options)
    kept = tmp_path / "kept.onnx"
    for source in (path, str(path), path.read_bytes(), dense(), kept, kept.read_bytes(), mxflow.Dfp(kept)):
        assert_array_equal(InferenceSession(source).run(None, {"x": floats([1, 1])})[0], [[4, 6]])
    options.optimized_model_filepath = str(path)
    with pytest.raises(InvalidError, match="would overwrite"):
        InferenceSession(path, options)


def test_describes_the_model():
    proto = dense()
    proto.producer_name, proto.model_version, proto.doc_string = "maker", 7, "größe"
    onnx.helper.set_model_props(proto, {"names": "{0: 'cat'}"})
    for provider in ("CPUExecutionProvider", "MxaSimExecutionProvider"):
        session = InferenceSession(proto, providers=[provider])
        assert session.get_providers() == [provider]
        assert astuple(session.get_modelmeta()) == ("maker", "dense", "", "größe", "", 7, {"names": "{0: 'cat'}"})
    (port,) = InferenceSession(proto).get_inputs()
    assert (port.name, port.type, port.shape) == ("x", "tensor(float)", ["batch", 2])


def test_outputs_keep_the_shapes_that_the_model_declares():
    proto = model("""shapes (float[n, 4] x, int64[2] sizes, int64[rank] any)
        => (float[batch, 4] renamed, float[rows, 2] computed, float[a, b] ranked, float[n, 9] stale) {
        renamed = Relu(x)
        computed = Reshape(x, sizes)
        ranked = Reshape(x, any)
        stale = Neg(x)
    }""")

    def shapes(**options):
        return [
            port.shape for port in InferenceSession(bytes(mxflow.NeuralCompiler(proto, **options).run())).get_outputs()
        ]

    assert shapes() == shapes(precision="fp16") == [["batch", 4], ["rows", 2], ["a", "b"], ["n", 4]]
    assert shapes(input_shapes={"x": [3, 4]}) == [[3, 4], ["rows", None], ["a", "b"], [3, 4]]


def test_passes_over_providers_that_it_lacks():
    with pytest.warns(UserWarning, match="TensorrtExecutionProvider"):
        session = InferenceSession(dense(), providers=[("TensorrtExecutionProvider", {}), "CPUExecutionProvider"])
    assert session.get_providers() == mxflow.get_available_providers()


def test_gives_the_named_outputs_in_memory_of_their_own():
    session = InferenceSession(sum_and_difference())
    gap, total = session.run(["gap", "sum"], {"b": floats(1, 2), "a": floats(5, 5)})
    session.run([], {"a": floats(0, 0), "b": floats(0, 0)})
    del session
    gap += 1
    assert_array_equal([gap, total], [[5, 4], [6, 7]])


def test_takes_arrays_however_they_lie():
    session = InferenceSession(dense())
    x = floats([1, 0], [1, 1])
    read_only = np.frombuffer(x.tobytes(), np.float32).reshape(2, 2)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1).reshape(2, 2)
    for value in (
        np.asfortranarray(x),
        x[::-1].copy()[::-1],
        x.astype(">f4"),
        read_only,
        unaligned,
        [[1, 0], [1, 1.0]],
    ):
        assert_array_equal(session.run(None, {"x": value})[0], [[1, 2], [4, 6]])
    assert session.run(None, {"x": x[:0]})[0].shape == (0, 2)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float16, np.float64, ml_dtypes.bfloat16])
def test_keeps_every_element_type(dtype):
    name = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))).lower()
    session = InferenceSession(model(f"g ({name}[2, 1] x) => ({name}[1, 2] y) {{ y = Transpose(x) }}"))
    assert_array_equal(session.run(None, {"x": np.array([[0], [3]], dtype)})[0], np.array([[0, 3]], dtype), strict=True)


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"n": 1, "x": np.float64(1)}, "input 'x': wrong type: the model takes float32, but got float64"),
        (None, {"n": 1.5, "x": 1}, "input 'n': wrong type"),
        (None, {"n": 2**63, "x": 1}, "does not fit int64"),
        (None, {"n": 1, "x": [1, 2]}, "input 'x': wrong shape"),
        (None, {"n": 1}, r"\['x'\] are missing"),
        (None, {"n": 1, "x": 1, "z": 1}, "no input 'z'"),
        (["z"], {"n": 1, "x": 1}, "no output 'z'"),
    ],
)
def test_names_what_is_wrong_with_a_call(names, feed, message):
    with pytest.raises(InvalidError, match=message):
        InferenceSession(count()).run(names, feed)


def test_names_what_is_wrong_with_a_model(tmp_path):
    with pytest.raises(FileNotFoundError):
        InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(mxflow.CompileError, match=r"^model: not an ONNX model"):
        InferenceSession(b"plain text")


def test_takes_and_gives_sequences_and_optionals():
    session = InferenceSession(
        model("""g (seq(float[]) s, optional(float[2]) o) => (seq(float[]) t, optional(float[2]) p) {
            t = SequenceErase(s)
            p = Identity(o)
        }""")
    )
    assert [port.type for port in session.get_outputs()] == ["seq(tensor(float))", "optional(tensor(float))"]
    items = [floats([1], [2]), np.array(3, np.float32), floats(), floats(4)]
    shorter, present = session.run(None, {"s": items, "o": floats(5, 6)})
    for got, want in zip([*shorter, present], [*items[:-1], floats(5, 6)], strict=True):
        assert_array_equal(got, want, strict=True)
    assert session.run(None, {"s": items[:1]}) == [[], None]


def test_runs_from_many_threads():
    session = InferenceSession(count(), mxflow.SessionOptions(streams=2))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: session.run(None, {"n": n, "x": 0})[0], range(200))) == list(range(200))


def test_lets_another_thread_run_and_terminate_it():
    options = mxflow.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(mxflow.CancelledError):
        InferenceSession(count()).run(None, dict(zip("nx", ENDLESS, strict=True)), options)


def test_ctrl_c_stops_a_run(interrupt_soon):
    session = InferenceSession(count())
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        session.run(None, dict(zip("nx", ENDLESS, strict=True)))
    assert session.run(None, {"n": 2, "x": 1}) == [3]


def test_winograd_can_be_turned_off():
    proto = model("g (float[1,64,32,32] x) => (float[1,64,30,30] y) { y = Conv(x, w) }")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((64, 64, 3, 3), np.float32), "w"))
    x = np.zeros((1, 64, 32, 32), np.float32)
    x[0, 0, 9, 9] = np.inf
    (y,) = mxflow.InferenceSession(proto, mxflow.SessionOptions(winograd=False)).run(None, {"x": x})
    assert np.isinf(y).sum() == np.count_nonzero(y) == 64 * 9
