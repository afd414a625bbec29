import numpy as np
import pandas as pd
import pytest
from table_reading import cells, load, read, refusal, written


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(truth, answers):
        written(tmp_path / "truth.csv", truth)
        written(tmp_path / "answers.csv", answers)
        return {"data": "truth.csv", "join": "answers.csv", "on": "id"}

    return write


@pytest.mark.parametrize("prefix", ["", "user "])
def test_rows_pair_up_as_in_a_pandas_merge(files, prefix):
    chance = np.random.default_rng(0)
    truth, answers = (
        pd.DataFrame(
            {
                "id": [f"{prefix}{n}" for n in chance.permutation(3000)[:2500]],
                name: chance.integers(9, size=2500),
            }
        )
        for name in ("label", "score")
    )
    merged = truth.merge(answers, on="id")
    options = files(truth.to_csv(index=False), answers.to_csv(index=False))
    assert read(**options, drop_unmatched=True) == [merged["label"].tolist(), merged["score"].tolist()]


def test_labels_agree_across_the_files_and_keep_their_places(files):
    options = files("id,label\na,Yes\nb,no\n", "pred;ID\n0.0; b\n1;a\n")
    loaded, notes = load(**options, labels=["label", "pred"], keys=["id"])
    assert cells(loaded.labels["pred"]) == [True, False]
    assert cells(loaded.keys["id"]) == ["a", "b"]
    assert str(loaded.labels["pred"].place(0)) == "row 2 of answers.csv"
    assert notes == []


def test_unmatched_ids_are_an_error_or_a_note(files):
    options = files("id,label\n1,1\n2,0\n7,0\n", "id,score\n009,0.1\n2,0.5\n1,0.25\n8,1\n")
    facts = "1 ID of truth.csv is not in answers.csv (7). 2 IDs of answers.csv are not in truth.csv ('009' and '8')."
    assert refusal(**options).startswith(facts)
    assert "missing='drop'" in refusal(**options)
    assert load(**options, labels=["label"], drop_unmatched=True)[1] == [
        "1 ID of truth.csv is not in answers.csv. 2 IDs of answers.csv are not in truth.csv. "
        "That leaves 2 rows in both."
    ]


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        (
            "1,0.5\n2,0.5\n1,0.5\n",
            "The ID 1 in column 'id' is at both row 1 of answers.csv and row 3 of answers.csv",
        ),
        ("1,0.5\n,0.5\n", "is empty at row 2 of answers.csv"),
        ("a,0.5\n", "No ID in column 'id' matches"),
        ("", "No ID in column 'id' matches"),
    ],
)
def test_ids_that_cannot_be_joined(files, answers, words):
    assert words in refusal(**files("id,label\n1,1\n2,0\n", "id,score\n" + answers), drop_unmatched=True)


def test_a_column_in_both_files_needs_its_file_named(files):
    options = files("id,label\n1,a\n2,b\n", "id,label\n2,a\n1,a\n")
    assert "Say which: 'truth.label' or 'answers.label'." in refusal(**options, numbers=[])
    assert read(**options, labels=["truth.label", "answers.label"], numbers=[]) == [["a", "b"], ["a", "a"]]


def test_a_frame_joins_a_file(files):
    options = files("id,label\n1,['a']\n2,[]\n", "") | {"join": {"id": [2.0, 1.0], "pred": [["b"], ["a"]]}}
    assert read(**options, labels=["label", "pred"], numbers=[]) == [[("a",), ()], [("a",), ("b",)]]


def test_join_and_on_go_together(files):
    assert refusal(**files("id,label\n1,1\n", "id,score\n1,1\n") | {"on": None}).startswith(
        "Name the ID column that the rows are matched by, as on="
    )
    assert refusal("a.csv", on="id").startswith("on= needs join=")
    assert "only once" in refusal("-", join="-", on="id")
