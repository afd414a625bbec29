"""The compiled loops, and the code that spreads them over threads. Callers check the input."""

from fourfold.kernels._counts import PairCounter
from fourfold.kernels._histograms import add_by_bins, find_bins
from fourfold.kernels._objects import encode_objects
from fourfold.kernels._ranges import score_keys
from fourfold.kernels._resample import (
    REPLICATES_PER_SWEEP,
    corner_replicates,
    draw_units,
    sweep_replicates,
    total_replicates,
)
from fourfold.kernels._sums import add_lines, count_leading, moments, running_total
from fourfold.kernels._tables import cells_among, credit_slopes, sweep_tables, widest_gaps
from fourfold.kernels.loops import (
    Places,
    Ranked,
    as_flags,
    cells_in_order,
    choose_splitters,
    count_cells,
    locate,
    order_by_code,
    rank,
    rank_runs,
    sample_rows,
    sweep_rows,
    sweep_short,
    tabulate,
    top_of_planes,
    totals,
    unit_scale,
)
from fourfold.kernels.threads import copied, run, run_chunks, run_in_order

__all__ = [
    "REPLICATES_PER_SWEEP",
    "PairCounter",
    "Places",
    "Ranked",
    "add_by_bins",
    "add_lines",
    "as_flags",
    "cells_among",
    "cells_in_order",
    "choose_splitters",
    "copied",
    "corner_replicates",
    "count_cells",
    "count_leading",
    "credit_slopes",
    "draw_units",
    "encode_objects",
    "find_bins",
    "locate",
    "moments",
    "order_by_code",
    "rank",
    "rank_runs",
    "run",
    "run_chunks",
    "run_in_order",
    "running_total",
    "sample_rows",
    "score_keys",
    "sweep_replicates",
    "sweep_rows",
    "sweep_short",
    "sweep_tables",
    "tabulate",
    "top_of_planes",
    "total_replicates",
    "totals",
    "unit_scale",
    "widest_gaps",
]
