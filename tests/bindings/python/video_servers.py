"""Cameras on the loopback interface, which speak RTSP or HTTP, and can be cut off and stalled."""

import base64
import io
import itertools
import re
import socket
import struct
import threading
import time
from contextlib import suppress
from fractions import Fraction

import av
from PIL import Image

import videos

RATE = 50


def _h264_frames():
    """The units of 32 frames. Every fourth is a key frame."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = videos.WIDTH, videos.HEIGHT, "yuv420p"
    encoder.time_base, encoder.gop_size, encoder.thread_count = Fraction(1, RATE), 4, 1
    encoder.options = {"tune": "zerolatency", "crf": "10"}
    packets = [p for index in range(32) for p in encoder.encode(av.VideoFrame.from_ndarray(videos.picture_at(index)))]
    return [[unit for unit in re.split(b"\0?\0\0\1", bytes(packet)) if unit] for packet in packets]


class Server:
    """Subclasses talk to a client. While it is cut off, its port is still its own, and refuses connections."""

    scheme = "http"

    def __init__(self, login=None):
        self.requests = []
        self.sent = 0
        self.flowing = threading.Event()
        self.flowing.set()
        self._login = login and base64.b64encode(login.encode()).decode()
        self._holder = self._bound(0)
        self.port = self._holder.getsockname()[1]
        self.restore()

    def address(self, login="", path="/live"):
        return f"{self.scheme}://{login}{'@' * bool(login)}127.0.0.1:{self.port}{path}"

    def restore(self):
        listener = self._bound(self.port)
        listener.listen()
        self._sockets = [listener]
        threading.Thread(target=self._accept, args=(listener, self._sockets), daemon=True).start()

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        self.flowing.set()
        self._holder.close()

    @staticmethod
    def _bound(port):
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind(("127.0.0.1", port))
        return bound

    def _accept(self, listener, sockets):
        with listener, suppress(OSError):
            while True:
                client, _ = listener.accept()
                sockets.append(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, client.makefile("rb") as lines, suppress(OSError):
            while request := b"".join(itertools.takewhile(bytes.strip, lines)).decode():
                self.requests.append(request)
                if not self.answer(client, request, not self._login or f"Basic {self._login}" in request):
                    return

    def ticks(self):
        for index in itertools.count():
            self.flowing.wait()
            yield index
            self.sent += 1
            time.sleep(1 / RATE)


_REFUSAL = '401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"\r\n'


class RtspCamera(Server):
    """H.264 in RTP, interleaved on the connection, as in RFC 2326 and RFC 6184."""

    scheme = "rtsp"

    def answer(self, client, request, is_allowed):
        method, head, body = request.split()[0], "200 OK\r\n", ""
        if not is_allowed:
            head = _REFUSAL
        elif method == "DESCRIBE":
            head += "Content-Type: application/sdp\r\n"
            body = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
        elif method == "SETUP" and "/TCP" in request:
            head += "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
        elif method == "SETUP":
            head = "461 Unsupported Transport\r\n"
        number = re.search(r"CSeq: (\d+)", request)[1]
        client.sendall(f"RTSP/1.0 {head}CSeq: {number}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        if method == "PLAY" and is_allowed:
            self._play(client)
        return True

    def _play(self, client):
        frames, numbers = _h264_frames(), itertools.count()
        for index in self.ticks():
            units = frames[index % len(frames)]
            for place, unit in enumerate(units, 1):
                kind = 96 | 128 * (place == len(units))
                packet = struct.pack(">BBHII", 128, kind, next(numbers) % 65536, index * 90000 // RATE, 1) + unit
                client.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


class JpegCamera(Server):
    """Motion JPEG over HTTP, which has no timestamps."""

    def answer(self, client, request, is_allowed):
        if not is_allowed:
            client.sendall(f"HTTP/1.1 {_REFUSAL}Content-Length: 0\r\nConnection: close\r\n\r\n".encode())
            return False
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=part\r\n\r\n")
        for index in self.ticks():
            Image.fromarray(videos.picture_at(index)).save(file := io.BytesIO(), "JPEG", quality=95)
            head = f"--part\r\nContent-Type: image/jpeg\r\nContent-Length: {file.tell()}\r\n\r\n"
            client.sendall(head.encode() + file.getvalue() + b"\r\n")
        return False


class FileServer(Server):
    """A folder's files, or only a share of each after promising all."""

    def __init__(self, folder, share=1):
        self._folder, self._share = folder, share
        super().__init__()

    def answer(self, client, request, is_allowed):
        path = self._folder / request.split()[1].partition("?")[0].lstrip("/")
        status, body = ("200 OK", path.read_bytes()) if path.is_file() else ("404 Not Found", b"")
        head = f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        client.sendall(head.encode() + body[: round(self._share * len(body))])
        return False
