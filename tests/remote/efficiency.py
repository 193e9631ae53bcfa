"""How near two remote cores come to twice a local one. Usage: efficiency.py [ROUND_TRIP_MS]"""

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


def main(milliseconds: float) -> None:
    with two_servers(milliseconds / 1e3, local_device=True), clsched.Scheduler() as scheduler:
        build_everywhere(scheduler)
        ideal = measure(scheduler, "!remote")[0] / 2
        runs = [measure(scheduler, "remote") for _ in range(3)]
    seconds, chunks = (statistics.median(column) for column in zip(*runs, strict=True))
    print(
        f"{milliseconds:5.0f} ms round trip: efficiency {ideal / seconds:.2f}, "
        f"{seconds:.2f} s, {chunks} chunks"
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        main(float(sys.argv[1]))
    else:
        for round_trip in ("2", "10", "50"):
            subprocess.run([sys.executable, __file__, round_trip], check=True)
