"""The surface of MemryX's SDK: shapes, attached models, devices, MxAccl, the commands and the `memryx` module."""

import subprocess
import sys
import textwrap
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import commands
import mxflow
from models import dense, floats, model, sum_and_difference
from mxflow import _sdk_options
from mxflow._attachments import Host, attach
from mxflow._sdk import runtime as sdk
from mxflow._sdk.compiler import NeuralCompiler

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("error")]

WEIGHTS = np.float32([[1, 2, 3], [4, -5, 6]])
PICTURE = np.random.default_rng(0).random((4, 5, 3), np.float32)
PLANES = PICTURE.transpose(2, 0, 1)[None]
HEAD = np.einsum("oc,nchw->nohw", WEIGHTS, PLANES * 2)
WHOLE = np.exp(HEAD / 16).reshape(1, 2, 20)


def write_net(shape="1, 3, 4, 5"):
    """Doubling, a convolution to `head`, and a tail."""
    text = f"""net (float[{shape}] x) => (float[1, 2, n] y, float[1, 2, h, w] side)
        <float two = {{2}}, float part = {{0.0625}}, float[2, 3, 1, 1] w = {{1, 2, 3, 4, -5, 6}},
         int64[3] flat = {{1, 2, -1}}> {{
            scaled = Mul(x, two) head = Conv(scaled, w) side = Neg(head)
            small = Mul(head, part) grown = Exp(small) y = Reshape(grown, flat)
        }}"""
    onnx.save(model(text), "net.onnx")
    return "net.onnx"


def compiled(source, **options):
    return mxflow.NeuralCompiler(source, **options).run()


def convolution():
    return compiled(write_net(), outputs="head")


def channels_last():
    text = """last (float[1, 4, 5, 3] x) => (float[1, 4, 5, 2] y) <float[2, 3, 1, 1] w = {2, 4, 6, 8, -10, 12}> {
        planes = Transpose<perm = [0, 3, 1, 2]>(x) head = Conv(planes, w) y = Transpose<perm = [0, 2, 3, 1]>(head) }"""
    return compiled(model(text))


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("frame", [PICTURE, PICTURE[:, :, None], PICTURE[None], PICTURE[None, :, :, None]])
@pytest.mark.parametrize("accl", [mxflow.SyncAccl, sdk.SyncAccl])
def test_a_frame_in_the_shape_of_sdk_1_is_answered_in_it(accl, frame):
    assert_close(accl(convolution()).run(frame), HEAD[0].transpose(1, 2, 0))


def test_use_model_shape_chooses_each_side():
    dfp, chip = convolution(), HEAD.transpose(2, 3, 0, 1)
    assert_close(sdk.SyncAccl(dfp).run(PLANES), HEAD)
    assert_close(sdk.SyncAccl(dfp, [0], (False, False)).run(PICTURE[:, :, None]), chip)
    assert_close(sdk.SyncAccl(dfp, use_model_shape=(False, True)).run(PICTURE), HEAD)
    assert_close(sdk.SyncAccl(dfp, use_model_shape=[True, False]).run(PLANES), chip)
    with pytest.raises(mxflow.InvalidError, match="without use_model_shape"):
        sdk.SyncAccl(dfp, use_model_shape=(False, False)).run(PLANES)
    with pytest.raises(mxflow.InvalidError):
        sdk.SyncAccl(dfp, use_model_shape=(True, True)).run(PICTURE)
    with pytest.raises(mxflow.InvalidError, match="pair"):
        sdk.SyncAccl(dfp, use_model_shape=True)


def test_a_frame_without_its_batch_is_sdk_1s_only_under_the_sdks_name():
    dfp, expected = channels_last(), HEAD.transpose(0, 2, 3, 1)
    assert_close(mxflow.SyncAccl(dfp).run(PICTURE), expected)
    assert_close(sdk.SyncAccl(dfp).run(PICTURE), expected[0])
    assert_close(sdk.SyncAccl(dfp).run(PICTURE[None]), expected)
    assert_close(sdk.Benchmark(dfp).run([PICTURE])[0], expected[0])


def test_vectors_and_rows_of_tokens_have_their_channels_last():
    accl = sdk.SyncAccl(compiled(dense()))
    assert_close(accl.run(floats([[1, 1]])), floats([[4, 6]]))
    with pytest.raises(mxflow.InvalidError):
        accl.run(floats([1], [1]))
    dfp = NeuralCompiler(model("tokens (float[1, 4, 3] x) => (float[1, 4, 3] y) { y = Neg(x) }")).run()
    assert dfp.input_shapes == [[1, 4, 1, 3]]
    assert_close(sdk.SyncAccl(dfp).run(PICTURE[None, :, :1]), -PICTURE[None, :, 0])


def test_the_dfp_tells_its_ports_as_the_sdks_does():
    dfp = NeuralCompiler([write_net(), dense()], num_chips=2, no_sim_dfp=True, chip_gen=3).run()
    assert (dfp.input_shapes, dfp.num_outports, dfp.num_chips) == ([[4, 5, 1, 3], [1, 1, 1, 2]], 3, 2)
    assert sdk.SyncAccl(dfp).outport_assignment(1) == {2: "y"}
    assert [path.name for path in Path().iterdir()] == ["net.onnx"]


@pytest.mark.parametrize("device", ["cpu", "sim"])
def test_a_program_for_autocrop_gets_the_whole_models_results(device, monkeypatch):
    monkeypatch.setenv("MXFLOW_DEVICE", device)
    NeuralCompiler(models=write_net(), autocrop=True, dfp_fname="net").run()
    accl, results = sdk.AsyncAccl("net.dfp", local_mode=True), []
    accl.set_preprocessing_model("net_pre.onnx")
    accl.set_postprocessing_model("net_post.onnx", model_idx=0)
    accl.connect_input([PLANES, PICTURE])
    accl.connect_output(lambda y, side: results.append(y))
    accl.wait()
    assert accl.device == device
    assert_allclose(results, [WHOLE, WHOLE], rtol=0.03 if device == "sim" else 1e-5)


def test_parts_that_are_cropped_by_hand_really_run():
    dfp = NeuralCompiler(write_net(), inputs="scaled", outputs="side, head").run()
    accl = mxflow.SyncAccl(dfp)
    assert_close(accl.run(PLANES * 2)[1], HEAD)
    accl.set_preprocessing_model("net_pre.onnx")
    accl.set_postprocessing_model(Path("net_post.onnx"))
    for frame in (PLANES, PICTURE):
        side, y = accl.run(frame)
        assert_close(side, -HEAD)
        assert_close(y, WHOLE)
    Path("net_post.onnx").unlink()
    with pytest.raises(FileNotFoundError):
        accl.set_postprocessing_model("net_post.onnx")


def test_a_tail_that_the_dfp_holds_is_not_run_again():
    NeuralCompiler(write_net(), outputs="side,head").run()
    accl = mxflow.SyncAccl(compiled("net.onnx"))
    with pytest.warns(UserWarning, match="is not run"):
        accl.set_postprocessing_model("net_post.onnx")
    side, y = accl.run(PLANES)
    assert_close(side, -HEAD)
    assert_close(y, WHOLE)


def test_a_missing_file_is_passed_over_only_under_the_name_that_the_sdk_gives_it():
    compiled(write_net(), dfp_fname="renamed")
    accl = mxflow.SyncAccl("renamed.dfp")
    for name in ("net_post.onnx", "models/renamed_post.tflite", "model_0_net_post.onnx"):
        with pytest.warns(UserWarning, match="is missing"):
            accl.set_postprocessing_model(name)
    assert_close(accl.run(PLANES)[0], WHOLE)
    for name in ("mine_post.onnx", "net_pre.onnx"):
        with pytest.raises(FileNotFoundError):
            accl.set_postprocessing_model(name)


def test_a_placeholder_from_another_compilation_is_refused():
    NeuralCompiler(write_net(), autocrop=True).run()
    with pytest.raises(mxflow.InvalidError, match="another compilation"):
        mxflow.SyncAccl(convolution()).set_postprocessing_model("net_post.onnx")


def test_a_users_own_models_run_by_name_or_in_order():
    accl = mxflow.SyncAccl(compiled(sum_and_difference()))
    pre = "pre (float[2] x) => (float[2] b, float[2] a) { b = Neg(x) a = Mul(x, x) }"
    accl.set_preprocessing_model(model(pre))
    accl.set_postprocessing_model(model("post (float[2] gap, float[2] sum) => (float[2] z) { z = Div(gap, sum) }"))
    assert_array_equal(accl.run([floats(2, 3), floats(3, 2)]), [[3, 2], [2, 3]])
    onnx.save(model("post (float[2] p, float[2] q) => (float[2] z) { z = Div(p, q) }"), "pair_post.onnx")
    accl.set_postprocessing_model("pair_post.onnx")
    assert_allclose(accl.run(floats(2, 3)), [1 / 3, 1 / 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[2] p, float[2] q) => (float[2] sum) { sum = Mul(p, q) }", "holds already"),
        ("(float[2] gap, float[2] q) => (float[2] z) { z = Div(gap, q) }", "does not fit"),
        ("(float[3] sum) => (float[3] z) { z = Neg(sum) }", "does not fit"),
        ("(float[2] p) => (float[2] z) { z = Neg(p) }", "does not fit"),
    ],
)
def test_a_model_whose_place_is_in_doubt_is_refused(text, message):
    with pytest.raises(mxflow.InvalidError, match=message):
        mxflow.SyncAccl(compiled(sum_and_difference())).set_postprocessing_model(model(f"post {text}"))


def test_compiling_keeps_a_file_that_mxflow_did_not_write():
    onnx.save(dense(), "net_post.onnx")
    with pytest.warns(UserWarning, match="is kept"):
        NeuralCompiler(write_net(), autocrop=True).run()
    assert onnx.load("net_post.onnx") == dense()


def test_parts_are_joined_to_a_vendors_ports_by_their_shapes():
    NeuralCompiler(write_net(), inputs="scaled", outputs="head").run()
    ports = channels_last().models[0]
    host = Host(ports, "net", is_vendors=True, streams=1)
    assert_close(attach("net_pre.onnx", "pre", host).before([PLANES], ports, None)[0], PICTURE[None] * 2)
    assert_close(attach("net_post.onnx", "post", host).after([HEAD.transpose(0, 2, 3, 1)], None)[0], WHOLE)
    twins = "(float[1, 2, 4, 5] p, float[1, 2, 4, 5] q) => (float[1, 2, 4, 5] z) { z = Sub(p, q) }"
    with pytest.raises(mxflow.InvalidError, match="does not fit"):
        attach(model(f"post {twins}"), "post", host)
    with pytest.raises(FileNotFoundError):
        attach("absent/net_post.onnx", "post", host)


@pytest.mark.parametrize(
    ("device", "found", "opened"),
    [
        (None, "mxa", ["auto", "mxa:0,2"]),
        (None, "cpu", ["auto"]),
        ("sim", "sim", ["sim:0,2"]),
        ("mxa:0,2", "mxa", ["mxa:0,2"]),
        ("cpu", "cpu", ["cpu"]),
    ],
)
def test_device_ids_name_the_accelerators_modules(device, found, opened):
    names = []

    def opener(device):
        names.append(device)
        return SimpleNamespace(session=SimpleNamespace(device=found))

    _sdk_options.open_on(opener, compiled(dense()), device, _sdk_options.modules_of({"device_ids": [0, 2, 0]}))
    assert names == opened


def test_two_programs_that_name_the_first_module_run_on_the_simulator():
    first = sdk.SyncAccl(convolution(), [0], device="sim")
    second = sdk.SyncAccl(channels_last(), [0], device="sim")
    assert_allclose(first.run(PICTURE), second.run(PICTURE), rtol=0.02, atol=0.2)


def test_an_argument_goes_before_the_environment_and_bad_ones_are_refused(monkeypatch):
    dfp = convolution()
    monkeypatch.setenv("MXFLOW_DEVICE", "sim")
    assert mxflow.SyncAccl(dfp, device="cpu", group_id=1, chip_gen=3.1).device == "cpu"
    for options in ({"device_ids": []}, {"group_id": -1}, {"device_ids": 0, "group_id": 0}):
        with pytest.raises(mxflow.InvalidError, match="device_ids"):
            mxflow.SyncAccl(dfp, **options)
    with pytest.raises(mxflow.InvalidError, match="different modules"):
        mxflow.SyncAccl(dfp, device="sim:1", device_ids=[0])
    with pytest.raises(TypeError, match="local_mod"):
        sdk.AsyncAccl(dfp, local_mod=True)


def test_stream_indices_go_on_as_in_the_sdk():
    accl, asked = sdk.MultiStreamAsyncAccl(compiled(dense()), [0], 2, (True, True), False), []
    for count in (2, 1):
        accl.connect_streams(asked.append, print, count)
    accl.wait()
    assert sorted(asked) == [0, 1, 2]


def test_mx_accl_runs_each_models_streams_from_start():
    data = bytes(compiled([dense(), sum_and_difference()]))
    results, release = [], threading.Event()
    frames = [floats([1, 1]), None]
    with mxflow.MxAccl(data, len(data), [0], [True, True], True) as accl:
        accl.connect_post_model(model("post (float[1, 2] y) => (float[1, 2] z) { z = Neg(y) }"))
        accl.connect_stream(lambda stream: frames.pop(0), lambda *given: results.append(given), 7)
        late = ([floats(3, 3), floats(1, 2)] for _ in range(1) if release.wait(60))
        accl.connect_stream(late, lambda *given: results.append(given), stream_id=7, model_id=1)
        with pytest.raises(mxflow.InvalidError, match="connected already"):
            accl.connect_stream(print, print, 7)
        assert len(frames) == 2
        accl.start()
        accl.wait(0)
        assert len(results) == 1
        release.set()
        accl.wait()
    listed = [([output.tolist() for output in outputs], stream) for outputs, stream in results]
    assert listed == [([[[-4, -6]]], 7), ([[4, 5], [2, 1]], 7)]


def test_mx_accl_stops_and_reports_a_callbacks_error():
    accl = mxflow.MxAccl(dfp_path=compiled(dense()), device_ids_to_use=[0])
    accl.connect_stream(lambda stream: floats([1, 1]), lambda outputs, stream: accl.stop(), 0)
    accl.start()
    accl.wait()
    accl = mxflow.MxAccl(compiled(dense()))
    accl.connect_stream(lambda stream: 1 / 0, print, 1)
    accl.start()
    with pytest.raises(ZeroDivisionError):
        accl.wait()


def test_mx_accl_mt_keeps_its_streams_apart():
    with mxflow.MxAcclMT(compiled(dense())) as accl:
        for value, stream in ((1, 5), (2, 6), (3, 5)):
            accl.send_input([floats([value, 0])], 0, stream)
        assert [accl.receive_output(0, stream)[0][0, 0] for stream in (6, 5, 5)] == [2, 1, 3]
        assert_array_equal(accl.run(floats([1, 1]), model_id=0, stream_id=0), [[[4, 6]]])
        with pytest.raises(TimeoutError):
            accl.receive_output(0, 5, timeout=1)


@pytest.mark.parametrize("shape", ["4,5,3", "[1,3,4,5]", [4, 5, 3], [[4, 5, 3]], {"x": [1, 3, 4, 5]}])
def test_input_shapes_take_the_sdks_forms(shape):
    dfp = NeuralCompiler(write_net("batch, 3, rows, columns"), input_shapes=shape).run()
    assert dfp.models[0].inputs[0].shape == [1, 3, 4, 5]


def test_the_commands_take_the_sdks_flags():
    onnx.save(dense(), "dense.onnx")
    commands.run(
        "mxflow_nc", "-m", write_net(), "dense.onnx", "-c", 4, "--outputs", "head|", "-e", "hard", "--autocrop"
    )
    accl = mxflow.SyncAccl("models.dfp")
    accl.set_postprocessing_model("model_0_net_post.onnx")
    accl.set_postprocessing_model("model_1_dense_post.onnx", 1)
    assert_close(accl.run(PLANES)[0], WHOLE)
    printed = commands.run("mxflow_bench", "-v", "-d", "models.dfp", "-f", 5, "--device", "sim").stdout
    assert "Ran 5 frames of model 1 on sim\n  Average FPS: " in printed
    assert "cpu: " in commands.run("mxflow_bench", "--hello").stdout
    assert "no tensor 'neck'" in commands.run("mxflow_nc", "-m", "net.onnx", "--outputs", "neck", status=1).stderr


def test_a_script_gets_mxflow_as_memryx_and_its_streams_outlast_it():
    compiled(dense(), dfp_fname="dense")
    Path("memryx.py").write_text("raise SystemExit('the installed SDK')")
    script = """
        import multiprocessing, threading
        import numpy as np
        from memryx import *
        from memryx import mxapi
        from memryx.errors import MxaError
        from memryx.runtime.accl import SchedulerOptions
        from memryx.runtime.dfp import Dfp

        def frames():
            threading.main_thread().join()
            yield np.ones((1, 2), "f")

        if __name__ == "__main__":
            child = multiprocessing.get_context("spawn").Process()
            child.start()
            child.join()
            accl = AsyncAccl(Dfp("dense.dfp"), device_ids=[0], scheduler_options=SchedulerOptions(20, 0, False, 16, 21))
            accl.connect_input(frames)
            accl.connect_output(lambda y: print(child.exitcode, mxapi.MxAccl.__module__[:6], y))
    """
    Path("script.py").write_text(textwrap.dedent(script))
    done = subprocess.run([sys.executable, "-m", "mxflow", "script.py"], capture_output=True, text=True, timeout=120)
    assert done.stdout == "0 mxflow [[4. 6.]]\n", done.stderr
