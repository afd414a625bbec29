"""Turns what was typed for --label, --score and --prediction into the names of columns."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import click

from fourfold.cli.flags import Source, comma_lists
from fourfold.cli.running import tell
from fourfold.errors import InputError, joined, listed, option, shown

if TYPE_CHECKING:
    from fourfold.sources import Table

Names = str | list[str] | None


class Chosen(NamedTuple):
    """As `evaluate` takes them."""

    y_true: Names
    y_pred: Names
    y_score: Names


UNLABELLED = Chosen(None, None, None)


def is_column(table: Table, typed: str) -> bool:
    from fourfold.sources.names import loose

    return typed in table.columns or loose(typed) in map(loose, table.columns)


def named(table: Table, typed: list[str] | None) -> list[str]:
    """Each entry is a column, else a comma list of columns, in which `*` stands for any text."""
    names = []
    for entry in typed or []:
        for name in [entry] if is_column(table, entry) or "," not in entry else comma_lists([entry]):
            names += table.matching(name)
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"The column {shown(twice[0])} is named twice. Name it once.")
    return names


def one_or_many(names: list[str]) -> Names:
    return names[0] if len(names) == 1 else names or None


def choose_columns(
    table: Table,
    source: Source,
    label: list[str] | None,
    prediction: list[str] | None,
    score: list[str] | None,
    *,
    command: str = "evaluate",
    scores_only: bool = False,
) -> Chosen:
    """The columns that were named. Those that were not are taken if their names leave no doubt."""
    from fourfold.sources import guess_columns

    given = {
        "y_true": named(table, label),
        "y_pred": named(table, prediction),
        "y_score": named(table, score),
    }
    guess = guess_columns(c for c in table.columns if not any(c in names for names in given.values()))
    guessed = {} if label else {"y_true": guess.truth}
    if not (prediction or score):
        # These flags are about scores.
        scores_only |= any(
            click.get_current_context().params.get(n) is not None for n in ("threshold", "query")
        )
        guessed |= {"y_pred": None if scores_only else guess.prediction, "y_score": guess.score}
    if not prediction and _needs_predictions():
        guessed["y_pred"] = guess.prediction
    found = given | {role: [name] for role, name in guessed.items() if name}
    if not found["y_true"] or not (found["y_pred"] or found["y_score"]):
        raise _unknown_columns(table, source, command, found)
    if chosen := [option(role, name) for role, name in guessed.items() if name]:
        tell(f"Going by the column names: {' '.join(chosen)}")
    return Chosen(**{role: one_or_many(names) for role, names in found.items()})


def _needs_predictions() -> bool:
    typed = click.get_current_context().params
    return bool(typed.get("abstain")) or typed.get("score_type") == ["confidence"]


def choose_truth(
    table: Table,
    source: Source,
    label: list[str] | None,
    predictions: dict[str, Names],
    scores: dict[str, Names],
    command: str = "compare",
) -> Names:
    """For a comparison, whose models are never guessed: their order says which is the baseline."""
    from fourfold.sources import guess_columns

    truth = named(table, label)
    if not truth and (guess := guess_columns(table.columns).truth):
        truth = [guess]
    if not truth or not (predictions or scores):
        found = {"y_true": truth, "y_pred": _as_typed(predictions), "y_score": _as_typed(scores)}
        raise _unknown_columns(table, source, command, found)
    if not label:
        tell(f"Going by the column names: {option('y_true', truth)}")
    return one_or_many(truth)


def _as_typed(models: dict[str, Names]) -> list[str]:
    return [
        name
        if name == columns
        else f"{name}={columns if isinstance(columns, str) else ','.join(columns or [])}"
        for name, columns in models.items()
    ]


def _unknown_columns(table: Table, source: Source, command: str, found: dict[str, list[str]]) -> InputError:
    from fourfold.cli.suggestions import BLANK, example, models_apart

    if table.trec and not source.join:
        kind, other = ("a TREC run", "QRELS") if table.trec == "run" else ("TREC judgements", "RUN")
        return InputError(f"{table.name} is {kind}. Name the other file too, with --join {other}.")
    lacks_answers = not (found["y_pred"] or found["y_score"])
    wanted = ["the true labels (--label)"] * (not found["y_true"])
    or_labels = "" if command == "threshold" else " or predicted labels (--prediction)"
    wanted += [f"the scores (--score){or_labels}"] * lacks_answers
    flags = _typed_flags()
    typed = click.get_current_context().params
    apart = models_apart(table, len(source.paths())) if "model" in typed and lacks_answers else {}
    values = example(table, found, typed["positive"], command)
    hint = ""
    if apart and not source.on and len({*values["y_score"], *values["y_pred"]} - {BLANK}) < 2:
        each = f"value of {shown(apart['model'][0])}" if "model" in apart else "file"
        hint = f" If each {each} is a model, also name the ID that matches their rows (--on)."
        if apart["on"] == [BLANK]:
            hint += " If there is none, and the cases come in the same order, give --on row_number."
        values = example(table, found, typed["positive"], "evaluate") | apart
    if "--score-type" in flags:
        values.pop("score_type", None)
    words = ["fourfold", command, *map(shlex.quote, source.files)]
    words += [option(role, names) for role, names in values.items() if names]
    blanks = [name for name in (BLANK, "LABEL") if any(name in names for names in values.values())]
    return InputError(
        f"Say which column holds {', and which '.join(wanted)}.{hint}\n{_columns_of(table)}\n"
        f"{f'Fill in {joined(blanks)}' if blanks else 'For example'}:\n  {' '.join([*words, *flags])}"
    )


def _typed_flags() -> list[str]:
    """Those that do not name the truth or a model. Without them, the command would measure something else."""
    context, words = click.get_current_context(), []
    for flag in context.command.params:
        name = str(flag.name)
        is_typed = context.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE
        if is_typed and isinstance(flag, click.Option) and name not in ("label", "prediction", "score"):
            given = context.params[name]
            for value in given if isinstance(given, list) else [given]:
                words += [flag.opts[0]] if flag.is_flag else [flag.opts[0], shlex.quote(str(value))]
    return words


def _columns_of(table: Table) -> str:
    return f"The columns are {listed(table.columns, 40)}."
