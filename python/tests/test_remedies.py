"""Each test provokes an error, and then does what its text says."""

from typing import Any

import numpy as np

import clsched
from clsched import Scheduler, in_, inout, local_memory, out
from support import PROGRAM, advance, affine, counting, refused, saxpy


def test_a_strided_input_is_copied(scheduler: Scheduler) -> None:
    x, y = counting(16)[::2], counting(8)
    with refused("pass x.copy()"):
        in_(x)
    scheduler.parallel_for(8, affine(1, in_(x.copy()), out(y))).wait()
    assert np.array_equal(y, x * 3 + 1)


def test_a_strided_output_is_copied_and_assigned_back(scheduler: Scheduler) -> None:
    whole = counting(8)
    x = whole[::2]
    with refused("pass y = x.copy(), and set x[...] = y once the job is done"):
        inout(x)
    y = x.copy()
    scheduler.parallel_for(4, advance(1, inout(y))).wait()
    x[...] = y
    assert whole.tolist() == [1, 1, 7, 3, 13, 5, 19, 7]


def test_an_array_in_fortran_order_is_passed_transposed(scheduler: Scheduler) -> None:
    x = np.asfortranarray(counting(6).reshape(2, 3))
    y = np.zeros((2, 3), np.uint32)
    with refused("pass x.T"):
        scheduler.parallel_for(6, affine(1, in_(x), out(y)))
    with refused("pass x.T"):
        scheduler.parallel_for((3, 2), advance(1, inout(x)))
    with refused("pass x.T"):
        clsched.HostStep(print)(inout(x))
    scheduler.parallel_for(6, advance(1, inout(x.T))).wait()
    assert x.tolist() == [[1, 4, 7], [10, 13, 16]]


def test_the_other_byte_order_is_converted(scheduler: Scheduler) -> None:
    x, y = counting(8).astype(np.dtype("u4").newbyteorder()), counting(8)
    with refused("x.astype(x.dtype.newbyteorder('='))"):
        in_(x)
    scheduler.parallel_for(8, affine(1, in_(x.astype(x.dtype.newbyteorder("="))), out(y))).wait()
    assert np.array_equal(y, counting(8) * 3 + 1)


def test_a_read_only_array_is_an_input(scheduler: Scheduler) -> None:
    x, y = np.frombuffer(counting(8).tobytes(), np.uint32), counting(8)
    with refused("pass in_(x)"):
        inout(x)
    scheduler.parallel_for(8, affine(1, in_(x), out(y))).wait()
    assert np.array_equal(y, x * 3 + 1)


def test_a_huge_integer_is_passed_as_a_float(scheduler: Scheduler) -> None:
    x, y = np.ones(1, np.float32), np.zeros(1, np.float32)
    with refused("pass float(x)"):
        saxpy(2**70, in_(x), inout(y))
    scheduler.submit(1, saxpy(float(2**70), in_(x), inout(y))).wait()
    assert y.item() == 2**70


def test_an_array_for_a_vector_is_passed_as_a_tuple(scheduler: Scheduler) -> None:
    kernel = clsched.Program("kernel void k(float3 v, global float* y) { *y = v.z; }").kernel("k")
    x: Any = np.array([1.0, 2.0, 3.0])
    y = np.zeros(1, np.float32)
    with refused("tuple of its numbers"):
        scheduler.submit(1, kernel(x, out(y))).wait()
    with refused("or a tuple of 3 numbers"):
        scheduler.submit(1, kernel(1.0, out(y))).wait()
    scheduler.submit(1, kernel(tuple(x), out(y))).wait()
    assert y.item() == 3


def test_the_librarys_advice_is_spelt_as_in_python(scheduler: Scheduler) -> None:
    sums, x, y = PROGRAM.kernel("sums"), counting(4), counting(1)
    group = clsched.Range(4).local(4)
    with refused("pass in_(x)"):
        scheduler.submit(group, sums(4, 0, out(y), 4)).wait()
    with refused("pass local_memory(count, dtype)"):
        scheduler.submit(group, sums(4, in_(x), out(y), 4)).wait()
    scheduler.submit(group, sums(4, in_(x), out(y), local_memory(4, np.uint32))).wait()
    assert y.item() == 6
