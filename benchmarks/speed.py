"""Times fourfold and its peers in one run, input checks included, and checks that their answers agree.

python -m benchmarks.speed [SECTION...]
"""

import compileall
import os

import fourfold
from benchmarks import (
    speed_answers,
    speed_batches,
    speed_binary,
    speed_printed,
    speed_process,
    speed_reports,
    speed_shapes,
    speed_slices,
)
from benchmarks.timing import run_sections

SECTIONS = (
    speed_binary.SECTIONS
    | speed_shapes.SECTIONS
    | speed_process.SECTIONS
    | speed_batches.SECTIONS
    | speed_reports.SECTIONS
    | speed_answers.SECTIONS
    | speed_printed.SECTIONS
    | speed_slices.SECTIONS
)

if __name__ == "__main__":
    # An install compiles the bytecode, as it did the peers'. An editable one may not have.
    compileall.compile_dir(fourfold.__path__[0], quiet=1)
    # Without a deep stack, rapidstats' Poisson bootstrap crashes.
    os.environ.setdefault("RUST_MIN_STACK", str(1 << 28))
    run_sections(
        __doc__,
        SECTIONS,
        [
            "numpy",
            "scikit-learn",
            "rapidstats",
            "scors",
            "polars-ds",
            "polarbearings",
            "seqeval",
            "pandas",
            "duckdb",
        ],
    )
