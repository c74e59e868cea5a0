"""Types of 8 bits or fewer as inputs and outputs, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

import mxflow
from nodes import one_node, run_node

NEW = {"opsets": {"": 25}}
KINDS = range(TensorProto.FLOAT8E4M3FN, TensorProto.INT2 + 1)


def every_value(kind):
    dtype = helper.tensor_dtype_to_np_dtype(kind)
    info = ml_dtypes.iinfo(dtype) if "int" in dtype.name else ml_dtypes.finfo(dtype)
    return np.arange(2**info.bits, dtype=np.uint8).view(dtype)


@pytest.mark.parametrize("kind", KINDS)
def test_every_value_comes_in_goes_out_and_is_stored(kind):
    values = every_value(kind)
    wide = values.astype(np.float32)
    assert_array_equal(run_node("Cast", [values], to=TensorProto.FLOAT, **NEW)[0], wide)
    for op, inputs, attributes in [
        ("Cast", [wide], {"to": kind, "saturate": 0}),
        ("Constant", [], {"value": numpy_helper.from_array(values)}),
        ("Concat", [values[:1], values[1:]], {"axis": 0}),
    ]:
        (result,) = run_node(op, inputs, **attributes, **NEW)
        assert result.dtype == values.dtype
        assert_array_equal(result.astype(np.float32), wide)


@pytest.mark.parametrize("kind", [*range(TensorProto.FLOAT8E4M3FN, TensorProto.UINT4), TensorProto.FLOAT4E2M1])
def test_floats_round_to_the_nearest_even(kind):
    values = every_value(kind)
    steps = np.unique(values.astype(np.float32))
    steps = steps[np.isfinite(steps)]
    middles = (steps[:-1] + steps[1:]) / 2
    x = np.concatenate([middles, np.nextafter(middles, np.inf), np.nextafter(middles, -np.inf), steps[[0, -1]] * 3])
    (y,) = run_node("Cast", [x], to=kind, **NEW)
    assert_array_equal(y.astype(np.float32), np.clip(x, steps[0], steps[-1]).astype(values.dtype).astype(np.float32))


def test_integers_round_and_keep_their_low_bits():
    assert run_node("Cast", [np.float32([-9, -1.5, 2.5, 7.6])], to=TensorProto.INT4, **NEW)[0].tolist() == [
        7,
        -2,
        2,
        -8,
    ]
    assert run_node("Cast", [np.array([-1, 6])], to=TensorProto.UINT2, **NEW)[0].tolist() == [3, 2]


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [2, 2, 2, 1]), ("down", [1, 1, 1, 1]), ("nearest", [1, 2, 2, 1])]
)
def test_powers_of_two_round_as_told(mode, expected):
    x = np.float32([1.25, 1.5, 1.75, 1, 0, np.inf, np.nan])
    for saturate, ends in ((1, [2.0**-127, 2.0**127, np.nan]), (0, [np.nan] * 3)):
        (y,) = run_node("Cast", [x], to=TensorProto.FLOAT8E8M0, round_mode=mode, saturate=saturate, **NEW)
        assert_array_equal(y.astype(np.float32), expected + ends)


def test_describes_and_checks_the_type():
    session = mxflow.InferenceSession(one_node("Identity", [np.zeros(2, ml_dtypes.int4)], **NEW)[0])
    assert [(port.name, port.type) for port in session.get_inputs()] == [("x0", "tensor(int4)")]
    assert session.run(None, {"x0": [-8, 7]})[0].tolist() == [-8, 7]
    with pytest.raises(mxflow.InvalidError, match="a value does not fit int4"):
        session.run(None, {"x0": [8, 0]})
    with pytest.raises(mxflow.InvalidError, match="takes int4, but got int8"):
        session.run(None, {"x0": np.zeros(2, np.int8)})
