"""Times fourfold and its peers in one run, input checks included, and checks that their answers agree.

python -m benchmarks.speed [SECTION...]
"""

from benchmarks import speed_batches, speed_binary, speed_process, speed_shapes
from benchmarks.timing import run_sections

SECTIONS = speed_binary.SECTIONS | speed_shapes.SECTIONS | speed_process.SECTIONS | speed_batches.SECTIONS

if __name__ == "__main__":
    run_sections(
        __doc__, SECTIONS, ["numpy", "scikit-learn", "rapidstats", "scors", "polars-ds", "pandas", "duckdb"]
    )
