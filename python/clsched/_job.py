from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Generator
from typing import Any

from . import _core
from ._errors import check_function
from ._pyopencl import Handle, owned_event, to_handle
from ._records import DeviceReport, JobStatus, Report

# How soon Ctrl-C is noticed.
_SLICE = 0.05
_STATUSES = tuple(JobStatus)


def gets_signals() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def wait_in_slices(wait_for: Callable[[float], bool], seconds: float) -> bool:
    """Python runs signal handlers only between calls."""
    deadline = time.monotonic() + seconds
    while seconds > _SLICE:
        if wait_for(_SLICE):
            return True
        seconds = deadline - time.monotonic()
    return wait_for(seconds)


class Job:
    """Submitted work, which ends exactly once: done, failed or cancelled. It can be awaited."""

    __slots__ = ("_native", "_scheduler")

    def __init__(self, native: _core.Job, scheduler: object) -> None:
        self._native = native
        # Without this, a temporary scheduler would do the waiting as it is dropped.
        self._scheduler = scheduler

    def wait(self) -> None:
        """Returns when the job is done, and raises if it failed or was cancelled.

        Ctrl-C interrupts the wait and leaves the job running.
        """
        if gets_signals():
            self.wait_for(math.inf)
        try:
            self._native.wait()
        finally:
            self.wait_for(0)

    def wait_for(self, seconds: float) -> bool:
        """Whether the job has ended, in whichever way, within this time."""
        wait_for = self._native.wait_for
        ended = wait_in_slices(wait_for, seconds) if gets_signals() else wait_for(seconds)
        if ended:
            self._scheduler = None
        return ended

    def cancel(self) -> None:
        """A request: no new chunk starts, and the job may still end as done."""
        self._native.cancel()

    def status(self) -> JobStatus:
        """Looking changes nothing: a failure that is only seen here still counts as unseen."""
        return _STATUSES[self._native.status()]

    def progress(self) -> float:
        """The finished part of the range, from 0 to 1."""
        return self._native.progress()

    def report(self) -> Report:
        """The work finished so far."""
        *devices, host = (DeviceReport(*fields) for fields in self._native.report())
        return Report(devices, host, self._native.note())

    def event(self, context: Handle) -> Any:
        """A `pyopencl.Event` of one of the scheduler's contexts, for the job's results."""
        return owned_event(self._native.event(to_handle(context, "Context", "an event's context")))

    def on_done(self, handler: Callable[[Job], object]) -> None:
        """Calls `handler(job)` once, after the end, on a thread of the scheduler."""
        check_function(handler, "a handler")
        self._native.on_done(lambda: handler(self))

    def __await__(self) -> Generator[Any, None, None]:
        return self._wait_in_loop().__await__()

    async def _wait_in_loop(self) -> None:
        # Not at the top, where it would double the time to import clsched.
        import asyncio

        loop = asyncio.get_running_loop()
        ended = asyncio.Event()

        def wake() -> None:
            # The loop may have been closed.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(ended.set)

        self._native.on_done(wake)
        try:
            await ended.wait()
        except asyncio.CancelledError:
            self.cancel()
            # Until then it may still write to its arrays.
            await ended.wait()
            raise
        self.wait()
