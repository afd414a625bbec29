"""What only a fresh process shows: memory, import time and the whole command."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.timing import Row, Timed, binary_data, faster, in_turns, slower

ROOT = Path(__file__).parents[1]

# Writing 5 to clear_refs resets Linux's record of the peak, so that making the data does not count.
PEAK = """
import re, pathlib, {module}
from benchmarks.timing import binary_data
def bytes_of(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
truth, scores = binary_data(10_000_000)
rival = scores[::-1].copy()
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = bytes_of("VmRSS")
{module}.{call}
print((bytes_of("VmHWM") - before) / len(truth))
"""
SCRIPT = """
import sys, pandas
from sklearn import metrics
frame = pandas.read_csv(sys.argv[1])
truth, scores = frame[sys.argv[2]], frame[sys.argv[3]]
metrics.average_precision_score(truth, scores)
metrics.classification_report(truth, (scores >= 0.5).astype(int))
print(metrics.roc_auc_score(truth, scores))
"""


READ = "import sys, duckdb; duckdb.sql(f\"FROM '{sys.argv[1]}'\").fetchnumpy()"


def python(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=ROOT, check=True, capture_output=True, text=True
    ).stdout


def memory():
    ours = float(python("-c", PEAK.format(module="fourfold", call="roc_auc(truth, scores)")))
    theirs = float(python("-c", PEAK.format(module="sklearn.metrics", call="roc_auc_score(truth, scores)")))
    work = "ROC AUC, 10M rows, extra bytes a row"
    yield Row(work, f"{ours:.1f}", "scikit-learn", f"{theirs:.1f}", theirs / ours)
    yield Row(work, f"{ours:.1f}", "the budget", "12", ours / 12, 1, at_most=True)
    ours = float(
        python("-c", PEAK.format(module="fourfold", call="compare(truth, y_score=dict(a=rival, b=scores))"))
    )
    yield Row(
        "`compare`, 10M rows, extra bytes a row",
        f"{ours:.1f}",
        "the budget",
        "60",
        ours / 60,
        1,
        at_most=True,
    )


def imports():
    def took(statement):
        program = f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
        return Timed(float(python("-c", program)), None)

    # The package loads nothing until a name is used, so the second is what a program waits for.
    statements = ["import fourfold", "from fourfold import roc_auc", "import numpy"]
    *ours, theirs = map(min, zip(*([*map(took, statements)] for _ in range(30)), strict=True))
    for statement, own in zip(statements, ours, strict=False):
        yield slower(f"`{statement}`", own, "`import numpy`", theirs, 1.3)


def whole_command(work, path, label, score, target):
    command = ["-m", "fourfold", "evaluate", path, "--label", label, "--score", score]
    answer = json.loads(python(*command, "--format", "json"))["metrics"]["roc_auc"]["value"]
    ours, theirs = in_turns(
        lambda: python(*command), lambda: float(python("-c", SCRIPT, path, label, score)), budget=3
    )
    return faster(work, ours._replace(answer=answer), "pandas and scikit-learn script", theirs, target)


def command():
    yield whole_command(
        "Whole command, the example file", "examples/breast_cancer.csv", "malignant", "full", 4
    )
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "scores.csv"))
        pl.DataFrame(list(binary_data(10_000_000)), schema=["label", "score"]).write_csv(path)
        yield whole_command("Whole command, a 10M-row CSV", path, "label", "score", 8)


def against_reading(work, path, limit):
    command = ["-m", "fourfold", "evaluate", path, "--label", "label", "--score", "score"]
    ours, theirs = in_turns(lambda: python(*command), lambda: python("-c", READ, path), budget=3)
    return slower(work, ours, "DuckDB merely reading", theirs, limit)


def files():
    rows = pl.DataFrame(list(binary_data(10_000_000)), schema=["label", "score"])
    with tempfile.TemporaryDirectory() as folder:
        rows.write_csv(path := str(Path(folder, "scores.csv")))
        yield against_reading("Whole command, a 10M-row CSV", path, 1.4)
        for number in range(1000):
            part = rows.slice(1000 * number, 1000)
            part.write_csv(Path(folder, f"part-{number}.csv"))
            part.write_parquet(Path(folder, f"part-{number}.parquet"))
        for kind in ("CSV", "Parquet"):
            pattern = str(Path(folder, f"part-*.{kind.lower()}"))
            yield against_reading(f"Whole command, 1,000 {kind} files of 1,000 rows", pattern, 2)


SECTIONS = {"memory": memory, "imports": imports, "command": command, "files": files}
