from __future__ import annotations

import math
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._errors import mistake, to_count
from ._job import Job
from ._pyopencl import is_device_array


class Buffer:
    """Data that stays on the devices between jobs; `Scheduler.buffer` makes one.

    It may outlive its scheduler, which then brings the data back to the host.
    """

    __slots__ = ("_described", "_dtype", "_home", "_is_untyped", "_native", "_shape")

    def __init__(
        self,
        native: _core.Buffer,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        home: object = None,
    ) -> None:
        self._native = native
        # What was adopted. A PyOpenCL pool would lend its memory out again, though it is retained.
        self._home = home
        self._is_untyped = False
        self._shape = shape
        self._dtype = dtype
        # By mode. A loop names the same few buffers at every step.
        self._described: dict[int, _core.Array] = {}

    def __repr__(self) -> str:
        return f"<clsched.Buffer of {self._dtype}, shape {self._shape}>"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    def view(self, first: SupportsIndex, count: SupportsIndex) -> Buffer:
        """`count` of the same elements, flat. A job that uses it depends on them alone."""
        start = to_count(first, 0, "a view's first element")
        length = to_count(count, 0, "a view's size")
        if start + length > self.size:
            raise mistake(
                f"a view of {length} elements from {start} does not fit a Buffer of {self.size}"
            )
        width = self._dtype.itemsize
        part = self._native.view(start * width, length * width)
        view = Buffer(part, (length,), self._dtype, self._home)
        view._is_untyped = self._is_untyped
        return view

    def read(self) -> Array:
        """Waits for the jobs that write it, and returns a copy."""
        result = np.empty(self._shape, self._dtype)
        self._copy(result, to_buffer=False)
        return result

    def write(self, x: ArrayLike) -> None:
        """Waits for the jobs that use it, and copies `x`, of the same size and dtype, over it."""
        if is_device_array(x):
            raise mistake("a Buffer is written from the host; pass x.get(), or adopt x")
        array = np.ascontiguousarray(x)
        if (array.size, array.dtype) != (self.size, self._dtype):
            raise mistake(
                f"cannot write {array.size} elements of {array.dtype} to a Buffer of {self.size} "
                f"of {self._dtype}; convert them with astype, or write to a view of that size"
            )
        self._copy(array, to_buffer=True)

    def checkpoint(self) -> Job:
        """Copies to the host what the jobs so far will have written. Returns at once."""
        return Job(self._native.checkpoint(), None)

    def _copy(self, array: Array, *, to_buffer: bool) -> None:
        job = Job(self._native.copy(array, to_buffer), None)
        try:
            job.wait()
        except KeyboardInterrupt:
            # Or the copy would take place at some later time.
            job.cancel()
            job.wait_for(math.inf)
            raise

    def _host_copy(self) -> Array:
        """It is current only while a host step or a reduction has it."""
        if self.size == 0:
            return np.empty(self._shape, self._dtype)
        return self._native.host_copy().view(self._dtype).reshape(self._shape)
