import numpy as np
import pandas as pd
import pytest
from oracles import sample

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
