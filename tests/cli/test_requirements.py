import decimal
import math
import random
from collections import Counter

import pytest
from command_line import as_json, refusal, run

import fourfold as ff
from fourfold.analysis.gates import Condition, parse


@pytest.mark.parametrize(
    ("condition", "status"),
    [
        ("recall >= 0.6", 0),
        ("recall > 0.6", 1),
        ("recall <= 60%", 0),
        ("recall < 0.6", 1),
        # Wilson's interval for 3 of 5 is 0.2307 to 0.8824.
        ("recall.low > 0.23", 0),
        ("recall.low > 0.24", 1),
        ("recall.high < 0.89", 0),
        ("recall.high < 0.88", 1),
    ],
)
def test_the_status_follows_the_condition(condition, status):
    assert as_json("evaluate small.csv --require", condition, status=status)["passed"] == (status == 0)


def test_a_failure_says_which_and_by_how_much():
    line = "evaluate small.csv --require recall>=0.8 --require precision>=0.7"
    done = run(line, status=1)
    assert done.stdout.endswith(
        "Failed 1 of 2 requirements\n"
        "- FAIL recall >= 0.8: 0.6000, which is 0.2000 below the limit\n"
        "- pass precision >= 0.7: 0.7500\n"
    )
    assert done.stderr.endswith("\nFAIL recall >= 0.8: 0.6000, which is 0.2000 below the limit\n")
    checks = as_json(line, status=1)["checks"]
    assert [check["margin"] for check in checks] == pytest.approx([-0.2, 0.05])


def test_a_near_miss_shows_the_digits_that_differ():
    (failure,) = ff.evaluate(ff.Confusion(tp=799_999, fp=0, fn=200_001, tn=1)).check("recall >= 0.8").failures
    assert failure == "FAIL recall >= 0.8: 0.799999, which is 0.000001 below the limit"


@pytest.mark.parametrize("condition", ["precision >= 0", "precision <= 1", "precision.low >= 0"])
def test_an_undefined_value_fails(condition):
    done = run("evaluate small.csv --threshold 0.95 --require", condition, status=1)
    assert "undefined, as there are no predicted positives" in done.stderr


def test_an_infinite_value_is_compared_like_any_other():
    result = ff.evaluate(ff.Confusion(tp=5, fp=0, fn=1, tn=5))
    assert result.check("positive_likelihood_ratio > 10")
    assert not result.check("positive_likelihood_ratio < 10")


def test_a_required_metric_is_measured_beside_the_others():
    usual = as_json("evaluate small.csv")["metrics"]
    assert "calibration_slope" not in usual
    found = as_json("evaluate small.csv --require 'calibration_slope > 0'")["metrics"]
    assert found.keys() == usual.keys() | {"calibration_slope"}
    assert list(as_json("evaluate small.csv --metric f1 --require 'mcc > 0'")["metrics"]) == ["f1", "mcc"]


def test_each_slice():
    run("evaluate small.csv --by site --require 'recall >= 0.5'")
    done = run("evaluate small.csv --by site --require-each-slice 'recall >= 0.5'", status=1)
    assert done.stderr.endswith("FAIL recall >= 0.5 in site=south: 0.3333, which is 0.1667 below the limit\n")
    assert "in all 2 cases" in run("evaluate small.csv --by site --require-each-slice 'recall > 0.3'").stdout


def test_a_comparison_is_checked_on_the_change_of_every_challenger():
    line = "compare small.csv --score score --score new"
    run(line, "--require", "accuracy > 0.29", "--require", "accuracy.p_value < 0.3")
    done = run(line, "--score", "same=score", "--require", "accuracy >= 0.1", status=1)
    assert done.stderr.endswith("for same minus score: 0.0000, which is 0.1000 below the limit\n")
    assert "for new" not in done.stderr


@pytest.mark.parametrize("comparison", [">=", "<="])
def test_a_change_that_equals_the_limit_on_paper_meets_it(comparison):
    # In floats, 1 - 0.7 is above 0.3 and 0.7 - 1 is below -0.3.
    run("compare small.csv --score score --score new --require", f"accuracy {comparison} 0.3")
    run("compare small.csv --score new --score score --require", f"accuracy {comparison} -0.3")
    run("compare small.csv --score score --score new --require", f"accuracy {comparison[0]} 0.3", status=1)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--require recall", "keep the quotes"),
        ("--require 'recal > 0.5'", "Did you mean recall?"),
        ("--require 'recall <= 80'", "write 80%"),
        ("--require 'fbeta > 0.5'", "--beta"),
        ("--require 'recall.p_value < 0.05'", "only a comparison"),
        ("--require 'recall.low > 0.5' --interval none", "needs intervals"),
        ("--require 'recall[1] > 0.5'", "Drop the brackets"),
        ("--require 'all > 0.5'", "not among the metrics"),
        ("--require-each-slice 'recall > 0.5'", "--by"),
    ],
)
def test_a_requirement_that_cannot_be_checked_is_bad_input(flags, expected):
    assert expected in refusal(f"evaluate small.csv {flags}")


def test_the_library_form():
    result = ff.evaluate("label", y_score="score", by="site", data="small.csv")
    assert result.check("recall >= 0.5").passed
    checks = result.check("f1 > 0.5", each_slice="recall >= 0.5")
    assert not checks
    assert len(checks.failures) == 1
    assert repr(checks).startswith("Failed 1 of 2 requirements")
    for conditions in [(), (0.5,), ("calibration_slope > 0",)]:
        with pytest.raises(ff.InputError):
            result.check(*conditions)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("recall>=.8", ("recall", None, "value", ">=", 0.8)),
        ("\troc_auc.LOW  >  -1e-2\n", ("roc_auc", None, "low", ">", -0.01)),
        ("fpr \u2264 7 %", ("fpr", None, "value", "<=", 0.07)),
        ("mcc\u00a0\uff1e \u22120.5", ("mcc", None, "value", ">", -0.5)),
        ("recall[>50K].low > 0", ("recall", ">50K", "low", ">", 0)),
        ("f1[ a[1].b ]<1", ("f1", "a[1].b", "value", "<", 1)),
        ("f1[\uff21] < 1", ("f1", "\uff21", "value", "<", 1)),
    ],
)
def test_spellings(text, expected):
    assert parse(text) == Condition(*expected)


@pytest.mark.parametrize(
    "text",
    [
        *("", " ", ">", "recall >", "> 0.8", "0.8 <= recall", "recall = 0.8", "recall == 1", "recall => 0.8"),
        *("0.1 < recall < 0.9", "recall > 0.8 and f1 > 0.8", "recall > precision", "recall > 0,8"),
        *("recall > nan", "recall > inf", "recall > 1e999", "recall > 1_0", "recall > 0x1", "recall > 1/2"),
        *(
            "recall > \u0660.\u0668",
            "recall > 0\u00b2",
            "recall > \u2460",
            "recall.__class__ > 0",
            "recall[] > 0",
        ),
        *("recall > 0.8]", "recall. > 0", "__import__('os').getcwd() > 0", "recall > " + "9" * 5000),
    ],
)
def test_refusals(text):
    with pytest.raises(ff.InputError, match="Cannot read the requirement"):
        parse(text)


def test_a_percentage_is_exact_whatever_the_decimal_context():
    with decimal.localcontext(prec=2):
        assert parse("recall > 87.5%").limit == 0.875
    assert parse("recall > 0.57e2%").limit == 0.57


def test_a_class_named_star_does_not_hide_the_others():
    result = ff.evaluate(["*", "+", "-"], ["*", "-", "-"])
    assert not result.check("recall[*] > 0.5")
    assert result.check("recall['*'] > 0.5")


def test_random_text_is_refused_or_means_what_it_prints():
    pieces = [
        "recall",
        "f1",
        "_",
        ".low",
        ".",
        "[",
        "]",
        "*",
        "cat",
        ">",
        ">=",
        "<",
        "=",
        "!",
        " ",
        "\n",
        "\0",
        "%",
    ]
    pieces += [
        "0",
        "0.8",
        "1e",
        "-",
        "+",
        "999",
        "e-400",
        "'",
        "\u732b",
        "\u2265",
        "\uff3d",
        "\u00b2",
        "\ud800",
    ]
    result = ff.evaluate(ff.Confusion(tp=3, fp=1, fn=2, tn=4))
    generator, outcomes = random.Random(0), Counter()
    for _ in range(6000):
        parts = generator.choice(
            [["recall", ">", "0.8"], ["f1", "[", "cat", "]", ".low", "<=", "80", "%"]]
        ).copy()
        for _ in range(generator.randint(1, 3)):
            at = generator.randint(0, len(parts))
            parts[at : at + generator.randint(0, 1)] = [generator.choice(pieces)]
        try:
            condition = parse("".join(parts))
            assert math.isfinite(condition.limit)
            assert parse(str(condition)) == condition
            outcomes[result.check("".join(parts)).passed] += 1
        except ff.InputError:
            outcomes["refused"] += 1
    assert min(outcomes[key] for key in (True, False, "refused")) >= 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "recall_at_specificity(.90).low > 0.3",
            Condition("recall_at_specificity(0.9)", None, "low", ">", 0.3),
        ),
        ("fbeta(2.0)[cat (1)] >= 50%", Condition("fbeta(2)", "cat (1)", "value", ">=", 0.5)),
        ("grouped_auc (equal) > 0.5", Condition("grouped_auc(equal)", None, "value", ">", 0.5)),
    ],
)
def test_a_metric_may_carry_its_parameter(text, expected):
    assert parse(text) == expected == parse(str(expected))


LEFT_OUT = {
    "unanswered": ("1,9,1", "--abstain 9"),
    "ignored": ("-100,1,1", "--ignore -100"),
    "dropped": ("1,,1", "--missing drop"),
    "weightless": ("1,1,0", "--weight w"),
    "of no cases": ("1,1,0", "--count w"),
}


@pytest.mark.parametrize(("cells", "flags"), LEFT_OUT.values(), ids=LEFT_OUT)
def test_a_slice_with_no_row_left_fails(folder, cells, flags):
    kept = "".join(f"{lang},{y},{y},1,{y}\n" for lang in ("de", "en") for y in (0, 1) * 5)
    (folder / "a.csv").write_text("lang,label,prediction,w,new\n" + kept + f"zh,{cells},1\n" * 4)
    given = f"a.csv --by lang {flags} --label label --prediction prediction"
    for line in (
        f"evaluate {given} --require-each-slice 'accuracy > 0.5'",
        f"evaluate {given} --require-each-gap 'accuracy > -0.5'",
        f"compare {given} --prediction new --require-each-slice 'accuracy >= 0'",
    ):
        report = as_json(line, status=1)
        assert [check["slice"] for check in report["checks"] if not check["passed"]] == [{"lang": "zh"}]
        assert "With no row left, these slices are not listed: lang=zh." in report["notes"]
        assert "Failed 1 of 1 requirement" in run(line, status=1).stdout


def test_emptied_bins_and_crossed_slices_fail():
    truth, length, site = [0, 1] * 4, [1, 2, 3, 4, 5, 6, 7, 8], list("abababbb")
    result = ff.evaluate(truth, [*truth[:4], 9, 9, 9, 9], abstain=9, by={"length": ff.bins(length, 2)})
    (failure,) = result.check(each_slice="accuracy > 0.5").failures
    assert "in length >= 5: undefined" in failure
    by = {"length": ff.bins(length, 2), "site": site}
    result = ff.evaluate(truth, truth, weights=[1, 1, 1, 1, 0, 1, 1, 1], by=by)
    (failure,) = result.check(each_slice="accuracy > 0.5").failures
    assert "site=a: undefined" in failure
    assert ff.evaluate(truth, truth, weights=[1, 1, 1, 1, 0, 1, 1, 1], by_each=by).check(
        each_slice="accuracy > 0.5"
    )


def test_padding_and_blank_rows_make_no_slice():
    truth = [0, 1, 2, -100, -100]
    for by in (truth, ["a", "a", "b", None, None]):
        assert ff.evaluate(truth, [0, 1, 2, 0, 0], ignore=-100, by=by).check(each_slice="accuracy > 0.5")
