"""Recordings with holes, and the segments of playlists."""

import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

import videos
from mxflow import InvalidError, UnsupportedError, VideoRunner
from video_servers import FileServer, SecureFileServer
from videos import detector, number_in

pytestmark = pytest.mark.usefixtures("folder")
needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificates")

ALL = list(range(30))
X264 = {"crf": "10", "bf": "0", "sc_threshold": "0"}


def numbers_of(source, **options):
    return [number_in(result.boxes[0]) for result in VideoRunner(detector(), source, **options)]


def recording(name, milliseconds=None, options=X264, **muxing):
    """Six groups of five frames, which are a segment or a cluster each."""
    noise = np.random.default_rng(0).integers(0, 20, (30, 96, 160, 1), np.uint8)
    pictures = [videos.picture_at(index) + noise[index] for index in ALL]
    muxing = {"hls_time": "0.2", "hls_list_size": "0", "cluster_time_limit": "190", **muxing}
    return videos.write(name, pictures, milliseconds, options=options, muxing=muxing, gop_size=5)


def erase(path, first, last):
    """From one frame up to another, or to the end."""
    with av.open(str(path)) as container:
        places = [packet.pos for packet in container.demux() if packet.size]
    data = bytearray(path.read_bytes())
    start, end = places[first], places[last] if last else len(data)
    if path.suffix == ".mkv":
        start = data.rindex(b"\x1f\x43\xb6\x75", 0, start)
        end = data.rindex(b"\x1f\x43\xb6\x75", 0, end) if last else end
    data[start:end] = bytes(end - start)
    path.write_bytes(data)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.m2ts", "a.flv", "a.avi", "a.mp4"])
def test_a_hole_is_an_error_unless_the_run_ends_before_it(name):
    erase(recording(name), 10, 20)
    for frames in (None, 12):
        with pytest.raises(InvalidError, match=r"damaged|cut off"):
            numbers_of(name, frames=frames)
    assert numbers_of(name, frames=8) == ALL[:8]


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_an_erased_end_is_an_error(name):
    erase(recording(name), 20, None)
    with pytest.raises(InvalidError, match="damaged"):
        numbers_of(name)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_hole_in_a_download_is_an_error(folder, name):
    erase(recording(name), 10, 20)
    with FileServer(folder) as server, pytest.raises(InvalidError, match="damaged"):
        numbers_of(server.address(path=f"/{name}"))


@pytest.mark.parametrize("options", [X264, {"crf": "10"}])
@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.m2ts", "a.flv", "a.m3u8"])
def test_a_pause_is_no_hole(folder, name, options):
    recording(name, [40 * index + 2000 * (index >= 10) + 500 * (index >= 17) for index in ALL], options)
    assert numbers_of(name) == ALL
    with FileServer(folder) as server:
        assert numbers_of(server.address(path=f"/{name}")) == ALL


@pytest.mark.parametrize("lost", [0, 3, 5])
@pytest.mark.parametrize("is_served", [False, True])
def test_a_missing_segment_is_an_error_after_the_other_frames(folder, is_served, lost):
    recording("a.m3u8")
    Path(f"a{lost}.ts").unlink()
    results = []
    with FileServer(folder) as server:
        source = server.address(path="/a.m3u8") if is_served else "a.m3u8"
        with pytest.raises(InvalidError, match=r"missing|cut off"):
            results.extend(VideoRunner(detector(), source))
        if lost == 3:
            assert numbers_of(source, frames=15) == ALL[:15]
            with pytest.raises(InvalidError, match="404" if is_served else "No such file"):
                numbers_of(source, frames=16)
    assert [number_in(result.boxes[0]) for result in results] == [n for n in ALL if n // 5 != lost]


@pytest.mark.parametrize(
    "muxing",
    [
        {"hls_segment_type": "fmp4"},
        {"hls_flags": "single_file"},
        {"hls_enc": "1", "hls_enc_key": "0123456789abcdef", "hls_enc_key_url": "a.m3u8.key"},
    ],
)
def test_kinds_of_playlist(folder, muxing):
    recording("a.m3u8", **muxing)
    Path("all.m3u8").write_text("#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\na.m3u8\n")
    assert numbers_of("all.m3u8", options={"allowed_extensions": "ALL"}) == ALL
    with FileServer(folder) as server:
        assert numbers_of(server.address(path="/all.m3u8")) == ALL


def test_segments_follow_a_redirection_with_the_password_and_the_headers(folder):
    Path("moved").mkdir()
    recording("moved/a.m3u8")
    Path("a.m3u8").symlink_to("moved/a.m3u8")
    with FileServer(folder, login="me:a/b") as server:
        assert numbers_of(server.address("me:a%2Fb", "/a.m3u8"), options={"headers": "X-Key: 1\r\n"}) == ALL
    assert all("X-Key: 1" in request for request in server.requests)


def test_a_playlist_on_a_server_reaches_no_local_file(folder):
    path = recording("a.m3u8")
    path.write_text(re.sub(r"(?m)^a", f"file:{folder}/a", path.read_text()))
    with FileServer(folder) as server, pytest.raises(InvalidError, match="not allowed"):
        numbers_of(server.address(path="/a.m3u8"))


@needs_openssl
def test_the_certificates_of_segments_are_checked(folder, monkeypatch):
    text = recording("a.m3u8").read_text()
    with SecureFileServer(folder, "good") as good, SecureFileServer(folder, "bad") as bad, FileServer(folder) as plain:
        monkeypatch.setenv("SSL_CERT_FILE", str(good.certificate))
        Path("b.m3u8").write_text(re.sub(r"(?m)^a", bad.address(path="/a"), text))
        assert numbers_of(good.address(path="/a.m3u8")) == ALL
        for server in (good, plain):
            with pytest.raises(InvalidError, match="certificate is not trusted"):
                numbers_of(server.address(path="/b.m3u8"))
        assert not bad.requests
        assert numbers_of(good.address(path="/b.m3u8"), options={"tls_verify": "0"}) == ALL


@needs_openssl
def test_another_list_is_refused_where_its_certificates_would_go_unchecked(folder, monkeypatch):
    recording("a.ts")
    Path("a.ffconcat").write_text("ffconcat version 1.0\nfile a.ts\n")
    with SecureFileServer(folder, "good") as good, FileServer(folder) as plain:
        monkeypatch.setenv("SSL_CERT_FILE", str(good.certificate))
        with pytest.raises(UnsupportedError, match="only for HLS"):
            numbers_of(good.address(path="/a.ffconcat"))
        assert numbers_of(good.address(path="/a.ffconcat"), frames=5, options={"tls_verify": "0"})[0] == 0
        assert numbers_of(plain.address(path="/a.ffconcat"), frames=5)[0] == 0


def test_a_playlist_may_go_on_with_a_later_stream():
    recording("a.ts")
    recording("b.ts", [60_000 + 40 * index for index in ALL])
    parts = "#EXTINF:1.2,\na.ts\n#EXT-X-DISCONTINUITY\n#EXTINF:1.2,\nb.ts"
    Path("a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{parts}\n#EXT-X-ENDLIST\n")
    assert numbers_of("a.m3u8") == ALL * 2


def test_matroska_may_leave_its_sizes_open():
    assert numbers_of(recording("a.mkv", live="1")) == ALL
