"""Which nodes the provider takes, and that the results stay ONNX Runtime's."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from sessions import NAME, RELEASE, checked, dense, model, needs_parts, normal, plugged, settings

X = {"x": normal(4, 64)}
W = normal(64, 64, seed=1) / 8
# No partition can hold these two.
DETOUR = "text = Cast<to = 8>(a) b = Cast<to = 1>(text)"


def split(between=DETOUR):
    return model(
        f"g (float[n, 64] x) => (float[n, 64] y) {{ a = MatMul(x, w) {between} c = MatMul(b, w) y = Add(c, a) }}", w=W
    )


def test_a_model_is_one_node_in_the_profile(capfd, tmp_path):
    options = settings()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "profile")
    session = checked(capfd, dense(), X, options=options).session
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["args"]["provider"] for event in events if "provider" in event.get("args", {})] == [NAME]


def test_strings_stay_between_two_partitions(capfd):
    opened = checked(capfd, split(), X, {"x": normal(7, 64)})
    assert opened.partitions == (2 if RELEASE >= (1, 23, 1) else 0)
    assert opened.left["Cast"] == "it works on strings"


@needs_parts
def test_an_operator_that_mxflow_lacks(capfd):
    opened = checked(capfd, split("b = com.microsoft.SampleOp(a)"), X)
    assert (opened.partitions, opened.left) == (2, {"SampleOp": "mxflow lacks the operator"})


@needs_parts
def test_the_importer_judges_attributes(capfd):
    text = """g (float[1, 2, 8, 8] x) => (float[1, 2, 7, 7] y) {{
        a = Sin(x) b = MaxPool<kernel_shape = [2, 2]{}>(a) y = Cos(b) }}"""
    feed = {"x": normal(1, 2, 8, 8)}
    assert checked(capfd, model(text.format("")), feed).left == {}
    opened = checked(capfd, model(text.format(", ceil_mode = 2")), feed)
    assert (opened.partitions, list(opened.left)) == (2, ["MaxPool"])
    assert "ceil_mode" in opened.left["MaxPool"]


@needs_parts
def test_random_numbers_are_onnx_runtimes(capfd):
    opened = checked(capfd, split("noise = RandomNormalLike<seed = 3.0>(a) b = Add(a, noise)"), X, X)
    assert (opened.partitions, list(opened.left)) == (2, ["RandomNormalLike"])


def test_products_in_float64_are_left(capfd):
    source = model("g (double[4, 4] x) => (double[4, 4] y) { y = MatMul(x, x) }")
    assert "float64" in checked(capfd, source, {"x": np.eye(4)}).left["MatMul"]


def test_small_partitions_need_a_large_product(capfd):
    def chain(length):
        nodes = " ".join(f"t{index + 1} = Sin(t{index})" for index in range(length))
        return model(f"g (float[4] t0) => (float[4] t{length}) {{ {nodes} }}")

    def product(rows):
        return model(f"g (float[{rows}, 64] x) => (float[{rows}, 64] y) {{ y = MatMul(x, w) }}", w=W)

    counts = [plugged(capfd, source, settings()).partitions for source in (chain(7), chain(8), product(1), product(64))]
    assert counts == [0, 1, 0, 1]


def test_a_sequence_stays_inside_a_partition(capfd):
    source = model("""g (float[3, 2] x) => (float[1, 2] y) <int64 i = {1}> {
        rows = SplitToSequence(x) row = SequenceAt(rows, i) y = Sin(row) }""")
    opened = checked(capfd, source, {"x": normal(3, 2)})
    assert (opened.partitions, opened.left) == (1, {})


@needs_parts
@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("(seq(float) y) { a = Sin(x) s = SplitToSequence(a) y = SequenceErase(s) }", {"SequenceErase"}),
        (
            """(float[1, 2] y) { a = Sin(x) s = SplitToSequence(a) n = Size(x) t = Cast<to = 8>(n)
            size = Cast<to = 7>(t) b = Cast<to = 8>(a) rows = Size(b) i = Sub(rows, size) y = SequenceAt(s, i) }""",
            {"SequenceAt"},
        ),
    ],
)
def test_a_sequence_never_passes_an_edge(capfd, text, left):
    opened = checked(capfd, model(f"g (float[n, 2] x) => {text}"), {"x": normal(3, 2)})
    assert {name for name, why in opened.left.items() if "cannot pass" in why} == left | {"SplitToSequence"}
    assert opened.partitions > 0


@needs_parts
def test_four_bits_never_pass_an_edge(capfd):
    source = model(
        """g (float[4, 64] x) => (float[4, 64] y) <float s = {0.25}> {
        a = Sin(x) q = QuantizeLinear<output_dtype = 22>(a, s) """
        + DETOUR
        + " top = ReduceMax<keepdims = 0>(b) y = DequantizeLinear(q, top) }"
    )
    opened = checked(capfd, source, X)
    assert set(opened.left) == {"Cast", "QuantizeLinear", "DequantizeLinear"}


@needs_parts
def test_quantised_weights_go_with_their_reader(capfd):
    def quantised(reader):
        text = f"""g (float[4, 64] x) => (float[4, 64] y) <float s = {{0.01}}> {{
            a = Sin(x) {DETOUR} w = DequantizeLinear(q, s) {reader} }}"""
        options = settings(min_nodes=2)
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
        return plugged(capfd, model(text, q=(normal(4, 64) * 20).astype(np.int8)), options)

    # Beside the Sin, it would have made a partition of two there, and left the Add alone.
    assert set(quantised("y = Add(b, w)").left) == {"Sin", "Cast"}
    assert "stays with" in quantised("y = com.microsoft.SampleOp(w)").left["DequantizeLinear"]


@needs_parts
def test_stale_inner_shapes_are_not_believed(capfd):
    source = model(f"g (float[n, 64] x) => (float[n, 64] y) {{ a = Sin(x) {DETOUR} y = MatMul(b, w) }}", w=W)
    source.graph.value_info.extend(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 64]) for name in "ab"
    )
    assert checked(capfd, source, X).partitions == 2


def test_a_declared_scalar_takes_any_shape(capfd):
    source = model("g (float[3] x, float s) => (float[3] y) { y = Mul(x, s) }")
    feeds = [{"x": normal(3), "s": np.full(shape, 2, np.float32)} for shape in ([], [1], [3])]
    assert checked(capfd, source, *feeds).partitions == 1


BRANCHES = f"""g (float[n, 64] x, bool which) => (float[n, 64] y) {{
    outer = Sin(x)
    chosen = If(which) <
        then_branch = yes () => (float[n, 64] t) {{ p = MatMul(outer, w) t = Add(p, x) }},
        else_branch = no () => (float[n, 64] e) {{ a = MatMul(x, w) {DETOUR} e = Mul(b, outer) }}>
    y = MatMul(chosen, w) }}"""
# The carried value outgrows the shape that the body declares.
LOOP = """g (float[n, 64] x, int64 trips) => (float[m, 64] y) {
    start = Sin(x)
    grown = Loop(trips, , start) <body = step (int64 i, bool on, float[4, 64] s) => (bool still, float[k, 64] t) {
        still = Identity(on) c = Cos(s) t = Concat<axis = 0>(s, c) }>
    y = MatMul(grown, w) }"""
SCAN = """g (float[n, 64] x) => (float[n, 64] y) {
    outer = ReduceMax<keepdims = 0>(x)
    rows = Scan<num_scan_inputs = 1, body = step (float[64] row) => (float[64] t) {
        p = MatMul(row, w) t = Mul(p, outer) }>(x)
    y = Sin(rows) }"""


@pytest.mark.parametrize(
    ("text", "feeds", "inner"),
    [
        (BRANCHES, [X | {"which": np.array(which)} for which in (True, False)], 3),
        (LOOP, [X | {"trips": np.array(trips)} for trips in (3, 0)], 1),
        (SCAN, [X], 1),
    ],
    ids=["If", "Loop", "Scan"],
)
def test_subgraphs(capfd, text, feeds, inner):
    opened = checked(capfd, model(text, w=W), *feeds)
    assert opened.partitions == (2 + inner if RELEASE >= (1, 25, 0) else 2 if RELEASE >= (1, 23, 1) else 0)


@pytest.mark.skipif(RELEASE < (1, 25, 0), reason="subgraphs need ONNX Runtime 1.25")
def test_a_branch_knows_the_sizes_of_a_files_inputs(capfd, tmp_path):
    source = model("""g (float[2, 2] x, bool which) => (float[2, 2] y) { y = If(which) <
        then_branch = yes () => (float[2, 2] t) { t = MatMul(x, x) },
        else_branch = no () => (float[2, 2] e) { e = Sin(x) }> }""")
    onnx.save(source, tmp_path / "model.onnx")
    feed = {"x": normal(2, 2), "which": np.array(True)}
    # A product is taken if it may be large.
    assert checked(capfd, source, feed, options=settings()).partitions == 1
    assert checked(capfd, tmp_path / "model.onnx", feed, options=settings()).partitions == 0


@pytest.mark.parametrize(
    "body",
    [
        "t = Sin(v)",
        "t = If(which) <then_branch = yes () => (float[k] a) { a = Sin(v) }, "
        "else_branch = no () => (float[k] b) { b = Cos(v) }>",
    ],
    ids=["directly", "in a branch"],
)
def test_a_body_that_onnx_runtime_unfolds_later(capfd, body):
    source = model(f"""g (seq(float[k]) s, bool which) => (seq(float[k]) y) {{
        y = SequenceMap<body = each (float[k] v) => (float[k] t) {{ {body} }}>(s) }}""")
    checked(capfd, source, {"s": [normal(2), normal(3)], "which": np.array(True)})


def test_a_models_own_functions(capfd):
    source = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21, "own": 1]>
        g (float[4, 64] x) => (float[4, 64] y) { a = Sin(x) b = own.Twice(a) y = Cos(b) }
        <domain: "own", opset_import: ["": 21]> Twice (v) => (sum) { sum = Add(v, v) }""")
    assert "takes 3 of 3 nodes" in checked(capfd, source, X).log


def test_a_partition_that_cannot_be_compiled_is_left(capfd, monkeypatch):
    monkeypatch.setenv("MXFLOW_ISA", "none")
    opened = checked(capfd, dense(), X)
    assert opened.partitions == 0
    assert "mxflow leaves 2 nodes that it cannot compile" in opened.log
    assert "MXFLOW_ISA" in opened.log


def test_a_context_model_gets_no_nodes(capfd, tmp_path):
    options = settings()
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", str(tmp_path / "context.onnx"))
    assert "EPContext" in checked(capfd, dense(), X, options=options).log
