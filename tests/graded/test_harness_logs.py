"""Logs that lm-eval and Inspect wrote with their mock models, against the figures that they printed."""

import gzip
import json
import re
import shutil
from pathlib import Path

import pytest
from command_line import as_json, refusal, run

import fourfold as ff

LOGS = Path(__file__).parent / "logs"
PRINTED = json.loads((LOGS / "printed.json").read_text())
SUMS = "lm-eval/*/samples_sums_2*.jsonl"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(LOGS, tmp_path / "logs"))


def samples(model, task="sums"):
    return next(Path(f"lm-eval/lab__{model}").glob(f"samples_{task}_2*"))


def value(line, metric="mean"):
    return as_json(f"evaluate {line}")["metrics"][metric]["value"]


def rewritten(name, change, to):
    log = json.loads(Path(name).read_text())
    change(log)
    Path(to).write_text(json.dumps(log))
    return to


@pytest.mark.parametrize("log", ["small.eval", "large.eval", "broken.eval"])
def test_an_archive_needs_no_flag(log):
    assert value(log) == pytest.approx(PRINTED[log]["includes,None"])
    assert ff.evaluate(data=log)["mean"].value == value(log)
    assert as_json("evaluate -", stdin=Path(log).read_bytes())["metrics"]["mean"]["value"] == value(log)


def test_several_scorers_are_listed():
    assert "'includes', 'rubric.tone' and 'rubric.short'" in refusal("evaluate scorers.json")
    for name in ("includes", "rubric.tone", "rubric.short"):
        expected = PRINTED["scorers.json"][f"{name.removeprefix('rubric.')},None"]
        assert value(f"scorers.json --outcome {name}") == pytest.approx(expected)


def test_errored_samples_are_counted_and_named():
    result = ff.evaluate(data="broken.eval")
    assert (
        "Left out: 3 of 12 attempts by mockllm/broken that errored or got no score, at 2 questions (2 and 5)."
        in result.notes
    )
    assert (result.rows, ff.evaluate(data="broken.eval", missing="invalid").rows) == (5, 6)
    assert "mockllm/broken has no outcome for 1 question (2)" in refusal("compare small.eval broken.eval")
    assert as_json("compare small.eval broken.eval --missing drop")["rows"] == 5


def test_a_sample_may_error_and_be_scored_or_be_unscored():
    def change(log):
        log["samples"][0]["error"] = {"message": "Too long."}
        log["samples"][1]["scores"]["includes"]["value"] = float("nan")

    result = ff.evaluate(outcome="includes", data=rewritten("scorers.json", change, "odd.json"))
    assert result.rows == 5
    assert "In odd.json, 1 attempt errored and still got a score, at 1." in result.notes


def test_a_run_that_stopped_is_refused_unless_its_samples_are_meant():
    assert "status 'error'" in refusal("evaluate stopped.eval")
    assert as_json("evaluate stopped.eval --missing drop")["rows"] == 2


def test_the_reducer_of_epochs_chooses_the_metric():
    printed = PRINTED["best.eval"]
    assert value("best.eval", "pass_at_k(2)") == pytest.approx(printed["includes,pass_at_2"])
    assert value("best.eval --metric 'pass_at_k(3)'", "pass_at_k(3)") == printed["includes,max"]
    config = {"epochs": 2, "epochs_reducer": ["mode"]}
    log = rewritten("scorers.json", lambda log: log["eval"]["config"].update(config), "mode.json")
    assert "epochs by mode" in refusal(f"evaluate {log} --outcome includes")
    assert value(f"{log} --outcome includes --metric mean") == PRINTED["scorers.json"]["includes,None"]


def test_models_take_their_names_from_the_logs():
    found = as_json("compare small.eval large.eval --by metadata.even")
    gain = PRINTED["large.eval"]["includes,None"] - PRINTED["small.eval"]["includes,None"]
    assert found["differences"]["mockllm/large"]["mean"]["value"] == pytest.approx(gain)
    assert [each["rows"] for each in found["slices"]] == [3, 3]
    assert [*ff.compare(data=["small.eval", "large.eval"]).models] == ["mockllm/small", "mockllm/large"]
    assert [*ff.compare(data={"old": "small.eval", "new": "large.eval"}).models] == ["old", "new"]
    assert "Give them to compare" in refusal("evaluate small.eval large.eval")


def test_two_runs_of_one_model_are_not_pooled_unasked():
    assert [*as_json("compare small.eval best.eval")["models"]] == ["small", "best"]
    assert "--query id" in refusal("evaluate small.eval best.eval")
    assert (
        "Each question counts once. Attempts at each: 6."
        in run("evaluate small.eval best.eval --query id").stdout
    )


@pytest.mark.parametrize("metric", ["acc", "acc_norm"])
def test_a_leaderboard_of_samples_files(metric):
    found = as_json(f"leaderboard {SUMS} --outcome {metric}")["models"]
    assert {name: own["metrics"]["mean"]["value"] for name, own in found.items()} == pytest.approx(
        {name: PRINTED[name]["sums"][f"{metric},none"] for name in ("lab/a", "lab/b", "lab/c")}
    )


def test_without_its_results_file_a_model_has_its_folders_name():
    for results in Path("lm-eval").glob("*/results_*"):
        assert "--log_samples" in refusal(f"evaluate {results}")
        results.unlink()
    assert ff.leaderboard(outcome="acc", data=SUMS).best == "lab__c"


def test_a_renamed_compressed_or_lone_sample():
    Path("b.jsonl.gz").write_bytes(gzip.compress(samples("b").read_bytes()))
    shutil.copy(samples("c"), "c.jsonl")
    assert as_json("leaderboard b.jsonl.gz c.jsonl --outcome acc")["best"] == "c"
    Path("one.jsonl").write_text(first := samples("c").read_text().splitlines()[0])
    assert value("one.jsonl --outcome acc") == json.loads(first)["acc"]


def test_metrics_filters_and_tasks_are_never_pooled_unasked():
    assert "'acc' and 'acc_norm'" in refusal(f"evaluate {samples('a')}")
    written = samples("a", "sums_written")
    assert "'vowel' and 'whole'" in refusal(f"evaluate {written}")
    for name in ("vowel", "whole"):
        expected = PRINTED["lab/a"]["sums_written"][f"exact_match,{name}"]
        assert value(f"{written} --where \"filter = '{name}'\"") == expected
    line = "leaderboard lm-eval/*/samples_* --outcome acc"
    advice = re.search(r'--where ".*?"', refusal(line))[0]
    assert as_json(f"{line} {advice}")["best"] == "lab/c"


def test_the_questions_of_two_tasks_stay_apart():
    shutil.copy(samples("c"), str(samples("b")).replace("sums", "more"))
    line, (b, c) = (
        "lm-eval/lab__b/samples_* --outcome acc",
        (PRINTED[f"lab/{m}"]["sums"]["acc,none"] for m in "bc"),
    )
    assert "'more' and 'sums'" in refusal(f"evaluate {line}")
    assert "'more' and 'sums'" in refusal(f"evaluate {line} --query doc_id")
    assert value(f"{line} --query question") == pytest.approx((b + c) / 2)
    slices = as_json(f"evaluate {line} --by task")["slices"]
    assert [each["metrics"]["mean"]["value"] for each in slices] == pytest.approx([c, b])


def test_one_id_for_two_documents_is_refused():
    samples("b").write_text(samples("b").read_text().replace('"doc_hash": "', '"doc_hash": "0', 1))
    assert "'doc_hash' differs" in refusal(f"leaderboard {SUMS} --outcome acc")


@pytest.mark.parametrize(
    "line",
    [
        f"leaderboard {SUMS} --on doc_id --label target --prediction acc",
        f"leaderboard {SUMS} --on doc_id --label target --score acc",
        "evaluate lm-eval/lab__c/samples_* --prediction acc",
        "evaluate small.eval --prediction includes",
    ],
)
def test_a_score_is_no_prediction(line):
    command = refusal(line).partition("Run:\n  fourfold ")[2]
    found = as_json(command)
    assert found.get("best", "lab/c") == "lab/c"
    assert "outcome" in (found["kind"], found.get("problem"))


def test_the_search_reads_only_what_describes_a_question():
    found = as_json(f"find-slices {samples('c')} --outcome acc")
    assert "doc.even" in found["features"]
    assert not {"acc_norm", "resps", "doc_hash"} & {*found["features"]}


def test_damaged_logs():
    whole = Path("small.eval").read_bytes()
    at = whole.index(b"header.json") + 60
    for name, content in {
        "cut.eval": whole[:9000],
        "bent.eval": whole[:at] + bytes(40) + whole[at + 40 :],
    }.items():
        Path(name).write_bytes(content)
        assert "not a whole log" in refusal(f"evaluate {name}")
    for change, message in [
        (lambda log: log.pop("samples"), "has no samples"),
        (lambda log: log.update(samples=[1]), "not a log as Inspect writes them"),
        (lambda log: [each.pop("scores") for each in log["samples"]], "inspect score"),
        (lambda log: log["samples"][0]["scores"]["includes"].update(value=[0, 1]), "[0,1]"),
    ]:
        assert message in refusal(
            f"evaluate {rewritten('scorers.json', change, 'odd.json')} --outcome includes"
        )
