"""Finds the models of a comparison or leaderboard: in memory, as columns or patterns, or in a table each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option
from fourfold.options import Options, Use
from fourfold.reading.inputs import Model
from fourfold.reading.tables import column_names, opened, option_columns

if TYPE_CHECKING:
    from fourfold.sources import Table


@contextmanager
def entrants(
    what: str, y_true: Values, y_pred: Values, y_score: Values, options: Options
) -> Iterator[tuple[list[Model], Table | None]]:
    """With the open table whose columns they name, if there is one."""
    if options.data is None:
        yield _within_limits(what, named_models(y_pred, y_score, options)), None
        return
    from fourfold.measure.backends import is_on_spark

    if is_on_spark(options.data):
        raise InputError(
            "A leaderboard does not work on Spark. Rank the models on a sample, with .sample().toPandas(), "
            "and compare the contenders on all the rows."
            if what == "leaderboard"
            else f"On Spark each model needs a column of its own, as .pivot() makes. List them as {option('y_score')}."
        )
    with opened(options, as_models=True, named=[y_true, y_pred, y_score]) as table:
        taken = taken_columns(y_true, options)
        labels, scores = (
            model_columns(table, "y_pred", y_pred, taken),
            model_columns(table, "y_score", y_score, taken),
        )
        # A name with no predictions still has its place in the order.
        order = dict.fromkeys(map(str, y_pred)) if isinstance(y_pred, Mapping) else {}
        yield _within_limits(what, _models_of(order | labels, scores)), table


def at_least_two(what: str, models: list[Model]) -> list[Model]:
    if len(models) < 2:
        raise InputError(
            f"A {what} needs two or more models. Give their answers as {option('y_score')} or {option('y_pred')}. "
            f"If each has a file of its own, give their ID column as {option('on')}. If a column tells them apart, "
            f"give that too, as {option('model')}."
        )
    return models


def _within_limits(what: str, models: list[Model]) -> list[Model]:
    from fourfold.sources.model_tables import MOST_MODELS

    if len(models) > MOST_MODELS:
        raise InputError(
            f"A {what} takes up to {MOST_MODELS:,} models, and these are {len(models):,}. "
            "Make a shortlist on other rows first."
        )
    return at_least_two(what, models)


def named_models(y_pred: Values, y_score: Values, options: Options) -> list[Model]:
    return _models_of(_by_name(y_pred, "y_pred", options), _by_name(y_score, "y_score", options))


def _models_of(labels: Mapping[str, Values], scores: Mapping[str, Values]) -> list[Model]:
    """A name that is in both is one model."""
    return [Model(name, labels.get(name), scores.get(name)) for name in {**labels, **scores}]


def _by_name(models: Any, argument: str, options: Options) -> dict[str, Values]:
    if models is None:
        return {}
    if hasattr(models, "columns") and not hasattr(models, "column_names"):
        models = {name: models[name] for name in models.columns}
    if isinstance(models, Mapping):
        names, answers = [str(name) for name in models], list(models.values())
    elif (
        options.data is not None
        and isinstance(models, list | tuple)
        and all(isinstance(m, str) for m in models)
    ):
        names = answers = list(models)
    else:
        raise InputError(f"{argument} must map each model's name to its answers: {{'old': ..., 'new': ...}}.")
    if len(set(names)) < len(names):
        raise InputError(f"The models {listed(names)} include one name twice. Give each model once.")
    return dict(zip(names, answers, strict=True))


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
        return {str(model): named(table, typed) for model, typed in given.items() if typed is not None}
    tables = each.tables if (each := model_tables_of(table)) else {}
    # A name such as main.score is one model's column. Any other is a column that each has.
    qualified = {f"{model}.{name}" for model, own in tables.items() for name in own.columns}
    if tables and not qualified.issuperset(column_names(argument, given, several=True)):
        return {model: [f"{model}.{name}" for name in named(own, given)] for model, own in tables.items()}
    return {name: [name] for name in named(table, given)}
