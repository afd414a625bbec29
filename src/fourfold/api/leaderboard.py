"""Which of many models is the best."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

from fourfold.api.compare import Models
from fourfold.api.entrants import entrants
from fourfold.api.studies import standings_on_rows
from fourfold.arrays import Values
from fourfold.functions.arguments import UnslicedOptions, spelled_out
from fourfold.measure.backends import load_all, with_implied_columns
from fourfold.options import Options
from fourfold.reading.tables import load
from fourfold.results.leaderboard import Leaderboard


@spelled_out
def leaderboard(
    y_true: Values,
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
    options = Options.of_call(y_true, model=model, **given)
    with entrants("leaderboard", y_true, y_pred, y_score, options) as (models, table):
        if table is None:
            inputs = load(y_true, models, options)
        else:
            instead = "Rank them on a part of the rows, and compare the contenders on all"
            inputs = load_all(
                "A leaderboard", y_true, models, with_implied_columns(replace(options, data=table)), instead
            )
    return Leaderboard(standings_on_rows(inputs, options))
