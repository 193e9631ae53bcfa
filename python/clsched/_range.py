from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

from . import _core
from ._errors import mistake, to_count

_Side: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...]


def _unpacked(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Sides may come as one tuple, as in PyOpenCL."""
    return values[0] if len(values) == 1 and isinstance(values[0], tuple) else values


def _sides(values: Sequence[SupportsIndex], least: int, rest: int, what: str) -> list[int]:
    if not 1 <= len(values) <= 3:
        raise mistake(f"{what} has one to three dimensions, not {len(values)}")
    return [to_count(value, least, what) for value in values] + [rest] * (3 - len(values))


class Range:
    """The work-items of a job: `Range(nx)`, `Range(nx, ny)` or `Range(nx, ny, nz)`.

    The order is OpenCL's, so an array of shape (height, width) has the range (width, height).
    """

    __slots__ = ("_native", "_recipe")

    def __init__(self, *size: _Side) -> None:
        own = _unpacked(size)
        sides = _sides(own, 0, 1, "a Range's size")
        self._native = _core.Range.of(len(own), sides)
        self._recipe: tuple[Any, ...] = Range, tuple(sides[: len(own)])

    def __repr__(self) -> str:
        maker, parts = self._recipe
        if maker is Range:
            return f"Range({', '.join(map(str, parts))})"
        return f"{parts[0]!r}.{parts[1]}({', '.join(map(str, parts[2:]))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def _with(self, member: str, *values: int) -> Range:
        result = Range.__new__(Range)
        result._native = getattr(self._native, member)(*values)
        result._recipe = Range._with, (self, member, *values)
        return result

    def local(self, *size: _Side) -> Range:
        """With this work-group size, which must divide the range unless it is `padded`."""
        return self._with("local", *_sides(_unpacked(size), 1, 1, "a work-group's size"))

    def offset(self, *start: _Side) -> Range:
        """With indices that start here rather than at 0."""
        return self._with("offset", *_sides(_unpacked(start), 0, 0, "a Range's offset"))

    def split(self, dimension: SupportsIndex) -> Range:
        """To be cut along this dimension, counted from 0."""
        return self._with("split", to_count(dimension, 0, "a Range's split dimension"))

    def padded(self) -> Range:
        """Rounded up to whole work-groups, for a kernel that checks its own bounds."""
        return self._with("padded")


RangeLike: TypeAlias = Range | SupportsIndex | tuple[SupportsIndex, ...]


@functools.lru_cache(maxsize=64, typed=True)
def _plain_range(*size: int) -> _core.Range:
    return Range(*size)._native


def to_range(value: RangeLike) -> _core.Range:
    if isinstance(value, Range):
        return value._native
    size = value if isinstance(value, tuple) else (value,)
    for side in size:
        if type(side) is not int:
            return Range(*size)._native
    return _plain_range(*size)  # type: ignore[arg-type]
