"""Engines, which move data. The calls that must be quickest are in the extension's base class."""

from __future__ import annotations

import operator
from typing import Any, SupportsIndex, TypeVar

import numpy as np

from . import _arrays, _core
from ._areas import DeviceWindowArea, WindowArea
from ._arguments import Collective, require
from ._core import Request, Signal, View
from ._options import AnyOp, op_of

T = TypeVar("T")


def view(array: Any) -> View:
    """A view of any array, without a copy.

    NumPy's `u[rows]` is a copy, so to scatter into `u`, get into `view(u)[rows]`.
    """
    return _core.view(array)


class BaseEngine(_core.Engine):
    """What host and stream engines share."""

    def __init__(self, area: _core.Area, stream: int | None, owner: object) -> None:
        super().__init__(area, stream, owner)
        self._area = area

    def accumulate(self, to: Any, source: Any, op: AnyOp, signal: Signal | None = None) -> Request:
        """Combines `source` into `to`, atomically for each element, and then adds 1 to `signal`.

        An element that a selection names several times gets all its values.
        """
        return self._accumulate(to, source, op_of(op), signal)

    def put_value(self, to: Any, value: object, signal: Signal | None = None) -> Request:
        """Puts a Python value into `to`, which has one element, and then adds 1 to `signal`."""
        target = _core.view(to)
        return self._put_value(target, _arrays.element(value, target.dtype, "put_value"), signal)


class Engine(BaseEngine):
    """Issues puts, gets and atomics on the buffers of one area, as asynchronous requests.

    Each side of a copy is a view, a buffer, or an array that has the buffer protocol or DLPack, and
    the destination comes first. Requests complete in any order, and keep their arrays alive. Only
    one thread at a time may use an engine. Creating one is cheap, and not collective.
    """

    def __init__(self, area: WindowArea) -> None:
        super().__init__(require(area, WindowArea, "Engine")._area, None, None)

    def flush(self, rank: SupportsIndex | None = None) -> None:
        """Returns once all this engine's requests are complete, or all those to `rank`."""
        if rank is None:
            self._flush()
        else:
            self._flush_rank(rank)

    def accumulate_value(
        self, to: Any, value: object, op: AnyOp, signal: Signal | None = None
    ) -> Request:
        """Combines a Python number into `to`, which has one element."""
        target = _core.view(to)
        operand = _arrays.element(value, target.dtype, "accumulate_value")
        return self._accumulate_value(target, operand, op_of(op), signal)

    def fetch_add(self, target: Any, value: int) -> int:
        """Atomically adds to the one integer of `target`, and returns what it held. Blocks."""
        element = _core.view(target)
        word = _arrays.element(value, element.dtype, "fetch_add")
        self._update(element, word, None)
        return int(word.item())

    def compare_exchange(self, target: Any, expected: int, desired: int) -> int:
        """Atomically stores `desired` if `target` holds `expected`, and returns what it held."""
        element = _core.view(target)
        word = _arrays.element(desired, element.dtype, "compare_exchange")
        self._update(element, word, _arrays.element(expected, element.dtype, "compare_exchange"))
        return int(word.item())

    def all_reduce(self, values: T, op: AnyOp) -> T:
        """Combines a number over all ranks, or each element of an array in place. Collective.

        It returns the number, or the array. All ranks get the same bits.
        """
        result: Any
        with Collective(self._area):
            if isinstance(values, int | float | complex | np.generic):
                is_numpy = isinstance(values, np.generic)
                is_int = isinstance(values, int)
                one = (
                    _arrays.element(values, np.dtype(np.int64), "all_reduce") if is_int else values
                )
                word = np.array(one)
                self._all_reduce(word, op_of(op))
                result = word[()] if is_numpy else word.item()
            else:
                self._all_reduce(values, op_of(op))
                result = values
        return result  # type: ignore[no-any-return]


def _number_of(stream: Any) -> int:
    """The `cudaStream_t` of a stream, with 1 for the legacy default stream, as in DLPack."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    for name in ("ptr", "cuda_stream"):  # CuPy's and PyTorch's
        stream = getattr(stream, name, stream)
    return 1 if stream is None else operator.index(stream) or 1


class StreamEngine(BaseEngine):
    """Like Engine, but it enqueues its requests in a CUDA stream.

    A request reads a CuPy or PyTorch array after the work that is in that library's current stream.
    Later work sees a request's results if it is in the engine's stream, so give the stream that you
    compute on.

    Args:
        area: The device area. The engine reaches its buffers, and those of its host area.
        stream: A stream of CuPy or PyTorch, or the number of a `cudaStream_t`. None or 0 is the
            legacy default stream.
    """

    def __init__(self, area: DeviceWindowArea, stream: Any = None) -> None:
        self._stream = _number_of(stream)
        super().__init__(
            require(area, DeviceWindowArea, "StreamEngine")._area, self._stream, stream
        )
        area._engines.add(self)

    def stream(self) -> int:
        """The number of the engine's stream, in which 1 is the legacy default stream."""
        return self._stream

    def copy(self, to: Any, source: Any) -> Request:
        """Copies `source` into `to`, which are both on this rank."""
        return self._copy(to, source)

    def flush(self) -> None:
        """Blocks the host until all this engine's requests are complete, at their targets too."""
        self._flush()

    def synchronize(self) -> None:
        """Processes other ranks' requests until the stream is idle."""
        self._synchronize()
