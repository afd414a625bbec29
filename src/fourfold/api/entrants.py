"""Finds the models of a leaderboard: in memory, as columns or patterns, or in a table each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fourfold.api.compare import by_name, models_of
from fourfold.arrays import Values
from fourfold.errors import InputError, option
from fourfold.measure.backends import is_on_spark
from fourfold.options import Options, Use
from fourfold.reading.inputs import Model
from fourfold.reading.tables import column_names, opened, option_columns

if TYPE_CHECKING:
    from fourfold.sources import Table

# Their covariance grows with the square of the number, and its root with the cube.
MOST_MODELS = 1000


@contextmanager
def entrants(
    y_true: Values, y_pred: Values, y_score: Values, options: Options
) -> Iterator[tuple[list[Model], Table | None]]:
    """With the open table whose columns they name, if there is one."""
    answers = {"y_pred": y_pred, "y_score": y_score}
    if options.data is None:
        yield _models(*(by_name(given, argument, options) for argument, given in answers.items())), None
        return
    if is_on_spark(options.data):
        raise InputError(
            "A leaderboard does not work on Spark. Rank the models on a sample, with .sample().toPandas(), "
            "and compare the contenders on all the rows."
        )
    with opened(options, as_models=True) as table:
        taken = taken_columns(y_true, options)
        yield (
            _models(*(model_columns(table, argument, given, taken) for argument, given in answers.items())),
            table,
        )


def _models(labels: Mapping[str, Values], scores: Mapping[str, Values]) -> list[Model]:
    models = models_of(labels, scores)
    if len(models) < 2:
        raise InputError(
            f"A leaderboard needs two or more models. Give their columns or a pattern as {option('y_score')} or "
            f"{option('y_pred')}. If each has a file of its own, give their ID column as {option('on')}."
        )
    if len(models) > MOST_MODELS:
        raise InputError(
            f"A leaderboard takes up to {MOST_MODELS:,} models, and these are {len(models):,}. "
            "Make a shortlist on other rows first."
        )
    return models


def taken_columns(y_true: Values, options: Options) -> list[str]:
    """Those that hold no model's answers."""
    groups = option_columns(options, Use.NUMBERS | Use.KEYS).values()
    return [*column_names("y_true", y_true, several=True), *(name for group in groups for name in group)]


def model_columns(table: Table, argument: str, given: Values, taken: list[str]) -> dict[str, list[str]]:
    """Each model's columns. A pattern passes over those that are `taken` for something else."""
    from fourfold.sources.model_tables import model_tables_of
    from fourfold.sources.names import loose

    passed_over = {*map(loose, [*taken, *getattr(table, "on", ())])}

    def named(own: Table, typed: Values) -> list[str]:
        entries = column_names(argument, typed, several=True)
        return [name for entry in entries for name in own.matching(entry, passed_over)]

    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {str(model): named(table, typed) for model, typed in given.items()}
    if (each := model_tables_of(table)) is not None:
        return {
            model: [f"{model}.{name}" for name in named(own, given)] for model, own in each.tables.items()
        }
    return {name: [name] for name in named(table, given)}
