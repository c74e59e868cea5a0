"""What mxvideo draws and writes, and what it refuses to replace."""

import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import commands
import models
import videos
from mxflow import InvalidError, NeuralCompiler, VideoRunner
from mxflow._video.drawing import colour_of
from videos import GREY, RED, box_at, detector, picture_at

OUTLINE = [255 * level for level in colour_of(0)]


@pytest.fixture(autouse=True)
def files(folder):
    detector().write("red.dfp")
    videos.write("a.mp4")


def mxvideo(*arguments, status=0):
    return commands.run("mxvideo", "red.dfp", *arguments, status=status)


def test_a_video_and_lines_for_each_source():
    videos.write("b.mkv", 5)
    done = mxvideo("a.mp4", "-o", "out.mp4", "b.mkv", "--jsonl=out.jsonl")
    assert done.stdout == ""
    assert "a.mp4: 12 frames\nmxvideo: b.mkv: 5 frames\n" in done.stderr
    lines = videos.read_lines("out.jsonl")
    assert [line for line in lines if line["source"] == 1] == [
        {"source": 1, "name": "b.mkv", "frame": index, "time": index / 25, "width": 160, "height": 96}
        | {"found": [{"class": 0, "label": "square", "score": 0.75, "box": box_at(index)}]}
        for index in range(5)
    ]
    assert (len(lines), len(videos.read("out-1.mp4")[0])) == (17, 5)
    pictures, _ = videos.read("out-0.mp4")
    assert len(pictures) == 12
    for index, picture in enumerate(pictures):
        left, _, _, bottom = box_at(index)
        assert picture[bottom - 1, left + 12] == pytest.approx(OUTLINE, abs=40)
        assert picture[bottom - 16, left + 12] == pytest.approx(RED, abs=12)
        assert picture[bottom + 12, left + 12] == pytest.approx(GREY, abs=8)
    with av.open("out-0.mp4") as container:
        assert (container.duration, container.streams.video[0].average_rate) == (480000, 25)


@pytest.mark.parametrize("flags", [[], ["--jsonl", "-"], ["--jsonl", "/dev/stdout"]])
def test_lines_on_standard_output_add_to_what_is_there(flags):
    Path("log").write_text("{}\n")
    with Path("log").open("a") as log:
        subprocess.run(commands.line("mxvideo", "red.dfp", "a.mp4", "--frames", 2, *flags), stdout=log, check=True)
    assert [line.get("frame") for line in videos.read_lines("log")] == [None, 0, 1]


def test_pictures_have_exactly_the_outline_and_the_tag():
    result = list(VideoRunner(detector(), "a.mp4", "new/shot.png", frames=3))[2]
    assert sorted(path.name for path in Path("new").iterdir()) == [f"shot-00000{index}.png" for index in range(3)]
    left, top, right, bottom = box_at(2)
    expected = result.picture.copy()
    expected[top:bottom, left:right] = np.rint(OUTLINE)
    expected[top + 2 : bottom - 2, left + 2 : right - 2] = result.picture[top + 2 : bottom - 2, left + 2 : right - 2]
    picture = np.asarray(Image.open("new/shot-000002.png"))
    assert np.array_equal(picture[top:], expected[top:])
    assert picture[top - 16 : top, left : left + 40, 1].min() < 60  # Letters.
    VideoRunner(detector(), ["a.mp4", "a.mp4"], "shot.JPG", frames=1).run()
    assert Image.open("shot-1-000000.JPG").format == "JPEG"


@pytest.mark.parametrize(("width", "height"), [(161, 97), (160, 95), (1, 1), (3, 200)])
def test_odd_sizes_gain_a_pixel(width, height):
    videos.write("odd.mkv", [picture_at(0, width, height)] * 2, codec="rawvideo", pix_fmt="yuv420p")
    results = list(VideoRunner(detector(), "odd.mkv", "out.mp4"))
    assert results[1].picture.shape == (height, width, 3)
    assert videos.read("out.mp4")[0][1].shape == (height + height % 2, width + width % 2, 3)
    if width > 100:
        assert results[1].boxes[0] == pytest.approx(box_at(0), abs=1)
        assert videos.read("out.mp4")[0][1][-1, -1] == pytest.approx(GREY, abs=6)


def test_a_size_that_changes_is_fitted_into_the_first():
    tall = videos.write("tall.ts", [picture_at(4, 96, 192)] * 3).read_bytes()
    Path("both.ts").write_bytes(videos.write("wide.ts", 3).read_bytes() + tall)
    VideoRunner(detector(), "both.ts", "out.mp4", "out.jsonl").run()
    lines = videos.read_lines("out.jsonl")
    assert [(line["width"], line["height"]) for line in lines] == [(160, 96)] * 3 + [(96, 192)] * 3
    assert lines[-1]["found"][0]["box"] == box_at(4)
    picture = videos.read("out.mp4")[0][-1]  # The frame is halved, and starts at 56.
    assert picture[80, :50].max() < 8 > picture[80, 110:].max()
    assert picture[80, 80] == pytest.approx(GREY, abs=6)
    assert picture[35, 72] == pytest.approx(OUTLINE, abs=50)


@pytest.mark.parametrize("output", ["out.mp4", "out.png"])
def test_wild_boxes_and_classes_are_drawn_and_are_valid_json(output):
    boxes = [[-50, -50, 500, 500], [np.nan, 0, 9, 9], [-np.inf, 0, np.inf, 1e30], [90, 90, 10, 10], [160, 96, 160, 96]]
    VideoRunner(videos.fixed_detector(boxes, [0, 1, -1, 2**40, 7], ["one"]), "a.mp4", output, "out.jsonl").run()
    found = json.loads(Path("out.jsonl").read_text().splitlines()[0], parse_constant=pytest.fail)["found"]
    assert [entry["label"] for entry in found] == ["one", "1", "-1", str(2**40), "7"]
    assert found[1]["box"] == [None, 0, 9, 9]


def test_a_frame_with_nothing_in_it_has_a_line_too():
    VideoRunner(videos.fixed_detector([], []), "a.mp4", "out.mp4", "out.jsonl").run()
    assert [line["found"] for line in videos.read_lines("out.jsonl")] == [[]] * 12


def drawn(label, **options):
    program = videos.fixed_detector([4, 40, 60, 80], [0], [label])
    VideoRunner(program, "a.mp4", "out.png", "out.jsonl", frames=1, **options).run()
    assert videos.read_lines("out.jsonl")[0]["found"][0]["label"] == label
    return Image.open("out-000000.png").tobytes()


@pytest.mark.parametrize(
    "label", ["猫", "قطة", "बिल्ली", "🐈‍⬛", "a\tb\x1b[0m\r", "\u202eab", "e\u0301", " ", "long" * 9999]
)
def test_any_label_is_drawn(label):
    assert drawn(label) != drawn("square")


def test_labels_find_a_font_or_become_their_number():
    assert len({drawn("кот"), drawn("дом"), drawn("0")}) == 3
    assert drawn("\U0010fffd") == drawn("0")


def test_a_font_can_be_named():
    font = subprocess.run(["fc-match", "--format=%{file}", "serif"], capture_output=True, text=True, check=True).stdout
    assert drawn("cat", font=font) != drawn("cat")
    with pytest.raises(InvalidError, match=r"'red\.dfp' is no TrueType"):
        drawn("cat", font="red.dfp")


@pytest.mark.parametrize(
    ("sources", "output", "jsonl", "message"),
    [
        (["a.mp4"], "a.mp4", None, "overwrite the input"),
        (["a.mp4"], "link.mp4", None, "overwrite the input"),
        (["a.mp4", "b-0.mp4"], "b.mp4", None, "overwrite the input"),
        (["shot-000007.png"], "shot.png", None, "overwrite the input"),
        (["a.mp4"], None, "a.mp4", "overwrite the input"),
        (["a.mp4"], None, "red.dfp", "overwrite the input"),
        (["a.mp4"], None, "b-0.mp4", "another kind"),
        (["a.mp4"], "weights.mp4", None, "another kind"),
        (["a.mp4"], "model.mkv", None, "an ONNX model"),
        (["a.mp4"], "weights.jpg", None, "another kind"),
        (["a.mp4"], "pipe.mp4", None, "not a regular file"),
        (["a.mp4"], "out.mp4", "./out.mp4", "cannot both"),
        (["a.mp4"], "out.txt", None, "must end in"),
    ],
)
def test_nothing_of_value_is_replaced(folder, sources, output, jsonl, message):
    Path("link.mp4").symlink_to("a.mp4")
    videos.write("b-0.mp4", 1)
    Image.fromarray(picture_at(0)).save("shot-000007.png")
    for name in ("weights.mp4", "weights-000000.jpg"):
        np.linspace(0, 1, 100).tofile(name)
    Path("model.mkv").write_bytes(models.dense().SerializeToString())
    os.mkfifo("pipe.mp4")
    before = {path: path.is_file() and path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InvalidError, match=message):
        VideoRunner("red.dfp", sources, output, jsonl)
    assert {path: path.is_file() and path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.jpg"])
def test_a_second_run_replaces_the_firsts_outputs(output):
    for frames in (4, 2):
        VideoRunner("red.dfp", "a.mp4", output, "out.jsonl", frames=frames).run()
    assert len(videos.read_lines("out.jsonl")) == 2
    assert output == "out.jpg" or len(videos.read(output)[0]) == 2


@pytest.mark.parametrize("flags", [["-o", "out.mp4"], ["-o", "out.mkv"], ["--jsonl", "out.jsonl"]])
def test_a_full_disk_leaves_the_old_output(folder, flags):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    videos.write("long.mp4", 300)
    Path(flags[1]).write_text("old")
    before = set(folder.iterdir())
    line = commands.line("mxvideo", "red.dfp", "long.mp4", *flags)
    done = subprocess.run(line, capture_output=True, text=True, preexec_fn=limit, timeout=120)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, f"mxvideo: error: '{flags[1]}': File too large")
    assert "Traceback" not in done.stderr
    assert (Path(flags[1]).read_text(), set(folder.iterdir())) == ("old", before)


def start_long_run():
    """Its lines fill the pipe, so it cannot end by itself."""
    Path("long.ts").write_bytes(videos.write("a.ts", 32).read_bytes() * 100)
    line = commands.line("mxvideo", "red.dfp", "long.ts", "-o", "out.mp4", "--jsonl", "-")
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_a_video_with_a_frame_for_each_line(number):
    with start_long_run() as process:
        lines = [process.stdout.readline() for _ in range(5)]
        process.send_signal(number)
        lines += process.stdout.readlines()
        assert process.stderr.read().endswith("mxvideo: error: interrupted\n")
    assert process.returncode == 130
    assert [json.loads(line)["frame"] for line in lines] == list(range(len(lines)))
    assert len(videos.read("out.mp4")[0]) == len(lines) < 3200


def test_a_reader_that_leaves_ends_the_run_and_the_video_plays():
    with start_long_run() as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read().endswith("error: 'standard output': Broken pipe\n")
    assert videos.read("out.mp4")[0]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "SOURCE"),
        (["a.mp4", "-o", "out.gif"], 2, "must end in one of .mp4"),
        (["a.mp4", "--timeout", "0"], 2, "not above 0"),
        (["a.mp4", "--option", "fast"], 2, "KEY=VALUE"),
        (["a.mp4", "-o", "no/out.mp4"], 1, "'no/out.mp4': No such file"),
        (["a.mp4", "--jsonl", "."], 1, "Is a directory"),
        (["b.mp4"], 1, "'b.mp4': No such file"),
    ],
)
def test_errors(arguments, status, message):
    assert message in mxvideo(*arguments, status=status).stderr.splitlines()[-1]


def test_the_command_tells_how_to_compile_a_task():
    NeuralCompiler(models.dense()).run().write("red.dfp")
    assert "mxcc MODEL.onnx --task detect" in mxvideo("a.mp4", status=1).stderr
