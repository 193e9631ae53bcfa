"""Uses the shared library as another language would, with no header. Usage: with_ctypes LIBRARY"""

import ctypes
import sys
import threading
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p, sizeof

INVALID_ARGUMENT, BUILD_FAILED = 1, 3
AUTO, IN = 0, 1
COUNT = 100_000
SOURCE = b"""kernel void saxpy(float a, global const float* x, global float* y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}"""


class Range(ctypes.Structure):
    _fields_ = (
        ("dimensions", c_uint),
        ("size", c_size_t * 3),
        ("local", c_size_t * 3),
        ("offset", c_size_t * 3),
        ("padded", c_int),
        ("split", c_uint),
        ("reserved", c_uint64 * 4),
    )


library = ctypes.CDLL(sys.argv[1])
library.clsched_last_error.restype = ctypes.c_char_p


def call(name: str, *arguments: object, expected: int = 0) -> None:
    code = library["clsched_" + name](*arguments)
    assert code == expected, (name, code, library.clsched_last_error())


def make(name: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def start(source: bytes) -> c_void_p:
    program = make("program_create", source, None)
    task = make("task_create", program, b"saxpy")
    call("task_add_value", task, byref(c_float(2)), c_size_t(sizeof(c_float)))
    call("task_add_array", task, x, c_size_t(sizeof(x)), IN)
    call("task_add_array", task, y, c_size_t(sizeof(y)), AUTO)
    job = make("parallel_for", scheduler, byref(Range(1, (COUNT, 0, 0))), task, None)
    call("task_release", task)
    call("program_release", program)
    return job


x = (c_float * COUNT)(*range(COUNT))
y = (c_float * COUNT)(*[1] * COUNT)
scheduler = make("scheduler_create", None)

good = start(SOURCE)
ended = threading.Event()
handler = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)(lambda _user, _job: ended.set())
call("job_on_done", good, handler, None)
call("job_wait", good)
call("wait_all", scheduler)
assert ended.is_set()
assert list(y) == [2 * i + 1 for i in range(COUNT)]

bad = start(SOURCE.replace(b"a * x", b"misspelt * x"))
call("job_wait", bad, expected=BUILD_FAILED)
assert b"misspelt" in library.clsched_last_error()

call("job_wait", scheduler, expected=INVALID_ARGUMENT)
assert library.clsched_last_error().startswith(b"clsched_job_wait: job is not a handle")
elsewhere: list[bytes] = []
other = threading.Thread(target=lambda: elsewhere.append(library.clsched_last_error()))
other.start()
other.join()
assert elsewhere == [b""]

call("job_release", good)
call("job_release", bad)
call("scheduler_release", scheduler)
