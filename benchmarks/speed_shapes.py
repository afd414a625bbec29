"""Many classes, queries and entities."""

import duckdb
import numpy as np
import pandas as pd
import polarbearings
import polars as pl
import polars_ds
from seqeval import metrics as seqeval
from sklearn import metrics as sk

import fourfold as ff
from benchmarks.timing import binary_data, faster, timed

GROUPED_AUC = """
    WITH ranked AS (
        SELECT q, y, rank() OVER (PARTITION BY q ORDER BY s) + (count(*) OVER (PARTITION BY q, s) - 1) / 2 AS r
        FROM frame
    ), totals AS (
        SELECT count(*) AS n, sum(y) AS p, sum(r * y) AS rank_sum FROM ranked GROUP BY q
    )
    SELECT sum(n * (rank_sum - p * (p + 1) / 2) / (p * (n - p))) / sum(n) FROM totals WHERE p BETWEEN 1 AND n - 1
"""


def queries():
    truth, scores = binary_data(1_000_000)
    query = np.random.default_rng(1).integers(0, 10_000, len(truth))
    frame = pl.DataFrame({"y": truth, "s": scores, "q": query})

    def by_polars(auc):
        each = frame.group_by("q").agg(auc=auc("y", "s"), rows=pl.len())
        return np.average(each["auc"], weights=each["rows"])

    ours, work = (
        timed(lambda: ff.grouped_auc(truth, scores, query=query)),
        "Grouped AUC, 1M rows in 10,000 queries",
    )
    yield faster(work, ours, "polars-ds", timed(lambda: by_polars(polars_ds.query_roc_auc)), 20)
    yield faster(work, ours, "polarbearings", timed(lambda: by_polars(polarbearings.roc_auc)))
    with duckdb.connect() as database:
        database.register("frame", frame)
        yield faster(work, ours, "DuckDB SQL", timed(lambda: database.sql(GROUPED_AUC).fetchall()[0][0]))


def class_labels(rows):
    random = np.random.default_rng(0)
    truth = random.integers(0, 100, rows)
    return truth, np.where(random.random(rows) < 0.8, truth, random.integers(0, 100, rows))


def per_class_report(work, truth, predicted, target):
    ours = timed(lambda: ff.evaluate(truth, predicted)["f1"].value)
    theirs = timed(
        lambda: sk.classification_report(truth, predicted, output_dict=True)["macro avg"]["f1-score"]
    )
    return faster(work, ours, "scikit-learn", theirs, target)


def classes():
    yield per_class_report("Per-class report, 10M rows, 100 integer classes", *class_labels(10_000_000), 50)
    names = np.array([f"class {number}" for number in range(100)], object)
    columns = (pd.Series(names[codes], dtype="str") for codes in class_labels(1_000_000))
    yield per_class_report("Per-class report, 1M strings in pandas", *columns, 20)

    truth, _ = class_labels(100_000)
    scores = np.exp(np.random.default_rng(1).normal(2.0 * (truth[:, None] == np.arange(100))))
    scores /= scores.sum(axis=1, keepdims=True)
    ours = timed(lambda: ff.roc_auc(truth, scores, average="macro"))
    theirs = timed(lambda: sk.roc_auc_score(truth, scores, multi_class="ovr"))
    yield faster("One-vs-rest AUC, 100k rows x 100 classes", ours, "scikit-learn", theirs, 30)


def entities():
    random, tags = np.random.default_rng(0), np.array(["B-PER", "I-PER", "B-LOC", "I-LOC", *"O" * 12])
    truth, others = tags[random.integers(0, len(tags), (2, 10_000, 20))]
    truth, predicted = truth.tolist(), np.where(random.random(truth.shape) < 0.9, truth, others).tolist()
    ours = timed(lambda: ff.evaluate(truth, predicted, entities=True)["f1"].value)
    theirs = timed(
        lambda: seqeval.classification_report(truth, predicted, output_dict=True)["micro avg"]["f1-score"]
    )
    yield faster("Entities with intervals, 200k tokens", ours, "seqeval, no intervals", theirs)


SECTIONS = {"queries": queries, "classes": classes, "entities": entities}
