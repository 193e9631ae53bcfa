import contextlib
import itertools
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest

from clsched import HostStep, Scheduler, errc, in_, inout, out, reduction
from support import advance, affine, counting, eventually, fails, held_up, start_python


def test_a_job_keeps_its_arrays_alive_until_it_ends(scheduler: Scheduler) -> None:
    x = counting(100_000)
    y = np.empty_like(x)
    alive = weakref.ref(x)
    with held_up(scheduler, y):
        job = scheduler.parallel_for(y.size, affine(1, in_(x), out(y)))
        del x
        assert alive() is not None
    job.wait()
    assert alive() is None
    assert np.array_equal(y, counting(100_000) * 3 + 1)


def test_the_arrays_of_a_job_that_nobody_waits_for_are_released(scheduler: Scheduler) -> None:
    x = counting(8)
    alive = weakref.ref(x)
    scheduler.submit(8, advance(1, inout(x)))
    del x
    eventually(lambda: alive() is None)


def test_an_unseen_failure_spoils_its_arrays_but_not_their_successors(scheduler: Scheduler) -> None:
    kept, foreign, freed = counting(8), bytearray(32), counting(8)
    address, alive = freed.ctypes.data, weakref.ref(freed)
    scheduler.submit(8, affine(out(kept[:]), out(foreign), out(freed)))
    del freed
    eventually(lambda: alive() is None)
    successors = {x.ctypes.data: x for x in (counting(8) for _ in range(1000))}
    scheduler.submit(8, advance(1, inout(successors[address]))).wait()
    assert np.array_equal(successors[address], counting(8) * 3 + 1)

    readers = [scheduler.submit(HostStep(print)(in_(x))) for x in (kept, foreign)]
    for reader in readers:
        with fails(errc.data_lost):
            reader.wait()
    with fails(errc.invalid_argument):
        scheduler.wait_all()


@pytest.mark.parametrize("wrap", [memoryview, np.lib.stride_tricks.as_strided, np.from_dlpack])
def test_a_loss_outlives_the_wrapper_that_the_job_was_given(
    scheduler: Scheduler, wrap: Callable[[Any], Any]
) -> None:
    x, witness = counting(8), counting(8)
    alive = weakref.ref(witness)
    scheduler.submit(8, affine(out(wrap(x)), out(witness)))
    del witness
    eventually(lambda: alive() is None)
    with fails(errc.data_lost):
        scheduler.buffer(x)
    with fails(errc.data_lost):
        scheduler.buffer(8, np.uint32).write(x)
    with fails(errc.invalid_argument):
        scheduler.wait_all()
    assert np.array_equal(scheduler.buffer(x).read(), counting(8))


def test_a_dropped_scheduler_warns_of_an_unseen_failure() -> None:
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        Scheduler(devices="host").submit(HostStep(lambda _: 1 // 0)())


def test_a_failure_that_was_noticed_brings_no_warning() -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        own = Scheduler(devices="host")
        x = own.buffer(counting(4))
        own.submit(HostStep(lambda *_: 1 // 0)(inout(x)))
        with fails(errc.data_lost):
            x.read()
        alive = weakref.ref(own)
        del own, x
        eventually(lambda: alive() is None)
    assert not caught


def test_unseen_failures_do_not_keep_their_arrays() -> None:
    own = Scheduler(devices="host")
    arrays: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
    for i in range(1500):
        arrays[i] = x = counting(4)
        use = out(x) if i % 2 else reduction(x, lambda *_: 1 // 0, 0)
        own.submit(HostStep(lambda *_, fails=i % 2: 1 // (1 - fails))(use))
    del x, use
    eventually(lambda: not arrays)
    with pytest.raises(ZeroDivisionError):
        own.close()


def test_an_exception_in_a_with_block_cancels_an_endless_stream() -> None:
    def run() -> None:
        step = HostStep(lambda _: None)
        with Scheduler(devices="host") as own:
            own.stream(itertools.count(), lambda _: own.submit(step()), lambda _: None)
            raise LookupError

    with pytest.raises(LookupError):
        run()


def test_an_exception_from_a_step_keeps_nothing_alive() -> None:
    def run() -> weakref.ref[Scheduler]:
        own = Scheduler(devices="host")
        job = own.submit(HostStep(lambda _: 1 // 0)())
        with contextlib.suppress(ZeroDivisionError):
            job.wait()
        return weakref.ref(own)

    alive = run()
    eventually(lambda: alive() is None)


def test_a_step_may_drop_the_last_reference_to_its_scheduler() -> None:
    owners = [Scheduler(devices="host")]
    x = counting(1)
    done = threading.Event()
    with held_up(owners[0], x):
        owners[0].submit(HostStep(lambda *_: owners.clear())(inout(x)))
        owners[0].submit(HostStep(lambda *_: done.set())(inout(x)))
    assert done.wait(60)


def test_leaving_a_with_block_raises_an_unseen_failure() -> None:
    with pytest.raises(ZeroDivisionError), Scheduler(devices="host") as own:
        own.submit(HostStep(lambda _: 1 // 0)())


def test_exit_waits_for_jobs_and_handlers_despite_a_daemon_thread() -> None:
    process = start_python("""
        import threading
        scheduler = clsched.Scheduler()
        def poll(job=scheduler.submit(clsched.HostStep(lambda _: None)())):
            while True:
                job.wait()
        threading.Thread(target=poll, daemon=True).start()
        x = counting(4)
        scheduler.submit(4, advance(1, clsched.inout(x))).on_done(lambda _: print(x))
    """)
    assert (process.communicate()[0], process.returncode) == ("[ 1  4  7 10]\n", 0)


def test_a_fork_refuses_its_parents_scheduler_and_exits() -> None:
    process = start_python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        scheduler = clsched.Scheduler(devices="host")
        step = clsched.HostStep(lambda _: None)()
        scheduler.submit(step)
        scheduler.wait_all()
        if os.fork() == 0:
            with refused("fork"):
                scheduler.submit(step)
        else:
            print(os.wait()[1])
    """)
    assert (process.communicate()[0], process.returncode) == ("0\n", 0)
