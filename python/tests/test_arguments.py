import array
import asyncio
import struct
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import clsched
from clsched import Range, Scheduler, in_, inout, out, reduction, whole
from support import PROGRAM, advance, affine, counting, fails, refused, saxpy

CELL = np.dtype([("count", np.int32), ("weight", np.float32)])


def test_saxpy_runs_on_a_temporary_scheduler() -> None:
    x = np.arange(1_000_000, dtype=np.float32)
    y = np.ones_like(x)
    Scheduler().parallel_for(x.size, saxpy(2.0, in_(x), inout(y))).wait()
    assert np.array_equal(y, 2 * x + 1)


def test_every_device_writes_into_the_arrays_own_memory(scheduler: Scheduler) -> None:
    for device in scheduler.devices():
        x = counting(1 << 20)
        task = advance(1, inout(x[1000:-1000]))
        scheduler.parallel_for(x.size - 2000, task, devices=device.index).wait()
        expected = counting(1 << 20)
        expected[1000:-1000] = expected[1000:-1000] * 3 + 1
        assert np.array_equal(x, expected)


def test_a_two_dimensional_range_slices_rows_with_a_halo(scheduler: Scheduler) -> None:
    x = counting(300 * 64).reshape(300, 64)
    y = np.empty_like(x)
    scheduler.parallel_for((64, 300), PROGRAM.kernel("rows")(in_(x).halo(1), out(y))).wait()
    assert np.array_equal(y, np.vstack([x[:1], x[1:] + x[:-1]]))


def test_groups_padding_and_local_memory(scheduler: Scheduler) -> None:
    x = counting(1000)
    y = np.empty(32, np.uint32)
    tile = clsched.local_memory(32, np.uint32)
    task = PROGRAM.kernel("sums")(x.size, in_(x).stride(1), out(y).per_group(1), tile)
    scheduler.parallel_for(Range(x.size).local(32).padded(), task).wait()
    assert np.array_equal(y, np.add.reduceat(x, np.arange(0, 1000, 32)))


def test_whole_scratch_and_steps(scheduler: Scheduler) -> None:
    table = counting(16) * 7
    table.flags.writeable = False
    y = np.empty(4096, np.uint32)
    between = clsched.scratch(y.size, np.uint32)
    task = PROGRAM.kernel("look_up")(whole(table), between).then(affine(1, between, out(y)))
    scheduler.parallel_for(y.size, task).wait()
    assert np.array_equal(y, np.tile(table, 256) * 3 + 1)


def test_a_step_may_have_its_own_range_and_offset(scheduler: Scheduler) -> None:
    x = counting(8)
    scheduler.submit(advance(1, inout(x)).over(Range(2).offset(4))).wait()
    assert x.tolist() == [0, 1, 2, 3, 13, 16, 6, 7]


def test_reductions_combine_into_the_old_values(scheduler: Scheduler) -> None:
    x = counting(1 << 16)
    bins = np.full(8, 5, np.uint32)
    most = np.array(9, np.uint32)
    scheduler.parallel_for(x.size, PROGRAM.kernel("histogram")(in_(x), reduction(bins, np.add, 0)))
    scheduler.parallel_for(x.size, PROGRAM.kernel("largest")(in_(x), reduction(most, max, 0)))
    scheduler.wait_all()
    assert bins.tolist() == [5 + 8192] * 8
    assert most == x.size - 1


@pytest.mark.parametrize("identity", [-1, 0.5, "zero", [0, 0], None])
def test_an_identity_must_be_one_element(identity: object) -> None:
    with refused("identity"):
        reduction(counting(2), np.add, identity)


def test_numbers_records_and_vectors_pass_by_value(scheduler: Scheduler) -> None:
    records: list[Any] = [np.array((2, 0.5), CELL), struct.pack("if", 2, 0.5)]
    for record in records:
        cells = np.ones(2, CELL)
        y = np.empty(4, np.uint64)
        numbers = (-(2**63), 2**64 - 1, np.float16(0.75))
        task = PROGRAM.kernel("values")(*numbers, record, np.complex64(7j), inout(cells), out(y))
        scheduler.submit(1, task).wait()
        assert y.tolist() == [2**63, 2**64 - 1, 3, 7]
        assert cells.tolist() == [(1, 1.0), (3, 1.5)]


def test_other_objects_with_memory_are_used_in_place(scheduler: Scheduler) -> None:
    x = array.array("I", [1, 2])
    scheduler.submit(2, advance(1, inout(memoryview(x)))).wait()
    assert x.tolist() == [4, 7]


def test_pinned_arrays_outlive_their_scheduler() -> None:
    with Scheduler() as own:
        x = own.pinned((512, 1024), np.uint32)
        y = counting(x.size)
        assert own.pinned(0, np.uint32).size == 0
        with own.pin(y):
            own.parallel_for(x.size, advance(2, inout(x)).then(advance(1, inout(y)))).wait()
    assert np.array_equal(x, np.full((512, 1024), 2))
    assert np.array_equal(y, counting(x.size) * 3 + 1)


def test_a_dtype_must_be_the_kernels(scheduler: Scheduler) -> None:
    y = np.ones(8, np.float32)
    for dtype, name in ((np.float64, "doubles"), (np.int32, "integers"), (np.float16, "2-byte")):
        with refused("'saxpy', argument 2", name):
            scheduler.parallel_for(8, saxpy(2, in_(np.ones(8, dtype)), inout(y))).wait()
    assert y.tolist() == [1] * 8
    z = np.full(8, 1 + 2j)
    with refused("float2* z", "16-byte complex"):
        scheduler.parallel_for(8, PROGRAM.kernel("conjugate")(inout(z))).wait()
    narrow = z.astype(np.complex64)
    scheduler.parallel_for(8, PROGRAM.kernel("conjugate")(inout(narrow))).wait()
    assert np.array_equal(narrow, z.conj())


@pytest.mark.parametrize(
    ("x", "part"),
    [
        (np.ones(8)[::2], "strided"),
        (np.ones(8)[::-1], "strided"),
        (np.frombuffer(bytes(8)), "read-only"),
        (np.frombuffer(bytearray(9), offset=1), "not aligned"),
        (np.ones(8, ">f4"), "byte order"),
        (np.ones(8, [("a", ">f4")]), "byte order"),
        (np.ones(8, object), "object"),
        (np.array(["text"]), "means nothing"),
    ],
)
def test_an_array_that_cannot_be_written_in_place_is_refused(x: Any, part: str) -> None:
    for use in (out, inout):
        with refused(part):
            use(x)


def test_mistakes_in_a_call_name_the_remedy(scheduler: Scheduler) -> None:
    x = counting(8)
    wrong: Any = [1, 2]
    with pytest.raises(TypeError, match=r"not list; make one with np\.array"):
        in_(wrong)
    with pytest.raises(TypeError, match="argument 1: a list means nothing"):
        advance(wrong, inout(x))
    with pytest.raises(TypeError, match="a Task is needed, not Kernel"):
        scheduler.parallel_for(8, advance)  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="must be an integer"):
        scheduler.parallel_for(range(8), advance(1, inout(x)))  # type: ignore[arg-type]
    with pytest.raises(TypeError, match="cannot be async"):
        clsched.HostStep(asyncio.sleep)
    with pytest.raises(TypeError, match="must return"):
        scheduler.submit(1, advance(1, reduction(x, lambda *_: None, 0))).wait()
    with refused("argument 1 must be at most"):
        advance(2**64, inout(x))
    with refused("at least 0, but is -1"):
        Range(-1)
    with refused("only in_ can have a halo"):
        out(x).halo(1)
    with refused("job 'night'", "takes 2 arguments"):
        scheduler.submit(8, advance(1), label="night").wait()
    with fails(clsched.errc.no_device, "no such card"):
        Scheduler(devices=["no such card", 99])
    with fails(clsched.errc.out_of_memory):
        scheduler.pinned(2**63, np.float64)


def test_a_program_may_come_from_a_file_as_it_was_saved(
    scheduler: Scheduler, tmp_path: Path
) -> None:
    path = tmp_path / "noyau d'été.cl"
    path.write_bytes(b"\xef\xbb\xbfkernel void k(global uint* y) {\r\n *y = N; }")
    y = counting(1)
    scheduler.submit(1, clsched.Program.from_file(path, "-DN=7").kernel("k")(out(y))).wait()
    assert y[0] == 7
    with fails(clsched.errc.build_failed, "noyau d'", ".cl:2:"):
        scheduler.submit(1, clsched.Program.from_file(path).kernel("k")(out(y))).wait()


def test_build_options_may_be_a_list(scheduler: Scheduler) -> None:
    program = clsched.Program("kernel void k(global uint* y) { *y = A + B; }", ["-DA=3", "-DB=4"])
    y = counting(1)
    scheduler.submit(1, program.kernel("k")(out(y))).wait()
    assert y[0] == 7
