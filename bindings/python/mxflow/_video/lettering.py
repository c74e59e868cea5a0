"""Text as coverage masks, in a font that has its letters."""

import os
import subprocess
import unicodedata
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mxflow._elements import Array
from mxflow._errors import InvalidError
from mxflow._files import PathLike

_MOST_LETTERS = 48
_NO_LETTER = "\U0010ffff"  # No font has it, so it shows how a missing one looks.


def require_font(path: PathLike) -> None:
    Path(path).stat()  # Pillow would look for the name among the installed fonts.
    try:
        ImageFont.truetype(os.fspath(path), 12)
    except OSError as error:
        raise InvalidError(f"{os.fspath(path)!r} is no TrueType or OpenType font: {error}") from None


@lru_cache(maxsize=4096)
def _installed_font(letters: str) -> tuple[str, int] | None:
    """The file and the face that Fontconfig picks, where the system has it."""
    pattern = "sans:scalable=true:charset=" + " ".join(f"{ord(letter):x}" for letter in letters)
    try:
        done = subprocess.run(["fc-match", "--format=%{file}\n%{index}", pattern], capture_output=True, check=True)
        file, _, index = os.fsdecode(done.stdout).rpartition("\n")
        return file, int(index)
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def _has_letters(font: ImageFont.FreeTypeFont, text: str) -> bool:
    missing = bytes(font.getmask(_NO_LETTER))
    letters = {letter for letter in text if not unicodedata.category(letter).startswith(("Z", "M", "Cf"))}
    return all(bytes(font.getmask(letter)) != missing for letter in letters)


class Lettering:
    """For one thread. Masks have even sizes, and the same height."""

    def __init__(self, size: int, font: PathLike | None) -> None:
        self._size = size
        self._font = ImageFont.truetype(os.fspath(font), size) if font else ImageFont.load_default(size)
        self.height = 2 * round(0.7 * size)
        self.mask = lru_cache(maxsize=2048)(self._mask)

    def _mask(self, text: str, substitute: str = "") -> Array:
        """Of the substitute, if no font has the text's letters."""
        text = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") else letter for letter in text)
        if len(text := unicodedata.normalize("NFC", text)) > _MOST_LETTERS:
            text = text[: _MOST_LETTERS - 3] + "..."
        if (font := self._font_for(text)) is None:
            font, text = ImageFont.load_default(self._size), substitute
        margin = self._size // 4
        image = Image.new("L", (2 * (round(font.getlength(text)) // 2 + margin + 1), self.height))
        ImageDraw.Draw(image).text((margin, round(1.05 * self._size)), text, fill=255, font=font, anchor="ls")
        return np.asarray(image)

    def _font_for(self, text: str) -> ImageFont.FreeTypeFont | None:
        if _has_letters(self._font, text):
            return self._font
        if not (installed := _installed_font("".join(sorted(set(text))))):
            return None
        try:
            font = ImageFont.truetype(installed[0], self._size, installed[1])
        except OSError:  # A font of bitmaps comes in a few sizes only.
            return None
        return font if _has_letters(font, text) else None
