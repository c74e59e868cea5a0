"""Files whose weights have 8 bits or fewer, and the precisions that make such weights."""

import json
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper, numpy_helper

from mxflow import CompileError, InferenceSession, NeuralCompiler
from mxflow._programs import path_of

RANDOM = np.random.default_rng(0)
FLOAT8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz]


def node(kind, inputs, output, **attributes):
    is_microsoft = kind in ("MatMulNBits", "MatMulBnb4", "GatherBlockQuantized")
    return helper.make_node(kind, inputs, [output], domain="com.microsoft" if is_microsoft else "", **attributes)


def model_of(nodes, feeds, **weights):
    """Its output is y."""
    ports = [
        helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), v.shape) for k, v in feeds.items()
    ]
    constants = [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()]
    graph = helper.make_graph(nodes, "net", ports, [onnx.ValueInfoProto(name="y")], constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def normal(*shape, dtype=np.float32):
    return RANDOM.normal(size=shape).astype(dtype)


def any_bytes(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def ours(model, feeds):
    return InferenceSession(model).run(None, feeds)[0]


def error(got, wanted):
    return np.linalg.norm(got.astype(float) - wanted) / np.linalg.norm(wanted.astype(float))


def assert_agrees(model, feeds, tolerance=1e-5):
    wanted = onnxruntime.InferenceSession(model).run(None, feeds)[0]
    got = ours(model, feeds)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    assert error(got, wanted) < tolerance


def tool(name, *arguments):
    return json.loads(subprocess.run([path_of(name), *arguments, "--json"], capture_output=True, check=True).stdout)


def compiled(model, *flags):
    Path("net.onnx").write_bytes(model)
    return tool("mxcc", "net.onnx", "--target=cpu", *flags)["models"][0]


def kernels():
    return [layer["kernel"] for layer in tool("mxrun", "net.dfp", "--frames=1", "--profile")["profile"]["layers"]]


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("points", ["none", "packed"])
@pytest.mark.parametrize("columns", [64, 70])
def test_matmul_nbits_stays_as_small_as_its_file(folder, bits, dtype, points, columns):
    depth, blocks = 150, 5
    weights = {"w": any_bytes(columns, blocks, 4 * bits), "s": normal(columns, blocks, dtype=dtype) / 2**bits}
    if points == "packed":
        weights["z"] = any_bytes(columns, -(-blocks * bits // 8))
    feeds = {"x": normal(2, 3, depth, dtype=dtype)}
    product = node("MatMulNBits", ["x", *weights], "y", K=depth, N=columns, bits=bits, block_size=32)
    model = model_of([product], feeds, **weights)
    assert_agrees(model, feeds, 1e-5 if dtype == np.float32 else 2e-3)
    assert compiled(model)["weight_bytes"] < 1.35 * sum(array.nbytes for array in weights.values())
    assert f"{bits}-bit matmul" in kernels()


@pytest.mark.parametrize("is_regular", [True, False])
@pytest.mark.parametrize("is_constant", [True, False])
def test_g_idx_gives_each_row_its_group(is_regular, is_constant):
    groups = RANDOM.permutation(64) // 16 if is_regular else RANDOM.integers(0, 4, 64)
    weights = {"w": any_bytes(9, 4, 8), "s": normal(9, 4), "z": normal(9, 4), "g": groups.astype(np.int32)}
    x = normal(5, 64)
    levels = np.stack([weights["w"] & 15, weights["w"] >> 4], -1).reshape(9, 64)
    wanted = x @ ((levels - weights["z"][:, groups]) * weights["s"][:, groups]).T
    product = node("MatMulNBits", ["x", *weights], "y", K=64, N=9, bits=4, block_size=16)
    feeds = {"x": x} if is_constant else {"x": x, "w": weights.pop("w")}
    assert error(ours(model_of([product], feeds, **weights), feeds), wanted) < 1e-5


def test_a_group_that_does_not_exist_is_named():
    product = node("MatMulNBits", ["x", "w", "s", "", "g"], "y", K=16, N=1, block_size=16)
    model = model_of([product], {"x": normal(1, 16)}, w=any_bytes(1, 1, 8), s=normal(1), g=np.ones(16, np.int32))
    with pytest.raises(CompileError, match="g_idx has 1, and there are 1 blocks"):
        NeuralCompiler(model).run()


@pytest.mark.skipif(" avx2 " not in Path("/proc/cpuinfo").read_text(), reason="The portable kernels stay in floats")
def test_inputs_are_rounded_only_where_the_model_or_the_user_allows(folder):
    feeds = {"x": normal(7, 128)}
    weights = {"w": any_bytes(64, 4, 16), "s": normal(64, 4)}

    def error_with(level, **options):
        nodes = [
            [node("MatMulNBits", ["x", "w", "s"], "y", K=128, N=64, block_size=32, accuracy_level=n)]
            for n in (1, level)
        ]
        exact, model = (model_of(each, feeds, **weights) for each in nodes)
        return error(ours(NeuralCompiler(model, **options).run(), feeds), ours(exact, feeds))

    assert error_with(0) == error_with(3) == 0
    assert 1e-3 < error_with(4) == error_with(0, narrow_arithmetic=True) < 0.01


@pytest.mark.parametrize("kind", [0, 1])
@pytest.mark.parametrize("depth", [128, 51])
def test_bitsandbytes_weights(kind, depth):
    weights = {"w": any_bytes((21 * depth + 1) // 2), "s": normal(-(-21 * depth // 64))}

    def model_for(x, **more):
        product = node("MatMulBnb4", ["x", "w", "s"], "y", K=depth, N=21, block_size=64, quant_type=kind, **more)
        return model_of([product], {"x": x}, **weights), {"x": x}

    assert_agrees(*model_for(normal(4, depth)))
    matrix, back = (ours(*model_for(np.eye(n, dtype="f"), transB=flag)) for n, flag in ((depth, 1), (21, 0)))
    assert_array_equal(back, matrix.T)


@pytest.mark.parametrize("form", ["int4", "uint4", 2, 4, 8])
@pytest.mark.parametrize("has_points", [False, True])
def test_gather_block_quantized(form, has_points):
    if isinstance(form, str):
        table, points = (any_bytes(40, columns).astype(getattr(ml_dtypes, form)) for columns in (64, 4))
    else:
        table, points = any_bytes(40, 8 * form), any_bytes(40, form // 2)
    weights = {"t": table, "s": normal(40, 4)} | ({"z": points} if has_points else {})
    feeds = {"i": RANDOM.integers(-40, 40, (2, 5))}
    bits = 4 if isinstance(form, str) else form
    lookup = node("GatherBlockQuantized", ["t", "i", *list(weights)[1:]], "y", block_size=16, bits=bits)
    assert_agrees(model_of([lookup], feeds, **weights), feeds)


@pytest.mark.parametrize(("axis", "dtype"), [(0, np.int8), (0, ml_dtypes.int4), (1, np.uint8)])
def test_blocked_dequantize_before_a_product(folder, axis, dtype):
    by_block = (3, 80) if axis == 0 else (96, 3)
    weights = {"w": any_bytes(96, 80).astype(dtype), "s": normal(*by_block), "z": any_bytes(*by_block).astype(dtype)}
    nodes = [node("DequantizeLinear", list(weights), "m", axis=axis, block_size=32), node("MatMul", ["x", "m"], "y")]
    feeds = {"x": normal(3, 96)}
    scales, points = (np.repeat(weights[name].astype(float), 32, axis)[:, :80] for name in "sz")
    model = model_of(nodes, feeds, **weights)
    assert error(ours(model, feeds), feeds["x"] @ ((weights["w"].astype(float) - points) * scales)) < 1e-5
    compiled(model)
    assert [kernel.endswith("matmul") for kernel in kernels()] == [True]


def tied(table):
    feeds = {"i": np.array([[3, 255, -2]])}
    nodes = [node("Gather", ["t", "i"], "e"), node("Transpose", ["t"], "m"), node("MatMul", ["e", "m"], "y")]
    return model_of(nodes, feeds, t=table), feeds


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tied_embedding_is_stored_once(folder, dtype):
    table = normal(256, 96, dtype=dtype)
    model, feeds = tied(table)
    assert_agrees(model, feeds, 2e-3)
    assert compiled(model)["weight_bytes"] == table.nbytes
    assert compiled(model, "--precision=int4")["weight_bytes"] == table.size * 18 // 32
    assert error(ours("net.dfp", feeds), ours(model, feeds)) < 0.12


def test_a_tied_embedding_of_four_bits_likewise(folder):
    weights = {"w": any_bytes(128, 2, 16), "s": normal(128, 2), "shape": [128, 32]}
    nodes = [
        node("Reshape", ["w", "shape"], "t"),
        node("GatherBlockQuantized", ["t", "i", "s"], "e", block_size=32, bits=4),
        node("MatMulNBits", ["e", "w", "s"], "y", K=64, N=128, block_size=32),
    ]
    feeds = {"i": np.array([[5, 127]])}
    model = model_of(nodes, feeds, **weights)
    assert_agrees(model, feeds)
    assert compiled(model)["weight_bytes"] == weights["w"].nbytes + weights["s"].nbytes


@pytest.mark.parametrize("dtype", FLOAT8)
@pytest.mark.parametrize("saturate", [0, 1])
def test_float8_rounds_to_the_nearest_even_value(dtype, saturate):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    halves = halves[np.isfinite(halves)]
    x = np.concatenate([halves, np.nextafter(halves, np.float32(np.inf)), [np.nan, 1e30]]).astype(np.float32)
    nodes = [
        node("QuantizeLinear", ["x", "s", "z"], "q", saturate=saturate),
        node("DequantizeLinear", ["q", "s", "z"], "y"),
    ]
    model = model_of(nodes, {"x": x}, s=np.float32(1), z=np.zeros((), dtype))
    greatest = float(ml_dtypes.finfo(dtype).max) if saturate else np.inf
    assert_array_equal(ours(model, {"x": x}), np.clip(x, -greatest, greatest).astype(dtype).astype(np.float32))


@pytest.mark.parametrize("dtype", FLOAT8)
@pytest.mark.parametrize(("attributes", "shape"), [({"axis": 0}, (16,)), ({"axis": 1, "block_size": 8}, (16, 2))])
def test_float8_weights_have_their_values(dtype, attributes, shape):
    codes = np.arange(256, dtype=np.uint8).view(dtype).reshape(16, 16)
    scales = normal(*shape)
    nodes = [node("DequantizeLinear", ["w", "s"], "m", **attributes), node("Mul", ["x", "m"], "y")]
    feeds = {"x": np.ones(1, np.float32)}
    wanted = codes.astype(np.float32) * np.repeat(scales.reshape(16, -1), 16 * 16 // scales.size, 1)
    assert_allclose(ours(model_of(nodes, feeds, w=codes, s=scales), feeds), wanted)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_casts_to_and_from_four_bits(dtype):
    feeds = {"x": np.arange(-40, 40, dtype=np.int32)}
    narrow = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model = model_of([node("Cast", ["x"], "n", to=narrow), node("Cast", ["n"], "y", to=onnx.TensorProto.FLOAT)], feeds)
    assert_array_equal(ours(model, feeds), feeds["x"].astype(dtype).astype(np.float32))


@pytest.mark.parametrize(
    ("precision", "share", "least", "most"),
    [("bf16", 0.51, 1e-3, 3e-3), ("int8-weights", 0.27, 3e-3, 0.01), ("int4", 0.16, 0.05, 0.09)],
)
def test_precisions_that_need_no_samples_report_their_error(folder, precision, share, least, most):
    weights = {"t": normal(600, 128), "m": normal(128, 200)}
    feeds = {"i": np.arange(600)}
    model = model_of([node("Gather", ["t", "i"], "e"), node("MatMul", ["e", "m"], "y")], feeds, **weights)
    told = compiled(model, f"--precision={precision}")
    assert told["weight_bytes"] < share * sum(array.nbytes for array in weights.values())
    assert least < told["precision"]["weight_error"] < most
    # Two layers lose about as much each.
    measured = error(ours("net.dfp", feeds), ours(model, feeds))
    assert measured == pytest.approx(2**0.5 * told["precision"]["weight_error"], rel=0.1)
    Path("samples").mkdir()
    np.save("samples/0.npy", feeds["i"])
    told = compiled(model, f"--precision={precision}", "--calibration=samples")
    assert told["precision"]["error"] == pytest.approx(measured, rel=0.02)


def test_gelu_is_recognised_with_constants_of_float16(folder):
    feeds = {"x": normal(4, 64, dtype=np.float16)}
    nodes = [
        node("Div", ["x", "root"], "a"),
        node("Erf", ["a"], "b"),
        node("Add", ["b", "one"], "c"),
        node("Mul", ["x", "c"], "d"),
        node("Mul", ["d", "half"], "y"),
    ]
    for root, is_gelu in ((2**0.5, True), (1.42, False)):
        model = model_of(nodes, feeds, root=np.float16(root), one=np.float16(1), half=np.float16(0.5))
        assert_agrees(model, feeds, 1e-3)
        compiled(model)
        assert ("gelu" in kernels()) == is_gelu


@pytest.mark.parametrize(("precision", "most"), [("int8-weights", 0.01), ("int4", 0.12)])
def test_a_quiet_column_keeps_its_digits(precision, most):
    matrix = normal(64, 64) * np.repeat(np.float32([1, 1e-7]), 32)
    feeds = {"x": normal(4, 64)}
    dfp = NeuralCompiler(model_of([node("MatMul", ["x", "m"], "y")], feeds, m=matrix), precision=precision).run()
    assert error(ours(dfp, feeds)[:, 32:], (feeds["x"] @ matrix)[:, 32:]) < most


def test_a_table_of_two_rows_is_not_padded(folder):
    weights = {"t": any_bytes(2, 5000), "s": normal(2)}
    feeds = {"i": np.array([1, 0])}
    nodes = [node("DequantizeLinear", ["t", "s"], "w", axis=0), node("Gather", ["w", "i"], "y")]
    model = model_of(nodes, feeds, **weights)
    assert_agrees(model, feeds)
    assert compiled(model)["weight_bytes"] < 11_000


def test_scales_of_float8_must_fit_their_blocks():
    nodes = [node("DequantizeLinear", ["w", "s"], "m", axis=1, block_size=2), node("Mul", ["x", "m"], "y")]
    model = model_of(nodes, {"x": normal(1)}, w=normal(2, 5, dtype=FLOAT8[0]), s=normal(2, 9))
    with pytest.raises(CompileError, match=r"must be one element or have the shape \[2,3\]"):
        NeuralCompiler(model).run()
