"""The classes of Transom's errors, which are those of the C++ library."""


class Error(Exception):
    """The base of everything Transom raises. The message begins with "transom: "."""


class InvalidArgument(Error, ValueError):
    """A rank, shape, dtype or setting does not fit. The call has moved nothing."""


class OutOfRange(InvalidArgument, IndexError):
    """An index does not fit a view."""


class RouteUnavailable(InvalidArgument):
    """The route that was asked for is not built, or is not available on these ranks."""


class InvalidState(Error):
    """The call cannot be made now: its area is closed, or another thread is using its object."""


class OutOfMemory(Error, MemoryError):
    """There is not enough memory. Earlier allocations are untouched."""


class PeerError(Error):
    """Another rank is in a different collective or has left, or the ranks are in a deadlock."""


class Timeout(Error, TimeoutError):
    """A wait has lasted longer than TRANSOM_TIMEOUT or the area's `timeout` allows."""


class CheckError(Error):
    """The checked mode has found a bug in the program."""


class MpiError(Error):
    """An MPI call failed."""


class CudaError(Error):
    """A CUDA call failed, there is no usable GPU, or Transom was built without CUDA."""
