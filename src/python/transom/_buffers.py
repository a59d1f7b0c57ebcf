"""Buffers in host memory, in device memory and on a heap."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, SupportsIndex

import numpy as np
from mpi4py import MPI
from numpy.typing import DTypeLike, NDArray

from . import _arrays, _core
from ._core import View
from ._errors import InvalidArgument

if TYPE_CHECKING:
    from ._engines import StreamEngine

Order = Literal["C", "F"]

#: The dtype of what `HeapBuffer.handle` returns. Zeroed memory holds null handles.
HeapHandle: np.dtype[np.void] = np.dtype([("words", np.uint64, (4,))])


def array_of(view: View, memory: _core.Bytes, order: Order = "C") -> NDArray[Any]:
    """A NumPy array of a view's shape, which keeps `memory` alive."""
    return np.ndarray(view.shape, view.dtype, memory, order=order)  # type: ignore[arg-type]


class _Buffer:
    def __init__(self, buffer: _core.Buffer, rank: int) -> None:
        self._buffer = buffer
        self._rank = rank
        self._own = buffer.on(rank)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of this rank's part."""
        return self._own.shape

    @property
    def size(self) -> int:
        """The number of elements in this rank's part."""
        return self._own.size

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._own.dtype

    def view(self) -> View:
        """This rank's part, as a view. A call that takes an array also takes the buffer itself."""
        return self._own

    _transom_view = view

    def __repr__(self) -> str:
        return f"<transom.{type(self).__name__} of shape {self.shape} and dtype {self.dtype}>"


class _HostBuffer(_Buffer):
    def __init__(self, buffer: _core.Buffer, rank: int, order: Order = "C") -> None:
        super().__init__(buffer, rank)
        self._order = order
        self._array = array_of(self._own, buffer.own_bytes(rank), order)

    @property
    def array(self) -> NDArray[Any]:
        """This rank's part, as a NumPy array. It keeps its memory, even once the area is closed."""
        return self._array[...]

    @array.setter
    def array(self, result: NDArray[Any]) -> None:
        # `buffer.array += 1` ends by assigning the array that it has changed.
        is_same = getattr(result, "__array_interface__", None) == self._array.__array_interface__
        if not is_same:
            raise AttributeError("transom: a buffer keeps its array. Assign to `array[...]`")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.array.astype(dtype or self.dtype, copy=bool(copy))

    def __dlpack__(self, /, **options: Any) -> Any:
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _arrays.CPU, 0


class SharedBuffer(_HostBuffer):
    """An array with a part on every rank of an area, which all those ranks can reach.

    It is freed once it, its views and its arrays are all gone. That is not collective.
    """

    def on(self, rank: SupportsIndex) -> View:
        """The part of any rank, with the shape that that rank gave. Does not communicate."""
        return self._buffer.on(rank)

    def span(self, rank: SupportsIndex) -> NDArray[Any]:
        """The part of a rank on this node, for plain loads and stores.

        Order them with a fence or a signal. The values are lost when the area is closed.
        """
        if rank == self._rank:
            return self.array
        return array_of(self.on(rank), self._buffer.peer_bytes(rank), self._order)

    def window(self) -> MPI.Win:
        """The window that holds this buffer, for plain MPI calls.

        It is in a lock-all epoch, so complete your calls with a flush, and never lock, fence or
        free it. It is valid until the area is closed.
        """
        return MPI.Win.f2py(self._buffer.window(self._rank)[0])

    def displacement(self, rank: SupportsIndex) -> int:
        """Where the part of `rank` begins in `window()`, in bytes."""
        return self._buffer.window(rank)[1]


class HeapBuffer(_HostBuffer):
    """An array on one rank, which other ranks reach through its handle.

    Keep it until their requests on it are complete, because its memory is reused at once.
    """

    def __init__(self, buffer: _core.Buffer, rank: int, handle: bytes) -> None:
        super().__init__(buffer, rank)
        self._handle = handle

    def handle(self) -> np.void:
        """Names the buffer to any rank. You can put it, push it or pickle it."""
        handle: np.void = np.frombuffer(self._handle, HeapHandle).copy()[0]
        return handle


class DeviceBuffer(_Buffer):
    """An array in GPU memory, with a part on every rank of a device area.

    `cupy.from_dlpack(buffer)` and `torch.from_dlpack(buffer)` give this rank's part without a copy.
    Their stream then waits for the earlier work of the area's stream engines.
    """

    def __init__(
        self, buffer: _core.Buffer, rank: int, device: int, engines: Iterable[StreamEngine]
    ) -> None:
        super().__init__(buffer, rank)
        self._device = device
        self._engines = engines

    def on(self, rank: SupportsIndex) -> View:
        """The part of any rank, with the shape that that rank gave. Does not communicate."""
        return self._buffer.on(rank)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        raise InvalidArgument(
            "transom: the host cannot read a device buffer. Give it to cupy.from_dlpack or "
            "torch.from_dlpack, or copy it with a StreamEngine"
        )

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        dtype = self.dtype
        if dtype.kind not in _arrays.DLPACK_CODES or not dtype.isnative or dtype.char in "gG":
            raise BufferError(f"transom: DLPack has no type for the dtype {dtype}")
        code = _arrays.DLPACK_CODES[dtype.kind]
        tensor = self._buffer.own_tensor(self._rank, self._device, code)
        if stream != -1:  # by which a consumer asks for no order
            for engine in list(self._engines):
                engine._precede(stream or 1)
        return tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _arrays.CUDA, self._device
