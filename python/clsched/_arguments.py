"""How a kernel uses memory."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._arrays import Array, is_fortran, to_array
from ._buffer import Buffer
from ._elements import RAW_BYTES, element_of
from ._errors import check_function, mistake, to_count
from ._images import Image
from ._pyopencl import DeviceArray, is_device_array, memory_of

_Held: TypeAlias = "Array | Buffer | DeviceArray"
Memory: TypeAlias = "_Held | memoryview | bytearray | bytes"


class Mode(enum.IntEnum):
    """The numbers of `detail::Mode`, and one more."""

    in_ = 0
    out = 1
    inout = 2
    whole = 3
    reduction = 4
    scratch = 5
    shared = 6
    append = 7
    bare = 8
    local_memory = 9


WRITING = frozenset((Mode.out, Mode.inout, Mode.reduction, Mode.shared, Mode.append, Mode.bare))
_UNSLICED = frozenset((Mode.whole, Mode.reduction, Mode.shared, Mode.append))
PRIVATE = frozenset((Mode.reduction, Mode.append))


class Argument:
    """What `in_`, `out` and their kin return. It keeps its array alive."""

    __slots__ = ("_memory", "_mode", "_native")

    def __init__(self, native: _core.Array | _core.Local, mode: Mode, memory: _Held | None) -> None:
        self._native = native
        self._mode = mode
        self._memory = memory

    def stride(self, k: SupportsIndex) -> Argument:
        """`k` elements for each index of the split dimension, or each count of an append."""
        own = self._native if self._mode == Mode.append else self._sliced("stride")
        assert isinstance(own, _core.Array)
        native = own.strided(to_count(k, 1, "a stride"), False)
        return Argument(native, self._mode, self._memory)

    def per_group(self, k: SupportsIndex) -> Argument:
        """`k` elements for each work-group of the range's split dimension."""
        native = self._sliced("per_group").strided(to_count(k, 1, "a per_group count"), True)
        return Argument(native, self._mode, self._memory)

    def halo(self, k: SupportsIndex, after: SupportsIndex | None = None) -> Argument:
        """Also `k` strides on each side of the slice, or `k` before it and `after` after it."""
        if self._mode != Mode.in_:
            raise mistake(f"only in_ can have a halo, not {self._mode.name}")
        first = to_count(k, 0, "a halo")
        second = first if after is None else to_count(after, 0, "a halo")
        return Argument(self._sliced("halo").with_halo(first, second), self._mode, self._memory)

    def planes(self, n: SupportsIndex, pitch: SupportsIndex | None = None) -> Argument:
        """The array is `n` equal parts, or parts `pitch` elements apart, each sliced alike."""
        apart = 0 if pitch is None else to_count(pitch, 1, "a pitch")
        native = self._sliced("planes").with_planes(to_count(n, 1, "a number of planes"), apart)
        return Argument(native, self._mode, self._memory)

    def shift(self, k: SupportsIndex) -> Argument:
        """The first slice starts at element `k` of each plane."""
        native = self._sliced("shift").shifted(to_count(k, 0, "a shift"))
        return Argument(native, self._mode, self._memory)

    def rows(self, offsets: ArrayLike | Buffer) -> Argument:
        """Index `i` owns elements `offsets[i]` to `offsets[i + 1]`. They are copied now."""
        if is_device_array(offsets):
            raise mistake("rows reads its offsets on the host; pass offsets.get()")
        own = offsets.read() if isinstance(offsets, Buffer) else np.asarray(offsets)
        if own.ndim != 1 or own.dtype.kind not in "iu":
            raise mistake(f"rows needs one axis of integers, not {own.dtype} of shape {own.shape}")
        to_count(own.min(initial=0), 0, "a row's offset")
        native = self._sliced("rows").with_rows(np.ascontiguousarray(own, np.uint64))
        return Argument(native, self._mode, self._memory)

    def _sliced(self, what: str) -> _core.Array:
        if isinstance(self._native, _core.Local) or self._mode in _UNSLICED:
            raise mistake(f"{self._mode.name} is not sliced, so it has no {what}")
        return self._native


def _own(x: _Held, what: str) -> Array | Buffer:
    if not isinstance(x, np.ndarray | Buffer):
        raise mistake(f"{what} cannot use a PyOpenCL array; pass scheduler.adopt(x)")
    return x


def on_host(memory: _Held) -> Array:
    own = _own(memory, "a Python function")
    return own._host_copy() if isinstance(own, Buffer) else own


def _describe_foreign(mode: Mode, x: DeviceArray) -> _core.Array:
    row = x.shape[-1] if len(x.shape) > 1 else 0
    return _core.Array.foreign(mode, element_of(x.dtype), memory_of(x), x.offset, x.size, row)


def _describe(mode: Mode, x: Memory) -> tuple[_core.Array, _Held]:
    if isinstance(x, Buffer):
        memory: Array | Buffer = x
    elif is_device_array(x):
        if x.size:
            return _describe_foreign(mode, x), x
        memory = np.empty(x.shape, x.dtype)
    elif mode == Mode.bare:
        memory = to_array(x, "a kernel", np.asarray(x).flags.writeable, True)
    else:
        memory = to_array(x, mode._name_, mode in WRITING, mode not in PRIVATE)
    untyped = x._is_untyped if isinstance(x, Buffer) else isinstance(x, bytes | bytearray)
    element = RAW_BYTES if untyped else element_of(memory.dtype)
    lying = memory.T if isinstance(memory, np.ndarray) and is_fortran(memory) else memory
    row = lying.shape[-1] if len(lying.shape) > 1 else 0
    native = lying._native if isinstance(lying, Buffer) else lying
    return _core.Array.of(mode, element, native, row), memory


def _argument(mode: Mode, x: Memory | Image) -> Argument:
    if isinstance(x, Buffer):
        if mode not in x._described:
            x._described[mode] = _describe(mode, x)[0]
        return Argument(x._described[mode], mode, x)
    if isinstance(x, Image):
        if mode == Mode.shared:
            raise mistake("an image cannot be shared; pass out(image(x)), or use submit")
        native, memory = _describe(mode, x._memory)
        return Argument(native.as_image(x._size, x._channels, x._normalized), mode, memory)
    native, memory = _describe(mode, x)
    return Argument(native, mode, memory)


def bare(x: _Held | Image) -> Argument:
    """What a kernel makes of memory that it is given with no wrapper."""
    argument = _argument(Mode.bare, x)
    if isinstance(argument._memory, np.ndarray) and not argument._memory.flags.writeable:
        assert isinstance(argument._native, _core.Array)
        return Argument(argument._native.read_only(), Mode.in_, argument._memory)
    return argument


def in_(x: Memory | Image) -> Argument:
    """Read by the kernel. `parallel_for` slices it with the range."""
    return _argument(Mode.in_, x)


def out(x: Memory | Image) -> Argument:
    """Written by the kernel, and not uploaded: what the kernel leaves unwritten is unspecified."""
    return _argument(Mode.out, x)


def inout(x: Memory | Image) -> Argument:
    """Read and written by the kernel."""
    return _argument(Mode.inout, x)


def whole(x: Memory | Image) -> Argument:
    """Read-only and complete on every device, for a `global` or `constant` pointer."""
    return _argument(Mode.whole, x)


def shared(x: Memory) -> Argument:
    """Complete on every device, and read and written anywhere. The chunks' changes are merged."""
    return _argument(Mode.shared, x)


def _describe_counter(count: Memory) -> tuple[_core.Array, Array | Buffer]:
    native, memory = _describe(Mode.reduction, count)
    if memory.size != 1 or memory.dtype.kind not in "iu" or memory.dtype.itemsize < 4:
        raise mistake("a counter is one integer of 32 or 64 bits, such as np.zeros(1, np.uint32)")
    own = _own(memory, "a counter")
    return native.as_counter(), own


def counter(count: Memory) -> Argument:
    """For the pointer to the atomic counter of an `append`. It goes on from its old value."""
    native, memory = _describe_counter(count)
    return Argument(native, Mode.reduction, memory)


def append(x: Memory, count: Memory) -> Argument:
    """Filled at the positions that the kernel takes from `counter(count)`, in no fixed order."""
    native, memory = _describe(Mode.append, x)
    return Argument(native.counted_by(_describe_counter(count)[0]), Mode.append, memory)


def _combine(
    op: Callable[[Any, Any], Any], total: Array, part: bytes, other: bytearray | None
) -> None:
    """Not a closure, whose array an exception's frames would keep even once they are cleared."""
    own = total if other is None else np.frombuffer(other, total.dtype).reshape(total.shape)
    combined = op(own, np.frombuffer(part, total.dtype).reshape(total.shape))
    if combined is None or np.shape(combined) != total.shape:
        raise TypeError("a reduction's op must return its two arrays combined, as np.add does")
    own[...] = combined


def reduction(x: Memory, op: Callable[[Any, Any], Any], identity: object) -> Argument:
    """Each chunk gets a private `x` filled with `identity`, and is then combined into `x`.

    That is `x[...] = op(x, part)`, on whole arrays, so `op` is a function such as `np.add`.
    """
    check_function(op, "a reduction's op")
    # On arrays, the built-in functions would compare rather than combine.
    for builtin, elementwise in ((max, np.maximum), (min, np.minimum)):
        op = elementwise if op is builtin else op
    native, memory = _describe(Mode.reduction, x)
    # Only a job knows where an adopted array is on the host, and `_combine` then gets a copy.
    total = np.empty(memory.shape, memory.dtype) if is_device_array(memory) else on_host(memory)
    try:
        first = np.array(identity, total.dtype).reshape(())
        if identity is None or (total.dtype.kind in "iub" and first.item() != identity):
            raise ValueError("it would be changed")
    except (OverflowError, TypeError, ValueError) as error:
        raise mistake(f"the identity {identity!r} is not one {total.dtype}: {error}") from None
    combine = functools.partial(_combine, op, total)
    return Argument(native.reducing(first.tobytes(), combine), Mode.reduction, memory)


def scratch(count: SupportsIndex, dtype: DTypeLike) -> Argument:
    """Device-only memory that the steps of a task share. `parallel_for` slices it like `out`."""
    size = to_count(count, 0, "a scratch count")
    native = _core.Array.of(Mode.scratch, element_of(np.dtype(dtype)), size, 0)
    return Argument(native, Mode.scratch, None)


def local_memory(count: SupportsIndex, dtype: DTypeLike | None = None) -> Argument:
    """`count` elements of work-group memory, or with no dtype bytes, for a `local` pointer."""
    size = to_count(count, 1, "a local_memory count")
    element = RAW_BYTES if dtype is None else element_of(np.dtype(dtype))
    return Argument(_core.Local.of(element, size), Mode.local_memory, None)
