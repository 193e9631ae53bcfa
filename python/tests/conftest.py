import os
import signal
from collections.abc import Iterator

import pytest

import clsched
from support import PROGRAM

# Two PoCL devices beside whatever else the machine has, as in the C++ suite.
os.environ.setdefault("POCL_DEVICES", "basic pthread")
# A shell starts a background job with Ctrl-C ignored, which the tests' children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared() -> Iterator[clsched.Scheduler]:
    with clsched.Scheduler() as scheduler:
        yield scheduler


@pytest.fixture
def scheduler(shared: clsched.Scheduler) -> Iterator[clsched.Scheduler]:
    """One for all tests, since builds are slow. A failure that a test has not seen fails it."""
    shared.submit(0, PROGRAM.kernel("nothing")()).wait()
    yield shared
    shared.wait_all()
