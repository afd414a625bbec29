"""The data, the clock and the table that the speed benchmarks share."""

import argparse
import os
import platform
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    theirs: str
    ratio: float
    target: float | None = None  # None where the row is only for information
    at_most: bool = False

    @property
    def met(self):
        return self.target is None or (
            self.ratio <= self.target if self.at_most else self.ratio >= self.target
        )

    def __str__(self):
        goal = "" if self.target is None else f"{'≤' if self.at_most else '≥'} {self.target:g}"
        cells = [
            self.work,
            self.ours,
            self.against,
            self.theirs,
            f"{self.ratio:.3g}",
            goal + " MISSED" * (not self.met),
        ]
        return f"| {' | '.join(cells)} |"


HEADER = "| Work | fourfold | Against | That | Ratio | Target |\n|---|--:|---|--:|--:|---|"


class Timed(NamedTuple):
    seconds: float
    answer: object

    def __str__(self):
        unit, factor = ("s", 1) if self.seconds >= 1 else ("ms", 1e3) if self.seconds >= 1e-3 else ("µs", 1e6)
        return f"{self.seconds * factor:.3g} {unit}"


def timed(work, budget=1.5, fewest=2):
    """The best of as many runs as fit in the budget of seconds."""
    times = []
    while len(times) < fewest or sum(times) < budget:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return Timed(min(times), answer)


def in_turns(*works, turns=3, budget=1.0):
    """Each one's best time. They take turns, so that a slow spell of the machine does not fall on one alone."""
    rounds = [[timed(work, budget, fewest=1) for work in works] for _ in range(turns)]
    return [min(times, key=lambda each: each.seconds) for times in zip(*rounds, strict=True)]


def faster(work, ours, peer, theirs, target=None, tolerance=1e-9):
    """How many times faster fourfold is, once the answers are seen to agree."""
    np.testing.assert_allclose(
        ours.answer, theirs.answer, rtol=0, atol=tolerance, err_msg=f"{work} and {peer}"
    )
    return Row(work, str(ours), peer, str(theirs), theirs.seconds / ours.seconds, target)


def slower(work, ours, base_name, base, limit=None):
    """How many times longer something takes than its yardstick."""
    return Row(work, str(ours), base_name, str(base), ours.seconds / base.seconds, limit, at_most=True)


def binary_data(rows, prevalence=0.3, seed=0):
    """int64 labels, and float64 scores of sigmoid(N(0, 1) + 1.5 y - 1)."""
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < prevalence).astype(np.int64)
    return truth, 1 / (1 + np.exp(-random.normal(1.5 * truth - 1)))


def machine(packages):
    from fourfold.kernels.threads import thread_count

    cpuinfo = Path("/proc/cpuinfo")
    names = (
        [line for line in cpuinfo.read_text().splitlines() if "model name" in line]
        if cpuinfo.exists()
        else []
    )
    cpu = names[0].split(":")[1].strip() if names else platform.processor()
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return f"{cpu}, {os.cpu_count()} cores, threads: {thread_count()}. Python {platform.python_version()}, {versions}."


def run_sections(description, sections, packages):
    """Print the rows of the sections that the command line names, and fail if a target is missed."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(sections)}")
    chosen = parser.parse_args().sections or sections
    if unknown := set(chosen) - set(sections):
        parser.error(f"no section {unknown.pop()}")
    print(machine(packages), HEADER, sep="\n\n")
    missed = 0
    for name in chosen:
        for row in sections[name]():
            print(row, flush=True)
            missed += not row.met
    sys.exit(f"Targets missed: {missed}" if missed else 0)
