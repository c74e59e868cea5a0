"""Writing a Zarr array or an OME-Zarr image. Its metadata comes last, so no reader opens it before it is whole."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mxflow._dense.formats import attributes, ome_zarr
from mxflow._dense.image import UNNAMED, Box, Header
from mxflow._dense.location import JOURNAL, ZARR_METADATA, Location
from mxflow._elements import Array
from mxflow._errors import InvalidError
from mxflow._files import sync_folder, write_whole

_ARRAYS_OWN = re.compile(r"zarr\.json|c?[\d.]*")


@dataclass(frozen=True)
class ZarrOutput:
    """Each tile is one chunk, so that any number of processes can write at once. It can be sent to another machine.

    The library encodes in memory, since its own store does not sync.
    """

    location: Location
    header: Header

    def __setitem__(self, box: Box, values: Array, /) -> None:
        """The chunk is on the disk when this returns."""
        store: dict[str, Any] = {}
        self._array_in(store)[box] = values
        key = self._key_of(box)
        path = self._array_folder / key
        folders = [folder for folder in path.parents if folder.is_relative_to(self.location.path)]
        for folder in folders[-2::-1]:
            folder.mkdir(exist_ok=True)
        write_whole(path, [store[key].to_bytes()], is_guarded=False)
        for folder in folders[1:]:  # Whoever made them may not have lived to sync them.
            sync_folder(folder)

    def has(self, box: Box) -> bool:
        return (self._array_folder / self._key_of(box)).is_file()

    def publish(self) -> None:
        store: dict[str, Any] = {}
        self._array_in(store)
        write_whole(self._array_folder / "zarr.json", [store["zarr.json"].to_bytes()])
        if self.location.is_ome:
            store = {}
            self.location.library().create_group(store, zarr_format=3, attributes=ome_zarr.attributes_of(self.header))
            write_whole(self.location.path / "zarr.json", [store["zarr.json"].to_bytes()])

    def check_nothing_is_lost(self) -> None:
        """What lies there must be what an output would be."""
        folder = self.location.path
        try:
            node = self.location.library().open(folder, mode="r")
        except (OSError, ValueError):
            node = None
        if hasattr(node, "shape"):
            if others := [path.name for path in folder.glob("[!.]*") if not _ARRAYS_OWN.fullmatch(path.name)]:
                raise InvalidError(f"{self.location} also holds {others[0]!r}, so it is not overwritten")
            return
        is_image = node is not None and self.location.is_ome and ome_zarr.levels_in(node.attrs) == [ome_zarr.LEVEL]
        if not is_image or {path.name for path in folder.glob("[!.]*")} - {"zarr.json", ome_zarr.LEVEL}:
            raise InvalidError(f"{self.location} is not a single Zarr array, so it is not overwritten")

    def clear(self) -> None:
        """The metadata goes first, so that no reader sees an array that has lost chunks."""
        folder = self.location.path
        for holder in (folder, folder / ome_zarr.LEVEL):
            if holder == folder or (holder.is_dir() and not holder.is_symlink()):
                for name in ZARR_METADATA:
                    (holder / name).unlink(missing_ok=True)
                sync_folder(holder)
        for path in folder.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name != JOURNAL:
                path.unlink()

    @property
    def _array_folder(self) -> Path:
        return self.location.path / ome_zarr.LEVEL if self.location.is_ome else self.location.path

    def _key_of(self, box: Box) -> str:
        return "/".join(["c", *map(str, self.header.chunk_at(box))])

    def _array_in(self, store: dict[str, Any]) -> Any:
        header = self.header
        return self.location.library().create_array(
            store,
            shape=header.shape,
            dtype=header.dtype,
            chunks=header.chunk,
            fill_value=np.nan if header.dtype.kind == "f" else 0,
            zarr_format=3,
            dimension_names=[None if letter == UNNAMED else letter.lower() for letter in header.letters],
            attributes={} if self.location.is_ome else attributes.attributes_of(header),
            config={"write_empty_chunks": True},
        )
