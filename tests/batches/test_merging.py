import itertools
import shutil

import numpy as np
import pytest
from summary_cases import SHAPES, accumulated, assert_same, case, one_call, pieces

import fourfold as ff


# The columns of a shard that lacks a class cannot be told from labels that start at 1.
@pytest.mark.parametrize("shape", sorted(set(SHAPES) - {"matrix_from_one"}))
@pytest.mark.parametrize("design", ["plain", "weights", "weights+counts+cluster"])
@pytest.mark.filterwarnings("ignore:.*have the same content")
@pytest.mark.slow
def test_merged_files_equal_one_call(shape, design, tmp_path):
    columns, options = case(shape, design)
    for number, shard in enumerate(pieces(columns, 5)):
        one_call(shard, options).save(tmp_path / f"part-{number}.ffs")
    assert_same(ff.merge(tmp_path), one_call(columns, options))


def test_summaries_accumulators_paths_and_patterns_mix(tmp_path):
    columns, _ = case("scores")
    shards = pieces(columns, 12)
    for name, shard in zip(("a.ffs", "b1.ffs", "b2.ffs"), shards, strict=False):
        one_call(shard, {}).save(tmp_path / name)
    parts = [tmp_path / "a.ffs", str(tmp_path / "b*"), one_call(shards[3], {}), accumulated(shards[4:])]
    assert_same(ff.merge(iter(parts)), one_call(columns, {}))


def test_a_worker_that_got_no_rows_changes_nothing():
    columns, _ = case("scores")
    assert ff.merge([ff.Accumulator(), accumulated([columns])]) == one_call(columns, {})
    emptied = accumulated([{"y_true": [1], "y_score": [np.nan]}], missing="drop")
    with pytest.warns(UserWarning, match="Dropped 1 row"):
        assert ff.merge([emptied, accumulated([columns])]) == one_call(columns, {})


@pytest.mark.parametrize("negative", [0, -1])
def test_ones_alone_join_either_usual_negative(negative):
    ones, both = ff.ranking([1, 1], [0.2, 0.9]), ff.ranking([1, negative], [0.6, 0.4])
    tables = ff.confusion([1, 1], [1, 1]), ff.confusion([1, negative], [1, 1])
    for pair in ((ones, both), (ones.at(0.5), both.at(0.5)), tables):
        for first, second in itertools.permutations(pair):
            assert ff.evaluate(first + second).to_dict()["negative"] == negative


def scored(labels=(1, 0), scores=(0.9, 0.1), **options):
    return ff.ranking(list(labels), list(scores), **options)


def counted(labels=(1, 0), **options):
    return ff.confusion(list(labels), list(labels), **options)


MATRIX = np.eye(3)
MISMATCHES = [
    (scored(), scored([1, -1]), "labels 1, (0 and -1|-1 and 0), but a binary problem has two"),
    (scored(cluster=[1, 2]), scored([-1, -1], cluster=[1, 2]), "a binary problem has two"),
    (scored("ab", positive="a"), scored("ac", positive="a"), "a binary problem has two"),
    (counted("ab", positive="a"), counted("ac", positive="a"), "a binary problem has two"),
    (scored(), scored(positive=0), "different positive classes"),
    (counted(), counted(positive=0), "different positive classes"),
    (counted("ab", positive="a"), counted("abc"), "positive class against the rest"),
    (scored(), scored(cluster=[1, 2]), "Only some of these summaries have clusters"),
    (counted(), counted(cluster=[1, 2]), "Only some of these summaries have clusters"),
    (scored(cluster=["1", "2"]), scored(cluster=[1, 2]), "names its clusters like"),
    (scored(), scored(scores=[2**60, 1]), "too large to merge exactly"),
    (counted("abc"), counted([1, 2, 3]), "Text never equals a number"),
    (counted("abc", classes=list("abc")), counted("abc", classes=list("cba")), "the same classes="),
    (counted("abc"), ff.confusion(MATRIX, MATRIX), "another has several"),
    (scored([0, 1, 2], MATRIX), ff.ranking(MATRIX, MATRIX), "another has several"),
    (scored([0, 1, 2], MATRIX), scored([0, 1], np.eye(2)), "the same classes="),
]


@pytest.mark.parametrize(("first", "second", "message"), MISMATCHES)
def test_summaries_that_do_not_belong_together(first, second, message):
    for a, b in ((first, second), (second, first)):
        with pytest.raises(ff.InputError, match=message):
            a + b
        with pytest.raises(ff.InputError, match=f"position 0 with the summary at position 1.*{message}"):
            ff.merge([a, b])


def test_a_ranking_of_ones_does_not_bridge_0_and_minus_1():
    for parts in itertools.permutations([scored([1, 1]), scored(), scored([1, -1])]):
        with pytest.raises(ff.InputError, match="a binary problem has two"):
            sum(parts)


@pytest.mark.parametrize(
    "pair", [*itertools.permutations([counted(), scored(), scored([0, 1, 2], MATRIX)], 2)]
)
def test_labels_and_scores_do_not_merge(pair):
    with pytest.raises(ff.InputError, match="Build all alike"):
        ff.merge(pair)


@pytest.mark.parametrize("shape", ["binary", "scores", "classes", "matrix", "multilabel"])
@pytest.mark.parametrize(("name", "amount"), [("counts", 2**47), ("weights", 2e306)])
def test_totals_that_would_round_or_overflow_are_refused(shape, name, amount):
    columns, _ = case(shape)
    summary = one_call(columns | {name: np.full(60, amount)}, {})
    with pytest.raises(ff.InputError, match=f"total of their {name}"):
        summary + summary


def test_the_two_files_at_odds_are_named(tmp_path):
    labels = [[1, 1], [1, 0], [1, 1], [1, -1], [1, 0]]
    for day, truth in enumerate(labels):
        scored(truth, [day, -1]).save(tmp_path / f"{day}.ffs")
    with pytest.raises(ff.InputError, match=r"Cannot merge \S*1\.ffs with \S*3\.ffs"):
        ff.merge(tmp_path)


def test_rows_are_not_counted_twice_in_silence(tmp_path):
    path, link, copy = (tmp_path / name for name in ("day.ffs", "link.ffs", "copy.ffs"))
    scored().save(path)
    link.hardlink_to(path)
    shutil.copy(path, copy)
    for other, message in ((path, "is given twice"), (link, "are the same file")):
        with pytest.raises(ff.InputError, match=message):
            ff.merge([path, other])
    with pytest.warns(UserWarning, match="have the same content"):
        assert ff.merge([path, copy]).rows == 4


@pytest.mark.parametrize("shape", ["binary", "scores", "classes", "matrix", "multilabel"])
def test_weights_in_only_some_parts_get_a_warning(shape):
    columns, _ = case(shape, "weights")
    columns["weights"][30:] = 1
    first, second = pieces(columns, 30)
    with pytest.warns(UserWarning, match="weights in the summary at position 0 and none in"):
        total = ff.merge([one_call(first, {}), one_call(second | {"weights": None}, {})])
    assert_same(total, one_call(columns, {}))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "no summaries"),
        ([ff.Accumulator()], "no summaries"),
        ([0.5], "not 0.5"),
        (None, "not None"),
        ("none-*.ffs", "No file matches"),
    ],
)
def test_nothing_to_merge(parts, message):
    with pytest.raises(ff.InputError, match=message):
        ff.merge(parts)
