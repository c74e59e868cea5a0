"""The operators of ai.onnx.ml, on seeded attributes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import numpy_helper

import mxflow
from nodes import check_node, one_node, run_node, strings

ML = "ai.onnx.ml."
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(size=(9, 3)).astype(np.float32)
HOLES = np.float32([[np.nan, 0, -2], [0, 0, 0], [1, np.nan, 7]])
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def numbers(count, seed=1):
    return np.random.default_rng(seed).normal(size=count).tolist()


def tensor(values, dtype):
    return numpy_helper.from_array(np.array(values, dtype))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Scaler", [ROWS], {"offset": [1.0, 2, 3], "scale": [0.5, 1, -2]}),
        ("Scaler", [np.array([1, 5])], {"offset": [1.0], "scale": [0.5]}),
        *(("Normalizer", [np.nan_to_num(HOLES)], {"norm": norm}) for norm in ("MAX", "L1", "L2")),
        ("Binarizer", [ROWS], {"threshold": 0.25}),
        ("Imputer", [HOLES], {"imputed_value_floats": [5.0, 6, 7], "replaced_value_float": np.nan}),
        ("Imputer", [np.array([[0, 3]])], {"imputed_value_int64s": [9], "replaced_value_int64": 3}),
        ("ArrayFeatureExtractor", [ROWS, np.array([[2], [0]])], {}),
        ("ArrayFeatureExtractor", [strings("a", "b", "c"), np.array([2, 2])], {}),
        ("FeatureVectorizer", [ROWS, ROWS[:, :1]], {"inputdimensions": [2, 3]}),
        ("FeatureVectorizer", [ROWS.reshape(3, 3, 3)], {"inputdimensions": [4]}),
        ("OneHotEncoder", [np.float32([[1.5, 2, 7]])], {"cats_int64s": [2, 1, 2]}),
        ("OneHotEncoder", [strings("b", "", "z")], {"cats_strings": ["b", "a", ""]}),
        ("CategoryMapper", [strings("b", "z")], {"cats_strings": ["a", "b"], "cats_int64s": [4, 5]}),
        ("CategoryMapper", [np.array([5, 0])], {"cats_strings": ["a", "b"], "cats_int64s": [4, 5]}),
        ("LabelEncoder", [np.array([1, 9])], {"classes_strings": ["a", "b"], "opsets": {ML[:-1]: 1}}),
        ("LabelEncoder", [np.array([1, 9])], {"keys_int64s": [1, 1], "values_floats": [5.0, 6]}),
        ("LabelEncoder", [-HOLES], {"keys_floats": [np.nan, 0, 2], "values_strings": ["n", "z", "t"]}),
        (
            "LabelEncoder",
            [strings("b", "q")],
            {
                "keys_tensor": tensor(["a", "b"], object),
                "values_tensor": tensor([1, 2], np.int16),
                "default_tensor": tensor([7], np.int16),
            },
        ),
        ("DictVectorizer", [{"b": 2.0, "q": 1.0}], {"string_vocabulary": ["a", "b", "b"]}),
        ("DictVectorizer", [{3: 1.5, 1: 2.5}], {"int64_vocabulary": [1, 2, 3]}),
        ("CastMap", [{3: 1.5, 1: 2.5}], {"cast_to": "TO_INT64"}),
        ("CastMap", [{3: 1.5, 1: 2.0, 9: 4.0}], {"map_form": "SPARSE", "max_map": 5}),
        ("ZipMap", [ROWS], {"classlabels_strings": ["z", "é", "a"]}),
        ("ZipMap", [ROWS[0]], {"classlabels_int64s": [7, 2, 4]}),
        ("LinearRegressor", [ROWS], {"targets": 2, "coefficients": numbers(6), "intercepts": [1.0, 2]}),
        ("LinearRegressor", [ROWS[0]], {"coefficients": [0.1, 0, 0], "intercepts": [0.5], "post_transform": "PROBIT"}),
    ],
)
def test_gives_what_onnxruntime_gives(op, inputs, attributes):
    check_node(ML + op, inputs, **attributes)


def test_takes_maps_to_strings():
    words = [{3: "1.5", 1: "2"}]
    assert run_node(ML + "DictVectorizer", words, int64_vocabulary=[1, 2, 3])[0].tolist() == [["2", "", "1.5"]]
    assert run_node(ML + "CastMap", words)[0].tolist() == [[2, 1.5]]
    assert run_node(ML + "CastMap", words, cast_to="TO_STRING")[0].tolist() == [["2", "1.5"]]


def test_describes_maps_as_onnxruntime_does():
    zipped = mxflow.InferenceSession(one_node(ML + "ZipMap", [ROWS], classlabels_int64s=[7, 2, 4])[0])
    assert zipped.get_outputs()[0].type == "seq(map(int64,tensor(float)))"
    session = mxflow.InferenceSession(one_node(ML + "DictVectorizer", [{"b": 2.0}], string_vocabulary=["b"])[0])
    assert session.get_inputs()[0].type == "map(string,tensor(float))"
    assert session.run(None, {"x0": {}})[0].tolist() == [[0]]
    with pytest.raises(mxflow.InvalidError, match="takes a dict, but got list"):
        session.run(None, {"x0": [1]})


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_classifies_linearly(transform):
    weights = {"coefficients": [*numbers(6), 0, 0, 0], "intercepts": [1.0, 2, 0]}
    check_node(ML + "LinearClassifier", [ROWS], 2, classlabels_strings=list("abc"), post_transform=transform, **weights)


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize("counts", [[2, 3], [2, 1, 3, 2]])
@pytest.mark.parametrize("has_probabilities", [False, True])
def test_runs_support_vector_machines(kernel, counts, has_probabilities):
    vectors, pairs = sum(counts), len(counts) * (len(counts) - 1) // 2
    machine = {"kernel_type": kernel, "kernel_params": [0.3, 0.5, 3], "support_vectors": numbers(3 * vectors)}
    check_node(ML + "SVMRegressor", [ROWS], n_supports=vectors, coefficients=numbers(vectors), rho=[0.5], **machine)
    if has_probabilities:
        machine |= {"prob_a": numbers(pairs, 2), "prob_b": numbers(pairs, 3)}
    machine |= {
        "vectors_per_class": counts,
        "coefficients": numbers(vectors * (len(counts) - 1)),
        "rho": numbers(pairs),
    }
    check_node(ML + "SVMClassifier", [ROWS], 2, classlabels_ints=[9, 4, 6, 1][: len(counts)], **machine)


def test_keeps_distances_exact_far_from_the_origin():
    machine = {"kernel_type": "RBF", "kernel_params": [1.0, 0, 0], "support_vectors": [30000.0, 30001]}
    (y,) = run_node(
        ML + "SVMRegressor", [np.float32([30001, 30001])], n_supports=1, coefficients=[1.0], rho=[0.0], **machine
    )
    assert_allclose(y, [[np.exp(-1)]], 1e-6)


def trees(stem, targets, seed, modes=MODES, least_weight=-4):
    """Five trees whose thresholds the rows of LEVELS meet exactly."""
    random = np.random.default_rng(seed)
    nodes, weights = [], []
    for tree in range(5):
        count = 2 ** (tree + 1) - 1
        for node in range(count):
            is_leaf = node >= count // 2
            children = (0, 0) if is_leaf else (2 * node + 1, 2 * node + 2)
            threshold = random.choice([-1.0, 0, 1, np.inf, -np.inf], p=[0.3, 0.3, 0.3, 0.05, 0.05])
            test = ("LEAF" if is_leaf else str(random.choice(modes)), random.integers(3), threshold, random.integers(2))
            nodes.append((tree, node, *children, *test))
            weights += [(tree, node, target, random.integers(least_weight, 5) / 16) for target in targets if is_leaf]
    names = ["treeids", "nodeids", "truenodeids", "falsenodeids", "modes", "featureids", "values"]
    names = [f"nodes_{name}" for name in (*names, "missing_value_tracks_true")]
    names += [f"{stem}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, map(list, [*zip(*nodes, strict=True), *zip(*weights, strict=True)]), strict=True))


LEVELS = RANDOM.choice(np.float32([-1, -0.0, 0, 0.5, 1, np.inf, -np.inf, np.nan]), (60, 3))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_regresses_with_trees(seed, aggregate, dtype):
    forest = trees("target", [0, 1], seed) | {"n_targets": 2, "base_values": [1.0, 2]}
    check_node(ML + "TreeEnsembleRegressor", [LEVELS.astype(dtype)], aggregate_function=aggregate, **forest)


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
def test_classifies_with_trees(transform):
    op, settings = ML + "TreeEnsembleClassifier", {"post_transform": transform}
    check_node(op, [LEVELS], 2, classlabels_strings=list("abc"), **trees("class", [0, 1, 2], 1), **settings)
    check_node(op, [LEVELS], 2, classlabels_int64s=[5, 7], base_values=[0.1], **trees("class", [0], 2), **settings)


def test_takes_one_score_without_negative_weights_for_a_probability_unless_it_is_logistic():
    forest = trees("class", [0], 3, least_weight=0) | {"classlabels_int64s": [5, 7]}
    check_node(ML + "TreeEnsembleClassifier", [LEVELS], 2, **forest)
    labels, scores = run_node(ML + "TreeEnsembleClassifier", [LEVELS], 2, post_transform="LOGISTIC", **forest)
    assert labels.tolist() == np.where(scores[:, 1] > 0.5, 7, 5).tolist()


def test_joins_a_chain_of_equalities_only_where_they_lead_to_the_same():
    for last in (1.0, 2.0):
        forest = {
            "nodes_treeids": [0] * 7,
            "nodes_nodeids": list(range(7)),
            "nodes_modes": ["BRANCH_EQ", "LEAF"] * 3 + ["LEAF"],
            "nodes_featureids": [0] * 7,
            "nodes_values": [-1.0, 0, 0.5, 0, 1, 0, 0],
            "nodes_truenodeids": [1, 0, 3, 0, 5, 0, 0],
            "nodes_falsenodeids": [2, 0, 4, 0, 6, 0, 0],
            "nodes_missing_value_tracks_true": [0, 0, 1, 0, 0, 0, 0],
            "target_treeids": [0] * 4,
            "target_nodeids": [1, 3, 5, 6],
            "target_ids": [0] * 4,
            "target_weights": [1.0, 1, last, 9],
        }
        (y,) = run_node(
            ML + "TreeEnsembleRegressor", [np.float32([[-1], [0.5], [np.nan], [1], [3]])], n_targets=1, **forest
        )
        assert y.ravel().tolist() == [1, 1, 1, last, 9]


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("nodes_truenodeids", 1, 0, "has a cycle"),
        ("nodes_truenodeids", 1, 99, "tree 1 has no node 99"),
        ("nodes_nodeids", 2, 0, "tree 1 has node 0 twice"),
        ("nodes_featureids", 1, 3, "reads feature 3, but a row has 3"),
        ("nodes_modes", 1, "BRANCH", "unknown mode 'BRANCH'"),
        ("target_ids", 0, 1, "names target 1, but there are 1"),
    ],
)
def test_names_what_is_wrong_with_a_tree(name, index, value, message):
    forest = trees("target", [0], 0)
    forest[name][index] = value
    with pytest.raises(mxflow.CompileError, match=message):
        run_node(ML + "TreeEnsembleRegressor", [LEVELS], n_targets=1, **forest)
