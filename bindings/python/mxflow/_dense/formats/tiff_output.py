"""Writing a TIFF file: OME's, or one that both tifffile and ImageJ understand."""

import json
import math
import os
from typing import Any, BinaryIO

import numpy as np

from mxflow._dense.formats import imagej, ome_xml
from mxflow._dense.formats.mapped import Mapped, reserve
from mxflow._dense.image import UNNAMED, Header, Target
from mxflow._dense.location import Location
from mxflow._elements import Array

_BYTES_PER_PAGE = 2048  # At most, beside its pixels.
_CLASSIC_LIMIT = 2**32 - 2**20  # A larger file is a BigTIFF, which ImageJ does not open.


def create(location: Location, file: BinaryIO, header: Header) -> Target:
    library = location.library()
    shape, letters = header.shape, header.letters
    is_big = header.nbytes + math.prod(shape[: -_page_rank(header)]) * _BYTES_PER_PAGE > _CLASSIC_LIMIT
    options: dict[str, Any] = {"dtype": header.dtype, "photometric": "minisblack", "returnoffset": True}
    if letters.endswith("YXC") and shape[-1] > 1:
        options["planarconfig"] = "contig"
    handle = library.FileHandle(file, name=location.path.name)
    with library.TiffWriter(handle, bigtiff=is_big, ome=location.is_ome) as writer:
        if location.is_ome or UNNAMED in letters or not letters.removesuffix("C").endswith("YX"):
            metadata = {} if UNNAMED in letters else {"axes": letters}
            metadata |= ome_xml.metadata_of(header) if location.is_ome else {}
            offsets = np.array(writer.write(shape=shape, metadata=metadata, **options)[0])
        else:
            offsets = _write_for_imagej(writer, header, is_big, options)
    reserve(file)
    return Mapped(file, offsets, shape, header.dtype)


def _page_rank(header: Header) -> int:
    return 3 if header.letters.endswith("YXC") else 2


def _write_for_imagej(writer: Any, header: Header, is_big: bool, options: dict[str, Any]) -> Array:
    """Returns each page's offset, or a single one if they follow each other.

    tifffile goes by the first of two descriptions, which keeps the array's shape, and ImageJ by the last. ImageJ takes
    channels to alternate, and heeds another order only if there are gaps between the pages. tifffile overlooks those
    gaps in a file that is smaller than they are.
    """
    shape, rank = header.shape, _page_rank(header)
    page_count = math.prod(shape[:-rank])
    is_tiny = header.nbytes - header.nbytes // page_count < _BYTES_PER_PAGE
    has_gaps = imagej.needs_order(header) and not is_big and not is_tiny
    text, resolution = imagej.description_of(header, is_hyperstack=has_gaps or not imagej.needs_order(header))
    options = options | {"shape": shape[-rank:] if has_gaps else shape, "resolution": resolution}
    options["resolutionunit"] = "none"
    first, _ = writer.write(description=json.dumps({"shape": shape, "axes": header.letters}), **options)
    writer.overwrite_description(text)
    if not has_gaps:
        return np.array(first)
    writer.filehandle.seek(0, os.SEEK_END)  # Past that description.
    others = [writer.write(metadata=None, **options)[0] for _ in range(page_count - 1)]
    return np.reshape([first, *others], shape[:-rank])
