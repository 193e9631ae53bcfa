from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import SupportsIndex, TypeAlias, TypeVar, cast, overload

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, Shape, to_array, to_layout
from ._buffer import Buffer
from ._elements import element_of
from ._errors import check_function, mistake, to_count
from ._job import Job
from ._lifetime import Lifetime
from ._pin import Pin
from ._pyopencl import (
    DeviceArray,
    Handle,
    is_device_array,
    listed,
    memory_of,
    pending_events,
    to_handle,
    to_memory,
)
from ._range import RangeLike, to_range
from ._records import (
    BuildReport,
    Completion,
    DeviceEvent,
    DeviceFields,
    DeviceInfo,
    DeviceTotals,
    Totals,
    to_device_info,
)
from ._tasks import Program, Task, to_path, to_task

Filter: TypeAlias = str | SupportsIndex | Sequence[str | SupportsIndex]
Handles: TypeAlias = Handle | Iterable[Handle] | None
_Item = TypeVar("_Item")


def _to_filter(value: Filter) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Sequence):
        return ",".join(_to_filter(entry) for entry in value)
    return str(to_count(value, 0, "a device's index"))


def _to_int(value: SupportsIndex, what: str) -> int:
    return to_count(value, -(2**31), what, 2**31 - 1)


def devices(filter: Filter = "all") -> list[DeviceInfo]:
    """The usable devices that match `filter`, which may be none."""
    return [to_device_info(fields) for fields in _core.devices(_to_filter(filter))]


class Scheduler:
    """Owns the devices and the threads that feed them. Any thread may use it.

    The keywords are the members of `Options` in C++; `hang_timeout` is in seconds.
    """

    def __init__(
        self,
        *,
        devices: Filter = "",
        exec_queues: int = 1,
        retries: int = 3,
        hang_timeout: float = 0,
        memory_limit: int = 0,
        trace: str | os.PathLike[str] = "",
        check: bool = False,
        completion: Completion = Completion.automatic,
        on_device_event: Callable[[DeviceEvent], object] | None = None,
        contexts: Handles = (),
    ) -> None:
        def tell(kind: int, device: DeviceFields, reason: str) -> None:
            if on_device_event is not None:
                on_device_event(DeviceEvent(DeviceEvent.Kind(kind), to_device_info(device), reason))

        self._contexts = listed(contexts)
        self._native = _core.Scheduler(
            _to_filter(devices),
            _to_int(exec_queues, "exec_queues"),
            _to_int(retries, "retries"),
            float(hang_timeout),
            to_count(memory_limit, 0, "memory_limit"),
            to_path(trace),
            bool(check),
            Completion(completion).value,
            None if on_device_event is None else tell,
            [to_handle(own, "Context", "each of contexts") for own in self._contexts],
        )
        self._lifetime = Lifetime(self._native)
        weakref.finalize(self, self._lifetime.end).atexit = False

    def __enter__(self) -> Scheduler:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self._lifetime.end(cancel=True)

    def close(self) -> None:
        """`wait_all`, and then releases the devices and completes the trace.

        Ctrl-C meanwhile cancels the jobs.
        """
        try:
            if self._lifetime.is_open():
                self.wait_all()
        except BaseException:
            self._lifetime.end(cancel=True)
            raise
        self._lifetime.end()

    def devices(self) -> list[DeviceInfo]:
        return [to_device_info(fields) for fields in self._native.devices()]

    def totals(self) -> Totals:
        """What each device has done so far. Cheap enough to be polled."""
        *others, host = (DeviceTotals(*fields) for fields in self._native.totals())
        return Totals(others, host)

    @overload
    def submit(
        self,
        range: RangeLike,
        task: Task,
        /,
        *,
        label: str = "",
        priority: int = 0,
        devices: Filter = "",
        after: Handles = (),
    ) -> Job: ...

    @overload
    def submit(
        self,
        task: Task,
        /,
        *,
        label: str = "",
        priority: int = 0,
        devices: Filter = "",
        after: Handles = (),
    ) -> Job: ...

    def submit(
        self,
        first: RangeLike | Task,
        task: Task | None = None,
        /,
        *,
        label: str = "",
        priority: int = 0,
        devices: Filter = "",
        after: Handles = (),
    ) -> Job:
        """Runs the task whole, on whichever device is best.

        Returns at once, except that a program's first job waits for the analysis of its source.
        Without a range, the task's kernels must have their own, from `Task.over`.
        """
        if isinstance(first, Task) and task is None:
            return self._start(None, first, False, label, priority, devices, after)
        return self._start(to_range(first), to_task(task), False, label, priority, devices, after)  # type: ignore[arg-type]

    def parallel_for(
        self,
        range: RangeLike,
        task: Task,
        /,
        *,
        label: str = "",
        priority: int = 0,
        devices: Filter = "",
        after: Handles = (),
    ) -> Job:
        """Splits the range into chunks across the devices. Returns as soon as `submit` does."""
        return self._start(to_range(range), to_task(task), True, label, priority, devices, after)

    def explain(self, range: RangeLike, task: Task, /) -> str:
        """How `parallel_for` would cut the range and each array, and why. Nothing runs."""
        return self._native.explain(to_range(range), to_task(task)._native)

    def build(self, program: Program, dimensions: SupportsIndex = 1) -> list[BuildReport]:
        """Builds it on every device now, for ranges of so many dimensions, and gives the logs."""
        if not isinstance(program, Program):
            raise TypeError(f"build needs a Program, not {type(program).__name__}")
        count = to_count(dimensions, 1, "a number of dimensions", 3)
        return [BuildReport(*fields) for fields in self._native.build(program._native, count)]

    def _start(
        self,
        range: _core.Range | None,
        task: Task,
        split: bool,
        label: str,
        priority: int,
        devices: Filter,
        after: Handles,
    ) -> Job:
        task._check_order(range)
        events = listed(after) if after else []
        if self._contexts:
            events += pending_events(task._device_arrays())
        handles = [to_handle(own, "Event", "each of after") for own in events] if events else []
        options = (label, _to_int(priority, "priority"), _to_filter(devices), handles)
        on_failure = functools.partial(self._lifetime.note_failure, task)
        return Job(self._native.submit(range, task._native, split, *options, on_failure), self)

    def stream(
        self,
        source: Iterable[_Item],
        launch: Callable[[_Item], Job],
        sink: Callable[[_Item], object],
        *,
        window: int = 0,
        ordered: bool = True,
    ) -> Job:
        """Gives each item to `launch`, which submits its work, and when that is done to `sink`.

        Returns at once, with a job that stands for the whole stream.
        """
        check_function(launch, "launch")
        check_function(sink, "sink")
        # Boxed, since an item may be None.
        boxes = ((item,) for item in source)

        def launch_box(box: tuple[_Item]) -> _core.Job:
            job: object = launch(box[0])
            if not isinstance(job, Job):
                raise TypeError(f"launch must return a Job, not {type(job).__name__}")
            return job._native

        native = self._native.stream(
            lambda: next(boxes, None),
            launch_box,
            lambda box: sink(box[0]),
            _to_int(window, "window"),
            bool(ordered),
        )
        return Job(native, self)

    def wait_all(self) -> None:
        """Waits for every job and handler, then raises the first failure that nobody has seen."""
        self._lifetime.wait_until_idle()
        self._native.wait_all()

    @overload
    def buffer(self, x: Array, /) -> Buffer: ...

    @overload
    def buffer(self, shape: Shape, /, dtype: DTypeLike) -> Buffer: ...

    def buffer(self, first: Array | Shape, /, dtype: DTypeLike | None = None) -> Buffer:
        """A `Buffer` with a copy of an array, or with zeros of this shape and dtype."""
        if isinstance(first, np.ndarray):
            array = np.asarray(first, dtype, order="C")
            element_of(array.dtype)
            return Buffer(self._native.buffer(array), array.shape, array.dtype)
        if dtype is None or isinstance(first, list):
            raise TypeError("buffer needs a NumPy array, or a shape and a dtype")
        shape, own, size = to_layout(first, dtype, "a Buffer's size")
        return Buffer(self._native.zeros(size), shape, own)

    @overload
    def adopt(self, x: DeviceArray, /) -> Buffer: ...

    @overload
    def adopt(self, memory: Handle, /, dtype: DTypeLike | None = None) -> Buffer: ...

    def adopt(self, first: DeviceArray | Handle, /, dtype: DTypeLike | None = None) -> Buffer:
        """A `Buffer` whose home is a PyOpenCL array or buffer. Its jobs are ordered by `after`.

        A buffer with no dtype is bytes, which serve for any pointer.
        """
        if is_device_array(first):
            if dtype is not None and np.dtype(dtype) != first.dtype:
                raise mistake(f"the array holds {first.dtype}; adopt x.view({np.dtype(dtype)})")
            if not first.size:
                return self.buffer(first.shape, first.dtype)
            element_of(first.dtype)
            whole = self._native.adopt(memory_of(first))
            part = whole.view(first.offset, first.size * first.dtype.itemsize)
            return Buffer(part, first.shape, first.dtype, first)
        handle = to_memory(cast(Handle, first))
        own = np.dtype(np.uint8 if dtype is None else dtype)
        element_of(own)
        whole = self._native.adopt(handle)
        count, rest = divmod(whole.size(), own.itemsize)
        if rest:
            raise mistake(
                f"a buffer of {whole.size()} bytes does not hold whole elements of {own}; "
                "if it is an array's, adopt the array"
            )
        buffer = Buffer(whole, (count,), own, first)
        buffer._is_untyped = dtype is None
        return buffer

    def pinned(self, shape: Shape, dtype: DTypeLike) -> Array:
        """An array of zeros that devices transfer at full speed. It may outlive the scheduler."""
        sides, own, size = to_layout(shape, dtype, "a pinned array's size")
        return self._native.pinned(size).view(own).reshape(sides)

    def pin(self, x: Array) -> Pin:
        """Pins `x` where it is. That is slow, so it pays for arrays that many jobs use."""
        array = to_array(x, "pin")
        return Pin(self._native.pin(array), array)
