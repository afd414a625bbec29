"""Times fourfold and its peers in one run, input checks included, and checks that their answers agree.

python -m benchmarks.speed [SECTION...]
"""

import argparse
import sys

from benchmarks import speed_batches, speed_binary, speed_process, speed_shapes
from benchmarks.timing import HEADER, machine

SECTIONS = speed_binary.SECTIONS | speed_shapes.SECTIONS | speed_process.SECTIONS | speed_batches.SECTIONS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of: {', '.join(SECTIONS)}")
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()}")
    print(
        machine(["numpy", "scikit-learn", "rapidstats", "scors", "polars-ds", "pandas", "duckdb"]),
        HEADER,
        sep="\n\n",
    )
    missed = 0
    for name in chosen:
        for row in SECTIONS[name]():
            print(row, flush=True)
            missed += not row.met
    sys.exit(f"Targets missed: {missed}" if missed else 0)


if __name__ == "__main__":
    main()
