import contextlib
import gc
import subprocess
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest
from numpy.typing import NDArray

import clsched

SOURCE = """
#define I get_global_id(0)
typedef struct { int count; float weight; } Cell;
kernel void nothing(void) {}
kernel void saxpy(float a, global const float* x, global float* y) { y[I] += a * x[I]; }
kernel void affine(uint add, global const uint* x, global uint* y) { y[I] = x[I] * 3 + add; }
kernel void advance(uint add, global uint* x) { x[I] = x[I] * 3 + add; }
kernel void look_up(constant uint* table, global uint* y) { y[I] = table[I % 16]; }
kernel void histogram(global const uint* x, global uint* bins) { atomic_inc(&bins[x[I] % 8]); }
kernel void largest(global const uint* x, global uint* most) { atomic_max(most, x[I]); }
kernel void rows(global const uint* x, global uint* y) {
    size_t width = get_global_size(0), row = get_global_id(1), at = row * width + I;
    y[at] = x[at] + (row > 0 ? x[at - width] : 0);
}
kernel void sums(uint n, global const uint* x, global uint* y, local uint* tile) {
    tile[get_local_id(0)] = I < n ? x[I] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint sum = 0;
        for (size_t i = 0; i < get_local_size(0); ++i) sum += tile[i];
        y[get_group_id(0)] = sum;
    }
}
kernel void values(long a, ulong b, float c, Cell d, float2 e, global Cell* cells,
                   global ulong* y) {
    y[0] = a; y[1] = b; y[2] = (ulong)(c * 4); y[3] = (ulong)e.y;
    cells[1].count += d.count; cells[1].weight += d.weight;
}
kernel void conjugate(global float2* z) { z[I].y *= -1; }
"""
PROGRAM = clsched.Program(SOURCE)
saxpy, affine, advance = (PROGRAM.kernel(name) for name in ("saxpy", "affine", "advance"))

Numbers = NDArray[np.uint32]


def counting(count: int) -> Numbers:
    return np.arange(count, dtype=np.uint32)


@contextlib.contextmanager
def fails(code: clsched.errc, *parts: str) -> Iterator[None]:
    with pytest.raises(clsched.Error) as caught:
        yield
    assert caught.value.code == code
    for part in parts:
        assert part in str(caught.value)


def refused(*parts: str) -> contextlib.AbstractContextManager[None]:
    return fails(clsched.errc.invalid_argument, *parts)


@contextlib.contextmanager
def held_up(scheduler: clsched.Scheduler, memory: Numbers | clsched.Buffer) -> Iterator[None]:
    """No job that uses the memory starts until the block ends."""
    go = threading.Event()
    scheduler.submit(clsched.HostStep(lambda *_: go.wait())(clsched.inout(memory)))
    try:
        yield
    finally:
        go.set()


def eventually(condition: Callable[[], object]) -> None:
    """The test's timeout ends it if the condition never holds."""
    while not condition():
        gc.collect()
        time.sleep(0.01)


def start_python(script: str) -> subprocess.Popen[str]:
    head = "import os, sys, time, numpy as np, clsched\nfrom support import *\n"
    return subprocess.Popen(
        [sys.executable, "-u", "-c", head + textwrap.dedent(script)],
        cwd=Path(__file__).parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
