"""A model between those attached to it, which takes and gives arrays in the shapes that the caller uses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mxflow._attachments import Attachment
from mxflow._chip_shapes import fits, from_chip, has_channels_first, is_chip_shape, to_chip
from mxflow._errors import InvalidError
from mxflow._frames import completed, split_frames, values_of
from mxflow._model import NodeArg
from mxflow._runner import Runner


@dataclass(frozen=True)
class Frame:
    values: list[Any]
    is_from_sdk_1: bool = False


@dataclass(frozen=True)
class Pipeline:
    runner: Runner
    # For inputs and for outputs. With None, each frame's shape tells whether it is SDK 1's.
    use_model_shape: Sequence[bool] | None = None
    # [H, W, C] for a model that takes [1, H, W, C] is the model's shape, and not SDK 1's.
    may_omit_batch: bool = True
    is_vendors: bool = False
    pre: Attachment | None = None
    post: Attachment | None = None

    def one_frame(self, data: Any, *, copy: bool = False) -> Frame:
        ports = self._entry.model.inputs
        values = values_of(self._entry, data)
        has_chip_shapes = len(values) == len(ports) and self._has_chip_shapes(values)
        if has_chip_shapes:
            values = [from_chip(value, port, self._takes_first) for value, port in zip(values, ports, strict=True)]
        return Frame(completed(ports, values, copy), has_chip_shapes and self.use_model_shape is None)

    def several_frames(self, data: Any) -> list[Frame]:
        return [self.one_frame(frame) for frame in split_frames(self._entry, data)]

    def run(self, frame: Frame, poll: Callable[[], None] | None = None) -> list[Any]:
        model = self.runner.model
        outputs = self.runner.run(self.pre.before(frame.values, model, poll) if self.pre else frame.values, poll)
        if self.post:
            return self.post.after(outputs, poll)
        if frame.is_from_sdk_1 or (self.use_model_shape is not None and not self.use_model_shape[1]):
            return [
                to_chip(output, port, self._gives_first, keeps_depth=not frame.is_from_sdk_1)
                for output, port in zip(outputs, model.outputs, strict=True)
            ]
        return outputs

    @cached_property
    def _entry(self) -> Runner:
        return (self.pre and self.pre.runner) or self.runner

    @cached_property
    def _takes_first(self) -> bool:
        return not (self.is_vendors and self._entry is self.runner) and has_channels_first(self._entry.model)

    @cached_property
    def _gives_first(self) -> bool:
        model = self.runner.model
        if axes := [axis.output_axis for axis in model.spatial_axes if axis.output_axis is not None]:
            return 1 not in axes
        return not self.is_vendors and has_channels_first(model)

    def _has_chip_shapes(self, values: list[Any]) -> bool:
        pairs = list(zip(values, self._entry.model.inputs, strict=True))
        if self.use_model_shape is None:
            return not all(self._has_model_shape(*pair) for pair in pairs) and all(
                isinstance(value, np.ndarray) and value.ndim > 2 and is_chip_shape(value.shape, port, self._takes_first)
                for value, port in pairs
            )
        if self.use_model_shape[0]:
            return False
        for value, port in pairs:
            if not is_chip_shape(np.shape(value), port, self._takes_first):
                raise InvalidError(
                    f"input {port.name!r} is {port.shape} in the model, so without use_model_shape it needs those "
                    f"sizes as [height, width, depth, channels], and not {list(np.shape(value))}"
                )
        return True

    def _has_model_shape(self, value: Any, port: NodeArg) -> bool:
        if not isinstance(value, np.ndarray):
            return True
        return fits(value.shape, port.shape) or (self.may_omit_batch and fits([1, *value.shape], port.shape))
