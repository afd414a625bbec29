import numpy as np
import pandas as pd
import pytest
from oracles import sample
from scipy.stats import binomtest

import fourfold as ff


def test_deciles_are_those_of_pandas():
    truth, scores, _ = sample(0, 500)
    rows = pd.DataFrame({"y": truth, "p": scores})
    groups = rows.groupby(9 - pd.qcut(rows.p, 10, labels=False))
    events, found = groups.y.sum(), ff.ranking(truth, scores).table().to_pandas()
    recall = events.cumsum() / truth.sum()
    expected = {
        "rows": groups.size(),
        "events": events,
        "threshold": groups.p.min(),
        "mean_score": groups.p.mean(),
        "lift": groups.y.mean() / truth.mean(),
        "recall": recall,
        "ks": recall - (50 - events).cumsum() / (500 - truth.sum()),
    }
    for name, column in expected.items():
        assert found[name].tolist() == pytest.approx(column.tolist()), name


def test_tied_rows_stay_together_and_weights_count():
    table = ff.ranking([1, 1, 0, 0, 0], [0.9, 0.5, 0.5, 0.5, 0.1], weights=[1, 2, 2, 3, 2]).table(10)
    assert [(each["rows"], each["events"]) for each in table.to_dict()["bins"]] == [(1, 1), (7, 2), (2, 0)]
    assert "fewer than 10 bins" in str(table)


def test_a_credit_score_is_shown_in_its_own_units():
    table = ff.ranking([1, 1, 0, 0], [400, 500, 600, 800], score_type="lower").table(2)
    assert [(each["threshold"], each["mean_score"], each["recall"]) for each in table.to_dict()["bins"]] == [
        (500, 450, 1),
        (800, 700, 1),
    ]


def test_one_class_leaves_figures_undefined():
    (only,) = ff.ranking(np.zeros(3, int), [0.1, 0.2, 0.3]).table(1).to_dict()["bins"]
    assert (only["events"], only["lift"], only["ks"]) == (0, None, None)


@pytest.mark.parametrize("bins", [0, 2.5, 1001, "ten"])
def test_bad_bins_are_refused(bins):
    with pytest.raises(ff.InputError, match="bins"):
        ff.ranking([1, 0], [0.9, 0.1]).table(bins)


def test_thresholds_have_their_counts_and_wilsons_intervals():
    truth, scores, _ = sample(0, 500)
    table = ff.ranking(truth, scores).table(at=[0.6, 0.3, 2], level=0.9)
    *rows, beyond = table.to_dict()["thresholds"]
    for threshold, row in zip([0.6, 0.3], rows, strict=True):
        called, positive = scores >= threshold, truth == 1
        assert (row["threshold"], row["flagged"], row["found"]) == (
            threshold,
            called.sum(),
            truth[called].sum(),
        )
        for name, flags in (
            ("precision", positive[called]),
            ("recall", called[positive]),
            ("specificity", ~called[~positive]),
        ):
            limits = binomtest(int(flags.sum()), len(flags)).proportion_ci(0.9, "wilson")
            assert [row[name + end] for end in ("", "_low", "_high")] == pytest.approx(
                [flags.mean(), *limits]
            )
    assert (beyond["flagged"], beyond["precision"]) == (0, None)
    assert "at 3 thresholds, with 90% intervals" in str(table)


def test_a_bin_has_the_intervals_of_a_report_at_its_edge():
    truth, scores, weights = sample(0, 500)
    design = {"weights": weights, "cluster": np.arange(500) // 10}
    row = ff.ranking(truth, scores, **design).table(4).to_dict()["bins"][1]
    recall = ff.evaluate(truth, y_score=scores, threshold=row["threshold"], **design)["recall"]
    assert (row["recall_low"], row["recall_high"]) == pytest.approx((recall.low, recall.high))


@pytest.mark.parametrize("given", [{"bins": 3, "at": [0.5]}, {"at": []}, {"at": [np.nan]}, {"at": ["high"]}])
def test_bad_thresholds_are_refused(given):
    with pytest.raises(ff.InputError, match="at="):
        ff.ranking([1, 0], [0.9, 0.1]).table(**given)


def benefit(truth, scores, risk):
    return (scores >= risk) * np.where(truth, 1, -risk / (1 - risk))


def test_net_benefit_takes_a_threshold_in_its_name():
    truth, scores, _ = sample(0, 500)
    scores, names = scores.round(1), ["net_benefit(0.3)", "net_benefit(0.7)"]
    logits = np.log(scores.clip(1e-9) / (1 - scores).clip(1e-9))
    results = [
        ff.evaluate(truth, y_score=scores, metrics=names, threshold=0.9),
        ff.evaluate(truth, truth, scores.astype(np.float32), metrics=names),
        ff.evaluate(truth, y_score=logits, score_type="logit", metrics=names),
        ff.evaluate(ff.ranking(truth, scores), metrics=names),
    ]
    for name, risk in zip(names, (0.3, 0.7), strict=True):
        own = benefit(truth, scores, risk)
        for result in results:
            assert result[name].value == pytest.approx(own.mean())
            assert result[name].high - result[name].low == pytest.approx(
                2 * 1.96 * own.std() / 500**0.5, rel=0.08
            )
            assert result[name].no_skill == pytest.approx(max(benefit(truth, 1, risk).mean(), 0))
    with pytest.raises(ff.InputError, match="needs probabilities"):
        ff.evaluate(truth, y_score=logits, metrics=names)


def test_a_net_benefit_with_no_row_flagged_has_a_narrow_interval():
    found = ff.evaluate([0, 1] * 50, y_score=[0.1, 0.2] * 50, metrics="net_benefit(0.5)")["net_benefit(0.5)"]
    assert -0.05 < found.low < found.value == 0 < found.high < 0.05


def test_net_benefits_are_paired_and_searched():
    truth, scores, _ = sample(0, 2000)
    blind = np.arange(2000) < 500
    worse, name = np.where(blind, 0, scores), "net_benefit(0.2)"
    found = ff.compare(truth, y_score={"a": scores, "b": worse}, metrics=[name])["b"][name]
    assert found.value == pytest.approx((benefit(truth, worse, 0.2) - benefit(truth, scores, 0.2)).mean())
    assert found.high < 0
    (only,) = ff.find_slices(truth, y_score=worse, features={"blind": blind}, metric=name)
    assert only.where == {"blind": True}
