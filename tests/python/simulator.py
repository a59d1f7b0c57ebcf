"""Arrays that behave as CuPy's do, on the CPU simulator of CUDA that TEST_SIMULATOR names.

Their work is enqueued in a stream, and the simulator runs it only when something depends on it.
"""

import contextlib
import ctypes as c
import os

import numpy as np

path = os.environ.get("TEST_SIMULATOR")
runtime = c.CDLL(path, os.RTLD_GLOBAL) if path else None
LEGACY, DEFAULT_COPY = 1, 4


def cuda(function, *arguments):
    words = [c.c_void_p(one) if isinstance(one, int) else one for one in arguments]
    assert getattr(runtime, function)(*words) == 0, function


def made_by(function, *arguments):
    handle = c.c_void_p()
    cuda(function, c.byref(handle), *arguments)
    return handle.value


class Stream:
    def __init__(self):
        self.ptr = made_by("cudaStreamCreateWithFlags", 1)

    def __del__(self):
        cuda("cudaStreamDestroy", self.ptr)

    @contextlib.contextmanager
    def capture_and_launch(self):
        graph = c.c_void_p()
        cuda("cudaStreamBeginCapture", self.ptr, 0)
        yield
        cuda("cudaStreamEndCapture", self.ptr, c.byref(graph))
        executable = made_by("cudaGraphInstantiate", graph, 0)
        cuda("cudaGraphLaunch", executable, self.ptr)
        cuda("cudaGraphExecDestroy", executable)
        cuda("cudaGraphDestroy", graph)


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", c.c_uint8 * 4),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
        ("context", c.c_void_p),
        ("deleter", c.c_void_p),
    )


exports = {}  # what each capsule keeps alive, by the capsule's address
Destructor = c.CFUNCTYPE(None, c.c_void_p)
release = Destructor(lambda capsule: exports.pop(capsule) and None)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, Destructor)(
    ("PyCapsule_New", c.pythonapi)
)
open_capsule = c.PYFUNCTYPE(c.POINTER(Tensor), c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)


class DeviceArray:
    """Doubles in device memory, with the interface of DLPack before version 1."""

    def __init__(self, shape, stream, strides=None, address=None, owner=None):
        self.shape, self.strides, self.stream, self.owner = tuple(shape), strides, stream, owner
        self.bytes = 8 * int(np.prod(shape))
        self.address = address or made_by("cudaMalloc", self.bytes)

    def __del__(self):
        if self.owner is None:
            cuda("cudaFree", self.address)

    @classmethod
    def from_dlpack(cls, producer, stream):
        capsule = producer.__dlpack__(stream=stream.ptr)
        tensor = open_capsule(capsule, b"dltensor").contents
        assert list(tensor.device) == [2, 0] and list(tensor.dtype) == [2, 64, 1, 0]
        shape = tensor.shape[: tensor.ndim]
        return cls(shape, stream, address=tensor.data + tensor.byte_offset, owner=capsule)

    @classmethod
    def of(cls, values, stream):
        """The values arrive only when the stream runs."""
        staged, array = cls(values.shape, stream), cls(values.shape, stream)
        staged.copy_from(np.ascontiguousarray(values, np.float64).ctypes.data)
        cuda("cudaStreamSynchronize", stream.ptr)
        array.copy_from(staged.address)
        array.staged = staged
        return array

    def copy_from(self, address):
        cuda("cudaMemcpyAsync", self.address, address, self.bytes, DEFAULT_COPY, self.stream.ptr)

    def get(self):
        values = np.empty(self.shape)
        stream = self.stream.ptr
        cuda("cudaMemcpyAsync", values.ctypes.data, self.address, self.bytes, DEFAULT_COPY, stream)
        cuda("cudaStreamSynchronize", stream)
        return values

    @property
    def T(self):
        rows, columns = self.shape
        return DeviceArray((columns, rows), self.stream, (1, columns), self.address, self)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        if (stream or LEGACY) != self.stream.ptr:
            event = made_by("cudaEventCreateWithFlags", 2)
            cuda("cudaEventRecord", event, self.stream.ptr)
            cuda("cudaStreamWaitEvent", stream or LEGACY, event, 0)
            cuda("cudaEventDestroy", event)
        axes = c.c_int64 * len(self.shape)
        tensor = Tensor(self.address, (2, 0), len(self.shape), (2, 64, 1, 0), axes(*self.shape))
        if self.strides:
            tensor.strides = axes(*self.strides)
        capsule = new_capsule(c.addressof(tensor), b"dltensor", release)
        exports[id(capsule)] = self, tensor
        return capsule
