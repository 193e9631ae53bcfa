"""PyOpenCL's objects. It is never imported here: whoever has one of them has done so."""

import sys
import threading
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


def listed(handles: Handle | Iterable[Handle] | None) -> list[Handle]:
    """As PyOpenCL's own keywords take them, or just one."""
    if handles is None:
        return []
    return list(handles) if isinstance(handles, Iterable) else [handles]


def to_memory(x: Handle) -> int:
    return to_handle(x, "MemoryObjectHolder", "adopted memory")


def memory_of(x: DeviceArray) -> int:
    """The buffer object of an array that is not empty."""
    if not x.flags.c_contiguous:
        remedy = "pass x.T, the same memory" if x.flags.f_contiguous else "pass a contiguous part"
        raise mistake(f"a PyOpenCL array is not contiguous in C order; {remedy}")
    if not isinstance(x.base_data, sys.modules["pyopencl"].MemoryObjectHolder):
        raise mistake("a PyOpenCL array is in SVM; allocate it as a buffer")
    return to_memory(x.base_data)


class _Markers:
    """Keeps markers until they have ended. PoCL aborts if a failure reaches a released event."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._events: list[Any] = []
        self._swept_at = 0

    def enqueue(self, queue: Any) -> Handle:
        marker: Handle = sys.modules["pyopencl"].enqueue_marker(queue)
        with self._lock:
            if len(self._events) >= 2 * self._swept_at:
                self._events = [own for own in self._events if _is_pending(own)]
                self._swept_at = len(self._events)
            self._events.append(marker)
        return marker


def _is_pending(event: Any) -> bool:
    try:
        return bool(event.command_execution_status > 0)
    except sys.modules["pyopencl"].Error:
        return False


_markers = _Markers()


def remedy_for(x: object) -> str:
    """What to pass in place of one of PyOpenCL's objects. Empty for anything else."""
    module = sys.modules.get("pyopencl")
    if module is None:
        return ""
    if is_device_array(x):
        return "pass scheduler.adopt(x)"
    if isinstance(x, module.LocalMemory):
        return "pass clsched.local_memory(bytes)"
    if isinstance(x, module.Sampler):
        return "pass a clsched.Sampler"
    if isinstance(x, module.Image):
        return "pass clsched.image(x) of an array or a clsched.Buffer"
    if isinstance(x, module.MemoryObjectHolder):
        return "pass its pyopencl Array, or scheduler.adopt(x)"
    return ""


def pending_events(arrays: Iterable[DeviceArray]) -> list[Handle]:
    """With a marker for each queue, since an array knows neither of the commands that read it nor
    of kernels that were given its `data`."""
    events: list[Handle] = []
    queues = set()
    for x in arrays:
        events += x.events
        queues.add(x.queue)
    return events + [_markers.enqueue(own) for own in queues - {None}]


def owned_event(handle: int) -> Any:
    return sys.modules["pyopencl"].Event.from_int_ptr(handle, retain=False)
