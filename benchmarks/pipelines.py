#!/usr/bin/env python3
"""Holds pipelines from scikit-learn, XGBoost and LightGBM against ONNX Runtime, and races the tree ensembles.

    pip install . onnxruntime skl2onnx onnxmltools xgboost lightgbm pandas
    benchmarks/pipelines.py [--rounds N] [WORD...]

The models are trained here, on seeded data. With words, only those whose names hold one of them run. The exit status
is 1 if a result differs.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import pandas as pd
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType as ToolsFloats
from skl2onnx.common import data_types
from sklearn import (
    cluster,
    compose,
    datasets,
    decomposition,
    ensemble,
    feature_extraction,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

import mxflow

_ROWS = 10_000
_FEATURES = 28
_OPSETS = {"": 19, "ai.onnx.ml": 3}
_WORDS = ["the", "a", "Cat", "dog", "sat", "ran", "on", "Straße", "café", "mat", "x", "42", "far-off", "HOME"]


@dataclass
class Subject:
    name: str
    make: Callable[[], Any]  # Trains and converts it.
    feed: dict[str, Any]
    is_raced: bool = False


def _from_sklearn(model: Any, x: Any, y: Any, types: Any = None, *, zipmap: bool = True) -> Any:
    model.fit(x, y)
    options = None if zipmap else {"zipmap": False}
    return skl2onnx.to_onnx(model, None if types else x[:1], initial_types=types, options=options, target_opset=_OPSETS)


def _from_xgboost(model: Any, x: Any, y: Any) -> Any:
    return onnxmltools.convert_xgboost(model.fit(x, y), initial_types=[("X", ToolsFloats([None, x.shape[1]]))])


def _from_lightgbm(model: Any, x: Any, y: Any, *, zipmap: bool = False, **settings: Any) -> Any:
    types = [("X", ToolsFloats([None, x.shape[1]]))]
    return onnxmltools.convert_lightgbm(model.fit(x, y, **settings), initial_types=types, zipmap=zipmap)


def _table() -> tuple[Any, Any, Any, Any]:
    """Rows to train on, their classes and values, and other rows to run."""
    x, classes = datasets.make_classification(2 * _ROWS, _FEATURES, n_informative=16, n_classes=4, random_state=0)
    x = x.astype(np.float32)
    values = x[:, :4].prod(1) + np.sin(x[:, 4:]).sum(1)
    return x[:_ROWS], classes[:_ROWS], values[:_ROWS], x[_ROWS:]


def _ensembles() -> Iterator[Subject]:
    x, classes, values, rows = _table()
    holes, levels = (
        (np.where(np.abs(x) < 0.1, np.nan, x), np.where(np.abs(rows) < 0.1, np.nan, rows)),
        (x.copy(), rows.copy()),
    )
    for part in levels:
        part[:, :8] = np.floor(np.abs(part[:, :8]) * 4) % 20
    seeded: dict[str, Any] = {"random_state": 0}
    quiet = seeded | {"verbose": -1}
    plain = partial(_from_sklearn, zipmap=False)
    makers: list[tuple[str, Callable[[], Any], Any]] = [
        ("random forest, 4 classes", lambda: plain(ensemble.RandomForestClassifier(**seeded), x, classes), rows),
        (
            "random forest, depth 10",
            lambda: _from_sklearn(ensemble.RandomForestRegressor(max_depth=10, max_features=0.3, **seeded), x, values),
            rows,
        ),
        (
            "gradient boosting",
            lambda: plain(ensemble.GradientBoostingClassifier(max_features=0.3, **seeded), x, classes % 2),
            rows,
        ),
        ("xgboost, 2 classes", lambda: _from_xgboost(xgboost.XGBClassifier(**seeded), x, classes % 2), rows),
        (
            "xgboost, 4 classes, NaNs",
            lambda: _from_xgboost(xgboost.XGBClassifier(**seeded), holes[0], classes),
            holes[1],
        ),
        (
            "xgboost, 1,000 trees",
            lambda: _from_xgboost(xgboost.XGBRegressor(n_estimators=1000, **seeded), x, values),
            rows,
        ),
        ("lightgbm, 2 classes", lambda: _from_lightgbm(lightgbm.LGBMClassifier(**quiet), x, classes % 2), rows),
        ("lightgbm, ZipMap", lambda: _from_lightgbm(lightgbm.LGBMClassifier(**quiet), x, classes, zipmap=True), rows),
        (
            "lightgbm, categories",
            lambda: _from_lightgbm(
                lightgbm.LGBMRegressor(**quiet), levels[0], values, categorical_feature=list(range(8))
            ),
            levels[1],
        ),
    ]
    for name, make, feed in makers:
        yield Subject(name, make, {"X": feed}, is_raced=True)


def _estimators() -> Iterator[Subject]:
    x, classes, values, rows = (part[:300] for part in _table())
    names = np.array(["ant", "bée", "cow", "dog"])[classes]
    scaled = partial(make_pipeline, preprocessing.StandardScaler())
    for model, y in [
        (scaled(linear_model.LogisticRegression()), names),
        (linear_model.LogisticRegression(), classes % 2),
        (linear_model.RidgeClassifier(), classes),
        (linear_model.SGDClassifier("log_loss", random_state=0), classes % 2),
        (make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge()), values),
        (make_pipeline(decomposition.PCA(5), preprocessing.Normalizer(), linear_model.LinearRegression()), values),
        (svm.LinearSVC(), classes),
        (svm.SVC(), classes % 2),
        (svm.SVC(kernel="poly"), names),
        (svm.SVC(probability=True, random_state=0), classes),
        (svm.SVC(kernel="sigmoid", probability=True, random_state=0), classes % 2),
        (svm.SVR(), values),
        (svm.OneClassSVM(), None),
        (tree.DecisionTreeClassifier(random_state=0), names),
        (ensemble.ExtraTreesClassifier(11, random_state=0), classes % 2),
        (ensemble.AdaBoostClassifier(n_estimators=10, random_state=0), classes),
        (ensemble.IsolationForest(n_estimators=5, random_state=0), None),
        (naive_bayes.GaussianNB(), classes),
        (neighbors.KNeighborsClassifier(), classes),
        (neural_network.MLPClassifier(max_iter=20, random_state=0), names),
        (cluster.KMeans(3, random_state=0), None),
        (make_pipeline(preprocessing.Binarizer(), naive_bayes.BernoulliNB()), classes),
        (preprocessing.KBinsDiscretizer(encode="onehot-dense"), None),
    ]:
        yield Subject(" ".join(str(model).split())[:60], partial(_from_sklearn, model, x, y), {"X": rows})


def _mixed() -> Iterator[Subject]:
    random = np.random.default_rng(0)
    classes = random.integers(0, 3, 200)
    frame = pd.DataFrame(
        {
            "age": np.where(classes == 0, np.nan, random.normal(size=200)).astype(np.float32),
            "town": random.choice(_WORDS, 200).astype(object),
            "kind": random.integers(0, 5, 200),
        }
    )
    columns = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), ["age"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["town", "kind"]),
        (preprocessing.OrdinalEncoder(), ["town"]),
    )
    types = [
        ("age", data_types.FloatTensorType([None, 1])),
        ("town", data_types.StringTensorType([None, 1])),
        ("kind", data_types.Int64TensorType([None, 1])),
    ]
    model = make_pipeline(columns, ensemble.RandomForestClassifier(11, random_state=0))
    yield Subject(
        "columns of three types",
        partial(_from_sklearn, model, frame, classes, types),
        {name: frame[[name]].to_numpy() for name in frame},
    )

    texts = np.array([" ".join(random.choice(_WORDS, random.integers(0, 12))) for _ in classes], object)
    text = feature_extraction.text
    for vectorizer in [
        text.TfidfVectorizer(ngram_range=(1, 3)),
        text.CountVectorizer(stop_words=["the", "on"]),
        text.CountVectorizer(analyzer="char", ngram_range=(2, 2), lowercase=False),
    ]:
        model = make_pipeline(vectorizer, linear_model.LogisticRegression())
        feed = texts[5:6] if vectorizer.stop_words else texts
        yield Subject(
            str(vectorizer)[:60],
            partial(_from_sklearn, model, texts, classes, [("X", data_types.StringTensorType([None]))]),
            {"X": feed},
        )

    counts = [{word: float(line.count(word)) for word in line.split()} for line in texts]
    types = [("X", data_types.DictionaryType(data_types.StringTensorType([1]), data_types.FloatTensorType([1])))]
    model = make_pipeline(feature_extraction.DictVectorizer(sparse=False), linear_model.LogisticRegression())
    yield Subject(
        "DictVectorizer", partial(_from_sklearn, model, counts, classes, types), {"X": counts[5] | {"new": 1.0}}
    )
    hasher = feature_extraction.FeatureHasher(16, input_type="string")
    words = frame[["town"]].to_numpy()
    yield Subject(
        "FeatureHasher",
        partial(_from_sklearn, hasher, words, None, [("X", data_types.StringTensorType([None, 1]))]),
        {"X": words},
    )


def _agree(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
    if isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(abs(ours[key] - theirs[key]) < 1e-4 for key in theirs)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    if theirs.dtype.kind != "f":
        return np.array_equal(ours, theirs)
    return np.allclose(ours, theirs, 1e-4, 1e-5 * max(np.abs(theirs).max(), 1))


def _seconds(session: Any, feeds: list[dict[str, Any]]) -> float:
    """For one run. It first lets the other engine's threads stop spinning."""
    time.sleep(0.1)
    session.run(None, feeds[0])
    start = time.perf_counter()
    for feed in feeds:
        session.run(None, feed)
    return (time.perf_counter() - start) / len(feeds)


def _race(ours: Any, theirs: Any, feeds: list[dict[str, Any]], rounds: int) -> str:
    times = [(_seconds(ours, feeds), _seconds(theirs, feeds)) for _ in range(rounds)]
    own, other = (1e6 * statistics.median(side) for side in zip(*times, strict=True))
    return f"{own:9.1f} µs against {other:9.1f}, {statistics.median(b / a for a, b in times):4.2f} times as fast"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=15, help="0 only compares the results")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(3)
    # With more, ONNX Runtime adds the trees in another order, and rounding decides a tie between classes.
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    faults = 0
    for subject in (*_ensembles(), *_estimators(), *_mixed()):
        if arguments.words and not any(word in subject.name for word in arguments.words):
            continue
        model = subject.make()
        for node in model.graph.node:
            # ONNX Runtime would need en_US.UTF-8 to be installed.
            if node.op_type == "StringNormalizer":
                node.attribute.add(name="locale", s=b"C.UTF-8", type="STRING")
        ours, theirs = (engine.InferenceSession(model.SerializeToString()) for engine in (mxflow, onnxruntime))
        judge = onnxruntime.InferenceSession(model.SerializeToString(), one_thread)
        agrees = _agree(ours.run(None, subject.feed), judge.run(None, subject.feed))
        faults += not agrees
        print(f"{subject.name:62}{'matches' if agrees else 'DIFFERS'}", flush=True)
        if subject.is_raced and arguments.rounds:
            singles = [{"X": row[None]} for row in subject.feed["X"][:2000]]
            print("  one row:    ", _race(ours, theirs, singles, arguments.rounds))
            print("  10,000 rows:", _race(ours, theirs, [subject.feed] * 3, arguments.rounds), flush=True)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
