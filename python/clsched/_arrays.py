"""Which host memory the library can use as it is."""

import array
import math
import mmap
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import mistake, to_count

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...]

# By `dtype.kind`, the numbers of `detail::Category`.
_CATEGORIES = {"i": 0, "u": 1, "b": 1, "f": 2, "c": 3, "V": 5}


def element_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Its category and size."""
    if dtype.kind not in _CATEGORIES or dtype.hasobject or dtype.itemsize == 0:
        raise mistake(
            f"the dtype {dtype} means nothing on a device; use numbers, or records of them"
        )
    if not dtype.isnative:
        raise mistake(f"the dtype {dtype} has the wrong byte order; convert it with astype")
    return _CATEGORIES[dtype.kind], dtype.itemsize


def to_array(x: Any, what: str, writes: bool = False) -> Array:
    """`x` itself, or an array over its memory. A copy would take the job's order from the data."""
    if not isinstance(x, np.ndarray):
        try:
            if isinstance(x, np.generic):
                raise TypeError
            x = np.asarray(memoryview(x))
        except TypeError:
            raise TypeError(
                f"{what} needs a NumPy array, not {type(x).__name__}; make one with np.array"
            ) from None
    if not (x.flags.c_contiguous and x.flags.aligned):
        problem = "not aligned" if x.flags.c_contiguous else "strided, not contiguous in C order"
        raise mistake(f"{what} was given an array that is {problem}; pass x.copy()")
    if writes and not x.flags.writeable:
        raise mistake(f"{what} was given a read-only array; pass in_(x), or a writable copy")
    return np.asarray(x)


def to_layout(
    shape: Shape, dtype: DTypeLike, what: str
) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The shape, the dtype and the bytes of a new array."""
    sides = tuple(to_count(n, 0, what) for n in (shape if isinstance(shape, tuple) else [shape]))
    own = np.dtype(dtype)
    size = math.prod(sides) * element_of(own)[1]
    return sides, own, min(size, 2**63)


def owner_of(x: Array) -> object:
    """The object whose end frees the memory of `x`, as far as that can be told."""
    while isinstance(x.base, np.ndarray):
        x = x.base
    exporter = x.base.obj if isinstance(x.base, memoryview) else x.base
    return exporter if isinstance(exporter, array.array | bytearray | mmap.mmap) else x
