"""Small videos of a red square, and programs that find it."""

import json
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np

import models
from mxflow import NeuralCompiler

WIDTH, HEIGHT = 160, 96
GREY, RED = (90, 90, 90), (230, 20, 20)


def box_at(index, top=40):
    """Its place tells the frame's number, up to 32."""
    left = 4 + 4 * (index % 32)
    return [left, top, left + 24, top + 32]


def picture_at(index, width=WIDTH, height=HEIGHT, background=GREY):
    picture = np.full((height, width, 3), background, np.uint8)
    left, top, right, bottom = box_at(index)
    picture[top:bottom, left:right] = RED
    return picture


def number_in(box):
    return round((box[0] - 4) / 4)


def write(path, pictures=12, milliseconds=None, codec="libx264", options=None, form=None, muxing=None, **settings):
    """`pictures` may be their number. `settings` are the encoder's, or its `matrix`, or the stream's `turn`."""
    pictures = [picture_at(index) for index in range(pictures)] if isinstance(pictures, int) else pictures
    with av.open(str(path), "w", form, container_options=muxing) as container:
        stream = container.add_stream(codec, 25, options or ({"crf": "10"} if codec == "libx264" else {}))
        encoder = stream.codec_context
        encoder.height, encoder.width, _ = pictures[0].shape
        encoder.thread_count = 1
        if milliseconds:
            encoder.time_base = Fraction(1, 1000)
        if turn := settings.pop("turn", None):
            stream.set_display_rotation(*turn)
        matrix = settings.pop("matrix", None)
        for name, value in settings.items():
            setattr(encoder, name, value)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture).reformat(
                format=encoder.pix_fmt, dst_colorspace=matrix, dst_color_range=encoder.color_range, threads=1
            )
            frame.pts = milliseconds[index] if milliseconds else index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


def read(path):
    """The pictures and their times."""
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(video=0))
    assert not any(frame.is_corrupt for frame in frames)
    return [frame.to_ndarray(format="rgb24").astype(int) for frame in frames], [frame.time for frame in frames]


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def program(text, task, labels=None):
    model = models.model(text)
    if task:
        model.metadata_props.add(key="mxflow.task", value=task)
    if labels:
        model.metadata_props.add(key="mxflow.labels", value="\n".join(labels))
    return NeuralCompiler(model).run()


DETECTOR_PORTS = "(uint8[h, w, 3] picture) => (float[n, 4] boxes, float[n] scores, int64[n] classes)"


@cache
def detector(label="square"):
    """One box, around all that is red."""
    text = f"""red {DETECTOR_PORTS} <float[3] redness = {{1, -0.5, -0.5}}, float least = {{105}}, int64[1] down = {{0}},
            int64[1] across = {{1}}, int64[2] row = {{1, 4}}, int64[4] ends = {{0, 0, 1, 1}}> {{
        levels = Cast<to = 1>(picture)
        red = MatMul(levels, redness)
        is_red = Greater(red, least)
        mask = Cast<to = 1>(is_red)
        columns = ReduceMax<keepdims = 0>(mask, down)
        rows = ReduceMax<keepdims = 0>(mask, across)
        left = ArgMax(columns)
        top = ArgMax(rows)
        right = ArgMax<select_last_index = 1>(columns)
        bottom = ArgMax<select_last_index = 1>(rows)
        inner = Concat<axis = 0>(left, top, right, bottom)
        sides = Add(inner, ends)
        box = Cast<to = 1>(sides)
        boxes = Reshape(box, row)
        scores = Constant<value = float[1] {{0.75}}>()
        classes = Constant<value = int64[1] {{0}}>()
    }}"""
    return program(text, "detect", [label])


def fixed_detector(boxes, classes, labels=None):
    """It finds the same in every picture."""
    model = models.model(f"fixed {DETECTOR_PORTS} {{ scores = Identity(s) boxes = Identity(b) classes = Identity(c) }}")
    values = {"b": np.array(boxes, np.float32).reshape(-1, 4), "c": np.array(classes, np.int64)}
    values["s"] = np.full(len(classes), 0.5, np.float32)
    model.graph.initializer.extend(models.numpy_helper.from_array(value, name) for name, value in values.items())
    model.metadata_props.add(key="mxflow.task", value="detect")
    model.metadata_props.add(key="mxflow.labels", value="\n".join(labels or []))
    return NeuralCompiler(model).run()


@cache
def classifier():
    """The two strongest channels."""
    text = """channels (uint8[h, w, 3] picture) => (float[2] scores, int64[2] classes)
            <int64[2] axes = {0, 1}, int64[1] two = {2}, float full = {255}> {
        levels = Cast<to = 1>(picture)
        means = ReduceMean<keepdims = 0>(levels, axes)
        shares = Div(means, full)
        scores, classes = TopK(shares, two)
    }"""
    return program(text, "classify", ["red", "green", "blue"])
