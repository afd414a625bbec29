"""Where a model is worse than elsewhere, or than its baseline."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Unpack

from fourfold.analysis.weak_slices import search_report
from fourfold.api.compare import named_models
from fourfold.api.evaluate import with_plain_thresholds
from fourfold.arrays import Values
from fourfold.errors import InputError, counted, option, shown
from fourfold.functions.arguments import SearchOptions, spelled_out
from fourfold.inputs.numbers import check_whole
from fourfold.measure.backends import backend_or_options
from fourfold.measure.search.rows import SearchedColumns, SearchRows, loaded_rows, searched_answers
from fourfold.metrics.metric import canonical
from fourfold.options import Options, OwnFunction
from fourfold.reading.inputs import Model
from fourfold.results.found_slices import FoundSlices

MOST_FOUND = 100


@spelled_out
def find_slices(
    y_true: Values = None,
    y_pred: Values = None,
    y_score: Values = None,
    *,
    features: Values = None,
    metric: str | OwnFunction | None = None,
    limit: int = 5,
    **given: Unpack[SearchOptions],
) -> FoundSlices:
    """Search columns and their pairs for the few slices where a model is clearly worse. Defects come first.

    Given two models, as `compare` takes them, it finds where the second regresses from the first.
    The other options are those of `evaluate`.

    Args:
        features: Names of columns in `data`, or a frame or dict of columns. By default, all the other columns
            of `data` but IDs, free text, folds and other models' scores.
        metric: What "worse" means. By default `error_rate` for labels or a threshold, `log_loss` for
            probabilities (`brier` if that is infinite), and `roc_auc` for other scores. `oe_ratio` finds
            probabilities that are too high or too low.
        limit: The most slices to report.

    >>> hours = list(range(24)) * 50
    >>> found = find_slices([1] * 1200, [int(hour < 20) for hour in hours], features={"hour": hours})
    >>> found[0].where, found[0].rows
    ({'hour': (20, inf)}, 200)
    """
    name = metric.definition.name if metric is not None and hasattr(metric, "definition") else metric
    if name is not None and (not isinstance(name, str) or name in ("all", "default")):
        raise InputError(
            f"{option('metric')} takes one metric, by name or defined with fourfold.metric, not {shown(metric)}."
        )
    limit = check_whole("limit", limit, 1, MOST_FOUND)
    options = with_plain_thresholds(Options.of_call(y_true, metrics=metric and ["default", metric], **given))
    with ExitStack() as cleanup:
        if options.outcome is not None:
            from fourfold.reading.outcomes import graded

            # Like columns to slice by, the features need one value for each question.
            questions = graded([y_true, y_pred, y_score], options.but(by_each=features), as_models=True)
            y_true, models, asked = cleanup.enter_context(questions)
            if len(models) > 2:
                raise _too_many(len(models))
            if features is None and options.data is not None:
                asked.data.keep_features()
            table = None if features is options.data is None else asked.data
            features, options, name = asked.by_each, asked.but(by_each=None, data=table), name or "mean"
        else:
            options.refuse(["query"], "the search reads each row alone")
            models = _models(y_true, y_pred, y_score, options)
        rows = _rows(y_true, models, features, options, cleanup)
        return FoundSlices(search_report(rows, canonical(name) if name else None, options, limit))


def _rows(
    y_true: Values, models: list[Model], features: Values, options: Options, cleanup: ExitStack
) -> SearchRows:
    if options.data is None:
        return loaded_rows(y_true, models, SearchedColumns(features, y_true, models, options, None), options)
    way = cleanup.enter_context(backend_or_options(y_true, models, options))
    table = way.data if isinstance(way, Options) else way.table
    wanted = SearchedColumns(features, y_true, models, options, table)
    if isinstance(way, Options):
        # Only now is it known how much has to fit in memory.
        named = [column.given for column in wanted.columns if column.is_named]
        way = cleanup.enter_context(backend_or_options(y_true, models, way.but(by_each=named or None)))
    if isinstance(way, Options):
        with cleanup:  # the files are of no more use
            return loaded_rows(y_true, models, wanted, way)
    from fourfold.measure.distributed.record import check_named, surveyed
    from fourfold.measure.distributed.search import StoredRows

    check_named(way, wanted.columns, "features")
    return StoredRows(surveyed(way, y_true, models, options, searched_answers), wanted, cleanup)


def _too_many(models: int) -> InputError:
    return InputError(
        f"A search compares one challenger with its baseline, but was given {counted(models, 'model')} by name. "
        "Give two, or one without a name."
    )


def _models(y_true: Values, y_pred: Values, y_score: Values, options: Options) -> list[Model]:
    if y_pred is None and y_score is None:
        raise InputError(f"Give predicted labels as {option('y_pred')}, or scores as {option('y_score')}.")
    of_one_column = options.data is not None and isinstance(y_true, str)
    if not any(
        isinstance(each, Mapping) or (of_one_column and isinstance(each, list | tuple) and len(each) == 2)
        for each in (y_pred, y_score)
    ):
        return [Model("", y_pred, y_score)]
    if len(models := named_models(y_pred, y_score, options)) != 2:
        raise _too_many(len(models))
    return models
