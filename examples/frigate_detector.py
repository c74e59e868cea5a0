"""A detector for Frigate. Copy it into frigate/detectors/plugins/, and install mxflow beside Frigate.

mxcc yolov8n.onnx --task detect -o /config/detector.dfp

detectors:
  mxflow:
    type: mxflow
model:
  path: /config/detector.dfp
  labelmap_path: /labelmap/coco-80.txt
  width: 640
  height: 640
"""

from typing import Any, Literal

import numpy as np
from frigate.detectors.detection_api import DetectionApi
from frigate.detectors.detector_config import BaseDetectorConfig

import mxflow

MAX_DETECTIONS = 20
# The program scales and reorders a picture itself, so Frigate must not.
PICTURE_SETTINGS = {"input_tensor": "nhwc", "input_pixel_format": "rgb", "input_dtype": "int"}


class MxflowDetectorConfig(BaseDetectorConfig):  # type: ignore[misc]
    type: Literal["mxflow"]
    device: str = "auto"
    num_threads: int = 0


class MxflowDetector(DetectionApi):  # type: ignore[misc]
    type_key = "mxflow"

    def __init__(self, detector_config: MxflowDetectorConfig) -> None:
        super().__init__(detector_config)
        model = detector_config.model
        for setting, needed in PICTURE_SETTINGS.items():
            if getattr(model, setting) != needed:
                raise ValueError(f"the mxflow detector needs the model's {setting} to be {needed}")
        if not model.path:
            raise ValueError("the mxflow detector needs the model's path")
        dfp = mxflow.Dfp(model.path)
        if not dfp.models or dfp.models[0].metadata.custom_metadata_map.get("mxflow.task") != "detect":
            raise ValueError(f"{model.path} is not a detector; compile it with mxcc --task detect")
        self._accl = mxflow.SyncAccl(dfp, device=detector_config.device, threads=detector_config.num_threads)

    def detect_raw(self, tensor_input: Any) -> Any:
        """A row holds a class, a score, and the top, left, bottom and right as shares of the picture. Best first."""
        (picture,) = tensor_input
        height, width, _ = picture.shape
        boxes, scores, classes = (output[:MAX_DETECTIONS] for output in self._accl.run(picture))
        corners = np.clip(boxes[:, [1, 0, 3, 2]] / [height, width, height, width], 0, 1)
        detections = np.zeros((MAX_DETECTIONS, 6), np.float32)
        detections[: len(scores)] = np.column_stack([classes, scores, corners])
        return detections
