"""`fourfold evaluate`, and `fourfold table` for four counts that are typed in"""

from typing import Annotated

from fourfold.cli.columns import UNLABELLED, choose_columns
from fourfold.cli.commands import flag, number
from fourfold.cli.delivery import Reporting
from fourfold.cli.flags import (
    COLUMNS,
    By,
    ByEach,
    Fold,
    Label,
    Measures,
    Query,
    Rows,
    Run,
    Source,
    one_or_named,
)
from fourfold.cli.grading import Grading
from fourfold.cli.mistakes import WrongRowFlags
from fourfold.cli.slices import GapFlags, slice_options
from fourfold.cli.summaries import saved_summary
from fourfold.errors import InputError, UnmatchedScoresError

EVALUATE_EXAMPLES = """
fourfold evaluate predictions.csv
fourfold evaluate logs.parquet --label fraud --score model --by country
fourfold evaluate digits.csv --label digit --score 'p_*' --html report.html
fourfold evaluate test.csv --require 'recall >= 0.8' --format markdown
fourfold evaluate attempts.csv --outcome passed --query task -k 2
fourfold evaluate tagged.conll --entities
"""


def evaluate(
    *,
    label: Label = None,
    score: Annotated[
        list[str] | None,
        flag(
            COLUMNS,
            "COL",
            "Scores, higher for positive. For many classes, repeat it or give a pattern: 'p_*'.",
        ),
    ] = None,
    prediction: Annotated[list[str] | None, flag(COLUMNS, "COL", "Predicted labels.")] = None,
    threshold: Annotated[
        list[str] | None,
        flag(COLUMNS, "T", "Positive means score >= T; 0.5 for probabilities. LABEL=T sets one label's."),
    ] = None,
    by: By = None,
    by_each: ByEach = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    grading: Grading,
    rows: Rows,
    measures: Measures,
    report: Reporting,
    gaps: GapFlags,
    wrong: WrongRowFlags,
    source: Source,
) -> None:
    """Measure one model, with error bars and warnings.

    FILE is CSV, TSV, JSON, JSON Lines, Parquet or xlsx, a folder or pattern of them, or - for standard input.
    Columns with usual names, such as label and score, need no flags. FILE may also be saved summaries, a CoNLL
    file, or a log of lm-eval or Inspect.
    """
    import fourfold

    options = (
        source.options() | rows.options() | measures.options([*report.required_metrics(), *gaps.metrics()])
    )
    wrong.check()
    gaps.check(has_slices=bool(by or by_each))
    thresholds = one_or_named("--threshold", threshold, number)
    report.check_paths(source.paths(), wrong_rows=wrong.wrong_rows)
    keys = {"query": query, "fold": fold, "run": run}
    of_rows = {"label": label, "score": score, "prediction": prediction, "by": by, "by_each": by_each} | keys
    of_rows |= vars(grading)
    if (summary := saved_summary(source, rows, wrong_rows=wrong.wrong_rows, **of_rows)) is not None:
        result = fourfold.evaluate(
            summary, threshold=thresholds, **measures.options(report.required_metrics())
        )
        report.conclude(result)
        return
    with source.opened() as table, wrong.kept():
        options |= grading.options(table)
        columns = (
            UNLABELLED if "outcome" in options else choose_columns(table, source, label, prediction, score)
        )
        options |= {"data": table, "threshold": thresholds} | keys | slice_options(table, by, by_each)
        try:
            result = fourfold.evaluate(*columns, **options)
        except UnmatchedScoresError as error:
            if len(score or []) > 1:
                raise InputError(f"{error} If each --score is a model, use fourfold compare.") from error
            raise
        attachments = wrong.attachments(result, table)
    report.conclude(gaps.added_to(result), gaps.require_each_gap or [], attachments)


CELLS = "The four counts"
TABLE_EXAMPLES = """
fourfold table --tp 26 --fp 14 --fn 15 --tn 58
fourfold table --tp 26 --fp 14 --fn 15 --tn 58 --metric sensitivity,specificity --prevalence 0.02
"""


def table(
    *,
    tp: Annotated[int, flag(CELLS, "N", "True positives.")],
    fp: Annotated[int, flag(CELLS, "N", "False positives.")],
    fn: Annotated[int, flag(CELLS, "N", "False negatives.")],
    tn: Annotated[int, flag(CELLS, "N", "True negatives.")],
    measures: Measures,
    report: Reporting,
) -> None:
    """Measure a 2x2 table that you type in."""
    import fourfold

    options = measures.options(report.required_metrics())
    report.check_paths([])
    report.conclude(fourfold.evaluate(fourfold.Confusion(tp=tp, fp=fp, fn=fn, tn=tn), **options))
