"""The CUDA provider: its options, the fall-back, and the check of the first frame."""

import gc
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import commands
import language_models as tiny
import mxflow
from cuda_doubles import CPU, CUDA, open_session
from models import SMALL, convolutional, dense, floats, model
from mxflow._trial import difference

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*slower kernels")

FEED = {"x": floats([1, 1])}
RECURRENCE = """rnn (float[1, 2] x, float[1, 2] h) => (float[1, 2] y, float[1, 2] next) <float[2, 2] w = {1, 2, 3, 4}> {
    y = MatMul(x, w)
    next = Add(h, y)
}"""
LAUNCH_FAILED = 719


def test_without_a_gpu_it_says_what_is_missing(folder):
    onnx.save(dense(), "dense.onnx")
    script = f"""import mxflow
print(mxflow.InferenceSession("dense.onnx", providers=[{CUDA!r}, {CPU!r}]).get_providers())
mxflow.InferenceSession("dense.onnx", providers=[{CUDA!r}])"""
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "CUDA_DOUBLE_DEVICES": "0"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=hidden)
    assert done.stdout == f"{[CPU]}\n"
    cause = done.stderr.rpartition("DeviceError: ")[2].strip()
    assert any(word in cause for word in ("libcuda.so", "GPU", "libmxflow_cuda.so"))
    assert f"cannot use {CUDA}, and passes it over: {cause}" in done.stderr


def test_it_goes_on_to_the_next_provider():
    with pytest.warns(UserWarning, match=f"cannot use {CUDA}"):
        session = open_session(dense(), "MxaSimExecutionProvider", CPU, device_id=99)
    assert session.get_providers() == ["MxaSimExecutionProvider"]
    session.set_providers([(CUDA, {"device_id": 99}), "MxaSimExecutionProvider", CPU])
    with pytest.raises(mxflow.CompileError):
        open_session(b"plain text", CPU)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"fp16": 1}, mxflow.InvalidError, "not 'fp16'"),
        ({"use_tf32": "yes"}, mxflow.InvalidError, "True or False"),
        ({"user_compute_stream": "94812"}, mxflow.UnsupportedError, "streams of its own"),
    ],
)
def test_an_option_that_it_cannot_honour_is_named(options, error, message):
    with pytest.raises(error, match=message):
        open_session(dense(), **options)
    with pytest.warns(UserWarning, match=message):
        assert open_session(dense(), CPU, **options).get_providers() == [CPU]


def test_tf32_says_where_it_has_no_effect():
    dfp = mxflow.NeuralCompiler(dense()).run()
    for kind in (mxflow.SyncAccl, mxflow.AsyncAccl):
        with pytest.warns(UserWarning, match="TF32 .* no effect on cpu"):
            kind(dfp, device="cpu", tf32=True).shutdown()
    with pytest.warns(UserWarning, match="TF32 .* no effect on cpu"):
        mxflow.Benchmark(dfp, verbose=0, device="cpu", tf32=True).run(frames=1)


def test_it_takes_onnx_runtimes_options(doubles):
    tuning = {"cudnn_conv_algo_search": "DEFAULT", "arena_extend_strategy": "kSameAsRequested", "gpu_mem_limit": 2**31}
    session = open_session(dense(), device_id="0", use_tf32=1, has_user_compute_stream="0", **tuning)
    assert session.get_provider_options() == {CUDA: {"device_id": "0", "use_tf32": "1"}}
    assert "tf32" in session._runner.session.device_detail
    assert "tf32" not in open_session(dense())._runner.session.device_detail
    assert_array_equal(session.run(None, FEED)[0], [[4, 6]])


def test_nothing_picks_it_unasked(doubles):
    assert mxflow.get_available_providers() == [CPU]
    dfp = mxflow.NeuralCompiler(dense()).run()
    for device, used in (("auto", "cpu"), ("cuda", "cuda")):
        with mxflow.SyncAccl(dfp, device=device) as accl:
            assert accl.device == used
            assert_array_equal(accl.run(FEED), [[4, 6]])


def test_it_generates_text(doubles, folder):
    path = tiny.builders()
    uploaded = doubles.count("bytes_uploaded")
    texts = [list(mxflow.generate(path, "ab b", chat=False, max_tokens=5, device=name)) for name in ("cpu", "cuda:0")]
    assert texts[0] == texts[1]
    assert doubles.count("bytes_uploaded") > uploaded
    with pytest.raises(mxflow.InvalidError, match="not 'sim'"):
        mxflow.generate(path, "ab", device="sim")


def test_it_predicts_volumes(doubles, folder):
    onnx.save(convolutional(SMALL), "net.onnx")
    np.save("volume.npy", np.random.default_rng(0).random((3, 12, 12), np.float32))
    for device in ("cpu", "cuda"):
        commands.run("mxpredict", "net.onnx", "volume.npy", f"{device}.npy", "--device", device)
    assert_allclose(np.load("cuda.npy"), np.load("cpu.npy"), atol=1e-5)


def test_only_the_first_frame_is_checked(doubles, monkeypatch):
    session = open_session(dense(), CPU)
    with pytest.raises(mxflow.InvalidError, match="wrong shape"):
        session.run(None, {"x": floats(1)})
    assert_array_equal(session.run(["y"], FEED)[0], [[4, 6]])
    monkeypatch.setenv("CUDA_DOUBLE_WRONG_RESULTS", "1")
    for unchecked in (session, open_session(dense())):
        assert not np.allclose(unchecked.run(None, FEED)[0], [[4, 6]])
        assert unchecked.get_providers() == [CUDA]


def test_a_graph_is_checked_too(doubles):
    session = open_session(dense(), CPU)
    doubles.fail("cuGraphLaunch", LAUNCH_FAILED)
    with pytest.warns(UserWarning, match="goes on with the CPU") as caught:
        assert_array_equal(session.run(None, FEED)[0], [[4, 6]])
    assert caught[0].filename == __file__


def test_an_empty_frame_does_not_use_up_the_check(doubles, monkeypatch):
    text = "open (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }"
    session = open_session(model(text), CPU)
    session.run(None, {"x": np.zeros((0, 2), np.float32)})
    monkeypatch.setenv("CUDA_DOUBLE_WRONG_RESULTS", "1")
    with pytest.warns(UserWarning, match="goes on with the CPU"):
        assert_array_equal(session.run(None, FEED)[0], [[4, 6]])


def test_one_large_element_hides_no_wrong_ones():
    right, wrong = np.random.default_rng(0).normal(size=(2, 1000))
    right[0] = wrong[0] = -1e4
    assert "of 1000 elements" in difference(wrong, right, 0.005)
    assert difference(right * 1.001, right, 0.005) is None


def test_an_array_that_converts_itself_may_lie_on_any_device():
    class Elsewhere:
        def __init__(self, kind):
            self.kind = kind

        def __dlpack_device__(self):
            return self.kind, 0

        def __array__(self, dtype=None, copy=None):
            return FEED["x"]

    for kind in (2, 8):
        assert_array_equal(mxflow.InferenceSession(dense()).run(None, {"x": Elsewhere(kind)})[0], [[4, 6]])


def test_a_mismatch_hands_all_threads_over_to_the_cpu(doubles, monkeypatch):
    open_session(dense()).run(None, FEED)
    gc.collect()
    allocations = doubles.count("allocations")
    session = open_session(dense(), CPU, streams=2)
    monkeypatch.setenv("CUDA_DOUBLE_WRONG_RESULTS", "1")
    with warnings.catch_warnings(record=True) as caught, ThreadPoolExecutor(4) as pool:
        warnings.simplefilter("always")
        assert_array_equal(list(pool.map(lambda _: session.run(None, FEED)[0], range(8))), [[[4, 6]]] * 8)
    assert ["goes on with the CPU: output 'y' is off" in str(warning.message) for warning in caught] == [True]
    assert session.get_providers() == [CPU]
    assert doubles.count("allocations") == allocations


def test_so_does_an_error_of_the_device(doubles):
    session = open_session(dense(), CPU)
    doubles.fail("cuStreamSynchronize", LAUNCH_FAILED)
    with pytest.warns(UserWarning, match="goes on with the CPU: .*LAUNCH_FAILED"):
        assert_array_equal(session.run(None, FEED)[0], [[4, 6]])
    assert session.get_providers() == [CPU]


@pytest.mark.parametrize(("is_wrong", "provider"), [("0", CUDA), ("1", CPU)])
def test_states_from_before_the_check_go_on(doubles, monkeypatch, is_wrong, provider):
    monkeypatch.setenv("CUDA_DOUBLE_WRONG_RESULTS", is_wrong)
    session = open_session(model(RECURRENCE), CPU)
    first = session.new_state({"next": "h"})
    second = first.copy()
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(session.run(None, FEED, state=first), [[[4, 6]]])
    assert session.get_providers() == [provider]
    assert_array_equal(session.run(["next"], FEED, state=first), [[[8, 12]]])
    assert_array_equal(session.run(["next"], FEED, state=second), [[[4, 6]]])


def test_random_operators_pass_the_check(doubles):
    noisy = model("""noisy (float[2, 2] x) => (float[2, 2] y) { noise = RandomNormalLike(x) y = MatMul(x, noise) }""")
    session, plain = open_session(noisy, CPU, streams=2), mxflow.InferenceSession(noisy)
    for _ in range(2):
        feed = {"x": floats([1, 2], [3, 4])}
        assert_allclose(session.run(None, feed), plain.run(None, feed), atol=1e-5)
    assert session.get_providers() == [CUDA]


def test_models_that_round_are_told_apart():
    quantised = """q (float[2] x) => (float[2] y) <float s = {0.1}> {
        q = QuantizeLinear(x, s)
        y = DequantizeLinear(q, s)
    }"""
    dfps = [mxflow.NeuralCompiler(each, target="cpu").run() for each in (dense(), model(quantised))]
    assert [dfp._program.rounds_values() for dfp in dfps] == [False, True]


LABELS = np.arange(100)


@pytest.mark.parametrize(
    ("value", "expected", "is_alike"),
    [
        (floats(100.1, 0.1), floats(100, 0), True),
        (floats(100, 2), floats(100, 0), False),
        (floats(1e-8), floats(0), True),
        (floats(np.nan, -np.inf, 1), floats(np.nan, -np.inf, 1), True),
        (floats(np.nan, 1), floats(1, 1), False),
        (floats(np.inf), floats(-np.inf), False),
        (np.array(1e300), np.array(2e300), False),
        (floats(), floats(), True),
        (floats(1, 1), floats(1), False),
        (np.where(LABELS == 7, 90, LABELS), LABELS, True),
        (LABELS + 1001, LABELS + 1000, False),
        (np.uint8([201, *[200] * 9]), np.uint8([200] * 10), True),
        (np.uint8([0, 1]), np.uint8([1, 0]), False),
        (np.array([True]), np.array([False]), False),
        ([floats(1), floats(2)], [floats(1), floats(3)], False),
        ([floats(1)], [], False),
        (None, floats(1), False),
        (None, None, True),
    ],
)
def test_what_counts_as_a_mismatch(value, expected, is_alike):
    assert (difference(value, expected, 0.005) is None) == is_alike
