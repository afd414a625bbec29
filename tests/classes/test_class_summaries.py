"""Row order, splitting, the scale of weights and the names of classes change nothing."""

import pickle

import numpy as np
import pytest
from class_data import Rows, assert_same, multiclass, multilabel, numbers, report

import fourfold as ff

SHAPES = pytest.mark.parametrize("make", [multiclass, multilabel])
DESIGNS = pytest.mark.parametrize(
    "design", ["", "weights", "counts", "cluster", "weights counts", "weights cluster"]
)


def sampled(rows, design):
    order = np.arange(len(rows.truth))
    columns = {"weights": rows.weights, "counts": order % 3 + 1, "cluster": order * 7 % 25}
    return {name: columns[name] for name in design.split()}


def part(options, chosen):
    return {name: values[chosen] for name, values in options.items()}


@SHAPES
@DESIGNS
def test_parts_add_up_to_the_whole(make, design):
    rows = make(1)
    options = sampled(rows, design)
    # In order of label, so that most parts lack most classes and the first looks binary.
    key = rows.truth + rows.predicted if make is multiclass else rows.truth[:, 0]
    pieces = np.split(np.argsort(key, kind="stable"), [1, 9, 40, len(key) - 2])
    for summarise, answers, argument in (
        (ff.confusion, rows.predicted, "y_pred"),
        (ff.ranking, rows.scores, "y_score"),
    ):
        parts = [summarise(rows.truth[each], answers[each], **part(options, each)) for each in pieces]
        whole = ff.evaluate(rows.truth, **{argument: answers}, metrics="all", **options)
        for merged in (sum(parts), sum(pickle.loads(pickle.dumps(parts))[::-1])):
            assert merged.rows == len(key)
            assert_same(ff.evaluate(merged, metrics="all"), whole)


@SHAPES
@DESIGNS
def test_row_order_changes_nothing(make, design):
    rows = make(2)
    options, order = sampled(rows, design), np.random.default_rng(0).permutation(len(rows.truth))
    shuffled = Rows(*(column[order] for column in rows))
    assert_same(
        report(shuffled, metrics="all", **part(options, order)), report(rows, metrics="all", **options)
    )


@SHAPES
@pytest.mark.parametrize("scale", [1e-200, 7.0, 1e200])
def test_the_scale_of_weights_changes_nothing(make, scale):
    rows = make(3)
    scaled = report(rows, weights=rows.weights * scale, metrics="all")
    assert_same(scaled, report(rows, weights=rows.weights, metrics="all"))
    assert_same(report(rows, weights=np.full(len(rows.truth), scale)), report(rows))


@SHAPES
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_counts_are_repeated_rows(make, average):
    rows = make(4)
    counts = np.arange(len(rows.truth)) % 3
    repeated = Rows(*(np.repeat(column, counts, axis=0) for column in rows))
    assert_same(report(rows, counts=counts, average=average), report(repeated, average=average))


@SHAPES
def test_copies_within_a_cluster_add_no_evidence(make):
    rows = make(5)
    copied = Rows(*(np.repeat(column, 3, axis=0) for column in rows))
    cluster = np.arange(len(rows.truth))
    found, expected = (
        numbers(report(copied, cluster=np.repeat(cluster, 3))),
        numbers(report(rows, cluster=cluster)),
    )
    # Student's t on a class's few clusters takes the place of the normal.
    for key, (value, low, high) in expected.items():
        assert found[key][0] == pytest.approx(value), key
        assert 0.97 < (found[key][2] - found[key][1]) / (high - low) < 1.4, key


def test_the_names_and_order_of_classes_change_nothing():
    rows, names, order = multiclass(6), np.array(["d", "b", "a", "c"]), [2, 0, 3, 1]
    renamed = ff.evaluate(
        names[rows.truth], names[rows.predicted], rows.scores[:, order], classes=names[order]
    )
    found = numbers(renamed)
    for key, expected in numbers(report(rows)).items():
        assert found[key if isinstance(key, str) else (names[key[0]], key[1])] == pytest.approx(expected)


def test_tied_top_scores_do_not_depend_on_column_order():
    truth, _, scores, _ = multiclass(7, tied=True)
    result = ff.evaluate(truth, y_score=scores[:, ::-1], classes=[3, 2, 1, 0])
    assert result["accuracy"].value == np.mean(scores.argmax(axis=1) == truth)
    assert "share the top score" in result.notes[0]


@DESIGNS
def test_each_class_is_a_binary_problem(design):
    rows = multiclass(8)
    options = sampled(rows, design)
    result = report(rows, **options)
    # Only of two classes is it asked whether weights follow the label or the score.
    slack = 0.02 if "weights" in options else 1e-7
    for label, estimates in result.per_class.items():
        binary = ff.evaluate(rows.truth == label, rows.predicted == label, rows.scores[:, label], **options)
        table, ranked = ff.evaluate(result.confusion[label]), ff.evaluate(result.ranking[label])
        for name, estimate in estimates.items():
            expected = pytest.approx((binary[name].value, binary[name].low, binary[name].high), abs=slack)
            again = (table if name in table else ranked)[name]
            assert (again.value, again.low, again.high) == expected
            if "cluster" in design and name in table:
                # The table of all classes takes the clusters to be of one size, which these nearly are.
                expected = pytest.approx(expected.expected, abs=0.03)
            assert (estimate.value, estimate.low, estimate.high) == expected


def test_parts_with_other_invalid_answers_add_up():
    truth, predicted, classes = list("abcabc"), list("a?cx?c"), list("cba")
    whole = ff.confusion(truth, predicted, classes=classes)
    first = ff.confusion(truth[:3], predicted[:3], classes=classes)
    assert first + ff.confusion(truth[3:], predicted[3:], classes=classes) == whole
    assert ff.confusion(truth[3:], predicted[3:]) + first == whole
    assert whole.invalid == {"?": 2, "x": 1}
    assert first != whole


def test_parts_that_each_look_binary_add_up_to_three_classes():
    parts = [ff.confusion([1], [1]), ff.confusion([-1, 1], [-1, -1]), ff.confusion([0, 1], [0, 0])]
    assert sum(parts) == ff.confusion([1, -1, 1, 0, 1], [1, -1, -1, 0, 0])
    assert sum([*parts[:2], parts[1]]) == ff.Confusion(tp=1, fp=0, fn=2, tn=2)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: ff.confusion([1, 2, 3], [1, 2, 3]), "Text never equals a number"),
        (lambda: ff.confusion(list("abz"), list("abc")), "true label 'z'"),
        (lambda: ff.confusion(list("abc"), list("abc"), classes=list("cba")), "the same classes="),
        (lambda: ff.confusion([{"a"}, set()], [{"a"}, set()]), "another has several"),
        (lambda: ff.confusion(list("abc"), list("abc"), cluster=[1, 1, 2]), "Only some"),
        (lambda: ff.Confusion(tp=1, fp=1, fn=1, tn=1), "positive class against the rest"),
    ],
)
def test_summaries_that_do_not_belong_together_are_refused(other, message):
    with pytest.raises(ff.InputError, match=message):
        ff.confusion(list("abc"), list("abc"), classes=list("abc")) + other()


@SHAPES
def test_summaries_keep_no_view_of_the_input(make):
    rows = make(9)
    summaries = [
        ff.confusion(rows.truth, rows.predicted, weights=rows.weights),
        ff.ranking(rows.truth, rows.scores, weights=rows.weights),
        report(rows, weights=rows.weights).ranking,
    ]
    saved = pickle.dumps(summaries)
    for column in rows:
        column[:] = 1
    for summary, before in zip(summaries, pickle.loads(saved), strict=True):
        assert summary == before
        assert_same(ff.evaluate(summary), ff.evaluate(before))
