import numpy as np

import clsched
from clsched import Range, Sampler, Scheduler, append, counter, image, in_, inout, out
from support import affine, counting, refused

PROGRAM = clsched.Program("""
#define I get_global_id(0)
#define J get_global_id(1)
kernel void transpose(global const uint* x, global uint* y) {
    y[I * get_global_size(1) + J] = x[J * get_global_size(0) + I];
}
kernel void differences(global const uint* x, global uint* y) { y[I + 1] = x[I + 1] - x[I]; }
kernel void row_sums(global const int* offsets, global const uint* x, global uint* y) {
    y[I] = 0;
    for (int i = offsets[I]; i < offsets[I + 1]; ++i) y[I] += x[i];
}
kernel void scatter(global const uint* places, global const uint* add, global uchar* y) {
    y[places[I]] += add ? add[I] : 1;
}
kernel void thirds(global uint* list, global uint* count) {
    if (I % 3 == 0) list[atomic_inc(count)] = I;
}
kernel void lower(read_only image2d_t x, sampler_t how, write_only image2d_t y) {
    write_imagef(y, (int2)(I, J), read_imagef(x, how, (int2)(I, J - 1)));
}""")
COUNT = 30_000


def test_columns_are_planes(scheduler: Scheduler) -> None:
    x = counting(COUNT).reshape(100, 300)
    transpose = PROGRAM.kernel("transpose")
    y, z = np.zeros((2, 300, 100), np.uint32)
    scheduler.parallel_for((300, 100), transpose(in_(x), out(y).planes(300))).wait()
    scheduler.parallel_for(Range(300, 100).split(0), transpose(in_(x).planes(100), out(z))).wait()
    assert np.array_equal(y, x.T)
    assert np.array_equal(z, x.T)


def test_a_shift_and_a_halo_on_one_side(scheduler: Scheduler) -> None:
    x, y = counting(COUNT) ** 2, np.full(COUNT, 7, np.uint32)
    task = PROGRAM.kernel("differences")(in_(x).stride(1).halo(0, 1), out(y).shift(1))
    scheduler.parallel_for(COUNT - 1, task).wait()
    assert y.tolist() == [7, *np.diff(x)]


def test_ragged_rows(scheduler: Scheduler) -> None:
    offsets = np.cumsum(counting(500) % 7, dtype=np.int32)
    x, y = counting(offsets[-1]), counting(499)
    for own in (offsets, scheduler.buffer(offsets)):
        task = PROGRAM.kernel("row_sums")(in_(own).stride(1).halo(0, 1), in_(x).rows(own), out(y))
        y[:] = 1
        scheduler.parallel_for(y.size, task).wait()
        assert y.tolist() == [row.sum() for row in np.split(x, offsets[1:-1])]
    for bad in ([0, 5, 4], [-1, 5], [0.5, 2]):
        with refused("row"):
            in_(x).rows(bad)


def test_a_scatter_with_a_null_pointer(scheduler: Scheduler) -> None:
    places = np.random.default_rng(1).permutation(counting(COUNT))[::2].copy()
    y = np.full(COUNT, 5, np.uint8)
    task = PROGRAM.kernel("scatter")(in_(places), None, clsched.shared(y))
    scheduler.parallel_for(places.size, task).wait()
    assert np.array_equal(y, 5 + np.bincount(places, minlength=COUNT))


def test_an_append(scheduler: Scheduler) -> None:
    found, count = np.zeros(COUNT, np.uint32), np.zeros(1, np.uint32)
    task = PROGRAM.kernel("thirds")(append(found, count), counter(count))
    scheduler.parallel_for(COUNT, task).wait()
    assert sorted(found[: count[0]]) == list(range(0, COUNT, 3))
    with refused("one integer"):
        counter(np.zeros(1, np.float32))


def test_an_image_takes_its_size_from_the_shape(scheduler: Scheduler) -> None:
    x = np.random.default_rng(1).integers(256, size=(90, 40, 4), dtype=np.uint8)
    y = np.ones_like(x)
    task = PROGRAM.kernel("lower")(
        in_(image(x).normalized()).halo(1, 0),
        Sampler(addressing="clamp"),
        out(image(y).normalized()),
    )
    scheduler.parallel_for((40, 90), task).wait()
    assert np.array_equal(y[1:], x[:-1])
    assert not y[0].any()
    with refused("addressing", "'wrap'"):
        Sampler(addressing="wrap")


def test_fortran_order_is_taken_as_it_lies(scheduler: Scheduler) -> None:
    x = np.asfortranarray(counting(6).reshape(2, 3))
    y = np.zeros_like(x)
    scheduler.parallel_for(x.size, affine(1, in_(x), out(y))).wait()
    assert np.array_equal(y, 3 * x + 1)
    z = np.zeros((3, 2), np.uint32, order="F")
    task = PROGRAM.kernel("transpose")(in_(x), inout(z).planes(2))
    with refused("pass x.T"):
        scheduler.parallel_for(x.shape, task)
