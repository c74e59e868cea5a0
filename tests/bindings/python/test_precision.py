"""int8 and fp16 from calibration to a run, and models that ONNX Runtime has quantised."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

import commands
import models
from mxflow import Calibration, CompileError, InferenceSession, InvalidError, NeuralCompiler, Preprocessing, SyncAccl
from mxflow._programs import path_of

SHAPE = (1, 3, 16, 16)
SAMPLES = np.random.default_rng(0).normal(size=(9, *SHAPE)).astype(np.float32)
UNSEEN = SAMPLES[-1]


def with_weights(text, opset=18, **weights):
    """A shape stands for seeded weights."""
    model = models.model(text, opset)
    random = np.random.default_rng(1)
    for name, value in weights.items():
        if isinstance(value, tuple):
            value = random.normal(0, np.prod(value[1:] or 100) ** -0.5, value).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def network(**weights):
    usual = {"a": (32, 3, 3, 3), "bias": (32,), "b": (32, 1, 3, 3), "c": (32, 32, 1, 1), "d": (64, 64, 3, 3)}
    return with_weights(
        """net (float[1, 3, 16, 16] x) => (float[1, 10] y) {
            stem = Conv<pads = [1, 1, 1, 1]>(x, a, bias) s = Relu(stem)
            p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(s)
            depthwise = Conv<group = 32, pads = [1, 1, 1, 1]>(p, b) t = Relu(depthwise)
            pointwise = Conv(t, c) sum = Add(pointwise, p)
            both = Concat<axis = 1>(sum, p)
            wide = Conv(both, d) u = Relu(wide) mean = GlobalAveragePool(u) flat = Flatten(mean)
            y = Gemm<transB = 1>(flat, e)
        }""",
        **usual | {"e": (10, 64)} | weights,
    )


@pytest.fixture(autouse=True)
def files(folder):
    onnx.save(network(), "net.onnx")
    Path("samples").mkdir()
    for number, sample in enumerate(SAMPLES[:-1]):
        np.save(f"samples/{number}.npy", sample)


def tool(name, *arguments, status=0):
    done = subprocess.run([path_of(name), *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def mxcc(*flags, model="net.onnx", status=0):
    return tool("mxcc", model, "--target=cpu", "-o", "net.dfp", *flags, status=status)


def int8(*flags, **options):
    return mxcc("--precision=int8", "--calibration=samples", *flags, **options)


def report(done):
    return json.loads(done.stdout)["models"][0]["precision"]


def ours(program="net.dfp", x=UNSEEN):
    return InferenceSession(program).run(None, {"x": x})[0]


def theirs(model="net.onnx", x=UNSEEN):
    """Without its optimisations, which round in other places and can saturate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options).run(None, {"x": x})[0]


def error(got, wanted):
    return np.linalg.norm(np.subtract(got, wanted)) / np.linalg.norm(wanted)


def error_of_spread(got, wanted):
    return np.linalg.norm(np.subtract(got, wanted)) / np.linalg.norm(wanted - np.mean(wanted, axis=-1, keepdims=True))


def kernels():
    done = tool("mxrun", "net.dfp", "--frames=1", "--profile", "--json")
    return [layer["kernel"] for layer in json.loads(done.stdout)["profile"]["layers"]]


@pytest.mark.parametrize("method", ["minmax", "percentile", "entropy"])
def test_int8_reports_the_error_on_the_samples_that_it_kept_back(method):
    told = report(int8("--json", f"--calibration-method={method}"))
    assert (told["layers"], told["float_layers"], told["calibration_samples"], told["test_samples"]) == (5, [], 6, 2)
    kept = SAMPLES[[3, 7]]
    with SyncAccl("net.dfp", device="reference") as in_integers:
        wanted = error_of_spread(in_integers.run(list(kept)), [theirs(x=x) for x in kept])
    assert told["error"] == pytest.approx(wanted, rel=0.01)
    assert 1e-4 < error(ours(), theirs()) < 0.05


def test_int8_is_stored_in_bytes_and_runs_on_tuned_kernels():
    int8()
    assert Path("net.dfp").stat().st_size < 0.35 * Path("net.onnx").stat().st_size
    assert not [kernel for kernel in kernels() if kernel.startswith("reference")]


def test_floats_leave_out_the_rounding_that_calibration_added(monkeypatch):
    int8()
    monkeypatch.setenv("MXFLOW_ISA", "portable")
    assert not {"quantize", "dequantize", "snap"} & set(kernels())
    assert not [kernel for kernel in kernels() if "int8" in kernel]
    assert 1e-4 < error(ours(), theirs()) < 0.02


def test_the_worst_layer_stays_float32_unasked_or_for_a_bound():
    # One input channel of the pointwise layer is always 0, and its weights crowd the others out.
    model = network()
    weights = {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in model.graph.initializer}
    weights["b"][0], weights["c"][:, 0] = 0, 1e6
    onnx.save(network(**weights), "net.onnx")
    for flags in ([], ["--max-error=3%"]):
        told = report(int8("--json", *flags))
        assert [layer["name"] for layer in told["float_layers"]] == ["pointwise"]
        assert told["error"] <= 0.03
    assert "is large" in mxcc("--precision=int8-weights", "--calibration=samples").stderr
    assert report(int8("--json", "--max-error=0"))["error"] == 0


def test_samples_may_be_stacked_zipped_or_without_a_batch():
    int8()
    wanted = ours()
    for path in Path("samples").iterdir():
        path.unlink()
    np.save("samples/0.npy", SAMPLES[:5, 0])
    np.save("samples/1.npy", SAMPLES[5, 0].astype(np.float64))
    np.savez("samples/2.npz", x=SAMPLES[6], label=3)
    np.savez_compressed("samples/3.npz", SAMPLES[7])
    Path("samples/notes.txt").write_text("From the camera")
    assert "notes.txt" in int8().stderr
    assert_array_equal(ours(), wanted)


def test_samples_may_lie_in_a_folder_for_each_class():
    int8()
    wanted = ours()
    for number in range(8):
        place = Path("samples/val", "cat" if number < 5 else "dog")
        place.mkdir(parents=True, exist_ok=True)
        Path(f"samples/{number}.npy").rename(place / f"{number % 5}.npy")
    Path("samples/.cache").mkdir()
    np.save("samples/.cache/0.npy", 100 * UNSEEN)
    assert report(int8("--json"))["calibration_samples"] == 6
    assert_array_equal(ours(), wanted)
    Path("samples/val/cat/outputs").mkdir()
    np.save("samples/val/cat/outputs/0.npy", wanted)
    assert "cat/outputs/0.npy" in mxcc("--precision=int8", "--calibration=samples/val").stderr
    assert_array_equal(ours(), wanted)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda: None, "'bad' holds no .npy"),
        (lambda: np.save("bad/a.npy", np.zeros((1, 3, 8, 8), "f")), "a.npy': its shape is [1,3,8,8], but input 'x'"),
        (lambda: np.save("bad/a.npy", np.full(SHAPE, np.nan, "f")), "a.npy': it holds a NaN"),
        (lambda: np.savez("bad/a.npz", a=UNSEEN, b=UNSEEN), "no array for input 'x'; it has 'a', 'b'"),
        (lambda: Path("bad/a.npz").write_bytes(b"PK\3\4 and no more"), "a.npz"),
    ],
)
def test_bad_samples_are_named(save, message):
    Path("bad").mkdir()
    save()
    assert message in mxcc("--precision=int8", "--calibration=bad", status=1).stderr
    assert not Path("net.dfp").exists()


def test_samples_that_give_no_range_leave_the_arithmetic_in_floats():
    for path in Path("samples").iterdir():
        np.save(path, np.zeros(SHAPE, np.float32))
    onnx.save(network(bias=np.zeros(32, np.float32)), "net.onnx")
    assert "its input is the same throughout the samples" in int8().stderr
    assert error(ours(), theirs()) < 0.02


def test_a_nan_within_the_model_spoils_no_range():
    text = """net (float[1, 3, 16, 16] x) => (float[1, 3, 16, 16] y) {
        root = Sqrt(x) inner = Conv(root, a) bad = IsNaN(inner) clean = Where(bad, x, inner) y = Conv(clean, a)
    }"""
    onnx.save(with_weights(text, a=(3, 3, 1, 1)), "net.onnx")
    assert "layer 'inner' keeps its arithmetic in float32, as its input is NaN" in int8().stderr
    assert error(ours(), theirs()) < 0.05


def with_samples(model, samples):
    onnx.save(model, "net.onnx")
    for path in Path("samples").iterdir():
        path.unlink()
    np.save("samples/all.npy", np.asarray(samples, np.float32))


@pytest.mark.parametrize(
    "parts",
    ["features, y = Split<axis = 1>(x, sizes)", "features = Slice(x, zero, most, one) y = Slice(x, most, all, one)"],
)
def test_a_part_of_an_input_that_no_layer_reads_stays_exact_and_spoils_no_range(parts):
    text = f"net (float[n, 66] x) => (float[n, 2] y, float[n, 64] z) {{ {parts} z = MatMul(features, w) }}"
    lists = {"sizes": [64, 2], "zero": [0], "one": [1], "most": [64], "all": [66]}
    x = np.random.default_rng(0).normal(size=(16, 66)).astype(np.float32)
    x[:, 64:] *= 500
    with_samples(with_weights(text, w=(64, 64), **{name: np.array(sizes) for name, sizes in lists.items()}), x)
    told = report(int8("--json"))
    assert (told["test_samples"], told["output_errors"][0]) == (4, 0)
    assert told["error"] < 0.05


def test_int8_stores_a_shared_matrix_once():
    steps = " ".join(f"p{n} = MatMul(h{n}, w) h{n + 1} = Tanh(p{n})" for n in range(6))
    text = f"net (float[1, 8, 64] x) => (float[1, 8, 64] h6) {{ h0 = Identity(x) {steps} }}"
    with_samples(with_weights(text, w=(64, 64)), np.random.default_rng(0).normal(size=(8, 8, 64)))
    assert json.loads(int8("--json", "--max-error=90%").stdout)["models"][0]["weight_bytes"] < 2 * 64 * 64


def test_the_bias_makes_up_only_for_taps_that_read_the_input():
    text = """net (float[1, 32, 4, 4] x) => (float[1, 32, 4, 4] y) {
        y = Conv<dilations = [6, 6], pads = [6, 6, 6, 6]>(x, w, b)
    }"""
    x = np.random.default_rng(0).uniform(1, 2, (16, 32, 4, 4))
    with_samples(with_weights(text, w=(32, 32, 3, 3), b=np.zeros(32, np.float32)), x)
    assert report(int8("--json"))["error"] < 0.005


def test_an_output_that_turns_infinite_is_wholly_wrong():
    x = np.random.default_rng(0).uniform(100, 200, (8, 64))
    x[:, 0] = 0.1
    text = "net (float[1, 64] x) => (float[1, 64] y) { p = MatMul(x, w) y = Log(p) }"
    with_samples(with_weights(text, w=np.eye(64, dtype=np.float32)), x)
    assert report(int8("--json"))["error"] == 1


def test_outputs_of_zero_cannot_show_a_bound():
    with_samples(network(bias=np.zeros(32, np.float32)), [SAMPLES[0, 0], 0 * SAMPLES[0, 0]])
    assert "cannot show a bound" in int8("--max-error=1%", status=1).stderr


def test_widening_weights_at_load_is_no_work_of_a_frame():
    wide, half = (json.loads(mxcc("--json", f"--precision={name}").stdout)["models"][0] for name in ("fp32", "fp16"))
    assert (half["kernels"], half["gflop"]) == (wide["kernels"], wide["gflop"])
    assert half["weight_bytes"] < 0.55 * wide["weight_bytes"]


def test_fp16_equals_float32_with_rounded_weights():
    mxcc("--precision=fp16")
    assert Path("net.dfp").stat().st_size < 0.55 * Path("net.onnx").stat().st_size
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in network().graph.initializer}
    rounded = {name: w.astype("e").astype("f") for name, w in weights.items() if w.ndim > 1}
    onnx.save(network(**weights | rounded), "half.onnx")
    assert error(ours(), theirs("half.onnx")) < 1e-5 < error(ours(), theirs())


def test_a_weight_that_overflows_half_stays_float32():
    model = network(c=np.full((32, 32, 1, 1), 7e4, np.float32))
    with pytest.warns(UserWarning, match="'pointwise' keeps its weights in float32, as a weight of 7e.04 overflows"):
        dfp = NeuralCompiler(model, precision="fp16").run()
    assert error(ours(dfp), theirs(model.SerializeToString())) < 1e-3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--precision=int8"], "needs --calibration"),
        (["--precision=int3"], "not one of fp32, fp16, int8"),
        (["--calibration=samples"], "needs a --precision"),
        (["--precision=int8", "--calibration=samples", "--max-error=2"], "such as 0.02 or 2%"),
    ],
)
def test_flags_that_make_no_sense(flags, message):
    assert message in mxcc(*flags, status=2).stderr


def test_python_calibrates_as_mxcc_does():
    int8("--calibration-method=minmax")
    dfp = NeuralCompiler("net.onnx", precision="int8", calibration=Calibration("samples", method="minmax")).run()
    assert_array_equal(ours(dfp), ours())
    assert (
        1e-4
        < error(InferenceSession(dfp, providers=["MxaSimExecutionProvider"]).run(None, {"x": UNSEEN})[0], theirs())
        < 0.05
    )
    with pytest.raises(CompileError, match="needs --calibration"):
        NeuralCompiler("net.onnx", precision="int8").run()


def test_pictures_constants_need_their_range_and_stay_with_the_program():
    with pytest.raises(InvalidError, match=r"so add pixel_range=\(0, 1\)"):
        Calibration("photos", mean=(0.485, 0.456, 0.406), std=np.array([0.229, 0.224, 0.225]))
    with pytest.raises(InvalidError, match="mix two ranges"):
        Preprocessing(mean=0.5, std=255)
    Path("photos").mkdir()
    header = np.array([54 + 48, 0, 54, 40, 4, 4, 1 | 24 << 16, 0, 0, 0, 0, 0, 0], "<u4")
    Path("photos/a.bmp").write_bytes(b"BM" + header.tobytes() + bytes(range(48)))
    calibration = Calibration("photos", mean=0.5, std=0.5, pixel_range=(0, 1), resize="crop")
    kept = NeuralCompiler("net.onnx", precision="fp16", calibration=calibration).run().models[0].preprocessing
    assert kept == Preprocessing(mean=(127.5,), std=(127.5,), resize="crop", pixel_range=(0, 255))
    assert NeuralCompiler("net.onnx", preprocessing=kept).run().models[0].preprocessing == kept
    assert NeuralCompiler("net.onnx").run().models[0].preprocessing is None


def test_python_chooses_weight_bits_as_mxcc_does():
    tool("mxcc", "net.onnx", "--weight-bits=auto", "--calibration=samples")
    dfp = NeuralCompiler("net.onnx", weight_bits="auto", calibration="samples").run()
    assert bytes(dfp) == Path("net.dfp").read_bytes()


def test_mxbench_and_mxcc_measure_alike():
    told = report(mxcc("--precision=fp16", "--calibration=samples", "--json"))
    Path("suite.yml").write_text("pictures: samples\nmean: 127\nframes: 8\nprecisions: fp16\nmodels: [net.onnx]\n")
    (row,) = json.loads(commands.run("mxbench", "suite", "suite.yml", "--json").stdout)["rows"]
    assert (row["rms_error"], row["top1_agreement"]) == (pytest.approx(told["error"], rel=0.02), told["top1_agreement"])


def test_a_suite_has_a_row_for_each_precision():
    Path("suite.yml").write_text("pictures: samples\nframes: 2\nprecisions: [fp32, fp16, int8]\nmodels: [net.onnx]\n")
    rows = json.loads(commands.run("mxbench", "suite", "suite.yml", "--json").stdout)["rows"]
    assert [row["precision"] for row in rows] == ["fp32", "fp16", "int8"]
    assert rows[0]["error"] < rows[1]["error"] < rows[2]["error"]


class Feeds(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": sample} for sample in SAMPLES)

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize(("form", "activations"), [("QDQ", "QUInt8"), ("QDQ", "QInt8"), ("QOperator", "QUInt8")])
def test_statically_quantised_models_run_on_tuned_kernels(form, activations):
    quantization.quantize_static(
        "net.onnx",
        "static.onnx",
        Feeds(),
        quantization.QuantFormat[form],
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType[activations],
    )
    mxcc(model="static.onnx")
    assert error(ours(), theirs("static.onnx")) < 0.005
    assert not [kernel for kernel in kernels() if kernel.startswith("reference")]


def test_dynamically_quantised_models_run_on_integer_kernels():
    quantization.quantize_dynamic("net.onnx", "dynamic.onnx", weight_type=quantization.QuantType.QUInt8)
    mxcc(model="dynamic.onnx")
    assert error(ours(), theirs("dynamic.onnx")) < 0.005
    assert sum(kernel.startswith("int8") for kernel in kernels()) == 5


def four_bit_model(form, depth, columns):
    random = np.random.default_rng(2)
    pairs = random.integers(0, 256, (columns, depth // 32, 16), np.uint8)
    scales = random.uniform(0.5, 1, (depth // 32, columns)).astype(np.float32)
    head = f"net (float[3, {depth}] x) => (float[3, {columns}] y)"
    if form == "MatMulNBits":
        node = f"com.microsoft.MatMulNBits<K = {depth}, N = {columns}, bits = 4, block_size = 32>(x, w, s)"
        model = with_weights(f"{head} {{ y = {node} }}", w=pairs, s=scales.T.ravel())
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model
    nodes = "real = DequantizeLinear<axis = 0, block_size = 32>(w, s) y = MatMul(x, real)"
    model = with_weights(f"{head} {{ {nodes} }}", 21, s=scales)
    model.graph.initializer.append(
        TensorProto(name="w", data_type=getattr(TensorProto, form), dims=(depth, columns), raw_data=pairs.tobytes())
    )
    return model


@pytest.mark.parametrize("form", ["MatMulNBits", "INT4", "UINT4"])
def test_four_bit_weights_stay_four_bit(form):
    depth, columns = 256, 320
    onnx.save(four_bit_model(form, depth, columns), "four.onnx")
    mxcc(model="four.onnx")
    x = np.random.default_rng(3).normal(size=(3, depth)).astype(np.float32)
    assert_allclose(ours(x=x), theirs("four.onnx", x), atol=1e-3)
    assert Path("net.dfp").stat().st_size < 0.7 * depth * columns
    assert kernels() == ["4-bit matmul"]


def test_a_model_of_halves_takes_int8_weights(folder):
    weights = np.random.default_rng(1).normal(size=(128, 128)).astype(np.float16)
    proto = models.model("half (float16[1, 128] x) => (float16[1, 128] y) { y = MatMul(x, w) }")
    proto.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    samples = np.random.default_rng(2).normal(size=(8, 128)).astype(np.float16)
    Path("halves").mkdir()
    np.save("halves/all.npy", samples)
    dfp = NeuralCompiler(proto, precision="int8", calibration="halves", target="cpu").run()
    assert len(bytes(dfp)) < 0.7 * weights.nbytes
    assert_allclose(InferenceSession(dfp).run(None, {"x": samples[:1]})[0], samples[:1] @ weights, atol=1)
