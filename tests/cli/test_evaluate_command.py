import csv
import inspect
import io
import re
import shlex

import pytest
from command_line import SMALL, as_json, refusal, run

import fourfold as ff
from fourfold.cli import app
from fourfold.errors import on_command_line, option


def test_usual_names_need_no_flags_and_the_choice_goes_to_stderr():
    done = run("evaluate small.csv")
    assert done.stderr == "Going by the column names: --label label --score score\n"
    assert re.search(r"truly positive +3 TP +2 FN\ntruly negative +1 FP +4 TN", done.stdout)
    assert re.search(r"^roc_auc +0\.7600 ", done.stdout, re.MULTILINE)


def test_named_columns_are_not_added_to_and_leave_stderr_empty():
    done = run("evaluate small.csv --label label --score new")
    assert done.stderr == ""
    assert re.search(r"^accuracy +1\.0000 ", done.stdout, re.MULTILINE)


def test_standard_input_serves_both_the_guess_and_the_evaluation():
    assert as_json("evaluate -", stdin=SMALL)["confusion"] == {"tp": 3, "fp": 1, "fn": 2, "tn": 4}


@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_unusual_names_get_the_columns_and_a_command_that_works(folder, command):
    (folder / "my data.csv").write_text(SMALL.replace("label,score,new", "is fraud,old,new"))
    message = refusal(command, "my data.csv")
    assert "'id', 'is fraud', 'old', 'new' and 'site'" in message
    line = message.splitlines()[-1].replace("COLUMN", "{}")
    suggestion = shlex.split(line.format("'is fraud'", "old", "new"))
    assert suggestion[:7] == ["fourfold", command, "my data.csv", "--label", "is fraud", "--score", "old"]
    assert as_json("", *suggestion[1:])["rows"] == 10


def test_json_is_what_the_library_gives():
    expected = ff.evaluate(
        "label",
        y_score="score",
        data="small.csv",
        threshold=0.3,
        weights="new",
        cluster="id",
        by=["site"],
        beta=2,
        max_fpr=0.5,
        prevalence=0.01,
        level=0.9,
        interval="bootstrap",
        replicates=20,
        seed=7,
    )
    line = (
        "evaluate small.csv --threshold 0.3 --weight new --cluster id --by site --beta 2 --max-fpr 0.5 "
        "--prevalence 0.01 --level 0.9 --interval bootstrap --replicates 20 --seed 7"
    )
    assert as_json(line) == expected.to_dict()


@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_every_option_of_the_library_has_the_flag_that_messages_name(command):
    flags = {name for parameter in app.commands[command].params for name in parameter.opts}
    token = on_command_line.set(True)
    try:
        spelled = {option(name) for name in inspect.signature(ff.evaluate).parameters if name != "data"}
    finally:
        on_command_line.reset(token)
    assert spelled - flags == set()


def test_metrics_come_repeated_or_as_a_list_and_intervals_can_be_left_out():
    found = as_json("evaluate small.csv --metric 'recall, f1' --metric roc_auc --interval none")["metrics"]
    assert {name: each["value"] for name, each in found.items()} == pytest.approx(
        {"recall": 3 / 5, "f1": 6 / 9, "roc_auc": 19 / 25}
    )
    assert found["recall"]["low"] is None
    assert "interval" not in run("evaluate small.csv --interval none").stdout


def test_default_keeps_the_usual_metrics_beside_a_named_one():
    usual = as_json("evaluate small.csv")["main_metrics"]
    assert as_json("evaluate small.csv --metric default,kappa")["main_metrics"] != usual
    assert set(as_json("evaluate small.csv --metric default,kappa")["main_metrics"]) == {*usual, "kappa"}


def test_join_counts_case_and_dropping(folder):
    (folder / "truth.csv").write_text("id,label,n\n1,cat,5\n2,dog,3\n3,dog,2\n4,cat,1\n", "utf-8")
    (folder / "answers.jsonl").write_text(
        '{"id": 2, "prediction": "DOG"}\n{"id": 1, "prediction": "cat"}\n{"id": 3, "prediction": "Cat"}\n'
    )
    line = "evaluate truth.csv --join answers.jsonl --on id --positive cat --count n"
    assert "--missing drop" in refusal(line)
    assert "--fold-case" in refusal(line + " --missing drop")
    assert as_json(line + " --missing drop --fold-case")["confusion"] == {"tp": 5, "fp": 2, "fn": 0, "tn": 3}


def test_another_encoding(folder):
    (folder / "gbk.csv").write_text("标签,预测\n猫,猫\n狗,猫\n狗,狗\n", "gbk")
    assert "--encoding" in refusal("evaluate gbk.csv --positive 猫")
    assert as_json("evaluate gbk.csv --positive 猫 --encoding gbk")["positive"] == "猫"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--score scoer", "Did you mean 'score'? Its columns are 'id', 'label', 'score', 'new' and 'site'"),
        ("--label site", "--positive"),
        ("--score 'p_*'", "No column of small.csv matches 'p_*'"),
        ("--score score --score SCORE", "'score' is named twice"),
        ("--score score --score new", "use fourfold compare"),
        ("--metric auc", "Did you mean roc_auc?"),
        ("--metric recall,", "empty entry"),
        ("--level 95", "--level"),
        ("--threshold nan", "--threshold"),
        ("--threshold high", "--threshold"),
        ("--weight new --weight score", "more than once"),
        ("--format yaml", "'table', 'json', 'markdown', 'csv'"),
        ("--on id", "--join"),
        ("other.csv", "There is no file 'other.csv'"),
        ("--lable label", "--label"),
    ],
)
def test_bad_input_names_the_cause(flags, expected):
    assert expected in refusal(f"evaluate small.csv {flags}")


def test_messages_name_flags_only_while_a_command_runs():
    refusal("evaluate small.csv --label site")
    assert option("positive") == "positive="


def test_a_printed_threshold_gives_the_same_table(folder):
    (folder / "close.csv").write_text("label,score\n1,0.30000000000000004\n0,0.3\n")
    (printed,) = re.findall(
        r"score >= (\S+)", run("evaluate close.csv --threshold 0.30000000000000004").stdout
    )
    assert as_json("evaluate close.csv --threshold", printed)["confusion"] == {
        "tp": 1,
        "fp": 0,
        "fn": 0,
        "tn": 1,
    }


def test_rare_positives_never_round_to_perfect(folder):
    (folder / "rare.csv").write_text("label,prediction,n\n1,0,100\n0,0,9999900\n")
    text = run("evaluate rare.csv --count n").stdout
    assert re.search(r"^accuracy +0\.99999 ", text, re.MULTILINE)
    assert re.search(r"^precision +undefined", text, re.MULTILINE)
    assert "no better than always answering" in text
    assert as_json("evaluate rare.csv --count n")["metrics"]["precision"]["value"] is None


def test_csv_is_only_the_table_and_its_notes_go_to_stderr():
    done = run("evaluate small.csv --by site --metric recall --format csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["by_site"], float(row["value"])) for row in rows] == [
        ("", 0.6),
        ("north", 1),
        ("south", 1 / 3),
    ]
    assert "Note: With only 5 positives" in done.stderr


@pytest.mark.parametrize("form", ["table", "json", "markdown", "csv"])
def test_control_codes_in_a_file_never_reach_the_terminal(folder, form):
    (folder / "odd.csv").write_text(
        SMALL.replace("north", "\x1b[2Jn\x9b1m\x07").replace("site", "\x1b[1ms"), "utf-8"
    )
    done = run(
        "evaluate odd.csv --require-each-slice 'recall > 0.99' --format", form, "--by", "\x1b[1ms", status=1
    )
    assert "[2Jn" in done.stdout
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", done.output)


def test_queries(folder):
    text = run("evaluate small.csv --query site -k 2").stdout
    assert "10 rows in 2 queries, k = 2" in text
    # The first two of north are both relevant, and so are those of south.
    assert re.search(r"^precision_at_k +1\.0000 ", text, re.MULTILINE)
