import itertools
import shutil

import numpy as np
import pytest
from summary_bytes import VERSION_1
from summary_cases import SHAPES, accumulated, assert_same, case, one_call, pieces

import fourfold as ff


# The columns of a shard that lacks a class cannot be told from labels that start at 1.
@pytest.mark.parametrize("shape", sorted(set(SHAPES) - {"matrix_from_one"}))
@pytest.mark.parametrize("design", ["plain", "weights", "weights+counts+cluster"])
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
    (scored([0, 1, 2], MATRIX), ff.ranking(MATRIX, MATRIX / 2), "another has several"),
    (scored([0, 1, 2], MATRIX), scored([0, 1], np.eye(2), average="macro"), "the same classes="),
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


@pytest.mark.parametrize("shape", ["binary", "scores", "classes", "matrix", "multilabel"])
def test_rows_are_never_counted_twice(shape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, shard in zip("abc", pieces(case(shape)[0], 20), strict=True):
        one_call(shard, {}).save(f"{name}.ffs")
    ff.merge(["a.ffs", "b.ffs"]).save("ab.ffs")
    (ff.load("b.ffs") + ff.load("c.ffs")).save("bc.ffs")
    ff.merge(["ab.ffs", "c.ffs"]).save("abc.ffs")
    shutil.copy("a.ffs", "copy.ffs")
    for first, second in (("a", "copy"), ("ab", "a"), ("ab", "bc"), ("b", "abc")):
        paths = f"{first}.ffs", f"{second}.ffs"
        with pytest.raises(ff.InputError, match=f"both {first}.ffs and {second}.ffs would count twice"):
            ff.merge(paths)
        with pytest.raises(ff.InputError, match="would count twice"):
            sum(map(ff.load, paths))
    with pytest.raises(ff.InputError, match=r"a\.ffs is given twice"):
        ff.merge(["a.ffs", "a.*"])
    assert ff.merge(["a.ffs", "bc.ffs"]).rows == 60


def test_the_same_rows_summarized_again_are_known(tmp_path):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(2, size=(2, 50)), rng.random((2, 50))
    days = [ff.ranking(*day) for day in zip(truth, scores, strict=True)]
    sum(days).save(both := tmp_path / "both.ffs")
    ff.ranking(truth[0], scores[0]).save(again := tmp_path / "again.ffs")
    table = counted()
    for parts in ([both, again], [days[0], again], [days[1], both], [table, table]):
        with pytest.raises(ff.InputError, match="would count twice"):
            ff.merge(parts)
    assert ff.merge([again, ff.ranking(truth[1], scores[0])]).rows == 100
    days[0].save(both)
    assert both.read_bytes() == again.read_bytes()


def test_small_summaries_may_agree_by_chance(tmp_path):
    for name in "ab":
        ff.ranking(np.arange(200) % 2, np.arange(200)).save(tmp_path / f"ranks-{name}.ffs")
        ff.Confusion(tp=500, fp=0, fn=0, tn=500).save(tmp_path / f"table-{name}.ffs")
    assert ff.merge(tmp_path / "ranks-*").rows == 400
    assert ff.merge(tmp_path / "table-*").tp == 1000


def test_a_file_of_version_1_is_known_in_a_later_merge(tmp_path):
    old, twin, week = (tmp_path / name for name in ("old.ffs", "twin.ffs", "week.ffs"))
    for path in (old, twin):
        shutil.copy(VERSION_1 / "confusion.ffs", path)
    ff.merge([old, twin]).save(week)
    assert ff.load(week).rows == 2 * ff.load(old).rows
    with pytest.raises(ff.InputError, match="would count twice"):
        ff.merge([week, old])


def test_a_report_names_the_summaries_that_it_merged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("monday.ffs", "tuesday.ffs"):
        scored().save(name)
    result = ff.evaluate(ff.merge("*.ffs"))
    assert "Summarized in monday.ffs and tuesday.ffs" in str(result)
    assert result.to_dict()["input"] == {"data": ["monday.ffs", "tuesday.ffs"]}
    assert "monday.ffs and values in memory" in str(ff.evaluate(ff.merge(["monday.ffs", scored()])))


@pytest.mark.parametrize("shape", ["binary", "scores", "classes", "matrix", "multilabel"])
def test_parts_with_and_without_weights_do_not_mix(shape):
    columns, _ = case(shape, "weights")
    columns["weights"][30:] = 1
    first, second = pieces(columns, 30)
    weighted, ones, plain = (one_call(each, {}) for each in (first, second, second | {"weights": None}))
    with pytest.raises(ff.InputError, match="weights in the summary at position 1 and none in"):
        ff.merge([plain, weighted])
    with pytest.raises(ff.InputError, match=r"There are weights in .* and none in"):
        weighted + plain
    assert_same(ff.merge([weighted, ones]), one_call(columns, {}))
    assert (ones + plain).rows == 60


def test_typed_tables_and_counts_mix_with_plain_rows():
    parts = [counted(), counted(counts=[3, 2]), ff.Confusion(tp=0.5, fp=0, fn=0, tn=1)]
    assert ff.merge(parts).tp == 4.5
    assert (ff.Confusion(tp=0, fp=0, fn=0, tn=0) + counted(weights=[0.25, 2])).tp == 0.25


@pytest.mark.parametrize("cluster", [None, np.array(["a", "a", "b", "c"])])
def test_workers_with_no_row_to_count_keep_those_set_aside(cluster, path):
    batches = [
        {"y_true": np.array(truth), "y_pred": np.array(predicted), "cluster": cluster}
        for truth, predicted in (([0, 1, 2, 0], [9] * 4), ([0, 1, 2, 1], [0, 1, 2, 9]), ([-100] * 4, [0] * 4))
    ]
    workers = [accumulated([batch], abstain=9, ignore=-100) for batch in batches]
    ff.merge(workers).save(path)
    result = ff.evaluate(ff.load(path))
    assert result["answer_rate"].value == pytest.approx(3 / 8)
    assert "Left out 4 rows whose true label is -100." in result.notes
    assert_same(ff.load(path), sum(workers).summary())
    with pytest.raises(ff.InputError, match=r"Pass it to merge\(\)"):
        workers[0].summary()
    with pytest.raises(ff.InputError, match="Only some of these summaries count the rows with no answer"):
        ff.merge([workers[0], counted([0, 1, 2])])


def test_elements_are_never_taken_as_independent(path):
    rng = np.random.default_rng(0)
    masks, scores = rng.integers(2, size=(6, 5, 5)), rng.random((6, 5, 5))
    ranked = ff.ranking(masks, scores)
    ranked.save(path)
    routes = [
        *(ranked, ranked.at(0.5), ranked + ranked, ff.load(path), ff.merge([path, scored()])),
        ff.confusion(masks * 2, masks, classes=[0, 1, 2])[2],
        accumulated([{"y_true": masks, "y_score": scores}]),
        ff.evaluate(ranked).confusion,
        ranked.choose_threshold(maximize="f1").confusion,
    ]
    for summary in routes:
        result = ff.evaluate(summary)
        assert all(np.isnan(estimate.low) for estimate in result.values())
        assert sum("cluster=" in note for note in result.notes) == 1
    assert ff.evaluate(ranked)["accuracy"].value == pytest.approx(((scores >= 0.5) == masks).mean())
    assert np.isnan(ranked.reliability_curve().low).all()
    for call in (
        lambda: ff.evaluate(ranked, interval="exact"),
        lambda: ff.evaluate(ranked).check("recall.low > 0"),
        lambda: ff.plan("recall", margin=0.1, pilot=ff.evaluate(ranked)),
        lambda: ranked.choose_threshold(min_recall=0.5, confidence=0.9),
    ):
        with pytest.raises(ff.InputError, match="with cluster="):
            call()
    advised = ff.evaluate(ff.ranking(masks, scores, cluster=range(6)))
    assert advised["recall"].low == pytest.approx(ff.evaluate(masks, y_score=scores)["recall"].low)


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
