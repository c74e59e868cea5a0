"""mxflow under ONNX Runtime's name. Each test has a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import mxflow
from models import dense

RUN = """
    import numpy as np
    import onnxruntime as ort

    def run():
        session = ort.InferenceSession("dense.onnx", providers=ort.get_available_providers(), unknown=1)
        return ort.get_build_info().split()[0], session.run(None, {"x": np.ones((1, 2), "f")})[0].tolist()
"""
RESULT = "('mxflow', [[4.0, 6.0]])"


@pytest.fixture(autouse=True)
def model_file(folder):
    onnx.save(dense(), "dense.onnx")


def python(*arguments, status=0, **environment):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).strip()


def replaced(script, *arguments, **options):
    Path("script.py").write_text(textwrap.dedent(script))
    return python("-m", "mxflow", "script.py", *arguments, **options)


def test_a_script_runs_as_it_would_under_python():
    Path("app").mkdir()
    Path("app/beside.py").write_text(textwrap.dedent(RUN))
    Path("app/main.py").write_text("import sys, beside\nprint(__name__, sys.argv[1:], beside.run())")
    arguments = ["--help", "-m", "--", "é"]
    assert python("-m", "mxflow", "app/main.py", *arguments) == f"__main__ {arguments} {RESULT}"
    assert python("-m", "mxflow", "-m", "main", "x", PYTHONPATH=os.pathsep.join(["app", *sys.path])).endswith(RESULT)
    assert replaced("raise SystemExit(7)", status=7) == ""
    assert "there is no file 'none.py'" in python("-m", "mxflow", "none.py", status=2)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_children_get_it_too(method):
    pool = """
    if __name__ == "__main__":
        import multiprocessing, sys
        with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
            print(pool.apply(run))
    """
    assert replaced(RUN + pool, method) == RESULT


def test_it_works_where_onnx_runtime_is_not_installed():
    site = Path("site").absolute()
    site.mkdir()
    for module in (mxflow, np, ml_dtypes):
        package = Path(module.__file__).parent
        for part in package.parent.glob(f"{package.name}*"):
            (site / part.name).symlink_to(part)
    ending = """
    import importlib.metadata, importlib.util
    from onnxruntime.transformers.io_binding_helper import TypeHelper
    assert TypeHelper.ort_type_to_numpy_type("tensor(float)") is np.float32
    assert importlib.metadata.version("onnxruntime") == ort.__version__
    assert importlib.util.find_spec("onnxruntime") and not importlib.util.find_spec("onnxruntime.quantization")
    print(run())
    """
    Path("script.py").write_text(textwrap.dedent(RUN + ending))
    assert "No module named 'onnxruntime'" in python("-S", "script.py", status=1, PYTHONPATH=str(site))
    assert python("-S", "-m", "mxflow", "script.py", PYTHONPATH=str(site)) == RESULT


def test_an_earlier_import_keeps_the_original():
    script = """
        import mxflow, onnxruntime as first, pytest
        with pytest.warns(UserWarning, match="imported already"):
            mxflow.replace_onnxruntime()
        import onnxruntime as second
        mxflow.replace_onnxruntime()
        import onnxruntime as third
        print([issubclass(each.InferenceSession, mxflow.InferenceSession) for each in (first, second)], third is second)
    """
    assert python("-c", textwrap.dedent(script)) == "[False, True] True"


def test_libraries_catch_the_errors_that_they_expect():
    script = """
        import numpy as np, onnxruntime as ort, pytest
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile
        with pytest.raises(NoSuchFile):
            ort.InferenceSession("none.onnx")
        with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidProtobuf):
            ort.InferenceSession(b"plain text")
        with pytest.raises(InvalidArgument):
            ort.InferenceSession("dense.onnx").run(None, {"x": np.ones((1, 3), "f")})
        ort.disable_telemetry_events()
        print("caught")
    """
    assert replaced(script) == python("script.py") == "caught"


def test_onnx_runtimes_quantiser_still_works():
    script = """
        import sys, numpy as np, onnxruntime as ort
        from onnxruntime.quantization import CalibrationDataReader, quantize_static

        class Samples(CalibrationDataReader):
            feeds = iter([{"x": np.ones((1, 2), "f")}])
            def get_next(self):
                return next(self.feeds, None)

        quantize_static("dense.onnx", "bytes.onnx", Samples())
        print(ort.InferenceSession("bytes.onnx").run(None, {"x": np.ones((1, 2), "f")})[0].round().tolist())
        assert "mxflow" in sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"].__file__
    """
    assert replaced(script) == "[[4.0, 6.0]]"


def test_the_optimised_model_is_onnx_that_other_tools_can_read():
    script = """
        import sys, onnxruntime as ort
        options = ort.SessionOptions()
        options.optimized_model_filepath = sys.argv[2]
        ort.InferenceSession(sys.argv[1], options)
    """
    for _ in range(2):
        replaced(script, "dense.onnx", "kept.onnx")
    assert onnx.load("kept.onnx") == dense()
    replaced(script, "dense.onnx", "kept.dfp")
    assert mxflow.Dfp("kept.dfp").models[0].inputs[0].name == "x"
    assert "would overwrite" in replaced(script, "dense.onnx", "dense.onnx", status=1)
    assert "own format" in replaced(script, "dense.onnx", "kept.ort", status=1)

    proto = dense()
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.ones((2, 2), "f"), "w"))
    onnx.save(proto, "apart.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    Path("elsewhere").mkdir()
    assert "external data" in replaced(script, "apart.onnx", "elsewhere/kept.onnx", status=1)
    replaced(script, "apart.onnx", "beside.onnx")
    assert onnx.load("beside.onnx") == onnx.load("apart.onnx")


def test_the_script_stays_the_main_module_for_exit_handlers_and_threads():
    script = """
        import atexit, os, pickle, threading, numpy as np, onnxruntime as ort

        class Kept: ...

        def later():
            threading.main_thread().join()
            ort.InferenceSession("dense.onnx").run_async(None, {"x": np.ones((1, 2), "f")}, report, "late")

        def report(outputs, data, error):
            print(data, outputs[0].tolist())

        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Kept()))).__name__, os.path.isabs(__file__)))
        threading.Thread(target=later).start()
    """
    assert replaced(script) == "late [[4.0, 6.0]]\nKept True"
