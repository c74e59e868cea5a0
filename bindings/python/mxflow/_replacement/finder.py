"""Making `import onnxruntime` give mxflow."""

import importlib.metadata
import importlib.util
import multiprocessing.spawn
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_NAME = "onnxruntime"
_HERE = Path(__file__).parent
# The release whose interface the tests compare with.
_VERSION = "1.32.0"


def install() -> None:
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    if _NAME in sys.modules:
        warnings.warn("onnxruntime is imported already, and the modules that imported it keep it", stacklevel=3)
    for name in [name for name in sys.modules if name.partition(".")[0] == _NAME]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder())
    # A spawned child unpickles this data before it imports the main module.
    usual = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**usual(name), "mxflow": _Replacing()}


class _Replacing:
    def __reduce__(self) -> tuple[Callable[[], None], tuple[()]]:
        return install, ()


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {_VERSION}\n" if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return _HERE / path


class _Finder(importlib.metadata.DistributionFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != _NAME:
            return None
        # ONNX Runtime's tools, such as its quantiser, are plain Python. They stay where they are installed.
        installed = PathFinder.find_spec(_NAME)
        tools = installed.submodule_search_locations if installed and installed.origin else None
        folders = [str(_HERE / _NAME), *(tools or [str(_HERE / "without_tools")])]
        return importlib.util.spec_from_file_location(
            _NAME, _HERE / _NAME / "__init__.py", submodule_search_locations=folders
        )

    def find_distributions(self, context: Any = None) -> Iterable[importlib.metadata.Distribution]:
        """Libraries ask for its version to see whether it is there, and some would install it."""
        if context is None or context.name != _NAME:
            return []
        return [] if any(importlib.metadata.MetadataPathFinder.find_distributions(context)) else [_Distribution()]
