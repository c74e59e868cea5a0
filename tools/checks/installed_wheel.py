"""Uses each native part of an installed wheel once, beside ONNX Runtime, in a temporary folder."""

import argparse
import contextlib
import os
import subprocess
import tempfile

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import mxflow


def write_model(path: str) -> None:
    """A convolution that is large enough for the cache, and a ReLU."""
    weights = np.random.default_rng(1).normal(0, 0.02, (256, 256, 3, 3)).astype(np.float32)
    nodes = [helper.make_node("Conv", ["x", "w"], ["sum"], pads=[1] * 4), helper.make_node("Relu", ["sum"], ["y"])]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 256, 8, 8]) for name in "xy")
    graph = helper.make_graph(nodes, "model", [x], [y], [numpy_helper.from_array(weights, "w")])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)


def check() -> None:
    os.environ["MXFLOW_CACHE"] = "cache"
    write_model("model.onnx")
    feed = {"x": np.random.default_rng(2).normal(size=(1, 256, 8, 8)).astype(np.float32)}
    (expected,) = onnxruntime.InferenceSession("model.onnx").run(None, feed)
    for _ in range(2):  # The second comes from the cache.
        np.testing.assert_allclose(mxflow.InferenceSession("model.onnx").run(None, feed)[0], expected, atol=1e-4)

    subprocess.run(["mxcc", "model.onnx"], check=True)
    subprocess.run(["mxrun", "model.dfp", "--device", "sim", "--frames", "1"], check=True)
    subprocess.run(["mxinspect", "model.dfp"], check=True)

    onnxruntime.register_execution_provider_library("mxflow", mxflow.provider_library())
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == "MxflowExecutionProvider"]
    options.add_provider_for_devices(devices, {})
    plugged = onnxruntime.InferenceSession("model.onnx", options, enable_fallback=False)
    np.testing.assert_allclose(plugged.run(None, feed)[0], expected, atol=1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--glibc", metavar="VERSION", help="fail unless this process has that version")
    wanted = parser.parse_args().glibc
    glibc = os.confstr("CS_GNU_LIBC_VERSION")
    if wanted and glibc != f"glibc {wanted}":
        parser.exit(1, f"this is {glibc}\n")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        check()
    print(f"the wheel works on {glibc}")


if __name__ == "__main__":
    main()
