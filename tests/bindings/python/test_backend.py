"""onnx.backend."""

import unittest
import warnings

import numpy as np
import onnx.backend.test
import pytest
from numpy.testing import assert_array_equal

import mxflow.backend
from models import floats, model, sum_and_difference


def test_runs_models_and_nodes():
    prepared = mxflow.backend.prepare(sum_and_difference())
    assert_array_equal(prepared.run([floats(5, 5), floats(1, 2)])["gap"], [4, 3])
    assert_array_equal(prepared.run({"b": floats(5, 5), "a": floats(1, 2)})[1], [-4, -3])
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert_array_equal(mxflow.backend.run_node(node, [floats(1, 5), np.float32(2)])[0], [1, 2])


def test_says_what_it_cannot_run():
    assert not mxflow.backend.is_compatible(model("g (complex64 x) => (complex64 y) { y = Identity(x) }"))
    assert not mxflow.backend.supports_device("CUDA")
    with pytest.raises(mxflow.DeviceError):
        mxflow.backend.prepare(sum_and_difference(), "CUDA")


def test_passes_onnxs_own_tests_of_sequences_and_optionals():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = onnx.backend.test.BackendTest(mxflow.backend, __name__).include(r"(?<!rever)(_seq|_opt).*_cpu$")
    tests.exclude("test_loop16_seq_none")  # ONNX's runner cannot compare a sequence that holds a scalar.
    result = unittest.TestResult()
    tests.test_suite.run(result)
    assert not result.errors + result.failures
    assert result.testsRun - len(result.skipped) >= 40
