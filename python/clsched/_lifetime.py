"""How a scheduler ends: by `close`, by its last reference, at exit, or in a fork."""

from __future__ import annotations

import atexit
import math
import os
import sys
import threading
import warnings
import weakref

from . import _core
from ._arrays import owner_of
from ._job import gets_signals, wait_in_slices
from ._tasks import Task

_open: set[Lifetime] = set()


class Lifetime:
    """What must outlast a `Scheduler` object until its jobs have ended."""

    def __init__(self, native: _core.Scheduler) -> None:
        self.native = native
        self._spoilt: dict[tuple[int, int], object] = {}
        self._sweep_at = 16
        _open.add(self)

    def wait_until_idle(self) -> None:
        if gets_signals():
            wait_in_slices(self.native.is_idle_within, math.inf)

    def note_failure(self, task: Task) -> None:
        """Its outputs count as spoilt, but a new array at one of their addresses must not."""
        for array in task._outputs():
            place = (array.ctypes.data, array.nbytes)
            owner = owner_of(array)
            if owner is None:
                continue

            def forget(_owner: object, place: tuple[int, int] = place) -> None:
                self._spoilt.pop(place, None)
                self.native.forget_losses(*place)

            # A bytearray's end cannot be watched for, so its address is kept from being reused.
            watch = owner if isinstance(owner, bytearray) else weakref.ref(owner, forget)
            self._spoilt[place] = watch
        if len(self._spoilt) > self._sweep_at:
            self._release_bytearrays()

    def _release_bytearrays(self) -> None:
        """Those that only this record still refers to."""
        for place in list(self._spoilt):
            # The dictionary's reference, and the call's.
            if (
                isinstance(self._spoilt.get(place), bytearray)
                and sys.getrefcount(self._spoilt.get(place)) == 2
            ):
                self.native.forget_losses(*place)
                self._spoilt.pop(place, None)
        self._sweep_at = 2 * len(self._spoilt) + 16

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
                self.native.cancel_all()
            wait_in_slices(self.native.is_idle_within, math.inf)
        except BaseException:
            self.native.cancel_all()
            raise
        else:
            if not cancel:
                self._warn_of_failure()
        finally:
            self.native.close()
            self._spoilt.clear()

    def _warn_of_failure(self) -> None:
        try:
            self.native.raise_unnoticed()
        except Exception as error:
            warnings.warn(f"nobody waited for a job that failed: {error!r}", RuntimeWarning, 1)


@atexit.register
def _end_all() -> None:
    """While the interpreter can still run the jobs' functions."""
    # An exception has ended the program. At a prompt, the last one may be long past.
    interrupted = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    for lifetime in _open.copy():
        try:
            lifetime.end(cancel=interrupted)
        except KeyboardInterrupt:
            interrupted = True
    _core.stop_releasing()


if hasattr(os, "register_at_fork"):
    # A child must not wait at its exit for the parent's jobs.
    os.register_at_fork(after_in_child=_open.clear)
