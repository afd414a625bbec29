"""The command to try when columns are not named. It names a column only on evidence, and else leaves a blank."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from fourfold.cli.parsing import Command
from fourfold.errors import InputError, flag_of, joined, listed, option, shown
from fourfold.reading.signs import auc_of, is_like_confidence
from fourfold.sources.labels import as_boolean, as_number
from fourfold.sources.number_text import MISSING_WORDS
from fourfold.sources.table import Table, named_as
from fourfold.wording.notes import likely_positive

BLANK = "COLUMN"
_OF_MODELS = ("compare", "leaderboard")
MOST_INSPECTED = 30
# Probabilities with a lower ROC AUC are not shown to be scores of the positive class.
LEAST_AUC = 0.6

# What the words in a column's name say that it holds
_TRUE = re.compile(r"true|(ground)?truth|gt|gold|actual|obs(erved)?|target|expected|ref(erence)?|outcome")
_LABEL = re.compile(r"labels?|y|class")
_PREDICTED = re.compile(r"pred\w*|pre|y?hat|ypred|output|estimated?|guess|model")
_SCORE = re.compile(r"scores?|prob\w*|logits?")
_NO_SCORE = re.compile(r"conf|confidence|weights?|loss|error|entropy|distance|rank|0|neg|negative")
# Whether the answer was right. Where a model says yes to all, that agrees with the truth.
_VERDICT = re.compile(r"(in)?correct(ness)?|right|wrong|match(ed|es)?|hit|miss|errors?|acc|accura\w+|em")


class _Look:
    """A column's first rows."""

    def __init__(self, table: Table, name: str) -> None:
        self.name, cells = name, list[str]()
        with suppress(InputError):
            cells = [(text or "").strip() for (text,) in table.look([name], "first")]
        numbers = {text: as_number(text.rstrip("% ")) for text in {*cells}}
        self.texts = np.array(
            [text if numbers[text] is None else str(numbers[text]) for text in cells], object
        )
        self.numbers = np.array([numbers[text] for text in cells], float) / (
            100 if "%" in "".join(numbers) else 1
        )
        self.has_fractions = float in map(type, numbers.values())
        found = sorted(text for text in {*self.texts} if text.lower() not in MISSING_WORDS)
        self.classes = found if 2 <= len(found) <= max(len(cells) // 2, 2) and not self.has_fractions else []

    def says(self, words: re.Pattern[str]) -> bool:
        return any(map(words.fullmatch, map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", self.name))))

    def scores(self, truth: _Look, positive: object) -> bool:
        """Whether it puts that one of two classes on top or, with none given, either."""
        is_named = self.says(_SCORE) or self.says(_PREDICTED)
        if not self.has_fractions or self.says(_NO_SCORE) or len(truth.classes) != 2:
            return False
        known = ~np.isnan(self.numbers) & np.isin(truth.texts, truth.classes)
        if not (known.any() and (is_named or (abs(self.numbers[known] - 0.5) <= 0.5).all())):
            return False
        auc = auc_of(truth.texts[known] == (positive or truth.classes[0]), self.numbers[known])
        return (auc if positive else max(auc, 1 - auc)) >= (0.5 if is_named else LEAST_AUC)

    def predicts(self, truth: _Look) -> bool:
        """It shares classes that are words, is named so, or agrees with the truth far more than by chance."""
        shared = {*self.texts} & {*truth.classes}
        if (
            self.name == truth.name
            or not shared
            or self.has_fractions
            or self.says(_TRUE)
            or self.says(_VERDICT)
        ):
            return False
        if self.says(_PREDICTED) or any(as_number(each) is as_boolean(each) is None for each in shared):
            return True
        chance = sum(
            (self.texts == each).mean() * (truth.texts == each).mean() for each in sorted(shared)[:100]
        )
        return bool((self.texts == truth.texts).mean() >= chance + (1 - chance) / 3)


def unknown_columns(table: Table, call: Command, found: dict[str, list[str]]) -> InputError:
    """`found` has the columns of the truth and the answers that are known."""
    if table.trec and "join" not in call.typed:
        kind, other = ("a TREC run", "QRELS") if table.trec == "run" else ("TREC judgements", "RUN")
        return InputError(f"{table.name} is {kind}. Name the other file too, with --join {other}.")
    lacks_answers = not (found["y_pred"] or found["y_score"])
    wanted = ["the true labels (--label)"] * (not found["y_true"])
    or_labels = "" if "y_pred" in call.without else " or predicted labels (--prediction)"
    wanted += [f"the scores (--score){or_labels}"] * lacks_answers
    positive, hint = getattr(call, "positive", None), ""
    values, models = _example(table, found, positive, call.name), named_as("model", table.columns)[:1]
    lacks_models = lacks_answers and len({*values["y_score"], *values["y_pred"]} - {BLANK}) < 2
    if call.name in _OF_MODELS and lacks_models and "on" not in call.typed and (models or call.paths()[1:]):
        each, on = f"value of {shown(models[0])}" if models else "file", named_as("id", table.columns)[:1]
        hint = f" If each {each} is a model, also name the ID that matches their rows (--on)."
        hint += "" if on else " If there is none, and the cases come in the same order, give --on row_number."
        values = _example(table, found, positive, "evaluate") | {"model": models, "on": on or [BLANK]}
    if "score_type" in call.typed:
        values.pop("score_type", None)
    blanks = [name for name in (BLANK, "LABEL") if any(name in names for names in values.values())]
    return InputError(
        f"Say which column holds {', and which '.join(wanted)}.{hint}\nThe columns are {listed(table.columns, 40)}.\n"
        f"{f'Fill in {joined(blanks)}' if blanks else 'For example'}:\n  {_command_line(call, values)}"
    )


def _command_line(call: Command, values: dict[str, list[str]]) -> str:
    """With the other flags that were typed. Without them, the command would measure something else."""
    arguments, flags = list[str](), [option(role, names) for role, names in values.items() if names]
    for name, typed in call.typed.items():
        if call.flags[name].heading is None:
            arguments += map(shlex.quote, typed)
        elif name not in ("y_true", "y_pred", "y_score"):
            flag = (*call.flags[name].names, flag_of(name))[0]
            flags += [flag] if typed is True else [f"{flag} {shlex.quote(str(value))}" for value in typed]
    return " ".join(["fourfold", call.name, *arguments, *flags])


def _example(
    table: Table, found: dict[str, list[str]], positive: str | None, command: str
) -> dict[str, list[str]]:
    """The values of options, where those in `found` are kept. They are only ever shown, never acted on."""
    unused = [c for c in table.columns if not any(c in names for names in found.values())]
    given = [*found["y_pred"], *found["y_score"]]
    looks = [_Look(table, name) for name in (*found["y_true"][:1], *given, *unused)[:MOST_INSPECTED]]
    looks = [look for look in looks if len(look.texts) == max(len(each.texts) for each in looks)]
    truth = (
        _Look(table, found["y_true"][0]) if found["y_true"] else _truth(looks, len(unused) <= MOST_INSPECTED)
    )
    words = found | {"y_true": found["y_true"] or [truth.name if truth else BLANK]}
    classes = truth.classes if truth else []
    label = positive or likely_positive(classes)
    if not given:
        words |= _answers(looks, truth, label if label in classes else None, command)
    # A text pipeline writes its answer, and as the score its confidence in that answer.
    scores = [look.numbers for look in looks if [look.name] == words["y_score"] and look.has_fractions]
    answers = [look for look in looks if truth and look.classes and look.predicts(truth)]
    is_pair = command == "evaluate" and len(classes) == 2 and len(scores) == len(answers) == 1
    if is_pair and not words["y_pred"] and is_like_confidence(scores[0], answers[0].texts == classes[0]):
        words |= {"y_pred": [answers[0].name], "score_type": ["confidence"]}
    is_binary = len(classes) == 2 and not any({*"*,"} & {*name} for name in words["y_score"])
    is_implied = {*classes} <= {"0", "1", "-1"} or None not in map(as_boolean, classes)
    if is_binary and positive is None and not is_implied:
        words["positive"] = [str(label or "LABEL")]
    return words


def _truth(looks: list[_Look], saw_all: bool) -> _Look | None:
    """The one column of classes that its name, or else the other columns, single out."""
    left = [look for look in looks if look.classes and not look.says(_PREDICTED)]
    signs: list[Callable[[_Look], bool]] = [
        lambda look: look.says(_TRUE),
        lambda look: look.says(_LABEL),
        lambda look: any(each.says(_PREDICTED) and each.predicts(look) for each in looks),
        lambda look: bool(_class_columns(looks, look.classes)),
        lambda look: saw_all and any(each.scores(look, None) for each in looks),
        lambda look: (
            saw_all and any(each.scores(look, None) for each in looks) and bool(likely_positive(look.classes))
        ),
        lambda look: saw_all and len(look.classes) == 2 and len(left) == 1,
    ]
    for sign in signs:
        if len(shown := [*filter(sign, left)]) == 1:
            return shown[0]
        left = shown or left
    return None


def _class_columns(looks: list[_Look], classes: Sequence[str]) -> list[str]:
    """Each set of scores that has a column named after every class, as a pattern if one fits it alone."""
    sets: dict[str, list[str]] = defaultdict(list)
    for name in (look.name for look in looks if look.has_fractions):
        if ends := [each for each in classes if name.casefold().endswith(each.casefold())]:
            sets[name[: -len(max(ends, key=len))]].append(name)
    return [
        f"{start}*"
        if start and sum(look.name.startswith(start) for look in looks) == len(names)
        else ",".join(names)
        for start, names in sets.items()
        if len(names) == len(classes)
    ]


def _answers(looks: list[_Look], truth: _Look | None, positive: object, command: str) -> dict[str, list[str]]:
    models = 2 if command in _OF_MODELS else 1
    if truth is None:
        return {"y_score": [BLANK] * models}
    scores = [look for look in looks if look.scores(truth, positive)]
    answers = [look for look in looks if look.predicts(truth) and command not in ("threshold", "gains")]

    names = (not positive and _class_columns(looks, truth.classes)) or [look.name for look in scores]
    if len(names) < models <= len(answers):
        return {"y_pred": [look.name for look in answers[:models]]}
    return {"y_score": [*names, *[BLANK] * models][:models]}
