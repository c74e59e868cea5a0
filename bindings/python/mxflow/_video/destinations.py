"""The outputs' names, what they may replace, and the files behind them."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mxflow._errors import InvalidError
from mxflow._files import PathLike, check_may_overwrite, replacing, write_whole

# Where a kind's mark lies, and the mark.
_MP4, _MATROSKA, _JPEG = (4, b"ftyp"), (0, b"\x1a\x45\xdf\xa3"), (0, b"\xff\xd8\xff")
VIDEOS = {".mp4": _MP4, ".mov": _MP4, ".mkv": _MATROSKA, ".webm": _MATROSKA}
PICTURES = {".jpg": _JPEG, ".jpeg": _JPEG, ".png": (0, b"\x89PNG")}


def require_known_kind(path: PathLike) -> None:
    if Path(path).suffix.lower() not in VIDEOS | PICTURES:
        raise InvalidError(f"the output {os.fspath(path)!r} must end in one of {', '.join(VIDEOS | PICTURES)}")


def numbered(path: Path, number: object) -> Path:
    return path.with_name(f"{path.stem}-{number}{path.suffix}")


def check_media(path: Path, inputs: Sequence[PathLike]) -> None:
    """The tools' guard takes all data that it does not know for one kind, videos and weights alike."""
    offset, mark = (VIDEOS | PICTURES)[path.suffix.lower()]
    head = b""
    if path.exists():
        if not path.is_file():
            raise InvalidError(f"cannot write {str(path)!r}: it is not a regular file")
        with path.open("rb") as file:
            if file.read(offset + len(mark))[offset:] == mark:
                head = bytes(offset) + mark
    check_may_overwrite(path, head, inputs)


def require_folder(path: Path) -> None:
    """Before the work, as the file is made only for its first frame."""
    folder = path.resolve().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        code = errno.EACCES if folder.is_dir() else errno.ENOENT
        raise OSError(code, os.strerror(code), str(path))


@contextmanager
def writing(path: Path, grows: bool) -> Iterator[BinaryIO]:
    """Whole or not at all, unless it grows. Then it can be read meanwhile, and a killed run leaves what it had."""
    if not grows:
        with replacing(path) as file:
            yield file
        return
    write_whole(path, [], is_guarded=False)
    with path.open("r+b", buffering=0) as file:
        yield file
        os.fsync(file.fileno())


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
