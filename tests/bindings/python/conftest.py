"""Makes the tests independent of how they were started."""

import gc
import os
import signal
import threading
from pathlib import Path

import pytest

from cuda_doubles import Doubles

# A job in a shell's background ignores Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """In place of the user's. That of the other test programs saves tuning for OpenCL again."""
    programs = os.environ.get("MXFLOW_TEST_PROGRAMS")
    folder = Path(programs).absolute().parent / "tests/cache" if programs else tmp_path_factory.mktemp("cache")
    os.environ.update(MXFLOW_CACHE=str(folder), MXFLOW_CACHE_SIZE="1G")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def doubles(monkeypatch):
    """The doubles of NVIDIA's libraries, which stay loaded from then on."""
    if not (path := os.environ.get("MXFLOW_CUDA_DOUBLES")):
        pytest.skip("the doubles of NVIDIA's libraries are not built")
    monkeypatch.setenv("MXFLOW_CUDA_LIBRARIES", path)
    return Doubles(path)


@pytest.fixture
def interrupt_soon():
    """A function that has Ctrl-C arrive shortly, at another thread than the main one, as it may."""
    # Python drops an exception that it raises in a collection's callbacks.
    gc.disable()
    yield lambda: threading.Timer(0.1, signal.raise_signal, (signal.SIGINT,)).start()
    gc.enable()
