"""Runs routines of silx and pyFAI as they are, and again with their launches sent through clsched
to two devices, and compares the results. Their buffers, queues and kernels stay their own."""

import collections
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

import clsched

IMAGE = np.random.default_rng(1).integers(0, 1000, (384, 520)).astype(np.float32)


def imported(path: str) -> Any:
    """The linters run without these packages."""
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def median_filter(context: cl.Context) -> Any:
    return imported("silx.opencl.medfilt.MedianFilter2D")(IMAGE.shape, 5, ctx=context)


def convolution(context: cl.Context) -> Any:
    taps = np.array([1, 4, 6, 4, 1], np.float32)
    make = imported("silx.opencl.convolution.Convolution")
    return make(IMAGE.shape, taps, ctx=context, extra_options={"dont_use_textures": True})


def normalisation(context: cl.Context) -> Any:
    own = imported("silx.opencl.image.ImageProcessing")(template=IMAGE, ctx=context)
    return Routine(own, lambda x: own.normalize(x, -1, 1))


def integration(context: cl.Context) -> Any:
    detector = imported("pyFAI.detectors.Detector")(1e-4, 1e-4, max_shape=IMAGE.shape)
    geometry = imported("pyFAI.integrator.azimuthal.AzimuthalIntegrator")(0.1, detector=detector)
    matrix = geometry.setup_sparse_integrator(IMAGE.shape, 500, split="bbox", algo="CSR").lut
    make = imported("pyFAI.opencl.azim_csr.OCL_CSR_Integrator")
    own = make(matrix, IMAGE.size, ctx=context, block_size=32)
    return Routine(own, lambda x: own.integrate_ng(x).intensity)


class Routine:
    def __init__(self, own: Any, call: Callable[[Any], Any]) -> None:
        self.program, self.kernels, self._call = own.program, own.kernels, call

    def __call__(self, x: Any) -> Any:
        return self._call(x)


class Detour:
    """Stands in for the kernels of one routine."""

    def __init__(self, scheduler: clsched.Scheduler, routine: Any) -> None:
        self.scheduler = scheduler
        self.devices: Any = ""
        self.chunks = collections.Counter[int]()
        own = routine.program
        device = own.get_info(cl.program_info.DEVICES)[0]
        options = own.get_build_info(device, cl.program_build_info.OPTIONS)
        program = clsched.Program(own.get_info(cl.program_info.SOURCE), options)
        kernels = routine.kernels.get_kernels()
        for name in kernels:
            kernels[name] = functools.partial(self.launch, program.kernel(name))

    def argument(self, value: Any) -> Any:
        if isinstance(value, cl.LocalMemory):
            return clsched.local_memory(value.size)
        return self.scheduler.adopt(value) if isinstance(value, cl.Buffer) else value

    def launch(
        self, kernel: clsched.Kernel, queue: Any, size: Any, group: Any, *values: Any
    ) -> Any:
        items = clsched.Range(*size).local(*group) if group else clsched.Range(*size)
        task = kernel(*map(self.argument, values))
        after = [cl.enqueue_marker(queue)]
        job = self.scheduler.parallel_for(items, task, devices=self.devices, after=after)
        job.wait()
        self.chunks.update(dict(enumerate(own.chunks for own in job.report().devices)))
        return job.event(queue.context)


def main() -> int:
    context = cl.Context([cl.Device.from_int_ptr(clsched.devices()[0].id)])
    status = 0
    with clsched.Scheduler(contexts=[context]) as scheduler:
        for make in (median_filter, convolution, normalisation, integration):
            wanted = np.array(make(context)(IMAGE))
            routine = make(context)
            detour = Detour(scheduler, routine)
            is_equal = True
            for detour.devices in (1, 0, "", "", "", ""):
                # Or an earlier result could pass for this one.
                routine(IMAGE[::-1].copy())
                is_equal &= np.array_equal(routine(IMAGE), wanted, equal_nan=True)
            chunks = [detour.chunks[0], detour.chunks[1]]
            print(f"{make.__name__}: {'equal' if is_equal else 'DIFFERS'}, in {chunks} chunks")
            status |= not is_equal or 0 in chunks
    return status


if __name__ == "__main__":
    sys.exit(main())
