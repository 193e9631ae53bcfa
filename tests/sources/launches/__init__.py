"""Launches of other people's kernels, with the ranges and arguments that their host code gives."""

from . import clblast, darktable, pyfai, silx, starpu

CASES = [case for own in (starpu, darktable, pyfai, silx, clblast) for case in own.package.cases]
