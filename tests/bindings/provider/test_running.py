"""Weights, shapes, outputs, threads, errors and options."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import mxflow
from sessions import alone, assert_same, checked, dense, model, needs_parts, normal, open_session, plugged, settings


def test_open_and_empty_shapes(capfd):
    assert checked(capfd, dense(), *({"x": normal(rows, 64)} for rows in (3, 200, 0, 3))).partitions == 1


def test_shapes_that_only_running_tells(capfd):
    source = model("g (float[n] x) => (int64[1, m] y, float[n] z) { z = Relu(x) y = NonZero(z) }")
    feeds = [{"x": x} for x in (normal(50), normal(50, seed=1), -np.ones(50, np.float32), normal(9))]
    assert checked(capfd, source, *feeds).left == {}


def test_an_output_may_be_bound_to_an_inputs_memory(capfd):
    session = plugged(capfd, dense()).session
    x = normal(100, 64)
    (wanted,) = alone(dense()).run(None, {"x": x})
    for target in (np.empty_like(x), x):
        binding = session.io_binding()
        binding.bind_cpu_input("x", x)
        binding.bind_output("y", "cpu", 0, np.float32, target.shape, target.ctypes.data)
        session.run_with_iobinding(binding)
        assert_same(target, wanted)


@pytest.mark.parametrize("size", [8, 600])
def test_an_initializer_can_be_overridden(capfd, size):
    source = dense(size)
    source.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [size, size]))
    opened, plain = plugged(capfd, source), alone(source)
    assert opened.partitions == 1
    x, w = normal(2, size) / size, normal(size, size, seed=1)
    for change in (0, 100):
        # At first it equals the default. Then it differs in its last element, and lies where it did.
        w[-1, -1] += change * np.sign(x[0, -1]) * size
        for feed in ({"x": x, "w": w}, {"x": x}):
            assert_same(opened.session.run(None, feed), plain.run(None, feed))


def test_defaults_are_compiled_in(capfd):
    source = dense(256)
    source.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [256, 256]))
    feed = {"x": normal(4, 256)}
    (rounded,) = plugged(capfd, source, settings(precision="bf16")).session.run(None, feed)
    assert 1e-3 < np.abs(rounded - alone(source).run(None, feed)[0]).max() < 0.3


def test_external_data_is_not_needed_afterwards(capfd, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(dense(), path, save_as_external_data=True, location="weights")
    opened = plugged(capfd, path)
    assert opened.partitions == 1
    os.truncate(tmp_path / "weights", 0)
    feed = {"x": normal(2, 64)}
    assert_same(opened.session.run(None, feed), alone(dense()).run(None, feed))


def test_the_cache_tells_weights_and_options_apart(capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("MXFLOW_CACHE", str(tmp_path))
    feed = {"x": normal(2, 768) / 10}

    def notes():
        return {path.name: path.stat().st_ino for path in tmp_path.rglob("*partition")}

    checked(capfd, dense(768), feed)
    first = notes()
    assert len(first) == 1
    assert checked(capfd, dense(768), feed).partitions == 1
    assert notes() == first
    checked(capfd, dense(768, seed=2), feed)
    plugged(capfd, dense(768), settings(precision="fp16"))
    assert len(notes()) == 3


def thread_times():
    """The nanoseconds that each thread of this process has run."""
    return {task.name: int((task / "schedstat").read_text().split()[0]) for task in Path("/proc/self/task").iterdir()}


@needs_parts
@pytest.mark.parametrize("threads", [1, 2])
def test_partitions_start_no_threads(capfd, threads):
    source = model(
        "g (float[n, 256] x) => (float[n, 256] y) { a = MatMul(x, w) b = com.microsoft.SampleOp(a) y = MatMul(b, w) }",
        w=normal(256, 256) / 16,
    )
    options = settings()
    options.intra_op_num_threads = threads
    before = thread_times()
    opened = checked(capfd, source, {"x": normal(512, 256)}, options=options)
    assert opened.partitions == 2
    assert len(thread_times().keys() - before.keys()) == threads - 1


def test_onnx_runtimes_threads_do_the_work(capfd):
    options = settings(threads=2)
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    before = thread_times()
    session = plugged(capfd, dense(1024), options).session
    (worker,) = thread_times().keys() - before.keys()
    feed = {"x": normal(2048, 1024)}
    # A worker without work would sleep through nearly all of a frame.
    for _ in range(20):
        start, own_start = thread_times()[worker], time.thread_time_ns()
        session.run(None, feed)
        if thread_times()[worker] - start > (time.thread_time_ns() - own_start) / 4:
            return
    pytest.fail("the pool's thread took no part")


@pytest.mark.parametrize(("pool", "threads"), [(1, 0), (2, 0), (4, 2), (2, 5), (4, 4)])
def test_runs_at_once(capfd, pool, threads):
    options = settings(threads=threads)
    options.intra_op_num_threads = pool
    session, plain = plugged(capfd, dense(256), options).session, alone(dense(256))
    feeds = [{"x": normal(rows, 256, seed=rows)} for rows in (1, 17, 64, 300)]
    wanted = [plain.run(None, feed) for feed in feeds]
    with ThreadPoolExecutor(4) as callers:
        for index, got in enumerate(callers.map(lambda feed: session.run(None, feed), feeds * 25)):
            assert_same(got, wanted[index % 4])


def test_an_error_in_a_frame_names_its_node_and_passes(capfd):
    source = model("g (float[4] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    source.graph.node[0].name = "pick"
    opened = plugged(capfd, source)
    x = normal(4)
    with pytest.raises(InvalidArgument, match=r"Mxflow.*pick"):
        opened.session.run(None, {"x": x, "i": np.array([4])})
    assert_same(opened.session.run(None, {"x": x, "i": np.array([3])}), [x[3:]])


@pytest.mark.parametrize("precision", ["fp16", "bf16", "int8-weights", "int4"])
def test_precision_is_mxflows_own(capfd, precision):
    feed = {"x": normal(4, 256)}
    got = plugged(capfd, dense(256), settings(precision=precision)).session.run(None, feed)
    program = mxflow.NeuralCompiler([dense(256).SerializeToString()], precision=precision).run()
    assert_same(got, mxflow.InferenceSession(program).run(None, feed), 1e-6, 1e-5)
    assert np.abs(got[0] - alone(dense(256)).run(None, feed)[0]).max() > 1e-3


def test_narrow_arithmetic_rounds_the_inputs(capfd):
    feed = {"x": normal(32, 256)}
    plain, narrow = (
        plugged(capfd, dense(256), settings(precision="int4", narrow_arithmetic=switch)).session.run(None, feed)[0]
        for switch in (False, True)
    )
    assert 1e-3 < np.abs(plain - narrow).max() < 1


def test_on_opencl(capfd):
    assert checked(capfd, dense(), {"x": normal(8, 64)}, options=settings(device="opencl")).partitions == 1


def test_an_option_without_effect_is_a_warning(capfd):
    assert "has no effect on cpu" in plugged(capfd, dense(), settings(half=1)).log


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"thread": 2}, "'thread' is not one of device, half"),
        ({"threads": -1}, "option 'threads': it must be a number"),
        ({"winograd": "maybe"}, "must be 0 or 1"),
        ({"precision": "int8"}, "'int8' is not one of bf16"),
        ({"device": "sim"}, "must be cpu, cuda or opencl"),
        ({"device": "opencl:99"}, "cannot use 'opencl:99'"),
    ],
)
def test_wrong_options(options, cause):
    with pytest.raises(Exception, match=cause):
        open_session(dense(), settings(**options))


def test_the_device_is_the_cpu():
    (device,) = (device for device in onnxruntime.get_ep_devices() if device.ep_vendor == "mxflow")
    assert device.device.type == onnxruntime.OrtHardwareDeviceType.CPU
    assert device.ep_metadata["version"] == mxflow.__version__
