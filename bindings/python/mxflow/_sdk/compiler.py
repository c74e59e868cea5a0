"""The compiler, with the SDK's arguments and the files that it leaves."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from mxflow import _compiler
from mxflow._errors import InvalidError
from mxflow._sdk.cropping import Crop
from mxflow._sdk.dfp import Dfp

# They steer MemryX's own mapper, simulator and wire formats.
WITHOUT_EFFECT = (
    "chip_gen",
    "effort",
    "exp_auto_dp",
    "extensions",
    "hpoc",
    "hpoc_file",
    "input_format",
    "no_sim_dfp",
    "num_processes",
    "output_format",
    "show_optimization",
    "sim_dfp",
    "target_fps",
)


class NeuralCompiler:
    """As mxflow's. In `inputs`, `outputs` and `input_shapes`, a | goes between the parts for each model."""

    def __init__(self, models: Any = None, **config: Any) -> None:
        self._config = {"models": models, **config}

    def set_config(self, **config: Any) -> None:
        self._config |= config

    def get_config(self) -> dict[str, Any]:
        return dict(self._config)

    def reset_config(self) -> None:
        self._config = {}

    def run(self) -> Dfp:
        config = {key: value for key, value in self._config.items() if key not in WITHOUT_EFFECT and value is not None}
        models = config.pop("models", [])
        models = list(models) if isinstance(models, list | tuple) else [models]
        inputs, outputs = (_names(config.pop(key, ""), key, len(models)) for key in ("inputs", "outputs"))
        is_named = isinstance(config.get("input_shapes"), Mapping)
        shapes = _shapes("" if is_named else config.pop("input_shapes", ""), len(models))
        leaves_files = config.pop("autocrop", False) or any(inputs) or any(outputs)
        crops = [Crop(model) for model in models] if leaves_files or any(shapes) else []
        for crop, sizes, first, last in zip(crops, shapes, inputs, outputs, strict=False):
            if sizes:
                crop.set_input_shapes(sizes)
            if first or last:
                crop.cut(first, last)
        compiled = _compiler.NeuralCompiler([crop.model for crop in crops] or models, **config).run()
        if leaves_files:
            for index, (crop, model) in enumerate(zip(crops, compiled.models, strict=True)):
                crop.write(f"model_{index}_" if len(crops) > 1 else "", model)
        dfp = Dfp(bytes(compiled))
        dfp._sources = compiled._sources
        return dfp


def _for_each_model(text: str, key: str, count: int) -> list[str]:
    parts = text.split("|") if text else [""] * count
    if len(parts) != count:
        raise InvalidError(f"{key} needs a part for each of the {count} models, with | between them")
    return parts


def _names(given: str | Sequence[str], key: str, count: int) -> list[list[str]]:
    parts = _for_each_model(given if isinstance(given, str) else ",".join(given), key, count)
    return [[name.strip() for name in part.split(",") if name.strip()] for part in parts]


def _shapes(given: Any, count: int) -> list[list[list[int]]]:
    """For each model and input, from "1,3,8,8", from "[8,8,3],[10]|8,8,1", or from lists that are nested so."""
    if not isinstance(given, str):
        depth = len(re.split(r"[^[(]", str(given), maxsplit=1)[0])
        given = "|".join(map(str, given)) if depth == 3 or (depth == 2 and count > 1) else str(given)
    shapes = []
    for part in _for_each_model(given, "input_shapes", count):
        lists = [text for text in re.split(r"[][();]", part) if text.strip(", ")]
        try:
            shapes.append([[int(size) for size in text.split(",") if size.strip()] for text in lists])
        except ValueError:
            raise InvalidError(f"{part!r} is not a list of sizes, such as 224,224,3") from None
    return shapes
