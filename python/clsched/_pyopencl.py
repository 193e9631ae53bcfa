"""PyOpenCL's objects. It is never imported here: whoever has one of them has done so."""

import sys
from collections.abc import Iterable
from typing import Any, Protocol, TypeGuard

import numpy as np

from ._errors import mistake


class Handle(Protocol):
    """A context, a buffer or an event."""

    @property
    def int_ptr(self) -> int: ...


class DeviceArray(Protocol):
    """A `pyopencl.array.Array`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def size(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def base_data(self) -> Any: ...
    @property
    def flags(self) -> Any: ...
    @property
    def queue(self) -> Any: ...
    @property
    def events(self) -> Any: ...


def is_device_array(x: object) -> TypeGuard[DeviceArray]:
    module = sys.modules.get("pyopencl.array")
    return module is not None and isinstance(x, module.Array)


def to_handle(x: Handle, kind: str, what: str) -> int:
    """A driver that is given a handle of another kind may crash."""
    module = sys.modules.get("pyopencl")
    if module is None or not isinstance(x, getattr(module, kind)):
        raise TypeError(f"{what} must be a pyopencl.{kind}, not {type(x).__name__}")
    return int(x.int_ptr)


def to_memory(x: Handle) -> int:
    return to_handle(x, "MemoryObjectHolder", "adopted memory")


def memory_of(x: DeviceArray) -> int:
    """The buffer object of an array that is not empty."""
    if not x.flags.c_contiguous:
        remedy = "pass x.T, the same memory" if x.flags.f_contiguous else "pass a contiguous part"
        raise mistake(f"a PyOpenCL array is not contiguous in C order; {remedy}")
    return to_memory(x.base_data)


def pending_events(arrays: Iterable[DeviceArray]) -> list[Handle]:
    """With a marker for each queue, since an array knows neither of the commands that read it nor
    of kernels that were given its `data`."""
    events: list[Handle] = []
    queues = set()
    for x in arrays:
        events += x.events
        queues.add(x.queue)
    return events + [sys.modules["pyopencl"].enqueue_marker(own) for own in queues - {None}]


def owned_event(handle: int) -> Any:
    return sys.modules["pyopencl"].Event.from_int_ptr(handle, retain=False)
