"""Programs, kernels and host steps, and the tasks that calling them makes."""

from __future__ import annotations

import copy
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from . import _core
from ._arguments import PRIVATE, WRITING, Argument, Mode, bare, on_host
from ._arrays import Array, check_fortran_order, is_fortran
from ._buffer import Buffer
from ._errors import check_function, mistake
from ._images import Image, Sampler
from ._pyopencl import DeviceArray, is_device_array
from ._range import RangeLike, to_range
from ._records import DeviceFields, DeviceInfo, to_device_info
from ._values import to_value

Value: TypeAlias = (
    "Array | Buffer | Image | Argument | Sampler | complex | tuple[complex, ...] | bytes"
    " | DeviceArray | np.generic | None"
)
Words: TypeAlias = str | Sequence[str]
BuildOptions: TypeAlias = Words | Callable[[DeviceInfo], Words]
_Native: TypeAlias = _core.Array | _core.Local | _core.Record | _core.Sampler | float | None
_OWN_MEMORY = (Buffer, Image)


class Task:
    """Steps with their arguments, ready to be submitted any number of times."""

    __slots__ = ("_arguments", "_native")

    def __init__(self, native: _core.Task, arguments: tuple[Argument, ...]) -> None:
        self._native = native
        self._arguments = arguments

    def then(self, next: Task) -> Task:
        """This task's steps and then `next`'s, on one device, with no transfer between them."""
        return Task(self._native.then(to_task(next)._native), self._arguments + next._arguments)

    def over(self, range: RangeLike) -> Task:
        """With `range` in place of the job's, for each step that has none. Only for `submit`."""
        return Task(self._native.over(to_range(range)), self._arguments)

    def _check_order(self, range: _core.Range | None) -> None:
        for argument in self._arguments:
            if is_fortran(argument._memory):
                memories = [own._memory for own in self._arguments if own._memory is not None]
                check_fortran_order(
                    [x for x in memories if isinstance(x, np.ndarray) and is_fortran(x)],
                    [x.shape for x in memories if not is_fortran(x)],
                    [] if range is None else range.sides(),
                )
                return

    def _device_arrays(self) -> list[DeviceArray]:
        return [own._memory for own in self._arguments if is_device_array(own._memory)]

    def _outputs(self) -> list[Array]:
        written = (own._memory for own in self._arguments if own._mode in WRITING)
        return [memory for memory in written if isinstance(memory, np.ndarray)]


def to_task(value: object) -> Task:
    if not isinstance(value, Task):
        raise TypeError(f"a Task is needed, not {type(value).__name__}; call a kernel to get one")
    return value


def _is_bare(value: object) -> TypeGuard[Array | Buffer | Image | DeviceArray]:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, _OWN_MEMORY) or is_device_array(value)


def _to_native(value: object, kernel: str, position: int) -> _Native:
    if type(value) is float or (type(value) is int and -(2**63) <= value < 2**63):
        return value
    if value is None or isinstance(value, Sampler):
        return None if value is None else value._to_native()
    return to_value(value, f"kernel '{kernel}', argument {position}")


def _run_chunk(
    function: Callable[..., object],
    bound: list[object],
    reductions: list[tuple[int, Array]],
    begin: int,
    end: int,
    privates: list[bytearray],
) -> None:
    """Not a closure, whose arrays an exception's frames would keep even once they are cleared."""
    own = bound.copy()
    for (position, total), private in zip(reductions, privates, strict=True):
        own[position] = np.frombuffer(private, total.dtype).reshape(total.shape)
    function(slice(begin, end), *own)


def _bind(
    function: Callable[..., object], values: Sequence[object]
) -> Callable[[int, int, list[bytearray]], None]:
    """Makes the call that the library repeats for each chunk."""
    bound = list(values)
    reductions: list[tuple[int, Array]] = []
    for position, value in enumerate(values):
        if not isinstance(value, Argument):
            continue
        if value._mode == Mode.scratch:
            raise mistake("a Python function cannot reach scratch memory; pass an array as inout")
        if is_fortran(value._memory):
            raise mistake(
                "a Python function's slice is of an array's first axis, and this array is in "
                "Fortran order; pass x.T, the same memory"
            )
        array = None if value._memory is None else on_host(value._memory).view()
        if array is not None and value._mode not in WRITING:
            array.flags.writeable = False
        if array is not None and value._mode in PRIVATE:
            reductions.append((position, array))
        bound[position] = array
    return functools.partial(_run_chunk, function, bound, reductions)


class Kernel:
    """A kernel of a `Program`. Calling it with its arguments makes a `Task`."""

    __slots__ = ("_name", "_native", "_program", "_twin")

    def __init__(
        self, program: Program, name: str, twin: Callable[..., object] | None = None
    ) -> None:
        self._native = program._native.kernel(name)
        self._program = program
        self._name = name
        self._twin = twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._program, self._name, self._twin)

    def __call__(self, *values: Value) -> Task:
        natives: list[_Native] = []
        arguments = []
        given: list[object] = list(values)
        for position, value in enumerate(values):
            if _is_bare(value):
                given[position] = value = bare(value)
            if isinstance(value, Argument):
                natives.append(value._native)
                arguments.append(value)
            else:
                natives.append(_to_native(value, self._name, position + 1))
        code = None if self._twin is None else _bind(self._twin, given)
        return Task(self._native.with_arguments(natives, code), tuple(arguments))

    def with_twin(self, twin: Callable[..., object]) -> Kernel:
        """`twin` does the same on the host, and is written like a `HostStep`'s function."""
        check_function(twin, "a twin")
        return Kernel(self._program, self._name, twin)


class HostStep:
    """A function that is called like a `Kernel`, and runs in the order that its data demands.

    It gets a `slice` of the range's split dimension, and then the arguments, each array whole.
    """

    __slots__ = ("_function", "_native")

    def __init__(self, function: Callable[..., object]) -> None:
        check_function(function, "a host step")
        self._function = function
        self._native = _core.Task.of_host_step()

    def __call__(self, *values: object) -> Task:
        if any(isinstance(own, np.ndarray | Buffer) or is_device_array(own) for own in values):
            raise TypeError(
                "a host step was given a bare array, which would order no job; "
                "say how it is used, with in_, out, inout or whole"
            )
        natives: list[_Native] = [own._native if isinstance(own, Argument) else 0 for own in values]
        code = _bind(self._function, values)
        arguments = tuple(own for own in values if isinstance(own, Argument))
        return Task(self._native.with_arguments(natives, code), arguments)


def _join(options: Words) -> str:
    """A list is joined with spaces, as PyOpenCL does. A folder after "-I" stays one word."""
    words = [options] if isinstance(options, str) else options
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise TypeError(f"build_options must be a str or a list of them, not {options!r}")
    return " ".join(
        f'"{word}"' if before == "-I" and " " in word and '"' not in word else word
        for before, word in zip(("", *words), words, strict=False)
    )


def _to_options(options: BuildOptions) -> str | Callable[[DeviceFields], str]:
    if callable(options):
        return lambda device: _join(options(to_device_info(device)))
    return _join(options)


class Program:
    """OpenCL C source. Each device builds it when a job first needs it.

    `build_options` may be a function of a `DeviceInfo`, which is called once for each device.
    """

    __slots__ = ("_native", "_recipe")

    def __init__(self, source: str, build_options: BuildOptions = "") -> None:
        if not isinstance(source, str):
            raise TypeError(
                f"source must be a str, not {type(source).__name__}; "
                "for a file, use Program.from_file"
            )
        self._native = _core.Program.of(source, _to_options(build_options))
        self._recipe: tuple[Any, ...] = Program, (source, copy.copy(build_options))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._recipe

    @staticmethod
    def from_file(path: str | os.PathLike[str], build_options: BuildOptions = "") -> Program:
        """Reads the file, and the files that it includes from beside it, now."""
        program = Program.__new__(Program)
        program._native = _core.Program.from_file(to_path(path), _to_options(build_options))
        program._recipe = Program.from_file, (os.path.abspath(path), copy.copy(build_options))
        return program

    def kernel(self, name: str) -> Kernel:
        """A name that the program lacks is reported by the first job that uses it."""
        return Kernel(self, name)


def to_path(path: str | os.PathLike[str]) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise mistake(f"the path {path!r} holds a NUL character")
    return name
