import re

import numpy as np
import pytest
from command_line import as_json, refusal, run

import fourfold as ff

# By its highest score, `a` is wrong in rows 2 (cat as dog) and 5 (fox as cat). `b` is always right.
PETS = """\
label,a_fox,a_cat,a_dog,b_cat,b_dog,b_fox,answer
cat,0.1,0.8,0.1,1,0,0,cat
cat,0.1,0.4,0.5,1,0,0,no idea
dog,0.2,0.2,0.6,0,1,0,dog
dog,0.1,0.2,0.7,0,1,0,dog
fox,0.1,0.8,0.1,0,0,1,cat
fox,0.6,0.2,0.2,0,0,1,fox
"""


@pytest.fixture(autouse=True)
def pets(folder):
    (folder / "pets.csv").write_text(PETS)


@pytest.mark.parametrize(
    "scores", ["'a_*'", "'A_*'", "a_cat,a_dog,a_fox", "a_dog --score a_fox --score a_cat"]
)
def test_ways_to_name_a_score_for_each_class(scores):
    assert as_json(f"evaluate pets.csv --score {scores}")["metrics"]["accuracy"]["value"] == 4 / 6


@pytest.mark.parametrize("classes", ["'cat, dog, fox'", "cat --classes dog --classes fox"])
def test_the_matrix_shows_invalid_answers(classes):
    text = run(f"evaluate pets.csv --prediction answer --classes {classes}").stdout
    assert re.search(
        r"true +cat +dog +fox +\(invalid\)\n─+\ncat +1 +0 +0 +1\ndog +0 +2 +0 +0\nfox +1 +0 +1 +0", text
    )
    assert re.search(r"^cat +2 +0\.500 .*0\.500 .*0\.500", text, re.MULTILINE)


def test_a_repeated_class_may_hold_a_comma(folder):
    (folder / "comma.csv").write_text('label,prediction\n"a,b","a,b"\nc,d\nd,d\n')
    assert as_json("evaluate comma.csv --classes a,b --classes c --classes d")["classes"] == ["a,b", "c", "d"]


def test_a_chosen_metric_is_shown_for_each_class():
    assert re.search(
        r"class +support +roc_auc\n", run("evaluate pets.csv --score 'a_*' --metric roc_auc").stdout
    )


def test_compare_takes_a_set_of_scores_for_each_model():
    result = as_json("compare pets.csv --score 'a_*' --score best=b_cat,b_dog,b_fox")
    assert result["baseline"] == "a"
    assert result["differences"]["best"]["accuracy"]["value"] == pytest.approx(2 / 6)


def test_requirements_on_one_class_and_on_each():
    line = "evaluate pets.csv --score 'a_*' --require"
    run(line, "recall[dog] >= 1", "--require", "recall['cat'] >= 0.5")
    checks = as_json(line, "recall[*] > 0.9", status=1)["checks"]
    assert {check["class"]: check["passed"] for check in checks} == {"cat": False, "dog": True, "fox": False}
    assert "no such class" in refusal(line, "recall[cow] > 0.5")
    assert "not among the metrics" in refusal(line, "mcc[cat] > 0.5")


def test_wrong_rows(folder):
    run("evaluate pets.csv --score 'a_*' --wrong-rows wrong.csv")
    assert (folder / "wrong.csv").read_text() == (
        "file,row,true,predicted,score,true_score\npets.csv,5,fox,cat,0.8,0.1\npets.csv,2,cat,dog,0.5,0.4\n"
    )
    run("evaluate pets.csv --score 'a_*' --prediction answer --wrong-rows wrong.csv")
    assert (folder / "wrong.csv").read_text().endswith("5,fox,cat,0.8,0.1\npets.csv,2,cat,no idea,,0.4\n")
    run("evaluate pets.csv --prediction answer --wrong-rows wrong.csv")
    assert (folder / "wrong.csv").read_text().endswith("2,cat,no idea\npets.csv,5,fox,cat\n")


def test_lists_of_labels(folder):
    (folder / "tags.jsonl").write_text(
        '{"label": ["a", "b"], "pred": ["a"]}\n{"label": ["b"], "pred": ["b"]}\n'
    )
    text = run("evaluate tags.jsonl").stdout
    assert "2 rows, 2 labels" in text
    assert re.search(r"^b +2 +1\.000 .*0\.500 .*0\.667", text, re.MULTILINE)


def test_twenty_thousand_classes_stay_readable_with_the_worst_first():
    truth = np.repeat(np.arange(20_000), 3)
    text = repr(ff.evaluate(truth, np.where(truth == 12_345, 7, truth), interval=None))
    assert len(text.splitlines()) < 70
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"─\n12345 +3 .*\n7 +3 +0\.500 ", text)
    assert re.search(r"Most confused\n.*\n─+\n12345 +7 +3", text)


def test_the_frame_has_each_class_and_average():
    frame = ff.evaluate("label", y_pred="answer", classes=["cat", "dog", "fox"], data="pets.csv").to_pandas()
    recall = frame[frame["metric"] == "recall"]
    assert recall.dropna(subset="class").set_index("class")["value"].to_dict() == {
        "cat": 0.5,
        "dog": 1,
        "fox": 0.5,
    }
    assert recall.dropna(subset="average").set_index("average")["value"]["micro"] == pytest.approx(4 / 6)
