"""What a source's name stands for, and how to show it without its password."""

import os
import re
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote, urlsplit

from mxflow._errors import InvalidError
from mxflow._files import PathLike

SourceLike: TypeAlias = PathLike | int

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "tcp", "udp", "rtp")
_ADDRESS = re.compile(r"\s*([a-z][a-z0-9+.-]*)://([^/?#]*)(.*)", re.IGNORECASE | re.DOTALL)
_MISTYPED_ADDRESS = re.compile(r"://|:.*@|[?&;].*=", re.DOTALL)
_HOST = re.compile(r"(\[[0-9a-zA-Z:.%]+\]|[\w.-]*)(:[0-9]{1,5})?")
_HIDDEN = "***"


@dataclass(frozen=True)
class Source:
    kind: Literal["file", "camera", "stream"]
    name: str  # Fit for any message.
    location: str = field(repr=False)  # For FFmpeg and the file system alone.
    is_regular: bool = False  # A file, and no pipe.


def is_address(text: str) -> bool:
    """Also one with a slip in it, whose password is as secret."""
    return bool(_MISTYPED_ADDRESS.search(text)) and not os.path.lexists(text)


def without_secrets(text: str) -> str:
    if not is_address(text):
        return text
    if not (found := _ADDRESS.fullmatch(text)):
        return _HIDDEN
    scheme, authority, rest = found.groups()
    user, _, host = authority.rpartition("@")
    # A password may hold a slash, and a token an at sign, so nothing tells where the host is.
    if "@" in rest or not _HOST.fullmatch(host):
        return f"{scheme}://{_HIDDEN}"
    # Some cameras take user=...&password=... as their path, and an RTMP path is a key.
    path = re.split(r"[?#]", rest)[0]
    plain = re.match(r"(/[\w.~-]*(?=/|$))*", "" if scheme.lower().startswith("rtmp") else path)
    shown = plain[0] if plain else ""
    tail = rest[len(shown) : len(shown) + 1] + _HIDDEN if shown != rest else ""
    return f"{scheme}://{f'{_HIDDEN}@' if user else ''}{host}{shown}{tail}"


def require_file_name(path: PathLike, role: str) -> None:
    if is_address(text := os.fspath(path)):
        raise InvalidError(f"{role} must be a file, and {without_secrets(text)!r} is an address")


def source_of(given: SourceLike) -> Source:
    text = str(given) if isinstance(given, int) else os.fsdecode(given)
    if text.startswith("file://"):
        text = unquote(urlsplit(text).path, errors="surrogateescape")
    if is_address(text):
        return _stream(text)
    if re.fullmatch(r"[0-9]+", text) and (isinstance(given, int) or not os.path.lexists(text)):
        text = f"/dev/video{int(text)}"
    mode = Path(text).stat().st_mode
    if not text or stat.S_ISDIR(mode):
        raise InvalidError(f"{text!r} is a folder; name the videos in it")
    return Source("camera" if stat.S_ISCHR(mode) else "file", text, str(Path(text).absolute()), stat.S_ISREG(mode))


def _stream(text: str) -> Source:
    name = without_secrets(text)
    if not (found := _ADDRESS.fullmatch(text.strip())):
        raise InvalidError(
            "a source is neither a file nor an address such as rtsp://HOST/PATH; "
            "it may hold a password, so it is not shown"
        )
    scheme, authority, rest = found.groups()
    if scheme.lower() not in _SCHEMES:
        raise InvalidError(f"{name!r} is no kind of stream that is known; there are {', '.join(_SCHEMES)}")
    if not _HOST.fullmatch(authority.rpartition("@")[2]):
        raise InvalidError(f"{name!r} has no valid host and port; in a password, write / as %2F, ? as %3F and # as %23")
    return Source("stream", name, f"{scheme.lower()}://{authority}{rest}")
