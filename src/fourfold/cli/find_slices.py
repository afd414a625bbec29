"""`fourfold find-slices`"""

import sys
from typing import Annotated

from fourfold.cli.columns import Names, choose_columns, choose_truth
from fourfold.cli.compare import thresholds_of, typed_models
from fourfold.cli.flags import COLUMNS, METRICS, OUTPUT, Label, Level, Rows, Source, flag
from fourfold.cli.reporting import put
from fourfold.cli.running import tell
from fourfold.cli.slices import typed_columns
from fourfold.errors import InputError, UnmatchedScoresError
from fourfold.output import check_outputs
from fourfold.results.result import Format, formatted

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
    threshold: Annotated[
        list[str] | None, flag(COLUMNS, "T", "Positive means score >= T. NAME=T sets it for one model.")
    ] = None,
    features: Annotated[
        list[str] | None,
        flag(COLUMNS, "COL", "The columns to search. Default: all others but IDs and free text."),
    ] = None,
    rows: Rows,
    metric: Annotated[
        str | None,
        flag(METRICS, "NAME", "What worse means. Default: error_rate, or log_loss for probabilities."),
    ] = None,
    average: Annotated[str | None, flag(METRICS, "HOW", "Over classes: macro, micro or weighted.")] = None,
    level: Level = 0.95,
    limit: Annotated[int, flag(OUTPUT, "N", "The most slices to report.")] = 5,
    format: Annotated[Format, flag(OUTPUT, "FORM", "table, json, markdown or csv.")] = "table",
    output: Annotated[
        str | None, flag(OUTPUT, "FILE", "Write that to a file, not to standard output.", "--output", "-o")
    ] = None,
    html: Annotated[str | None, flag(OUTPUT, "FILE", "Also write the report as one page.")] = None,
    source: Source,
) -> None:
    """Search the columns for slices where a model is clearly worse.

    Given --score or --prediction twice, it finds where the second model regresses from the first.
    """
    import fourfold

    check_outputs([path for path in (output, html) if path is not None], source.paths())
    with source.opened() as table:
        answers: tuple[Names | dict[str, Names], ...]
        if max(len(score or []), len(prediction or [])) == 2:
            labels, scores = typed_models(table, prediction), typed_models(table, score)
            truth = choose_truth(table, source, label, labels, scores, command="find-slices")
            answers, scored = (labels, scores), [name for name in scores if name not in labels]
        else:
            truth, *chosen = choose_columns(table, source, label, prediction, score, command="find-slices")
            answers, scored = tuple(chosen), []
        try:
            result = fourfold.find_slices(
                truth,
                answers[0],
                answers[1],
                features=typed_columns(table, features or []) or None,
                metric=metric,
                limit=limit,
                threshold=thresholds_of(threshold or [], scored),
                average=average,
                level=level,
                data=table,
                **source.options(),
                **rows.options(),
            )
        except UnmatchedScoresError as error:
            raise InputError(
                f"{error} To search for regressions, give --score twice: two models at a time."
            ) from error
    if html is not None:
        result.to_html(html)
        tell(f"Wrote {html}")
    put(formatted(result, format, sys.stdout if output is None else None), output)
    for note in result.notes if format == "csv" else []:
        tell(f"Note: {note}")
