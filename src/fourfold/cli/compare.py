"""`fourfold compare`"""

from typing import TYPE_CHECKING, Annotated, Any

import click

from fourfold.cli.columns import Names, choose_truth, named
from fourfold.cli.commands import flag
from fourfold.cli.delivery import Reporting
from fourfold.cli.flags import (
    COLUMNS,
    By,
    ByEach,
    Fold,
    Label,
    Measures,
    ModelColumn,
    ModelThresholds,
    Query,
    Rows,
    Run,
    Source,
)
from fourfold.cli.grading import Grading
from fourfold.cli.mistakes import WrongRowFlags
from fourfold.cli.models import chosen_entrants, thresholds_of, typed_models
from fourfold.cli.slices import slice_options

if TYPE_CHECKING:
    from fourfold.sources import Table

COMPARE_EXAMPLES = """
fourfold compare test.csv --label y --score old --score new
fourfold compare test.csv --score old --score new --threshold new=0.4
fourfold compare main.csv branch.csv --on id --require 'roc_auc.low > -0.01'
fourfold compare long.csv --model model --on id
fourfold compare digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
fourfold compare test.csv --score a --score b --require 'roc_auc.low > 0'
fourfold compare main.eval branch.eval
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
    model: ModelColumn = None,
    threshold: ModelThresholds = None,
    by: By = None,
    by_each: ByEach = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    grading: Grading,
    rows: Rows,
    measures: Measures,
    report: Reporting,
    wrong: WrongRowFlags,
    source: Source,
) -> None:
    """Test whether other models beat a baseline.

    Each --score or --prediction is one model on the same rows, and the first is the baseline.
    So is each file, or each value of --model, if --on names the ID that matches their rows.
    Requirements are about the change: the challenger's metric minus the baseline's.
    --wrong-rows lists those that a challenger has wrong and the baseline right.
    """
    import fourfold
    from fourfold.sources.model_tables import model_tables_of

    options = source.options() | rows.options() | measures.options(report.required_metrics())
    options |= {"fold": fold, "run": run}
    wrong.check()
    report.check_paths(source.paths(), wrong_rows=wrong.wrong_rows)
    # Where each model has a column, several files after --join are the parts of one table.
    has_columns = any(len(",".join(typed or []).split(",")) > 1 for typed in (score, prediction))
    with source.opened(as_models=not (has_columns and source.join), model=model) as table, wrong.kept():
        options |= {"data": table, "query": query, "model": model} | grading.options(table)
        answers: tuple[Names, dict[str, Any], dict[str, Any]]
        if model_tables_of(table) is None and "outcome" not in options:
            answers = _of_columns(table, source, label, prediction, score)
        else:
            answers = chosen_entrants(source, label, prediction, score, options, "compare")
        truth, labels, scores = answers
        # The parser keeps flags in the order of their first use.
        kinds = {"prediction": labels, "score": scores}
        names = [name for kind in click.get_current_context().params for name in kinds.get(kind, ())]
        options |= slice_options(table, by, by_each) | {
            "threshold": thresholds_of(threshold or [], labels, scores)
        }
        result = fourfold.compare(truth, dict.fromkeys(names) | labels or None, scores or None, **options)
        attachments = wrong.attachments(result, table)
    report.conclude(result, attachments=attachments)


def _of_columns(
    table: "Table",
    source: Source,
    label: list[str] | None,
    prediction: list[str] | None,
    score: list[str] | None,
) -> tuple[Names, dict[str, Names], dict[str, Names]]:
    labels, scores = typed_models(table, prediction), typed_models(table, score)
    if len(typed := [*(score or []), *(prediction or [])]) == 1 and "=" not in typed[0]:
        # One model is no comparison, so a lone list or pattern is a column for each model.
        each: dict[str, Names] = {column: column for column in named(table, typed)}
        labels, scores = ({}, each) if score else (each, {})
    return choose_truth(table, source, label, labels, scores), labels, scores
