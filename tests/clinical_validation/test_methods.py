"""The methods paragraph says what a result did, and nothing else."""

import pickle
import re

import numpy as np
import pytest
from command_line import EXAMPLES, run
from scored_rows import EVERYTHING, scored_rows

import fourfold as ff
from fourfold.uncertainty.methods import METHODS, ORIGINS

TRUTH, OLD, NEW = scored_rows(240)
ROW = np.arange(240)
WEIGHTS, SITE, MODELS = 1.0 + ROW % 3, ROW % 12, {"old": OLD, "new": NEW}
CLASSES, GUESSES = ROW % 3, np.where(ROW % 5, ROW, ROW // 5) % 3


def scored(**options):
    return ff.evaluate(TRUTH, y_score=OLD, **options)


def compared(**options):
    return ff.compare(TRUTH, y_score=options.pop("models", MODELS), **options)


RESULTS = {
    "everything": lambda: scored(**EVERYTHING),
    "published": lambda: scored(interval="published", cluster=SITE, **EVERYTHING),
    "exact and weighted": lambda: scored(interval="exact", weights=WEIGHTS),
    "bootstrap": lambda: compared(interval="bootstrap", replicates=50, metrics=["f1"]),
    "compared": lambda: compared(**EVERYTHING),
    "compared in clusters": lambda: compared(cluster=SITE, by=ROW % 2),
    "folds": lambda: compared(fold=ROW % 4),
    "classes": lambda: ff.evaluate(CLASSES, GUESSES, by=ROW // 120),
    "queries": lambda: scored(query=SITE),
    "leaderboard": lambda: ff.leaderboard(TRUTH, y_score=MODELS),
}


def method_names(data):
    if isinstance(data, dict):
        yield from (data.get("method") or "").split("+")
    for each in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from method_names(each)


@pytest.mark.parametrize("name", RESULTS)
def test_it_describes_and_cites_exactly_the_methods_in_the_json(name):
    result = RESULTS[name]()
    used, (paragraph, _, references) = (
        set(method_names(result.to_dict())) - {""},
        result.methods().partition("\n\n"),
    )
    plain = paragraph.replace("*", "").lower()
    assert {key for key, each in METHODS.items() if f": {each.description[:-1]} [".lower() in plain} == used
    listed = dict(re.findall(r"^\[(\d+)\] (.*)$", references, re.MULTILINE))
    cited = [n for marks in re.findall(r" \[([\d, ]+)\]", paragraph) for n in marks.split(", ")]
    assert list(dict.fromkeys(cited)) == list(listed) == [str(n + 1) for n in range(len(listed))]
    assert set(listed.values()) - {*map(str, ORIGINS.values())} == {
        str(each) for key in used for each in METHODS[key].references
    }
    assert ("adaptations" in paragraph) == any(not METHODS[key].published for key in used)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": WEIGHTS}, "sampling weights"),
        ({"counts": ROW % 3 + 1}, "as many cases as its count"),
        ({"cluster": SITE}, "clusters of cases as the independent units"),
        ({"level": 0.9}, "90% confidence"),
        ({"interval": None}, "No confidence intervals"),
        ({"interval": "bootstrap", "replicates": 40}, "40 replicates"),
        ({"missing": "drop"}, "missing value"),
        ({"threshold": 0.25}, "positive if at least 0.25"),
        ({"threshold": 0.25, "score_type": "lower"}, "positive if at most 0.25"),
        ({"threshold": ff.ranking(TRUTH, OLD).choose_threshold(maximize="f1")}, "chosen on these data"),
        ({"by": ROW % 2}, "2 subgroups"),
        ({"fold": ROW % 4}, "4 folds"),
        ({"beta": 2}, "beta = 2"),
        ({"metrics": ["ici"]}, "restricted cubic spline"),
    ],
)
def test_an_option_is_stated_only_where_it_was_used(options, words):
    assert words in scored(**options).methods()
    assert words not in scored().methods()


def test_a_threshold_that_no_metric_reads_is_not_stated():
    assert "called positive" not in scored(metrics=["roc_auc"]).methods()


def test_holm_is_named_only_with_several_challengers():
    assert "2 comparisons by Holm" in compared(models={**MODELS, "third": NEW**2}).methods()
    assert "Holm" not in compared().methods()


def test_parts_copies_and_summaries_keep_their_design():
    sampling = {"weights": WEIGHTS, "cluster": SITE}
    result = compared(by=ROW % 2, **sampling)
    summary = ff.evaluate(ff.ranking(TRUTH, OLD, **sampling))
    for each in (result.slices[1], result.models["new"], pickle.loads(pickle.dumps(result)), summary):
        assert "sampling weights" in each.methods()
        assert "clusters of cases" in each.methods()
    assert "in the subgroup 1" in result.slices[1].methods()
    assert "paired" not in result.models["new"].methods()


def test_the_command_line_prints_the_same_paragraph():
    path, models = EXAMPLES / "breast_cancer.csv", ["simple", "full"]
    for command, call in (("compare", ff.compare), ("leaderboard", ff.leaderboard)):
        done = run(f"{command} {path} --label malignant --score simple --score full --format methods")
        assert done.stdout.strip() == call("malignant", y_score=models, data=path).methods()
    assert "Wilson" in run("table --tp 26 --fp 14 --fn 15 --tn 58 --format methods").stdout
    sliced = f"evaluate {path} --label malignant --score simple --by size --gaps recall --format methods"
    assert "Gaps between subgroups" in run(sliced).stdout


def test_it_cites_the_origin_of_each_metric_that_was_measured():
    text = ff.evaluate(
        [0, 1, 1, 0], y_score=[0.2, 0.7, 0.4, 0.5], metrics=["brier", "dice", "accuracy"]
    ).methods()
    assert re.search(r"definitions of .* \[1\] and .* \[2\]\.", text)
    assert "[1] Brier (1950)" in text
    assert "[2] van Rijsbergen (1979)" in text
    assert "Hanley" not in text
