"""Live sources: dropping, stalls, reconnecting, and their passwords."""

import itertools
import re
import signal
import subprocess
import time
import traceback
from pathlib import Path

import av
import numpy as np
import pytest

import commands
import videos
from mxflow import InvalidError, VideoRunner
from mxflow._video.sources import without_secrets
from video_servers import RATE, FileServer, JpegCamera, RtspCamera
from videos import detector, number_in

pytestmark = pytest.mark.usefixtures("folder")
cameras = pytest.mark.parametrize("kind", [RtspCamera, JpegCamera])


def wait_until(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def pauses_in(caplog):
    return [float(pause) for pause in re.findall(r"trying again in ([\d.]+) s", caplog.text)]


@cameras
@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_a_stream_that_is_cut_and_restored_resumes(kind, output, caplog):
    with kind() as camera, VideoRunner(detector(), camera.address(), output, "out.jsonl") as video:
        results = iter(video)
        before = list(itertools.islice(results, 5))
        camera.cut()
        wait_until(lambda: len(pauses_in(caplog)) >= 3)
        camera.restore()
        restored = time.time()
        after = list(itertools.islice((result for result in results if result.clock > restored), 5))
    assert pauses_in(caplog)[:3] == [0.25, 0.5, 1]
    assert "Connection refused" in caplog.text
    assert (len(after), video.tallies[0].reconnections, video.tallies[0].error) == (5, 1, None)
    assert after[0].frame > before[-1].frame
    assert after[0].time > before[-1].time + 1.5  # The video shows how long it was away.
    assert all(result.boxes[0] == pytest.approx(videos.box_at(number_in(result.boxes[0])), abs=1) for result in after)
    lines = videos.read_lines("out.jsonl")
    assert videos.read(output)[1] == pytest.approx([line["time"] for line in lines], abs=1e-3)


def test_a_slow_consumer_gets_new_frames_and_the_old_are_counted():
    with RtspCamera() as camera, VideoRunner(detector(), camera.address(), jsonl="out.jsonl") as video:
        results = iter(video)
        taken = [next(results)]
        wait_until(lambda: video.tallies[0].dropped > 40)
        taken += itertools.islice(results, 8)
    assert taken[-1].frame > 40
    for result in taken:
        assert number_in(result.boxes[0]) == result.frame % 32
        assert result.time == pytest.approx(result.frame / RATE, abs=1e-3)
    lines = videos.read_lines("out.jsonl")
    assert [line["dropped"] for line in lines] == [line["frame"] - index for index, line in enumerate(lines)]
    assert 40 < lines[-1]["dropped"] <= video.tallies[0].dropped


@cameras
def test_a_stalled_stream_times_out(kind):
    with kind() as camera:
        video = VideoRunner(detector(), camera.address(), "out.mp4", timeout=3, retries=0)
        with pytest.raises(TimeoutError, match=r"/live': no video came for 3 s"):
            for _ in video:
                camera.flowing.clear()
    assert len(videos.read("out.mp4")[0]) == video.tallies[0].frames > 0


def test_a_stalled_stream_holds_back_neither_a_file_nor_the_end():
    with RtspCamera() as camera:
        camera.flowing.clear()
        video = VideoRunner(detector(), [camera.address(), videos.write("a.mp4", 20)], timeout=3600)
        for result in video:
            if result.frame == 19:
                video.stop()
    assert [(tally.frames, tally.error) for tally in video.tallies] == [(0, None), (20, None)]


def test_a_source_that_never_worked_is_tried_again_only_on_request(caplog):
    Path("out.jsonl").write_text("old")
    with RtspCamera() as camera:
        camera.cut()
        for retries, pauses in [(None, []), (2, [0.25, 0.5])]:
            with pytest.raises(ConnectionError, match=f"127.0.0.1:{camera.port}/live': Connection refused"):
                VideoRunner(detector(), camera.address(), "out.mp4", "out.jsonl", retries=retries).run()
            assert pauses_in(caplog) == pauses
    assert (Path("out.jsonl").read_text(), Path("out.mp4").exists()) == ("old", False)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.m3u8"])
def test_a_recording_on_a_server_is_a_file(folder, name):
    videos.write(name, 60, muxing={"movflags": "faststart", "hls_time": "0.5", "hls_list_size": "0"}, gop_size=10)
    numbers = []
    with FileServer(folder) as server:
        for result in VideoRunner(detector(), server.address(path=f"/{name}")):
            time.sleep(0.3 * (result.frame == 0))
            numbers.append(number_in(result.boxes[0]))
    assert numbers == [index % 32 for index in range(60)]


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_a_download_that_breaks_off_is_an_error(folder, name):
    noise = np.random.default_rng(0).integers(0, 255, (60, 96, 160, 3), np.uint8)
    videos.write(name, list(noise), muxing={"movflags": "faststart"})
    with FileServer(folder, share=0.7) as server, pytest.raises((ConnectionError, InvalidError), match=name):
        VideoRunner(detector(), server.address(path=f"/{name}")).run()


def test_a_live_playlists_frames_are_not_dropped_for_coming_together(folder):
    videos.write("a.m3u8", 30, [1000 * index for index in range(30)], muxing={"hls_flags": "omit_endlist"})
    with FileServer(folder) as server, VideoRunner(detector(), server.address(path="/a.m3u8"), frames=20) as video:
        results = list(video)
    assert results[0].clock is not None
    assert [number_in(result.boxes[0]) for result in results] == list(range(20))


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_a_killed_run_leaves_what_a_live_source_gave(output):
    detector().write("red.dfp")
    with RtspCamera() as camera:
        line = commands.line("mxvideo", "red.dfp", camera.address(), "-o", output, "--jsonl", "out.jsonl")
        with subprocess.Popen(line) as process:
            try:
                wait_until(
                    lambda: Path("out.jsonl").exists() and Path("out.jsonl").read_text().count("\n") > 2.5 * RATE
                )
            finally:
                process.kill()
    assert videos.read(output)[1][-1] > 0.9


SECRET = re.compile("hunter|tok3n|admin")


@cameras
def test_secrets_reach_the_camera_and_nothing_else(kind, folder):
    detector().write("red.dfp")
    with kind("admin:hunter/2@x") as camera:
        address = camera.address("admin:hunter%2F2%40x", "/live?key=tok3n")
        line = commands.line("mxvideo", "red.dfp", address, address, "-o", "out.mp4", "--jsonl", "out.jsonl")
        with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            try:
                wait_until(lambda: Path("out-0.mp4").exists() and Path("out-1.mp4").exists())
                camera.cut()
                said = process.stdout.readline()
            finally:
                process.send_signal(signal.SIGINT)
            said += process.stdout.read()
    assert process.returncode == 130
    assert "key=tok3n" in camera.requests[0]
    name = camera.address("***", "/live?***")
    assert f"{name}': " in said
    assert videos.read_lines("out.jsonl")[0]["name"] == name
    assert videos.read("out-1.mp4")[0]
    assert not SECRET.search(said + "".join(f"{path.name}{path.read_bytes()}" for path in folder.iterdir()))


@cameras
@pytest.mark.parametrize("to_terminal", [False, True])
def test_a_wrong_password_is_in_no_traceback_and_no_log(kind, to_terminal, caplog, capfd):
    caplog.set_level(1, "libav")
    caplog.set_level(1)
    av.logging.set_level(av.logging.TRACE)
    if to_terminal:
        av.logging.set_libav_level(av.logging.TRACE)
        av.logging.restore_default_callback()
    with kind("admin:right") as camera:
        video = VideoRunner(detector(), camera.address("admin:hunter2", "/live?key=tok3n"), retries=1)
        with pytest.raises(ConnectionError, match="401 Unauthorized") as raised:
            video.run()
    report = traceback.TracebackException.from_exception(raised.value, capture_locals=True)
    del report.stack[0]  # This test's own lines.
    assert raised.value.__context__ is None
    assert not SECRET.search("".join([*report.format(), repr(video.tallies), caplog.text, *capfd.readouterr()]))


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://camera:554/a/b.sdp", "rtsp://camera:554/a/b.sdp"),
        ("rtsp://admin:hunter2@[::1]:554/a", "rtsp://***@[::1]:554/a"),
        ("RTSP://admin:hun@ter2@camera", "RTSP://***@camera"),
        ("https://tok3n@camera/a.m3u8?key=tok3n#tok3n", "https://***@camera/a.m3u8?***"),
        ("http://camera?tok3n", "http://camera?***"),
        ("rtsp://camera/live/user=admin_password=hunter2_channel=1", "rtsp://camera/live/***"),
        ("rtsp://camera/live;tok3n", "rtsp://camera/***"),
        ("rtmp://camera/live/tok3n", "rtmp://camera/***"),
        ("rtsp://admin:12/hunter2@camera/a", "rtsp://***"),
        ("rtsp://admin:hunter#2@camera/a", "rtsp://***"),
        ("rtsp://admin:hunter2/a", "rtsp://***"),
        ("http://camera/a?key=to@k3n", "http://***"),
        ("rtsp:/admin:hunter2@camera", "***"),
        ("admin:hunter2@camera/a", "***"),
        ("camera/a?key=tok3n", "***"),
        ("clips/a.mp4", "clips/a.mp4"),
    ],
)
def test_how_addresses_are_shown(address, shown):
    assert without_secrets(address) == shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["{}", "a.mp4"], 2, "the program must be a file"),
        (["red.dfp", "a.mp4", "-o", "{}.mp4"], 2, "-o must be a file"),
        (["red.dfp", "a.mp4", "--jsonl={}"], 2, "--jsonl must be a file"),
        (["red.dfp", "a.mp4", "--frames", "{}"], 2, "not a whole number"),
        (["red.dfp", "a.mp4", "--source={}", "--option", "headers=tok3n"], 2, "unrecognized"),
        (["red.dfp", "x{}"], 1, "no kind of stream"),
        (["red.dfp", "rtsp:/admin:hunter2@127.0.0.1"], 1, "neither a file nor an address"),
        (["red.dfp", "rtsp://admin:hunter#2@127.0.0.1"], 1, "# as %23"),
    ],
)
def test_an_address_in_the_wrong_place_is_not_quoted(arguments, status, message):
    detector().write("red.dfp")
    with RtspCamera() as camera:
        address = camera.address("admin:hunter2")
        done = commands.run("mxvideo", *(text.format(address) for text in arguments), status=status)
    assert message in done.stderr
    assert not SECRET.search(done.stdout + done.stderr)


def test_options_reach_ffmpeg():
    detector().write("red.dfp")
    with RtspCamera() as camera:
        commands.run("mxvideo", "red.dfp", camera.address(), "--frames=1", "--option=user_agent=a=b")
    assert "User-Agent: a=b" in camera.requests[0]
