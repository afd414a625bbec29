"""Which of many models is the best."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fourfold.api.compare import Models, Threshold
from fourfold.api.entrants import entrants
from fourfold.api.studies import standings_on_rows
from fourfold.arrays import Label, Values
from fourfold.measure.backends import load_all, with_implied_columns
from fourfold.options import Interval, MetricChoice, Missing, Options, ScoreTypes
from fourfold.reading.tables import load
from fourfold.results.leaderboard import Leaderboard


def leaderboard(
    y_true: Values,
    y_pred: Models = None,
    y_score: Models = None,
    *,
    positive: Label | None = None,
    classes: Values = None,
    threshold: Threshold | Mapping[Any, Threshold | Mapping[Any, Threshold]] | None = None,
    score_type: ScoreTypes = None,
    ignore: Values = None,
    abstain: Values = None,
    background: Label | None = None,
    flatten: bool = False,
    class_axis: int | None = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    query: Values = None,
    skip_empty_queries: bool = False,
    fold: Values = None,
    run: Values = None,
    missing: Missing = "error",
    metrics: MetricChoice = None,
    average: str | None = None,
    beta: float | None = None,
    k: int | None = None,
    weight_by: str | None = None,
    max_fpr: float | None = None,
    prevalence: float | None = None,
    level: float = 0.95,
    interval: Interval | None = "auto",
    replicates: int = 1000,
    seed: int = 0,
    data: Any = None,
    join: Any = None,
    on: str | Sequence[str] | None = None,
    model: str | None = None,
    encoding: str | None = None,
    fold_case: bool = False,
    memory_limit: str | int | None = None,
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
    options = Options.of_call(locals())
    with entrants("leaderboard", y_true, y_pred, y_score, options) as (models, table):
        if table is None:
            inputs = load(y_true, models, options)
        else:
            instead = "Rank them on a part of the rows, and compare the contenders on all"
            inputs = load_all(
                "A leaderboard", y_true, models, with_implied_columns(replace(options, data=table)), instead
            )
    return Leaderboard(standings_on_rows(inputs, options))
