"""Dtypes, and the conversions of arrays and indices that the extension leaves to Python."""

import operator
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InvalidArgument, OutOfRange

Integers = SupportsIndex | Iterable[SupportsIndex]

# In the order of transom_builtin_type, from TRANSOM_BOOL on.
_BUILTIN = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"]

#: The C interface's type for each dtype so far, and the reverse. A name stands for a type of DLPack
#: that NumPy lacks.
types: dict[np.dtype[Any], int] = {np.dtype(code): 2 + i for i, code in enumerate(_BUILTIN)}
dtypes: dict[int, np.dtype[Any] | str] = {number: dtype for dtype, number in types.items()}

#: DLPack's codes for NumPy's kinds of number, and for the kinds of memory that Transom reaches.
DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_BFLOAT = 4
CPU, CUDA, _PINNED, MANAGED = 1, 2, 3, 13


def _name_of(dtype: np.dtype[Any]) -> str:
    """A name that equal dtypes share, however they were made."""
    if dtype.subdtype is not None:
        return f"{_name_of(dtype.base)}{list(dtype.shape)}"
    if dtype.fields is None or dtype.names is None:
        return str(dtype)
    fields = ((name, *dtype.fields[name][:2]) for name in dtype.names)
    return "{" + ", ".join(f"{name}: {_name_of(kind)} at {at}" for name, kind, at in fields) + "}"


def _create_type(name: str, size: int, alignment: int) -> int:
    from ._core import create_type  # which imports this module

    return create_type(name, size, alignment)


def type_of(given: DTypeLike) -> int:
    """The C interface's type for a dtype. Raises InvalidArgument if bytes cannot stand for it."""
    dtype = np.dtype(given)
    if dtype in types:
        return types[dtype]
    if dtype.hasobject:
        raise InvalidArgument(
            f"transom: the dtype {dtype} holds Python objects, which mean nothing on another rank"
        )
    if dtype.subdtype is not None or dtype.itemsize == 0:
        raise InvalidArgument(
            f"transom: the dtype {dtype} is no element of an array. "
            "Give it a length, or make it a field of a structured dtype"
        )
    number = _create_type(_name_of(dtype), dtype.itemsize, 1 if dtype.names else dtype.alignment)
    dtypes[number] = dtype
    types[dtype] = number
    return number


def type_of_dlpack(code: int, bits: int, lanes: int) -> int:
    """The C interface's type for one of DLPack."""
    kinds = [kind for kind, known in DLPACK_CODES.items() if known == code]
    if lanes != 1 or bits == 0 or bits % 8 != 0:
        raise InvalidArgument(
            f"transom: a DLPack element of {lanes} x {bits} bits is not supported"
        )
    size = bits // 8
    if kinds and (kinds[0], size) not in {("c", 4), ("f", 16)}:
        return type_of(f"{kinds[0]}{size}")
    name = f"bfloat{bits}" if code == _BFLOAT else f"DLPack type {code} of {bits} bits"
    number = _create_type(name, size, size & -size)
    dtypes.setdefault(number, name)
    return number


def _steady_tensor(tensor: Any, device: int, call: str) -> Any:
    """PyTorch exports a tensor, and not its storage, which the program may replace or resize."""
    if tensor.is_neg():
        raise InvalidArgument(f"transom: {call} was given a lazy negation. Use its resolve_neg()")
    storage = tensor.untyped_storage()
    if device in (CPU, _PINNED) and storage.resizable():
        tensor.new_empty(0, dtype=sys.modules["torch"].uint8).set_(
            storage
        ).numpy()  # which fixes it
    return tensor.detach()


def export(array: Any, stream: int | None, call: str) -> object:
    """An array as a View, a plain NumPy array or a DLPack capsule, without a copy.

    The later work of `stream` then waits for whatever is still producing a device array.
    """
    if hasattr(array, "_transom_view"):
        return array._transom_view()
    if isinstance(array, np.ndarray):
        return np.asarray(array)
    if isinstance(array, np.generic):
        copy = np.array(array)
        copy.flags.writeable = False  # as nobody would see what is written to it
        return copy
    try:
        memory = memoryview(array)
    except (TypeError, BufferError):
        pass
    else:
        return np.asarray(memory)
    if not hasattr(array, "__dlpack__"):
        hint = ". For one number, use put_value" if isinstance(array, int | float | complex) else ""
        raise TypeError(
            f"transom: {call} takes views, buffers, and arrays that have the buffer protocol or "
            f"DLPack, but was given {type(array).__name__}{hint}"
        )
    device = array.__dlpack_device__()[0]
    if device not in (CPU, CUDA, _PINNED, MANAGED):
        raise InvalidArgument(f"transom: {call} cannot reach memory of DLPack's device {device!r}")
    if hasattr(array, "untyped_storage"):
        array = _steady_tensor(array, device, call)
    ordering = {"stream": stream} if device in (CUDA, MANAGED) else {}
    try:
        return array.__dlpack__(**ordering, max_version=(1, 0), copy=False)
    except TypeError:  # which is how a producer says that it predates DLPack 1
        return array.__dlpack__(**ordering)


class Exported:
    """Offers NumPy a capsule of host memory."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __dlpack__(self, /, **options: object) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU, 0


def is_array(given: object) -> bool:
    """Whether it is memory of some dtype, and no Python value such as a number or a tuple."""
    return not isinstance(given, int | float | complex | str | tuple | list | range | np.generic)


def _check_records(given: object, dtype: np.dtype[Any], call: str) -> None:
    """NumPy would truncate a field's value, and copy a lone number into every field."""
    if isinstance(given, list):
        for record in given:
            _check_records(record, dtype, call)
    elif isinstance(given, tuple):
        for value, name in zip(given, dtype.names or ()):
            convert(value, dtype[name].base, call)
    elif getattr(given, "dtype", None) != dtype:
        raise TypeError("a record is a tuple, with a value for each field")


def convert(given: object, dtype: np.dtype[Any], call: str) -> NDArray[Any]:
    """A new array of Python values. Raises InvalidArgument if an integer dtype would change one."""
    try:
        if dtype.names is not None:
            _check_records(given, dtype, call)
        elif dtype.kind in "biufc":
            numbers = np.asarray(given)
            if numbers.dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
                raise TypeError("it is no number of that kind")
            if dtype.kind in "biu" and numbers.dtype != dtype:
                with np.errstate(invalid="ignore"):
                    converted = numbers.astype(dtype)
                if converted.tolist() != numbers.tolist():
                    raise ValueError("its value would change")
        return np.array(given, dtype)
    except InvalidArgument:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgument(f"transom: {call} cannot make {given!r} a {dtype}: {error}") from None


def element(given: object, dtype: np.dtype[Any], call: str) -> NDArray[Any]:
    """A new array without axes, which holds one Python value."""
    value = convert(given, dtype, call)
    if value.size != 1:
        raise InvalidArgument(f"transom: {call} takes one value, but was given {value.size}")
    return value


def integers(given: Integers) -> tuple[int, ...]:
    """One integer or several, as NumPy takes them for a shape."""
    if isinstance(given, Iterable) and getattr(given, "ndim", 1) != 0:
        return tuple(operator.index(one) for one in given)
    return (operator.index(given),)  # type: ignore[arg-type]


def index(given: Any, extent: int) -> int | NDArray[Any]:
    """An entry of a subscript as an int, or as a flat array of integers of 4 or 8 bytes."""
    array = np.asarray(given)
    kind = array.dtype.kind
    if array.ndim == 1 and kind in "iu":
        is_usable = array.itemsize >= 4 and array.dtype.isnative
        return array if is_usable else array.astype(f"{kind}8")
    if array.ndim == 0 and kind != "b" and hasattr(given, "__index__"):
        return int(operator.index(given))
    if array.ndim == 1 and kind == "b":
        if len(array) != extent:
            raise OutOfRange(f"transom: a mask of {len(array)} does not fit an axis of {extent}")
        return np.flatnonzero(array)
    if array.shape == (0,):
        return np.empty(0, np.int64)
    raise OutOfRange(
        "transom: an index is an integer, a slice, an ellipsis, None, or a flat array of integers "
        f"or Booleans, but this one has the shape {array.shape} and the dtype {array.dtype}"
    )
