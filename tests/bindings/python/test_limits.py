"""Limits on memory and time."""

import numpy as np
import pytest

import models
import mxflow

FILL = "fill (int64[1] n) => (float[m] y) { y = ConstantOfShape(n) }"
COUNT = """count (int64 n) => (int64 y) {
    y = Loop(n, "", n) <body = step (int64 i, bool on, int64 last) => (bool more, int64 next) {
        more = Identity(on) next = Identity(i) }>
}"""


def test_a_session_keeps_to_its_memory_and_goes_on():
    options = mxflow.SessionOptions(limits=mxflow.Limits(max_memory=1e6))
    session = mxflow.InferenceSession(models.model(FILL), options)
    with pytest.raises(mxflow.ResourceError, match="out of memory"):
        session.run(None, {"n": np.array([10**6])})
    assert session.run(None, {"n": np.array([3])})[0].tolist() == [0, 0, 0]


def test_a_timeout_ends_an_endless_loop():
    dfp = mxflow.NeuralCompiler(models.model(COUNT), limits=mxflow.Limits(timeout=100)).run()
    with (
        mxflow.SyncAccl(dfp, limits=mxflow.Limits(timeout=0.05)) as accl,
        pytest.raises(mxflow.ResourceError, match="timeout of 50 ms"),
    ):
        accl.run(np.array(2**62))


def test_limits_are_positive():
    with pytest.raises(mxflow.InvalidError, match="timeout must be above 0"):
        mxflow.Limits(timeout=0)
