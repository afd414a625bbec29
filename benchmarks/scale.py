"""Measures fourfold past memory, on one machine and on Spark, and checks its answers. It needs Linux.

python -m benchmarks.scale [SECTION...]
"""

import json
import math
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit, ndtri

import fourfold as ff
from benchmarks.timing import Row, Timed, faster, run_sections, slower, timed
from tests.local_spark import running_spark

GROUP_ROWS = 250_000
MEMORY_LIMIT, PEAK_BUDGET = "500MB", 750e6

# The command, which then tells its own peak. The figure that wait4 gives would include its parent's.
COMMAND = """
import atexit, pathlib, sys, fourfold.cli
atexit.register(lambda: sys.stderr.write(pathlib.Path("/proc/self/status").read_text()))
fourfold.cli.main()
"""


def write_rows(folder, rows, files=1):
    """Distinct scores in random order, made from their ranks, so that the metrics are known without a sort."""
    random, groups = np.random.default_rng(0), rows // GROUP_ROWS
    by_rank, squares = np.empty(rows, bool), []
    schema = pa.schema({"label": pa.int64(), "score": pa.float64()})
    for number, own in enumerate(np.array_split(random.permutation(groups), files)):
        with pq.ParquetWriter(Path(folder, f"{number}.parquet"), schema, use_dictionary=["label"]) as writer:
            for group in own:
                ranks = group + groups * random.permutation(GROUP_ROWS)  # 0 is the highest score
                scores = expit(-1.5 * ndtri((ranks + 0.5) / rows) - 1)
                labels = by_rank[ranks] = random.random(GROUP_ROWS) < scores
                squares.append(np.square(scores - labels).sum())
                writer.write_table(pa.table([labels.astype(np.int64), scores], schema=schema))
    places = np.flatnonzero(by_rank) + 1
    positives, hits = len(places), np.arange(1, len(places) + 1)
    return {
        "roc_auc": float(1 - Fraction(int((places - hits).sum()), positives * (rows - positives))),
        "average_precision": float((hits / places).mean()),
        "brier": math.fsum(squares) / rows,
        "prevalence": positives / rows,
    }


def check(result, expected):
    for name, value in expected.items():
        np.testing.assert_allclose(result["metrics"][name]["value"], value, rtol=0, atol=1e-12, err_msg=name)


def on_disk(rows):
    """The time and the peak memory of the whole command."""
    with tempfile.TemporaryDirectory() as folder:
        expected = write_rows(folder, rows)
        flags = ["--label", "label", "--score", "score", "--memory-limit", MEMORY_LIMIT, "--format", "json"]
        start = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", COMMAND, "evaluate", folder, *flags], capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
    assert done.returncode == 0, done.stderr
    check(json.loads(done.stdout), expected)
    return Timed(seconds, None), 1024 * int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1])


def disk():
    times = []
    for millions in (100, 300):
        seconds, peak = on_disk(millions * 10**6)
        times.append(seconds)
        work = f"{millions}M rows under {MEMORY_LIMIT}, peak memory"
        yield Row(work, f"{peak / 1e6:.0f} MB", "the budget", "750 MB", peak / PEAK_BUDGET, 1, at_most=True)
    yield slower(f"300M rows under {MEMORY_LIMIT}, time", times[1], "100M rows", times[0], 3.6)


@contextmanager
def on_spark(rows):
    """A session, a frame that reads two Parquet files, and the metrics of their rows."""
    with tempfile.TemporaryDirectory() as data:
        expected = write_rows(data, rows, files=2)
        with running_spark("local[2]", {"spark.driver.memory": "4g"}) as session:
            yield session, session.read.parquet(data), expected


def against_mllib(millions, target):
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    with on_spark(millions * 10**6) as (session, frame, expected):
        evaluator = BinaryClassificationEvaluator(rawPredictionCol="score")
        ours = timed(lambda: ff.evaluate("label", y_score="score", data=frame), budget=20)
        shuffled = shuffled_bytes(session, lambda: ff.evaluate("label", y_score="score", data=frame))
        theirs = timed(lambda: evaluator.evaluate(frame), budget=20)
    check(ours.answer.to_dict(), expected)
    ours, work = ours._replace(answer=ours.answer["roc_auc"].value), f"Spark, {millions}M rows"
    # MLlib keeps about 1,000 points of the curve, so its area is only near the true one.
    yield faster(f"{work}, default report", ours, "MLlib, AUC alone", theirs, target, tolerance=1e-4)
    each = shuffled / millions / 1e6
    yield Row(f"{work}, shuffled bytes a row", f"{each:.1f}", "a score and a label", "9", each / 9)


def shuffled_bytes(session, work):
    def so_far():
        context = session.sparkContext._jsc.sc()
        context.listenerBus().waitUntilEmpty()
        return context.statusStore().executorSummary("driver").totalShuffleWrite()

    before = so_far()
    work()
    return so_far() - before


SECTIONS = {"disk": disk, "spark-1m": lambda: against_mllib(1, 1), "spark-10m": lambda: against_mllib(10, 5)}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS, ["numpy", "duckdb", "pyarrow", "pyspark"])
