"""What a kernel gets by value."""

import operator
from typing import SupportsIndex, TypeAlias

import numpy as np

from . import _core
from ._elements import RAW_BYTES, element_of, list_of
from ._errors import mistake
from ._pyopencl import remedy_for

Native: TypeAlias = _core.Record | float


def _to_integer(value: SupportsIndex, where: str) -> int:
    number = operator.index(value)
    if not -(2**63) <= number < 2**64:
        bound = f"at least {-(2**63)}" if number < 0 else f"at most {2**64 - 1}"
        raise mistake(f"{where} must be {bound}; for a floating-point parameter, pass float(x)")
    return number


def _to_scalar(value: object, where: str) -> np.generic:
    """One of a tuple's numbers, in a type that holds it."""
    if isinstance(value, float | complex):
        return np.complex128(value) if isinstance(value, complex) else np.float64(value)
    if isinstance(value, np.number | np.bool_):
        return value
    if isinstance(value, SupportsIndex):
        number = _to_integer(value, where)
        return np.int64(number) if number < 0 else np.uint64(number)
    raise TypeError(f"{where}: a tuple must hold numbers, not a {type(value).__name__}")


def to_value(value: object, where: str) -> Native:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return to_value(value[()], where)
    if isinstance(value, complex):
        value = np.complex128(value)
    if isinstance(value, np.void | np.complexfloating | np.longdouble):
        return _core.Record.of(element_of(value.dtype), value.tobytes())
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, np.bool_):
        return int(value)
    if isinstance(value, SupportsIndex) and not isinstance(value, np.timedelta64):
        return _to_integer(value, where)
    if isinstance(value, bytes | bytearray):
        return _core.Record.of(RAW_BYTES, bytes(value))
    if isinstance(value, tuple) and value:
        numbers = [_to_scalar(part, where) for part in value]
        element = list_of(tuple(number.dtype for number in numbers))
        return _core.Record.of(element, b"".join(number.tobytes() for number in numbers))
    if remedy := remedy_for(value):
        raise TypeError(f"{where}: a pyopencl.{type(value).__name__} is no argument; {remedy}")
    raise TypeError(
        f"{where}: a {type(value).__name__} means nothing on a device; pass a number, a tuple of "
        "them, a NumPy scalar or record, bytes, or a NumPy array"
    )
