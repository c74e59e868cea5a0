"""The models that are checked: the zoo's, and a small decoder that is made here."""

import json
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

from jobs import BUNDLE, NATIVE, Stage

ATTENTION = "attention"

_ZOO = BUNDLE / "models"
_WIDTH, _SHARED_WIDTH, _TOKENS, _VOCABULARY = 256, 128, 75, 500
# Causal, with two heads of queries for each of keys, and a length that fills no tile.
_LAYER = """
    n# = RMSNormalization(x#, gain#)  q# = MatMul(n#, wq#)  k# = MatMul(n#, wk#)  v# = MatMul(n#, wv#)
    a# = Attention<is_causal = 1, q_num_heads = 4, kv_num_heads = 2>(q#, k#, v#)  o# = MatMul(a#, wo#)  r# = Add(x#, o#)
    m# = RMSNormalization(r#, gain#)  g# = MatMul(m#, wg#)  s# = Sigmoid(g#)  t# = Mul(g#, s#)  u# = MatMul(m#, wu#)
    h# = Mul(t#, u#)  d# = MatMul(h#, wd#)  NEXT = Add(r#, d#)
"""


@dataclass(frozen=True)
class Model:
    name: str
    inputs: Mapping[str, Mapping[str, Any]]  # Each has a type and a shape, and may have a range or a value.

    def file(self, suffix: str) -> Path:
        return BUNDLE / "made" / f"{self.name}.{suffix}"

    def command(self, warmup: int = 0) -> list[object]:
        """For one frame."""
        return [NATIVE / "mxrun", self.file("dfp"), "--input", self.file("npz"), "--frames=1", f"--warmup={warmup}"]

    def make(self, stage: Stage) -> None:
        file = self.file("onnx")
        file.parent.mkdir(exist_ok=True)
        if self.name == ATTENTION:
            onnx.save(_decoder(), file)
        elif (_ZOO / file.name).exists():
            shutil.move(_ZOO / file.name, file)
        else:
            stage.run(sys.executable, _ZOO / "fill.py", file.parent, self.name)
        random = np.random.default_rng(0)
        arrays: dict[str, Any] = {name: _values(port, random) for name, port in self.inputs.items()}
        np.savez(self.file("npz"), **arrays)
        stage.run(NATIVE / "mxcc", file, "--target=cpu", "-o", self.file("dfp"))


def all_models() -> dict[str, Model]:
    manifest = _ZOO / "models.json"
    entries = json.loads(manifest.read_bytes()) if manifest.exists() else {}
    models = {
        name: Model(name, entry["inputs"])
        for name, entry in entries.items()
        if (_ZOO / f"{name}.onnx").exists() or (_ZOO / f"zoo/{name}.graph").exists()
    }
    ids = {"type": "int64", "shape": [1, _TOKENS], "range": [0, _VOCABULARY]}
    return models | {ATTENTION: Model(ATTENTION, {"ids": ids})}


def _values(port: Mapping[str, Any], random: np.random.Generator) -> Any:
    if "value" in port:
        return np.full(port["shape"], port["value"], port["type"])
    low, high = port.get("range", (-1, 1))
    return random.uniform(low, high, port["shape"]).astype(port["type"])


def _decoder() -> onnx.ModelProto:
    layers = "".join(_LAYER.replace("#", str(number)).replace("NEXT", f"x{number + 1}") for number in range(2))
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 23]>
        decoder (int64[1, tokens] ids) => (float[1, tokens, {_VOCABULARY}] logits) {{
            x0 = Gather(table, ids)  {layers}  logits = MatMul(x2, head) }}""")
    random = np.random.default_rng(0)
    weights = {"table": random.normal(size=(_VOCABULARY, _WIDTH))}
    columns = {"head": _VOCABULARY}
    for number in range(2):
        weights[f"gain{number}"] = random.uniform(0.5, 1.5, _WIDTH)
        columns |= {f"w{letter}{number}": _SHARED_WIDTH if letter in "kv" else _WIDTH for letter in "qkvogud"}
    weights |= {name: random.normal(0, _WIDTH**-0.5, (_WIDTH, count)) for name, count in columns.items()}
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    return model
