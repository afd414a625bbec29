"""Whether other models beat a baseline on the same rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from fourfold.api.entrants import at_least_two, entrants, named_models
from fourfold.api.studies import report_on_rows
from fourfold.arrays import Values
from fourfold.functions.arguments import ReportOptions, spelled_out
from fourfold.options import Options
from fourfold.results.evaluation import Comparison

Models = Mapping[str, Values] | Sequence[str] | str | None


@spelled_out
def compare(
    y_true: Values,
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
    if options.data is None or (
        has_columns and model is None and (options.on is None or options.join is not None)
    ):
        models = at_least_two("comparison", named_models(y_pred, y_score, options))
        return Comparison(report_on_rows(y_true, models, options))
    with entrants("comparison", y_true, y_pred, y_score, options) as (models, table):
        return Comparison(report_on_rows(y_true, models, replace(options, data=table)))
