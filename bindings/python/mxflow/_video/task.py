"""A program that takes a picture, and gives boxes or classes."""

from collections.abc import Callable

import numpy as np

from mxflow._dfp import Dfp
from mxflow._elements import Array
from mxflow._errors import InvalidError, UnsupportedError
from mxflow._runner import Runner

_OUTPUTS = {"detect": ("boxes", "scores", "classes"), "classify": ("scores", "classes")}


def model_with_task(dfp: Dfp) -> int:
    """The first that has one."""
    for index, model in enumerate(dfp.models):
        if (task := model.metadata.custom_metadata_map.get("mxflow.task")) is None:
            continue
        if task not in _OUTPUTS:
            raise UnsupportedError(f"the program's task is {task!r}, and video takes {' or '.join(_OUTPUTS)}")
        takes_picture = [(port.dtype, len(port.shape)) for port in model.inputs] == [(np.dtype(np.uint8), 3)]
        if not takes_picture or not {port.name for port in model.outputs} >= set(_OUTPUTS[task]):
            raise InvalidError(
                f"a program to {task} takes one picture of bytes and gives {', '.join(_OUTPUTS[task])}, "
                f"but this one does not; compile it with mxcc --task {task}"
            )
        return index
    raise InvalidError(
        "the program has no task, so it gives tensors, and no boxes or classes; "
        "compile one with 'mxcc MODEL.onnx --task detect' or '--task classify'"
    )


class TaskRunner:
    """As many threads as there are streams may call it at once."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        metadata = runner.model.metadata.custom_metadata_map
        self._detects = metadata["mxflow.task"] == "detect"
        self._labels = metadata.get("mxflow.labels", "").split("\n")
        self._names = [port.name for port in runner.model.outputs]
        self.streams = runner.session.streams

    def __call__(self, picture: Array, poll: Callable[[], None]) -> tuple[Array | None, Array, Array, list[str]]:
        """The boxes, scores, classes and labels."""
        outputs = dict(zip(self._names, self._runner.run([picture], poll), strict=True))
        boxes, scores, classes = outputs["boxes"] if self._detects else None, outputs["scores"], outputs["classes"]
        if scores.ndim != 1 or classes.shape != scores.shape or (boxes is not None and boxes.shape != (len(scores), 4)):
            shapes = ", ".join(f"{name} {list(value.shape)}" for name, value in outputs.items())
            raise InvalidError(f"the program's outputs do not fit its task: {shapes}")
        return boxes, scores, classes, [self._label(int(number)) for number in classes.tolist()]

    def _label(self, number: int) -> str:
        return (self._labels[number] if 0 <= number < len(self._labels) else "") or str(number)
