"""Reading a suite. Every fault is found, with its line, before anything runs."""

import difflib
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from mxflow._bench.accuracy.settings import FOR_DETECTORS, VALUES, Settings
from mxflow._bench.faults import FaultsError
from mxflow._bench.names import is_peer, parse_engine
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
_FOR_ACCURACY = [field.name for field in fields(Settings)]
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
    accuracy: Settings | None = None

    @property
    def lineup(self) -> list[tuple[str, str]]:
        """Precisions with devices. The peers run the model as it is, so each comes once."""
        pairs = itertools.product(self.precisions, self.devices)
        return list(dict.fromkeys(("fp32" if is_peer(device) else precision, device) for precision, device in pairs))

    @property
    def needs_samples(self) -> bool:
        return "int8" in self.precisions or (self.max_error is not None and self.precisions != ("fp32",))


class _FaultError(Exception):
    def __init__(self, node: Node, problem: str) -> None:
        super().__init__(problem)
        self.line = node.start_mark.line + 1


def read_suite(path: Path) -> list[Item]:
    try:
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InvalidError(f"{path}:{line}: not YAML: {error.problem}{_unseen_cause(error)}") from None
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


def _unseen_cause(error: yaml.MarkedYAMLError) -> str:
    """Text that is copied from a page or a document may have spaces that YAML takes for letters."""
    before = (error.problem_mark.buffer or "")[: error.problem_mark.pointer + 1] if error.problem_mark else ""
    if before.endswith("\t"):
        return "; write spaces in place of tabs"
    place = before.rfind("\N{NO-BREAK SPACE}")
    return "" if place < 0 else f"; line {len(before[: place + 1].splitlines())} has a no-break space"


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
            "bgr": _truth,
            "resize": lambda node: _scalar(node, lambda text: parse_choice(text, RESIZINGS, "resizing")),
            "warmup": lambda node: _scalar(node, parse_count_or_zero),
            "frames": lambda node: _scalar(node, parse_count),
            "rounds": lambda node: _scalar(node, parse_count),
            "threads": lambda node: _distinct(node, parse_count_or_zero),
            "tolerance": lambda node: _scalar(node, parse_share),
            "test_set": lambda node: self._path(node, Path.exists, "folder or file"),
            "test_pictures": lambda node: self._path(node, Path.is_dir, "folder"),
            "labels": lambda node: Path("coco") if node.value == "coco" else self._path(node, Path.is_file, "file"),
            "skip_unreadable": _truth,
        } | {name: functools.partial(_scalar, parse=value.parse) for name, value in VALUES.items()}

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
            if (stray := shared.keys() & set(_FOR_ACCURACY)) and not (
                self.faults or any(item.accuracy for item in items.values())
            ):
                raise _FaultError(_pairs(root)[min(stray)][0], f"{min(stray)!r} needs a 'test_set'")
        return list(items.values())

    def _item(self, node: Node, shared: dict[str, Any]) -> Item | None:
        known = len(self.faults)
        readers = self._settings | {"model": self._model, "name": lambda name: _scalar(name, str)}
        own = {"model": self._model(node)} if isinstance(node, ScalarNode) else self._read(node, readers)
        if len(self.faults) > known:
            return None
        if "model" not in own:
            raise _FaultError(node, "the key 'model' is missing")
        values = {"name": own["model"].stem} | shared | own
        accuracy = self._accuracy(node, {key: values.pop(key) for key in _FOR_ACCURACY if key in values}, own)
        item = Item(**values, accuracy=accuracy)
        if accuracy and all(map(is_peer, item.devices)):
            raise _FaultError(node, "a 'test_set' is for mxflow's devices, and 'devices' has only peers")
        if item.needs_samples and not (item.calibration or item.pictures or self.faults):
            cause = "int8" if "int8" in item.precisions else "max_error"
            raise _FaultError(node, f"{cause} needs a folder of samples, as 'calibration' or 'pictures'")
        if item.pixel_range is None and not self.faults:
            try:
                refuse_fractions(item.mean, item.std, "'pixel_range: {}..{}'")
            except InvalidError as error:
                raise _FaultError(node, str(error)) from None
        return item

    def _accuracy(self, node: Node, values: dict[str, Any], own: dict[str, Any]) -> Settings | None:
        """Keys at the top of a suite reach only the models that have a use for them."""
        if "test_set" not in values:
            if (stray := values.keys() & own) and not self.faults:
                raise _FaultError(node, f"{min(stray)!r} needs a 'test_set'")
            return None
        if values["test_set"].is_dir():
            if stray := own.keys() & set(FOR_DETECTORS):
                raise _FaultError(node, f"{min(stray)!r} is for a COCO file, but the 'test_set' is a folder")
            values = {key: value for key, value in values.items() if key not in FOR_DETECTORS}
        return Settings(**values, is_in_suite=True)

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


def _truth(node: Node) -> bool:
    return _TRUTHS[_scalar(node, lambda text: parse_choice(text, list(_TRUTHS), "truth value"))]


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
