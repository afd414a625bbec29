"""What `evaluate` and `compare` return, with their gaps and checks. They read from a report only what is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Self, TypeVar

from fourfold import views
from fourfold.analysis import gates
from fourfold.analysis.changes import LastingChange
from fourfold.analysis.details import ClassDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.gaps import gap_report
from fourfold.analysis.gates import Check
from fourfold.analysis.report import GroupReport, Report, SliceKey
from fourfold.arrays import Label
from fourfold.errors import listed, shown
from fourfold.inputs.numbers import check_whole
from fourfold.measure.record import MOST_LISTED
from fourfold.metrics.metric import measured_name
from fourfold.results.confusion import ClassConfusion, Confusion
from fourfold.results.ranking import AnyRanking, public_confusion, public_ranking
from fourfold.results.result import ByKey, Found, LoggableResult, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fourfold.analysis.charts import Pictures
    from fourfold.output import AnyPath
    from fourfold.views.document import Medium, Section
    from fourfold.views.plots import PlotKind
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns, Entry

Reported = TypeVar("Reported", bound="ReportResult")


@dataclass(frozen=True, repr=False)
class Checks:
    """The outcome of `check`. It is true if every requirement holds, and prints as a list of them."""

    _checks: Sequence[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self._checks)

    @property
    def failures(self) -> list[str]:
        """Sentences on what failed, and by how much."""
        return [*chain(*gates.outcomes(self._checks, passed=False))]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return views.text.to_text(views.contents.check_sections(self._checks))


class Gaps(Result, ByKey[SliceKey, Difference]):
    """For each slice but the reference, its metric minus the reference's."""

    def __init__(self, report: Report) -> None:
        self._report, (self._metric,) = report, report.gaps

    @cached_property
    def _found(self) -> dict[SliceKey, Difference]:
        return {gap.slice.slice_key: gap.difference for gap in self._report.gaps[self._metric]}

    def check(self, *conditions: str) -> Checks:
        """Test requirements that every gap must meet, such as "fpr.high < 0.05". An undefined gap fails."""
        return Checks(gates.check_gaps(self._report, conditions))

    def __getitem__(self, key: SliceKey) -> Difference:
        if key not in self._found:
            raise KeyError(f"{shown(key)} is the reference, or no slice. There are gaps for {listed(self)}.")
        return self._found[key]

    def _json(self) -> Json:
        report = self._report
        body = {"rows": report.whole.rows, "metric": self._metric}
        return views.schema.framed("gaps", report, body | {"gaps": views.schema.gaps_json(report)})

    def _sections(self, medium: Medium) -> list[Section]:
        return views.contents.gap_sections(self._report, medium)

    def _columns(self) -> Columns:
        return views.tidy.gap_columns(self._report)


class ByMetric(dict[str, Found]):
    """Finds `fbeta(2)` under any of its spellings."""

    def __missing__(self, name: str) -> Found:
        return self[measured_name(name, self, KeyError)]


class ReportResult(LoggableResult):
    """A report or, given `group`, one of its slices.

    Attributes:
        kind: One of "binary", "multiclass", "multilabel", "query", "outcome" and "entity".
        judges: By model ("" in an evaluation): what its judge `alone` would say, its `agreement`, and the labels
            `saved`.
        by: The columns that `slices` is keyed by.
    """

    level: float
    _checks: Sequence[Check] = ()  # shown with the report, on the command line

    def __init__(self, report: Report, group: GroupReport | None = None) -> None:
        self._source, self._group = report, group or report.whole
        self.kind, self.level = report.kind, report.level
        self.judges = {} if group else dict(report.judgings or {})
        self.by = [] if group else list(report.by)

    @property
    def rows(self) -> int:
        return self._group.rows

    @cached_property
    def _report(self) -> Report:
        return self._source if self._group is self._source.whole else self._source.of_slice(self._group)

    @cached_property
    def _pictures(self) -> Pictures:
        from fourfold.analysis.charts import pictures_of

        return pictures_of(self._report)

    @cached_property
    def notes(self) -> list[str]:
        """What could mislead a reader of these figures."""
        return list(self._report.whole.notes)

    @cached_property
    def slices(self) -> dict[SliceKey, Self]:
        """A result for each value of `by`, or for each tuple of values if there are several columns.

        With `by_each`, a key is a column's name and its value.
        """
        report, result = self._report, type(self)
        return {part.slice_key: result(report, part) for part in report.slices}

    def plot(
        self, kind: PlotKind, *, ax: Axes | None = None, label: str | None = None, **options: object
    ) -> Axes:
        """Draw a chart with Matplotlib, on `ax` or in a new figure. A comparison overlays its models.

        `kind` is "roc", "pr", "det", "gain", "lift", "scores", "calibration", "net_benefit", "answered",
        "top_calibration", "confusion" or "slices". `label` names this result, for when several share the axes.

        Each curve takes `xlim`, `ylim` and `bands=False`. "roc", "scores" and "calibration" take `log`, and
        "calibration" also `up_to`, `bins` and `smooth=False`. "confusion" takes `shares=True`, and "slices" `metric`.
        """
        drawing = views.plots.of_report(kind, self._report, lambda: self._pictures, label, **options)
        return views.plots.show(drawing, ax)

    def mistakes(
        self,
        limit: int = 100,
        *,
        true: Label | None = None,
        predicted: Label | None = None,
        columns: str | Sequence[str] = (),
    ) -> list[dict[str, object]]:
        """The wrong rows, the most confident first; in a comparison, those that the baseline has right.

        A slice lists its own. `true` and `predicted` choose by class, and `columns` of `data` are copied beside each.
        `row` counts a file's data rows from 1. With no file, it is the position from 0.
        Entities come in order, each with its kind of `mistake`, its `sentence`, and where it starts and ends there.

        >>> from fourfold import evaluate
        >>> evaluate([0, 1, 1], y_score=[0.6, 0.1, 0.8]).mistakes(limit=1)
        [{'file': None, 'row': 1, 'true': 1, 'predicted': 0, 'score': 0.1}]
        """
        from fourfold.measure.memory.mistakes import Wanted
        from fourfold.results.mistakes import Part, list_mistakes

        names = [columns] if isinstance(columns, str) else list(columns)
        wanted = Wanted(check_whole("limit", limit, 1, MOST_LISTED), true, predicted, names)
        return views.tidy.as_rows(list_mistakes([Part(self._source, self._group.key)], wanted).columns)

    def methods(self) -> str:
        """A paragraph for a paper, on the methods that this result used, with its references."""
        return views.methods.report_methods(self._report)

    def check(self, *conditions: str, each_slice: str | Sequence[str] = ()) -> Checks:
        """Test requirements such as "recall >= 0.8" or "roc_auc.low > 0.9". An undefined value fails.

        In a comparison they are about each challenger's difference from the baseline.
        Those in `each_slice` must hold in every slice.

        >>> from fourfold import Confusion, evaluate
        >>> evaluate(Confusion(tp=26, fp=14, fn=15, tn=58)).check("recall >= 0.8").failures
        ['FAIL recall >= 0.8: 0.6341, which is 0.1659 below the limit']
        """
        each_slice = [each_slice] if isinstance(each_slice, str) else each_slice
        return Checks(gates.check(self._report, conditions, each_slice))

    def _json(self) -> Json:
        return views.schema.report_json(self._report, self._checks)

    def _sections(self, medium: Medium) -> list[Section]:
        pictures = self._pictures if medium.is_page else {}
        return views.contents.report_sections(self._report, pictures, medium, self._checks)

    def _columns(self) -> Columns:
        return views.tidy.report_columns(self._report)

    def _entries(self) -> Iterator[Entry]:
        return views.tidy.report_entries(self._report)

    def __reduce__(self) -> tuple[type[Self], tuple[Report]]:
        return type(self), (self._report,)


class Evaluation(ReportResult, ByKey[str, Estimate]):
    """One model's metrics by name, each an `Estimate`."""

    @cached_property
    def confusion(self) -> Confusion | ClassConfusion | None:
        """None where there are no predicted labels and no threshold."""
        return public_confusion(self._group.models[""].summaries)

    @cached_property
    def ranking(self) -> AnyRanking | None:
        """None where there are no scores."""
        return public_ranking(self._group.models[""].summaries, self._report.ranked_from)

    @cached_property
    def per_class(self) -> dict[Label, dict[str, Estimate]]:
        """For many classes or labels, each one's metrics against the rest."""
        details = self._group.models[""].details
        rows = details.per_class if isinstance(details, ClassDetails) else []
        return {row.label: ByMetric(row.estimates) for row in rows}

    @property
    def worse(self) -> list[str] | None:
        """On a slice, the metrics on which it is clearly worse than the other slices."""
        return None if self._group.worse is None else self._group.worse_on("")

    @property
    def changes(self) -> list[LastingChange]:
        """By period, the lasting steps and trends that are clear, the clearest first.

        Each has `metric`, `since`, `before`, `after`, `difference` and `shape`, which is "step" or "trend".
        """
        return list(self._report.changes or ())

    def gaps(self, metric: str, reference: SliceKey | Mapping[str, Label] = None) -> Gaps:
        """For each other slice, its metric minus the reference's: a `Difference` with Holm's correction.

        `reference` is a key of `slices`, by default the largest slice. With `by_each`, it maps columns to values.

        >>> from fourfold import evaluate
        >>> result = evaluate([1, 1, 1, 1], [1, 0, 1, 0], counts=[56, 14, 48, 32], by=["a", "a", "b", "b"])
        >>> print(result.gaps("recall", reference="b")["a"])
        +0.2000 [+0.0524, +0.3339], p = 0.0081
        """
        return Gaps(gap_report(self._report, [metric], reference))

    def __getitem__(self, name: str) -> Estimate:
        return self._found[measured_name(name, self._found, KeyError)]

    @property
    def _found(self) -> Mapping[str, Estimate]:
        return self._group.models[""].estimates


class Comparison(ReportResult, ByKey[str, dict[str, Difference]]):
    """For each challenger by name, its `Difference` from the baseline on each metric."""

    @property
    def baseline(self) -> str:
        return self._source.baseline

    @cached_property
    def models(self) -> dict[str, Evaluation]:
        """Each model on its own, the baseline first."""
        return {name: Evaluation(self._source.of_model(self._group, name)) for name in self._group.models}

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """One sentence for each challenger."""
        return dict(self._group.verdicts)

    @cached_property
    def worse(self) -> dict[str, list[str]] | None:
        """On a slice, for each challenger, the metrics on which it clearly regresses there."""
        return None if self._group.worse is None else dict(self._group.worse)

    def __getitem__(self, challenger: str) -> dict[str, Difference]:
        if challenger not in self._group.differences:
            raise KeyError(
                f"{shown(challenger)} is not one of the challengers ({listed(self)}). For a difference, write "
                "result[challenger][metric]; for a model's own value, result.models[model][metric]."
            )
        return ByMetric(self._found[challenger])

    @property
    def _found(self) -> Mapping[str, dict[str, Difference]]:
        return self._group.differences


def report_in(result: ReportResult) -> Report:
    return result._report


def with_gaps(result: Evaluation, metrics: Sequence[str], references: list[str]) -> Evaluation:
    """The result with the gaps in some metrics as a part of it."""
    return Evaluation(gap_report(result._report, metrics, references)) if metrics else result


def with_checks(
    result: Reported, overall: Sequence[str], each_slice: Sequence[str], each_gap: Sequence[str] = ()
) -> tuple[Reported, list[str]]:
    """The result with the outcome of requirements as a part of it, and sentences on those that failed."""
    checked = type(result)(result._report)
    checked._checks = [
        *(gates.check(result._report, overall, each_slice) if overall or each_slice else ()),
        *(gates.check_gaps(result._report, each_gap) if each_gap else ()),
    ]
    return checked, Checks(checked._checks).failures


def save_plot(result: ReportResult, kind: str, path: AnyPath) -> None:
    views.plots.save(views.plots.of_report(kind, result._report, lambda: result._pictures), path)
