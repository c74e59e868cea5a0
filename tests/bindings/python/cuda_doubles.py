"""Watching and steering the doubles of NVIDIA's libraries, as tests/runtime/cuda/doubles/control.h tells."""

import ctypes
from pathlib import Path

import mxflow

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


class Doubles:
    def __init__(self, folder):
        self.driver = ctypes.CDLL(str(Path(folder, "libcuda.so.1")))
        self.driver.cuda_double_count.restype = ctypes.c_int64

    def count(self, name):
        return self.driver.cuda_double_count(name.encode())

    def fail(self, call, status):
        self.driver.cuda_double_fail(call.encode(), status)


def open_session(model, *later, streams=1, **options):
    return mxflow.InferenceSession(model, mxflow.SessionOptions(streams=streams), [(CUDA, options), *later])
