"""Making `import onnxruntime` or `import memryx` give mxflow."""

import importlib.metadata
import importlib.util
import multiprocessing.spawn
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

_HERE = Path(__file__).parent
# The releases whose interfaces are followed.
_VERSIONS = {"onnxruntime": "1.32.0", "memryx": "2.1.0"}


def install(package: str) -> None:
    if any(isinstance(finder, _Finder) and finder.package == package for finder in sys.meta_path):
        return
    if package in sys.modules:
        warnings.warn(f"{package} is imported already, and the modules that imported it keep it", stacklevel=3)
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        del sys.modules[name]
    sys.meta_path.insert(0, _Finder(package))
    # A spawned child unpickles this data before it imports the main module.
    usual = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**usual(name), f"mxflow_{package}": _Replacing(package)}


@dataclass
class _Replacing:
    package: str

    def __reduce__(self) -> tuple[Callable[[str], None], tuple[str]]:
        return install, (self.package,)


class _Distribution(importlib.metadata.Distribution):
    def __init__(self, package: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: {_VERSIONS[package]}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return _HERE / path


class _Finder(importlib.metadata.DistributionFinder):
    def __init__(self, package: str) -> None:
        self.package = package

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self.package:
            return None
        folders = [str(_HERE / name)]
        if name == "onnxruntime":
            # Its tools, such as its quantiser, are plain Python. They stay where they are installed.
            installed = PathFinder.find_spec(name)
            tools = installed.submodule_search_locations if installed and installed.origin else None
            folders += tools or [str(_HERE / "without_tools")]
        return importlib.util.spec_from_file_location(
            name, _HERE / name / "__init__.py", submodule_search_locations=folders
        )

    def find_distributions(self, context: Any = None) -> Iterable[importlib.metadata.Distribution]:
        """Libraries ask for its version to see whether it is there, and some would install it."""
        if context is None or context.name != self.package:
            return []
        is_installed = any(importlib.metadata.MetadataPathFinder.find_distributions(context))
        return [] if is_installed else [_Distribution(self.package)]
