"""Boxes, grids and meshes: which cells of an array a rank has."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Integers, integers
from ._errors import InvalidArgument


def _per_axis(given: Integers, axes: int, name: str) -> tuple[int, ...]:
    """An integer for each axis. One integer stands for all."""
    values = integers(given)
    if not isinstance(given, Iterable):
        return values * axes
    if len(values) != axes:
        raise InvalidArgument(f"transom: `{name}` needs {axes} entries, but is {values}")
    return values


@dataclass(frozen=True, init=False)
class Box:
    """A rectangular part of an array: the position of its first cell, and its extents."""

    start: tuple[int, ...]
    extent: tuple[int, ...]

    def __init__(self, start: Integers, extent: Integers) -> None:
        object.__setattr__(self, "extent", integers(extent))
        object.__setattr__(self, "start", _per_axis(start, len(self.extent), "start"))

    @property
    def size(self) -> int:
        """The number of its cells."""
        return math.prod(self.extent)

    @property
    def slices(self) -> tuple[slice, ...]:
        """The subscript that picks it from the whole array."""
        return tuple(slice(first, first + count) for first, count in zip(self.start, self.extent))


@dataclass(frozen=True, init=False)
class Grid:
    """An array that is split into one block for each rank, as this rank sees it.

    All ranks give the same values, except for `interior`. A single value of `width`, `width_above`
    or `periodic` stands for all axes.

    Args:
        ranks: The blocks along each axis. As in `MPI.Comm.Create_cart`, the last varies fastest.
        interior: The cells that this rank owns along each axis.
        width: The ghost layers on each side.
        periodic: Whether each axis wraps around. Ghosts at other borders are left as they are.
        column_major: Whether the first axis of a flat field varies fastest.
        faces_only: Whether to skip edges and corners, which a star-shaped stencil does not read.
        width_above: The ghost layers on the upper side, if `width` is only that of the lower.
    """

    ranks: tuple[int, ...]
    interior: tuple[int, ...]
    width: tuple[int, ...]
    periodic: tuple[bool, ...]
    column_major: bool
    faces_only: bool
    width_above: tuple[int, ...]

    def __init__(
        self,
        ranks: Integers,
        interior: Integers,
        width: Integers = 0,
        periodic: bool | Iterable[bool] = False,
        column_major: bool = False,
        faces_only: bool = False,
        width_above: Integers | None = None,
    ) -> None:
        blocks = integers(ranks)
        axes = len(blocks)
        wraps = (
            [bool(one) for one in periodic] if isinstance(periodic, Iterable) else bool(periodic)
        )
        vars(self).update(
            ranks=blocks,
            interior=_per_axis(interior, axes, "interior"),
            width=_per_axis(width, axes, "width"),
            periodic=tuple(map(bool, _per_axis(wraps, axes, "periodic"))),
            column_major=bool(column_major),
            faces_only=bool(faces_only),
            width_above=_per_axis(
                width if width_above is None else width_above, axes, "width_above"
            ),
        )

    def extents(self) -> tuple[int, ...]:
        """The shape of a field, including its ghosts."""
        return tuple(map(sum, zip(self.width, self.interior, self.width_above)))

    def cells(self) -> int:
        """The number of cells in a field, including its ghosts."""
        return math.prod(self.extents())

    def coordinates(self, rank: int) -> tuple[int, ...]:
        """The position of the block that `rank` owns."""
        return tuple(int(one) for one in np.unravel_index(rank, self.ranks))


@dataclass(frozen=True, eq=False)
class Mesh:
    """This rank's part of an unstructured mesh. Each list may be a `range`, which takes no memory.

    By default a field holds the owned cells and then the ghosts, each in the order given here.

    Args:
        owned: The global indices of the cells that this rank owns. No cell may be owned twice.
        ghosts: Those of its ghosts. Each must be owned by some rank, which may be this one.
        owned_at: The place in a field of each owned cell.
        ghosts_at: The same for the ghosts.
        cells: The number of cells in a field, if it goes on after the last of those.
    """

    owned: ArrayLike = ()
    ghosts: ArrayLike = ()
    owned_at: ArrayLike | None = None
    ghosts_at: ArrayLike | None = None
    cells: int | None = None


def lists_of(mesh: Mesh) -> tuple[range | NDArray[Any], ...]:
    """The mesh's lists as ranges or as copies, which no other thread can change."""

    def copy_of(name: str) -> range | NDArray[Any]:
        given = getattr(mesh, name)
        if isinstance(given, range) and given.step == 1:
            return given
        array = np.asarray(() if given is None else given)
        if array.size == 0:
            return range(0)
        if array.ndim != 1 or array.dtype.kind not in "iu":
            raise InvalidArgument(
                f"transom: a mesh's `{name}` is a flat array of integers, but this one has the "
                f"shape {array.shape} and the dtype {array.dtype}"
            )
        return array.astype(f"{array.dtype.kind}{max(array.itemsize, 4)}", order="C")

    return tuple(map(copy_of, ("owned", "ghosts", "owned_at", "ghosts_at")))
