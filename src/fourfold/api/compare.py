"""Whether other models beat a baseline on the same rows, and which of many is the best."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

from fourfold.analysis.standings import Standings, standings_of
from fourfold.api.evaluate import all_tokens, report_on_rows, rows_or_backend, with_plain_thresholds
from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option
from fourfold.functions.arguments import ReportOptions, UnslicedOptions, spelled_out
from fourfold.measure.backends import is_on_spark, table_and_options
from fourfold.measure.memory.standings import record_jointly
from fourfold.options import Options, Use
from fourfold.reading.entities import entities_of
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.tables import column_names, judge_columns, option_columns
from fourfold.results.evaluation import Comparison
from fourfold.sources.model_tables import MOST_MODELS, model_tables_of
from fourfold.sources.table import Table, loose

if TYPE_CHECKING:
    from fourfold.results.leaderboard import Leaderboard


@contextmanager
def _entrants(
    what: str, y_true: Values, y_pred: Values, y_score: Values, options: Options
) -> Iterator[tuple[Values, list[Model], Options]]:
    """The truth, two or more models, and options whose table is open."""
    if options.outcome is not None:
        from fourfold.reading.outcomes import graded

        with graded([y_true, y_pred, y_score], options, as_models=True) as questions:
            yield questions._replace(models=_counted(what, questions.models, options))
    elif options.data is None:
        yield y_true, _counted(what, named_models(y_pred, y_score, options), options), options
    elif is_on_spark(options.data) and not (options.model is options.on is None):
        raise InputError(
            f"On Spark each model needs a column of its own, as .pivot() makes. List them as {option('y_score')}."
        )
    else:
        with table_and_options(options, [y_true, y_pred, y_score], as_models=True) as (table, options):
            taken = taken_columns(y_true, options)
            labels = model_columns(table, "y_pred", y_pred, taken)
            scores = model_columns(table, "y_score", y_score, taken)
            # A name with no predictions still has its place in the order.
            order = dict.fromkeys(map(str, y_pred)) if isinstance(y_pred, Mapping) else {}
            yield y_true, _counted(what, _models_of(order | labels, scores), options), options


def _counted(what: str, models: list[Model], options: Options) -> list[Model]:
    if len(models) < 2:
        answers = f"Give their answers as {option('y_score')} or {option('y_pred')}"
        key = f"their IDs as {option('on')}"
        if options.outcome is not None:
            answers = f"Give each its own {option('outcome')} or log"
            key = f"the questions as {option('query')}"
        raise InputError(
            f"A {what} needs two or more models. {answers}. If each has a file of its own, name the column of "
            f"{key}. If a column tells them apart, give that too, as {option('model')}."
        )
    if len(models) > MOST_MODELS:
        raise InputError(
            f"A {what} takes up to {MOST_MODELS:,} models, and these are {len(models):,}. "
            "Make a shortlist on other rows first."
        )
    return models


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
    groups = *option_columns(options, Use.NUMBERS | Use.KEYS).values(), judge_columns(options).values()
    return [*column_names("y_true", y_true, several=True), *(name for group in groups for name in group)]


def model_columns(table: Table, argument: str, given: Values, taken: list[str]) -> dict[str, list[str]]:
    """Each model's columns. A pattern passes over those that are `taken` for something else."""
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


Models = Mapping[str, Values] | Sequence[str] | str | None


@spelled_out
def compare(
    y_true: Values = None,
    y_pred: Models = None,
    y_score: Models = None,
    *,
    model: str | None = None,
    **given: Unpack[ReportOptions],
) -> Comparison:
    """Compare models on the same rows: paired differences from the first, with intervals and p-values.

    The other options are those of `evaluate`.

    Args:
        y_true: The true labels.
        y_pred: A mapping or frame of each model's predicted labels. With `data`, a list of columns will do.
            With `model` or a table for each model, the column that each has, or a pattern for many classes.
        y_score: The same for scores. The first model of `y_pred`, or else of these, is the baseline.
        outcome: The same for graded answers. Models are paired by question, and `query` may map each to its own.
        threshold: One for all the models, or a mapping of each model's name to its own.
        score_type: Likewise.
        metrics: The verdict is about the first. By default it is about `roc_auc`, or `accuracy` without scores.
        join: Several files are one model each, and are matched with `data` by the ID column `on`. So are the
            tables in a mapping of names.
        on: That ID column. Without `join`, it is the files of `data` that are one model each.
        model: For a table in long form, the column that names each row's model. `on` then names its case.

    >>> truth = [1, 1, 1, 0, 0, 0]
    >>> result = compare(truth, y_pred={"old": [1, 0, 0, 0, 0, 1], "new": [1, 1, 0, 0, 0, 0]})
    >>> result["new"]["accuracy"].p_value
    0.5
    """
    options = Options.of_call(y_true, model=model, **given)
    # Where each model has a column, several files after `join` are the parts of one table.
    has_columns = sum(len(each) for each in (y_pred, y_score) if isinstance(each, Mapping | list | tuple)) > 1
    if has_columns and model is options.outcome is None and (options.on is None or options.join is not None):
        models = _counted("comparison", named_models(y_pred, y_score, options), options)
        return Comparison(report_on_rows(y_true, models, options))
    with _entrants("comparison", y_true, y_pred, y_score, options) as entrants:
        return Comparison(report_on_rows(*entrants))


@spelled_out
def leaderboard(
    y_true: Values = None,
    y_pred: Models = None,
    y_score: Models = None,
    *,
    model: str | None = None,
    **given: Unpack[UnslicedOptions],
) -> Leaderboard:
    """Put models in order, name those that may be the best, and give intervals that hold for whichever wins.

    The other options are those of `evaluate` and `compare`.

    Args:
        y_true: The true labels.
        y_pred: Each model's predicted labels, in the forms that `y_score` takes.
        y_score: A mapping or frame of each model's scores. With `data`, also columns or patterns such as "xgb_*",
            in which each column is a model. With a table for each model, the column or columns in each.
        metrics: The first ranks the models, and the others are shown beside it. By default there is one: that of
            a comparison's verdict, such as `roc_auc`.
        model: For a table in long form, the column that names each row's model. `on` then names its case.

    >>> truth = [1, 1, 1, 0, 0, 0] * 10
    >>> board = leaderboard(truth, {"a": truth[::-1], "b": truth, "c": [0, *truth[1:]]})
    >>> board.best, board.contenders
    ('b', ['b', 'c'])
    """
    from fourfold.results.leaderboard import Leaderboard

    options = Options.of_call(y_true, model=model, **given)
    with _entrants("leaderboard", y_true, y_pred, y_score, options) as (truth, models, options):
        return Leaderboard(_standings(truth, models, with_plain_thresholds(options)))


def _standings(y_true: Values, models: list[Model], options: Options) -> Standings:
    if options.entities:
        from fourfold.analysis.entities import entity_standings, for_entities

        entities = entities_of(all_tokens(y_true, models, options), options.entities == "strict")
        options = for_entities(options)
        return entity_standings(standings_of(record_jointly(entities.inputs, options), options), entities)
    with rows_or_backend(y_true, models, options) as way:
        if isinstance(way, Inputs):
            return standings_of(record_jointly(way, options), options)
        from fourfold.measure.distributed.record import jointly_unloaded

        return standings_of(jointly_unloaded(way, y_true, models, options), options)
