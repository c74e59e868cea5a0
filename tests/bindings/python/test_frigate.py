"""The detector for Frigate, against stand-ins for the classes that Frigate gives its plug-ins."""

import abc
import enum
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pydantic
import pytest

import mxflow
from models import dense, model

Layout = enum.Enum("Layout", {"nhwc": "nhwc", "nchw": "nchw"}, type=str)
Pixels = enum.Enum("Pixels", {"rgb": "rgb", "bgr": "bgr"}, type=str)
Element = enum.Enum("Element", {"int": "int", "float": "float"}, type=str)


class ModelConfig(pydantic.BaseModel):
    path: str | None = None
    input_tensor: Layout = Layout.nhwc
    input_pixel_format: Pixels = Pixels.rgb
    input_dtype: Element = Element.int


@pytest.fixture
def create(folder, monkeypatch):
    """As Frigate does, it finds the plug-in's classes as subclasses, and chooses by the type."""

    class Api(abc.ABC):
        @abc.abstractmethod
        def __init__(self, detector_config): ...

        @abc.abstractmethod
        def detect_raw(self, tensor_input): ...

    class Config(pydantic.BaseModel):
        type: str = "cpu"
        model: ModelConfig | None = None

    monkeypatch.setitem(sys.modules, "frigate.detectors.detection_api", SimpleNamespace(DetectionApi=Api))
    monkeypatch.setitem(sys.modules, "frigate.detectors.detector_config", SimpleNamespace(BaseDetectorConfig=Config))
    plugin = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "frigate_detector.py"))

    def create(device="cpu", **settings):
        (config_class,) = Config.__subclasses__()
        config = config_class(type="mxflow", device=device, model=settings)
        return {api.type_key: api for api in Api.__subclasses__()}[config.type](config)

    yield create
    plugin.clear()


def write_detector():
    """Of 30 boxes, it gives as many as the red of the picture's first pixel says."""
    graph = model("""
        detector (uint8[height, width, 3] picture) => (float[n, 4] boxes, float[n] scores, int64[n] classes)
        <int64[1] flat = {-1}, int64[1] zero = {0}> {
            bytes = Reshape(picture, flat)
            red = Gather(bytes, zero)
            count = Cast<to = 7>(red)
            boxes = Slice(all_boxes, zero, count)
            scores = Slice(all_scores, zero, count)
            classes = Slice(all_classes, zero, count)
        }""")
    constants = {
        "all_boxes": np.float32([[20, 10, 100, 50], [-4, 0, 300, 25], *[[0, 0, 2, 1]] * 28]),
        "all_scores": np.linspace(0.9, 0.61, 30, dtype=np.float32),
        "all_classes": np.arange(7, 37),
    }
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    onnx.helper.set_model_props(graph, {"mxflow.task": "detect"})
    mxflow.NeuralCompiler(graph, dfp_fname="detector").run()


def detect(detector, count):
    frame = np.zeros((1, 100, 200, 3), np.uint8)
    frame[0, 0, 0, 0] = count
    detections = detector.detect_raw(tensor_input=frame)
    assert (detections.shape, detections.dtype) == ((20, 6), np.float32)
    return detections


def test_boxes_come_as_frigate_reads_them(create):
    write_detector()
    detector = create(path="detector.dfp")
    two = detect(detector, 2)
    np.testing.assert_allclose(two[:2], [[7, 0.9, 0.1, 0.1, 0.5, 0.5], [8, 0.89, 0, 0, 0.25, 1]], rtol=1e-6)
    assert not two[2:].any()
    assert not detect(detector, 0).any()
    assert detect(detector, 30)[:, 0].tolist() == list(range(7, 27))


@pytest.mark.parametrize(
    "setting", [{"input_tensor": "nchw"}, {"input_pixel_format": "bgr"}, {"input_dtype": "float"}, {"path": None}]
)
def test_a_setting_that_would_spoil_the_picture_is_refused(create, setting):
    write_detector()
    with pytest.raises(ValueError, match=next(iter(setting))):
        create(**{"path": "detector.dfp", **setting})


def test_it_needs_a_detector_and_a_device(create):
    mxflow.NeuralCompiler(dense(), dfp_fname="dense").run()
    with pytest.raises(ValueError, match="--task detect"):
        create(path="dense.dfp")
    write_detector()
    with pytest.raises(mxflow.Error, match="abacus"):
        create(device="abacus", path="detector.dfp")
