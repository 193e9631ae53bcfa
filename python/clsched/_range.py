from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeAlias

from . import _core
from ._errors import mistake, to_count


def _sides(values: Sequence[SupportsIndex], least: int, rest: int, what: str) -> list[int]:
    if not 1 <= len(values) <= 3:
        raise mistake(f"{what} has one to three dimensions, not {len(values)}")
    return [to_count(value, least, what) for value in values] + [rest] * (3 - len(values))


class Range:
    """The work-items of a job: `Range(nx)`, `Range(nx, ny)` or `Range(nx, ny, nz)`.

    The order is OpenCL's, so an array of shape (height, width) has the range (width, height).
    """

    __slots__ = ("_native", "_recipe")

    def __init__(self, *size: SupportsIndex) -> None:
        sides = _sides(size, 0, 1, "a Range's size")
        self._native = _core.Range.of(len(size), sides)
        self._recipe: tuple[Any, ...] = Range, tuple(sides[: len(size)])

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    def _with(self, member: str, *values: int) -> Range:
        result = Range.__new__(Range)
        result._native = getattr(self._native, member)(*values)
        result._recipe = Range._with, (self, member, *values)
        return result

    def local(self, *size: SupportsIndex) -> Range:
        """With this work-group size, which must divide the range unless it is `padded`."""
        return self._with("local", *_sides(size, 1, 1, "a work-group's size"))

    def offset(self, *start: SupportsIndex) -> Range:
        """With indices that start here rather than at 0."""
        return self._with("offset", *_sides(start, 0, 0, "a Range's offset"))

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
