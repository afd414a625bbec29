"""The help of every command, and the flags that commands share."""

import inspect
import re
import shlex

import pytest
from command_line import EXAMPLES, as_json, refusal, run

import fourfold as ff
from fourfold.cli import app

CANCER = shlex.quote(str(EXAMPLES / "breast_cancer.csv"))
FLAG_OF = {"y_true": "label", "y_pred": "prediction", "y_score": "score"}
FLAG_OF |= {"weights": "weight", "counts": "count", "metrics": "metric", "data": "files"}


def test_the_commands_come_in_the_order_of_their_questions_with_whole_summaries():
    listed = dict(re.findall(r"^  ([a-z-]+)  +(.*)", run("--help").stdout.partition("Commands:")[2], re.M))
    assert list(listed)[:5] == ["evaluate", "compare", "leaderboard", "threshold", "find-slices"]
    assert listed == {name: command.help.splitlines()[0] for name, command in app.commands.items()}


@pytest.mark.parametrize("name", app.commands)
def test_the_help_lists_each_flag_once_within_the_width_of_a_terminal(name):
    text = run(f"{name} --help").stdout.partition("Examples:")[0]
    listed = re.split(r"^\w[^:\n]*:$", text, maxsplit=1, flags=re.M)[1]
    flags = [each.opts[-1] for each in app.commands[name].params if each.opts[0].startswith("-")]
    assert len(re.findall(r"^  -", listed, re.M)) == len(flags) + 1  # with --help
    assert max(map(len, text.splitlines())) <= 80


def test_the_common_flags_come_first():
    first = run("evaluate --help").stdout.partition("Most used:")[2].partition("\n\n")[0]
    assert re.findall(r"^  --([a-z-]+)", first, re.M) == [
        *(
            "label",
            "score",
            "prediction",
            "positive",
            "threshold",
            "metric",
            "by",
            "cluster",
            "format",
            "html",
        )
    ]


@pytest.mark.parametrize("function", [ff.leaderboard, ff.find_slices, ff.plan])
def test_each_option_has_a_flag_of_its_name(function):
    command = app.commands[function.__name__.replace("_", "-")]
    flags = {each.name for each in command.params} | {each.opts[0][2:] for each in command.params}
    assert {FLAG_OF.get(name, name) for name in inspect.signature(function).parameters} <= flags


@pytest.mark.parametrize(
    ("command", "kind"), [("leaderboard", "leaderboard"), ("find-slices", "found_slices")]
)
def test_results_of_other_questions_open_and_are_delivered_alike(command, kind):
    typed = f"{command} {CANCER} --label malignant --score simple --score full"
    found = as_json(typed)
    assert (found["kind"], found["problem"], found["rows"]) == (kind, "binary", 569)
    assert "--style paper is for" in refusal(f"{typed} --style paper")


def test_a_list_of_two_scores_is_two_models_in_a_pilot_as_in_a_comparison():
    typed = f"plan roc_auc --difference 0.02 --pilot {CANCER} --label malignant"
    assert as_json(f"{typed} --score simple,full") == as_json(f"{typed} --score simple --score full")
