import asyncio
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from clsched import HostStep, JobStatus, Scheduler, errc, in_, inout
from support import advance, counting, fails, held_up, refused, start_python


def test_a_wait_lets_other_threads_run(scheduler: Scheduler) -> None:
    # The step needs the GIL to end, and so does the thread that allows it to.
    go = threading.Event()
    job = scheduler.submit(HostStep(lambda _: go.wait())())
    assert not job.wait_for(0.12)
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(job.wait), pool.submit(scheduler.wait_all)]
        threading.Timer(0.05, go.set).start()
        job.wait()
    assert [wait.result() for wait in waits] == [None, None]


def test_a_hundred_threads_submit_at_once(scheduler: Scheduler) -> None:
    together = threading.Barrier(100)
    shared = np.zeros(1, np.uint32)

    def work(number: int) -> bool:
        x = counting(2048)
        together.wait()
        for _ in range(5):
            scheduler.submit(1, advance(1, inout(shared)))
            job = scheduler.parallel_for(x.size, advance(number, inout(x)))
        job.wait()
        return np.array_equal(x, counting(2048) * 243 + 121 * number)

    with ThreadPoolExecutor(100) as pool:
        assert all(pool.map(work, range(100)))
    scheduler.wait_all()
    assert shared[0] == (3**500 - 1) // 2 % 2**32


@pytest.mark.parametrize("wait", ["wait", "wait_for", "wait_all", "read", "write"])
def test_ctrl_c_interrupts_a_wait_and_leaves_the_job(scheduler: Scheduler, wait: str) -> None:
    x = scheduler.buffer(counting(4))
    with held_up(scheduler, x):
        job = scheduler.submit(4, advance(1, inout(x)))
        waits: dict[str, Callable[[], object]] = {
            "wait": job.wait,
            "wait_for": lambda: job.wait_for(1000),
            "wait_all": scheduler.wait_all,
            "read": x.read,
            "write": lambda: x.write(counting(4)),
        }

        def interrupt() -> None:
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            waits[wait]()

        with pytest.raises(KeyboardInterrupt):
            interrupt()
    assert x.read().tolist() == [1, 4, 7, 10]


@pytest.mark.parametrize("ending", ["job.wait()", "with scheduler: pass", "pass"])
def test_ctrl_c_ends_a_program_whose_job_would_never_finish(ending: str) -> None:
    process = start_python(f"""
        scheduler = clsched.Scheduler()
        job = scheduler.parallel_for(2**62, PROGRAM.kernel("nothing")())
        eventually(job.progress)
        import threading
        timer = threading.Timer(0.3, os.kill, [os.getpid(), 2])
        timer.daemon = True
        timer.start()
        {ending}
    """)
    output = process.communicate()[0]
    assert process.returncode == (0 if ending == "pass" else -signal.SIGINT), output


@pytest.mark.parametrize("source", ["itertools.count()", "iter(queue.Queue().get, None)"])
def test_ctrl_c_ends_a_stream_whose_source_is_endless_or_blocked(source: str) -> None:
    process = start_python(f"""
        import itertools, queue, threading
        step = clsched.HostStep(lambda _: None)
        with clsched.Scheduler(devices="host") as own:
            stream = own.stream({source}, lambda _: own.submit(step()), lambda _: None)
            threading.Timer(0.3, os.kill, [os.getpid(), 2]).start()
            stream.wait()
    """)
    output = process.communicate()[0]
    assert process.returncode == -signal.SIGINT, output


def test_a_status_follows_the_job_and_takes_no_charge_of_its_failure(scheduler: Scheduler) -> None:
    x = counting(4)
    with held_up(scheduler, x):
        job = scheduler.submit(4, advance(1, inout(x)))
        assert job.status() == JobStatus.queued
    job.wait()
    assert job.status() == JobStatus.done

    wrong = scheduler.submit(4, advance(inout(x)))
    assert wrong.wait_for(60)
    assert wrong.status() == JobStatus.failed
    with fails(errc.data_lost):
        scheduler.submit(HostStep(print)(in_(x))).wait()
    with fails(errc.invalid_argument):
        wrong.wait()
    scheduler.submit(4, advance(1, inout(x))).wait()
    assert x.tolist() == [4, 13, 22, 31]


def test_jobs_are_awaited_while_the_loop_goes_on(scheduler: Scheduler) -> None:
    x = counting(4)
    y = counting(4)

    async def main() -> None:
        with held_up(scheduler, x):
            held = asyncio.ensure_future(scheduler.submit(4, advance(1, inout(x))))
            await scheduler.submit(4, advance(2, inout(y)))
            assert y.tolist() == [2, 5, 8, 11]
            assert not held.done()
        await asyncio.gather(held, scheduler.submit(4, advance(0, inout(x))))
        with refused("takes 2 arguments"):
            await scheduler.submit(4, advance())

    asyncio.run(main())
    assert x.tolist() == [3, 12, 21, 30]


def test_cancelling_an_await_cancels_the_job(scheduler: Scheduler) -> None:
    x = counting(4)

    async def main() -> None:
        with held_up(scheduler, x):
            job = scheduler.submit(4, advance(1, inout(x)))
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(job, 0.05)
        with fails(errc.cancelled):
            job.wait()

    asyncio.run(main())
    scheduler.wait_all()
    assert x.tolist() == [0, 1, 2, 3]
