"""What a launch is, apart from who runs it, and data for its arguments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Size: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Image:
    """A 2D image, of shape (height, width) or (height, width, 4)."""

    pixels: Array


@dataclass(frozen=True)
class Local:
    count: int
    dtype: npt.DTypeLike = np.float32


# Python's own numbers, alone or in a tuple, are 32 bits wide.
Value: TypeAlias = Array | Image | Local | np.generic | float | tuple[float, ...] | None


@dataclass(frozen=True)
class Launch:
    size: Size
    group: Size | None
    values: list[Value]
    # Relative. Only for sums whose order the kernel leaves to the device.
    tolerance: float = 0
    # The position among `values` of a list that the kernel fills in no fixed order.
    unordered: int | None = None


Maker: TypeAlias = Callable[[], Launch]


@dataclass(frozen=True)
class Case:
    package: str
    file: Path
    kernel: str
    options: str
    make: Maker


@dataclass(frozen=True)
class Package:
    name: str
    folder: str
    cases: list[Case] = field(default_factory=list)

    def launch(self, file: str, kernel: str, **macros: object) -> Callable[[Maker], Maker]:
        """Lists a function, so that a launch's arrays exist only while it is tried."""

        def add(make: Maker) -> Maker:
            path = Path(self.name, self.folder, file)
            options = " ".join(f"-D{name}={value}" for name, value in macros.items())
            self.cases.append(Case(self.name, path, kernel, options, make))
            return make

        return add


def rounded(size: Size, group: Size) -> Size:
    return tuple(-(-side // step) * step for side, step in zip(size, group, strict=True))


def padded(size: Size, group: Size, values: list[Value]) -> Launch:
    """A launch whose range is rounded up to whole work-groups."""
    return Launch(rounded(size, group), group, values)


_random = np.random.default_rng(0)


def restart_data() -> None:
    """Makes the next launch's data the same whichever launches came before it."""
    _random.bit_generator.state = np.random.default_rng(0).bit_generator.state


def reals(*shape: int) -> Array:
    """Random numbers from 0 to 1. Outputs start so too, which shows a stray or a lost write."""
    return _random.random(shape, np.float32)


def integers(end: int, *shape: int, dtype: npt.DTypeLike = np.int32) -> Array:
    return _random.integers(0, end, shape, np.int32).astype(dtype)


def floats(*numbers: float) -> Array:
    return np.array(numbers, np.float32)
