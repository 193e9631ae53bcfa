"""Arrays as images, and samplers."""

from __future__ import annotations

import dataclasses
import enum
from typing import SupportsIndex

from . import _core
from ._arrays import Array, to_array
from ._buffer import Buffer
from ._errors import mistake, to_count
from ._range import RangeLike, to_range


@dataclasses.dataclass(frozen=True)
class Image:
    """What `image` returns. It serves as `x` in `in_`, `out`, `inout` and `whole`."""

    _memory: Array | Buffer
    _size: _core.Range
    _channels: int
    _normalized: bool = False

    def normalized(self) -> Image:
        """The kernel sees integers of 8 or 16 bits as reals from 0, or -1, to 1."""
        return dataclasses.replace(self, _normalized=True)


def image(
    x: Array | Buffer, size: RangeLike | None = None, channels: SupportsIndex | None = None
) -> Image:
    """`x` as an image, whose shape is (w,), (h, w), (h, w, channels) or (d, h, w, channels).

    For any other shape give its `size`, in OpenCL's order, and its `channels`.
    """
    memory = x if isinstance(x, Buffer) else to_array(x, "image")
    shape = memory.shape
    if size is not None:
        count = 1 if channels is None else channels
    elif channels is None and 1 <= len(shape) <= 4:
        size, count = (shape[-2::-1], shape[-1]) if len(shape) > 2 else (shape[::-1], 1)
    else:
        raise mistake(f"an image of shape {shape} needs its size; pass image(x, (w, h), channels)")
    return Image(memory, to_range(size), to_count(count, 1, "an image's channels"))


@dataclasses.dataclass(frozen=True)
class Sampler:
    """The argument for a `sampler_t`. A mode may be given by its name."""

    class Addressing(enum.Enum):
        none = "none"
        clamp_to_edge = "clamp_to_edge"
        clamp = "clamp"
        repeat = "repeat"
        mirrored_repeat = "mirrored_repeat"

    class Filter(enum.Enum):
        nearest = "nearest"
        linear = "linear"

    normalized: bool = False
    addressing: Addressing | str = Addressing.clamp_to_edge
    filter: Filter | str = Filter.nearest

    def __post_init__(self) -> None:
        self._to_native()

    def _to_native(self) -> _core.Sampler:
        return _core.Sampler.of(
            bool(self.normalized),
            _number_of(self.addressing, Sampler.Addressing, "addressing"),
            _number_of(self.filter, Sampler.Filter, "filter"),
        )


def _number_of(mode: object, modes: type[enum.Enum], what: str) -> int:
    for number, own in enumerate(modes):
        if mode in (own, own.value):
            return number
    names = ", ".join(own.name for own in modes)
    raise mistake(f"a Sampler's {what} must be one of {names}, but is {mode!r}")
