"""Checks of arguments that several classes share."""

import contextlib
from types import TracebackType
from typing import TypeVar

from . import _core
from ._errors import InvalidState

T = TypeVar("T")


def require(given: object, kind: type[T], taker: str) -> T:
    """Raises TypeError unless `given` is of that class."""
    if isinstance(given, kind):
        return given
    raise TypeError(f"transom: {taker} takes a {kind.__name__}, not {type(given).__name__}")


class Collective:
    """Surrounds a collective call, with the conversion of its arguments.

    If that raises on this rank before the call has begun, the other ranks get a PeerError, where
    they would otherwise wait.
    """

    __slots__ = ("_area", "_begun")

    def __init__(self, area: _core.Area) -> None:
        self._area = area
        self._begun = area.collectives_begun()

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        is_refused = isinstance(error, TypeError | ValueError | OverflowError | BufferError)
        if is_refused and self._area.collectives_begun() == self._begun:
            with contextlib.suppress(InvalidState):
                self._area.withdraw()
