"""The opencl device through each Python interface."""

import json
import os
import signal

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import commands
import language_models as tiny
import models
import mxflow

X = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
PROVIDER = "OpenCLExecutionProvider"


def square():
    return models.model("square (float[4, 4] x) => (float[4, 4] y) { y = MatMul(x, x) }")


def test_it_is_listed():
    devices = {device.name: device for device in mxflow.list_devices()}
    assert (devices["cpu"].problem, devices["opencl:0"].problem) == ("", "")
    assert "driver" in devices["mxa"].problem


def test_sessions_take_a_provider_and_its_options():
    session = mxflow.InferenceSession(
        square(), providers=[PROVIDER], provider_options=[{"device_id": 0, "half": False}]
    )
    assert_allclose(session.run(None, {"x": X})[0], X @ X, atol=1e-5)
    assert session.get_provider_options() == {PROVIDER: {"device_id": "0", "half": "0"}}
    with pytest.raises(mxflow.DeviceError, match="no device 'opencl:99'"):
        mxflow.InferenceSession(square(), providers=[(PROVIDER, {"device_id": 99})])
    with pytest.raises(mxflow.InvalidError, match="not 'fp16'"):
        mxflow.InferenceSession(square(), providers=[(PROVIDER, {"fp16": True})])


def test_frames_in_flight_keep_their_order():
    frames = [X * number for number in range(20)]
    with mxflow.SyncAccl(mxflow.NeuralCompiler(square()).run(), device="opencl", streams=3) as accl:
        assert accl.device == "opencl"
        assert_allclose(accl.run(frames), [x @ x for x in frames], atol=1e-2)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_and_does_not_hang():
    session = mxflow.InferenceSession(square(), providers=[PROVIDER])
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            session.run(None, {"x": X})
        except mxflow.DeviceError as error:
            del session
            os._exit(0 if "spawn" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("merged", [False, True])
def test_an_encoder_decoder_writes_the_same_text(folder, merged):
    path = tiny.encoder_decoder(merged=merged)
    texts = [list(mxflow.generate(path, "ab b", chat=False, max_tokens=6, device=name)) for name in ("cpu", "opencl")]
    assert len(texts[0]) == 6
    assert texts[0] == texts[1]


def test_half_says_where_it_has_no_effect():
    with pytest.warns(UserWarning, match="no effect on cpu"):
        mxflow.SyncAccl(mxflow.NeuralCompiler(square()).run(), device="cpu", half=True).shutdown()


def test_mxbench_races_it(folder):
    onnx.save(square(), "square.onnx")
    done = commands.run("mxbench", "compare", "square.onnx", "--engines=cpu,opencl:0", "--frames=2", "--json")
    assert [(row["engine"], row["failure"]) for row in json.loads(done.stdout)["rows"]] == [
        ("cpu", None),
        ("opencl:0", None),
    ]
