"""Keeps every OpenCL device in a machine busy. The names are those of the C++ library."""

from ._arguments import (
    Argument,
    append,
    counter,
    in_,
    inout,
    local_memory,
    out,
    reduction,
    scratch,
    shared,
    whole,
)
from ._buffer import Buffer
from ._core import version as _version
from ._errors import Error, errc
from ._images import Image, Sampler, image
from ._job import Job
from ._pin import Pin
from ._range import Range
from ._records import (
    BuildReport,
    Completion,
    DeviceEvent,
    DeviceInfo,
    DeviceReport,
    DeviceTotals,
    DeviceType,
    JobStatus,
    Report,
    Totals,
)
from ._scheduler import Scheduler, devices
from ._tasks import HostStep, Kernel, Program, Task

__version__: str = _version
__all__ = [
    "Argument",
    "Buffer",
    "BuildReport",
    "Completion",
    "DeviceEvent",
    "DeviceInfo",
    "DeviceReport",
    "DeviceTotals",
    "DeviceType",
    "Error",
    "HostStep",
    "Image",
    "Job",
    "JobStatus",
    "Kernel",
    "Pin",
    "Program",
    "Range",
    "Report",
    "Sampler",
    "Scheduler",
    "Task",
    "Totals",
    "append",
    "counter",
    "devices",
    "errc",
    "image",
    "in_",
    "inout",
    "local_memory",
    "out",
    "reduction",
    "scratch",
    "shared",
    "whole",
]
