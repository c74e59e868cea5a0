"""Reading a suite. Every fault is found, with its line, before anything runs."""

import difflib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from mxflow._bench.faults import FaultsError
from mxflow._bench.names import parse_engine
from mxflow._bench.values import parse_channels, parse_fraction, parse_list, parse_precision
from mxflow._calibration import RESIZINGS, refuse_fractions
from mxflow._console import (
    parse_choice,
    parse_count,
    parse_count_or_zero,
    parse_pixel_range,
    parse_share,
    parse_sizes,
)
from mxflow._errors import InvalidError

T = TypeVar("T")

_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Item:
    """One model, with the suite's settings and its own."""

    name: str
    model: Path
    shapes: tuple[tuple[int, ...] | None, ...] = (None,)  # None is the model's own.
    batches: tuple[int | None, ...] = (None,)  # None is the shape's own, or 1.
    precisions: tuple[str, ...] = ("fp32",)
    devices: tuple[str, ...] = ("cpu",)
    pictures: Path | None = None
    calibration: Path | None = None
    max_error: float | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    pixel_range: tuple[int, int] | None = None
    bgr: bool = False
    resize: str | None = None
    warmup: int = 10
    frames: int = 100
    rounds: int = 5
    threads: tuple[int, ...] = (0,)  # 0 is all cores.
    tolerance: float | None = None


class _FaultError(Exception):
    def __init__(self, node: Node, problem: str) -> None:
        super().__init__(problem)
        self.line = node.start_mark.line + 1


def read_suite(path: Path) -> list[Item]:
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidError(f"{path}:{line}: not YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidError(f"{path}: not YAML in UTF-8 or UTF-16: {str(error).splitlines()[0]}") from None
    if root is None:
        raise InvalidError(f"{path}: the suite is empty")
    reader = _Reader(path.parent)
    items = reader.suite(root)
    if reader.faults:
        faults = sorted(reader.faults, key=lambda fault: fault.line)
        raise FaultsError(dict.fromkeys(f"{path}:{fault.line}: {fault}" for fault in faults))
    return items


class _Reader:
    """It reads scalars as text, since YAML would take 0x320 for a number and a model named "no" for false."""

    def __init__(self, folder: Path) -> None:
        self.faults: list[_FaultError] = []
        self._folder = folder
        self._settings: dict[str, Callable[[Node], Any]] = {
            "shapes": _shapes,
            "batches": lambda node: _distinct(node, parse_count),
            "precisions": lambda node: _distinct(node, parse_precision),
            "devices": lambda node: _distinct(node, parse_engine),
            "pictures": lambda node: self._path(node, Path.exists, "folder"),
            "calibration": lambda node: self._path(node, Path.is_dir, "folder"),
            "max_error": lambda node: _scalar(node, parse_fraction),
            "mean": lambda node: _joined(node, parse_channels),
            "std": lambda node: _joined(node, parse_channels),
            "pixel_range": lambda node: _joined(node, parse_pixel_range),
            "bgr": lambda node: _TRUTHS[_scalar(node, lambda text: parse_choice(text, list(_TRUTHS), "truth value"))],
            "resize": lambda node: _scalar(node, lambda text: parse_choice(text, RESIZINGS, "resizing")),
            "warmup": lambda node: _scalar(node, parse_count_or_zero),
            "frames": lambda node: _scalar(node, parse_count),
            "rounds": lambda node: _scalar(node, parse_count),
            "threads": lambda node: _distinct(node, parse_count_or_zero),
            "tolerance": lambda node: _scalar(node, parse_share),
        }

    def suite(self, root: Node) -> list[Item]:
        items: dict[str, Item] = {}
        with self._collecting():
            shared = self._read(root, self._settings | {"models": _items})
            if "models" not in shared and not self.faults:
                raise _FaultError(root, "the key 'models' is missing")
            for node in shared.pop("models", []):
                with self._collecting():
                    item = self._item(node, shared)
                    if item and items.setdefault(item.name, item) is not item:
                        raise _FaultError(node, f"two models are named {item.name!r}; give one a 'name'")
        return list(items.values())

    def _item(self, node: Node, shared: dict[str, Any]) -> Item | None:
        known = len(self.faults)
        readers = self._settings | {"model": self._model, "name": lambda name: _scalar(name, str)}
        own = {"model": self._model(node)} if isinstance(node, ScalarNode) else self._read(node, readers)
        if len(self.faults) > known:
            return None
        if "model" not in own:
            raise _FaultError(node, "the key 'model' is missing")
        item = Item(**{"name": own["model"].stem} | shared | own)
        is_bounded = item.max_error is not None and item.precisions != ("fp32",)
        if ("int8" in item.precisions or is_bounded) and not (item.calibration or item.pictures or self.faults):
            cause = "int8" if "int8" in item.precisions else "max_error"
            raise _FaultError(node, f"{cause} needs a folder of samples, as 'calibration' or 'pictures'")
        if item.pixel_range is None and not self.faults:
            try:
                refuse_fractions(item.mean, item.std, "'pixel_range: {}..{}'")
            except InvalidError as error:
                raise _FaultError(node, str(error)) from None
        return item

    def _read(self, node: Node, readers: dict[str, Callable[[Node], Any]]) -> dict[str, Any]:
        values = {}
        for name, (key, value) in _pairs(node).items():
            with self._collecting():
                if name in readers:
                    values[name] = readers[name](value)
                elif not name.startswith(("x-", ".")):  # Those hold anchors.
                    raise _FaultError(key, f"unknown key {name!r}{_advice(name, list(readers))}")
        return values

    def _model(self, node: Node) -> Path:
        return self._path(node, Path.is_file, "file")

    def _path(self, node: Node, is_there: Callable[[Path], bool], kind: str) -> Path:
        path = self._folder / _scalar(
            node, lambda text: Path(text).expanduser() if text.startswith("~/") else Path(text)
        )
        if not is_there(path):
            raise _FaultError(node, f"there is no {kind} {str(path)!r}")
        return path

    @contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except _FaultError as fault:
            self.faults.append(fault)


def _advice(name: str, keys: list[str]) -> str:
    if re.fullmatch(r"[-\d.x]+", name):
        return " (between braces, a list needs brackets)"
    if name == "name" and name not in keys:
        return " (it belongs to one of the 'models')"
    longer = [key for key in keys if name.lower().startswith(key.removesuffix("es").removesuffix("s"))]
    close = difflib.get_close_matches(name.lower(), keys, 1, 0.7) or longer
    return f" (did you mean {close[0]!r}?)" if close else ""


def _pairs(node: Node, merging: tuple[Node, ...] = ()) -> dict[str, tuple[Node, Node]]:
    if not isinstance(node, MappingNode) or node in merging:
        raise _FaultError(node, "keys with values are expected here")
    merged: dict[str, tuple[Node, Node]] = {}
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if key.tag == _MERGE:
            for source in _items(value):
                merged = _pairs(source, (*merging, node)) | merged
        elif (name := _scalar(key, str)) in own:
            raise _FaultError(key, f"the key {name!r} is given twice")
        else:
            own[name] = key, value
    return merged | own


def _scalar(node: Node, parse: Callable[[str], T]) -> T:
    if not isinstance(node, ScalarNode) or not node.value:
        raise _FaultError(
            node, "the value is missing" if isinstance(node, ScalarNode) else "a single value is expected here"
        )
    try:
        return parse(node.value)
    except ValueError as error:
        raise _FaultError(node, str(error)) from None


def _items(node: Node) -> list[Node]:
    """A lone value is a list of one."""
    if node.tag == _NULL or not node.value:
        raise _FaultError(node, "the list is empty")
    return list(node.value) if isinstance(node, SequenceNode) else [node]


def _distinct(node: Node, parse: Callable[[str], T]) -> tuple[T, ...]:
    lists = (_scalar(each, lambda text: parse_list(text, parse)) for each in _items(node))
    return tuple(dict.fromkeys(value for values in lists for value in values))


def _joined(node: Node, parse: Callable[[str], T]) -> T:
    """Reads [1, 2] as it reads 1, 2."""
    text = ",".join(_scalar(each, str) for each in _items(node))
    return _scalar(ScalarNode(node.tag, text, node.start_mark, node.end_mark), parse)


def _shapes(node: Node) -> tuple[tuple[int, ...], ...]:
    """A list of bare numbers is one shape."""
    items = _items(node)
    is_one = isinstance(node, SequenceNode) and all(
        isinstance(each, ScalarNode) and each.value.isdigit() for each in items
    )
    if isinstance(node, ScalarNode) and re.search(r"[^\d\s,\[\]]", node.value):  # 224x224, 320x320
        items = [ScalarNode(node.tag, part, node.start_mark, node.end_mark) for part in node.value.split(",")]
    return tuple(dict.fromkeys(map(_shape, [node] if is_one else items)))


def _shape(node: Node) -> tuple[int, ...]:
    if isinstance(node, SequenceNode):
        sizes = tuple(_scalar(each, parse_count) for each in _items(node))
    else:
        sizes = _scalar(node, parse_sizes)
    if len(sizes) < 2:
        raise _FaultError(node, "a shape is a height and a width, such as 320x320, or all of an input's sizes")
    return sizes
