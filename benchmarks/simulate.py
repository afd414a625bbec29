"""Checks the intervals and tests by simulation: `python -m benchmarks.simulate [SECTION ...]`.

Prints Markdown tables, and exits with 1 if a target is missed by more than chance.
"""

import argparse
import importlib
import os
import sys
import time

# Each is a function of (seed, effort) that yields `Table`s, in this module of benchmarks.simulation.
SECTIONS = {
    "summary": "summary",
    **dict.fromkeys(["plain", "clusters", "classes", "queries", "small", "held_out", "tails"], "coverage"),
    **dict.fromkeys(["comparison", "margins", "slices"], "comparison"),
    **dict.fromkeys(["folds", "repeats", "runs"], "trainings"),
    "gaps": "gaps",
    "changes": "changes",
    "judges": "judges",
    "leaderboards": "leaderboards",
    "plans": "plans",
    "samples": "samples",
    "validation": "validation",
    **dict.fromkeys(["even_models", "planted_slices"], "search"),
    "thresholds": "thresholds",
}
# The thresholds have a page of their own, and run only when they are named.
BY_DEFAULT = [section for section in SECTIONS if section != "thresholds"]
# The methods' constants were tuned on other seeds.
SEED = 2026


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--effort", type=float, default=1.0, help="multiplies the number of trials")
    arguments = parser.parse_args()
    if strays := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {strays.pop()}: choose from {', '.join(SECTIONS)}")
    # The samples are small, so threads would only wait for each other.
    os.environ.setdefault("FOURFOLD_THREADS", "1")
    misses = []
    for section in arguments.sections or BY_DEFAULT:
        start = time.process_time()
        module = importlib.import_module(f"benchmarks.simulation.{SECTIONS[section]}")
        for table in getattr(module, section)(arguments.seed, arguments.effort):
            print(table, end="\n\n", flush=True)
            misses += table.misses
        print(f"{section}: {time.process_time() - start:.0f} s of CPU", file=sys.stderr)
    for miss in misses:
        print(f"Missed: {miss}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
