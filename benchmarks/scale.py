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
import tracemalloc
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit, ndtri

import fourfold as ff
from benchmarks.timing import Row, Timed, faster, run_sections, slower, timed
from tests.support.local_spark import running_spark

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


def peak_bytes(status):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def command(name, folder, *more):
    """The time and the result of the whole command, and its peak memory."""
    flags = ["--label", "label", "--score", "score", "--memory-limit", MEMORY_LIMIT, "--format", "json"]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, name, folder, *flags, *more], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return Timed(time.perf_counter() - start, json.loads(done.stdout)), peak_bytes(done.stderr)


def within_budget(work, peak):
    ratio = peak / PEAK_BUDGET
    return Row(f"{work}, peak memory", f"{peak / 1e6:.0f} MB", "the budget", "750 MB", ratio, 1, at_most=True)


def disk():
    times = []
    for millions in (40, 120):
        with tempfile.TemporaryDirectory() as folder:
            expected = write_rows(folder, millions * 10**6)
            found, peak = command("evaluate", folder)
        check(found.answer, expected)
        times.append(found)
        yield within_budget(f"{millions}M rows", peak)
    yield slower("120M rows, time", times[1], "40M rows", times[0], 3.6)


def write_features(path, rows):
    """The scores say nothing in one country above one amount. Gives the row that is most surely wrong."""
    random, countries, worst = np.random.default_rng(0), pa.array([f"c{n}" for n in range(20)]), (0, 0)
    with ExitStack() as stack:
        for start in range(0, rows, GROUP_ROWS):
            country, hour = (random.integers(0, size, GROUP_ROWS) for size in (20, 24))
            amount, age, draws = random.random((3, GROUP_ROWS))
            scores = expit(random.normal(-1, 1.5, GROUP_ROWS))
            labels = (draws < np.where((country == 3) & (amount >= 0.9), 0.5, scores)) * 1
            features = {"country": countries.take(country), "hour": hour, "amount": amount, "age": age}
            table = pa.table({"label": labels, "score": scores, **features})
            if not start:
                writer = stack.enter_context(pq.ParquetWriter(path, table.schema))
            writer.write_table(table)
            gaps = np.abs(labels - scores)
            worst = max(worst, (gaps.max(), start + gaps.argmax() + 1))
    return worst[1]


def analysis(millions=20):
    with tempfile.TemporaryDirectory() as folder:
        path, wrong = Path(folder, "rows.parquet"), Path(folder, "wrong.csv")
        worst = write_features(path, millions * 10**6)
        plain, _ = command("evaluate", path)
        listed, _ = command("evaluate", path, "--wrong-rows", wrong)
        assert int(wrong.read_text().splitlines()[1].split(",")[1]) == worst
        found, peak = command("find-slices", path)
    where = found.answer["slices"][0]["where"]
    assert where["country"] == "c3", where
    np.testing.assert_allclose(where["amount"][0], 0.9, atol=0.006)
    yield slower(f"{millions}M rows with `--wrong-rows`", listed, "without", plain, None)
    yield slower(f"`find-slices`, {millions}M rows, 4 columns", found, "`evaluate`", plain, None)
    yield within_budget("`find-slices`", peak)


@contextmanager
def on_spark(rows):
    """A session, a frame that reads two Parquet files, and the metrics of their rows."""
    with tempfile.TemporaryDirectory() as data:
        expected = write_rows(data, rows, files=2)
        with running_spark("local[2]", {"spark.driver.memory": "4g"}) as session:
            yield session, session.read.parquet(data), expected


def report(frame):
    return ff.evaluate("label", y_score="score", data=frame)


def against_mllib(millions, target):
    from pyspark.ml.evaluation import BinaryClassificationEvaluator

    with on_spark(millions * 10**6) as (_, frame, expected):
        evaluator = BinaryClassificationEvaluator(rawPredictionCol="score")
        ours = timed(lambda: report(frame), budget=15)
        theirs = timed(lambda: evaluator.evaluate(frame), budget=15, fewest=1)
    check(ours.answer.to_dict(), expected)
    ours = ours._replace(answer=ours.answer["roc_auc"].value)
    # MLlib keeps about 1,000 points of the curve, so its area is only near the true one.
    yield faster(f"Spark, {millions}M rows, default report", ours, "MLlib, AUC alone", theirs, target, 1e-4)


def spark_sizes(rows=10**7, ranges=500):
    """What the estimate for larger tables rests on. Each is set against the 16 bytes of a row."""
    from fourfold.measure.distributed import spark

    def status(_):
        yield pa.record_batch({"status": [Path("/proc/self/status").read_text()]})

    with on_spark(rows) as (session, frame, expected):
        check(report(frame).to_dict(), expected)
        context = session.sparkContext._jsc.sc()
        context.listenerBus().waitUntilEmpty()
        shuffled = context.statusStore().executorSummary("driver").totalShuffleWrite() / rows
        # Spark reuses its Python workers, so these are the ones that did the work.
        workers = session.range(8, numPartitions=8).mapInArrow(status, "status string").collect()
        worker = max(peak_bytes(each.status) for each in workers)
        # The driver's memory follows the number of ranges, so small ranges stand in for many rows.
        stood_for = ranges * spark.BUCKET_ROWS
        with mock.patch.object(spark, "BUCKET_ROWS", rows // ranges):
            tracemalloc.start()
            check(report(frame).to_dict(), expected)
            driver = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
    yield Row("Spark, shuffled for each row", f"{shuffled:.1f} B", "a row", "16 B", shuffled / 16)
    for work, size, of in (
        ("peak of a Python worker", worker, rows),
        (f"driver's allocations for {ranges} ranges", driver, stood_for),
    ):
        whole = f"{16 * of / 1e6:,.0f} MB"
        yield Row(f"Spark, {work}", f"{size / 1e6:.3g} MB", f"{of / 1e6:.0f}M rows", whole, size / (16 * of))


def largest_reply(session, classes, partitions):
    """The most bytes that one pass brings to the driver, where each partition has ten rows of every class."""
    scores = f"transform(sequence(1, {classes}), class -> hash(id, class) / 1e9d) as score"
    frame = session.range(10 * classes * partitions, numPartitions=partitions)
    frame, sizes, collect = frame.selectExpr(f"id % {classes} as label", scores), [], type(frame).collect

    def collect_and_measure(self):
        rows = collect(self)
        sizes.append(sum(len(row.records) for row in rows))
        return rows

    with mock.patch.object(type(frame), "collect", collect_and_measure):
        ff.evaluate("label", y_score="score", data=frame, metrics=["accuracy"], interval=None)
    return max(sizes)


def spark_replies(classes=300):
    with running_spark("local[2]", {"spark.driver.memory": "4g"}) as session:
        one, many = (largest_reply(session, classes, partitions) for partitions in (1, 40))
    work = f"Spark, {classes} classes, the driver's largest reply from 40 partitions"
    yield Row(work, f"{many / 1e6:.3g} MB", "one partition", f"{one / 1e6:.3g} MB", many / one)


SECTIONS = {
    "disk": disk,
    "analysis": analysis,
    "spark-1m": lambda: against_mllib(1, target=1),
    "spark-10m": lambda: against_mllib(10, target=5),
    "spark-sizes": spark_sizes,
    "spark-replies": spark_replies,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS, ["numpy", "duckdb", "pyarrow", "pyspark"])
