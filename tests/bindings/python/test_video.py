"""Video files: that each frame arrives as a player shows it, or an error says why not."""

import os
import shutil
import subprocess
import sys
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

import models
import videos
from mxflow import InvalidError, NeuralCompiler, UnsupportedError, VideoRunner
from videos import box_at, detector, number_in, picture_at

pytestmark = pytest.mark.usefixtures("folder")


def results_of(source, **options):
    return list(VideoRunner(detector(), source, **options))


def numbers_of(results):
    return [number_in(result.boxes[0]) for result in results]


def test_a_result_has_the_frame_and_what_was_found():
    results = results_of(videos.write("a.mp4"))
    assert [result.frame for result in results] == list(range(12))
    assert [result.time for result in results] == pytest.approx([index / 25 for index in range(12)])
    for index, result in enumerate(results):
        assert result.boxes.tolist() == [box_at(index)]
        assert (result.source, result.clock, result.labels) == (0, None, ["square"])
        assert (result.scores.tolist(), result.classes.tolist()) == ([0.75], [0])
        assert np.abs(result.picture.astype(int) - picture_at(index)).mean() < 3


@pytest.mark.parametrize(("threads", "streams"), [(1, 1), (2, 5), (24, 0)])
def test_files_keep_every_frame_and_their_order(threads, streams):
    counts = [40, 1, 17]
    paths = [videos.write(f"{count}.mp4", count) for count in counts]
    video = VideoRunner(detector(), paths, threads=threads, streams=streams)
    results = list(video)
    for source, count in enumerate(counts):
        assert numbers_of(r for r in results if r.source == source) == [index % 32 for index in range(count)]
    assert [(tally.frames, tally.total, tally.dropped) for tally in video.tallies] == [(n, n, 0) for n in counts]


def test_a_slow_consumer_holds_a_file_back():
    with VideoRunner(detector(), videos.write("a.mp4", 60), streams=2) as video:
        results = iter(video)
        first = next(results)
        time.sleep(0.3)
        assert video.tallies[0].frames <= 3
        assert numbers_of([first, *results]) == [index % 32 for index in range(60)]


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.mkv", "libx264", {}),
        ("a.ts", "libx264", {}),
        ("a.m2ts", "libx264", {}),
        ("a.flv", "libx264", {}),
        ("a.h264", "libx264", {}),
        ("a.mov", "libx264", {"pix_fmt": "yuv422p10le"}),
        ("a.webm", "libvpx-vp9", {}),
        ("a.avi", "mpeg4", {"max_b_frames": 2}),
        ("a.avi", "mjpeg", {"pix_fmt": "yuvj422p"}),
        ("a.avi", "rawvideo", {"pix_fmt": "bgr24"}),
        ("a.mpg", "mpeg2video", {}),
        ("a.wmv", "wmv2", {"qmax": 2}),
        ("a.mov", "png", {"pix_fmt": "rgba"}),
    ],
)
def test_formats(name, codec, settings):
    results = results_of(videos.write(name, codec=codec, **settings), output="out.mp4")
    assert numbers_of(results) == list(range(12))
    assert [result.time for result in results] == pytest.approx([index / 25 for index in range(12)], abs=1e-3)
    assert np.abs(videos.read("out.mp4")[0][3][56, 28] - results[3].picture[56, 28]).max() < 12


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.webm", "out.mov"])
def test_a_variable_rate_is_kept(name, output):
    milliseconds = [0, 10, 20, 500, 533, 540, 2000, 2001, 2100]
    results = results_of(videos.write(name, 9, milliseconds), output=output)
    assert numbers_of(results) == list(range(9))
    assert [1000 * result.time for result in results] == pytest.approx(milliseconds)
    assert [1000 * moment for moment in videos.read(output)[1]] == pytest.approx(milliseconds)


def test_a_gap_of_hours_is_kept():
    results_of(videos.write("a.mkv", 3, [0, 8 * 3600_000 + 500, 8 * 3600_000 + 540]), output="out.mp4")
    assert videos.read("out.mp4")[1] == pytest.approx([*range(0, 8 * 3600 + 1, 3600), 28800.5, 28800.54], rel=1e-9)


def test_time_goes_on_where_timestamps_start_anew(folder):
    (folder / "both.ts").write_bytes(videos.write("a.ts", 6).read_bytes() * 2)
    results = results_of("both.ts", output="out.mp4")
    assert numbers_of(results) == list(range(6)) * 2
    assert videos.read("out.mp4")[1] == pytest.approx([index / 25 for index in range(12)])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_phones_video_is_turned_upright(quarters, mirrored):
    (result,) = results_of(videos.write("a.mp4", 1, turn=(90 * quarters, mirrored)), output="out.mp4")
    upright = np.rot90(picture_at(0), quarters)[:, :: -1 if mirrored else 1]
    rows, columns = np.nonzero(upright[..., 0] > 200)
    assert result.picture.shape == upright.shape
    assert result.boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    with av.open("out.mp4") as container:
        frame = next(container.decode(video=0))
    assert (frame.rotation, frame.height, frame.width) == (0, *upright.shape[:2])
    assert videos.read("out.mp4")[0][0][rows.max() - 4, int(columns.mean())] == pytest.approx(videos.RED, abs=25)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_photo_is_one_frame_whatever_its_metadata(name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(picture_at(0, 161)).save(name, exif=exif, icc_profile=profile, quality=100)
    (result,) = results_of(name, output="out.mp4")
    assert np.abs(result.picture.astype(int) - np.rot90(picture_at(0, 161), -1)).mean() < 2


def test_an_odd_angle_is_refused():
    with pytest.raises(UnsupportedError, match=r"'a\.mp4': .* degrees, which is no right angle"):
        results_of(videos.write("a.mp4", turn=(30,)))


@pytest.mark.parametrize(
    ("quarters", "shape", "box"), [(0, (96, 320), [8, 40, 56, 72]), (1, (320, 96), [40, 264, 72, 312])]
)
def test_pixels_are_made_square(quarters, shape, box):
    path = videos.write("a.mp4", 1, sample_aspect_ratio=Fraction(2), turn=(90 * quarters,))
    (result,) = results_of(path, output="out.mp4")
    assert result.picture.shape[:2] == videos.read("out.mp4")[0][0].shape[:2] == shape
    assert result.boxes[0] == pytest.approx(box, abs=2)  # One pixel of the source.


@pytest.mark.parametrize("turn", [None, (180,)])
@pytest.mark.parametrize(("color_range", "pix_fmt"), [(1, "yuv420p"), (2, "yuv420p"), (1, "yuv444p10le")])
@pytest.mark.parametrize(("colorspace", "matrix"), [(1, "ITU709"), (6, "ITU601"), (2, "ITU601"), (9, "BT2020")])
def test_colours_follow_the_matrix_and_the_range(colorspace, matrix, color_range, pix_fmt, turn):
    green = (30, 220, 40)  # Another matrix or range puts it 10 levels off or more.
    settings = {"colorspace": colorspace, "color_range": color_range, "pix_fmt": pix_fmt}
    path = videos.write("a.mp4", [picture_at(16, background=green)], matrix=matrix, turn=turn, **settings)
    (result,) = results_of(path, output="out.mp4")
    assert result.picture[90, 4].tolist() == pytest.approx(green, abs=4)
    assert videos.read("out.mp4")[0][0][90, 4] == pytest.approx(green, abs=6)


def test_colours_that_cannot_be_converted_are_refused():
    with pytest.raises(UnsupportedError, match=r"'a\.mp4': its colours have matrix 8"):
        results_of(videos.write("a.mp4", 1, colorspace=8))


def test_high_dynamic_range_is_mapped():
    """203 nits, which is white paper, is at 58% of PQ's range."""
    paper = np.full((96, 160, 3), 148, np.uint8)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 16, "pix_fmt": "yuv420p10le"}
    (result,) = results_of(videos.write("a.mp4", [paper], matrix="BT2020", **tags), output="out.mp4")
    assert result.picture.min() > 170
    with av.open("out.mp4") as container:
        frame = next(container.decode(video=0))
    assert frame.color_trc == 1
    assert frame.to_ndarray(format="rgb24")[48, 80].tolist() == pytest.approx(result.picture[48, 80].tolist(), abs=5)


def busy_pictures(count):
    """Each frame takes about as many bytes."""
    noise = np.random.default_rng(0).integers(0, 40, (count, 96, 160, 1), np.uint8)
    return [np.minimum(picture_at(index), 215) + noise[index] for index in range(count)]


@pytest.mark.parametrize("share", [0.3, 0.8, 0.99])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"muxing": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.flv", {}),
        ("a.ts", {}),
        ("a.ts", {"codec": "libx265", "options": {"x265-params": "log-level=none:crf=10"}}),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p", "qmax": 2}),
    ],
)
def test_a_truncated_file_gives_its_whole_frames_and_then_an_error(name, settings, share):
    path = videos.write(name, busy_pictures(30), **settings)
    whole = {round(result.time, 3): result.picture for result in results_of(path)}
    os.truncate(path, int(share * path.stat().st_size) | 1)
    results = []
    with pytest.raises(InvalidError, match=f"'{name}': .*cut off"):
        results.extend(VideoRunner(detector(), path, "out.mp4", "out.jsonl"))
    assert 30 * share - 5 < len(results) < 30
    assert all(np.array_equal(result.picture, whole[round(result.time, 3)]) for result in results)
    assert len(videos.read("out.mp4")[0]) == len(videos.read_lines("out.jsonl")) == len(results)


@pytest.mark.parametrize(
    ("name", "settings"), [("a.mp4", {"muxing": {"movflags": "faststart"}}), ("a.avi", {"codec": "mpeg4", "qmax": 2})]
)
def test_a_cut_between_two_frames_is_noticed(name, settings):
    path = videos.write(name, busy_pictures(30), **settings)
    with av.open(name) as container:
        last = list(container.demux())[19]
    os.truncate(path, last.pos + last.size)
    with pytest.raises(InvalidError, match="cut off after 20 of 30 frames"):
        results_of(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv"])
def test_sound_may_outlast_the_pictures(name):
    with av.open(str(videos.write("silent.mp4"))) as silent, av.open(name, "w") as container:
        pictures = container.add_stream_from_template(silent.streams.video[0])
        sound = container.add_stream("aac", 44100)
        samples = av.AudioFrame.from_ndarray(np.zeros((2, 3 * 44100), np.float32), "fltp")
        samples.sample_rate, samples.pts = 44100, 0
        for packet in silent.demux():
            packet.stream = pictures
            container.mux([packet] if packet.size else [])
        container.mux(sound.encode(samples) + sound.encode())
    assert numbers_of(results_of(name)) == list(range(12))


def test_damage_in_the_middle_costs_only_its_frames_and_is_an_error():
    path = videos.write("a.mp4", busy_pictures(12), gop_size=1)
    with av.open("a.mp4") as container, path.open("r+b") as file:
        file.seek(list(container.demux())[5].pos)
        file.write(b"\xff" * 64)
    results = []
    with pytest.raises(InvalidError, match="1 of its frames could not be decoded"):
        results.extend(VideoRunner(detector(), path))
    assert numbers_of(results) == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]


def test_one_bad_source_leaves_the_others_running():
    bad = videos.write("bad.mkv", busy_pictures(30))
    os.truncate(bad, bad.stat().st_size // 4)
    video = VideoRunner(detector(), [bad, videos.write("good.mp4", 60)])
    with pytest.raises(InvalidError, match=r"bad\.mkv") as raised:
        video.run()
    assert [tally.error for tally in video.tallies] == [raised.value, None]
    assert video.tallies[1].frames == 60
    assert VideoRunner(detector(), bad, frames=video.tallies[0].frames).run()[0].error is None


def test_what_is_no_video_is_refused_before_any_work(folder):
    good = videos.write("good.mp4")
    (folder / "headless.mp4").write_bytes(good.read_bytes()[: good.stat().st_size // 2])
    (folder / "notes.txt").write_text("Not a video.\n" * 500)
    (folder / "empty.mp4").touch()
    for name, message in [("headless.mp4", "cut off"), ("notes.txt", "no video"), ("empty.mp4", "no video")]:
        with pytest.raises(InvalidError, match=f"'{name}': .*{message}"):
            VideoRunner(detector(), [good, name])
    with pytest.raises(InvalidError, match="is a folder"):
        VideoRunner(detector(), folder)
    with pytest.raises(FileNotFoundError, match=r"missing\.mp4"):
        VideoRunner(detector(), "missing.mp4")
    with pytest.raises(InvalidError, match="no sources"):
        VideoRunner(detector(), [])


def test_a_camera_that_is_none():
    with pytest.raises(FileNotFoundError, match="/dev/video9999"):
        VideoRunner(detector(), 9999)
    with pytest.raises(OSError, match=r"cannot be read as a camera.*/dev/null"):
        results_of("/dev/null")


@pytest.mark.parametrize("name", ["12:30 me@home.mp4", "-é 猫?a=b.mp4", "100%d.mp4", os.fsdecode(b"\xff.mp4"), "7"])
def test_a_files_name_is_never_a_protocol_or_a_pattern(name):
    shutil.copy(videos.write("a.mp4", 2), name)
    assert len(results_of(name, jsonl="out.jsonl")) == 2
    assert videos.read_lines("out.jsonl")[0]["name"] == os.fsencode(name).decode(errors="replace")


def test_a_pipe_is_read_once_and_loses_nothing(folder):
    contents = videos.write("a.ts", 30).read_bytes()
    os.mkfifo("pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=(contents,), daemon=True).start()
    assert numbers_of(results_of("pipe")) == list(range(30))


def test_changing_a_picture_disturbs_no_later_frame():
    path = videos.write("a.mov", 20, codec="qtrle", pix_fmt="rgb24")
    for index, result in enumerate(VideoRunner(detector(), path)):
        assert np.array_equal(result.picture, picture_at(index))
        result.picture[:] = 0


def test_a_classifier():
    blue = np.full((96, 160, 3), (10, 102, 204), np.uint8)
    (result,) = VideoRunner(videos.classifier(), videos.write("a.mp4", [blue]), "out.png", "out.jsonl")
    assert (result.boxes, result.labels) == (None, ["blue", "green"])
    assert videos.read_lines("out.jsonl")[0]["found"] == [
        {"class": 2, "label": "blue", "score": pytest.approx(0.8, abs=0.02)},
        {"class": 1, "label": "green", "score": pytest.approx(0.4, abs=0.02)},
    ]
    changed = (videos.read("out-000000.png")[0][0] != result.picture).any(axis=2)
    assert changed[:32, :40].all()
    assert not changed[32:].any()


def test_a_program_must_have_a_task():
    path = videos.write("a.mp4", 1)
    with pytest.raises(InvalidError, match=r"no task.*mxcc MODEL\.onnx --task detect"):
        VideoRunner(NeuralCompiler(models.dense()).run(), path)
    plain = "plain (float[2] x) => (float[2] y) { y = Relu(x) }"
    with pytest.raises(InvalidError, match="takes one picture"):
        VideoRunner(videos.program(plain, "detect"), path)
    with pytest.raises(UnsupportedError, match="'segment'"):
        VideoRunner(videos.program(plain, "segment"), path)


def test_a_programs_failure_ends_the_run():
    with pytest.raises(InvalidError, match=r"do not fit its task: boxes \[2, 4\]"):
        VideoRunner(videos.fixed_detector([0] * 8, [0]), [videos.write("a.mp4", 40)] * 2).run()


@pytest.mark.parametrize("options", [{"frames": 0}, {"timeout": 0}, {"retries": -1}, {"streams": -1}, {"preset": "x"}])
def test_bad_settings(options):
    with pytest.raises(InvalidError, match=next(iter(options))):
        VideoRunner(detector(), videos.write("a.mp4", 1), **options)


def test_frames_bounds_each_source():
    video = VideoRunner(detector(), [videos.write("a.mp4", 30), videos.write("b.mp4", 3)], frames=5)
    assert [tally.frames for tally in video.run()] == [5, 3]
    with pytest.raises(InvalidError, match="only once"):
        video.run()


def test_leaving_the_loop_finishes_the_outputs_and_ends_the_threads():
    with VideoRunner(detector(), videos.write("a.mp4", 200), "out.mp4", "out.jsonl") as video:
        for result in video:
            if result.frame == 4:
                break
    frames = video.tallies[0].frames
    assert 5 <= frames < 20
    assert len(videos.read("out.mp4")[0]) == len(videos.read_lines("out.jsonl")) == frames
    for thread in threading.enumerate():
        if thread.name == "mxflow video":
            thread.join(30)
            assert not thread.is_alive()


def test_an_iterator_that_is_never_finished_still_leaves_a_video():
    detector().write("red.dfp")
    videos.write("a.mp4", 100)
    script = "import mxflow; results = iter(mxflow.VideoRunner('red.dfp', 'a.mp4', 'out.mp4')); next(results)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
    assert videos.read("out.mp4")[0]


def test_pyav_is_needed_only_for_video():
    script = "import sys; sys.modules['av'] = sys.modules['PIL'] = None; import mxflow; mxflow.VideoRunner('a', 'b')"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'mxflow[video]'" in done.stderr.splitlines()[-1]
