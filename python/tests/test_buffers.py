import numpy as np

from clsched import HostStep, Scheduler, in_, inout, out, reduction
from support import PROGRAM, advance, counting, refused


def test_an_iteration_stays_on_the_devices(scheduler: Scheduler) -> None:
    expected = counting(256 * 64).reshape(256, 64)
    now = scheduler.buffer(expected)
    later = scheduler.buffer(now.shape, now.dtype)
    assert not later.read().any()
    for _ in range(10):
        scheduler.parallel_for((64, 256), PROGRAM.kernel("rows")(in_(now).halo(1), out(later)))
        now, later = later, now
        expected = np.vstack([expected[:1], expected[1:] + expected[:-1]])
    assert np.array_equal(now.read(), expected)


def test_views_writes_and_checkpoints_keep_the_order(scheduler: Scheduler) -> None:
    x = scheduler.buffer(counting(8))
    scheduler.submit(2, advance(1, inout(x.view(2, 2))))
    x.view(3, 2).write(counting(4)[::2])
    x.checkpoint().wait()
    assert x.read().tolist() == [0, 1, 7, 0, 2, 5, 6, 7]
    assert x.view(8, 0).read().size == 0
    with refused("does not fit a Buffer of 8"):
        x.view(7, 2)
    with refused("float32", "uint32"):
        x.write(np.ones(8, np.float32))


def test_reductions_and_host_steps_see_a_buffers_current_data(scheduler: Scheduler) -> None:
    bins = scheduler.buffer(counting(8))
    seen = []
    scheduler.submit(8, advance(0, inout(bins)))
    task = PROGRAM.kernel("histogram")(in_(counting(800)), reduction(bins, np.add, 0))
    scheduler.parallel_for(800, task)
    scheduler.submit(HostStep(lambda _, x: seen.append(x.tolist()))(in_(bins.view(6, 2)))).wait()
    assert seen == [[118, 121]]


def test_a_buffer_outlives_its_scheduler_and_serves_no_other(scheduler: Scheduler) -> None:
    with Scheduler() as own:
        x = own.buffer(counting(4))
        own.submit(4, advance(1, inout(x)))
    assert x.read().tolist() == [1, 4, 7, 10]
    with refused("another scheduler"):
        scheduler.submit(4, advance(1, inout(x)))
    with refused("closed"):
        own.submit(4, advance(1, inout(x)))
