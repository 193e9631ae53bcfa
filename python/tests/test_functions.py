"""Python code that the scheduler runs."""

import itertools
import threading

import numpy as np
import pytest

import clsched
from clsched import HostStep, Job, Scheduler, in_, inout, reduction
from support import PROGRAM, Numbers, advance, counting, fails, refused


def advance_on_host(chunk: slice, add: int, x: Numbers) -> None:
    x[chunk] = x[chunk] * 3 + add


def test_a_host_step_runs_between_kernels(scheduler: Scheduler) -> None:
    x = counting(10_000)
    task = advance(1, inout(x)).then(HostStep(advance_on_host)(2, inout(x)))
    scheduler.parallel_for(x.size, task.then(advance(3, inout(x)))).wait()
    assert np.array_equal(x, counting(10_000) * 27 + 18)


def test_a_twin_does_the_work_on_the_host(scheduler: Scheduler) -> None:
    def count(chunk: slice, x: Numbers, bins: Numbers) -> None:
        assert not x.flags.writeable
        bins += np.bincount(x[chunk] % 8, minlength=8).astype(np.uint32)

    histogram = PROGRAM.kernel("histogram").with_twin(count)
    for devices in ("host", "all"):
        bins = counting(8)
        task = histogram(in_(counting(80_000)), reduction(bins, np.add, 0))
        job = scheduler.parallel_for(80_000, task, devices=devices)
        job.wait()
        assert np.array_equal(bins, counting(8) + 10_000)
        assert devices == "all" or job.report().host.items == 80_000
    with refused("cannot reach scratch"):
        histogram(clsched.scratch(8, np.uint32))


class OddError(Exception):
    def __init__(self, number: int) -> None:
        super().__init__(f"number {number}")


def fail(*_: object) -> None:
    raise OddError(3)


def test_an_exception_fails_the_job_and_those_that_need_it(scheduler: Scheduler) -> None:
    x = counting(8)
    first = scheduler.submit(HostStep(fail)(inout(x)))
    with fails(clsched.errc.data_lost, "number 3"):
        scheduler.submit(8, advance(1, inout(x))).wait()
    with pytest.raises(OddError, match=r"^number 3$") as caught:
        first.wait()
    assert caught.traceback[-1].name == "fail"
    task = PROGRAM.kernel("histogram")(in_(x), reduction(counting(8), fail, 0))
    with pytest.raises(OddError):
        scheduler.parallel_for(8, task).wait()


def test_a_handler_runs_once_may_submit_and_reports_through_wait_all(scheduler: Scheduler) -> None:
    x = counting(4)
    calls = []

    def follow(job: Job) -> None:
        calls.append((job.progress(), threading.get_ident() == threading.main_thread().ident))
        with fails(clsched.errc.would_deadlock):
            scheduler.wait_all()
        scheduler.submit(4, advance(2, inout(x))).on_done(fail)

    scheduler.submit(4, advance(1, inout(x))).on_done(follow)
    with pytest.raises(OddError):
        scheduler.wait_all()
    assert calls == [(1, False)]
    assert x.tolist() == [5, 14, 23, 32]


def test_a_stream_delivers_in_order(scheduler: Scheduler) -> None:
    firsts: list[int] = []
    scheduler.stream(
        (counting(64) + i for i in range(50)),
        lambda x: scheduler.submit(x.size, advance(1, inout(x))),
        lambda x: firsts.append(int(x[0])),
        window=4,
    ).wait()
    assert firsts == [3 * i + 1 for i in range(50)]


def test_an_endless_stream_ends_with_its_sinks_exception(scheduler: Scheduler) -> None:
    def launch(_: int) -> Job:
        return scheduler.submit(4, advance(1, inout(counting(4))))

    with pytest.raises(OddError):
        scheduler.stream(itertools.count(), launch, fail).wait()
