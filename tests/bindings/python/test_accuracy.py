"""mxbench accuracy, and a suite's test sets."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import browser
import commands
import mxflow
from labelled_pictures import COLOURS, cells, classifier, detector, save, write_coco
from mxflow._bench.baseline import Baseline

PLAIN = ("--pixel-range", "0..1")
YOLO = ("--decoder", "yolov8")
# The curve of red is 1 up to a recall of a half, and then 2/3. Green's is 1.
MAP = ((51 + 50 * 2 / 3) / 101 + 1) / 2


@pytest.fixture(autouse=True)
def files(folder):
    """Of the classifier's pictures, one is in the wrong folder. The detector's have a faint box and a false one."""
    classifier("colours.onnx", np.eye(3))
    Path("colours.txt").write_text("red\ngreen\nblue\n")
    for number, (name, colour) in enumerate([*zip(COLOURS, COLOURS, strict=True), ("red", "blue")]):
        save(f"classes/{name}/{number}.png", colour)
    detector("cells.onnx")
    save("scenes/a.png", cells((0, 1, "red"), (2, 3, "green")))
    save("scenes/b.png", np.rot90(cells((1, 0, (20, 0, 0)))), orientation=6)
    save("scenes/c.png", cells((3, 3, (128, 0, 0))))
    boxes = [(0, 5, [16, 0, 16, 16]), (0, 2, [48, 32, 16, 16]), (1, 5, [0, 16, 16, 16])]
    write_coco("scenes/coco.json", [(f"{name}.png", 64, 64) for name in "abc"], boxes, {2: "green", 5: "red"})


def accuracy(*arguments, status=0):
    done = commands.run("mxbench", "accuracy", *arguments, "-o", "out", status=status)
    results = Path("out/results.json")
    return done.stdout + done.stderr, json.loads(results.read_text()) if results.exists() else None


def test_top_1_is_given_for_each_precision_and_device():
    save("train/copy.png", "red")
    save("train/other.png", (9, 200, 220))
    flags = ["--labels", "colours.txt", "--precisions", "int8", "--devices", "cpu,reference", "--calibration", "train"]
    text, results = accuracy("colours.onnx", "classes", *PLAIN, *flags)
    rows = results["rows"]
    assert [(row["precision"], row["engine"], row["accuracy"]["drop"]) for row in rows] == [
        ("fp32", "cpu", None),
        ("int8", "cpu", 0),
        ("int8", "reference", 0),
    ]
    assert all(row["accuracy"]["top1"] == 0.75 and row["accuracy"]["top5"] is None and row["fps"] > 0 for row in rows)
    assert results["test_set"]["classes"] == {"red": 0, "green": 1, "blue": 2}
    assert "by name: 'red' is class 0" in text
    assert "calibration's folder has 1 of the 4 test pictures" in text
    with Path("out/results.csv").open(encoding="utf-8-sig") as file:
        assert [row["Top-1 accuracy"] for row in csv.DictReader(file)] == ["0.75"] * 3
    assert browser.show("out/report.html")["rows"][1][:4] == ["int8", "cpu", "75.00%", "0.00%"]


def test_without_labels_folders_go_by_sorted_order():
    classifier("six.onnx", [*np.eye(3)[::-1], *-np.eye(3)])
    for name in "xyz":
        save(f"classes/{name}/1.png", (250, 20, 0))
    text, results = accuracy("six.onnx", "classes", *PLAIN)
    (row,) = results["rows"]
    assert (row["accuracy"]["top1"], row["accuracy"]["top5"]) == (3 / 7, 6 / 7)
    assert "by sorted order: 'blue' is class 0" in text


def test_a_drop_past_the_bound_fails_its_row():
    """bfloat16 cannot tell the two classes apart."""
    classifier("close.onnx", [(1, 0, 0), (1.001, 0, 0)])
    save("ties/1/a.png")
    text, results = accuracy(
        "close.onnx", "ties", *PLAIN, "--match=number", "--precisions=fp16,bf16", "--max-drop=1%", status=1
    )
    assert [(row["accuracy"]["drop"], bool(row["failure"])) for row in results["rows"]] == [
        (None, False),
        (0, False),
        (1, True),
    ]
    assert "top-1 drops by 100.00%, and --max-drop is 1.00%" in text


def test_map_counts_faint_boxes_and_pictures_without_annotations():
    text, results = accuracy("cells.onnx", "scenes/coco.json", *YOLO, "--labels=colours.txt", "--orientation=upright")
    assert results["rows"][0]["accuracy"]["map"] == pytest.approx(MAP)
    assert results["test_set"]["classes"] == {"red": 0, "green": 1}
    assert "without annotations, 1 of 3" in text


def test_a_dfp_runs_as_it_is_and_its_threshold_is_told():
    task = mxflow.Task("detect", labels=list(COLOURS), decoder="yolov8")
    mxflow.NeuralCompiler("cells.onnx", task=task, target="cpu", dfp_fname="cells.dfp").run()
    text, results = accuracy("cells.dfp", "scenes/coco.json", "--orientation=upright")
    assert results["rows"][0]["accuracy"]["map"] == pytest.approx((51 / 101 + 1) / 2)
    assert "No box scores below 0.5" in text
    assert "its test set is a COCO file" in accuracy("cells.dfp", "classes", status=1)[0]


def test_a_wrong_order_is_caught_by_the_classes_or_by_the_score():
    flags = ["cells.onnx", "scenes/coco.json", *YOLO, "--orientation=upright", "--match=order"]
    assert "mAP is no better than guessing" in accuracy(*flags)[0]
    save("scenes/c.png", cells((3, 3, "blue")))
    assert "it gives the class 2, so the test set's 2 are not all" in accuracy(*flags, status=1)[0]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["classes", "--precisions=int8"], 2, "need --calibration"),
        (["classes", "--calibration=classes"], 2, "--calibration is for"),
        (["classes", "--min-score=0.1"], 1, "--min-score is for a COCO file"),
        (["nowhere"], 1, "'nowhere': No such file"),
    ],
)
def test_flags_that_make_no_sense_are_refused(flags, status, message):
    assert message in accuracy("colours.onnx", *flags, status=status)[0]


def test_a_suite_has_accuracy_beside_the_speed_and_a_baseline_guards_it():
    Path("suite.yml").write_text("""\
frames: 2
warmup: 0
rounds: 1
pixel_range: 0..1
labels: colours.txt
decoder: yolov8
models:
- {model: colours.onnx, test_set: classes, devices: [cpu, onnxruntime]}
- {model: cells.onnx, test_set: scenes/coco.json, orientation: upright, precisions: fp16}
- {model: cells.onnx, name: doubtful, test_set: scenes/coco.json}
""")
    text = commands.run("mxbench", "suite", "suite.yml", "-o", "out", status=1).stdout
    results = json.loads(Path("out/results.json").read_text())
    ours, peer, boxes, doubtful = results["rows"]
    assert (ours["accuracy"]["top1"], peer["accuracy"], doubtful["accuracy"]) == (0.75, None, None)
    assert (boxes["accuracy"]["map"], boxes["accuracy"]["drop"]) == (pytest.approx(MAP), 0)
    assert [bool(row["failure"]) for row in results["rows"]] == [False, False, False, True]
    assert all(row["fps"] for row in results["rows"])
    assert "add 'orientation: upright' or" in text
    assert "EXIF turns" in results["test_sets"]["doubtful"]["faults"][0]
    assert "colours: The folders are matched to the model's classes by name" in text

    ours["accuracy"]["top1"] = 0.5
    boxes["accuracy"] |= {"map": 0.1, "pictures": 2}
    assert Baseline(Path("out")).judge(results["rows"], 0.1, 0.005) == [
        "Regression: colours fp32 cpu has a top-1 of 50.00%, and had 75.00%.",
        "The baseline scored other pictures, so accuracy is not compared: cells.",
    ]
