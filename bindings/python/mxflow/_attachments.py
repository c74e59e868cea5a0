"""Joining a pre- or post-processing model to a model of a DFP, by the rules of docs/memryx.md."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

from mxflow._chip_shapes import fits, from_chip, has_channels_first, is_chip_shape, to_chip
from mxflow._compiler import open_program
from mxflow._errors import InvalidError
from mxflow._model import Model, NodeArg
from mxflow._runner import Runner

End: TypeAlias = Literal["pre", "post"]

# The producers of the _pre and _post files that mxflow writes. Those are ONNX, whatever their suffix.
PLACEHOLDER = "mxflow.placeholder"
CROPPED = "mxflow.cropped"
_HEAD_SIZE = 32


@dataclass(frozen=True)
class Host:
    """The model to which another is attached."""

    model: Model
    file_stem: str  # Of its DFP. Empty if that came as bytes.
    is_vendors: bool
    streams: int


@dataclass(frozen=True)
class Attachment:
    runner: Runner | None  # None if the DFP does its work.
    # Before the host, the output that each of the host's inputs takes. After it, the host's outputs that it takes.
    links: list[int]
    converts: bool = False  # The host has a chip's shapes at its ports.

    def before(self, values: list[Any], host: Model, poll: Callable[[], None] | None) -> list[Any]:
        if self.runner is None:
            return values
        model, outputs = self.runner.model, self.runner.run(values, poll)
        if not self.converts:
            return [outputs[link] for link in self.links]
        first = has_channels_first(model)
        return [
            from_chip(to_chip(outputs[link], model.outputs[link], first, True), port, False)
            for link, port in zip(self.links, host.inputs, strict=True)
        ]

    def after(self, outputs: list[Any], poll: Callable[[], None] | None) -> list[Any]:
        passed = [output for index, output in enumerate(outputs) if index not in self.links][::-1]
        taken = [outputs[link] for link in self.links]
        if self.runner is None:
            return passed + taken
        if self.converts:
            model = self.runner.model
            first = has_channels_first(model)
            taken = [from_chip(value, port, first) for value, port in zip(taken, model.inputs, strict=True)]
        return passed + self.runner.run(taken, poll)


def is_written_by_mxflow(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_SIZE)
    return PLACEHOLDER.encode() in head or CROPPED.encode() in head


def attach(source: Any, end: End, host: Host) -> Attachment:
    ports = host.model.inputs if end == "pre" else host.model.outputs
    label = f"the {end}-processing model"
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        label = repr(str(path))
        if not path.exists() and _is_cropped_name(path, end, host):
            _warn(f"{label} is missing and is passed over, as mxflow crops nothing from {host.model.name!r} unasked")
            return Attachment(None, list(range(len(ports))))
        if is_written_by_mxflow(path):
            source = path.read_bytes()
    program = open_program(source, target="cpu")
    runner = Runner(program, 0, "cpu", threads=host.streams, streams=host.streams)
    model = runner.model
    inner, outer = (model.outputs, model.inputs) if end == "pre" else (model.inputs, model.outputs)
    mismatch = InvalidError(
        f"{label} does not fit {host.model.name!r}: it {'gives' if end == 'pre' else 'takes'} {_spell(inner)}, "
        f"and the DFP {'takes' if end == 'pre' else 'gives'} {_spell(ports)}"
    )
    if model.metadata.producer_name == PLACEHOLDER:
        if host.is_vendors or _by_name(inner, ports) != list(range(len(ports))):
            raise InvalidError(f"{mismatch}; it is a placeholder from another compilation")
        return Attachment(None, list(range(len(ports))))
    if host.is_vendors:
        if (links := _by_chip_shape(inner, has_channels_first(model), ports, end)) is None:
            raise mismatch
        return Attachment(runner, links, converts=True)
    if (links := _by_name(ports, inner) if end == "pre" else _by_name(inner, ports)) is not None:
        return Attachment(runner, links)
    fits_in_order = len(inner) == len(ports) and all(map(_is_alike, inner, ports))
    if (links := _by_name(outer, ports)) is not None:
        if fits_in_order:
            raise InvalidError(
                f"{label} may be a part of {host.model.name!r} that the DFP holds already; if so, do not attach it, "
                f"and otherwise name its {'outputs' if end == 'pre' else 'inputs'} {_spell(ports)}"
            )
        if end == "pre" and links != list(range(len(ports))):
            raise mismatch
        _warn(f"{label} is not run: it has the ports of {host.model.name!r}, and the DFP holds the whole of that")
        return Attachment(None, links)
    # A name in common says that the order is not what is meant.
    if not fits_in_order or _is_misplaced(inner, ports):
        raise mismatch
    return Attachment(runner, list(range(len(ports))))


def _is_cropped_name(path: Path, end: End, host: Host) -> bool:
    if host.is_vendors or end in host.model.metadata.custom_metadata_map.get(CROPPED, "").split():
        return False
    prefix, _, name = path.stem.partition("_")
    number, _, name = name.partition("_")
    stems = {path.stem, name} if prefix == "model" and number.isdigit() else {path.stem}
    return any(f"{stem}_{end}" in stems for stem in (host.model.name, host.file_stem) if stem)


def _is_alike(port: NodeArg, other: NodeArg) -> bool:
    is_open = port._shape is None or other._shape is None
    return port.type == other.type and (is_open or fits(port.shape, other.shape))


def _is_misplaced(ports: Sequence[NodeArg], others: Sequence[NodeArg]) -> bool:
    places = {port.name: index for index, port in enumerate(others)}
    return any(places.get(port.name, index) != index for index, port in enumerate(ports))


def _by_name(wanted: Sequence[NodeArg], offered: Sequence[NodeArg]) -> list[int] | None:
    places = {port.name: index for index, port in enumerate(offered)}
    if all(port.name in places and _is_alike(port, offered[places[port.name]]) for port in wanted):
        return [places[port.name] for port in wanted]
    return None


def _by_chip_shape(
    inner: Sequence[NodeArg], channels_first: bool, ports: Sequence[NodeArg], end: End
) -> list[int] | None:
    """Where several fit and no name tells them apart, none is chosen."""
    pairs = [
        (mine, theirs)
        for mine, port in enumerate(inner)
        for theirs, other in enumerate(ports)
        if is_chip_shape(other.shape, port, channels_first)
    ]
    links = []
    for index in range(len(ports) if end == "pre" else len(inner)):
        found = [pair for pair in pairs if pair[end == "pre"] == index]
        found = [pair for pair in found if inner[pair[0]].name == ports[pair[1]].name] or found
        if len(found) != 1:
            return None
        links.append(found[0][end == "post"])
    return links if len(set(links)) == len(links) else None


def _spell(ports: Sequence[NodeArg]) -> str:
    return ", ".join(f"{port.name!r} {port.type} {port.shape}" for port in ports)


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=5)
