"""Turns what was typed for --score, --prediction and --threshold into named models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from fourfold.cli.columns import Names, choose_truth, is_column, named, one_or_many
from fourfold.cli.commands import number
from fourfold.cli.flags import Source, comma_lists
from fourfold.cli.running import tell
from fourfold.errors import InputError, counted, option, shown

if TYPE_CHECKING:
    from fourfold.sources import Table


def split_name(table: Table, entry: str) -> tuple[str, str]:
    """The two sides of NAME=COLUMNS. The name is empty if there is none, or if a column is called just that."""
    name, is_named, columns = entry.partition("=")
    return (name, columns) if is_named and not is_column(table, entry) else ("", entry)


def given_twice(model: str) -> InputError:
    return InputError(f"The model {shown(model)} is given twice. Give each model once.")


def typed_models(table: Table, typed: list[str] | None) -> dict[str, Names]:
    """Each model's columns, by its name."""
    models: dict[str, Names] = {}
    for entry in typed or []:
        name, columns = split_name(table, entry)
        found = named(table, [columns])
        if not name:
            name = found[0] if len(found) == 1 else entry.strip("*_-. ") or entry
        if name in models:
            raise given_twice(name)
        models[name] = one_or_many(found)
    return models


def chosen_entrants(
    source: Source,
    label: list[str] | None,
    prediction: list[str] | None,
    score: list[str] | None,
    options: dict[str, Any],
    command: str,
) -> tuple[Names, dict[str, list[str]], dict[str, list[str]]]:
    """The truth, and each model's predictions and scores, where a list, a pattern or a table each makes models."""
    from fourfold.api.compare import taken_columns
    from fourfold.options import Options

    table = options["data"]
    if "outcome" in options:
        return None, {}, {}
    if not (prediction or score):
        prediction, score = _guessed(table)
    typed: list[dict[str, Names]] = [{name: name for name in each or []} for each in (prediction, score)]
    truth = choose_truth(table, source, label, typed[0], typed[1], command)
    taken = taken_columns(truth, Options(**options))
    return truth, _entrants(table, prediction, taken), _entrants(table, score, taken)


def _guessed(table: Table) -> tuple[list[str], list[str]]:
    """The predicted labels and the scores, if each model has a table and their names leave no doubt."""
    from fourfold.sources import guess_columns
    from fourfold.sources.model_tables import model_tables_of

    if (models := model_tables_of(table)) is None:
        return [], []
    guesses = [guess_columns(own.columns) for own in models.tables.values()]
    labels = [str(guesses[0].prediction)] * all(guess.prediction for guess in guesses)
    scores = [str(guesses[0].score)] * all(guess.score for guess in guesses)
    if scores and any(click.get_current_context().params[name] for name in ("threshold", "query")):
        labels = []  # these flags are about scores
    if chosen := [option(role, names) for role, names in (("y_pred", labels), ("y_score", scores)) if names]:
        tell(f"Going by the column names: {' '.join(chosen)}")
    return labels, scores


def _entrants(table: Table, typed: list[str] | None, taken: list[str]) -> dict[str, list[str]]:
    from fourfold.api.compare import model_columns

    given: dict[str, list[str]] = {}
    plain = []
    for entry in typed or []:
        name, columns = split_name(table, entry)
        if not name:
            plain += [entry] if is_column(table, entry) else comma_lists([entry])
        elif name in given:
            raise given_twice(name)
        else:
            given[name] = comma_lists([columns])
    unnamed = model_columns(table, "--score", plain or None, taken)
    if twice := unnamed.keys() & given.keys():
        raise given_twice(min(twice))
    return unnamed | given


def thresholds_of(
    typed: list[str], labels: Mapping[str, object], scores: Mapping[str, object]
) -> dict[str, float] | float | None:
    """From one T for all the models that have only scores, one T for each in order, or NAME=T."""
    scored = [name for name in scores if name not in labels]
    pairs = [entry.rpartition("=") for entry in typed]
    try:
        unnamed = [number(value) for name, _, value in pairs if not name]
        by_name = {name: number(value) for name, _, value in pairs if name}
    except ValueError:
        raise InputError(
            f"--threshold takes a number or NAME=number, not {shown(' '.join(typed))}."
        ) from None
    if not typed or not scored:
        return unnamed[0] if unnamed else by_name or None
    if len(unnamed) <= 1 and len(by_name) == len(typed) - len(unnamed):
        return {name: value for name in scored for value in unnamed} | by_name
    if len(unnamed) == len(typed) == len(scored):
        return dict(zip(scored, unnamed, strict=True))
    raise InputError(
        f"It is unclear which of the {len(typed)} thresholds goes with which of the "
        f"{counted(len(scored), 'model')} with scores. Give each once, as --threshold NAME=T."
    )
