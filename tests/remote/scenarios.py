"""Tests on PoCL-Remote, each in a process and a namespace of its own. Usage: scenarios.py NAME"""

import json
import signal
import sys
import tempfile
import time

import numpy as np
from numpy.typing import NDArray

import clsched
from clsched import inout, reduction
from servers import two_servers

PROGRAM = clsched.Program("""
    typedef uint word;
    kernel void walk(word steps, global word* x, global word* total) {
        word value = x[get_global_id(0)];
        for (word i = 0; i < steps; ++i) value = (value ^ value >> 15) * 2654435761u + 1;
        x[get_global_id(0)] = value;
        atomic_add(total, value);
    }
    kernel __attribute__((reqd_work_group_size(8, 1, 1))) void mirror(global word* x) {
        local word tile[8];
        tile[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[get_global_id(0)] = tile[7 - get_local_id(0)];
    }""")
PERIOD = 4093


class Walk:
    """A job that is wrong if any chunk runs twice or never."""

    def __init__(self, count: int, steps: int) -> None:
        self.x = np.resize(np.arange(PERIOD, dtype=np.uint32), count)
        self.total = np.zeros(1, np.uint32)
        self.steps = steps

    def range(self) -> clsched.Range:
        return clsched.Range(self.x.size).local(64)

    def task(self) -> clsched.Task:
        return PROGRAM.kernel("walk")(self.steps, inout(self.x), reduction(self.total, np.add, 0))

    def start(self, scheduler: clsched.Scheduler, devices: str | int = "") -> clsched.Job:
        return scheduler.parallel_for(self.range(), self.task(), devices=devices)

    def check(self) -> None:
        values: NDArray[np.uint32] = np.arange(PERIOD, dtype=np.uint32)
        for _ in range(self.steps):
            values = (values ^ values >> 15) * np.uint32(2654435761) + np.uint32(1)
        expected = np.resize(values, self.x.size)
        assert np.array_equal(self.x, expected)
        assert self.total[0] == expected.sum(dtype=np.uint32)


def build_everywhere(scheduler: clsched.Scheduler) -> None:
    for device in scheduler.devices():
        for count in (64, 1 << 17):
            Walk(count, 1).start(scheduler, device.index).wait()


def a_job_survives_a_killed_server() -> None:
    # As in a C++ program; Python ignores the signal.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    events: list[clsched.DeviceEvent] = []
    with two_servers(0.004, local_device=True) as servers:
        with clsched.Scheduler(on_device_event=events.append) as scheduler:
            assert [device.index for device in clsched.devices("remote")] == [1, 2]
            build_everywhere(scheduler)
            walk = Walk(1 << 17, 4000)
            job = walk.start(scheduler)
            while not all(share.chunks > 1 for share in job.report().devices):
                assert not job.wait_for(0.005), job.report()
            servers[0].kill()
            assert job.progress() < 1
            job.wait()
            walk.check()
            while len(events) < 2:
                time.sleep(0.01)
        assert [(event.kind.name, event.device.index) for event in events] == [
            ("retired", 1),
            ("retired", 2),
        ]
        assert "connection" in events[0].reason

        # The server that lives has fallen silent, and must not hold up a later scheduler.
        with clsched.Scheduler() as later:
            assert len(later.devices()) == 1
            walk = Walk(1 << 16, 10)
            walk.start(later).wait()
            walk.check()


def a_job_without_a_local_device_fails_rather_than_hangs() -> None:
    with two_servers(0.004, local_device=False) as servers, clsched.Scheduler() as scheduler:
        build_everywhere(scheduler)
        job = Walk(1 << 22, 4000).start(scheduler)
        while job.progress() == 0:
            time.sleep(0.005)
        servers[1].kill()
        assert "connection" in error_of(job, clsched.errc.device_failed)


def a_required_group_size_is_honoured() -> None:
    with two_servers(0.004, local_device=False), clsched.Scheduler() as scheduler:
        x = np.arange(1 << 21, dtype=np.uint32)
        scheduler.parallel_for(x.size, PROGRAM.kernel("mirror")(inout(x)), devices=0).wait()
        assert np.array_equal(x, np.arange(x.size) ^ 7)


def a_launch_that_the_server_refuses_is_no_result() -> None:
    # Only the build that clsched launches requires the size, so only the server knows of it.
    refused = clsched.Program("""
        #ifdef CLSCHED_DIMENSIONS
        __attribute__((reqd_work_group_size(4, 1, 1)))
        #endif
        kernel void k(global uint* x) { local uint t; t = 1; x[get_global_id(0)] += t; }
        kernel __attribute__((reqd_work_group_size(1, 1, 1))) void other(void) {}""")
    with two_servers(0.004, local_device=False), clsched.Scheduler() as scheduler:
        x = np.zeros(64, np.uint32)
        job = scheduler.submit(clsched.Range(64).local(8), refused.kernel("k")(inout(x)))
        assert "did not run it" in error_of(job, clsched.errc.device_failed)


def no_traced_kernel_starts_before_it_is_assigned() -> None:
    with two_servers(0.01, local_device=False), tempfile.NamedTemporaryFile() as trace:
        with clsched.Scheduler(trace=trace.name) as scheduler:
            Walk(1 << 17, 1500).start(scheduler, 0).wait()
        kernels = [event for event in json.load(trace) if event.get("cat") == "kernel"]
    assert sum(kernel["args"]["items"] for kernel in kernels) == 1 << 17
    assert all(kernel["ts"] >= kernel["args"]["assigned"] for kernel in kernels), kernels


def error_of(job: clsched.Job, code: clsched.errc) -> str:
    try:
        job.wait()
    except clsched.Error as error:
        if error.code == code:
            return str(error)
        raise
    raise AssertionError("the job succeeded")


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        a_job_survives_a_killed_server,
        a_job_without_a_local_device_fails_rather_than_hangs,
        a_required_group_size_is_honoured,
        a_launch_that_the_server_refuses_is_no_result,
        no_traced_kernel_starts_before_it_is_assigned,
    )
}

if __name__ == "__main__":
    SCENARIOS[sys.argv[1]]()
