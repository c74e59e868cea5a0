"""Turning and mirroring frames as their display matrix says."""

import struct
from fractions import Fraction
from typing import TypeAlias

import av

from mxflow._errors import UnsupportedError

_Filters: TypeAlias = tuple[tuple[str, str | None], ...]  # Each with its arguments.

# By the signs of a, b, c and d, where the pixel at (x, y) is shown at (a x + c y, b x + d y).
_FILTERS: dict[tuple[int, ...], _Filters] = {
    (1, 0, 0, 1): (),
    (-1, 0, 0, 1): (("hflip", None),),
    (1, 0, 0, -1): (("vflip", None), ("copy", None)),  # vflip alone leaves rows that run backwards in memory.
    (-1, 0, 0, -1): (("vflip", None), ("hflip", None)),
    (0, 1, -1, 0): (("transpose", "clock"),),
    (0, -1, 1, 0): (("transpose", "cclock"),),
    (0, 1, 1, 0): (("transpose", "cclock_flip"),),
    (0, -1, -1, 0): (("transpose", "clock_flip"),),
}
_MOST_STRETCH = 16


def _signs_of(pixels: av.VideoFrame) -> tuple[int, ...]:
    matrix = pixels.side_data.get("DISPLAYMATRIX")
    entries = struct.unpack_from("=2i4x2i", bytes(matrix)) if matrix is not None else (0,)
    if not (largest := max(map(abs, entries))):
        return 1, 0, 0, 1
    return tuple(0 if 50 * abs(entry) < largest else entry // abs(entry) for entry in entries)


class _Chain:
    """FFmpeg's filters, each of which gives a frame for a frame."""

    def __init__(self) -> None:
        self._graph: av.filter.Graph = None
        self._graph_is_for: object = None

    def __call__(self, pixels: av.VideoFrame, filters: _Filters) -> av.VideoFrame:
        form = (
            f"video_size={pixels.width}x{pixels.height}:pix_fmt={pixels.format.name}:time_base=1/1000:"
            f"colorspace={pixels.colorspace}:range={pixels.color_range}"
        )
        if self._graph_is_for != (form, filters):
            graph = av.filter.Graph()
            graph.threads = 1
            graph.link_nodes(*(graph.add(*step) for step in (("buffer", form), *filters, ("buffersink", None))))
            graph.configure()
            self._graph, self._graph_is_for = graph, (form, filters)
        self._graph.vpush(pixels)
        return self._graph.vpull()


class Orienter:
    """For one source."""

    def __init__(self) -> None:
        self._strip = _Chain()
        self._turn = _Chain()

    def __call__(self, pixels: av.VideoFrame, pixel_aspect: Fraction | None) -> tuple[av.VideoFrame, int, int]:
        """The upright frame, and its width and height in square pixels."""
        # Once side data is looked at, PyAV 18.1 frees the name of a PNG's colour profile twice.
        pixels = self._strip(pixels, (("sidedata", "mode=delete:type=ICC_PROFILE"),))
        signs = _signs_of(pixels)
        if (filters := _FILTERS.get(signs)) is None:
            raise UnsupportedError(f"it is turned by about {pixels.rotation} degrees, which is no right angle")
        width, height = pixels.width, pixels.height
        if pixel_aspect and 1 / _MOST_STRETCH <= pixel_aspect <= _MOST_STRETCH:
            width = max(round(width * pixel_aspect), 1)
        if pixels.planes[0].line_size < 0:  # As in a bitmap that is stored from the bottom up.
            filters += (("copy", None),)
        if filters:
            pixels = self._turn(pixels, filters)
        return (pixels, width, height) if signs[0] else (pixels, height, width)
