"""Halos and redistributions, which repeat a pattern of copies."""

from collections.abc import Iterable
from typing import Any

from . import _core
from ._arguments import Collective, require
from ._engines import BaseEngine, Engine, StreamEngine
from ._errors import InvalidArgument
from ._layouts import Box, Grid, Mesh, lists_of
from ._options import AnyOp, op_of


class Halo(_core.Halo):
    """A plan for filling ghost cells from the ranks that own them, and for adding them back.

    A field is any writable array on this rank, with any strides. It has the grid's extents or the
    mesh's count, or is flat. One more axis at the end gives each cell several values. All ranks
    must make the same exchanges, with the same dtypes in the same order. An exchange waits only for
    the neighbours, and keeps its fields alive.

    Args:
        engine: On a StreamEngine, exchanges are enqueued in its stream, and take device arrays too.
        layout: A grid, a mesh, or the grids of staggered fields. Building the halo is collective.
        cell_bytes: If given, buffers for cells of this size, over all fields, are reserved at once.
    """

    def __init__(
        self,
        engine: Engine | StreamEngine,
        layout: Grid | Mesh | Iterable[Grid],
        *,
        cell_bytes: int | None = None,
    ) -> None:
        dma = self._engine = require(engine, BaseEngine, "Halo")
        with Collective(dma._area):
            if isinstance(layout, Mesh):
                super().__init__(dma, lists_of(layout), layout.cells or 0, cell_bytes or 0)
            else:
                given = layout if isinstance(layout, Iterable) else [layout]
                grids = [require(grid, Grid, "Halo") for grid in given]
                super().__init__(dma, grids, cell_bytes or 0)

    def start(self, *fields: Any) -> None:
        """Starts an exchange. Until `finish`, do not change the outer cells or use the ghosts."""
        self._run(fields, None, False)

    def reduce(self, op: AnyOp, *fields: Any) -> None:
        """Combines every ghost into the cell that it mirrors, in an order that never changes."""
        self._run(fields, op_of(op), True)

    def start_reduce(self, op: AnyOp, *fields: Any) -> None:
        """Starts a reduction. Until `finish`, do not change the ghosts."""
        self._run(fields, op_of(op), False)


class Redistribution:
    """A plan for moving an array from one division among the ranks to another. Collective.

    Each rank has one box of the array, and wants one. The boxes that ranks have must not overlap,
    and must cover those that they want. A local array has its box's extents and any strides, or is
    flat. One more axis at the end gives each cell several values.
    """

    def __init__(self, engine: Engine | StreamEngine, want: Box, have: Box) -> None:
        self._engine = require(engine, BaseEngine, "Redistribution")
        with Collective(engine._area):
            axes = [len(require(box, Box, "Redistribution").extent) for box in (want, have)]
            if axes[0] != axes[1]:
                raise InvalidArgument(
                    f"transom: `want` has {axes[0]} axes, but `have` has {axes[1]}"
                )
            self._plan = _core.Redistribution(engine, want, have)

    def run(self, to: Any, source: Any) -> None:
        """Fills `to`, which holds the box that this rank wants, from all ranks' `source`."""
        self._plan.run(to, source, True)

    def start(self, to: Any, source: Any) -> None:
        """Starts a run. Until `finish`, do not change `source` or use `to`."""
        self._plan.run(to, source, False)

    def finish(self) -> None:
        """Completes the run that was started."""
        self._plan.finish()
