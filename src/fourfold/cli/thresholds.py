"""The commands that cut one column of scores: `threshold` and `gains`."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

import fourfold
from fourfold.cli.commands import COLUMNS, INTERVALS, OUTPUT, comma_lists, flag, number
from fourfold.cli.delivery import BY_NAME, Delivery
from fourfold.cli.flags import LEVEL, Columns, Rows
from fourfold.cli.running import REQUIREMENT_FAILED, tell, tell_notes
from fourfold.errors import InputError, UnmetGoalWarning
from fourfold.results.result import Format

if TYPE_CHECKING:
    from fourfold.reading.inputs import Provenance
    from fourfold.thresholds.cuts import Cuts

_BEST, _KEEP, _CUTS = "What to make best", "Constraints", "Where to cut"


class _OfScores(Columns, Rows, Delivery):
    without = "y_pred threshold abstain background"

    y_true: list[str] = flag(COLUMNS, "COL", "The true labels.")
    y_score: list[str] = flag(COLUMNS, "COL", "Scores, higher for positive.")


class ChooseThreshold(_OfScores):
    """Choose the threshold that serves a goal best.

    Constraints alone maximize recall, except that --min-recall alone maximizes specificity.
    If no threshold keeps them, the closest is shown and the exit status is 1. FILE may also be saved summaries.
    """

    examples = """
    fourfold threshold tuning.csv --maximize f1
    fourfold threshold tuning.csv --min-precision 0.9 --confidence 0.95
    fourfold threshold tuning.csv --fp-cost 1 --fn-cost 20 --max-alerts 500
    fourfold threshold tuning.csv --min-recall 0.95 --format value
    """

    maximize: str | None = flag(_BEST, "NAME", "A metric, such as f1, youden_j or mcc.")
    beta: float | None = flag(_BEST, "B", "F-beta, where recall counts B times as much.")
    fp_cost: float | None = flag(_BEST, "C", "The cost of a false positive, for least cost.")
    fn_cost: float | None = flag(_BEST, "C", "The cost of a false negative.")
    min_precision: float | None = flag(_KEEP, "P", "The least precision to accept.")
    min_recall: float | None = flag(_KEEP, "P", "The least recall to accept.")
    min_specificity: float | None = flag(_KEEP, "P", "The least specificity to accept.")
    max_alert_rate: float | None = flag(_KEEP, "P", "The largest share to call positive.")
    max_alerts: int | None = flag(_KEEP, "N", "The most of these cases to call positive.")
    confidence: float | None = flag(_KEEP, "P", "The chance that they hold on new data, such as 0.95.")
    format: Literal[Format, "value"] | None = flag(  # type: ignore[assignment]
        OUTPUT, "FORM", f"table, json, markdown, csv, or value for the threshold alone. {BY_NAME}"
    )

    def check(self) -> None:
        from fourfold.thresholds.choice import goal_of

        self.goal = {
            name: getattr(self, name) for name, each in self.flags.items() if each.heading in (_BEST, _KEEP)
        }
        goal_of(self.goal, 1)
        super().check()

    def execute(self) -> None:
        from fourfold.results.threshold_choice import ThresholdChoice
        from fourfold.thresholds.choice import choose

        with (
            self._cuts() as (cuts, provenance, notes),
            warnings.catch_warnings(action="ignore", category=UnmetGoalWarning),
        ):
            choice = choose(cuts, self.goal)
        choice.notes.extend(notes)
        self.deliver(ThresholdChoice(choice, provenance), choice.notes)
        if not choice.met:
            tell(f"Failed: the goal cannot be met: {choice.goal}.")
            sys.exit(REQUIREMENT_FAILED)

    @contextmanager
    def _cuts(self) -> Iterator[tuple["Cuts", "Provenance", list[str]]]:
        """The cuts of a table's or a summary's scores, where they came from, and the notes about them."""
        from fourfold.measure.thresholding import opened_cuts
        from fourfold.options import Options
        from fourfold.reading.inputs import Model, Provenance
        from fourfold.results.summary import core_of, set_aside_of
        from fourfold.thresholds.cuts import TableCuts

        if (summary := self.saved_summary()) is not None:
            if not isinstance(summary, fourfold.Ranking):
                raise InputError("A threshold needs one score for each row. Summarize one --score column.")
            if self.confidence is not None:
                set_aside_of(summary).require_units("--confidence")
            yield TableCuts(core_of(summary)), Provenance(set_aside_of(summary).origin), []
            return
        with self.opened() as table:
            y_true, _, y_score, _ = self.one_model(table).values()
            if not (isinstance(y_true, str) and isinstance(y_score, str)):
                raise InputError(
                    "A threshold is for two classes. Give one --label column and one --score column."
                )
            with opened_cuts(y_true, Model("", None, y_score), Options(**self.options(table))) as (
                cuts,
                inputs,
            ):
                yield cuts, inputs.provenance, inputs.notes


class TabulateGains(_OfScores):
    """Tabulate deciles, or several thresholds, with error bars.

    FILE may also be saved summaries.
    """

    examples = """
    fourfold gains predictions.csv
    fourfold gains test.csv --label fraud --score model --at 0.05,0.1,0.2 -o gains.xlsx
    """

    bins: int | None = flag(_CUTS, "N", "Into so many bins of equal size. Default: 10.")
    at: list[str] = flag(_CUTS, "T", "At these thresholds, such as 0.05,0.1.")
    level: float | None = LEVEL

    def execute(self) -> None:
        from fourfold.results.ranking import ThinnedRanking

        try:
            thresholds = [*map(number, comma_lists(self.at))] or None
        except ValueError:
            raise InputError(f"--at takes numbers, such as 0.05,0.1, and not {' '.join(self.at)}.") from None
        ranking: object = self.saved_summary()
        if ranking is None:
            with self.opened() as table:
                result = fourfold.evaluate(metrics="roc_auc", **self.one_model(table), **self.options(table))
            ranking = result.ranking
            tell_notes(result.notes)
        if not isinstance(ranking, fourfold.Ranking | ThinnedRanking):
            raise InputError("A table of gains needs two classes, and one score for each row.")
        self.deliver(ranking.table(self.bins, at=thresholds, **self.given(INTERVALS)), [])
