"""I/O binding, values, background runs and profiles. Where a test takes `ort`, ONNX Runtime must pass it too."""

import json
import queue
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import mxflow
from cuda_doubles import CPU, CUDA, open_session
from models import dense, floats, model, sum_and_difference
from mxflow import InferenceSession, InvalidError, OrtValue, UnsupportedError

X = floats([1, 1])


@pytest.fixture(params=[mxflow, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


def test_a_value_shares_its_array(ort):
    array = np.arange(6, dtype=np.float64).reshape(2, 3)
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(double)", 11)
    assert (value.device_name(), value.is_tensor(), value.tensor_size_in_bytes()) == ("cpu", True, 48)
    assert value.data_ptr() == array.ctypes.data == ort.OrtValue.from_dlpack(array).data_ptr()
    value.update_inplace(array + 1)
    assert array[1, 2] == 6
    assert_array_equal(ort.OrtValue.ortvalue_from_numpy(array.T).numpy(), array.T)
    assert ort.OrtValue.ortvalue_from_numpy(np.array(3, np.int32)).shape() == []
    assert ort.OrtValue.ortvalue_from_shape_and_type([4], 7).data_type() == "tensor(int64)"


def test_values_are_fed_and_returned(ort):
    session = ort.InferenceSession(dense().SerializeToString())
    feed = {"x": ort.OrtValue.ortvalue_from_numpy(X)}
    assert_array_equal(session.run(None, feed)[0], [[4, 6]])
    assert_array_equal(session.run_with_ort_values(["y"], feed)[0].numpy(), [[4, 6]])


def test_a_binding_reads_and_writes_the_callers_memory(ort):
    session = ort.InferenceSession(sum_and_difference().SerializeToString())
    a, b, gap = floats(5, 7), floats(1, 2), floats(0, 0)
    binding = session.io_binding()
    binding.bind_input("a", "cpu", 0, np.float32, [2], a.ctypes.data)
    binding.bind_ortvalue_input("b", ort.OrtValue.ortvalue_from_numpy(b))
    binding.bind_output("gap", "cpu", 0, np.float32, [2], gap.ctypes.data)
    binding.bind_output("sum")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), [[4, 5], [6, 9]])
    a[0], b[1] = 10, 0
    session.run_with_iobinding(binding)
    assert_array_equal(gap, [9, 7])
    assert_array_equal(binding.get_outputs()[1].numpy(), [11, 7])


def test_an_output_may_be_bound_to_an_input():
    session = InferenceSession(sum_and_difference())
    a = OrtValue.ortvalue_from_numpy(floats(5, 7))
    binding = session.io_binding()
    binding.bind_ortvalue_input("a", a)
    binding.bind_cpu_input("b", floats(1, 2))
    binding.bind_ortvalue_output("sum", a)
    binding.bind_output("gap")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.copy_outputs_to_cpu(), [[6, 9], [4, 5]])


@pytest.mark.parametrize("wrong", [np.zeros(3, np.float32), np.zeros(2), np.frombuffer(bytes(8), np.float32)])
def test_an_output_that_does_not_fit_writes_none(wrong):
    session = InferenceSession(sum_and_difference())
    binding, total = session.io_binding(), floats(0, 0)
    for name in "ab":
        binding.bind_cpu_input(name, floats(1, 2))
    with pytest.raises(InvalidError, match="no output is bound"):
        session.run_with_iobinding(binding)
    binding.bind_ortvalue_output("sum", OrtValue.ortvalue_from_numpy(total))
    binding.bind_ortvalue_output("gap", OrtValue.ortvalue_from_numpy(wrong))
    with pytest.raises(InvalidError, match="output 'gap'"):
        session.run_with_iobinding(binding)
    assert not total.any()


def test_wrong_bindings_are_named():
    binding = InferenceSession(dense()).io_binding()
    with pytest.raises(InvalidError, match="no input 'z'"):
        binding.bind_cpu_input("z", X)
    with pytest.raises(InvalidError, match="at the address 0"):
        binding.bind_input("x", "cpu", 0, np.float32, [1, 2], 0)
    with pytest.raises(UnsupportedError, match="from_dlpack"):
        binding.bind_input("x", "cuda", 0, np.float32, [1, 2], 4096)
    with pytest.raises(UnsupportedError, match="without an address"):
        binding.bind_output("y", "cuda", 0, np.float32, [1, 2], 4096)
    with pytest.raises(InvalidError, match="contiguous"):
        OrtValue.from_dlpack(np.zeros((2, 3)).T)
    with pytest.raises(InvalidError, match="wrong type"):
        InferenceSession(dense()).run(None, {"x": OrtValue.ortvalue_from_numpy(np.ones((1, 2)))})


def test_bits_are_read_as_an_onnx_type():
    value = OrtValue.ortvalue_from_numpy_with_onnx_type(np.array([0x3FC0], np.uint16), onnx.TensorProto.BFLOAT16)
    assert (value.numpy().dtype, float(value.numpy()[0])) == (ml_dtypes.bfloat16, 1.5)


@pytest.mark.parametrize("later", [(), (CPU,)])
def test_bound_values_stay_on_the_gpu(doubles, later):
    session = open_session(dense(), *later)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", OrtValue.ortvalue_from_numpy(X, "cuda"))
    binding.bind_output("y", "cuda")
    session.run_with_iobinding(binding)
    (y,) = binding.get_outputs()
    assert (y.device_name(), y.shape(), y.data_type()) == ("cuda", [1, 2], "tensor(float)")
    binding.bind_ortvalue_input("x", OrtValue.from_dlpack(y))
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.get_outputs()[0].numpy(), [[22, 32]])


def test_without_fallback_a_wrong_gpu_is_an_error(doubles, monkeypatch):
    with pytest.raises(mxflow.DeviceError):
        InferenceSession(dense(), providers=[(CUDA, {"device_id": 99}), CPU], enable_fallback=False)
    session = open_session(dense(), CPU)
    monkeypatch.setenv("CUDA_DOUBLE_WRONG_RESULTS", "1")
    session.disable_fallback()
    with pytest.raises(mxflow.DeviceError, match="first frame"):
        session.run(None, {"x": X})
    session.enable_fallback()
    with pytest.warns(UserWarning, match="goes on with the CPU"):
        assert_array_equal(session.run(None, {"x": X})[0], [[4, 6]])


def test_a_background_run_reports_outputs_or_an_error(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(dense().SerializeToString(), options)
    reports = queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *report: reports.put(report), "mine")
    outputs, data, error = reports.get(timeout=60)
    assert (outputs[0].tolist(), data, error) == ([[4, 6]], "mine", "")
    session.run_async(["y"], {"x": floats([1, 1, 1])}, lambda *report: reports.put(report), None)
    outputs, _, error = reports.get(timeout=60)
    assert outputs == []
    assert "x" in error


def test_a_profile_lists_each_layer_of_each_run(ort, folder):
    assert ort.InferenceSession(dense().SerializeToString()).end_profiling() == ""
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, "trace"
    session = ort.InferenceSession(dense().SerializeToString(), options)
    for _ in range(3):
        session.run(None, {"x": X})
    path = Path(session.end_profiling())
    assert path.name.startswith("trace_")
    layers = [event for event in json.loads(path.read_text()) if event["name"].endswith("_kernel_time")]
    assert [(event["args"]["op_name"], event["args"]["provider"]) for event in layers] == [("MatMul", CPU)] * 3
    assert layers[0]["ts"] <= layers[2]["ts"]
    assert session.get_profiling_start_time_ns() > 0
    assert_array_equal(session.run(None, {"x": X})[0], [[4, 6]])


def test_an_override_shows_in_the_shapes(ort):
    options = ort.SessionOptions()
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
    options.add_free_dimension_override_by_name("batch", 3)
    proto = model("open (float[batch, n] x) => (float[batch, n] y) { y = Relu(x) }")
    session = ort.InferenceSession(proto.SerializeToString(), options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [3, "n"]


def test_it_has_the_private_names_that_libraries_read(ort, folder):
    onnx.save(dense(), "dense.onnx")
    session = ort.InferenceSession(Path("dense.onnx"))
    assert (session._model_path, session._model_bytes) == ("dense.onnx", None)
    assert (session._providers, session._provider_options) == ([CPU], {CPU: {}})


def test_a_session_changes_its_device():
    session = InferenceSession(dense().SerializeToString())
    with pytest.raises(mxflow.DeviceError):
        session.set_providers([("OpenCLExecutionProvider", {"device_id": 99})])
    assert session.get_providers() == [CPU]
    session.set_providers(["MxaSimExecutionProvider"])
    assert (session.get_providers(), session._runner.session.device) == (["MxaSimExecutionProvider"], "sim")
    assert_array_equal(session.run(None, {"x": X})[0].round(), [[4, 6]])
    with pytest.raises(UnsupportedError, match="from a path or from bytes"):
        InferenceSession(dense()).set_providers(["MxaSimExecutionProvider"])


def test_a_change_of_device_opens_the_same_file_from_another_folder(folder, monkeypatch):
    onnx.save(dense(), "model.onnx")
    session = InferenceSession("model.onnx", providers=["MxaSimExecutionProvider"])
    (folder / "other").mkdir()
    monkeypatch.chdir("other")
    onnx.save(sum_and_difference(), "model.onnx")
    session.set_providers([CPU])
    assert_array_equal(session.run(None, {"x": X})[0], [[4, 6]])


def test_a_profile_outlasts_a_failed_write_and_is_written_at_the_end(folder):
    session = InferenceSession(dense(), mxflow.SessionOptions(enable_profiling=True, profile_file_prefix="new/trace"))
    session.run(None, {"x": X})
    with pytest.raises(FileNotFoundError):
        session.end_profiling()
    (folder / "new").mkdir()
    del session
    (path,) = (folder / "new").iterdir()
    assert len(json.loads(path.read_text())) == 1


def test_an_override_by_denotation_shows_in_the_inputs_shapes(ort):
    proto = dense()
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_denotation("data_batch", 3)
    assert ort.InferenceSession(proto.SerializeToString(), options).get_inputs()[0].shape == [3, 2]


def test_an_initializer_that_is_an_input_can_be_overridden(ort):
    text = """g (float[2] x, float[2] unused, float[2] a, float[2] b) => (float[2] y)
        <float[2] a = {1, 2}, float[2] b = {10, 20}, float[2] fixed = {100, 100}> { y = Sum(x, a, b, fixed) }"""
    session = ort.InferenceSession(model(text).SerializeToString())
    assert [port.name for port in session.get_inputs()] == ["x", "unused"]
    overridable = [(port.name, port.type, port.shape) for port in session.get_overridable_initializers()]
    assert overridable == [("a", "tensor(float)", [2]), ("b", "tensor(float)", [2])]
    feed = {"x": floats(0, 0), "unused": floats(0, 0)}
    for more, expected in [({"a": floats(5, 6)}, [115, 126]), ({}, [111, 122]), ({"b": floats(0, 0)}, [101, 102])]:
        assert session.run(None, feed | more)[0].tolist() == expected
        binding = session.io_binding()
        for name, value in (feed | more).items():
            binding.bind_ortvalue_input(name, ort.OrtValue.ortvalue_from_numpy(value))
        binding.bind_output("y")
        session.run_with_iobinding(binding)
        assert binding.copy_outputs_to_cpu()[0].tolist() == expected
    with pytest.raises(Exception, match="fixed"):
        session.run(None, feed | {"fixed": floats(0, 0)})


def test_a_scalar_input_takes_a_list_of_one(ort):
    session = ort.InferenceSession(
        model("g (float[2] x, float s) => (float[2] y) { y = Mul(x, s) }").SerializeToString()
    )
    assert session.run(None, {"x": floats(1, 2), "s": floats(3)})[0].tolist() == [3, 6]
