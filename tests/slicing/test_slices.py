import math

import numpy as np
import oracles
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fourfold as ff

TRUTH, SCORES, WEIGHTS = oracles.sample(0, 6000)
COUNTRY = np.array(["fr", "de", "jp", "br"])[np.arange(6000) % 4]
DEVICE = np.arange(6000) // 2000


@pytest.mark.parametrize("interval", ["auto", "bootstrap"])
def test_a_slice_is_the_report_of_its_rows(interval):
    design = {"weights": WEIGHTS, "cluster": np.arange(6000) // 9}
    options = {"metrics": ["roc_auc", "f1", "recall"], "interval": interval, "replicates": 1000}
    result = ff.evaluate(TRUTH, y_score=SCORES, by=COUNTRY, **design, **options)
    assert list(result.slices) == ["br", "de", "fr", "jp"]
    for country, part in result.slices.items():
        rows = country == COUNTRY
        alone = ff.evaluate(
            TRUTH[rows], y_score=SCORES[rows], **{k: v[rows] for k, v in design.items()}, **options
        )
        assert part.rows == 1500
        assert part["roc_auc"].value == pytest.approx(
            roc_auc_score(TRUTH[rows], SCORES[rows], sample_weight=WEIGHTS[rows])
        )
        for name, found in part.items():
            # The bootstrap numbers a slice's clusters in its own way, so it draws others.
            width = alone[name].high - alone[name].low
            assert width > 0.02
            tolerance = 1e-12 if interval == "auto" else 0.12 * width
            assert (found.low, found.high) == pytest.approx(
                (alone[name].low, alone[name].high), abs=tolerance
            )


def test_several_columns_are_crossed_however_they_are_given():
    frame = pd.DataFrame({"y": TRUTH, "s": SCORES, "country": COUNTRY, "device": DEVICE})
    sizes = frame.groupby(["country", "device"]).size().to_dict()
    for result in (
        ff.evaluate("y", y_score="s", by=["country", "device"], data=frame),
        ff.evaluate(TRUTH, y_score=SCORES, by=frame[["country", "device"]]),
        ff.evaluate(TRUTH, y_score=SCORES, by=[frame.country, frame.device]),
        ff.evaluate(TRUTH, y_score=SCORES, by={"country": COUNTRY, "device": DEVICE}),
    ):
        assert {key: part.rows for key, part in result.slices.items()} == sizes
        assert result.to_dict()["slices"][1]["slice"] == {"country": "br", "device": 1}


def test_missing_values_make_a_slice_and_undefined_values_have_a_reason():
    result = ff.evaluate([1, 0, 1, 1], y_score=[0.9, 0.2, 0.8, 0.4], by=[2.5, 2.5, math.nan, None])
    assert {key: part.rows for key, part in result.slices.items()} == {2.5: 2, None: 2}
    assert any("roc_auc" in note and "there are no negatives" in note for note in result.slices[None].notes)


def test_a_bad_slice_is_named():
    broken = np.where(COUNTRY == "jp", SCORES[::-1], SCORES)
    result = ff.evaluate(TRUTH, y_score=broken, by={"country": COUNTRY})
    assert [key for key, part in result.slices.items() if part.worse] == ["jp"]
    assert "country=jp (roc_auc" in result.notes[-1]
    compared = ff.compare(TRUTH, y_score={"old": SCORES, "new": broken}, by={"country": COUNTRY})
    assert [key for key, part in compared.slices.items() if part.worse["new"]] == ["jp"]
    assert compared.notes[-1].startswith("new is clearly worse than old in some slices")


def test_a_column_of_ids_is_refused():
    with pytest.raises(ff.InputError, match="20,000 slices, and the limit is 10,000"):
        ff.evaluate(np.arange(20_000) % 2, np.ones(20_000), by=np.arange(20_000))
