"""The compiled loops, and the code that spreads them over threads. Callers check the input."""

from fourfold.kernels._counts import PairCounter
from fourfold.kernels._objects import encode_objects
from fourfold.kernels._ranges import locate_runs, score_keys, sweep_tables
from fourfold.kernels._resample import REPLICATES_PER_SWEEP, draw_units, sweep_replicates
from fourfold.kernels._sums import running_total, weighted_squares
from fourfold.kernels.counting import as_flags, count_cells, order_by_code, top_of_planes, totals, unit_scale
from fourfold.kernels.ranking import (
    Places,
    choose_splitters,
    locate,
    sample_rows,
    sweep_rows,
    sweep_short,
    tabulate,
)
from fourfold.kernels.threads import run, run_chunks

__all__ = [
    "REPLICATES_PER_SWEEP",
    "PairCounter",
    "Places",
    "as_flags",
    "choose_splitters",
    "count_cells",
    "draw_units",
    "encode_objects",
    "locate",
    "locate_runs",
    "order_by_code",
    "run",
    "run_chunks",
    "running_total",
    "sample_rows",
    "score_keys",
    "sweep_replicates",
    "sweep_rows",
    "sweep_short",
    "sweep_tables",
    "tabulate",
    "top_of_planes",
    "totals",
    "unit_scale",
    "weighted_squares",
]
