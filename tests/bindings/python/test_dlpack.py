"""Tensors on the GPU, in and out through DLPack."""

import ctypes
import gc
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p, py_object

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import mxflow
from cuda_doubles import CPU, CUDA, open_session
from models import dense, floats, model
from mxflow import InvalidError
from mxflow._gpu import to_gpu

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*slower kernels")

X = floats([1, 0], [1, 1])
Y = floats([1, 2], [4, 6])

Deleter = ctypes.CFUNCTYPE(None, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Description(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Unversioned(ctypes.Structure):
    _fields_ = (("tensor", Description), ("context", c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Description),
    )


def address_of(tensor):
    capsule = tensor.__dlpack__()
    return Unversioned.from_address(capsule_pointer(capsule, b"dltensor")).tensor.data


class Foreign:
    """Another library's read-only tensor, of float32[2, 2] unless the fields say otherwise."""

    def __init__(self, values=X, strides=None, **fields):
        self.memory = to_gpu(values, 0)
        usual = {"data": address_of(self.memory), "device_type": 2, "rank": 2, "code": 2, "bits": 32, "lanes": 1}
        self.description = Description(
            shape=(c_int64 * 2)(2, 2), strides=strides and (c_int64 * 2)(*strides), **usual | fields
        )
        self.events = []
        self.deleter = Deleter(lambda _: self.events.append("released"))

    def __dlpack_device__(self):
        return self.description.device_type, self.description.device_id

    def __dlpack__(self, *, stream, max_version):
        self.events.append(stream)
        self.managed = Versioned(max_version[0], 0, None, self.deleter, 1, self.description)
        return new_capsule(ctypes.addressof(self.managed), b"dltensor_versioned", None)


class OldForeign(Foreign):
    def __dlpack__(self, *, stream):
        self.events.append(stream)
        self.managed = Unversioned(self.description, None, self.deleter)
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)


@pytest.mark.parametrize("kind", [Foreign, OldForeign])
@pytest.mark.parametrize(("offset", "strides"), [(0, None), (16, (2, 1)), (1, None)])
def test_an_input_is_read_where_it_lies(doubles, kind, offset, strides):
    session = open_session(dense())
    x = kind(np.append(np.zeros(offset, np.float32), X), strides, byte_offset=4 * offset)
    uploaded, copied = doubles.count("bytes_uploaded"), doubles.count("bytes_copied")
    assert_array_equal(session.run(None, {"x": x})[0], Y, strict=True)
    assert x.events == [1, "released"]
    assert doubles.count("bytes_uploaded") == uploaded
    assert doubles.count("bytes_copied") - copied == (X.nbytes if offset == 1 else 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"strides": (1, 2)}, "must be contiguous"),
        ({"code": 0}, "wrong type: the model takes float32.*got int32"),
        ({"code": 5}, "wrong type"),
        ({"lanes": 2}, "wrong type"),
        ({"rank": 1}, "wrong shape"),
        ({"device_type": 10}, "neither the host nor a CUDA device"),
        ({"data": X.ctypes.data}, "does not lie in the memory of the session's GPU"),
        ({"data": None}, "does not lie in the memory of the session's GPU"),
    ],
)
def test_a_wrong_input_is_named(doubles, fields, message):
    x = Foreign(**fields)
    with pytest.raises(InvalidError, match=f"input 'x': .*{message}"):
        open_session(dense()).run(None, {"x": x})
    gc.collect()
    assert x.events in ([], [1, "released"])


def test_an_output_goes_to_numpy_only_on_request(doubles):
    (y,) = open_session(dense()).run(None, {"x": X}, on_gpu=True)
    with pytest.raises(TypeError, match=r"numpy\(\) gives a copy"):
        np.asarray(y)
    assert_array_equal(np.from_dlpack(y, device="cpu"), Y)
    with pytest.raises(BufferError, match="shared where it lies"):
        y.__dlpack__(copy=True)


def test_another_gpus_tensor_is_the_callers_fault_also_in_the_checked_frame(doubles):
    session = open_session(dense(), CPU)
    with pytest.raises(InvalidError, match="input 'x' is on cuda:1, and the session on cuda:0"):
        session.run(None, {"x": Foreign(device_id=1)})
    assert session.get_providers() == [CUDA]


def test_only_cuda_takes_them(doubles):
    with pytest.raises(InvalidError, match="input 'x': only a session on the cuda device"):
        mxflow.InferenceSession(dense()).run(None, {"x": Foreign()})


def test_only_cuda_gives_them():
    with pytest.raises(InvalidError, match=f"on_gpu needs a session on {CUDA}"):
        mxflow.InferenceSession(dense()).run(None, {"x": X}, on_gpu=True)


def test_a_tensor_in_pinned_memory_is_the_hosts():
    class Pinned:
        def __dlpack_device__(self):
            return 3, 0

        def __array__(self, dtype=None, copy=None):
            return X

    assert_array_equal(mxflow.InferenceSession(dense()).run(None, {"x": Pinned()})[0], Y)


def test_outputs_are_fed_again_and_their_memory_is_reused(doubles):
    session = open_session(dense())
    value, expected = X, X
    for turn in range(9):
        if turn == 6:
            names = ("cuMemAlloc", "bytes_uploaded", "bytes_downloaded", "bytes_copied", "graph_launches")
            before = [doubles.count(name) for name in names]
        (value,) = session.run(None, {"x": value}, on_gpu=True)
        expected = expected @ floats([1, 2], [3, 4])
    assert [doubles.count(name) - count for name, count in zip(names, before, strict=True)] == [0, 0, 0, 0, 3]
    del session
    assert (value.shape, value.dtype, value.__dlpack_device__()) == ((2, 2), np.float32, (2, 0))
    assert_array_equal(value.numpy(), expected)


def test_memory_is_not_reused_while_another_library_may_read_it(doubles):
    session = open_session(dense())

    def run():
        return session.run(None, {"x": X}, on_gpu=True)[0]

    capsule = run().__dlpack__(stream=1, max_version=(1, 0))
    held = Versioned.from_address(capsule_pointer(capsule, b"dltensor_versioned")).tensor
    assert (held.device_type, held.rank, held.shape[:2], held.code, held.bits) == (2, 2, [2, 2], 2, 32)
    address = held.data
    assert address_of(run()) != address
    del capsule
    tensor = run()
    assert address_of(tensor) == address
    tensor.__dlpack__(stream=0x7000)
    allocations = doubles.count("allocations")
    del tensor
    assert doubles.count("allocations") == allocations - 1


@pytest.mark.parametrize(("name", "dtype"), [("bool", bool), ("int64", np.int64), ("bfloat16", ml_dtypes.bfloat16)])
@pytest.mark.parametrize("rows", [0, 2])
def test_element_types_go_through(doubles, name, dtype, rows):
    session = open_session(model(f"g ({name}[n, 3] x) => ({name}[3, n] y) {{ y = Transpose(x) }}"))
    x = np.arange(rows * 3).reshape(rows, 3).astype(dtype)
    assert_array_equal(session.run(None, {"x": to_gpu(x, 0)}, on_gpu=True)[0].numpy(), x.T, strict=True)


def test_sequences_stay_on_the_host(doubles):
    session = open_session(
        model("""g (seq(float[]) s, optional(float[2, 2]) o)
            => (seq(float[]) t, optional(float[2, 2]) p, float[2, 2] y) {
            t = Identity(s)
            p = Identity(o)
            y = OptionalGetElement(o)
        }""")
    )
    t, p, y = session.run(None, {"s": [to_gpu(Y, 0)], "o": to_gpu(X, 0)}, on_gpu=True)
    assert_array_equal([t[0], p.numpy(), y.numpy()], [Y, X, X])


def test_a_state_takes_and_gives_them(doubles):
    session = open_session(dense())
    state = session.new_state({"y": "x"})
    assert session.run(None, {"x": to_gpu(X, 0)}, state=state, on_gpu=True) == []
    assert_array_equal(session.run(["y"], {}, state=state, on_gpu=True)[0].numpy(), [[7, 10], [22, 32]])


@pytest.mark.parametrize(("is_wrong", "provider"), [("0", CUDA), ("1", CPU)])
def test_they_work_during_the_check_and_after_it(doubles, monkeypatch, recwarn, is_wrong, provider):
    monkeypatch.setenv("CUDA_DOUBLE_WRONG_RESULTS", is_wrong)
    session = open_session(dense(), CPU)
    for _ in range(2):
        assert_array_equal(session.run(None, {"x": Foreign()}, on_gpu=True)[0].numpy(), Y)
        assert session.get_providers() == [provider]
