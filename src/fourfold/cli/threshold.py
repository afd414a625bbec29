"""`fourfold threshold`"""

import sys
import warnings
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fourfold.cli.columns import choose_columns
from fourfold.cli.flags import COLUMNS, OUTPUT, Rows, Source, flag
from fourfold.cli.reporting import formatted
from fourfold.cli.running import REQUIREMENT_FAILED, emit, tell
from fourfold.cli.summaries import saved_summary
from fourfold.errors import InputError, UnmetGoalWarning
from fourfold.output import check_outputs, write_whole
from fourfold.results.summary import core_of

if TYPE_CHECKING:
    from fourfold.summaries.binary.score_table import ScoreTable

THRESHOLD_EXAMPLES = """
fourfold threshold tuning.csv --maximize f1
fourfold threshold tuning.csv --min-precision 0.9 --confidence 0.95
fourfold threshold tuning.csv --fp-cost 1 --fn-cost 20 --max-alerts 500
fourfold threshold tuning.csv --min-recall 0.95 --format value
"""

Format = Literal["table", "json", "markdown", "csv", "value"]
BEST, KEEP = "What to make best", "Constraints"


@dataclass
class Goal:
    maximize: Annotated[str | None, flag(BEST, "NAME", "A metric, such as f1, youden_j or mcc.")] = None
    beta: Annotated[float | None, flag(BEST, "B", "F-beta, where recall counts B times as much.")] = None
    fp_cost: Annotated[float | None, flag(BEST, "C", "The cost of a false positive, for least cost.")] = None
    fn_cost: Annotated[float | None, flag(BEST, "C", "The cost of a false negative.")] = None
    min_precision: Annotated[float | None, flag(KEEP, "P", "The least precision to accept.")] = None
    min_recall: Annotated[float | None, flag(KEEP, "P", "The least recall to accept.")] = None
    min_specificity: Annotated[float | None, flag(KEEP, "P", "The least specificity to accept.")] = None
    max_alert_rate: Annotated[float | None, flag(KEEP, "P", "The largest share to call positive.")] = None
    max_alerts: Annotated[int | None, flag(KEEP, "N", "The most of these cases to call positive.")] = None
    confidence: Annotated[
        float | None, flag(KEEP, "P", "The chance that the constraints hold on new data, such as 0.95.")
    ] = None


def threshold(
    *,
    label: Annotated[list[str] | None, flag(COLUMNS, "COL", "The true labels.")] = None,
    score: Annotated[list[str] | None, flag(COLUMNS, "COL", "Scores, higher for positive.")] = None,
    goal: Goal,
    rows: Rows,
    format: Annotated[
        Format,
        flag(OUTPUT, "FORM", "table, json, markdown, csv, or value for the threshold alone."),
    ] = "table",
    output: Annotated[
        str | None, flag(OUTPUT, "FILE", "Write that to a file, not to standard output.", "-o", "--output")
    ] = None,
    source: Source,
) -> None:
    """Choose the threshold that serves a goal best.

    Constraints alone maximize recall, except that --min-recall alone maximizes specificity.
    If no threshold keeps them, the closest is shown and the exit status is 1. FILE may also be saved summaries.
    """
    from fourfold.results.ranking import Ranking
    from fourfold.thresholds.goals import goal_of

    # A mistyped goal should not have to wait for a large file.
    goal_of(asdict(goal), 1)
    check_outputs([] if output is None else [output], source.paths())
    summary = saved_summary(source, rows, label=label, score=score)
    if summary is None:
        choice = _chosen(*_read(label, score, rows, source), goal)
    elif isinstance(summary, Ranking):
        choice = _chosen(core_of(summary), {"data": source.files}, [], goal)
    else:
        raise InputError("A threshold needs one score for each row. Summarize one --score column.")
    text = _text(choice, format, on_screen=output is None)
    if output is not None:
        # Written even if empty, so that an earlier run's threshold is not left to be taken for this one's.
        write_whole(output, text and text.rstrip("\n") + "\n")
    elif text:
        emit(text)
    for note in choice["notes"] if format in ("csv", "value") else []:
        tell(f"Note: {note}")
    if not choice["met"]:
        tell(f"Failed: the goal cannot be met: {choice['goal']['description']}.")
        sys.exit(REQUIREMENT_FAILED)


def _text(choice: dict[str, Any], form: Format, *, on_screen: bool) -> str:
    if form == "value":
        return choice["printed_threshold"] if choice["met"] else ""
    if form == "csv":
        from fourfold.views.contents.threshold import threshold_columns
        from fourfold.views.tidy import to_csv

        return to_csv(threshold_columns(choice))
    return formatted(choice, form, on_screen=on_screen)


def _read(
    label: list[str] | None, score: list[str] | None, rows: Rows, source: Source
) -> tuple["ScoreTable", dict[str, Any], list[str]]:
    """The scores of a table, with the record of the input and the notes about it."""
    from fourfold.evaluation.binary_setup import binary_tasks
    from fourfold.measure.backends import load_all
    from fourfold.measure.columns import Model
    from fourfold.options import Options

    with source.opened() as table:
        y_true, _, y_score = choose_columns(
            table, source, label, None, score, command="threshold", scores_only=True
        )
        if not (isinstance(y_true, str) and isinstance(y_score, str)):
            raise InputError(
                "A threshold is for two classes. Give one --label column and one --score column."
            )
        options = Options(data=table, **source.options(), **rows.options())
        inputs = load_all("Choosing a threshold", y_true, [Model("", None, y_score)], options)
    ((task, _),) = binary_tasks(inputs, options)
    assert task.table is not None
    return task.table, inputs.record, inputs.notes


def _chosen(table: "ScoreTable", record: dict[str, Any], notes: list[str], goal: Goal) -> dict[str, Any]:
    from fourfold.results.threshold_choice import choose

    with warnings.catch_warnings(action="ignore", category=UnmetGoalWarning):
        choice = choose(table, asdict(goal)).to_dict()
    positive, negative = table.labels
    notes = [*choice["notes"], *notes]
    return choice | {"notes": notes, "positive": positive, "negative": negative, "input": record}
