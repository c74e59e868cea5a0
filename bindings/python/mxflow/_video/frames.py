"""Decoded frames, and their colours."""

from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter

from mxflow._elements import Array
from mxflow._errors import UnsupportedError

UNTAGGED = 2  # FFmpeg's number for a matrix that is not told.
_KNOWN_MATRICES = (0, 1, 2, 3, 4, 5, 6, 7, 9)  # The others, such as YCgCo and ICtCp, FFmpeg does not convert.
_HIGH_DYNAMIC_RANGE = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_SMOOTH = Interpolation.BILINEAR | Interpolation.ACCURATE_RND


@dataclass(frozen=True)
class Frame:
    pixels: av.VideoFrame  # Upright, in the decoder's own format.
    width: int  # With square pixels.
    height: int
    index: int
    time: float
    duration: float
    clock: float | None  # Only a live source's frames have one.

    @property
    def is_hdr(self) -> bool:
        return self.pixels.color_trc in _HIGH_DYNAMIC_RANGE


def require_known_colours(pixels: av.VideoFrame) -> None:
    if pixels.colorspace not in _KNOWN_MATRICES:
        raise UnsupportedError(f"its colours have matrix {pixels.colorspace} of H.273, which FFmpeg cannot convert")


class Converter:
    """For one thread. It keeps FFmpeg's tables, so it is quickest on frames that are alike."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def to_rgb(self, frame: Frame) -> Array:
        options: dict[str, Any] = {}
        if frame.is_hdr:
            options = {"dst_color_trc": ColorTrc.BT709, "dst_color_primaries": ColorPrimaries.BT709}
        try:
            rgb = self._reformatter.reformat(frame.pixels, frame.width, frame.height, "rgb24", threads=1, **options)
        except av.FFmpegError as error:
            form = f"{frame.pixels.format.name} at {frame.width}x{frame.height}"
            raise UnsupportedError(f"FFmpeg cannot convert {form} to RGB: {error.strerror}") from None
        # A decoder goes on to predict from its own frames.
        picture: Array = rgb.to_ndarray()
        return picture.copy() if rgb is frame.pixels else np.ascontiguousarray(picture)

    def to_planes(self, pixels: av.VideoFrame, width: int, height: int, matrix: str) -> list[Array]:
        """Y, U and V, in 4:2:0 and the limited range. Pixels that are so already are not copied."""
        is_untagged = pixels.colorspace == UNTAGGED and not pixels.format.is_rgb
        yuv = self._reformatter.reformat(
            pixels,
            width,
            height,
            "yuv420p",
            src_colorspace="ITU601" if is_untagged else None,
            dst_colorspace=matrix,
            dst_color_range="MPEG",
            interpolation=_SMOOTH,
            threads=1,
        )
        return planes_of(yuv)


def planes_of(pixels: av.VideoFrame) -> list[Array]:
    """Views of a frame with a byte for each sample."""
    return [
        np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
        for plane in pixels.planes
    ]
