"""In a matrix of labels, an ignored cell leaves that label's table, and the rest of its row stays."""

import numpy as np
import pytest
from sklearn import metrics as sk
from summary_cases import accumulated, assert_same, leaves, pieces, roughly

import fourfold as ff

RANDOM = np.random.default_rng(0)
FULL = (RANDOM.random((150, 3)) < [0.5, 0.3, 0.4]).astype(int)
SCORES = (RANDOM.random(FULL.shape) + 0.4 * FULL) / 1.4
CALLED = (SCORES >= 0.5).astype(int)
JUDGED = RANDOM.random(FULL.shape) > [0.5, 0.2, 0.3]
TRUTH = np.where(JUDGED, FULL, -1)
WEIGHTS, USERS = RANDOM.integers(1, 9, 150) / 4, RANDOM.integers(0, 40, 150)
DESIGNS = pytest.mark.parametrize(
    "design", [{}, {"weights": WEIGHTS}, {"cluster": USERS}], ids=lambda d: str([*d])
)
PEERS = {
    "f1": (sk.f1_score, CALLED),
    "accuracy": (sk.accuracy_score, CALLED),
    "specificity": (lambda *given, **named: sk.recall_score(*given, pos_label=0, **named), CALLED),
    "roc_auc": (sk.roc_auc_score, SCORES),
    "average_precision": (sk.average_precision_score, SCORES),
    "brier": (sk.brier_score_loss, SCORES),
}
AVERAGED = [name for name in PEERS if name != "accuracy"]


def expected(name, average, weights):
    (peer, answers), weights = PEERS[name], np.broadcast_to(weights[:, None], FULL.shape)
    if average == "micro":
        return peer(FULL[JUDGED], answers[JUDGED], sample_weight=weights[JUDGED])
    each = [peer(FULL[k, j], answers[k, j], sample_weight=weights[k, j]) for j, k in enumerate(JUDGED.T)]
    return np.average(each, weights=(weights * (TRUTH == 1)).sum(axis=0) if average == "weighted" else None)


def report(rows=slice(None), truth=TRUTH, **options):
    return ff.evaluate(truth[rows], y_score=SCORES[rows], ignore=-1, **options)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_averages_are_of_the_judged_cells(average):
    result = report(average=average, weights=WEIGHTS, metrics=AVERAGED)
    for name in AVERAGED:
        alone = getattr(ff, name)(TRUTH, PEERS[name][1], ignore=-1, average=average, weights=WEIGHTS)
        assert [result[name].value, alone] == pytest.approx([expected(name, average, WEIGHTS)] * 2)
    assert f"Left out {(~JUDGED).sum()} cells whose true label is -1." in result.notes


def test_a_row_is_judged_on_its_other_cells():
    truth, scores = [[1, -1, 0], [-1, -1, -1], [1, 1, -1]], np.array([[9, 8, 1], [9, 9, 9], [9, 1, 8]]) / 10
    result = ff.evaluate(truth, y_score=scores, ignore=-1, average="samples", metrics="all")
    found = [result[name].value for name in ("accuracy", "hamming_loss", "recall", "average_precision")]
    assert (result.rows, found) == (2, [1 / 2, 1 / 4, 3 / 4, 1])


@DESIGNS
def test_each_label_is_the_binary_problem_of_its_judged_rows(design):
    result = report(**design)
    for label, kept in enumerate(JUDGED.T):
        own = {name: values[kept] for name, values in design.items()}
        alone = ff.evaluate(FULL[kept, label], y_score=SCORES[kept, label], **own)
        for summary, name in ((result.confusion, "recall"), (result.ranking, "roc_auc")):
            for found in (result.per_class[label][name], ff.evaluate(summary[label])[name]):
                assert (found.value, found.low, found.high) == pytest.approx(
                    (alone[name].value, alone[name].low, alone[name].high),
                    abs=1e-2 if design.keys() & {"cluster", "weights"} else 1e-9,
                )


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
@pytest.mark.slow
def test_intervals_are_as_wide_as_the_bootstraps(average):
    options = {"average": average, "metrics": ["specificity", "roc_auc", "hamming_loss"]}
    by_formula, drawn = report(**options), report(**options, interval="bootstrap", replicates=500)
    for name in options["metrics"]:
        widths = [each[name].high - each[name].low for each in (by_formula, drawn)]
        assert widths[0] == pytest.approx(widths[1], rel=0.25)


@DESIGNS
@pytest.mark.parametrize("average", ["macro", "micro"])
def test_a_slice_may_lack_a_label(design, average):
    sites, truth = np.arange(150) // 50, TRUTH.copy()
    truth[sites == 1, 0] = -1
    sliced = report(truth=truth, by=sites, average=average, **design)
    for site in range(3):
        own = {name: values[sites == site] for name, values in design.items()}
        alone = report(sites == site, truth, average=average, **own)
        found, wanted = (dict(leaves(each.to_dict()["metrics"])) for each in (sliced.slices[site], alone))
        assert found == roughly(wanted)


@DESIGNS
@pytest.mark.parametrize("answers", [{"y_pred": CALLED}, {"y_score": SCORES}], ids=["labels", "scores"])
def test_batches_and_files_keep_the_cells_out(design, answers, tmp_path):
    columns = {"y_true": TRUTH, **answers, **design}
    whole = (ff.confusion if "y_pred" in answers else ff.ranking)(**columns, ignore=-1)
    assert_same(accumulated(pieces(columns, 7), ignore=-1).summary(), whole)
    whole.save(tmp_path / "day.ffs")
    assert_same(ff.load(tmp_path / "day.ffs"), whole)
    assert ff.evaluate(whole)["f1"].value == pytest.approx(
        expected("f1", "macro", design.get("weights", np.ones(150)))
    )


@pytest.mark.parametrize("mark", [np.nan, None, 2, "?"])
def test_any_mark_will_do(mark):
    truth = np.where(JUDGED, FULL.astype(object), mark).tolist()
    seen = ff.Accumulator(metrics=["f1"], ignore=[mark])
    seen.update(truth, y_score=SCORES)
    assert ff.evaluate(seen)["f1"].value == pytest.approx(expected("f1", "macro", np.ones(150)))


def test_a_label_that_is_never_judged():
    result = report(truth=np.where([1, 0, 0], -1, TRUTH), metrics="all")
    assert result["f1"].value == ff.f1(TRUTH[:, 1:], CALLED[:, 1:], ignore=-1, average="macro")
    assert "<svg" in result.to_html()
    with pytest.raises(ff.InputError, match="ignored in every row"):
        result.ranking[0]


@pytest.mark.parametrize("truth", [[[0, 2, -1], [1, 1, 0]], [[0, 1], [1, 0, -1]]])
def test_sequences_are_not_taken_for_a_matrix(truth):
    with pytest.raises(ff.InputError, match="flatten=True"):
        ff.accuracy(truth, truth, ignore=-1)
