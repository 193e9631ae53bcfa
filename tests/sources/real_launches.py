"""Launches other people's kernels with bare arrays on two PoCL devices, and compares each result
with one plain launch's. scripts/corpus fetches the kernels."""

import argparse
import dataclasses
import functools
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

import clsched
from launches import CASES
from launches.model import Array, Case, Image, Launch, Local, Value, restart_data
from launches.plain import PLATFORM, Plain

# A first job may end before the second device has built the kernel.
RUNS = 4


@dataclasses.dataclass
class Outcome:
    explanation: str = ""
    chunks: int = 0
    devices: int = 0
    differing: set[int] = dataclasses.field(default_factory=set)
    error: str = ""

    @property
    def verdict(self) -> str:
        return "FAILS" if self.error else "DIFFERS" if self.differing else "equal"

    @property
    def can_split(self) -> bool:
        return "is split along dimension" in self.explanation.partition("\n")[0]

    @property
    def merges(self) -> bool:
        return self.can_split and "shared" in self.explanation.partition("\n")[2]

    def __str__(self) -> str:
        plan = "split, merged" if self.merges else "split" if self.can_split else "unsplit"
        text = f"{self.verdict:7} {plan:13} chunks: {self.chunks:<3} devices: {self.devices}"
        if self.differing:
            text += f"  in arguments {sorted(position + 1 for position in self.differing)}"
        return f"{text}  {self.error}".rstrip()


def fresh(launch: Launch) -> Launch:
    def copy(value: Value) -> Value:
        if isinstance(value, Image):
            return Image(value.pixels.copy())
        return value.copy() if isinstance(value, np.ndarray) else value

    return dataclasses.replace(launch, values=[copy(value) for value in launch.values])


def arrays_of(launch: Launch) -> dict[int, Array]:
    values = (value.pixels if isinstance(value, Image) else value for value in launch.values)
    arrays = {at: value for at, value in enumerate(values) if isinstance(value, np.ndarray)}
    if launch.unordered is not None:
        records = arrays[launch.unordered]
        arrays[launch.unordered] = np.sort(records.view(f"S{records.itemsize}"))
    return arrays


def differences(a: Launch, b: Launch) -> set[int]:
    """The positions of the arrays that differ."""

    def is_same(x: Array, y: Array) -> bool:
        if a.tolerance and x.dtype.kind == "f":
            return np.allclose(x, y, rtol=a.tolerance, atol=0)
        return np.array_equal(x.view(np.uint8), y.view(np.uint8))

    others = arrays_of(b)
    return {at for at, array in arrays_of(a).items() if not is_same(array, others[at])}


def bare(value: Value) -> Any:
    if isinstance(value, Image):
        return clsched.image(value.pixels)
    if isinstance(value, Local):
        return clsched.local_memory(value.count, value.dtype)
    return value


@functools.cache
def program_of(file: Path, options: str) -> clsched.Program:
    return clsched.Program.from_file(file, options)


def attempt(case: Case, corpus: Path, plain: Plain, scheduler: clsched.Scheduler) -> Outcome:
    restart_data()
    launch = case.make()
    expected = fresh(launch)
    plain.run(corpus / case.file, case.options, case.kernel, expected)
    if not differences(launch, expected):
        return Outcome(error="the plain launch changes nothing, so it would prove nothing")

    outcome = Outcome()
    items = clsched.Range(*launch.size)
    if launch.group:
        items = items.local(*launch.group)
    try:
        kernel = program_of(corpus / case.file, case.options).kernel(case.kernel)
        for _ in range(RUNS):
            actual = fresh(launch)
            task = kernel(*map(bare, actual.values))
            if not outcome.explanation:
                outcome.explanation = scheduler.explain(items, task)
            job = scheduler.parallel_for(items, task)
            job.wait()
            chunks = [device.chunks for device in job.report().devices if device.chunks]
            outcome.chunks = max(outcome.chunks, sum(chunks))
            outcome.devices = max(outcome.devices, len(chunks))
            outcome.differing |= differences(actual, expected)
    except clsched.Error as error:
        outcome.error = str(error)
    return outcome


def summary(outcomes: list[Outcome]) -> str:
    counts = {
        "are equal": sum(own.verdict == "equal" for own in outcomes),
        "can be split": sum(own.can_split for own in outcomes),
        "can be split with no merging": sum(own.can_split and not own.merges for own in outcomes),
        "ran in several chunks": sum(own.chunks > 1 for own in outcomes),
        "ran on both devices": sum(own.devices > 1 for own in outcomes),
    }
    total = len(outcomes)
    return "\n".join(f"{n} of {total} ({n / total:.0%}) {what}" for what, n in counts.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help='a part of "PACKAGE KERNEL"')
    parser.add_argument("--explain", action="store_true", help="print how each launch is split")
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "build-corpus")
    options = parser.parse_args()
    cases = [
        own for own in CASES if options.filter.lower() in f"{own.package} {own.kernel}".lower()
    ]
    if not cases:
        parser.error(f"no launch's name has {options.filter!r}")
    corpus = options.corpus.resolve()
    for case in cases:
        if not (corpus / case.file).is_file():
            parser.error(f"{corpus / case.file} is missing; scripts/corpus fetches it")

    os.environ.setdefault("POCL_DEVICES", "pthread pthread")
    plain = Plain()
    outcomes = []
    with clsched.Scheduler(devices=PLATFORM) as scheduler:
        if len(scheduler.devices()) < 2:
            parser.error("PoCL has fewer than two devices; see POCL_DEVICES")
        for case in cases:
            outcome = attempt(case, corpus, plain, scheduler)
            outcomes.append(outcome)
            print(f"{case.package:15} {case.kernel:24} {outcome}", flush=True)
            if options.explain:
                print(outcome.explanation.rstrip(), end="\n\n", flush=True)
    print(summary(outcomes))
    return 0 if all(own.verdict == "equal" for own in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
