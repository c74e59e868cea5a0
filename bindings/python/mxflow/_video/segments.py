"""Fetching the files of an HLS playlist. FFmpeg would check no certificate of theirs, and skip those that fail."""

import io
import re
import ssl
import tempfile
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urljoin, urlsplit

import av

_PLAYLIST = b"#EXTM3U"
_JOINT = re.compile(rb"#EXT-X-DISCONTINUITY\s")
_LINKS = re.compile(r'^(?!#)\S[^\r\n]*|(?<=URI=")[^"\r\n]*', re.MULTILINE)
_FAILURES = (OSError, HTTPException, ValueError, av.FFmpegError)
_MOST_BYTES = 1 << 28  # Of what is held whole: a playlist, or an encrypted segment.


def checks_certificates(options: Mapping[str, str]) -> bool:
    return options.get("tls_verify", "1").lower() not in ("0", "false", "no", "off")


class Segments:
    """`open` is PyAV's `io_open`. It never raises, since PyAV may print the error, and so the address."""

    def __init__(self, options: Mapping[str, str], timeout: float, *, is_local: bool) -> None:
        self.failure: str | None = None  # Why the first file failed, in words without its address.
        self.lacks_start = False
        self.has_playlist = False
        self.has_joints = False  # The playlist says that it goes on with another stream somewhere.
        self._has_begun = False
        self._timeout = timeout
        self._schemes = options.get("protocol_whitelist", "file,data" if is_local else "http,https,data").split(",")
        self._headers = _headers_in(options)
        self._passwords = request.HTTPPasswordMgrWithDefaultRealm()
        self._options = options
        self._opener: request.OpenerDirector | None = None
        self._files: list[Any] = []

    def open(self, address: str, flags: int, options: Mapping[str, str]) -> Any:
        try:
            plain = re.sub(r"^crypto[+:]", "", address)
            file = self._fetch(plain, options)
            self._files = [*(each for each in self._files if not each.closed), file]
            if not (head := file.peek(len(_PLAYLIST))):
                raise EOFError
            if head.startswith(_PLAYLIST):
                self.has_playlist = True
                playlist = _with_whole_links(file, plain)
                self.has_joints = self.has_joints or bool(_JOINT.search(playlist))
                return io.BytesIO(playlist)
            self._has_begun = True
            if plain != address:
                return _decrypted(file, options)
            return file if plain.startswith("file:") else _Download(file, self)
        except (*_FAILURES, EOFError) as error:
            self.note(error)
            return io.BytesIO()

    def note(self, error: Exception) -> None:
        self.failure = self.failure or _reason(error)
        self.lacks_start = self.lacks_start or not self._has_begun

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _fetch(self, address: str, options: Mapping[str, str]) -> Any:
        scheme, _, rest = address.partition(":")
        if scheme not in self._schemes:
            raise PermissionError(0, "its protocol is not allowed")
        if scheme == "file":
            return Path(rest).open("rb")
        self._opener = self._opener or self._new_opener()
        if scheme == "data":
            return io.BufferedReader(io.BytesIO(self._opener.open(address).read()))
        parts = urlsplit(address)
        login, _, host = parts.netloc.rpartition("@")
        if login:
            user, _, password = map(unquote, login.partition(":"))
            self._passwords.add_password(None, f"{scheme}://{host}/", user, password)
        headers = dict(self._headers)
        if end := int(options.get("end_offset", 0)):
            headers["Range"] = f"bytes={options.get('offset', 0)}-{end - 1}"
        address = quote(parts._replace(netloc=host).geturl(), safe="%/:=&?~#+!$,;'@()*[]|")
        response = self._opener.open(request.Request(address, headers=headers), timeout=self._timeout)
        if int(options.get("offset", 0)) and response.status != 206:
            response.close()
            raise OSError(0, "the server gives no ranges of bytes")
        return response

    def _new_opener(self) -> request.OpenerDirector:
        """Unlike the usual one, it follows no redirection to FTP."""
        options = self._options
        context = ssl.create_default_context(cafile=options.get("ca_file"))
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As FFmpeg, which takes a camera's plain certificate.
        if not checks_certificates(options):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if "cert_file" in options:
            context.load_cert_chain(options["cert_file"], options.get("key_file"))
        proxy = options.get("http_proxy")
        opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None),
            request.HTTPHandler(),
            request.HTTPSHandler(context=context),
            request.DataHandler(),
            request.UnknownHandler(),
            request.HTTPRedirectHandler(),
            request.HTTPCookieProcessor(),
            request.HTTPDigestAuthHandler(self._passwords),
            request.HTTPBasicAuthHandler(self._passwords),
            request.HTTPDefaultErrorHandler(),
            request.HTTPErrorProcessor(),
        ):
            opener.add_handler(handler)
        return opener


class _Download:
    """It ends early where the response fails."""

    def __init__(self, response: Any, segments: Segments) -> None:
        self._response = response
        self._segments = segments
        self.close = response.close

    def read(self, size: int) -> bytes:
        try:
            data: bytes = self._response.read1(size)
            if not data and getattr(self._response, "length", None):
                raise EOFError
        except (*_FAILURES, EOFError) as error:
            self._segments.note(error)
            self.close()
            return b""
        return data


def _headers_in(options: Mapping[str, str]) -> dict[str, str]:
    headers = {"User-Agent": options.get("user_agent", "mxflow")}
    if "referer" in options:
        headers["Referer"] = options["referer"]
    for line in options.get("headers", "").splitlines():
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip()] = value.strip()
    return headers


def _whole(file: Any) -> bytes:
    with file:
        data: bytes = file.read(_MOST_BYTES)
        if len(data) == _MOST_BYTES:
            raise OSError(0, "it is too large")
        if getattr(file, "length", None):
            raise EOFError
    return data


def _with_whole_links(playlist: Any, address: str) -> bytes:
    """FFmpeg does not learn of a redirection, and would look for the segments beside the first address."""
    text = _whole(playlist).decode(errors="surrogateescape")
    if address.startswith("http"):
        text = _LINKS.sub(lambda link: urljoin(playlist.url, link[0]), text)
    return text.encode(errors="surrogateescape")


def _decrypted(file: Any, options: Mapping[str, str]) -> io.BytesIO:
    with tempfile.NamedTemporaryFile() as copy:
        copy.write(_whole(file))
        copy.flush()
        cipher = {"key": options.get("key", ""), "iv": options.get("iv", ""), "raw_packet_size": "65536"}
        with av.open(f"crypto:file:{copy.name}", format="data", container_options=cipher) as plain:
            return io.BytesIO(b"".join(map(bytes, plain.demux())))


def _reason(error: BaseException) -> str:
    if isinstance(error, HTTPError):
        return f"the server answers {error.code}"
    if isinstance(error, URLError) and isinstance(error.reason, BaseException):
        return _reason(error.reason)
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its certificate is not trusted; if that is the server's own, name it in SSL_CERT_FILE"
    if isinstance(error, EOFError):
        return "it is empty or cut off"
    if isinstance(error, TimeoutError):
        return "it timed out"
    return getattr(error, "strerror", None) or "it cannot be read"
