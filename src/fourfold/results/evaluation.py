"""What `evaluate` and `compare` return. They hold a report, and read from it only what is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypeVar

from fourfold.analysis.details import ClassDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import (
    GroupReport,
    LastingChange,
    Report,
    SliceKey,
    baseline,
    challengers,
    of_model,
    of_slice,
    slice_key,
    worked_out,
    worse_on,
)
from fourfold.arrays import Label
from fourfold.errors import listed, shown
from fourfold.inputs.numbers import check_whole
from fourfold.measure.record import MOST_LISTED, Judging
from fourfold.metrics.catalog import Kind
from fourfold.metrics.metric import canonical, measured_name
from fourfold.results.result import LoggableResult
from fourfold.results.wrapping import AnyRanking, public_confusion, public_ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fourfold.analysis.charts import Pictures
    from fourfold.analysis.gates import Check
    from fourfold.output import AnyPath
    from fourfold.results.checks import Checks, Gaps
    from fourfold.results.confusion import ClassConfusion, Confusion
    from fourfold.views.document import Medium, Section
    from fourfold.views.plots import PlotKind
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns, Entry

Found = TypeVar("Found")
Reported = TypeVar("Reported", bound="ReportResult")


class ByMetric(dict[str, Found]):
    """Finds `fbeta(2)` under any of its spellings."""

    def __missing__(self, name: str) -> Found:
        if (spelled := canonical(str(name))) not in self:
            raise KeyError(name)
        return self[spelled]


class ReportResult(LoggableResult):
    """A report or, given `group`, one of its slices."""

    _checks: Sequence[Check] = ()  # shown with the report, on the command line

    def __init__(self, report: Report, group: GroupReport | None = None) -> None:
        self._source, self._slice = report, group

    @property
    def _group(self) -> GroupReport:
        return self._source.whole if self._slice is None else self._slice

    @cached_property
    def _report(self) -> Report:
        return self._source if self._slice is None else of_slice(self._source, self._slice)

    @cached_property
    def _pictures(self) -> Pictures:
        from fourfold.analysis.charts import pictures_of

        return pictures_of(self._report)

    @property
    def kind(self) -> Kind:
        """One of "binary", "multiclass", "multilabel", "query", "outcome" and "entity"."""
        return self._source.kind

    @property
    def rows(self) -> int:
        return self._group.rows

    @property
    def level(self) -> float:
        return self._source.level

    @cached_property
    def notes(self) -> list[str]:
        """What could mislead a reader of these figures."""
        return list(self._report.whole.notes)

    @property
    def judges(self) -> dict[str, Judging]:
        """By model ("" in an evaluation): what its judge `alone` would say, its `agreement`, and the labels `saved`."""
        return dict(self._report.judgings or {})

    @cached_property
    def by(self) -> list[str]:
        """The columns that `slices` is keyed by."""
        return list(self._report.by)

    @cached_property
    def slices(self) -> dict[SliceKey, Self]:
        """A result for each value of `by`, or for each tuple of values if there are several columns.

        With `by_each`, a key is a column's name and its value.
        """
        report, result = self._report, type(self)
        return {slice_key(part): result(report, part) for part in report.slices}

    def plot(
        self, kind: PlotKind, *, ax: Axes | None = None, label: str | None = None, **options: object
    ) -> Axes:
        """Draw a chart with Matplotlib, on `ax` or in a new figure. A comparison overlays its models.

        `kind` is "roc", "pr", "det", "gain", "lift", "scores", "calibration", "net_benefit", "answered",
        "top_calibration", "confusion" or "slices". `label` names this result, for when several share the axes.

        Each curve takes `xlim`, `ylim` and `bands=False`. "roc", "scores" and "calibration" take `log`, and
        "calibration" also `up_to`, `bins` and `smooth=False`. "confusion" takes `shares=True`, and "slices" `metric`.
        """
        from fourfold.views.plots import draw_plot

        return draw_plot(kind, self._report, lambda: self._pictures, ax, label, options)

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
        from fourfold.results.mistakes import Part, Wanted, list_mistakes
        from fourfold.views.tidy import as_rows

        limit, names = (
            check_whole("limit", limit, 1, MOST_LISTED),
            [columns] if isinstance(columns, str) else columns,
        )
        part = Part(self._source, self._group.key)
        return as_rows(list_mistakes([part], Wanted(limit, true, predicted, list(names))).columns)

    def methods(self) -> str:
        """A paragraph for a paper, on the methods that this result used, with its references."""
        from fourfold.views.methods import report_methods

        return report_methods(self._report)

    def check(self, *conditions: str, each_slice: str | Sequence[str] = ()) -> Checks:
        """Test requirements such as "recall >= 0.8" or "roc_auc.low > 0.9". An undefined value fails.

        In a comparison they are about each challenger's difference from the baseline.
        Those in `each_slice` must hold in every slice.

        >>> from fourfold import Confusion, evaluate
        >>> evaluate(Confusion(tp=26, fp=14, fn=15, tn=58)).check("recall >= 0.8").failures
        ['FAIL recall >= 0.8: 0.6341, which is 0.1659 below the limit']
        """
        from fourfold.analysis.gates import check
        from fourfold.results.checks import Checks

        return Checks(
            check(self._report, conditions, [each_slice] if isinstance(each_slice, str) else each_slice)
        )

    def _json(self) -> Json:
        from fourfold.views.schema import report_json

        return report_json(self._report, self._checks)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.report import report_sections

        pictures = self._pictures if medium.is_page else {}
        return report_sections(self._report, pictures, medium, self._checks)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import report_columns

        return report_columns(self._report)

    def _entries(self) -> Iterator[Entry]:
        from fourfold.views.tidy import report_entries

        return report_entries(self._report)

    def __reduce__(self) -> tuple[type[Self], tuple[Report]]:
        return type(self), (worked_out(self._report),)


class Evaluation(ReportResult, Mapping[str, Estimate]):
    """One model's metrics by name, each an `Estimate`."""

    @cached_property
    def confusion(self) -> Confusion | ClassConfusion | None:
        """None where there are no predicted labels and no threshold."""
        return public_confusion(self._group.models[""].summaries)

    @cached_property
    def ranking(self) -> AnyRanking | None:
        """None where there are no scores."""
        return public_ranking(self._group.models[""].summaries)

    @cached_property
    def per_class(self) -> dict[Label, dict[str, Estimate]]:
        """For many classes or labels, each one's metrics against the rest."""
        details = self._group.models[""].details
        rows = details.per_class if isinstance(details, ClassDetails) else []
        return {row.label: ByMetric(row.estimates) for row in rows}

    @property
    def worse(self) -> list[str] | None:
        """On a slice, the metrics on which it is clearly worse than the other slices."""
        return None if self._group.worse is None else worse_on(self._group, "")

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
        from fourfold.analysis.gaps import gap_table
        from fourfold.results.checks import Gaps

        return Gaps(self._report, gap_table(self._report, metric, reference))

    def __getitem__(self, name: str) -> Estimate:
        estimates = self._group.models[""].estimates
        return estimates[measured_name(name, estimates, KeyError)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._group.models[""].estimates)

    def __len__(self) -> int:
        return len(self._group.models[""].estimates)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


class Comparison(ReportResult, Mapping[str, dict[str, Difference]]):
    """For each challenger by name, its `Difference` from the baseline on each metric."""

    @property
    def baseline(self) -> str:
        return baseline(self._source)

    @cached_property
    def models(self) -> dict[str, Evaluation]:
        """Each model on its own, the baseline first."""
        return {name: Evaluation(of_model(self._source, self._group, name)) for name in self._group.models}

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
        return ByMetric(self._group.differences[challenger])

    def __iter__(self) -> Iterator[str]:
        return iter(challengers(self._source))

    def __len__(self) -> int:
        return len(challengers(self._source))

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


def report_in(result: ReportResult) -> Report:
    return result._report


def with_gaps(result: Evaluation, metrics: Sequence[str], references: list[str]) -> Evaluation:
    """The result with the gaps in some metrics as a part of it."""
    from fourfold.analysis.gaps import gap_table

    tables = {
        table.metric: table for table in (gap_table(result._report, name, references) for name in metrics)
    }
    return Evaluation(replace(result._report, gaps=list(tables.values())))


def with_checks(
    result: Reported, overall: Sequence[str], each_slice: Sequence[str], each_gap: Sequence[str] = ()
) -> tuple[Reported, list[str]]:
    """The result with the outcome of requirements as a part of it, and sentences on those that failed."""
    from fourfold.analysis.gates import check, check_gaps
    from fourfold.views.contents.checks import failure_lines

    checked = type(result)(result._report)
    checked._checks = [
        *(check(result._report, overall, each_slice) if overall or each_slice else ()),
        *(check_gaps(result._report, each_gap) if each_gap else ()),
    ]
    return checked, failure_lines(checked._checks)


def save_plot(result: ReportResult, kind: str, path: AnyPath) -> None:
    from fourfold.views import plots

    plots.save_plot(kind, result._report, lambda: result._pictures, path)
