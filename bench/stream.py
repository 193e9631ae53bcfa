"""The `stream` benchmark on NumPy arrays, beside the same in C++. Usage: stream.py CLSCHED_BENCH"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import clsched

COUNT = 1 << 28
# As in stream_work.cpp.
PERIOD = 4093
WARM_UPS = 2
RUNS = 7


def measure(rounds: int, pinned: bool) -> float:
    """The median, in milliseconds."""
    inputs = np.arange(PERIOD, dtype=np.float32)
    expected = inputs
    for _ in range(rounds):
        exact = expected.astype(np.float64) * float(np.float32(0.999)) + float(np.float32(0.001))
        expected = exact.astype(np.float32)
    expected = np.resize(expected, COUNT)

    stream = clsched.Program.from_file(
        Path(__file__).parents[1] / "cl_kernels" / "stream.cl"
    ).kernel("stream")
    times = []
    with clsched.Scheduler() as scheduler:
        x, y = (
            scheduler.pinned(COUNT, np.float32) if pinned else np.empty(COUNT, np.float32)
            for _ in range(2)
        )
        x[:] = np.resize(inputs, COUNT)
        for device in scheduler.devices():
            task = stream(1, clsched.in_(x[:0]), clsched.out(y[:0]))
            scheduler.submit(0, task, devices=device.index).wait()
        for _ in range(WARM_UPS + RUNS):
            y.fill(-1)
            start = time.perf_counter()
            scheduler.parallel_for(COUNT, stream(rounds, clsched.in_(x), clsched.out(y))).wait()
            times.append(1e3 * (time.perf_counter() - start))
            if not np.array_equal(y, expected):
                sys.exit("wrong result: the stream's output")
    return statistics.median(times[WARM_UPS:])


def main(program: str) -> None:
    command = [program, "stream", "--json", "--only", "clsched"]
    in_cpp = json.loads(subprocess.check_output(command))["benchmarks"][0]
    print(in_cpp["measured_on"])
    for row in in_cpp["rows"]:
        if row["method"] == "clsched":
            ours = measure(int(in_cpp["calibration"]), row["group"] == "pinned memory")
            theirs = row["median"]
            print(f"{row['group']}: C++ {theirs:.1f} ms, Python {ours:.1f} ms, {ours / theirs:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
