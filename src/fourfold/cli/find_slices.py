"""`fourfold find-slices`"""

from typing import Annotated

from fourfold.cli.columns import Names, choose_columns, choose_truth
from fourfold.cli.commands import flag
from fourfold.cli.delivery import Delivery
from fourfold.cli.flags import COLUMNS, METRICS, Average, Label, Level, ModelThresholds, Query, Rows, Source
from fourfold.cli.grading import Grading
from fourfold.cli.mistakes import WrongRowFlags
from fourfold.cli.models import thresholds_of, typed_models
from fourfold.cli.slices import typed_columns
from fourfold.errors import InputError, UnmatchedScoresError

FIND_SLICES_EXAMPLES = """
fourfold find-slices predictions.csv
fourfold find-slices logs.parquet --label y --score p --features city,amount
fourfold find-slices test.csv --metric recall --threshold 0.2 --html out.html
fourfold find-slices test.csv --label y --score old --score new
"""


def find_slices(
    *,
    label: Label = None,
    score: Annotated[
        list[str] | None,
        flag(COLUMNS, "COL", "A model's scores: a column or, for many classes, a list or a pattern."),
    ] = None,
    prediction: Annotated[list[str] | None, flag(COLUMNS, "COL", "A model's predicted labels.")] = None,
    threshold: ModelThresholds = None,
    features: Annotated[
        list[str] | None,
        flag(COLUMNS, "COL", "The columns to search. Default: all others but IDs, text, folds and scores."),
    ] = None,
    query: Query = None,
    grading: Grading,
    rows: Rows,
    metric: Annotated[
        str | None,
        flag(METRICS, "NAME", "What worse means. Default: error_rate, or log_loss for probabilities."),
    ] = None,
    average: Average = None,
    level: Level = 0.95,
    limit: Annotated[int, flag(METRICS, "N", "The most slices to report.")] = 5,
    delivery: Delivery,
    wrong: WrongRowFlags,
    source: Source,
) -> None:
    """Search for slices where a model is clearly worse.

    Given --score or --prediction twice, it finds where the second model regresses from the first.
    """
    import fourfold

    wrong.check()
    delivery.check_paths(source.paths(), wrong_rows=wrong.wrong_rows)
    with source.opened(as_models=bool(grading.outcome)) as table, wrong.kept():
        answers: tuple[Names | dict[str, Names], ...]
        if graded := grading.options(table):
            labels, scores = dict[str, Names](), dict[str, Names]()
            truth, answers = None, (None, None)
        elif max(len(score or []), len(prediction or [])) == 2:
            labels, scores = answers = typed_models(table, prediction), typed_models(table, score)
            truth = choose_truth(table, source, label, labels, scores, command="find-slices")
        else:
            labels, scores = {}, {}
            truth, *chosen = choose_columns(table, source, label, prediction, score, command="find-slices")
            answers = tuple(chosen)
        try:
            result = fourfold.find_slices(
                truth,
                answers[0],
                answers[1],
                features=typed_columns(table, features or []) or None,
                metric=metric,
                limit=limit,
                threshold=thresholds_of(threshold or [], labels, scores),
                average=average,
                level=level,
                data=table,
                query=query,
                **graded,
                **source.options(),
                **rows.options(),
            )
        except UnmatchedScoresError as error:
            raise InputError(
                f"{error} To search for regressions, give --score twice: two models at a time."
            ) from error
        attachments = wrong.attachments(result, table)
    delivery.deliver(result, result.notes, attachments)
