"""A setting is obeyed or refused, and the report says which were used."""

import pandas as pd
import pytest
from command_line import as_json, refusal, run

import fourfold as ff


@pytest.mark.parametrize("command", ["evaluate small.csv", "compare small.csv --score score,new"])
@pytest.mark.parametrize("setting", ["--seed 0", "--replicates 1000"])
def test_bootstrap_settings_need_the_bootstrap(command, setting):
    assert "Add --interval bootstrap" in refusal(f"{command} {setting}")


def test_a_prevalence_adds_its_metrics_to_those_named():
    line = "evaluate small.csv --metric recall --prevalence 0.1"
    metrics = as_json(line)["metrics"]
    assert list(metrics) == ["recall", "ppv_at_prevalence", "npv_at_prevalence"]
    assert metrics["ppv_at_prevalence"]["value"] == pytest.approx(0.1 * 0.6 / (0.1 * 0.6 + 0.9 * 0.2))
    assert "The assumed prevalence is 0.1." in run(line).stdout
    only_one = "evaluate small.csv --metric ppv_at_prevalence --prevalence 0.1"
    assert list(as_json(only_one)["metrics"]) == ["ppv_at_prevalence"]


def test_the_record_has_the_settings_for_reading():
    options = as_json("evaluate small.csv --fold-case --encoding latin-1")["options"]
    assert (options["fold_case"], options["encoding"]) == (True, "latin-1")


def test_a_report_on_values_in_memory_names_weights_and_clusters():
    rows = pd.read_csv("small.csv")
    result = ff.evaluate(rows["label"], y_score=rows["score"], weights=[1, 2] * 5, cluster=rows["site"])
    assert result.to_dict()["input"] == {"weights": "an array", "cluster": "site"}
    assert "Weighted by an array, clustered by site" in str(result)
    assert "clustered by site" in result.to_html()


def test_the_reason_for_an_undefined_value_is_data():
    result = as_json("evaluate small.csv --threshold 2 --metric precision,recall")
    assert result["undefined"] == {"precision": "there are no predicted positives"}


def test_an_undefined_difference_has_the_reason_of_either_model():
    line = "compare small.csv --score score,new --threshold new=2 --by site --metric precision"
    text = " ".join(run(f"{line} --require 'precision > 0'", status=1).stdout.split())
    reason = "there are no predicted positives"
    assert f"for new minus score: undefined, as {reason}" in text
    assert f"Undefined in north; south: {reason}" in text


def test_another_name_for_a_metric_gets_a_hint():
    with pytest.raises(KeyError, match="Did you mean recall"):
        ff.evaluate([0, 1], [0, 1])["sensitivity"]


@pytest.mark.parametrize("command", ["evaluate", "find-slices"])
def test_one_model_takes_one_threshold(command):
    assert "takes one value" in refusal(f"{command} small.csv --threshold 0.2 --threshold 0.3")
