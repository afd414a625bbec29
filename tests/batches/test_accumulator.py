import copy
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from summary_cases import SHAPES, accumulated, assert_same, case, every_case, one_call, pieces

import fourfold as ff
from fourfold.batches import store


@pytest.fixture
def little_room(monkeypatch):
    """Makes a few rows go through every step that millions do."""
    for name, size in (("QUEUED_ROWS", 200), ("MOST_LABELS", 12), ("MOST_SCORES", 24)):
        monkeypatch.setattr(store, name, size)


@every_case
@pytest.mark.slow
def test_single_rows_equal_one_call(shape, design, little_room):
    columns, options = case(shape, design)
    assert_same(accumulated(pieces(columns, 1), **options).summary(), one_call(columns, options))


@every_case
@pytest.mark.slow
def test_pickled_workers_add_up(shape, design):
    columns, options = case(shape, design)
    workers = [accumulated(pieces(shard, 4), **options) for shard in pieces(columns, 17)]
    total = sum(pickle.loads(pickle.dumps(worker)) for worker in [ff.Accumulator(**options), *workers])
    assert_same(total.summary(), one_call(columns, options))


def test_accumulators_come_back_from_worker_processes():
    columns, _ = case("scores", "weights+counts+cluster")
    with ProcessPoolExecutor(1, get_context("spawn")) as workers:
        total = ff.merge(workers.map(accumulated, [pieces(shard, 7) for shard in pieces(columns, 20)]))
    assert_same(total, one_call(columns, {}))


def test_wide_batches_are_gathered_in_few_pieces():
    seen = accumulated([{"y_true": np.arange(1000) % 3, "y_score": np.ones((1000, 3))}] * 100)
    assert len(seen._store._queue + seen._store._pieces) < 8


@pytest.mark.parametrize("shape", sorted(set(SHAPES) - {"matrix_from_one"}))
def test_results_on_the_way_are_right_and_stay_so(shape, little_room):
    columns, options = case(shape)
    seen, results = ff.Accumulator(**options), []
    for batch in pieces(columns, 5):
        seen.update(**batch)
        results.append(seen.summary())
    for result in results:
        assert result == one_call(pieces(columns, result.rows)[0], options)


def test_many_rows_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 300_000)
    # Ties at first, so that a table and loose rows are both held at the end.
    scores = random.random(len(truth)) + truth / 4
    scores[:150_000] = scores[:150_000].round(2)
    seen = accumulated(pieces({"y_true": truth, "y_score": scores}, 777))
    assert ff.evaluate(seen)["roc_auc"].value == pytest.approx(sk.roc_auc_score(truth, scores), abs=1e-12)
    for size in (2, 7):
        true, predicted = random.integers(0, size, (2, len(truth)))
        seen = accumulated(pieces({"y_true": true, "y_pred": predicted}, 777))
        assert (seen.summary().matrix == sk.confusion_matrix(true, predicted)).all()


@pytest.mark.parametrize("design", ["plain", "weights+counts+cluster"])
@pytest.mark.parametrize("shape", SHAPES)
def test_buffers_may_be_reused(shape, design):
    columns, options = case(shape, design)
    if "cluster" in columns:
        columns["cluster"] = np.arange(60) % 6
    seen, buffers = ff.Accumulator(**options), {name: c[:6].copy() for name, c in columns.items()}
    for batch in pieces(columns, 6):
        for name, reused in buffers.items():
            reused[:] = batch[name]
        seen.update(**buffers)
        for reused in buffers.values():
            reused[:] = reused[0]
    assert_same(seen.summary(), one_call(columns, options))


def test_sums_and_copies_share_nothing():
    batch = {"y_true": np.array([0, 1]), "y_score": np.array([0.2, 0.7])}
    first, second = accumulated([batch] * 3), accumulated([batch] * 2)
    made = [first + second, first + first, sum([first]), copy.copy(first)]
    for each in [first, second, *made]:
        each.update(**batch)
    assert [each.summary().rows for each in [first, second, *made]] == [8, 6, 12, 14, 8, 8]


def test_labels_keep_their_type():
    flags = np.array([True, False])
    assert accumulated([{"y_true": flags, "y_pred": flags}] * 3).summary().positive is True
    assert accumulated([{"y_true": flags, "y_score": flags / 2}] * 3).summary().positive is True


def test_batches_may_differ_in_container_and_layout():
    wide, seen = np.array([[0, 1], [1, 1], [1, 0]]), ff.Accumulator()
    seen.update([0, 1], [0, 1])
    seen.update(wide[:, 0], wide[:, 1])
    seen.update(wide[:, 0].astype(">i4"), wide[:, 1].astype(">i4"))
    seen.update(wide[:, 0].astype(np.int8), wide[:, 1].copy())
    seen.update(pd.Series([0.0, 1.0, 1.0]), pd.Categorical([1, 1, 0], [0, 1, 7]))
    seen.update(wide[:, :1], wide[:, 1:])
    assert seen.summary() == ff.Confusion(tp=6, fp=5, fn=5, tn=1)


def test_named_score_columns_may_change_places():
    frame = pd.DataFrame({"p_cat": [0.9, 0.2], "p_dog": [0.1, 0.8]})
    seen = ff.Accumulator()
    seen.update(["cat"], y_score=frame[:1])
    seen.update(["dog"], y_score=frame[1:][["p_dog", "p_cat"]])
    assert seen.summary() == ff.ranking(["cat", "dog"], frame)
    turned = accumulated([{"y_true": ["cat", "dog"], "y_score": frame[["p_dog", "p_cat"]]}])
    assert (seen + turned).summary() == ff.ranking(["cat", "dog"] * 2, pd.concat([frame] * 2))


def test_weighted_confidences_give_the_intervals_of_one_call():
    columns, _ = case("binary", "weights+cluster")
    columns["y_score"] = np.random.default_rng(0).random(60)
    options = {"score_type": "confidence", "classes": [0, 1, 2]}
    assert_same(accumulated(pieces(columns, 15), **options).summary(), ff.ranking(**columns, **options))


def test_a_batch_of_invalid_answers_alone_counts():
    seen = ff.Accumulator(classes=[1, 2, 3])
    seen.update([1], ["pass"])
    seen.update([2, 3], [2, 1])
    assert seen.summary() == ff.confusion([1, 2, 3], ["pass", 2, 1], classes=[1, 2, 3])


def test_batches_with_nothing_to_count_change_nothing():
    seen = ff.Accumulator(missing="drop")
    seen.update([], y_score=[])
    seen.update([1, 0], y_score=[0.1, 0.2], weights=[0, 0])
    seen.update([1], y_score=[np.nan])
    with pytest.raises(ff.InputError, match=r"no rows yet.*Dropped 1 row"):
        ff.evaluate(seen)
    seen.update(np.array([1, 0, 1]), y_score=np.array([0.9, 0.2, np.nan]))
    seen.update(np.array([1, 0]), y_score=np.array([0.8, np.nan]))
    seen.update(np.array([], int), y_score=np.array([]))
    assert "Dropped 3 rows with a missing value." in ff.evaluate(seen).notes
    with pytest.warns(UserWarning, match="Dropped 3 rows"):
        assert seen.summary() == ff.ranking([1, 0, 1], [0.9, 0.2, 0.8])


def test_reset_keeps_the_options():
    seen = ff.Accumulator(positive="a")
    seen.update(["a", "b"], y_score=[0.1, 0.2], cluster=[1, 2])
    seen.reset()
    seen.update(["a", "c"], ["a", "a"])
    assert (seen.rows, seen.summary()) == (2, ff.Confusion(tp=1, fp=1, fn=0, tn=0))


A = np.array
MATRIX = np.full((2, 3), 1 / 3)
BAD_BATCHES = [
    ("binary", "plain", {"y_true": A([0, 1]), "y_pred": A([0, 1, 1])}, "lengths differ"),
    (
        "binary",
        "plain",
        {"y_true": A([0, 1]), "y_pred": A([0, 0.4])},
        "0.4 at position 1.*scores, not labels",
    ),
    ("binary", "plain", {"y_true": [5, None], "y_pred": [0, 1]}, "y_true has a missing value"),
    ("binary", "plain", {"y_true": ["0", "1"], "y_pred": ["0", "1"]}, "earlier rows have 0"),
    ("binary", "plain", {"y_true": [5, 1], "y_pred": ["0", "1"]}, "label types differ"),
    ("binary", "plain", {"y_true": A([0, 1]), "y_score": A([0, 1])}, "Earlier rows have predicted labels"),
    ("binary", "plain", {"y_true": A([0]), "y_pred": A([0]), "y_score": A([0.1])}, "Give either"),
    ("binary", "plain", {"y_true": [0]}, "Give either"),
    ("binary", "plain", {"y_true": [5], "y_pred": [0], "weights": [-1]}, "negative weight"),
    (
        "binary",
        "plain",
        {"y_true": [5], "y_pred": [0], "cluster": [1]},
        "no clusters, and these have clusters",
    ),
    ("binary", "cluster", {"y_true": A([0]), "y_pred": A([0])}, "these have no clusters"),
    ("binary", "cluster", {"y_true": [0], "y_pred": [0], "cluster": [1]}, "one type for all"),
    ("binary", "counts", {"y_true": [0], "y_pred": [0], "counts": [2**53]}, "total of counts"),
    (
        "binary_text",
        "plain",
        {"y_true": ["cat", "dog"], "y_pred": ["cat", "Dog"]},
        "y_pred .*'Dog' at position 1",
    ),
    ("one_and_two", "plain", {"y_true": A([1, 0]), "y_pred": A([1, 1])}, "label 0 at position 1, a third"),
    ("classes", "plain", {"y_true": np.arange(100_001), "y_pred": np.arange(100_001)}, "limit is 100,000"),
    (
        "classes_invalid",
        "plain",
        {"y_true": ["cat", "no idea"], "y_pred": ["x", "y"]},
        "not one of the declared",
    ),
    ("scores", "plain", {"y_true": A([0, 1, 0]), "y_score": A([-np.inf, np.nan, 0])}, "NaN. at position 1"),
    ("scores", "plain", {"y_true": A([0, 2]), "y_score": A([0.1, 0.2])}, "label 2 at position 1, a third"),
    ("scores", "plain", {"y_true": A([-1]), "y_score": A([0.1])}, "a third"),
    ("scores", "plain", {"y_true": [0], "y_score": ["high"]}, "not a number"),
    ("scores", "plain", {"y_true": [0], "y_score": [2**60]}, "too large to merge exactly"),
    ("scores", "plain", {"y_true": A([0, 1]), "y_score": MATRIX}, "a score for each class"),
    ("integer_scores", "plain", {"y_true": ["cat"], "y_score": [0.5]}, "too large to merge exactly"),
    ("matrix", "plain", {"y_true": A([0, 3]), "y_score": MATRIX}, "label 3 at position 1, which makes 4"),
    ("matrix", "plain", {"y_true": A([0, 1]), "y_score": MATRIX[:, :2]}, "2 unnamed columns"),
    ("matrix", "plain", {"y_true": A([0, 1]), "y_score": MATRIX * [1, 1, np.nan]}, "missing value"),
    ("multilabel", "plain", {"y_true": np.eye(2), "y_pred": np.eye(2)}, "classes"),
]


@pytest.mark.parametrize(("shape", "design", "bad", "message"), BAD_BATCHES)
def test_a_bad_batch_is_refused_and_changes_nothing(shape, design, bad, message):
    columns, options = case(shape, design)
    *earlier, last = pieces(columns, 10)
    seen = accumulated(earlier, **options)
    for _ in range(2):
        with pytest.raises(ff.InputError, match=message):
            seen.update(**bad)
    seen.update(**last)
    assert_same(seen.summary(), one_call(columns, options))


@pytest.mark.parametrize(
    ("options", "bad", "message"),
    [
        ({}, {"y_true": ["a"], "y_score": [0.1]}, "Say which one is positive"),
        ({"positive": "a"}, {"y_true": ["b"], "y_pred": ["c"]}, "matches no label"),
        ({"positive": "a", "classes": [0, 1, 2]}, {"y_true": [0], "y_pred": [0]}, "lists 3 labels"),
        ({"classes": [0, 1, 2]}, {"y_true": [0], "y_pred": ["0"]}, "label types differ"),
        ({"classes": [0, 1]}, {"y_true": [0, 1], "y_score": MATRIX}, "3 columns, but there are 2"),
        ({}, {"y_true": ["a", "b"], "y_score": MATRIX}, "columns with no names"),
        ({"average": "macro"}, {"y_true": [0, 1], "y_score": [0.1, 0.2]}, "need a column for each class"),
        ({}, {"y_true": [-100, 1], "y_score": MATRIX}, "-100"),
    ],
)
def test_a_bad_first_batch_leaves_it_empty(options, bad, message):
    seen = ff.Accumulator(**options)
    with pytest.raises(ff.InputError, match=message):
        seen.update(**bad)
    assert repr(seen) == "<Accumulator of 0 rows>"


@pytest.mark.parametrize(
    ("options", "batch", "message"),
    [
        ({"positive": 0}, {"y_true": [0], "y_score": [0.1]}, "same positive="),
        ({"classes": [0, 1]}, {"y_true": [0], "y_score": [0.1]}, "same classes="),
        ({}, {"y_true": [0], "y_pred": [0]}, "have predicted labels"),
        ({}, {"y_true": [-1], "y_score": [0.1]}, "label -1, a third"),
        ({}, {"y_true": [0], "y_score": [0.1], "cluster": [1]}, "no clusters, and these have clusters"),
    ],
)
def test_accumulators_that_do_not_belong_together(options, batch, message):
    columns, _ = case("scores")
    seen = accumulated([columns])
    with pytest.raises(ff.InputError, match=message):
        seen + accumulated([batch], **options)
    assert seen.summary() == one_call(columns, {})


@pytest.mark.parametrize("design", ["plain", "weights"])
@pytest.mark.parametrize("shape", ["binary", "classes", "tied_float32"])
@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(shape, design):
    batch, _ = case(shape, design, rows=5_000)
    tracemalloc.start()
    try:
        seen = accumulated([batch] * 600)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    # The 3 million rows themselves would take 15 MB or more.
    assert held < 4e6
    assert len(pickle.dumps(seen)) < 2e6


def test_each_distinct_score_is_sorted_only_a_few_times(monkeypatch, little_room):
    sizes, tabulate = [], store.tabulate
    monkeypatch.setattr(store, "tabulate", lambda *rows: sizes.append(len(rows[0])) or tabulate(*rows))
    columns, _ = case("scores", rows=4_000)
    seen = ff.Accumulator()
    for number, batch in enumerate(pieces(columns, 1), 1):
        seen.update(**batch)
        if number % 1_000 == 0:
            seen.summary()
    # The four results need 10,000.
    assert 10_000 <= sum(sizes) < 14_000


def test_no_batch_is_lost_while_another_thread_summarises_or_adds_a_class():
    seen, (truth, called) = ff.Accumulator(), np.array([[0, 1, 1], [0, 1, 0]])
    seen.update(truth, called)

    def work(number):
        for turn in range(2000):
            seen.update(truth, called)
            if number == 0 and turn % 50 == 0:
                seen.update([turn // 50], [turn // 50])
                seen.summary()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert seen.rows == seen.summary().rows == 3 * 6001 + 40
    assert seen.summary().accuracy == pytest.approx((2 * 6001 + 40) / (3 * 6001 + 40))
