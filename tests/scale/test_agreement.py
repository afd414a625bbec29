"""The same cases through memory, disk and Spark; and then what only Spark can get wrong."""

import re
import tracemalloc
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from scale_cases import (
    BAD_INPUT,
    CASES,
    LEADERBOARDS,
    REFUSED,
    assert_alike,
    differences,
    evaluate,
    message_of,
    run,
)
from sklearn.metrics import average_precision_score, roc_auc_score

import fourfold as ff

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]

MASTER = "local[2,2]"  # two cores, and two attempts at each task
SETTINGS = {"spark.driver.maxResultSize": "2m"}


@pytest.mark.parametrize("name", CASES)
def test_results_agree(both, name):
    assert_alike(*both(lambda data: run(CASES[name], data)))


@pytest.mark.parametrize(
    "options",
    [
        {"y_score": "new", "interval": "published", "cluster": "day", "weights": "w"},
        {"y_true": "kind", "y_score": "vector", "interval": "published", "cluster": "day"},
        {"y_score": "new", "metrics": ["calibration_slope"], "cluster": "day"},
    ],
    ids=["published", "published classes", "a metric with a check"],
)
def test_intervals_on_large_clusters_agree(both, options):
    assert_alike(*both(lambda data: run(evaluate(**options), data)))


@pytest.mark.parametrize("name", BAD_INPUT)
def test_errors_agree(both, name):
    found, expected = both(lambda data: message_of(BAD_INPUT[name], data))
    assert found == expected


@pytest.mark.parametrize("name", REFUSED)
def test_what_needs_every_row_is_refused_by_name(both, name):
    def attempt(data):
        try:
            return run(REFUSED[name], data)
        except ff.InputError as error:
            return str(error)

    refusal, in_memory = both(attempt)
    assert isinstance(in_memory, ff.Evaluation)
    assert re.match(rf"{re.escape(name)}.* does not work on (files that are too large|a Spark)", refusal)


def test_a_thinned_ranking_has_exact_bins_of_nearly_equal_size(both, rows):
    thinned, _ = both(lambda data: run(CASES["plain"], data).ranking)
    truth, scores, above = np.array(rows["y"]), np.array(rows["new"]), np.inf
    for found in thinned.table().to_dict()["bins"]:
        inside, above = (scores >= found["threshold"]) & (scores < above), found["threshold"]
        assert (found["rows"], found["events"]) == (inside.sum(), truth[inside].sum())
        assert found["mean_score"] == pytest.approx(scores[inside].mean())
        assert inside.mean() == pytest.approx(0.1, abs=0.015)


def test_the_methods_paragraph_agrees(both):
    found, expected = both(lambda data: run(CASES["a compared validation"], data).methods())
    assert found == expected


def test_each_point_of_a_thinned_curve_is_exact(both, rows):
    thinned, _ = both(lambda data: run(CASES["plain"], data).ranking)
    truth, scores, curve = np.array(rows["y"]) == 1, np.array(rows["new"]), thinned.roc_curve()
    called = scores >= curve.thresholds[:, None]
    assert 100 < len(called) < 1000
    np.testing.assert_allclose(curve.tpr, called[:, truth].mean(axis=1), rtol=0, atol=1e-15)
    np.testing.assert_allclose(curve.fpr, called[:, ~truth].mean(axis=1), rtol=0, atol=1e-15)
    assert thinned.at(0.37).tp == (truth & (scores >= 0.37)).sum()
    with pytest.raises(ff.InputError, match=r"not counted at 0\.3712345"):
        thinned.at(0.3712345)
    with pytest.raises(AttributeError, match="save needs every score"):
        thinned.save("ranking.ff")


@pytest.mark.parametrize("name", ["dropped rows", "small scores in clusters"])
def test_thresholds_agree(both, name):
    goal = {"min_recall": 0.3, "min_precision": 0.5, "confidence": 0.9}
    found, expected = both(lambda data: run(CASES[name], data).ranking.choose_threshold(**goal))
    assert expected.met
    assert differences(found.to_dict(), expected.to_dict()) == []


def test_retried_tasks_change_nothing(spark, frame, rows, monkeypatch, tmp_path):
    from pyspark import TaskContext

    mapped = type(frame).mapInArrow

    def map_and_fail_once(self, work, schema):
        def flaky(batches):
            yield from work(batches)
            task = TaskContext.get()
            if task.attemptNumber() == task.partitionId() == 0:
                (tmp_path / str(task.stageId())).touch()
                raise OSError("This task is lost, after all its output.")

        return mapped(self, flaky, schema)

    monkeypatch.setattr(type(frame), "mapInArrow", map_and_fail_once)
    assert_alike(run(CASES["paired"], frame), run(CASES["paired"], rows))
    assert len(list(tmp_path.iterdir())) >= 5


def test_empty_partitions_change_nothing(frame, rows):
    # Two labels fill two partitions at most, and each has one class alone.
    assert_alike(run(CASES["plain"], frame.repartition(5, "y")), run(CASES["plain"], rows))


def test_no_rows(frame, rows):
    assert message_of(CASES["plain"], frame.where("y > 1")) == message_of(CASES["plain"], rows[:0])


def test_the_driver_never_holds_the_rows(spark):
    size = 1_500_000
    # Two rows in three share one score. The others alone are twice what a job may send to the driver.
    score = "if(id % 3 = 0, (id * 7919 % 1000003 + id % 2 * 200000) / 1200003, 0.25d) as score"
    many = spark.range(size).selectExpr("id % 2 as y", score)
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 10_000)
    ff.evaluate("y", y_score="score", data=many.limit(10))  # so that imports are not counted
    tracemalloc.start()
    try:
        result = ff.evaluate("y", y_score="score", data=many)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 500)
    assert peak < size
    ids = np.arange(size)
    scores = np.where(ids % 3 == 0, (ids * 7919 % 1000003 + ids % 2 * 200000) / 1200003, 0.25)
    assert result["roc_auc"].value == pytest.approx(roc_auc_score(ids % 2, scores), abs=1e-12)
    assert result["average_precision"].value == pytest.approx(
        average_precision_score(ids % 2, scores), abs=1e-12
    )


def test_many_partitions_of_many_classes_reach_the_driver_as_one_reply(spark):
    # Each partition's first reply has a row of scores for each class: together, twice what the driver may receive.
    classes, partitions = 200, 13
    scores = f"transform(sequence(1, {classes}), class -> hash(id, class) / 1e9d) as p"
    wide = spark.range(classes * partitions, numPartitions=partitions).selectExpr(
        f"id % {classes} as y", scores
    )
    ids = np.arange(classes * partitions)
    tops = np.array([row[0] for row in wide.selectExpr("array_position(p, array_max(p)) - 1").collect()])
    result = ff.evaluate("y", y_score="p", data=wide, metrics=["accuracy"], interval=None)
    assert result["accuracy"].value == (tops == ids % classes).mean() > 0


def test_an_error_from_a_late_partition_names_its_row(frame, rows):
    case, many = BAD_INPUT["third label"], frame.repartitionByRange(12, "old").sortWithinPartitions("old")
    assert message_of(case, many.localCheckpoint()) == message_of(case, rows.sort_by("old"))


def test_a_cluster_that_refuses_to_cache(frame, rows, monkeypatch):
    from pyspark.errors import AnalysisException

    refuse = mock.Mock(side_effect=AnalysisException("PERSIST TABLE is not supported on serverless compute."))
    monkeypatch.setattr(type(frame), "persist", refuse)
    monkeypatch.setattr(type(frame), "unpersist", refuse)
    assert_alike(run(CASES["tiny weights"], frame), run(CASES["tiny weights"], rows))
    refuse.assert_called_once()


def test_nothing_stays_cached(spark, frame):
    def cached():
        return set(spark.sparkContext._jsc.getPersistentRDDs())

    before = cached()
    run(CASES["plain"], frame)
    message_of(BAD_INPUT["query in two clusters"], frame)
    assert cached() == before


@pytest.mark.parametrize(
    ("steady_passes", "changed"), [(1, {"new": [0.5]}), (2, {"new": [0.5]}), (2, {"y": [7]})]
)
def test_rows_that_change_between_passes_are_refused(frame, tmp_path, steady_passes, changed):
    def grow(batches):
        yield from batches
        if (passes := len(list(tmp_path.iterdir()))) >= steady_passes:
            yield pa.record_batch({"y": [1], "new": [0.1]} | changed)
        (tmp_path / str(passes)).touch()

    columns = frame.select("y", "new").coalesce(1)
    assert "changed between two passes" in message_of(
        CASES["plain"], columns.mapInArrow(grow, columns.schema)
    )


def test_spark_types_and_odd_names(frame, rows):
    typed = frame.selectExpr(
        "y = 1 as `is.it`",
        "cast(rounded as decimal(2, 1)) as `a``score`",
        "date_add(date '2026-01-01', cast(day as int)) as day",
    )
    case = evaluate("is.it", y_score="a`score", by="day")
    assert_alike(run(case, typed), run(case, pa.Table.from_pylist([row.asDict() for row in typed.collect()])))


def test_the_vectors_of_mllib(frame, rows):
    from pyspark.ml.functions import array_to_vector

    case = evaluate("kind", y_score="vector", interval=None)
    assert_alike(run(case, frame.withColumn("vector", array_to_vector("vector"))), run(case, rows))


def test_spark_columns_are_not_arrays(frame):
    for arguments in ({"y_true": frame.y}, {"y_score": frame.new}, {"by": frame.y}, {"cluster": frame}):
        with pytest.raises(ff.InputError, match=r"is a Spark (Column|DataFrame).* data="):
            ff.evaluate(**{"y_true": [0, 1], "y_score": [0.1, 0.9]} | arguments)


def test_ids_and_vectors_of_sparks_types(spark):
    from pyspark.ml.linalg import Vectors

    scores = [Vectors.sparse(3, [0, 1], [0.75, 0.25]), Vectors.dense([0.25, 0.5, 0.25])]
    assert ff.log_loss([0, 1], scores) == pytest.approx(-np.log(0.75 * 0.5) / 2)
    data = spark.range(8).selectExpr(
        "id % 2 as y",
        "id as score",
        f"cast({2**63}BD + id div 2 as decimal(20, 0)) as long",
        "unhex(concat('ff0', id div 2)) as binary",
        "concat('img_0042_slice0', id div 2, '.png') as text",
    )
    for name in ("long", "binary", "text"):
        assert ff.evaluate("y", y_score="score", query=name, data=data)["grouped_auc"].value == 1


def test_score_lists_of_two_lengths(spark):
    ragged = [(0, [0.2, 0.3, 0.5]), (1, [0.2, 0.3, 0.5]), (2, [0.5, 0.5]), (1, [0.5, 0.5])]
    for partitions in (1, 2):
        data = spark.createDataFrame(ragged, "y long, p array<double>").coalesce(partitions)
        assert "differ in length" in message_of(evaluate(y_score="p"), data)


@pytest.mark.parametrize(
    "given", [{"memory_limit": "1GB"}, {"encoding": "gbk"}, {"join": "a.csv", "on": "id"}]
)
def test_options_for_files_are_refused(frame, given):
    with pytest.raises(ff.InputError, match=f"{next(iter(given))}.*Spark"):
        run(CASES["plain"], frame, **given)


def test_a_stream_is_refused(spark):
    assert "streaming DataFrame" in message_of(CASES["plain"], spark.readStream.format("rate").load())


@pytest.mark.parametrize("name", LEADERBOARDS)
def test_leaderboards_agree(both, name):
    found, expected = (
        each.to_dict() for each in both(lambda data: ff.leaderboard(**LEADERBOARDS[name], data=data))
    )
    del found["input"]["data"], expected["input"]["data"]
    assert differences(found, expected) == []
