"""The module that mxbench makes for PyTorch: right, and written as its author would. These need PyTorch installed."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import commands
import models
from mxflow import UnsupportedError

torch = pytest.importorskip("torch")
translation = pytest.importorskip("mxflow._bench.pytorch.translation")


def with_weights(text, **shapes):
    model, random = models.model(text), np.random.default_rng(0)
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(random.normal(size=shape).astype("f4"), name))
    return model


def run(model, feed, half=False):
    """Its outputs, and the functions that it calls."""
    inputs = {name: torch.tensor(array) for name, array in feed.items()}
    module = translation.translate(model, inputs, half=half)
    calls = [node.target.__name__ for node in module.graph.nodes if node.op == "call_function"]
    return [output.numpy() for output in module(*inputs.values())], calls


ATTENTION = """{
    t = Transpose<perm = [0, 1, 3, 2]>(x)  s = MatMul(x, t)  scaled = Div(s, two)  masked = Add(scaled, mask)
    p = Softmax<axis = %d>(masked)  y = MatMul(p, x) }"""
GELU = "{ d = Div(x, %s)  e = Erf(d)  g = Add(e, one)  h = Mul(half, x)  y = Mul(h, g) }"
NORM = """{
    m = ReduceMean<axes = [%d]>(x)  c = Sub(x, m)  s = Pow(c, two)  v = ReduceMean<axes = [-1]>(s)  e = Add(v, half)
    d = Sqrt(e)  n = Div(c, d)  g = Mul(n, row)  y = Add(g, row) }"""
KERAS = """{
    c = Conv(x, filter)  last = Transpose<perm = [0, 2, 3, 1]>(c)  s = Sub(last, row)  m = Mul(s, row)  r = Relu(m)
    y = Transpose<perm = [0, 3, 1, 2]>(r) }"""


@pytest.mark.parametrize(
    ("body", "calls"),
    [
        ("{ p = MatMul(x, mask)  y = Add(row, p) }", "linear"),
        ("{ p = MatMul(x, mask)  y = Add(p, mask) }", "linear add"),
        ("{ g = Sigmoid(x)  y = Mul(x, g) }", "silu"),
        ("{ n = Neg(x)  g = Sigmoid(n)  y = Mul(x, g) }", "neg sigmoid mul"),
        (GELU % "root", "gelu"),
        (GELU % "two", "mul div erf add mul"),
        (NORM % -1, "layer_norm"),
        (NORM % 1, "mean sub pow mean add sqrt div mul add"),
        (ATTENTION % -1, "scaled_dot_product_attention"),
        (ATTENTION % 2, "permute matmul div add softmax matmul"),
        (KERAS, "conv2d relu_"),
        ("{ c = Conv(x, filter)  r = Relu(c)  y = Add(r, c) }", "conv2d relu add"),
        ("{ c = Conv(x, filter)  y = Add(c, row) }", "conv2d add"),
        ("{ s = Shape(x)  r = Reshape(x, s)  y = Neg(r) }", "neg"),
    ],
)
def test_idioms_are_found_and_near_misses_are_not(body, calls):
    numbers = "<float one = {1}, float two = {2}, float half = {0.5}, float root = {1.4142135}>"
    text = f"m (float[n, 4, 4, 4] x) => (float[n, 4, 4, 4] y) {numbers} {body}"
    model = with_weights(text, mask=(4, 4), row=4, filter=(4, 4, 1, 1))
    model.opset_import[0].version = 17
    feed = {"x": np.random.default_rng(1).normal(size=(2, 4, 4, 4)).astype("f4")}
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    (got,), made = run(model, feed)
    assert made == calls.split()
    assert_allclose(got, expected, atol=1e-5)
    (rounded,), _ = run(model, feed, half=True)
    assert rounded.dtype == np.float32
    assert 0 < np.abs(rounded - expected).max() < 0.05


def test_a_mask_stays_finite_in_half_precision():
    text = "m (float[2] x) => (float[2] y) <float least = {-3e38}> { m = Mul(x, least)  y = Softmax(m) }"
    assert run(models.model(text), {"x": models.floats(0, 1)}, half=True)[0][0].tolist() == [1, 0]


def test_the_standards_cases_are_right_or_refused():
    passed, wrong = set(), []
    for folder in sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*")):
        model = onnx.load(folder / "model.onnx")
        types = {node.op_type for node in model.graph.node}
        ports = [*model.graph.input, *model.graph.output]
        if not types <= translation.OPERATORS.keys() or not all(port.type.HasField("tensor_type") for port in ports):
            continue
        given, expected = (sorted(folder.glob(f"test_data_set_0/{side}_*.pb")) for side in ("input", "output"))
        if types == {"LayerNormalization"}:  # Its cases also ask for the mean and the deviation.
            del model.graph.node[0].output[1:], model.graph.output[1:], expected[1:]
        for file, port in zip(given, model.graph.input, strict=True):
            model.graph.initializer.append(onnx.load_tensor(file))
            model.graph.initializer[-1].name = port.name
        # The first operand is fed, and the others are constants, as sizes must be.
        feed = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer[:1]}
        if types & {"Range", "ConstantOfShape"} or any(
            array.dtype.isbuiltin != 1 or array.dtype.hasobject for array in feed.values()
        ):
            feed = {}
        try:
            outputs, _ = run(model, feed)
            for got, file in zip(outputs, expected, strict=True):
                want = onnx.numpy_helper.to_array(onnx.load_tensor(file))
                assert_allclose(got, want, rtol=2e-3, atol=1e-5, strict=True)
            passed |= types
        except UnsupportedError:
            pass
        except Exception as error:
            wrong.append(f"{folder.name}: {error!r:.300}")
    assert not wrong, "\n".join(wrong)
    assert passed == translation.OPERATORS.keys()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{ a = Atan(x)  y = Sinh(a) }", "the model's Atan, Sinh"),
        ("{ y = Relu<slope = 1.0>(x) }", "the Relu 'y'.*slope"),
        ("{ s = Cast<to = 7>(x)  y = Reshape(x, s) }", "depends on the values"),
    ],
)
def test_what_it_lacks_is_refused(body, message):
    with pytest.raises(UnsupportedError, match=message):
        run(models.model(f"m (float[1] x) => (float[1] y) {body}"), {"x": models.floats(1)})


def test_mxbench_races_it_eager_and_compiled(folder):
    onnx.save(models.convolutional([((3, 3), 8, True)], (1, 3, 16, 16)), "net.onnx")
    engines = "--engines=cpu,torch,torch-compile,torch:half,torch:cuda:99"
    done = commands.run("mxbench", "compare", "net.onnx", engines, "--frames=4", "--streams=2", "--json", status=1)
    *rows, half, absent = json.loads(done.stdout)["rows"]
    for row in rows:
        assert (row["failure"], row["speed_up_over"]) == (None, "torch")
        assert row["error"] < 1e-5 < half["error"]
        assert row["throughput_fps"] > 0
    assert rows[2]["latency_ms"]["max"] < rows[2]["first_frame_ms"] / 10
    assert "there is no cuda:99" in absent["failure"]
