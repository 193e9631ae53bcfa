"""Arrays that are passed with no wrapper."""

import numpy as np
import pytest

import clsched
from clsched import Scheduler, image
from support import affine, counting, refused

PROGRAM = clsched.Program("""
#define I get_global_id(0)
kernel void smooth(int n, global const uint* x, global uint* y) {
    if (I < n) y[I] = x[max((int)I - 1, 0)] + x[min((int)I + 1, n - 1)];
}
kernel void tally(global const uint* x, global uint* bins) { atomic_inc(&bins[x[I] % 10]); }
kernel void last(global uint* count) { count[1] = atomic_inc(count) / 1000000; }
kernel void halve(read_only image2d_t x, write_only image2d_t y) {
    int2 at = (int2)(I, get_global_id(1));
    write_imagef(y, at, read_imagef(x, at) / 2);
}
kernel void scale(float2 by, global float* x) { x[I] *= by.y; }
""")


def test_arrays_and_buffers_need_no_wrapper(scheduler: Scheduler) -> None:
    x, y = counting(10_001), counting(10_001)
    edged = np.pad(x, 1, "edge")
    smooth = PROGRAM.kernel("smooth")
    text = scheduler.explain(10_240, smooth(x.size, x, y))
    assert "in(x).stride(1).halo(1, 1)\n" in text
    assert "out(y).stride(1)\n" in text
    job = scheduler.parallel_for(10_240, smooth(x.size, x, y))
    job.wait()
    assert np.array_equal(y, edged[:-2] + edged[2:])
    assert job.report().note == ""
    bins = scheduler.buffer(np.ones(10, np.uint32))
    scheduler.parallel_for(x.size, PROGRAM.kernel("tally")(x, bins))
    assert np.array_equal(bins.read(), 1 + np.bincount(x % 10))


def test_images_need_none(scheduler: Scheduler) -> None:
    x = counting(30 * 20 * 4).astype(np.float32).reshape(30, 20, 4)
    y = np.zeros_like(x)
    scheduler.parallel_for((20, 30), PROGRAM.kernel("halve")(image(x), image(y))).wait()
    assert np.array_equal(y, x / 2)


def test_a_read_only_array_is_only_an_input(scheduler: Scheduler) -> None:
    x, y = counting(100), counting(100)
    x.flags.writeable = False
    scheduler.parallel_for(100, affine(1, x, y)).wait()
    assert np.array_equal(y, 3 * x + 1)
    with refused("read-only"):
        scheduler.parallel_for(100, affine(1, y, x)).wait()


def test_a_twin_gets_the_arrays(scheduler: Scheduler) -> None:
    def twin(part: slice, add: int, x: np.ndarray, y: np.ndarray) -> None:
        y[part] = 3 * x[part] + add

    x, y = counting(1000), counting(1000)
    scheduler.parallel_for(1000, affine.with_twin(twin)(2, x, y), devices="host").wait()
    assert np.array_equal(y, 3 * x + 2)


def test_the_report_says_why_a_job_was_not_split(scheduler: Scheduler) -> None:
    count = np.zeros(2, np.uint32)
    job = scheduler.parallel_for(5000, PROGRAM.kernel("last")(count))
    job.wait()
    assert count.tolist() == [5000, 0]
    assert "runs unsplit, because of argument 1: <source>:7" in job.report().note


@pytest.mark.parametrize(
    ("by", "x", "advice"),
    [
        (np.ones(2, np.float32), np.ones(8, np.float32), "tuple"),
        ((1, 2), np.ones(8), "floats"),
        ((1, 2), np.ones(16, np.float32)[::2], "strided"),
    ],
)
def test_mistakes_are_named(
    scheduler: Scheduler, by: np.ndarray, x: np.ndarray, advice: str
) -> None:
    with refused(advice):
        scheduler.parallel_for(8, PROGRAM.kernel("scale")(by, x)).wait()
