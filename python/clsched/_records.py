"""Plain descriptions of devices and their work."""

import enum
from dataclasses import dataclass, field
from typing import TypeAlias

DeviceFields: TypeAlias = tuple[int, str, str, str, str, int, int, int, int, int, str, str, int]


class DeviceType(enum.Enum):
    gpu = "gpu"
    cpu = "cpu"
    accelerator = "accelerator"


class JobStatus(str, enum.Enum):
    """A job is `running` from when its first chunk is given to a device or a host thread."""

    queued = "queued"
    running = "running"
    done = "done"
    failed = "failed"
    cancelled = "cancelled"


class Completion(enum.Enum):
    """How a device's worker learns that a command has ended."""

    automatic = 0
    callback = 1
    poll = 2


@dataclass(frozen=True)
class DeviceInfo:
    index: int
    name: str
    vendor: str
    platform: str
    type: DeviceType
    memory_bytes: int
    compute_units: int = 0
    largest_group: int = 0
    local_bytes: int = 0
    largest_allocation: int = 0
    driver_version: str = ""
    extensions: str = field(default="", repr=False)
    # For `pyopencl.Device.from_int_ptr`. It differs between processes.
    id: int = field(default=0, repr=False, compare=False)

    def has(self, extension: str) -> bool:
        return extension in self.extensions.split()


def to_device_info(fields: DeviceFields) -> DeviceInfo:
    index, name, vendor, platform, kind = fields[:5]
    return DeviceInfo(index, name, vendor, platform, DeviceType(kind), *fields[5:])


@dataclass(frozen=True)
class BuildReport:
    """What has become of `Scheduler.build` on one device."""

    name: str
    built: bool
    log: str


@dataclass(frozen=True)
class DeviceEvent:
    """A device has stopped taking work, or takes it again."""

    class Kind(enum.Enum):
        retired = 0
        rejoined = 1

    kind: Kind
    device: DeviceInfo
    reason: str


@dataclass(frozen=True)
class _Work:
    name: str
    items: int
    chunks: int
    failures: int
    bytes_up: int
    bytes_down: int


@dataclass(frozen=True)
class DeviceReport(_Work):
    """One device's part in a job. `note` says why it could not run the job, or stopped."""

    note: str


@dataclass(frozen=True)
class Report:
    devices: list[DeviceReport]
    host: DeviceReport
    note: str = ""


@dataclass(frozen=True)
class DeviceTotals(_Work):
    """What a device has done since its scheduler was made. `busy` is in seconds."""

    busy: float
    retired: bool


@dataclass(frozen=True)
class Totals:
    devices: list[DeviceTotals]
    host: DeviceTotals
