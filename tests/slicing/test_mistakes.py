"""`mistakes()` lists what `--wrong-rows` writes."""

import html
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import SMALL, run

import fourfold as ff


def test_it_is_what_the_command_writes(tmp_path):
    (path := tmp_path / "rows.csv").write_text(SMALL)
    run("evaluate", str(path), "--wrong-rows", str(tmp_path / "wrong.csv"))
    found = ff.evaluate("label", y_score="score", data=path).mistakes()
    assert found == pd.read_csv(tmp_path / "wrong.csv").to_dict("records")
    assert [each["row"] for each in found] == [5, 6, 4]


def test_the_worst_of_many_rows_and_of_each_slice():
    random = np.random.default_rng(0)
    truth, scores, site = random.integers(0, 2, 200_000), random.random(200_000), np.arange(200_000) % 3
    order = np.argsort(-np.abs(truth - scores), kind="stable")
    assert [each["row"] for each in ff.evaluate(truth, y_score=scores).mistakes(500)] == order[:500].tolist()
    part = ff.evaluate(truth, y_score=scores, by=site).slices[2]
    scores[:] = 0
    assert [each["row"] for each in part.mistakes(50)] == order[site[order] == 2][:50].tolist()


def test_rows_keep_their_places_when_others_are_dropped():
    scores = [[0.1, 0.9, 0.0], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.0, 0.0, 1.0]]
    result = ff.evaluate([None, "b", "a", "c"], y_score=scores, classes=list("abc"), missing="drop")
    assert result.mistakes() == [
        {"file": None, "row": 2, "true": "a", "predicted": "c", "score": 0.8, "true_score": 0.1},
        {"file": None, "row": 1, "true": "b", "predicted": "a", "score": 0.5, "true_score": 0.3},
    ]


def test_each_model_of_a_comparison_has_its_own():
    models = ff.compare([1, 0, 1], {"old": [0, 0, 1], "new": [1, 1, 1]}).models
    assert [[each["row"] for each in model.mistakes()] for model in models.values()] == [[0], [1]]


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda: ff.evaluate(ff.Confusion(tp=1, fp=1, fn=1, tn=1)), "keeps no rows"),
        (lambda: pickle.loads(pickle.dumps(ff.evaluate([0, 1], [1, 1]))), "keeps no rows"),
        (lambda: ff.evaluate([0, 1], y_score=[3, 7]), "threshold"),
    ],
)
def test_refusals(result, words):
    with pytest.raises(ff.InputError, match=words):
        result().mistakes()


def test_scores_are_in_their_owners_units():
    def listed(*columns, **options):
        return [(each["row"], each["score"]) for each in ff.evaluate(*columns, **options).mistakes()]

    albumin = {"y_score": [29.0, 45.0, 20.0, 33.0], "score_type": "lower", "threshold": 30}
    assert listed([0, 1, 1, 1], **albumin) == [(1, 45.0), (3, 33.0), (0, 29.0)]
    assert listed([0, 1, 1], y_score=[0.2, -3.0, 1.0], score_type="logit") == [(1, -3.0), (0, 0.2)]
    logits = np.log([[1, 6, 3], [1, 1, 8], [1, 1, 2]])
    found = listed([0, 1, 2], y_score=logits, score_type="logit")
    assert found == [(1, pytest.approx(0.8)), (0, pytest.approx(0.6))]
    assert listed([0, 1, 2], [1, 2, 2], y_score=[0.5, 0.9, 1], score_type="confidence") == [
        (1, 0.9),
        (0, 0.5),
    ]


def test_ignored_and_unanswered_rows_are_no_mistakes():
    result = ff.evaluate([-1, 1, 0, 1, 0], [0, 9, 0, 0, 1], ignore=-1, abstain=9, by=list("aaabb"))
    assert [each["row"] for each in result.mistakes()] == [3, 4]
    assert (result.slices["a"].mistakes(), len(result.slices["b"].mistakes())) == ([], 2)


@pytest.fixture
def pets(tmp_path, monkeypatch):
    """`new` calls cats dogs in the "far north", and `old` errs at random. The first row has no label."""
    random, names = np.random.default_rng(0), np.array(["cat", "dog", "it's a fox"])
    truth, site = random.integers(0, 3, 900), random.choice(["far north", "south", "west"], 900)
    old, new = (np.where(random.random(900) < 0.1, (truth + 1) % 3, truth) for _ in range(2))
    new[(site == "far north") & (truth == 0)] = 1
    rows = pd.DataFrame({"label": names[truth], "old": names[old], "new": names[new], "site": site})
    rows["text"] = [f"story number {n}" for n in range(900)]
    rows.loc[0, "label"] = None
    monkeypatch.chdir(tmp_path)
    rows.to_csv("pets.csv", index=False)
    return rows[1:]


PETS = {"data": "pets.csv", "missing": "drop"}


def written(line):
    run(f"{line} --missing drop --wrong-limit 1000" + " --wrong-rows wrong.csv" * ("wrong-rows" not in line))
    return pd.read_csv("wrong.csv")


def test_a_pair_of_classes_with_columns(pets):
    expected = pets.query("label == 'cat' and new == 'dog'").text.tolist()
    for data in ("pets.csv", pets):
        result = ff.evaluate("label", "new", data=data, missing="drop")
        assert [
            each["text"] for each in result.mistakes(999, true="cat", predicted="dog", columns="text")
        ] == expected
    line = "evaluate pets.csv --prediction new --wrong-true cat --wrong-predicted dog --id text"
    assert written(line).text.tolist() == expected
    assert result.mistakes(true="dog", predicted="cat") == []
    with pytest.raises(ff.InputError, match="'cow' is not one of the classes"):
        result.mistakes(true="cow")


def test_columns_need_the_same_data(pets):
    with pytest.raises(ff.InputError, match="given as data="):
        ff.evaluate(pets.label, pets.new).mistakes(columns=["text"])
    result = ff.evaluate("label", "new", **PETS)
    pets[::-1].to_csv("pets.csv", index=False)
    with pytest.raises(ff.InputError, match="has changed"):
        result.mistakes(columns=["text"])


def test_a_comparison_lists_the_rows_that_the_challenger_broke(pets):
    expected = pets.query("label == old and label != new").text.tolist()
    compared = ff.compare("label", ["old", "new"], **PETS)
    assert [(each["model"], each["text"]) for each in compared.mistakes(999, columns="text")] == [
        ("new", text) for text in expected
    ]
    assert (
        compared.models["old"].mistakes(1, columns="text")[0]["text"]
        == pets.query("label != old").text.iloc[0]
    )
    assert written("compare pets.csv --prediction old,new --id text").text.tolist() == expected
    for name in ("old", "new"):
        pets[["text", "label"]].assign(prediction=pets[name]).to_csv(f"{name}.csv", index=False)
    assert written("compare old.csv new.csv --on text").text.tolist() == expected


def test_the_file_has_rows_of_every_slice_with_its_column(pets):
    run("evaluate pets.csv --prediction new --missing drop --by site --wrong-rows w.csv --wrong-limit 2")
    expected = pets.query("label != new").groupby("site").head(2).sort_values("site", kind="stable")
    assert pd.read_csv("w.csv")[["row", "site"]].to_numpy().tolist() == [
        [n + 1, s] for n, s in expected.site.items()
    ]


def test_rows_that_were_not_kept_are_never_passed_over():
    truth = np.arange(40_000) >= 39_990
    assert len(ff.evaluate(truth, ~truth).mistakes(true=False)) == 100
    with pytest.raises(ff.InputError, match="again with by="):
        ff.evaluate(truth, ~truth).mistakes(true=True)
    assert len(ff.evaluate(truth, ~truth, by=truth).mistakes(true=True)) == 10


def test_a_comparison_keeps_every_wrong_row():
    truth, row = np.arange(40_000) % 2, np.arange(40_000)
    compared = ff.compare(truth, {"old": truth ^ (row < 30_000), "new": truth ^ (row <= 30_000)})
    assert [each["row"] for each in compared.mistakes()] == [30_000]


def calls_on(page):
    lists = re.findall(r'<dl class="calls">(.*?)</dl>', page, re.S)
    return [html.unescape(call) for each in lists for call in re.findall("<code>(.*?)</code>", each)]


PAIRS = [
    "label == 'cat' and new == 'dog'",
    "label == 'dog' and new.str.contains('fox')",
    "label.str.contains('fox')",
]
NORTH = "site == 'far north'"


@pytest.mark.parametrize(
    ("line", "make", "conditions"),
    [
        (
            "evaluate pets.csv --prediction new --by site",
            lambda: ff.evaluate("label", "new", by="site", **PETS),
            [*PAIRS, NORTH],
        ),
        (
            "compare pets.csv --prediction old,new --by site",
            lambda: ff.compare("label", ["old", "new"], by="site", **PETS),
            [f"{NORTH} and label == old"],
        ),
        (
            "find-slices pets.csv --prediction new --features site",
            lambda: ff.find_slices("label", "new", features="site", **PETS),
            [NORTH],
        ),
    ],
)
def test_what_the_page_says_to_type_gives_the_rows_of_each_finding(pets, line, make, conditions):
    expected = sorted(sorted(pets.query(f"label != new and {each}").index + 1) for each in conditions)
    page = (result := make()).to_html()
    assert "story number" not in page
    names = {"result": result, "found": result}
    in_python = [eval(call.replace(".mistakes(", ".mistakes(999, "), names) for call in calls_on(page)]
    assert sorted(sorted(row["row"] for row in rows) for rows in in_python) == expected
    run(f"{line} --missing drop --html page.html")
    files = [written(f"{line} {flags} --id text") for flags in calls_on(Path("page.html").read_text("utf-8"))]
    assert sorted(sorted(each.row) for each in files) == expected
    assert all(each.text.tolist() == pets.text[each.row - 1].tolist() for each in files)
