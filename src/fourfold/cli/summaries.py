"""`fourfold summarize` and `fourfold merge`, and the saved summaries that other commands read."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from fourfold import progress
from fourfold.cli.columns import choose_columns
from fourfold.cli.commands import flag
from fourfold.cli.flags import COLUMNS, OUTPUT, Label, Rows, Source
from fourfold.cli.running import tell
from fourfold.errors import InputError, counted, option
from fourfold.output import SUMMARY_FILE, check_outputs

if TYPE_CHECKING:
    from fourfold.results.wrapping import Summary

SUMMARIZE_EXAMPLES = """
fourfold summarize monday.csv -o monday.ffs
fourfold summarize shard.parquet --label fraud --score model --cluster user -o shard.ffs
"""
MERGE_EXAMPLES = """
fourfold merge monday.ffs tuesday.ffs -o both.ffs
fourfold merge 'days/*.ffs' -o month.ffs
"""

SummaryFile = Annotated[str, flag(OUTPUT, "FILE", "The summary to write, such as day.ffs.", "--output", "-o")]


def summarize(
    *,
    label: Label = None,
    score: Annotated[
        list[str] | None,
        flag(COLUMNS, "COL", "Scores. For many classes, repeat it or give a pattern: 'p_*'."),
    ] = None,
    prediction: Annotated[list[str] | None, flag(COLUMNS, "COL", "Predicted labels.")] = None,
    output: SummaryFile,
    rows: Rows,
    source: Source,
) -> None:
    """Save a summary of rows, to merge and evaluate later.

    FILE is any table that `fourfold evaluate` reads. A summary is of scores or of predicted labels.
    """
    from fourfold.api.summarizing import summarize_table
    from fourfold.options import Options

    takes_both = bool(rows.abstain) or rows.score_type == ["confidence"]
    if score and prediction and not takes_both:
        raise InputError("A summary is of --score or of --prediction. Make a summary of each.")
    check_outputs([(output, SUMMARY_FILE)], source.paths())
    with source.opened() as table:
        truth, predicted, scores = choose_columns(
            table, source, label, prediction, score, command="summarize"
        )
        if predicted and scores and not takes_both:
            predicted = None
            tell("Using the scores. For a summary of the predicted labels, give --prediction.")
        options = Options(data=table, **source.options(), **rows.options())
        summary, notes = summarize_table(truth, predicted, scores, options)
    for note in notes:
        tell(f"Note: {note}")
    _save(summary, output)


def merge(*, files: Annotated[list[str], flag(None, "SUMMARY...", "")], output: SummaryFile) -> None:
    """Merge saved summaries into one.

    SUMMARY is a file from `fourfold summarize`, or a folder or pattern of them.
    """
    import fourfold

    check_outputs([(output, SUMMARY_FILE)], Source(files).paths())
    progress.listener.get()("Merging", None)
    _save(fourfold.merge(files), output)


def _save(summary: "Summary", path: str) -> None:
    summary.save(path)
    tell(f"Wrote {path}: a summary of {counted(summary.rows, 'row')}")


def saved_summary(source: Source, rows: Rows, **of_rows: Any) -> "Summary | None":
    """The merged files, or None if they are tables. `of_rows` are the other flags that only a table takes."""
    import fourfold
    from fourfold.summaries.saved.files import is_summary

    # Of the summaries, and of the tables
    first = {is_summary(path): path for path in reversed(Source(source.files).paths())}
    if True not in first:
        return None
    if False in first:
        raise InputError(
            f"{first[True]} is a saved summary, and {first[False]} is not. Name summaries alone, or tables alone."
        )
    given = of_rows | source.flags() | asdict(rows) | {"missing": rows.missing != "error"}
    if name := next(
        (name for name, value in given.items() if value is not None and value is not False), None
    ):
        raise InputError(
            f"{option(name)} does not apply to a saved summary, which has no columns or rows to choose from. "
            "Leave it out, or name the table."
        )
    return fourfold.merge(source.files)
