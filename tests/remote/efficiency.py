"""A job split over servers, beside the limit. Usage: efficiency.py [SERVERS ROUND_TRIP_MS]"""

import os
import statistics
import subprocess
import sys
import time

import clsched
from scenarios import Walk, build_everywhere
from servers import two_servers

COUNT = 1 << 20
STEPS = 1500


def measure_split(scheduler: clsched.Scheduler, devices: list[int]) -> tuple[float, int]:
    walk = Walk(COUNT, STEPS)
    start = time.perf_counter()
    job = scheduler.parallel_for(walk.range(), walk.task(), devices=devices)
    job.wait()
    seconds = time.perf_counter() - start
    walk.check()
    return seconds, sum(share.chunks for share in job.report().devices)


def measure_limit(scheduler: clsched.Scheduler, devices: list[int]) -> float:
    """One launch on each server: the limit for equal devices and so little data."""
    walks = [Walk(COUNT // len(devices), STEPS) for _ in devices]
    start = time.perf_counter()
    for walk, device in zip(walks, devices, strict=True):
        scheduler.submit(walk.range(), walk.task(), devices=device)
    scheduler.wait_all()
    seconds = time.perf_counter() - start
    for walk in walks:
        walk.check()
    return seconds


def give_kernels_a_core() -> None:
    """pocld spins a thread or two while it has commands, and those must not slow its kernel."""
    os.sched_setaffinity(0, {1})
    # PoCL's one worker then moves to core 0.
    os.environ["POCL_AFFINITY"] = "1"


def main(servers: int, milliseconds: float) -> None:
    if servers == 1:
        give_kernels_a_core()
    with two_servers(milliseconds / 1e3, local_device=False), clsched.Scheduler() as scheduler:
        build_everywhere(scheduler)
        devices = [device.index for device in scheduler.devices()][:servers]
        runs = [
            (measure_limit(scheduler, devices), *measure_split(scheduler, devices))
            for _ in range(3)
        ]
    limit, seconds, chunks = (statistics.median(column) for column in zip(*runs, strict=True))
    print(
        f"{servers} at {milliseconds:2.0f} ms: {seconds:.2f} s in {chunks} chunks, "
        f"limit {limit:.2f} s, efficiency {limit / seconds:.2f}"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(int(sys.argv[1]), float(sys.argv[2]))
    else:
        for count in ("1", "2"):
            for round_trip in ("2", "10", "50"):
                subprocess.run([sys.executable, __file__, count, round_trip], check=True)
