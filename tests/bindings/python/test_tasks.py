"""Programs that take a picture and give an answer, against the same steps in NumPy."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import mxflow
from models import model
from mxflow import Preprocessing, Task

HEIGHT, WIDTH, CLASSES = 64, 96, 3
CELLS = sum(HEIGHT * WIDTH // stride**2 for stride in (8, 16, 32))
PICTURE = np.random.default_rng(0).integers(0, 256, (150, 130, 3), np.uint8)
UNIT = Preprocessing(pixel_range=(0, 1))


def session_for(proto, task, provider="CPUExecutionProvider", **options):
    return mxflow.InferenceSession(mxflow.NeuralCompiler(proto, task=task, **options).run(), providers=[provider])


def reciting(outputs, last, shape=(1, 3, HEIGHT, WIDTH), element=TensorProto.FLOAT, **properties):
    """A network that gives these arrays whatever it sees. `last` has the operator that makes each."""
    nodes = [
        helper.make_node("Cast", ["x"], ["wide"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["wide"], ["mean"], keepdims=0),
        helper.make_node("Sub", ["mean", "mean"], ["zero"]),
    ]
    weights = []
    for (name, values), op in zip(outputs.items(), last, strict=True):
        stored = np.log(values) if op in ("Softmax", "Exp") else values
        weights.append(numpy_helper.from_array(stored.astype(np.float32), f"{name}.values"))
        nodes.append(helper.make_node("Add", [f"{name}.values", "zero"], [f"{name}.sum"]))
        if op == "Concat":  # Boxes, scores, and what else there is.
            parts = [f"{name}.{part}" for part in ("boxes", "logits", "scores", "more")]
            rows = [4, CLASSES, values.shape[1] - 4 - CLASSES]
            weights.append(numpy_helper.from_array(np.array(rows), f"{name}.rows"))
            nodes.append(helper.make_node("Split", [f"{name}.sum", f"{name}.rows"], [*parts[:2], parts[3]], axis=1))
            nodes.append(helper.make_node("Sigmoid", parts[1:2], parts[2:3]))
            nodes.append(helper.make_node("Concat", [parts[0], *parts[2:]], [name], axis=1))
        elif op == "TopK":  # It only shows that the network chooses.
            weights.append(numpy_helper.from_array(np.array([1]), "one"))
            nodes.append(helper.make_node("Expand", ["zero", "one"], ["zeros"]))
            nodes.append(helper.make_node("TopK", ["zeros", "one"], ["best", "place"]))
            nodes.append(helper.make_node("Add", [f"{name}.sum", "best"], [name]))
        elif op == "Exp":  # With arithmetic after it.
            nodes.append(helper.make_node("Exp", [f"{name}.sum"], [f"{name}.power"]))
            nodes.append(helper.make_node("Add", [f"{name}.power", "zero"], [name]))
        else:
            nodes.append(helper.make_node(op, [f"{name}.sum"], [name]))
    inputs = [helper.make_tensor_value_info("x", element, shape)]
    graph = helper.make_graph(nodes, "net", inputs, [*map(helper.make_empty_tensor_value_info, outputs)], weights)
    proto = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    helper.set_model_props(proto, properties)
    return proto


def proposals(count):
    """Centres, sizes and each class's score, crowded enough to overlap."""
    random = np.random.default_rng(count)
    centres = random.uniform(0.1, [WIDTH, HEIGHT], (count, 2))
    return centres, random.uniform(20, 40, (count, 2)), random.uniform(0.01, 1, (count, CLASSES)) ** 2


def corners(centres, sizes):
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def overlap(a, b):
    shared = np.prod(np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def suppressed(boxes, scores, most_overlap, least=0.25):
    kept = []
    for index, kind in sorted(zip(*np.nonzero(scores > least), strict=True), key=lambda place: -scores[place]):
        if all(kind != other or overlap(boxes[index], box) <= most_overlap for box, _, other in kept):
            kept.append((boxes[index], scores[index, kind], kind))
    return [np.array(column) for column in zip(*kept, strict=True)]


def only_best(scores):
    return np.where(scores == scores.max(1, keepdims=True), scores, 0)


# For PICTURE: what a pixel of the input is in it, and the margin before it.
STRETCH = ([130 / WIDTH, 150 / HEIGHT], [0, 0])
LETTERBOX = ([130 / 55, 150 / 64], [20, 0])
CORNER = ([150 / 64] * 2, [0, 0])
CROP = ([130 / WIDTH, 87 / HEIGHT], [0, -31 * HEIGHT / 87])


def assert_finds(session, expected, placing):
    boxes, scores, classes = session.run(None, {"picture": PICTURE})
    assert len(classes) > 3
    assert_array_equal(classes, expected[2])
    assert_allclose(scores, expected[1], 1e-5)
    steps, margins = (np.tile(pair, 2) for pair in placing)
    assert_allclose(boxes, np.clip((expected[0] - margins) * steps, 0, [130, 150] * 2), atol=1e-3)


def yolov8(more=0, **properties):
    centres, sizes, scores = proposals(CELLS)
    rows = np.hstack([centres, sizes, np.log(scores / (1 - scores)), np.full((CELLS, more), 50)])
    proto = reciting({"y": rows.T[None]}, ["Concat"], **properties)
    return proto, corners(centres, sizes), only_best(scores)


@pytest.mark.parametrize(("resize", "placing"), [(None, LETTERBOX), ("stretch", STRETCH), ("crop", CROP)])
def test_maps_boxes_back_to_the_picture(resize, placing):
    proto, boxes, scores = yolov8()
    session = session_for(proto, "detect", preprocessing=Preprocessing(resize=resize))
    assert_finds(session, suppressed(boxes, scores, 0.7), placing)


def test_passes_over_the_rows_of_poses():
    proto, boxes, scores = yolov8(more=6)
    assert_finds(session_for(proto, "detect"), suppressed(boxes, scores, 0.7), LETTERBOX)


def test_heeds_its_thresholds():
    proto, boxes, scores = yolov8()
    session = session_for(proto, Task("detect", min_score=0.5, max_overlap=0.2, max_boxes=6))
    assert_finds(session, [column[:6] for column in suppressed(boxes, scores, 0.2, 0.5)], LETTERBOX)
    nothing = session_for(proto, Task("detect", min_score=1)).run(None, {"picture": PICTURE})
    assert [output.shape for output in nothing] == [(0, 4), (0,), (0,)]


@pytest.mark.parametrize(
    ("count", "last", "placing"),
    [(3 * CELLS, "Identity", LETTERBOX), (CELLS, "Identity", LETTERBOX), (CELLS, "Exp", CORNER)],
)
def test_multiplies_by_the_objectness(count, last, placing):
    centres, sizes, scores = proposals(count)
    objectness = np.random.default_rng(1).uniform(0.1, 1, (count, 1))
    proto = reciting({"y": np.hstack([centres, sizes, objectness, scores])[None]}, [last])
    expected = suppressed(corners(centres, sizes), only_best(scores) * objectness, 0.45)
    assert_finds(session_for(proto, "detect"), expected, placing)


def test_decodes_offsets_from_the_grid():
    _, sizes, scores = proposals(CELLS)
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(HEIGHT // s) for x in range(WIDTH // s)]
    places, strides = np.hsplit(np.array(cells), [2])
    offsets = np.random.default_rng(1).uniform(0, 1, (CELLS, 2))
    rows = np.hstack([offsets, 2 + np.log(sizes / 40), np.ones((CELLS, 1)), scores])
    expected = suppressed(
        corners((places + offsets) * strides, np.exp(rows[:, 2:4]) * strides), only_best(scores), 0.45
    )
    assert_finds(session_for(reciting({"y": rows[None]}, ["Relu"]), "detect"), expected, CORNER)


def test_takes_every_class_but_the_background_from_an_ssd():
    centres, sizes, scores = proposals(50)
    scores /= scores.sum(1, keepdims=True)
    boxes = corners(centres, sizes)
    proto = reciting({"p": scores[None], "q": boxes[None] / ([WIDTH, HEIGHT] * 2)}, ["Softmax", "Identity"])
    session = session_for(proto, Task("detect", labels=["cat", "dog"]))
    assert_finds(session, suppressed(boxes, scores * [0, 1, 1], 0.45), STRETCH)
    assert session.get_modelmeta().custom_metadata_map["mxflow.labels"] == "background\ncat\ndog"


def test_reads_yolov4():
    centres, sizes, scores = proposals(50)
    boxes = corners(centres, sizes)
    proto = reciting({"q": boxes[None, :, None] / ([WIDTH, HEIGHT] * 2), "p": scores[None]}, ["Identity"] * 2)
    assert_finds(session_for(proto, "detect"), suppressed(boxes, only_best(scores), 0.45), STRETCH)


def test_only_filters_and_sorts_finished_boxes():
    centres, sizes, scores = proposals(CELLS)  # As many as a grid has, by chance.
    boxes, best, classes = corners(centres, sizes), scores.max(1), scores.argmax(1)
    order = [index for index in np.argsort(-best) if best[index] > 0.25]
    expected = [boxes[order], best[order], classes[order]]
    proto = reciting({"y": np.column_stack([boxes, best, classes])[None]}, ["TopK"])
    assert_finds(session_for(proto, "detect"), expected, LETTERBOX)
    outputs = {"detection_boxes:0": (boxes / ([WIDTH, HEIGHT] * 2))[None, :, [1, 0, 3, 2]]}
    outputs |= {"detection_classes:0": classes[None], "detection_scores:0": best[None]}
    proto = reciting(outputs, ["Identity"] * 3, (1, HEIGHT, WIDTH, 3), TensorProto.UINT8)
    assert_finds(session_for(proto, "detect"), expected, STRETCH)


def what_the_network_sees(shape, picture, preprocessing, element="float"):
    """It passes for a classifier that gives all of its input as probabilities."""
    text = f"""g ({element}{list(shape)} x) => (float[1, n] y) <float k = {{0.01}}> {{
        wide = Cast<to = 1>(x) flat = Flatten<axis = 0>(wide) small = Mul(flat, k) y = Sigmoid(small) }}"""
    session = session_for(model(text), Task("classify", top=10**6), preprocessing=preprocessing)
    scores, places = session.run(None, {"picture": picture})
    scores = scores[np.argsort(places)].astype(float)
    return (100 * np.log(scores / (1 - scores))).reshape(shape)


def test_prepares_a_picture_as_pillow_does():
    small = np.asarray(Image.fromarray(PICTURE).resize((20, 30), Image.BILINEAR), float)
    scale = {"mean": (10, 20, 30), "std": (2, 1, 4), "resize": "stretch"}
    seen = what_the_network_sees((1, 3, 30, 20), PICTURE, Preprocessing(bgr=True, **scale))
    assert_allclose(seen[0].transpose(1, 2, 0) * scale["std"] + scale["mean"], small[..., ::-1], atol=1.01)
    assert_allclose(
        what_the_network_sees((30, 20, 3), PICTURE, Preprocessing(resize="stretch"), "uint8"), small, atol=1.01
    )
    grey = what_the_network_sees((1, 1, 30, 20), PICTURE, Preprocessing(std=1, resize="stretch"), "float16")
    assert_allclose(grey[0, 0], small @ [0.299, 0.587, 0.114], atol=1.1)


def test_crops_and_letterboxes_around_the_middle():
    part = PICTURE[:4, :8]
    assert_allclose(what_the_network_sees((1, 4, 4, 3), part, Preprocessing(std=1))[0], part[:, 2:6], atol=0.01)
    boxed = what_the_network_sees((1, 7, 8, 3), part, Preprocessing(std=1, resize="letterbox"))[0]
    assert_allclose(boxed, np.pad(part, [(1, 2), (0, 0), (0, 0)], constant_values=114), atol=0.01)


@pytest.mark.parametrize(
    "ending",
    [
        "y = Identity(z)",
        "y = LogSoftmax(z)",
        "p = Softmax(z) y = Clip(p, zero)",
        "e = Exp(z) s = ReduceSum(e) y = Div(e, s)",
        "p = Softmax(z) q = Softmax(z) y = Mean(p, q)",
    ],
)
def test_gives_probabilities_however_the_network_ends(ending):
    text = f"""g (uint8[1, 2, 2, 3] x) => (float[1, 12] y) <float zero = {{0}}> {{
        w = Cast<to = 1>(x) z = Flatten(w) {ending} }}"""
    proto = model(text)
    picture = np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    scores, _ = session_for(proto, "classify").run(None, {"picture": picture})
    assert_allclose(scores, np.exp([11, 10, 9, 8, 7]) / np.exp(np.arange(12)).sum(), 1e-4)


def classifier(**properties):
    random = np.random.default_rng(0)
    proto = model("""net (float[batch, 3, h, w] x) => (float[batch, 8] y) {
        a = Conv(x, k) b = Relu(a) c = GlobalAveragePool(b) y = Flatten(c) }""")
    proto.graph.initializer.append(numpy_helper.from_array(random.normal(size=(8, 3, 3, 3)).astype(np.float32), "k"))
    helper.set_model_props(proto, {"imgsz": "[16, 16]"} | properties)
    return proto


@pytest.mark.parametrize(
    ("provider", "options", "tolerance"),
    [
        ("CPUExecutionProvider", {}, 1e-5),
        ("CPUExecutionProvider", {"precision": "fp16", "tune": True}, 1e-2),
        ("OpenCLExecutionProvider", {}, 1e-4),
        ("MxaSimExecutionProvider", {"target": "mxa"}, 0.05),
    ],
)
def test_classifies_on_every_device(provider, options, tolerance):
    picture = PICTURE[:16, :16]
    plain = mxflow.InferenceSession(classifier().SerializeToString())
    powers = np.exp(plain.run(None, {"x": picture.transpose(2, 0, 1)[None] / np.float32(255)})[0][0])
    session = session_for(classifier(), "classify", provider, preprocessing=UNIT, **options)
    scores, classes = session.run(None, {"picture": picture})
    assert (len(classes), classes[0]) == (5, powers.argmax())
    assert_allclose(scores, (powers / powers.sum())[classes], atol=tolerance)
    for shape in [(1, 1, 3), (2, 900, 3), (333, 77, 3)]:
        assert session.run(None, {"picture": np.zeros(shape, np.uint8)})[1].shape == (5,)
    with pytest.raises(mxflow.InvalidError, match="the picture is empty"):
        session.run(None, {"picture": np.zeros((0, 5, 3), np.uint8)})


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a\nb c\nd\n", ["a", "b c", "d"]),
        ("\ufeffä \r\n b\r\nc\r\n\r\n", ["ä", "b", "c"]),
        ("a\rb\rc", ["a", "b", "c"]),
        ("0  a\n2: b c\n", ["a", "1", "b c"]),
        ("30 mph\n50 mph\n70 mph", ["30 mph", "50 mph", "70 mph"]),
        ("0\n1\n2", ["0", "1", "2"]),
        ("[unknown]\nb\nc", ["[unknown]", "b", "c"]),
        ("""{2: 'it\\'s', 0: "a, b", 1: '\\xe9'}""", ["a, b", "é", "it's"]),
        (json.dumps(dict(enumerate("a😀c")), indent=1), list("a😀c")),
    ],
)
def test_reads_labels_as_they_are_written(text, labels, tmp_path):
    (tmp_path / "labels").write_bytes(text.encode())
    for proto, task in [(yolov8()[0], Task("detect", labels=tmp_path / "labels")), (yolov8(names=text)[0], "detect")]:
        assert session_for(proto, task).get_modelmeta().custom_metadata_map["mxflow.labels"].split("\n") == labels


@pytest.mark.parametrize(
    ("proto", "task", "message"),
    [
        (classifier(), "classify", "does not say how its pixels are scaled"),
        (classifier(imgsz=""), "classify", "give the height and width"),
        (classifier(), "detect", r"float32\[1,8\], are not evidently"),
        (classifier(), Task("detect", decoder="ssd"), "the decoder ssd needs"),
        (classifier(), Task("detect", decoder="yolo"), "there is no decoder 'yolo'"),
        (classifier(), Task("classify", min_score=0.5), "are for the task detect"),
        (yolov8()[0], "classify", "a list of scores"),
        (yolov8()[0], Task("detect", labels="coco"), "3 classes, but there are 80 labels"),
        (yolov8(more=1)[0], "detect", "not evidently"),
        (yolov8(task="obb")[0], "detect", "upright boxes"),
        (yolov8(names='// new\n["a",\n"b"]')[0], "detect", "line 2 starts a list"),
        (yolov8(names="a\n\nb")[0], "detect", "an empty line after label 1"),
        (yolov8(names="{0: 'a', 1: 'b")[0], "detect", "a closing quote"),
        (reciting({"p": np.ones((1, 9, 3)), "q": np.ones((1, 9, 4))}, ["Softmax", "Relu"]), "detect", "not evidently"),
    ],
)
def test_says_why_it_cannot(proto, task, message):
    with pytest.raises(mxflow.CompileError, match=message):
        mxflow.NeuralCompiler(proto, task=task).run()


def test_mxrun_shows_the_answer(tmp_path):
    def run(name, *arguments):
        command = [Path(mxflow.__file__).parent / "_native" / name, *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    (tmp_path / "photos").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(PICTURE).save(tmp_path / "photos" / name)
    onnx.save(yolov8(names="['ant', 'bee', 'cow']")[0], tmp_path / "yolo.onnx")
    assert "--decoder yolov8 --min-score 0.25 --max-overlap 0.7" in run("mxcc", "yolo.onnx", "--task=detect")
    boxes, scores, classes = mxflow.InferenceSession(tmp_path / "yolo.dfp").run(None, {"picture": PICTURE})
    best = [["ant", "bee", "cow"][classes[0]], f"{scores[0]:.3f}", *(f"{side:.0f}" for side in boxes[0])]
    assert run("mxrun", "yolo.dfp", "--input=photos/a.png", "--frames=1").splitlines()[1].split() == best
    answers = json.loads(run("mxrun", "yolo.dfp", "--input=photos", "--json"))["answers"]
    assert [answer["file"] for answer in answers] == ["a.png", "b.png"]
    assert_allclose([found["box"] for found in answers[1]["found"]], boxes)
    assert "class" not in run("mxrun", "yolo.dfp", "--frames=1")

    onnx.save(classifier(author="Ultralytics"), tmp_path / "net.onnx")
    run("mxcc", "net.onnx", "--task=classify", "--precision=int8", "--calibration=photos")
    assert len(json.loads(run("mxrun", "net.dfp", "--input=photos/a.png", "--json"))["answers"][0]["found"]) == 5
    run("mxcc", "net.onnx")
    found = json.loads(run("mxrun", "net.dfp", "--input=photos/a.png", "--json", "--output-dir=out"))["answers"][0][
        "found"
    ]
    assert [one["class"] for one in found] == np.argsort(-np.load(tmp_path / "out/output_0.npy")[0])[:5].tolist()
