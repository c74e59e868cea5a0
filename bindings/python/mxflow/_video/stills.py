"""A source's annotated frames, as numbered pictures."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from mxflow._files import PathLike, make_folders, replacing
from mxflow._video.destinations import check_media, numbered
from mxflow._video.drawing import Area, Painter
from mxflow._video.frames import Frame
from mxflow._video.results import Result


class Stills:
    def __init__(self, path: Path, inputs: Sequence[PathLike], font: PathLike | None) -> None:
        self._path = path
        self._inputs = inputs
        self._font = font
        self._painter: Painter | None = None
        check_media(self._path_of(0), inputs)

    def write(self, frame: Frame, result: Result) -> None:
        if self._painter is None:
            make_folders(self._path.parent)
        if self._painter is None or self._painter.size != (frame.width, frame.height):
            self._painter = Painter(frame.width, frame.height, None, self._font)
        picture = result.picture.copy()
        self._painter.draw(list(picture.transpose(2, 0, 1)), result, Area(0, 0, frame.width, frame.height))
        path = self._path_of(frame.index)
        check_media(path, self._inputs)
        with replacing(path) as file:
            if path.suffix.lower() == ".png":
                Image.fromarray(picture).save(file, "PNG", compress_level=1)
            else:
                Image.fromarray(picture).save(file, "JPEG", quality=90)

    def _path_of(self, index: int) -> Path:
        return numbered(self._path, f"{index:06}")
