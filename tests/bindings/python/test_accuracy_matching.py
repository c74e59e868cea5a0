"""Which of a test set's categories each class of a model is."""

from pathlib import Path

import pytest

from mxflow import InvalidError
from mxflow._bench.accuracy.labelled import Category
from mxflow._bench.accuracy.matching import Classes, match
from mxflow._bench.accuracy.settings import Settings

# COCO's ids have gaps like these.
COCO = {1: "person", 2: "motorcycle", 4: "potted plant"}
IMAGENET = ["n01 x", "n01440764 tench, Tinca tinca", "n02012849 crane", "n03126707 crane"]
ELEVEN = [str(number) for number in range(11)]


def matched(names, model, rule=None):
    """Folders are a list, and a COCO file's categories a dict. The model is its labels, its count or None."""
    if isinstance(names, dict):
        categories = [Category(name.strip("()"), number, name[0] != "(") for number, name in names.items()]
    else:
        categories = [Category(name, int(name) if name.isdigit() else None, True) for name in sorted(names)]
    classes = Classes(model, len(model)) if isinstance(model, list) else Classes([], model)
    found = match(categories, classes, Settings(Path("coco.json" if isinstance(names, dict) else "."), match=rule))
    return found, {categories[category].name: index for index, category in found.category_of.items()}


@pytest.mark.parametrize(
    ("names", "model", "given", "rule", "classes"),
    [
        (["cat", "dog"], ["dog", "cat"], None, "name", {"cat": 1, "dog": 0}),
        (["cat", "dog"], ["dog", "cat"], "order", "order", {"cat": 0, "dog": 1}),
        (["Sea_Lion", "cafe\u0301"], ["x", "café", "sea lion"], None, "name", {"Sea_Lion": 2, "cafe\u0301": 1}),
        (["a", "A"], ["a", "A"], None, "name", {"a": 0, "A": 1}),
        (["n01440764", "n03126707"], IMAGENET, None, "name", {"n01440764": 1, "n03126707": 3}),
        (["Tinca_tinca"], IMAGENET, None, "name", {"Tinca_tinca": 1}),
        (["cat", "yak"], ["dog", "cat"], "name", "name", {"cat": 1}),
        (["1", "2"], ["2", "1"], None, "name", {"1": 1, "2": 0}),
        (["b", "C", "a"], 3, None, "order", {"C": 0, "a": 1, "b": 2}),
        (["n1", "n2"], ["tench", "goldfish"], None, "order", {"n1": 0, "n2": 1}),
        (["01", "02", "03"], 3, None, "order", {"01": 0, "02": 1, "03": 2}),
        (["0", "1"], 2, None, "number", {"0": 0, "1": 1}),
        (["7", "281"], 1000, None, "number", {"7": 7, "281": 281}),
        (ELEVEN, 11, "number", "number", {name: int(name) for name in ELEVEN}),
        (ELEVEN, 11, "order", "order", {"0": 0, "1": 1, "10": 2} | {str(n): n + 1 for n in range(2, 10)}),
        (COCO, ["person", "motorbike", "pottedplant"], None, "name", {"person": 0, "motorcycle": 1, "potted plant": 2}),
        (COCO, ["N/A", "person", "motorcycle", "hat", "potted plant"], None, "name", {v: k for k, v in COCO.items()}),
        (COCO, ["background", "person"], None, "name", {"person": 1}),
        (COCO, None, "order", "order", {"person": 0, "motorcycle": 1, "potted plant": 2}),
        (COCO, None, "number", "number", {"person": 1, "motorcycle": 2, "potted plant": 4}),
        ({0: "cat", 1: "dog"}, None, None, "number", {"cat": 0, "dog": 1}),
        ({0: "(pets)", 1: "cat", 2: "dog"}, ["cat", "dog"], None, "name", {"cat": 0, "dog": 1}),
        ({0: "(cat)", 1: "cat"}, ["cat"], None, "name", {"cat": 0}),
    ],
)
def test_classes_are_matched_and_the_rule_is_told(names, model, given, rule, classes):
    found, by_name = matched(names, model, given)
    assert (found.rule, by_name) == (rule, classes)
    assert rule in found.findings[0]


def test_a_subset_on_either_side_is_told():
    assert (
        "1 of the model's 2 classes. An answer among the others is wrong" in matched(["a"], ["a", "b"])[0].findings[1]
    )
    assert "lacks 'motorcycle', 'potted plant'" in matched(COCO, ["person"])[0].findings[1]


@pytest.mark.parametrize(
    ("names", "model", "given", "message"),
    [
        (["cat", "dogs"], ["cat", "dog"], None, "no label for 'dogs', and the test set has nothing for 'dog'"),
        (["cat", "yak"], ["cat"], None, "no label for 'yak'; .* --match name"),
        (["crane"], IMAGENET, None, "'crane' is the label of the model's classes 2 and 3"),
        (["Cat", "cat_"], ["cat", "dog"], None, "'Cat' and 'cat_' are both the model's class 0"),
        (["cat", "dog"], 1000, None, "has 1000 classes, and there are 2 folders.* --labels$"),
        (["cat", "dog"], 3, "order", "the order of 2 folders does not tell"),
        (["cat", "dog"], None, None, "does not tell its number of classes.* --match order"),
        (["cat", "dog"], 2, "name", "no labels to match by name"),
        (["cat", "dog"], ["x", "y"], "name", "none of the folders"),
        (["cat", "dog"], 2, "number", "'cat' is not the number"),
        (ELEVEN, 11, None, "puts 10 before 2; add --match order if .* or else add --match number"),
        ([*ELEVEN[1:], "11"], 11, None, "puts 11 before 2; .* or else name the model's classes"),
        (["0", "1", "2"], 4, None, "--match number"),
        (["7", "281"], 1001, None, "--match number"),
        (["1", "01"], 5, None, "the same number"),
        (["1", "2"], 2, "number", "'2' is not the number of one of the model's classes, which go from 0 to 1"),
        (COCO, None, None, "has no labels; .*--labels coco.* --match order .* 80 .* --match number .* 91"),
        ({0: "cat", 1: "dog"}, ["x", "y", "z"], None, "no category is among the model's labels"),
        (COCO, ["person", "scooter", "potted plant"], None, "no label for 'motorcycle', and .* nothing for 'scooter'"),
    ],
)
def test_what_is_ambiguous_is_refused(names, model, given, message):
    with pytest.raises(InvalidError, match=message):
        matched(names, model, given)
