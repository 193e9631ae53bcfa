"""What numbers a dtype holds, for the library to compare with a kernel's types."""

import enum
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _core
from ._errors import mistake


class Category(enum.IntEnum):
    """The numbers of `detail::Category`."""

    signed = 0
    unsigned = 1
    real = 2
    complex = 3
    raw_byte = 4
    record = 5
    list = 6


_BY_KIND = {
    "i": Category.signed,
    "u": Category.unsigned,
    "b": Category.unsigned,
    "f": Category.real,
    "c": Category.complex,
    "V": Category.record,
}

# An offset, a category, the size of each number, and their count.
Field = tuple[int, int, int, int]

RAW_BYTES = _core.Element.of(Category.raw_byte, 1, [])


def _fields(dtype: np.dtype[Any], offset: int, count: int) -> Iterator[Field]:
    """Of `count` elements in a row."""
    if dtype.subdtype is not None:
        yield from _fields(dtype.base, offset, count * math.prod(dtype.shape))
    elif dtype.fields is not None:
        for start in range(offset, offset + count * dtype.itemsize, dtype.itemsize or 1):
            for name in dtype.names or ():
                yield from _fields(dtype[name], start + dtype.fields[name][1], 1)
    elif dtype.kind == "c":
        yield offset, Category.real, dtype.itemsize // 2, 2 * count
    elif dtype.kind in "iubf":
        yield offset, _BY_KIND[dtype.kind], dtype.itemsize, count
    elif dtype.kind in "mM":
        yield offset, Category.signed, dtype.itemsize, count
    else:
        yield offset, Category.raw_byte, 1, count * dtype.itemsize


@functools.lru_cache(maxsize=256)
def element_of(dtype: np.dtype[Any]) -> _core.Element:
    if dtype.kind not in _BY_KIND or dtype.hasobject or dtype.itemsize == 0:
        raise mistake(
            f"the dtype {dtype} means nothing on a device; use numbers, or records of them"
        )
    # dtype.isnative does not look inside a field that is an array.
    if dtype != dtype.newbyteorder("="):
        raise mistake(
            f"the dtype {dtype} has the wrong byte order; "
            "convert it with x.astype(x.dtype.newbyteorder('='))"
        )
    fields = sorted(_fields(dtype, 0, 1)) if dtype.kind in "cV" else []
    return _core.Element.of(_BY_KIND[dtype.kind], dtype.itemsize, [f for f in fields if f[3]])


@functools.lru_cache(maxsize=256)
def list_of(dtypes: tuple[np.dtype[Any], ...]) -> _core.Element:
    """Separate numbers of these types, packed one after another."""
    fields: list[Field] = []
    size = 0
    for dtype in dtypes:
        fields.extend(_fields(dtype, size, 1))
        size += dtype.itemsize
    return _core.Element.of(Category.list, size, fields)
