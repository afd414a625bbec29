"""A threshold that is chosen through the disk is the one that memory gives."""

import pickle
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from command_line import as_json
from scale_cases import differences

import fourfold as ff
from fourfold.measure.distributed.disk import Disk
from fourfold.results.threshold_choice import tuning_table
from fourfold.uncertainty import guarantees

pytestmark = pytest.mark.filterwarnings("ignore::fourfold.UnmetGoalWarning")

GOALS = [
    {"maximize": "mcc"},
    {"fp_cost": 1000, "fn_cost": 1},
    {"min_recall": 0.8},
    {"min_precision": 0.7, "max_alert_rate": 0.2},
    {"min_precision": 0.95, "min_recall": 0.9},
    {"min_recall": 0.8, "confidence": 0.95},
    {"min_precision": 0.6, "confidence": 0.95},
    {"maximize": "f1", "min_specificity": 0.9, "max_alert_rate": 0.3, "confidence": 0.9},
    {"min_precision": 0.99, "confidence": 0.95},
    {"min_recall": 0.9, "min_specificity": 0.9, "confidence": 0.95},
]
ROWS = {
    "plain": {"y_score": "new"},
    "weights": {"y_score": "new", "weights": "w"},
    "clusters": {"y_score": "single", "cluster": "user"},
    "tiny weights and a large tie": {"y_score": "dominant", "weights": "tiny_w"},
    "counts and ties": {"y_score": "rounded", "counts": "n", "weights": "w"},
    "one huge cluster": {"y_score": "dominant", "cluster": "name", "weights": "w"},
    "one score": {"y_score": "constant"},
    "infinite scores": {"y_score": "margin"},
    "large integers": {"y_score": "huge", "cluster": "user", "counts": "n"},
    "gaps and slices": {"y_score": "gappy", "y_pred": "said", "missing": "drop", "by": "region"},
}


@pytest.fixture
def twice(parquet, on_disk):
    """The answer through the disk, and then in memory."""
    return lambda answer: (answer(parquet), answer(pq.read_table(parquet)))


@pytest.mark.slow
@pytest.mark.parametrize(("number", "name"), [*enumerate(ROWS)])
def test_choices_agree(twice, number, name, monkeypatch):
    # With so few steps, these rows too are searched on a grid and then between its points.
    monkeypatch.setattr(guarantees, "STEPS", 40)
    options = {"metrics": ["ks"], "interval": None} | ROWS[name]
    found, expected = twice(lambda data: ff.evaluate("y", data=data, **options).ranking)
    assert not isinstance(found, ff.Ranking)
    for goal in GOALS[number % 3 :: 3]:
        own, in_memory = found.choose_threshold(**goal), expected.choose_threshold(**goal)
        assert differences(own.to_dict(), in_memory.to_dict()) == [], goal
        assert own.closest_threshold == in_memory.closest_threshold
        np.testing.assert_allclose(tuning_table(own).gram, tuning_table(in_memory).gram, rtol=1e-12)


@pytest.mark.slow
def test_each_class_has_its_own_threshold(twice):
    def chosen(data):
        classes = ff.evaluate("kind", y_score="vector", data=data, metrics=["roc_auc"], interval=None).ranking
        return [classes[label].choose_threshold(maximize="f1").to_dict() for label in (0, 2)]

    found, expected = twice(chosen)
    assert found == expected
    assert found[0] != found[1]


def test_the_command_agrees(parquet, on_disk):
    flags = "--label word --positive fraud --score gappy --missing drop --cluster user"
    line = f"threshold {parquet} {flags} --min-recall 0.9 --confidence 0.9"
    found = as_json(line)
    on_disk.setattr(Disk, "is_needed", lambda *_: False)
    assert differences(found, as_json(line)) == []
    assert found["met"]


def test_rows_that_are_gone_or_changed_are_refused(parquet, rows, on_disk, tmp_path):
    path = shutil.copy(parquet, tmp_path)
    result = ff.evaluate("y", y_score="new", data=path, interval=None)
    with pytest.raises(TypeError, match="min_recal'"):
        result.ranking.choose_threshold(min_recal=0.9)
    with pytest.raises(ff.InputError, match="a pickled result does not know where they are"):
        pickle.loads(pickle.dumps(result)).ranking.choose_threshold(min_recall=0.9)
    rescored = rows.set_column(rows.column_names.index("new"), "new", rows["old"])
    for changed in (rescored, rows[1:]):
        pq.write_table(changed, path)
        with pytest.raises(ff.InputError, match="The rows have changed since"):
            result.ranking.choose_threshold(min_recall=0.9)
