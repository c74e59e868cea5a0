"""Models of a few nodes, held against ONNX Runtime."""

import numpy as np
import onnxruntime
from numpy.testing import assert_allclose
from onnx import TensorProto, helper

import mxflow

OPSETS = {"": 21, "ai.onnx.ml": 4, "com.microsoft": 1}


def strings(*values):
    return np.array(values, object)


def declare(name, value, shape):
    if isinstance(value, dict):
        key, item = next(iter(value.items()))
        kinds = {str: TensorProto.STRING, int: TensorProto.INT64, float: TensorProto.FLOAT}
        kind = helper.make_map_type_proto(kinds[type(key)], helper.make_tensor_type_proto(kinds[type(item)], None))
        return helper.make_value_info(name, kind)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), shape(value))


def one_node(op, inputs, outputs=1, shape=np.shape, opsets=None, **attributes):
    """The model's bytes, and its feed."""
    domain, _, name = op.rpartition(".")
    feed = {f"x{index}": value for index, value in enumerate(inputs)}
    results = [helper.make_empty_tensor_value_info(f"y{index}") for index in range(outputs)]
    node = helper.make_node(name, list(feed), [port.name for port in results], domain=domain, **attributes)
    graph = helper.make_graph([node], "one", [declare(*item, shape) for item in feed.items()], results)
    imports = [helper.make_opsetid(*item) for item in (OPSETS | (opsets or {})).items()]
    return helper.make_model(graph, ir_version=10, opset_imports=imports).SerializeToString(), feed


def run_node(op, inputs, outputs=1, **attributes):
    data, feed = one_node(op, inputs, outputs, **attributes)
    return mxflow.InferenceSession(data).run(None, feed)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert actual == expected
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind == "f":
            assert_allclose(actual, expected, 1e-4, 1e-5)
        else:
            assert actual.tolist() == expected.tolist()


def assert_like_onnxruntime(data, feed):
    expected = onnxruntime.InferenceSession(data).run(None, feed)
    assert_same(mxflow.InferenceSession(data).run(None, feed), expected)


def check_node(op, inputs, outputs=1, **attributes):
    """With fixed sizes, with open ones, and with open ranks."""
    data, feed = one_node(op, inputs, outputs, **attributes)
    expected = onnxruntime.InferenceSession(data).run(None, feed)
    for shape in (np.shape, lambda value: [None] * value.ndim, lambda _: None):
        data, _ = one_node(op, inputs, outputs, shape, **attributes)
        assert_same(mxflow.InferenceSession(data).run(None, feed), expected)
