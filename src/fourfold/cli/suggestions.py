"""The command to try when columns are not named. It names a column only on evidence, and else leaves a blank."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.cli.commands import Command
from fourfold.errors import InputError, flag_of, joined, listed, option, shown
from fourfold.inputs.column import with_levels
from fourfold.inputs.scores import named_classes
from fourfold.metrics.ranks import roc_auc
from fourfold.reading.signs import is_like_confidence
from fourfold.sources.labels import as_boolean, as_number
from fourfold.sources.table import Table, named_as, texts_of
from fourfold.wording.notes import likely_positive

BLANK = "COLUMN"
_OF_MODELS = ("compare", "leaderboard")
MOST_INSPECTED, ROWS_INSPECTED = 30, 10_000
# Probabilities with a lower ROC AUC are not shown to be scores of the positive class.
LEAST_AUC = 0.6

# What the words in a column's name say that it holds
_TRUE = re.compile(
    r"true|truth|gt|gold|actual|obs|observed|target|expected|ref|reference|outcome|groundtruth"
)
_LABEL = re.compile(r"labels?|y|class")
_PREDICTED = re.compile(r"pred\w*|pre|y?hat|ypred|output|estimated?|guess|model")
_SCORE = re.compile(r"scores?|prob\w*|logits?")
_NO_SCORE = re.compile(r"conf|confidence|weights?|loss|error|entropy|distance|rank|0|neg|negative")
# Whether the answer was right. Where a model says yes to all, that agrees with the truth.
_VERDICT = re.compile(r"(in)?correct(ness)?|right|wrong|match(ed|es)?|hit|miss|errors?|acc|accura\w+|em")


class _Look(NamedTuple):
    name: str
    texts: Array  # of the first rows, with "" for an empty cell
    classes: list[str]  # its values, if they are few enough to be labels
    numbers: Array | None  # if it holds fractions

    def says(self, words: re.Pattern[str]) -> bool:
        return any(
            words.fullmatch(word.lower()) for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", self.name)
        )

    @property
    def is_probability(self) -> bool:
        return self.numbers is not None and not ((self.numbers < 0) | (self.numbers > 1)).any()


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
    looks = [_look(table, column) for column in unused[:MOST_INSPECTED]]
    given = [_look(table, name) for name in (*found["y_pred"], *found["y_score"])[:MOST_INSPECTED]]
    truth = (
        _look(table, found["y_true"][0])
        if found["y_true"]
        else _truth(looks, given, saw_all=len(unused) <= MOST_INSPECTED)
    )
    words = found | {"y_true": found["y_true"] or [truth.name if truth else BLANK]}
    classes = truth.classes if truth else []
    label = positive or likely_positive(classes)
    if not (found["y_pred"] or found["y_score"]):
        others = [look for look in looks if look is not truth]
        words |= _answers(table, others, truth, label if label in classes else None, command)
    if command == "evaluate" and truth and not words["y_pred"]:
        words |= _as_confidence([*looks, *given], truth, words["y_score"])
    is_binary = len(classes) == 2 and not any("*" in name for name in words["y_score"])
    is_implied = {*classes} <= {"0", "1", "-1"} or None not in map(as_boolean, classes)
    if is_binary and positive is None and not is_implied:
        words["positive"] = [str(label or "LABEL")]
    return words


def _truth(looks: list[_Look], given: list[_Look], saw_all: bool) -> _Look | None:
    labels = [look for look in looks if look.classes and not look.says(_PREDICTED)]
    predicted = [look.classes for look in looks if look.says(_PREDICTED)] + [look.classes for look in given]

    def is_scored(label: _Look) -> bool:
        return len(label.classes) == 2 and any(_is_score(look, label, None) for look in (*looks, *given))

    signs: list[Callable[[_Look], bool]] = [
        lambda look: look.says(_TRUE),
        lambda look: look.says(_LABEL),
        lambda look: look.classes in predicted,
        lambda look: bool(_class_columns([*looks, *given], look.classes)),
        lambda look: saw_all and is_scored(look),
        lambda look: saw_all and is_scored(look) and likely_positive(look.classes) is not None,
        lambda look: saw_all and len(look.classes) == 2 and len(labels) == 1,
    ]
    left = labels
    for sign in signs:
        if len(shown := [look for look in left if sign(look)]) == 1:
            return shown[0]
        left = shown or left
    return None


def _class_columns(looks: list[_Look], classes: Sequence[str]) -> dict[str, dict[str, str]]:
    """Sets of scores with a column named after each class: by the names' shared start, each class's column."""
    groups: dict[str, list[str]] = defaultdict(list)
    for look in (look for look in looks if look.numbers is not None):
        if ends := [each for each in classes if look.name.casefold().endswith(each.casefold())]:
            groups[look.name[: -len(max(ends, key=len))]].append(look.name)
    named = {start: named_classes(names, classes) for start, names in groups.items() if names[1:]}
    return {
        start: dict(zip(map(str, own), groups[start], strict=True)) for start, own in named.items() if own
    }


def _answers(
    table: Table, looks: list[_Look], truth: _Look | None, positive: object, command: str
) -> dict[str, list[str]]:
    models, classes = 2 if command in _OF_MODELS else 1, truth.classes if truth else []
    sets = _class_columns(looks, classes)
    if positive is not None:
        scores = [columns[str(positive)] for columns in sets.values()]
    else:
        scores = [_all_of(table, start, [*columns.values()]) for start, columns in sets.items()]
    if len(classes) <= 2:
        in_sets = {name for columns in sets.values() for name in columns.values()}
        scores += [
            look.name for look in looks if look.name not in in_sets and _is_score(look, truth, positive)
        ]
    if len(scores) >= models:
        return {"y_score": scores[:models]}
    answers = [look.name for look in looks if truth and _is_prediction(look, truth)]
    if len(answers) >= models and command not in ("threshold", "gains"):
        return {"y_pred": answers[:models]}
    return {"y_score": [*scores, *[BLANK] * models][:models]}


def _as_confidence(looks: list[_Look], truth: _Look, scores: list[str]) -> dict[str, list[str]]:
    """A text pipeline writes its answer, and as the score its confidence in that answer."""
    numbers = next((look.numbers for look in looks if [look.name] == scores), None)
    answers = [look for look in looks if look is not truth and look.classes and _is_prediction(look, truth)]
    if numbers is None or len(answers) != 1 or len(truth.classes) != 2:
        return {}
    if not is_like_confidence(numbers, answers[0].texts == truth.classes[0]):
        return {}
    return {"y_pred": [answers[0].name], "score_type": ["confidence"]}


def _all_of(table: Table, start: str, columns: list[str]) -> str:
    matching = [name for name in table.columns if name.casefold().startswith(start.casefold())]
    return f"{start}*" if matching == columns else ",".join(columns)


def _is_score(look: _Look, truth: _Look | None, positive: object) -> bool:
    is_named = look.says(_SCORE) or look.says(_PREDICTED)
    if look.numbers is None or look.says(_NO_SCORE) or not (is_named or look.is_probability):
        return False
    if truth is None or not truth.classes or len(truth.texts) != len(look.texts):
        return is_named and look.is_probability
    known = ~np.isnan(look.numbers) & (truth.texts != "")
    flags = (truth.texts[known] == (truth.classes[0] if positive is None else positive)).view(np.uint8)
    if flags.all() or not flags.any():
        return False
    auc = roc_auc.of_sweeps(kernels.sweep_rows(flags, look.numbers[known], None))
    return (max(auc, 1 - auc) if positive is None else auc) >= (0.5 if is_named else LEAST_AUC)


def _is_prediction(look: _Look, truth: _Look) -> bool:
    """It shares classes that are words, is named so, or agrees with the truth far more than by chance."""
    if (
        look.numbers is not None
        or look.says(_TRUE)
        or look.says(_VERDICT)
        or len(look.texts) != len(truth.texts)
    ):
        return False
    shared = {*look.texts} & {*truth.classes}
    if any(
        look.says(_PREDICTED) or (as_number(each) is None and as_boolean(each) is None) for each in shared
    ):
        return True
    chance = sum((look.texts == each).mean() * (truth.texts == each).mean() for each in truth.classes[:100])
    return bool(chance and (look.texts == truth.texts).mean() >= chance + (1 - chance) / 3)


def _look(table: Table, column: str) -> _Look:
    try:
        read = table.opening(ROWS_INSPECTED).read(keys=[column]).keys[column]
    except InputError:
        return _Look(column, np.empty(0, object), [], None)
    read = with_levels(read.take(np.arange(min(len(read.values), ROWS_INSPECTED))))
    cells = [text or "" for text in texts_of(read)]
    numbers = {text: as_number(text.rstrip("% ")) for text in {*cells} - {""}}
    if any(isinstance(number, float) for number in numbers.values()):
        values = np.array([numbers.get(text) for text in cells], float)
        return _Look(column, np.array(cells, object), [], values / (100 if "%" in cells[0] else 1))
    texts = np.array([text if numbers.get(text) is None else str(numbers[text]) for text in cells], object)
    classes = sorted({*texts} - {""})
    return _Look(column, texts, classes if 2 <= len(classes) <= max(len(cells) // 2, 2) else [], None)
