"""Top-k accuracy and mean average precision, from given answers."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mxflow._bench.accuracy.average_precision import AveragePrecision
from mxflow._bench.accuracy.labelled import Box, Category, Sample
from mxflow._bench.accuracy.top_k import TopK

CATEGORIES = [Category(name, None, True) for name in "abcd"]
SAME = {index: index for index in range(4)}


def test_top_k_counts_by_picture_and_takes_nan_for_no_answer():
    meter = TopK(CATEGORIES, {5: 0, 6: 1}, 10)
    scores, lost = np.linspace(1, 0, 5), np.full(5, np.nan)
    ranks = [[5, 6, 0, 1, 2], [9, 8, 7, 6, 5], [0, 1, 2, 3, 4], [6, 5, 0, 1, 2], [6, 5, 0, 1, 2]]
    answers = list(zip([scores] * 4 + [lost], np.array(ranks), strict=True))
    meter.add([Sample(Path(), category) for category in (0, 0, 0, 1, 1)], answers)
    assert meter.figures() == {"top1": 2 / 5, "top5": 3 / 5, "per_class": {"a": 1 / 3, "b": 1 / 2}}


def scene(random):
    """Boxes of all sizes, with crowds. The answer has them shifted, some twice or in the wrong class, and ties."""
    places = np.hstack(
        [random.uniform(0, 200, (count := random.integers(0, 6), 2)), random.uniform(5, 150, (count, 2))]
    )
    boxes = [Box(int(random.integers(3)), tuple(p), 0.7 * p[2] * p[3], random.random() < 0.1) for p in places.tolist()]
    found = np.vstack([places, places, random.uniform(5, 150, (random.choice([0, 3, 450]), 4))])
    found = found + random.normal(0, 0.06, found.shape) * np.tile(found[:, 2:], 2)
    classes = np.array([box.category for box in boxes] + list(random.integers(0, 4, len(found) - count)), np.int64)
    scores = (random.random(len(found)) * np.where(np.arange(len(found)) < 2 * count, 1, 0.4)).round(2)
    corners = np.hstack([found[:, :2], found[:, :2] + found[:, 2:]]).astype(np.float32)
    return Sample(Path(), boxes=tuple(boxes)), (corners, scores.astype(np.float32), classes)


def test_map_in_parts_is_that_of_pycocotools_on_the_whole(tmp_path):
    random = np.random.default_rng(1)
    samples, answers = zip(*(scene(random) for _ in range(30)), strict=True)
    meter = AveragePrecision(CATEGORIES, SAME, tmp_path)
    for start in range(0, 30, 7):
        meter.add(samples[start : start + 7], answers[start : start + 7])
    figures = meter.figures()

    truth = COCO()
    boxes = [(image, box) for image, sample in enumerate(samples) for box in sample.boxes]
    truth.dataset = {
        "images": [{"id": image} for image in range(30)],
        "categories": [{"id": category} for category in range(4)],
        "annotations": [
            {"id": n, "image_id": i, "category_id": category, "bbox": list(place), "area": area, "iscrowd": is_crowd}
            for n, (i, (category, place, area, is_crowd)) in enumerate(boxes, 1)
        ],
    }
    truth.createIndex()
    results = [
        {"image_id": image, "category_id": category, "score": score, "bbox": [x, y, right - x, bottom - y]}
        for image, answer in enumerate(answers)
        for (x, y, right, bottom), score, category in zip(*(part.tolist() for part in answer), strict=True)
    ]
    whole = COCOeval(truth, truth.loadRes(results), "bbox")
    whole.evaluate()
    whole.accumulate()
    whole.summarize()
    assert all(0.05 < figure < 0.95 for figure in whole.stats[:6])
    names = ("map", "map50", "map75", "map_small", "map_medium", "map_large")
    assert [figures[name] for name in names] == pytest.approx(whole.stats[:6], abs=1e-12)
    assert list(figures["per_class"]) == ["a", "b", "c"]


NOTHING = (np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64))
ONE = Sample(Path(), boxes=(Box(0, (0, 0, 10, 10), 100, False),))


@pytest.mark.parametrize(
    ("box", "expected"), [(None, 0), ([0, 0, 10, 10], 1), ([0, 0, 10, 7.2], 0.5), ([np.nan, 0, 10, 10], 0)]
)
def test_map_of_one_box(tmp_path, box, expected):
    meter = AveragePrecision(CATEGORIES, SAME, tmp_path)
    meter.add([Sample(Path())], [NOTHING])
    meter.add([ONE], [(np.array([box]), np.ones(1), np.zeros(1, np.int64)) if box else NOTHING])
    assert meter.figures()["map"] == pytest.approx(expected)


def test_boxes_are_not_kept_in_memory(tmp_path):
    meter = AveragePrecision(CATEGORIES, SAME, tmp_path)
    answer = np.full((100, 4), 20.0), np.linspace(1, 0, 100), np.zeros(100, np.int64)
    tracemalloc.start()
    held = []
    for _ in range(2):
        for _ in range(10):
            meter.add([ONE], [answer])
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 16 * 1000
