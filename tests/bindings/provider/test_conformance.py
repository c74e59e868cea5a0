"""ONNX's backend tests: what passes on ONNX Runtime alone must pass with the provider, and mostly through it."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from sessions import alone, assert_same, plugged

DATA = Path(onnx.__file__).parent / "backend/test/data"
READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def read_values(folder, prefix, ports):
    values = []
    for index, port in enumerate(ports):
        kind, convert = READERS[port.type.WhichOneof("value")]
        values.append(convert(kind.FromString((folder / f"{prefix}_{index}.pb").read_bytes())))
    return values


def check_case(case, session):
    graph = onnx.load(case / "model.onnx").graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in weights]
    folder = case / "test_data_set_0"
    feed = dict(zip([port.name for port in inputs], read_values(folder, "input", inputs), strict=True))
    wanted = read_values(folder, "output", graph.output)
    # The runner's own bounds leave no room for other rounding in float16, or beside an exact zero.
    is_half = any(getattr(value, "dtype", None) == np.float16 for value in wanted)
    assert_same(session.run(None, feed), wanted, *((2e-3, 1e-3) if is_half else (1e-3, 1e-6)))


def test_backend_tests(capfd):
    passed, taken, failures = 0, 0, {}
    for path in sorted(DATA.glob("*/*/model.onnx")):
        try:
            check_case(path.parent, alone(path))
        except Exception:
            continue
        passed += 1
        try:
            opened = plugged(capfd, path)
            check_case(path.parent, opened.session)
            assert "cannot compile" not in opened.log
            taken += opened.partitions > 0
        except Exception as error:
            failures[path.parent.name] = str(error)[:300]
    print(f"{passed} pass alone, and {taken} of those have nodes in mxflow")
    assert failures == {}
    assert taken > 0.8 * passed > 500
