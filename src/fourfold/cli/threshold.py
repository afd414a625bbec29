"""`fourfold threshold`"""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from fourfold.cli.columns import choose_columns
from fourfold.cli.commands import flag
from fourfold.cli.delivery import BY_NAME, Delivery
from fourfold.cli.flags import COLUMNS, OUTPUT, Rows, Source
from fourfold.cli.running import REQUIREMENT_FAILED, tell
from fourfold.cli.summaries import saved_summary
from fourfold.errors import InputError, UnmetGoalWarning
from fourfold.results.result import Format, Result

if TYPE_CHECKING:
    from fourfold.reading.inputs import Provenance
    from fourfold.thresholds.cuts import Cuts

THRESHOLD_EXAMPLES = """
fourfold threshold tuning.csv --maximize f1
fourfold threshold tuning.csv --min-precision 0.9 --confidence 0.95
fourfold threshold tuning.csv --fp-cost 1 --fn-cost 20 --max-alerts 500
fourfold threshold tuning.csv --min-recall 0.95 --format value
"""

BEST, KEEP = "What to make best", "Constraints"


@dataclass
class GoalFlags:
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


@dataclass
class ThresholdDelivery(Delivery):
    format: Annotated[
        Literal[Format, "value"] | None,
        flag(OUTPUT, "FORM", f"table, json, markdown, csv, or value for the threshold alone. {BY_NAME}"),
    ] = None  # type: ignore[assignment]

    def content(self, result: Result, notes: Sequence[str]) -> str | bytes:
        if self.form != "value":
            return super().content(result, notes)
        found = result.to_dict()
        return found["printed_threshold"] if found["met"] else ""


def threshold(
    *,
    label: Annotated[list[str] | None, flag(COLUMNS, "COL", "The true labels.")] = None,
    score: Annotated[list[str] | None, flag(COLUMNS, "COL", "Scores, higher for positive.")] = None,
    goal: GoalFlags,
    delivery: ThresholdDelivery,
    rows: Rows,
    source: Source,
) -> None:
    """Choose the threshold that serves a goal best.

    Constraints alone maximize recall, except that --min-recall alone maximizes specificity.
    If no threshold keeps them, the closest is shown and the exit status is 1. FILE may also be saved summaries.
    """
    from fourfold.results.threshold_choice import ThresholdChoice
    from fourfold.thresholds.choice import choose
    from fourfold.thresholds.goals import goal_of

    # A mistyped goal should not have to wait for a large file.
    goal_of(asdict(goal), 1)
    delivery.check_paths(source.paths())
    with (
        _opened(label, score, goal, rows, source) as (cuts, provenance, notes),
        warnings.catch_warnings(action="ignore", category=UnmetGoalWarning),
    ):
        choice = choose(cuts, asdict(goal))
    choice.notes.extend(notes)
    delivery.deliver(ThresholdChoice(choice, provenance), choice.notes)
    if not choice.met:
        tell(f"Failed: the goal cannot be met: {choice.goal}.")
        sys.exit(REQUIREMENT_FAILED)


@contextmanager
def _opened(
    label: list[str] | None, score: list[str] | None, goal: GoalFlags, rows: Rows, source: Source
) -> Iterator[tuple["Cuts", "Provenance", list[str]]]:
    """The cuts of a table's or a summary's scores, where they came from, and the notes about them."""
    from fourfold.measure.thresholding import opened_cuts
    from fourfold.options import Options
    from fourfold.reading.inputs import Model, Provenance
    from fourfold.results.ranking import Ranking
    from fourfold.results.summary import core_of, set_aside_of
    from fourfold.thresholds.cuts import TableCuts

    if (summary := saved_summary(source, rows, label=label, score=score)) is not None:
        if not isinstance(summary, Ranking):
            raise InputError("A threshold needs one score for each row. Summarize one --score column.")
        if goal.confidence is not None:
            set_aside_of(summary).require_units("--confidence")
        yield TableCuts(core_of(summary)), Provenance(set_aside_of(summary).origin), []
        return
    with source.opened() as table:
        y_true, _, y_score = choose_columns(
            table, source, label, None, score, command="threshold", scores_only=True
        )
        if not (isinstance(y_true, str) and isinstance(y_score, str)):
            raise InputError(
                "A threshold is for two classes. Give one --label column and one --score column."
            )
        options = Options(data=table, **source.options(), **rows.options())
        with opened_cuts(y_true, Model("", None, y_score), options) as (cuts, inputs):
            yield cuts, inputs.provenance, inputs.notes
