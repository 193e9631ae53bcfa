"""Which host memory the library can use as it is."""

import array
import math
import mmap
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._elements import element_of
from ._errors import mistake, to_count
from ._pyopencl import remedy_for

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...]


def _obstacle(x: Array, writes: bool) -> str:
    """Why the array cannot be used where it lies, and what gives the result that was meant."""
    if x.flags.f_contiguous and x.flags.aligned:
        return (
            "in Fortran order; pass x.T, the same memory, to a kernel that takes it "
            "column by column, or keep it in C order for one that takes it row by row"
        )
    problem = "not aligned" if x.flags.c_contiguous else "strided, not contiguous in C order"
    if writes:
        return f"{problem}; pass y = x.copy(), and set x[...] = y once the job is done"
    return f"{problem}; pass x.copy()"


def is_fortran(x: object) -> bool:
    return isinstance(x, np.ndarray) and x.flags.f_contiguous and not x.flags.c_contiguous


def to_array(x: Any, what: str, writes: bool = False, any_order: bool = False) -> Array:
    """`x` itself, or an array over its memory. A copy would take the job's order from the data."""
    if not isinstance(x, np.ndarray):
        try:
            if isinstance(x, np.generic):
                raise TypeError
            x = np.asarray(memoryview(x))
        except TypeError:
            remedy = remedy_for(x) or "make one with np.array"
            raise TypeError(
                f"{what} needs a NumPy array, not {type(x).__name__}; {remedy}"
            ) from None
    if not ((x.flags.c_contiguous or (any_order and x.flags.f_contiguous)) and x.flags.aligned):
        raise mistake(f"{what} was given an array that is {_obstacle(x, writes)}")
    if writes and not x.flags.writeable:
        raise mistake(f"{what} was given a read-only array; pass in_(x), or a writable copy")
    return np.asarray(x)


def check_fortran_order(
    arrays: Sequence[Array], shapes: Sequence[tuple[int, ...]], sides: list[int]
) -> None:
    """`arrays` are in Fortran order, and the call's others have these `shapes`.

    A kernel sees only the memory. So either the range must run through the arrays as they lie, or
    it must be flat and all the arrays of that size lie alike.
    """
    for x in arrays:
        shape = list(x.shape) + [1] * (3 - x.ndim)
        by_columns = sides == [x.shape[-1], 1, 1] and x.shape[0] != x.shape[-1]
        follows = by_columns or (shape == sides and x.shape != x.shape[::-1])
        is_flat = sides == [x.size, 1, 1] and all(other.shape == x.shape for other in arrays)
        if not (follows or is_flat) or any(math.prod(other) == x.size for other in shapes):
            raise mistake(
                f"an array of shape {x.shape} is {_obstacle(x, False)}. It is taken as it lies "
                "only if the range is its shape, its size or its last axis, and all arrays of that "
                "size are in Fortran order"
            )


def to_layout(
    shape: Shape, dtype: DTypeLike, what: str
) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The shape, the dtype and the bytes of a new array."""
    sides = tuple(to_count(n, 0, what) for n in (shape if isinstance(shape, tuple) else [shape]))
    own = np.dtype(dtype)
    element_of(own)
    size = math.prod(sides) * own.itemsize
    return sides, own, min(size, 2**63)


def owner_of(x: Array) -> object:
    """The object whose end frees the memory of `x`, or None if that cannot be told."""
    own: object = x
    while isinstance(own, memoryview) or (isinstance(own, np.ndarray) and not own.flags.owndata):
        own = own.obj if isinstance(own, memoryview) else own.base
    return own if isinstance(own, np.ndarray | array.array | bytearray | mmap.mmap) else None
