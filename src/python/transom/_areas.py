"""Areas, which allocate the memory that other ranks can reach."""

from __future__ import annotations

import math
import operator
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeVar

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike, NDArray

from . import _arrays, _core, _ending
from ._arguments import Collective, require
from ._arrays import Integers
from ._buffers import DeviceBuffer, HeapBuffer, HeapHandle, Order, SharedBuffer
from ._core import Signal, View
from ._errors import InvalidArgument
from ._options import Op, Ordering, Pages, Placement, Route, member

if TYPE_CHECKING:
    from ._engines import StreamEngine

AnyArea = TypeVar("AnyArea", bound="_Area")


def _switch(setting: bool | None) -> int:
    return 0 if setting is None else 1 + bool(setting)


def _exposable(array: Any) -> NDArray[Any]:
    exported = _arrays.export(array, None, "expose")
    if isinstance(exported, View):
        raise InvalidArgument("transom: expose takes your own array, but was given a buffer")
    dtype = _core.view(exported if isinstance(exported, np.ndarray) else array).dtype
    if not isinstance(exported, np.ndarray):
        if array.__dlpack_device__()[0] in (_arrays.CUDA, _arrays.MANAGED):
            raise InvalidArgument("transom: expose takes host memory, but was given a device's")
        if not isinstance(dtype, np.dtype):
            raise InvalidArgument(f"transom: a buffer has a dtype of NumPy's, which lacks {dtype}")
        exported = np.from_dlpack(_arrays.Exported(exported))
    if not exported.flags.forc:
        raise InvalidArgument(
            f"transom: expose takes a contiguous array, but this one has the shape "
            f"{exported.shape} and the strides {exported.strides}. Expose the whole array"
        )
    if not exported.flags.writeable:
        raise InvalidArgument("transom: the array of expose is read-only")
    return exported


class WindowAreaStatistics(NamedTuple):
    """What one rank holds of an area."""

    bytes_in_use: int
    peak_bytes: int
    bytes_reserved: int
    windows: int


class DeviceWindowAreaStatistics(NamedTuple):
    """What one rank holds of a device area."""

    bytes_in_use: int
    peak_bytes: int
    bytes_reserved: int
    blocks: int
    staging_bytes: int


class _Area:
    def __init__(self, area: _core.Area) -> None:
        self._area = area
        self._rank = area.rank()
        self._size = area.size()

    @property
    def rank(self) -> int:
        """This process's rank in the communicator."""
        return self._rank

    @property
    def size(self) -> int:
        """The number of ranks."""
        return self._size

    def signal(self) -> Signal:
        """Allocates a signal. Collective."""
        return self.signals(1)[0]

    def signals(self, count: int) -> list[Signal]:
        """Allocates `count` signals at once. Collective, with the same count on all ranks."""
        with Collective(self._area):
            return self._area.signals(operator.index(count))

    def trim(self) -> None:
        """Gives back the memory in which no rank has a buffer. Collective."""
        self._area.trim()

    def close(self) -> None:
        """Completes all requests and frees the area now. Collective, and optional.

        This rank's part of each buffer stays valid. Any other use raises InvalidState.
        """
        self._area.close()

    def __enter__(self: AnyArea) -> AnyArea:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # After an exception the other ranks may never come, so the area is left to be freed later.
        if kind is None:
            self.close()

    def _allocate(
        self, shape: Integers, dtype: DTypeLike, order: Order, name: str, alignment: int
    ) -> _core.Buffer:
        with Collective(self._area):
            if order not in ("C", "F"):
                raise InvalidArgument(f"transom: an order is 'C' or 'F', not {order!r}")
            extents = _arrays.integers(shape)
            return _core.allocate(
                self._area,
                _arrays.type_of(dtype),
                extents,
                require(name, str, "`name`"),
                alignment,
                order == "F",
            )


class WindowArea(_Area):
    """Allocates host memory that all ranks of a communicator can reach. Collective.

    Every rank must make an area's collective calls in the same order. As a context manager it
    closes itself, unless the block ends with an exception. Otherwise it lasts as long as any of its
    objects, which may be dropped in any order.

    Args:
        comm: The communicator, which the area duplicates.
        route: The route to every other rank. By default TRANSOM_ROUTE decides, or else Transom.
        progress_thread: Whether a thread processes other ranks' requests while this one computes.
        heap_bytes: What this rank reserves for `heap()`.
        placement: The NUMA nodes for this rank's memory. By default, first touch decides.
        pages: The size of the pages.
        timeout: The seconds after which a wait raises Timeout, or 0 for never. By default
            TRANSOM_TIMEOUT decides.
        check: Whether engines raise CheckError for races. By default TRANSOM_CHECK decides.
    """

    def __init__(
        self,
        comm: MPI.Comm,
        *,
        route: Route | str | None = None,
        progress_thread: bool | None = None,
        heap_bytes: int = 0,
        placement: Placement | None = None,
        pages: Pages | str = Pages.ordinary,
        timeout: float | None = None,
        check: bool | None = None,
    ) -> None:
        self._comm = require(comm, MPI.Comm, "WindowArea")
        is_running = MPI.Is_initialized() and not MPI.Is_finalized()  # or the area says why not
        where = Placement(0) if placement is None else require(placement, Placement, "`placement`")
        _ending.abort_on_uncaught_exceptions()
        area = _core.host_area(
            comm.py2f() if is_running else 0,
            is_running and MPI.Query_thread() == MPI.THREAD_MULTIPLE,
            0 if route is None else member(Route, route).value,
            _switch(progress_thread),
            _switch(check),
            member(Pages, pages) is Pages.transparent_huge,
            operator.index(heap_bytes),
            0 if timeout is None else float(timeout) or math.inf,
            where._policy,
            where._nodes,
        )
        _ending.watch_for_finalize()
        super().__init__(area)

    def comm(self) -> MPI.Comm:
        """The communicator that you gave, for your own MPI calls. Transom sends nothing on it."""
        return self._comm

    def node_ranks(self) -> list[int]:
        """The ranks on this node, ascending and including this one."""
        return self._area.node_ranks()

    def route(self, rank: SupportsIndex) -> Route:
        """How copies reach the allocated buffers of `rank`."""
        return Route(self._area.route(rank))

    def statistics(self) -> WindowAreaStatistics:
        """This rank's figures. Does not communicate."""
        return WindowAreaStatistics(*self._area.statistics()[:4])

    def allocate(
        self,
        shape: Integers,
        dtype: DTypeLike = np.float64,
        *,
        order: Order = "C",
        name: str = "",
        alignment: int = 64,
    ) -> SharedBuffer:
        """Allocates a zeroed array on this rank, ready for puts. Collective.

        The shape may differ by rank, but not the dtype, the order or the number of axes. `name` is
        for error messages.
        """
        return SharedBuffer(self._allocate(shape, dtype, order, name, alignment), self._rank, order)

    def expose(self, array: Any, *, name: str = "") -> SharedBuffer:
        """Makes your own contiguous array a buffer, which keeps the array alive. Collective.

        Other ranks cannot map it, so copies go through MPI even on one node. Keep the buffer until
        a fence or a signal has ended their use of it.
        """
        with Collective(self._area):
            exported = _exposable(array)
            require(name, str, "`name`")
        # An array such as one row has both orders, and then takes that of the other ranks.
        is_fortran = np.array(not exported.flags.c_contiguous, np.int32)
        _core.Engine(self._area, None, None)._all_reduce(is_fortran, Op.max)
        order: Order = "F" if is_fortran and exported.flags.f_contiguous else "C"
        return SharedBuffer(
            _core.expose(self._area, exported, name, order == "F"), self._rank, order
        )

    def heap(self) -> Heap:
        """The memory that `heap_bytes` reserved, from which a rank allocates by itself."""
        return Heap(self)


class Heap:
    """One rank's share of an area, from which it allocates without a collective."""

    def __init__(self, area: WindowArea) -> None:
        self._area = area._area
        self._rank = area.rank

    def allocate(
        self, count: int, dtype: DTypeLike = np.float64, *, name: str = "", alignment: int = 64
    ) -> HeapBuffer:
        """Allocates `count` zeroed elements. Raises OutOfMemory if they do not fit."""
        kind = _arrays.type_of(dtype)
        buffer, handle = _core.allocate_on_heap(
            self._area, kind, operator.index(count), name, alignment
        )
        return HeapBuffer(buffer, self._rank, handle)

    def view(self, handle: np.void, dtype: DTypeLike = np.float64) -> View:
        """The buffer that `handle` names, on any rank. Give the dtype that it was allocated with."""
        words = _arrays.element(handle, HeapHandle, "a heap's view").tobytes()
        buffer, rank = _core.open_on_heap(self._area, words, _arrays.type_of(dtype))
        return buffer.on(rank)

    def bytes_reserved(self) -> int:
        """The size of this rank's heap."""
        return self._area.statistics()[5]

    def bytes_free(self) -> int:
        """The bytes of it that are not in use."""
        return self._area.statistics()[6]


class DeviceWindowArea(_Area):
    """Allocates GPU memory that all ranks of a WindowArea reach with a StreamEngine. Collective.

    It uses each rank's current device, and raises CudaError on all ranks if any has none.

    Args:
        area: The host area, whose collectives this one's count among.
        ordering: How staged copies are ordered with a stream. By default TRANSOM_ORDERING decides.
        cuda_aware_mpi: Whether to pass device pointers to MPI.
        staging_bytes: The most that one engine has in flight to one rank through MPI.
        gate_timeout: With gates, the seconds after which a stuck copy fails the area, or 0.
    """

    def __init__(
        self,
        area: WindowArea,
        *,
        ordering: Ordering | str | None = None,
        cuda_aware_mpi: bool = False,
        staging_bytes: int = 4 << 20,
        gate_timeout: float = 0,
    ) -> None:
        host = require(area, WindowArea, "DeviceWindowArea")._area
        with Collective(host):
            how = 0 if ordering is None else member(Ordering, ordering).value
            super().__init__(
                host.device_area(how, bool(cuda_aware_mpi), staging_bytes, gate_timeout)
            )
        self._device = self._area.device()
        self._engines: weakref.WeakSet[StreamEngine] = weakref.WeakSet()

    @property
    def device(self) -> int:
        """CUDA's number for this rank's GPU."""
        return self._device

    def is_direct(self, rank: SupportsIndex) -> bool:
        """Whether copies to the buffers of `rank` are direct, and not staged through MPI."""
        return Route(self._area.route(rank)) is Route.shared

    def statistics(self) -> DeviceWindowAreaStatistics:
        """This rank's figures. Does not communicate."""
        return DeviceWindowAreaStatistics(*self._area.statistics()[:5])

    def allocate(
        self,
        shape: Integers,
        dtype: DTypeLike = np.float64,
        *,
        order: Order = "C",
        name: str = "",
        alignment: int = 64,
    ) -> DeviceBuffer:
        """Like `WindowArea.allocate`. It may wait for the whole device."""
        buffer = self._allocate(shape, dtype, order, name, alignment)
        return DeviceBuffer(buffer, self._rank, self._device, self._engines)


def use_nearest_device(area: WindowArea) -> int:
    """Makes the GPU nearest to this rank the current device, and returns its number. Collective.

    Give that number to CuPy or PyTorch too, which may keep a current device of their own.
    """
    return require(area, WindowArea, "use_nearest_device")._area.use_nearest_device()
