"""How a scheduler ends: by `close`, by its last reference, at exit, or in a fork."""

from __future__ import annotations

import atexit
import math
import os
import sys
import threading
import weakref

from . import _core
from ._arrays import Array, root_of
from ._job import gets_signals, wait_in_slices
from ._tasks import Task

_open: set[Lifetime] = set()


class Lifetime:
    """What must outlast a `Scheduler` object until its jobs have ended."""

    def __init__(self, native: _core.Scheduler) -> None:
        self.native = native
        self.streams: set[_core.Job] = set()
        self._spoilt: dict[tuple[int, int], weakref.ref[Array]] = {}
        _open.add(self)

    def wait_until_idle(self) -> None:
        if gets_signals():
            wait_in_slices(self.native.is_idle_within, math.inf)

    def cancel_all(self) -> None:
        for stream in self.streams.copy():
            stream.cancel()
        self.native.cancel_all()

    def note_failure(self, task: Task, job: int) -> None:
        """The job's outputs count as spoilt, but a new array at one of their addresses must not."""
        for array in task._outputs():
            key = (array.ctypes.data, array.nbytes)

            def forgive(_root: object, key: tuple[int, int] = key) -> None:
                self._spoilt.pop(key, None)
                self.native.forgive(job)

            self._spoilt[key] = weakref.ref(root_of(array), forgive)

    def is_open(self) -> bool:
        return self in _open

    def end(self, *, cancel: bool = False) -> None:
        """Waits for the jobs. Ctrl-C meanwhile cancels them."""
        try:
            _open.remove(self)
        except KeyError:
            return
        if self.native.is_calling():
            # The last reference died in a step or a handler, whose thread the jobs may need.
            threading.Thread(target=self._close, args=(cancel,), daemon=False).start()
        else:
            self._close(cancel)

    def _close(self, cancel: bool) -> None:
        try:
            if cancel:
                self.cancel_all()
            wait_in_slices(self.native.is_idle_within, math.inf)
        except BaseException:
            self.cancel_all()
            raise
        finally:
            self.native.close()
            self._spoilt.clear()


@atexit.register
def _end_all() -> None:
    """While the interpreter can still run the jobs' functions."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for lifetime in _open.copy():
        try:
            lifetime.end(cancel=interrupted)
        except KeyboardInterrupt:
            interrupted = True
    _core.stop_releasing()


def _abandon_all() -> None:
    while _open:
        _open.pop().native.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
