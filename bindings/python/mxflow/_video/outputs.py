"""Choosing each source's output, and checking before any work that none is in the way of another file."""

import re
from collections.abc import Sequence
from pathlib import Path

from mxflow._errors import InvalidError
from mxflow._files import PathLike
from mxflow._video.destinations import VIDEOS, numbered
from mxflow._video.lettering import require_font
from mxflow._video.movie import Movie
from mxflow._video.stills import Stills


def outputs_for(
    output: PathLike | None,
    jsonl: PathLike | None,
    count: int,
    inputs: Sequence[PathLike],
    font: PathLike | None,
    preset: str,
    threads: int,
) -> list[Movie | Stills | None]:
    """One for each source."""
    if output is None:
        return [None] * count
    if font is not None:
        require_font(font)
    paths = [numbered(Path(output), index) for index in range(count)] if count > 1 else [Path(output)]
    is_video = Path(output).suffix.lower() in VIDEOS
    if jsonl is not None and any(_is_among(Path(jsonl), path, is_video) for path in paths):
        raise InvalidError(f"the JSON lines and the frames cannot both go to {str(jsonl)!r}")
    if is_video:
        return [Movie(path, inputs, font, preset, threads) for path in paths]
    for path in paths:
        for name in map(Path, inputs):
            if _is_among(name, path, is_video):
                raise InvalidError(f"the pictures {str(numbered(path, '*'))!r} would overwrite the input {str(name)!r}")
    return [Stills(path, inputs, font) for path in paths]


def _is_among(file: Path, output: Path, is_video: bool) -> bool:
    file = file.resolve()
    if is_video:
        return file == output.resolve()
    pattern = re.escape(output.stem) + r"-[0-9]{6,}" + re.escape(output.suffix)
    return file.parent == output.parent.resolve() and bool(re.fullmatch(pattern, file.name))
