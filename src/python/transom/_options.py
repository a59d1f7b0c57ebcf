"""The enumerations and options of areas and engines. Their numbers are those of the C interface."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from mpi4py import MPI

from ._errors import InvalidArgument

E = TypeVar("E", bound=enum.Enum)


class Op(enum.IntEnum):
    """How accumulates and reductions combine elements.

    The bitwise operations take integers only, and complex numbers take only `sum`.
    """

    sum = 0
    min = 1
    max = 2
    bit_and = 3
    bit_or = 4
    bit_xor = 5


class Route(enum.Enum):
    """How one rank reaches another's memory."""

    shared = 1
    rma = 2
    message = 3
    gasnet = 4
    nccl = 5


class Ordering(enum.Enum):
    """How a copy of device memory that is staged through MPI is ordered with its stream."""

    events = 1
    gates = 2


class Pages(enum.Enum):
    """The size of the pages behind an area."""

    ordinary = 0
    transparent_huge = 1


class Merit(enum.Enum):
    """The measure by which `Placement.best` chooses a NUMA node."""

    bandwidth = 5
    latency = 6
    capacity = 7


def member(kind: type[E], given: E | str) -> E:
    """A member of an enumeration, given as such or by its name."""
    if isinstance(given, kind):
        return given
    if isinstance(given, str) and given in kind.__members__:
        return kind[given]
    names = ", ".join(kind.__members__)
    raise InvalidArgument(f"transom: {given!r} is no transom.{kind.__name__}. Choose from {names}")


AnyOp = Op | MPI.Op | str
_MPI_OPS = (MPI.SUM, MPI.MIN, MPI.MAX, MPI.BAND, MPI.BOR, MPI.BXOR)


def op_of(given: AnyOp) -> Op:
    """An Op, given as such, by its name, or as the same operation of mpi4py."""
    if not isinstance(given, MPI.Op):
        return member(Op, given)
    if given not in _MPI_OPS:
        raise InvalidArgument(
            "transom: MPI's operations here are SUM, MIN, MAX, BAND, BOR and BXOR"
        )
    return Op(_MPI_OPS.index(given))


@dataclass(frozen=True)
class Placement:
    """On which NUMA nodes an area puts its pages. Nodes are numbered as by `numactl -H`."""

    _policy: int = 1
    _nodes: tuple[int, ...] = ()

    @staticmethod
    def nearest() -> Placement:
        """On the node of the thread that creates the area."""
        return Placement()

    @staticmethod
    def bind(nodes: Iterable[int]) -> Placement:
        """On these nodes, and no others."""
        return Placement(2, tuple(nodes))

    @staticmethod
    def interleave(nodes: Iterable[int] = ()) -> Placement:
        """Round-robin on these nodes, or on all if none is given."""
        return Placement(3, tuple(nodes))

    @staticmethod
    def prefer(node: int) -> Placement:
        """On this node while it has room, and then elsewhere."""
        return Placement(4, (node,))

    @staticmethod
    def best(merit: Merit | str) -> Placement:
        """On the best node near the thread that creates the area."""
        return Placement(member(Merit, merit).value)
