"""`fourfold compare`"""

from typing import Annotated

import click

from fourfold.cli.columns import choose_truth, named
from fourfold.cli.commands import flag
from fourfold.cli.flags import (
    COLUMNS,
    By,
    ByEach,
    Fold,
    Label,
    Measures,
    ModelThresholds,
    Query,
    Rows,
    Run,
    Source,
)
from fourfold.cli.models import thresholds_of, typed_models
from fourfold.cli.reporting import Reporting
from fourfold.cli.slices import slice_options
from fourfold.errors import InputError

COMPARE_EXAMPLES = """
fourfold compare test.csv --label y --score old --score new
fourfold compare test.csv --score old --score new --threshold new=0.4
fourfold compare a.csv --join b.csv --on id --label a.y --score a.p,b.p
fourfold compare digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
fourfold compare test.csv --score a --score b --require 'roc_auc.low > 0'
"""


def compare(
    *,
    label: Label = None,
    score: Annotated[
        list[str] | None,
        flag(
            COLUMNS,
            "COL",
            "One model's scores: a column, or a pattern for many classes. NAME=COL renames the model.",
        ),
    ] = None,
    prediction: Annotated[
        list[str] | None, flag(COLUMNS, "COL", "One model's predicted labels: a column, or NAME=column.")
    ] = None,
    threshold: ModelThresholds = None,
    by: By = None,
    by_each: ByEach = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    rows: Rows,
    measures: Measures,
    report: Reporting,
    source: Source,
) -> None:
    """Test whether other models beat a baseline.

    Each --score or --prediction is one model on the same rows, and the first is the baseline.
    Requirements are about the
    change: the challenger's metric minus the baseline's.
    """
    import fourfold

    options = source.options() | rows.options() | measures.options(report.required_metrics())
    options |= {"fold": fold, "run": run}
    report.check_paths(source.paths())
    with source.opened() as table:
        models = {"prediction": typed_models(table, prediction), "score": typed_models(table, score)}
        if len(typed := [*(score or []), *(prediction or [])]) == 1 and "=" not in typed[0]:
            # One model is no comparison, so a lone list or pattern is a column for each model.
            models["score" if score else "prediction"] = {column: column for column in named(table, typed)}
        # The parser keeps flags in the order of their first use.
        names = [
            name for kind in click.get_current_context().params if kind in models for name in models[kind]
        ]
        truth = choose_truth(table, source, label, models["prediction"], models["score"])
        if len({*names}) == 1 and len(source.files) > 1:
            raise InputError(
                "The files are read one after another, as the rows of one model. If each holds a model, match "
                "them by an ID column: FIRST --join SECOND --on ID, and name each model's column."
            )
        options |= {"data": table, "query": query} | slice_options(table, by, by_each)
        options["threshold"] = thresholds_of(threshold or [], models["prediction"], models["score"])
        in_order = dict.fromkeys(names) | models["prediction"]
        result = fourfold.compare(truth, in_order, models["score"], **options)
    report.conclude(result)
