"""The reference: one launch on one device, through PyOpenCL."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl  # type: ignore[import-not-found, unused-ignore]

from .model import Array, Image, Launch, Local, Value

PLATFORM = "Portable Computing Language"


class Plain:
    def __init__(self) -> None:
        # The kernels' warnings are their authors' business.
        warnings.simplefilter("ignore", cl.CompilerWarning)
        platform = next(own for own in cl.get_platforms() if own.name == PLATFORM)
        self._context = cl.Context(platform.get_devices()[:1])
        self._queue = cl.CommandQueue(self._context)
        self._programs: dict[tuple[Path, str], Any] = {}

    def run(self, file: Path, options: str, kernel: str, launch: Launch) -> None:
        """Leaves the results in the launch's arrays."""
        if (file, options) not in self._programs:
            program = cl.Program(self._context, file.read_bytes())
            self._programs[file, options] = program.build(["-I", str(file.parent), options])
        arguments = [self._upload(value) for value in launch.values]
        call = cl.Kernel(self._programs[file, options], kernel)
        call(self._queue, launch.size, launch.group, *arguments)
        for value, argument in zip(launch.values, arguments, strict=True):
            if isinstance(value, Image):
                region = value.pixels.shape[1::-1]
                cl.enqueue_copy(self._queue, value.pixels, argument, origin=(0, 0), region=region)
            elif isinstance(value, np.ndarray):
                cl.enqueue_copy(self._queue, value, argument)

    def _upload(self, value: Value) -> Any:
        if isinstance(value, np.ndarray):
            return cl.Buffer(self._context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        if isinstance(value, Image):
            return self._upload_image(value.pixels)
        if isinstance(value, Local):
            return cl.LocalMemory(value.count * np.dtype(value.dtype).itemsize)
        if value is None or isinstance(value, np.generic):
            return value
        numbers = np.array(value)
        return numbers.astype(np.float32 if numbers.dtype.kind == "f" else np.int32).tobytes()

    def _upload_image(self, pixels: Array) -> Any:
        order = cl.channel_order.RGBA if pixels.ndim == 3 else cl.channel_order.R
        kinds = {"float32": cl.channel_type.FLOAT, "uint16": cl.channel_type.UNSIGNED_INT16}
        form = cl.ImageFormat(order, kinds[pixels.dtype.name])
        flags = cl.mem_flags.COPY_HOST_PTR
        return cl.create_image(self._context, flags, form, pixels.shape[1::-1], hostbuf=pixels)
