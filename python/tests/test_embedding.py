"""PyOpenCL's objects, options for each device, and pickles."""

import concurrent.futures
import multiprocessing
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import clsched
from clsched import Scheduler
from support import PROGRAM

N = 50_000
START = np.arange(N, dtype=np.uint32)
AFFINE, ADVANCE = PROGRAM.kernel("affine"), PROGRAM.kernel("advance")


@pytest.fixture(scope="module")
def queue() -> Any:
    # PoCL's basic device cannot queue a command behind an event.
    own = [d for d in clsched.devices() if not d.name.startswith(("basic", "cpu-minimal"))]
    return cl.CommandQueue(cl.Context([cl.Device.from_int_ptr(own[0].id)]))


@pytest.fixture(scope="module")
def embedded(queue: Any) -> Iterator[Scheduler]:
    with Scheduler(contexts=[queue.context]) as scheduler:
        yield scheduler


def test_a_part_of_an_array_gets_its_result_from_any_device(
    embedded: Scheduler, queue: Any
) -> None:
    for device in ["", *range(len(embedded.devices()))]:
        x, y = cla.to_device(queue, START), cla.zeros(queue, N + 9, np.uint32)
        x += 1
        embedded.parallel_for(N, AFFINE(5, x, y[3:-6]), devices=device).wait()
        assert np.array_equal(y.get(), np.pad((START + 1) * 3 + 5, (3, 6)))


def test_a_job_follows_what_is_in_the_queue_and_the_queue_its_event(
    embedded: Scheduler, queue: Any
) -> None:
    x: Any = cla.to_device(queue, START)
    gate = cl.UserEvent(queue.context)
    cl.enqueue_fill_buffer(queue, x.data, np.array(2, np.uint32), 0, x.nbytes, wait_for=[gate])
    job = embedded.parallel_for(N, ADVANCE(1, x))
    assert not job.wait_for(0.05)
    x.add_event(job.event(queue.context))
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert np.all(x.get() == 7)


def test_a_failed_event_fails_the_job(embedded: Scheduler, queue: Any) -> None:
    gate = cl.UserEvent(queue.context)
    job = embedded.submit(N, ADVANCE(1, START.copy()), after=[gate])
    gate.set_status(-5)
    with pytest.raises(clsched.Error, match="event"):
        job.wait()


def test_reductions_and_adopted_buffers(embedded: Scheduler, queue: Any) -> None:
    bins: Any = cla.to_device(queue, np.ones(8, np.uint32))
    task = PROGRAM.kernel("histogram")(START, clsched.reduction(bins, np.add, 0))
    embedded.parallel_for(N, task).wait()
    assert np.all(bins.get() == N // 8 + 1)
    embedded.adopt(bins[2:4]).write(np.array([5, 6], np.uint32))
    assert list(embedded.adopt(bins.data, np.uint32).read()[1:4]) == [N // 8 + 1, 5, 6]


def test_untyped_memory_serves_for_any_pointer(embedded: Scheduler, queue: Any) -> None:
    x: Any = cla.to_device(queue, START)
    sums = np.zeros(N // 8, np.uint32)
    task = PROGRAM.kernel("sums")(N, embedded.adopt(x.data), sums, clsched.local_memory(32))
    embedded.parallel_for(clsched.Range(N).local(8), task).wait()
    assert np.array_equal(sums, START.reshape(-1, 8).sum(axis=1))


def test_wrong_objects_are_named(embedded: Scheduler, scheduler: Scheduler, queue: Any) -> None:
    x = cla.zeros(queue, (4, 6), np.uint32)
    with pytest.raises(clsched.Error, match="contexts"):
        scheduler.submit(24, ADVANCE(1, x))
    with pytest.raises(clsched.Error, match=r"x\.T"):
        ADVANCE(1, x.T)
    with pytest.raises(clsched.Error, match="adopt"):
        clsched.HostStep(print)(clsched.in_(x))
    with pytest.raises(clsched.Error, match="whole elements"):
        embedded.adopt(cl.Buffer(queue.context, 0, 6), np.uint32)
    with pytest.raises(TypeError, match=r"pyopencl\.Context"):
        Scheduler(contexts=[queue])
    with pytest.raises(TypeError, match=r"pyopencl\.Event"):
        embedded.submit(24, ADVANCE(1, x), after=[queue])


def test_devices_are_described_as_pyopencl_does() -> None:
    for info in clsched.devices():
        device = cl.Device.from_int_ptr(info.id)
        assert info.compute_units == device.max_compute_units
        assert info.largest_group == device.max_work_group_size
        assert info.local_bytes == device.local_mem_size
        assert info.driver_version == device.driver_version
        assert info.has("cl_khr_byte_addressable_store")
        assert not info.has("cl_khr_byte")


def index_option(device: clsched.DeviceInfo) -> list[str]:
    return ["-D", f"INDEX={device.index}"]


def test_each_device_has_its_options_and_its_log(scheduler: Scheduler) -> None:
    source = """#if INDEX == 0
        #error not here
        #endif
        kernel void k(global int* x) { *x = INDEX; }"""
    program = pickle.loads(pickle.dumps(clsched.Program(source, index_option)))
    first, *others = scheduler.build(program)
    assert not first.built
    assert "not here" in first.log
    assert all(own.built for own in others)
    x = np.zeros(1, np.int32)
    for index, _ in enumerate(others, 1):
        scheduler.submit(1, program.kernel("k")(x), devices=index).wait()
        assert x[0] == index
    with pytest.raises(ZeroDivisionError):
        scheduler.build(clsched.Program(source, lambda _: str(1 // 0)))


def launch(kernel: clsched.Kernel, items: clsched.Range) -> list[int]:
    x = np.zeros(16, np.int32)
    with Scheduler() as scheduler:
        scheduler.parallel_for(items, kernel(x)).wait()
    return list(x)


def test_a_process_pool_takes_kernels_and_ranges(tmp_path: Path) -> None:
    (tmp_path / "k.cl").write_text(
        "kernel void k(global int* x) { x[get_global_id(0)] = K * get_local_size(0); }"
    )
    kernel = clsched.Program.from_file(tmp_path / "k.cl", "-D K=2").kernel("k")
    items = clsched.Range(7).local(4).offset(2).padded().split(0)
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(launch, kernel, items).result() == [0] * 2 + [8] * 8 + [0] * 6


def test_a_failure_may_spread_through_a_loop_of_events(queue: Any) -> None:
    broken = clsched.Program("kernel void k(global uint* y) { oops; }").kernel("k")
    own = cl.CommandQueue(queue.context)
    y: Any = cla.zeros(own, N, np.uint32)
    if own.device.type != cl.device_type.CPU:
        pytest.skip("a GPU's driver may not survive a command behind a failed event")
    gate = cl.UserEvent(own.context)
    with Scheduler(contexts=own.context) as scheduler:
        jobs = []
        for _ in range(3):
            jobs.append(scheduler.parallel_for(N, ADVANCE(1, y).then(broken(y)), after=gate))
            y.add_event(jobs[-1].event(own.context))
            y.add_event(cl.enqueue_marker(own, wait_for=y.events))
        gate.set_status(cl.command_execution_status.COMPLETE)
        for job in jobs:
            with pytest.raises(clsched.Error):
                job.wait()


def test_pyopencls_other_objects_are_refused_with_what_to_pass(
    embedded: Scheduler, queue: Any
) -> None:
    x: Any = cla.zeros(queue, 8, np.uint32)
    local: Any = cl.LocalMemory(4)
    for value, remedy in ((x.data, "scheduler.adopt"), (local, "local_memory")):
        with pytest.raises(TypeError, match=remedy):
            ADVANCE(1, value)
    with pytest.raises(TypeError, match="adopt"):
        clsched.image(x)
    with pytest.raises(clsched.Error, match="view"):
        embedded.adopt(x, np.float32)
    with Scheduler() as other, pytest.raises(clsched.Error, match="the Scheduler's contexts"):
        other.submit(8, ADVANCE(1, x), after=None)


def test_a_range_takes_tuples_and_shows_itself() -> None:
    own = clsched.Range((8, 4)).local((2, 2)).padded()
    assert repr(own) == "Range(8, 4).local(2, 2, 1).padded()"
