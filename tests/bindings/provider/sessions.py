"""Sessions of ONNX Runtime with and without the provider, and what it says that it took."""

import re
from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

NAME = "MxflowExecutionProvider"
RELEASE = tuple(map(int, onnxruntime.__version__.split(".")[:3]))
needs_parts = pytest.mark.skipif(RELEASE < (1, 23, 1), reason="ONNX Runtime 1.23.0 gives only whole graphs away")


def model(text, opset=21, **weights):
    """Its operators may also be Microsoft's."""
    made = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> {text}')
    made.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return made


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def dense(size=64, seed=1):
    weights = normal(size, size, seed=seed)
    return model(f"dense (float[n, {size}] x) => (float[n, {size}] y) {{ p = MatMul(x, w) y = Relu(p) }}", w=weights)


def settings(**options):
    made = onnxruntime.SessionOptions()
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    made.add_provider_for_devices(devices, {name: str(value) for name, value in options.items()})
    return made


def open_session(source, options):
    """Python would otherwise try again without the provider."""
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    return onnxruntime.InferenceSession(source, options, enable_fallback=False)


def alone(source):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return open_session(source, options)


@dataclass
class Opened:
    session: onnxruntime.InferenceSession
    log: str

    @property
    def partitions(self):
        return sum(map(int, re.findall(r"mxflow takes \d+ of \d+ nodes; partitions: (\d+)", self.log)))

    @property
    def left(self):
        """The reason for each operator that is left to ONNX Runtime."""
        return dict(re.findall(r"mxflow leaves (\w+) node '.*?': (.*)", self.log))


def plugged(capfd, source, options=None):
    """By default no partition is too small."""
    options = options or settings(min_nodes=1)
    options.log_severity_level = 1
    capfd.readouterr()
    session = open_session(source, options)
    log = capfd.readouterr().err
    assert "[E:" not in log
    assert "cannot read a graph" not in log
    return Opened(session, log)


def assert_same(got, wanted, rtol=1e-4, atol=1e-4):
    """For tensors, and lists and maps of them."""
    if isinstance(wanted, list):
        for pair in zip(got, wanted, strict=True):
            assert_same(*pair, rtol, atol)
    elif isinstance(wanted, np.ndarray) and wanted.dtype.kind == "f":
        np.testing.assert_allclose(got, wanted, rtol, atol, strict=True)
    elif isinstance(wanted, np.ndarray):
        np.testing.assert_array_equal(got, wanted, strict=True)
    else:
        assert got == wanted


def checked(capfd, source, *feeds, options=None):
    """Opens it with the provider, and holds each feed's results against those without."""
    opened, plain = plugged(capfd, source, options), alone(source)
    for feed in feeds:
        assert_same(opened.session.run(None, feed), plain.run(None, feed))
    return opened
