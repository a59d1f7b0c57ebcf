"""Memory that other MPI ranks can reach, and asynchronous copies into and out of it.

A `WindowArea` allocates the memory, and an `Engine` puts, gets, signals and fences. A `Halo` or a
`Redistribution` repeats a pattern of copies on your own arrays. A `DistributedArray` and a
`Mailbox` serve irregular access. A `DeviceWindowArea` and a `StreamEngine` do the same on a GPU.

Once this package is imported, an uncaught exception on one rank ends the whole job.
"""

from ._loading import load_extension

load_extension()

from . import _core, _ending
from ._areas import (
    DeviceWindowArea,
    DeviceWindowAreaStatistics,
    Heap,
    WindowArea,
    WindowAreaStatistics,
    use_nearest_device,
)
from ._buffers import DeviceBuffer, HeapBuffer, HeapHandle, SharedBuffer
from ._core import Request, Signal, View
from ._engines import Engine, StreamEngine, view
from ._errors import (
    CheckError,
    CudaError,
    Error,
    InvalidArgument,
    InvalidState,
    MpiError,
    OutOfMemory,
    OutOfRange,
    PeerError,
    RouteUnavailable,
    Timeout,
)
from ._layouts import Box, Grid, Mesh
from ._options import Merit, Op, Ordering, Pages, Placement, Route
from ._patterns import DistributedArray, Mailbox
from ._plans import Halo, Redistribution

__all__ = [
    "Box",
    "CheckError",
    "CudaError",
    "DeviceBuffer",
    "DeviceWindowArea",
    "DeviceWindowAreaStatistics",
    "DistributedArray",
    "Engine",
    "Error",
    "Grid",
    "Halo",
    "Heap",
    "HeapBuffer",
    "HeapHandle",
    "InvalidArgument",
    "InvalidState",
    "Mailbox",
    "Merit",
    "Mesh",
    "MpiError",
    "Op",
    "Ordering",
    "OutOfMemory",
    "OutOfRange",
    "Pages",
    "PeerError",
    "Placement",
    "Redistribution",
    "Request",
    "Route",
    "RouteUnavailable",
    "SharedBuffer",
    "Signal",
    "StreamEngine",
    "Timeout",
    "View",
    "WindowArea",
    "WindowAreaStatistics",
    "has_cuda",
    "use_nearest_device",
    "view",
]

__version__: str = _core.version

#: Whether this build has device areas and stream engines.
has_cuda: bool = _core.has_cuda

# Tracebacks and help() then show the names that programs use.
for _public in map(globals().get, __all__):
    if callable(_public):
        _public.__module__ = __name__

_ending.abort_on_uncaught_exceptions()
_ending.watch_for_exit()
