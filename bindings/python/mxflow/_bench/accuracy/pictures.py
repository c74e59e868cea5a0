"""Finding and decoding pictures, which come out as mxrun shows them to a model."""

import hashlib
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mxflow._console import describe_error
from mxflow._elements import Array
from mxflow._errors import InvalidError
from mxflow._extras import require

# Pillow knows more, and hands some of those to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")
_ORIENTATION_TAG = 0x0112
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


class Header(NamedTuple):
    size: tuple[int, int]  # Width and height, as stored.
    orientation: int  # EXIF's, where 1 is upright.

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.size[::-1] if self.orientation >= 5 else self.size


def is_hidden(name: str) -> bool:
    """Also what archivers and file managers leave behind."""
    return name.startswith(".") or name.lower() in ("__macosx", "@eadir", "thumbs.db", "desktop.ini")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def files_under(folder: Path, above: tuple[Path, ...] = (), *, deep: bool = True) -> Iterator[Path]:
    """In order. Links are followed, unless they lead in a circle."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        found = sorted((entry.name, entry.is_dir()) for entry in entries if not is_hidden(entry.name))
    for name, is_folder in found:
        if not is_folder:
            yield folder / name
        elif deep:
            yield from files_under(folder / name, (*above, real))


def pillow() -> Any:
    library = require("PIL.Image", "accuracy", "reading a test set")
    warnings.filterwarnings("ignore", module=r"PIL\.")  # They are of metadata, and name no file.
    return library


@contextmanager
def _opened(path: Path, library: Any) -> Iterator[Any]:
    if not path.is_file():
        raise InvalidError(f"there is no file {str(path)!r}")
    try:
        with library.open(path, formats=_FORMATS) as image:
            yield image
    except library.UnidentifiedImageError:
        raise InvalidError(f"{str(path)!r} is no picture") from None
    except Exception as error:  # Pillow's decoders have no common error.
        raise InvalidError(f"the picture {str(path)!r} cannot be read: {describe_error(error)}") from None


def _orientation(image: Any) -> int:
    """Pillow itself turns a TIFF upright, and drops the tag once it has."""
    orientation = image.getexif().get(_ORIENTATION_TAG)
    return int(orientation) if orientation in _TURNS else 1


def inspect(path: Path, library: Any) -> Header:
    """Raises if `decode` would. A JPEG is read to its end, but at an eighth of its size."""
    with _opened(path, library) as image:
        size = image.size
        image.draft(None, (1, 1))
        image.load()
        if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
            raise ValueError("its samples of 32 bits have no known white")
        image.crop((0, 0, 1, 1)).convert("RGB")
        return Header(size, _orientation(image))


def decode(path: Path, library: Any, *, upright: bool) -> Array:
    """RGB bytes, laid over white by the picture's alpha."""
    with _opened(path, library) as image:
        image.load()
        if upright and (turn := _TURNS.get(_orientation(image))):
            image = image.transpose(library.Transpose[turn])
        if image.mode.startswith("I"):  # Grey of 16 bits, which `convert` would cut off at 255.
            image = library.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
        if image.has_transparency_data:
            image = library.alpha_composite(library.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image.convert("RGB"))


def count_copies(paths: Sequence[Path], folder: Path) -> int:
    """How many of the files have the same bytes as a picture in the folder, whatever their names."""
    by_size: dict[int, list[Path]] = defaultdict(list)
    for path in paths:
        by_size[path.stat().st_size].append(path)
    others = [path for path in files_under(folder) if path.is_file() and path.stat().st_size in by_size]
    digests = set(map(_digest, others))
    sizes = {path.stat().st_size for path in others}
    return sum(_digest(path) in digests for size in sizes for path in by_size[size])


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
