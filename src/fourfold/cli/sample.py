"""`fourfold sample`"""

import sys
from typing import Annotated, Any

from fourfold.cli.columns import named
from fourfold.cli.commands import flag, number
from fourfold.cli.flags import COLUMNS, OUTPUT, ROWS, ModelThresholds, Source, one_or_named
from fourfold.cli.models import split_name, thresholds_of, typed_models
from fourfold.cli.running import emit, tell

SAMPLE_EXAMPLES = """
fourfold sample scored.parquet --score p --threshold 0.8 --size 1000 -o todo.csv
fourfold sample scored.csv --score old --score new --size 500 -o todo.xlsx
fourfold sample answers.csv --judge llm --size 200 -o todo.csv
"""


def sample(
    *,
    size: Annotated[int, flag(OUTPUT, "N", "How many rows to choose.")],
    output: Annotated[
        str, flag(OUTPUT, "FILE", "A new .csv, .tsv, .parquet or .xlsx file.", "--output", "-o")
    ],
    seed: Annotated[int, flag(OUTPUT, "N", "The same seed chooses the same rows.")] = 0,
    score: Annotated[
        list[str] | None,
        flag(COLUMNS, "COL", "Scores; for many classes, a pattern: 'p_*'. Give two to compare models."),
    ] = None,
    prediction: Annotated[list[str] | None, flag(COLUMNS, "COL", "Predicted labels, likewise.")] = None,
    judge: Annotated[str | None, flag(COLUMNS, "COL", "A cheap label or probability on every row.")] = None,
    threshold: ModelThresholds = None,
    label: Annotated[
        str | None, flag(COLUMNS, "COL", "The column for the true labels. Default: label.")
    ] = None,
    positive: Annotated[
        str | None, flag(ROWS, "LABEL", "The positive class, unless that is 1 or true.")
    ] = None,
    score_type: Annotated[list[str] | None, flag(ROWS, "TYPE", "As for evaluate.")] = None,
    source: Source,
) -> None:
    """Choose the rows to label, so that few labels give true figures.

    It writes them in random order, says what margins to expect, and prints the command that evaluates them.
    """
    import fourfold
    from fourfold.results.result import formatted
    from fourfold.results.sample import check_sample_file
    from fourfold.views.document import printable

    check_sample_file(output)
    options: dict[str, Any] = source.options() | {"score_type": one_or_named("--score-type", score_type, str)}
    del options["fold_case"]
    with source.opened() as table:
        labels: Any = typed_models(table, prediction)
        scores: Any = typed_models(table, score)
        is_named = any(split_name(table, entry)[0] for entry in [*(score or []), *(prediction or [])])
        if is_named or len(labels) > 1 or len(scores) == 2:
            thresholds = thresholds_of(threshold or [], labels, scores)
        else:
            thresholds = one_or_named("--threshold", threshold, number)
            labels, scores = (
                {"model": named(table, typed)} if typed else None for typed in (prediction, score)
            )
        result = fourfold.sample(
            labels,
            scores,
            size=size,
            judge=judge,
            threshold=thresholds,
            positive=positive,
            y_true=label,
            seed=seed,
            data=table,
            **options,
        )
    result.save(output)
    tell(f"Wrote {output}")
    emit(f"{formatted(result, 'table', sys.stdout)}\n{printable(result.command(output))}\n")
