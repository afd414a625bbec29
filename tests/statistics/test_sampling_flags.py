"""The command line gives the library's answers for weights, counts and clusters, alone and together."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import as_json
from scored_rows import EVERYTHING, scored_rows

import fourfold as ff

TRUTH, OLD, NEW = scored_rows(300)
RNG = np.random.default_rng(5)
COLUMNS = {
    "weights": RNG.uniform(0.5, 3, 300),
    "counts": RNG.integers(1, 4, 300),
    "cluster": RNG.integers(0, 90, 300),
}
FLAGS = {"weights": "--weight weights", "counts": "--count counts", "cluster": "--cluster cluster"}
ALL_METRICS = " ".join(f"--metric '{name}'" for name in EVERYTHING["metrics"])
ALL_METRICS += " --beta 2 --max-fpr 0.3 --prevalence 0.1 --threshold 0.45"


@pytest.mark.parametrize(
    "names", [names for size in (1, 2, 3) for names in itertools.combinations(FLAGS, size)], ids="+".join
)
@pytest.mark.slow
def test_each_command_agrees_with_the_library(names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table({"label": TRUTH, "old": OLD, "new": NEW, **COLUMNS}), "rows.parquet")
    design = {name: COLUMNS[name] for name in names}
    flags = " ".join(["rows.parquet --score old", *(FLAGS[name] for name in names)])

    evaluated = ff.evaluate(TRUTH, y_score=OLD, **EVERYTHING, **design).to_dict()
    assert as_json(f"evaluate {flags} {ALL_METRICS}")["metrics"] == evaluated["metrics"]

    compared = ff.compare(TRUTH, y_score={"old": OLD, "new": NEW}, **EVERYTHING, **design).to_dict()
    assert as_json(f"compare {flags} --score new {ALL_METRICS}")["differences"] == compared["differences"]

    chosen = ff.ranking(TRUTH, OLD, **design).choose_threshold(min_recall=0.8, confidence=0.95)
    assert as_json(f"threshold {flags} --min-recall 0.8 --confidence 0.95")["threshold"] == chosen.threshold
