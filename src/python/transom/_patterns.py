"""Distributed arrays and mailboxes, which serve irregular access."""

from collections.abc import Callable
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arrays, _core
from ._areas import WindowArea
from ._arguments import Collective, require
from ._arrays import Integers
from ._buffers import array_of
from ._core import View
from ._engines import Engine
from ._errors import InvalidArgument
from ._layouts import Box


class DistributedArray:
    """One zeroed array over all ranks of an area, each of which has one block. Collective.

    Index it as a NumPy array to get a view of those cells, whichever ranks have them. That view is
    the far side of an Engine's put, get, accumulate or atomic.

    Args:
        area: The area that allocates it.
        shape: The cells along each axis. Of n cells in p blocks, the first n % p have one more.
        dtype: The type of a cell.
        ranks: The blocks along each axis. Transom chooses those that are 0.
        name: For error messages.
    """

    def __init__(
        self,
        area: WindowArea,
        shape: Integers,
        dtype: DTypeLike = np.float64,
        *,
        ranks: Integers | None = None,
        name: str = "",
    ) -> None:
        host = require(area, WindowArea, "DistributedArray")._area
        with Collective(host):
            extents = _arrays.integers(shape)
            blocks = () if ranks is None else self._for_each_axis(ranks, len(extents), "`ranks`")
            self._array = _core.distribute(host, _arrays.type_of(dtype), extents, blocks, name)
        self._whole = self._array.whole()
        self._flat = self._whole.reshape(-1)
        self._local = array_of(*self._array.local())

    @staticmethod
    def _for_each_axis(given: Integers, axes: int, name: str) -> tuple[int, ...]:
        values = _arrays.integers(given)
        if len(values) != axes:
            raise InvalidArgument(f"transom: {name} is {values}, but the array has {axes} axes")
        return values

    @property
    def shape(self) -> tuple[int, ...]:
        """The cells along each axis of the whole array."""
        return self._whole.shape

    @property
    def size(self) -> int:
        """The number of cells in the whole array."""
        return self._whole.size

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of a cell."""
        return self._whole.dtype

    def ranks(self) -> tuple[int, ...]:
        """The blocks along each axis."""
        return tuple(self._array.ranks()[: self._whole.ndim])

    def block(self, rank: SupportsIndex) -> Box:
        """The cells that `rank` has."""
        start, extent = self._array.block(rank)
        return Box(start[: self._whole.ndim], extent[: self._whole.ndim])

    def owner(self, position: Integers) -> int:
        """The rank that has a cell."""
        return self._array.owner(self._for_each_axis(position, self._whole.ndim, "the position"))

    def local(self) -> NDArray[Any]:
        """This rank's block, as a NumPy array that keeps its memory alive."""
        return self._local[...]

    def box(self, start: Integers | Box, extent: Integers = ()) -> View:
        """The cells of a box. Unlike a slice, it must lie within the array."""
        box = start if isinstance(start, Box) else Box(start, extent)
        self._for_each_axis(box.extent, self._whole.ndim, "the box's extent")
        part = self._whole[box.slices]
        if part.shape != box.extent or min(box.start) < 0:
            raise InvalidArgument(f"transom: {box} is beyond an array of shape {self.shape}")
        return part

    def select(self, indices: ArrayLike) -> View:
        """The cells at a list of row-major indices into the whole array, in that order."""
        return self._flat[indices,]

    def __getitem__(self, key: Any) -> View:
        return self._whole[key]

    def __array__(self, *options: object, **more: object) -> NoReturn:
        raise TypeError("transom: a distributed array is on all ranks. Use local(), or get a part")

    def _transom_view(self) -> View:
        return self._whole


class Mailbox:
    """Carries items of one dtype to ranks that do not know how many will come. Collective.

    A mailbox has no capacity. Only one thread at a time may use it.
    """

    def __init__(self, engine: Engine, dtype: DTypeLike) -> None:
        with Collective(require(engine, Engine, "Mailbox")._area):
            self._dtype = np.dtype(dtype)
            self._mail = _core.mailbox(engine, _arrays.type_of(dtype))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of an item."""
        return self._dtype

    def push(self, rank: SupportsIndex, items: Any) -> None:
        """Copies items, for `rank` to handle in an exchange. It never waits for another rank.

        `items` is an array of the mailbox's dtype, one Python value, or a list of such values.
        """
        if not _arrays.is_array(items):
            items = _arrays.convert(items, self._dtype, "push")
        self._mail.push(rank, items)

    def exchange(self, handler: Callable[[int, NDArray[Any]], object]) -> None:
        """Calls `handler(sender, items)` with the items that come to this rank. Collective.

        It returns once every item on every rank has been handled, also those that handlers push.
        `items` is a flat array that you may keep. If a handler raises an exception, it reaches its
        caller, and the other ranks get a PeerError.
        """
        if not callable(handler):
            raise TypeError(f"transom: exchange takes a function, not {type(handler).__name__}")
        self._mail.exchange(
            lambda sender, items: handler(sender, np.frombuffer(items, self._dtype))
        )
