from __future__ import annotations

import weakref

from . import _core
from ._arrays import Array


class Pin:
    """Keeps an array pinned and alive until `release`, the end of a `with`, or its own end."""

    def __init__(self, native: _core.Pin, array: Array) -> None:
        self._finalizer = weakref.finalize(self, lambda _array: native.release(), array)
        # At exit it would wait for jobs that are about to be cancelled.
        self._finalizer.atexit = False

    def release(self) -> None:
        """Waits until no device can transfer the array directly."""
        self._finalizer()

    def __enter__(self) -> Pin:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
