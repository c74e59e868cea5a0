"""Strings: at the ports, through the operators that move them, and in their own operators."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import mxflow
from models import model
from nodes import assert_like_onnxruntime, check_node, run_node, strings

TABLE = strings(["b", "", "größe"], ["a b", "b", "\0z"])
LINES = strings("The cat, the Dog", "", " é  x,y ", "the")


def session_for(text, opset=20):
    return mxflow.InferenceSession(model(text, opset).SerializeToString())


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Identity", [TABLE], {}),
        ("Identity", [np.array("one", object)], {}),
        ("Identity", [np.empty((0, 2), object)], {}),
        ("Transpose", [TABLE], {}),
        ("Reshape", [TABLE, np.array([-1])], {}),
        ("Concat", [TABLE, TABLE[:1, ::-1], TABLE], {"axis": 0}),
        ("Split", [TABLE], {"axis": 1, "num_outputs": 2, "outputs": 2}),
        ("Gather", [TABLE, np.array([2, 2, 0])], {"axis": 1}),
        ("Expand", [TABLE[0], np.array([2, 1])], {}),
        ("Where", [np.array([True, False, True]), TABLE, np.array("no", object)], {}),
        ("ScatterElements", [TABLE, np.array([[1, 0, 1]]), strings(["p", "q", "r"])], {}),
        ("Shape", [TABLE], {}),
        ("Equal", [TABLE, strings("b", "b", "größe")], {}),
        ("Unique", [TABLE], {"outputs": 4}),
        ("Unique", [TABLE], {"outputs": 4, "sorted": 0}),
        ("Cast", [np.float32([0.1, 1e10, np.nan, -np.inf])], {"to": TensorProto.STRING}),
        ("Cast", [np.array([-(2**63), 7])], {"to": TensorProto.STRING}),
        ("Cast", [strings("1.5", "-2e3", "INF")], {"to": TensorProto.FLOAT}),
        ("Cast", [strings("300", "-1")], {"to": TensorProto.UINT8}),
        ("StringConcat", [TABLE, strings(["!"], ["é"])], {}),
        ("RegexFullMatch", [TABLE], {"pattern": r"\pL+"}),
        ("StringSplit", [strings(["a--b", "é"], ["--", "c--d--e"])], {"outputs": 2, "delimiter": "--"}),
        ("StringSplit", [strings("a.b.c")], {"outputs": 2, "delimiter": ".", "maxsplit": 1}),
        ("StringSplit", [LINES], {"outputs": 2}),
        ("StringNormalizer", [LINES], {"case_change_action": "UPPER", "locale": "C.UTF-8"}),
        ("StringNormalizer", [strings(["É", "the", "x"])], {"stopwords": ["é", "THE"], "locale": "C.UTF-8"}),
        ("StringNormalizer", [strings("a", "a")], {"stopwords": ["a"], "is_case_sensitive": 1, "locale": "C.UTF-8"}),
        ("com.microsoft.MurmurHash3", [TABLE], {"seed": 5}),
        ("com.microsoft.MurmurHash3", [np.int32([1, -2])], {"positive": 0}),
        ("com.microsoft.MurmurHash3", [np.float64([[1.5, -2]])], {}),
    ],
)
def test_gives_what_onnxruntime_gives(op, inputs, attributes):
    check_node(op, inputs, **attributes)


@pytest.mark.parametrize("mark", [0, 1])
@pytest.mark.parametrize("lines", [LINES, LINES.reshape(2, 2), strings("", "")])
@pytest.mark.parametrize(
    "rule",
    [
        {"tokenexp": "[a-zé]+", "mincharnum": 2},
        {"tokenexp": ".", "mincharnum": 1},
        {"separators": [""], "mincharnum": 1},
        {"separators": [" ", ",+"], "mincharnum": 1},
    ],
)
def test_tokenizes(rule, lines, mark):
    check_node("com.microsoft.Tokenizer", [lines], mark=mark, pad_value="#", **rule)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 3, 0), (2, 3, 2), (1, 1, 4), (1, 2, 1000)])
def test_counts_n_grams(mode, shortest, longest, skips):
    words = np.random.default_rng(0).integers(0, 4, (3, 17))
    pool = np.array([1, 2, 1, 2, 2, 2, 0, 1, 1, 2, 2, 2, 1, 0])
    settings = {"mode": mode, "min_gram_length": shortest, "max_gram_length": longest, "max_skip_count": skips}
    settings |= {"ngram_counts": [0, 2, 8], "ngram_indexes": [6, 0, 1, 2, 3, 5, 4], "weights": np.arange(1.0, 8)}
    check_node("TfIdfVectorizer", [words], pool_int64s=pool, **settings)
    check_node("TfIdfVectorizer", [words[0].astype(str).astype(object)], pool_strings=pool.astype(str), **settings)


def test_splits_as_python_does():
    lines = strings(" a\tb\u3000c ", "", "x\ny")
    for settings in ({}, {"maxsplit": 1}, {"delimiter": "\t"}):
        pieces, counts = run_node("StringSplit", [lines], 2, **settings)
        expected = [line.split(settings.get("delimiter"), settings.get("maxsplit", -1)) for line in lines]
        assert [row[:count].tolist() for row, count in zip(pieces, counts, strict=True)] == expected


def test_takes_strings_as_users_hold_them():
    session = session_for("g (string[n] x) => (string[n] y) { y = Identity(x) }")
    assert [(port.type, port.shape) for port in session.get_inputs()] == [("tensor(string)", ["n"])]
    for given in (["é", "b"], np.array(["é", "b"]), np.array(["é".encode(), b"b"]), strings("é", "b")):
        assert session.run(None, {"x": given})[0].tolist() == ["é", "b"]
    assert session.run(None, {"x": strings(np.nan, None, "\udcff")})[0].tolist() == ["nan", "None", "\udcff"]
    value = mxflow.OrtValue.ortvalue_from_numpy(np.array(["a"]))
    assert session.run_with_ort_values(None, {"x": value})[0].data_type() == "tensor(string)"
    with pytest.raises(mxflow.InvalidError, match="takes string, but got float64"):
        session.run(None, {"x": np.zeros(2)})


def test_passes_through_branches_loops_and_sequences():
    text = """g (string[2] x, int64 n, bool c) => (string[2] y, seq(string[2]) all, string[2] last)
        <string dash = {"-"}, int64 end = {-1}> {
        none = SequenceEmpty<dtype = 8>()
        y, all = Loop(n, , x, none) <body = b (int64 i, bool on, string[2] s, seq(string[2]) q)
                => (bool still, string[2] t, seq(string[2]) r) {
            still = Identity(on)
            number = Cast<to = 8>(i)
            t = If(c) <then_branch = yes () => (string[2] a) { a = StringConcat(s, number) },
                       else_branch = no () => (string[2] b) { b = Where(c, dash, s) }>
            r = SequenceInsert(q, t)
        }>
        last = SequenceAt(all, end)
    }"""
    for condition in (True, False):
        feed = {"x": strings("é", ""), "n": np.array(70), "c": np.array(condition)}
        assert_like_onnxruntime(model(text, 20).SerializeToString(), feed)


def test_mixing_strings_again_and_again_takes_no_more_memory():
    chain = " ".join(f"w{i} = Where(c, x{i}, dash) x{i + 1} = Where(c, w{i}, x{i})" for i in range(40))
    text = f"""g (string[2] x0, int64 n, bool c) => (seq(string[2]) y) <string dash = {{"-"}}, int64 end = {{-1}}> {{
        {chain}
        first = SequenceConstruct(x40)
        y = Loop(n, , first) <body = b (int64 i, bool on, seq(string[2]) q) => (bool still, seq(string[2]) r) {{
            still = Identity(on)
            s = SequenceAt(q, end)
            t = Where(c, s, dash)
            r = SequenceConstruct(s, t)
        }}>
    }}"""
    options = mxflow.SessionOptions(limits=mxflow.Limits(max_memory=32 << 20))
    session = mxflow.InferenceSession(model(text, 20).SerializeToString(), options)
    (y,) = session.run(None, {"x0": ["ab", "c"], "n": 40, "c": True})
    assert [part.tolist() for part in y] == [["ab", "c"]] * 2


def test_appends_strings_under_a_condition():
    text = """g (int64 n) => (seq(string) y) <int64 three = {3}> {
        none = SequenceEmpty<dtype = 8>()
        y = Loop(n, , none) <body = b (int64 i, bool on, seq(string) q) => (bool still, seq(string) r) {
            still = Identity(on)
            word = Cast<to = 8>(i)
            p = SequenceInsert(q, word)
            rest = Mod(i, three)
            c = Cast<to = 9>(rest)
            r = If(c) <then_branch = yes () => (seq(string) a) { w =
                           StringConcat(word, word) a = SequenceInsert(p, w) },
                       else_branch = no () => (seq(string) b) { b = Identity(p) }>
        }>
    }"""
    assert_like_onnxruntime(model(text, 20).SerializeToString(), {"n": np.array(12)})


def test_has_sequences_and_optionals_of_strings_at_the_ports():
    session = session_for("g (optional(seq(string[n])) x) => (optional(seq(string[n])) y) { y = Identity(x) }")
    assert session.get_outputs()[0].type == "optional(seq(tensor(string)))"
    assert [part.tolist() for part in session.run(None, {"x": [["a", "bc"], []]})[0]] == [["a", "bc"], []]
    assert session.run(None, {}) == [None]


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("RegexFullMatch", [LINES], {"pattern": "("}, "the pattern '\\(' is wrong"),
        ("StringConcat", [LINES, np.zeros(4, np.int64)], {}, "must hold strings, not int64"),
        ("Concat", [LINES, np.zeros(4, np.int64)], {"axis": 0}, "not string and int64"),
        ("Less", [LINES, LINES], {}, "element type string"),
        ("ScatterElements", [LINES, np.array([0]), LINES[:1]], {"reduction": "add"}, "element type string"),
        ("Cast", [LINES], {"to": TensorProto.FLOAT}, "'The cat, the Dog' is not a number"),
        ("StringNormalizer", [TABLE], {"stopwords": ["b"]}, "only from one row"),
    ],
)
def test_names_what_is_wrong(op, inputs, attributes, message):
    with pytest.raises(mxflow.Error, match=message):
        run_node(op, inputs, **attributes)


def test_mxrun_makes_up_strings_and_checks_given_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compiled = mxflow.NeuralCompiler(model("g (string[9] x) => (string[9] y) { y = StringConcat(x, x) }", 20)).run()
    compiled.write("g.dfp")
    command = [Path(mxflow.__file__).parent / "_native/mxrun", "g.dfp", "--device=cpu", "--frames=1"]
    subprocess.run(command, check=True)
    np.save("lengths.npy", np.full(9, 2))
    np.save("text.npy", np.zeros(17, np.uint8))
    failed = subprocess.run([*command, "--input=x#lengths=lengths.npy", "--input=x#text=text.npy"], capture_output=True)
    assert b"its lengths do not add up to its text" in failed.stderr
