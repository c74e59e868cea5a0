"""What a suite has measured so far, so that an interrupted one goes on from there."""

import glob
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from mxflow._bench import machine
from mxflow._bench.accuracy.pictures import files_under, is_picture
from mxflow._bench.suite_file import Item
from mxflow._files import write_whole

T = TypeVar("T")

UNFINISHED = "unfinished.json"


def fingerprint(item: Item, shape: tuple[int, ...] | None) -> str:
    """Of all that the item's figures at that shape depend on."""
    settings = vars(item) | (vars(item.accuracy) if item.accuracy else {})
    settings |= {"shapes": shape, "batches": None, "accuracy": None}
    paths = [value for value in settings.values() if isinstance(value, Path)]
    paths += sorted(item.model.parent.glob(f"{glob.escape(item.model.name)}?*"))  # Where exporters put large weights.
    if item.accuracy and item.accuracy.task == "detect" and not item.accuracy.test_pictures:
        paths += filter(is_picture, files_under(item.accuracy.test_set.parent))
    settings = {name: value.resolve() if isinstance(value, Path) else value for name, value in settings.items()}
    digest = hashlib.sha256(ascii((settings, machine.describe(), machine.versions())).encode())
    for path in paths:
        for file in files_under(path) if path.is_dir() else [path]:
            if file.is_file() and file.name != UNFINISHED:
                digest.update(ascii((file.parts[-2:], file.stat().st_size, file.stat().st_mtime_ns)).encode())
    return digest.hexdigest()


class Unfinished:
    def __init__(self, folder: Path) -> None:
        self._file = folder / UNFINISHED
        try:
            self._values: dict[str, Any] = dict(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            self._values = {}

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def get(self, key: str, measure: Callable[[], T]) -> T:
        if key not in self._values:
            self._values[key] = measure()
            write_whole(self._file, [json.dumps(self._values).encode()])
        value: T = self._values[key]
        return value
