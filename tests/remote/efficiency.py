"""A job split over two servers, beside the limit. Usage: efficiency.py [ROUND_TRIP_MS]"""

import statistics
import subprocess
import sys
import time

import clsched
from scenarios import Walk, build_everywhere
from servers import two_servers

COUNT = 1 << 20
STEPS = 1500


def measure(scheduler: clsched.Scheduler, devices: str) -> tuple[float, int]:
    walk = Walk(COUNT, STEPS)
    start = time.perf_counter()
    job = walk.start(scheduler, devices)
    job.wait()
    seconds = time.perf_counter() - start
    walk.check()
    return seconds, sum(share.chunks for share in job.report().devices)


def measure_halves(scheduler: clsched.Scheduler) -> float:
    """One launch on each server: the limit for two equal devices and so little data."""
    walks = [Walk(COUNT // 2, STEPS) for _ in range(2)]
    start = time.perf_counter()
    for walk, device in zip(walks, clsched.devices("remote"), strict=True):
        scheduler.submit(walk.range(), walk.task(), devices=device.index)
    scheduler.wait_all()
    seconds = time.perf_counter() - start
    for walk in walks:
        walk.check()
    return seconds


def main(milliseconds: float) -> None:
    with two_servers(milliseconds / 1e3, local_device=True), clsched.Scheduler() as scheduler:
        build_everywhere(scheduler)
        local = measure(scheduler, "!remote")[0]
        runs = [(measure_halves(scheduler), *measure(scheduler, "remote")) for _ in range(3)]
    limit, seconds, chunks = (statistics.median(column) for column in zip(*runs, strict=True))
    print(
        f"{milliseconds:3.0f} ms round trip: {seconds:.2f} s in {chunks} chunks, efficiency "
        f"{limit / seconds:.2f}; one local core takes {local:.2f} s"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(float(sys.argv[1]))
    else:
        for round_trip in ("2", "10", "50"):
            subprocess.run([sys.executable, __file__, round_trip], check=True)
