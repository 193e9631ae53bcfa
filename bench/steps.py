"""A loop of stencil steps on buffers, beside the same loop in PyOpenCL. Usage: steps.py"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyopencl as cl  # type: ignore[import-not-found, unused-ignore]

import clsched

SOURCE = (Path(__file__).parents[1] / "cl_kernels" / "everyday.cl").read_text()
# It is even, so that a run ends in the array where it began.
STEPS = 400
WARM_UPS = 2
RUNS = 9

Cells = npt.NDArray[np.uint32]


def measure(start: Cells, run: Callable[[], None], read: Callable[[], Cells]) -> float:
    """The median time of a step, in microseconds."""
    times = []
    for done in range(1, WARM_UPS + RUNS + 1):
        begin = time.perf_counter()
        run()
        times.append(1e6 * (time.perf_counter() - begin) / STEPS)
        if not np.array_equal(read(), start + done * STEPS):
            sys.exit("wrong result: the cells")
    return statistics.median(times[WARM_UPS:])


def with_pyopencl(start: Cells, device_name: str) -> float:
    devices = (device for platform in cl.get_platforms() for device in platform.get_devices())
    context = cl.Context([next(device for device in devices if device.name == device_name)])
    queue = cl.CommandQueue(context)
    kernel = cl.Program(context, SOURCE).build().step5
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=start) for _ in range(2)]

    def run() -> None:
        now, later = buffers
        for _ in range(STEPS):
            kernel(queue, start.shape, None, now, later)
            now, later = later, now
        queue.finish()

    def read() -> Cells:
        cells = np.empty_like(start)
        cl.enqueue_copy(queue, cells, buffers[0])
        return cells

    return measure(start, run, read)


def with_clsched(start: Cells, scheduler: clsched.Scheduler) -> float:
    kernel = clsched.Program(SOURCE).kernel("step5")
    buffers = [scheduler.buffer(start) for _ in range(2)]
    for device in scheduler.devices():
        task = kernel(clsched.in_(buffers[0]), clsched.out(buffers[1]))
        scheduler.submit(start.shape, task, devices=device.index).wait()

    def run() -> None:
        now, later = buffers
        for _ in range(STEPS):
            scheduler.parallel_for(
                start.shape, kernel(clsched.in_(now).halo(2), clsched.out(later))
            )
            now, later = later, now
        scheduler.wait_all()

    return measure(start, run, buffers[0].read)


def main() -> None:
    with clsched.Scheduler() as scheduler:
        name = (clsched.devices("gpu") or scheduler.devices())[0].name
        print(f"real hardware: {name}")
        for side in (256, 1024, 4096):
            start = np.arange(side * side, dtype=np.uint32).reshape(side, side)
            theirs = with_pyopencl(start, name)
            ours = with_clsched(start, scheduler)
            print(f"{side}^2: PyOpenCL {theirs:.1f} us, clsched {ours:.1f} us, {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
