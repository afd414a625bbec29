"""What `find_slices` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, overload

from fourfold.analysis.estimates import Difference
from fourfold.analysis.report import worked_out
from fourfold.analysis.weak_slices import Reason, SearchReport, WeakSlice
from fourfold.inputs.features import Extent
from fourfold.results.evaluation import Comparison, Evaluation
from fourfold.results.result import Result
from fourfold.wording.labels import condition

if TYPE_CHECKING:
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns


@dataclass(frozen=True)
class FoundSlice:
    """One slice that `find_slices` found."""

    where: dict[str, Extent]  # by column: a value, a range [low, high), or None for a missing value
    condition: str  # the same in words
    rows: int
    # The metric minus the rest's, or the challenger's minus the baseline's, with an interval that allows for the search
    difference: Difference
    cost: float  # the size of that difference, times the slice's share of the rows
    reason: Reason | None  # "harder", "class mix" or "shifted"; None for two models and oe_ratio
    foreseen: bool | None  # whether rows with such scores do as badly elsewhere; None if that cannot be told
    defect: bool  # False if the rows are merely harder: the scores or the classes explain the gap, and it ranks fairly
    # Some metrics on all the other rows; for two models, their changes
    rest: dict[str, float] = field(repr=False)
    # Of its rows, as if they had been named in advance
    evaluation: Evaluation | Comparison = field(repr=False)

    def __str__(self) -> str:
        return f"{self.condition}: {self.rows:,} rows, {self.difference}"


def _public(found: WeakSlice) -> FoundSlice:
    *baseline, own = found.rest.values()
    rest = (
        {name: own[name] - baseline[0][name] for name in own if name in baseline[0]}
        if baseline
        else dict(own)
    )
    named = replace(found.report, settings={**found.report.settings, "slice": condition(found.where)})
    evaluation = Comparison(named) if baseline else Evaluation(named)
    return FoundSlice(
        dict(found.where),
        condition(found.where),
        evaluation.rows,
        found.difference,
        found.cost,
        found.reason,
        found.foreseen,
        found.defect,
        rest,
        evaluation,
    )


class FoundSlices(Result, Sequence[FoundSlice]):
    """The slices where a model is clearly worse, if any: defects and then merely harder ones, each by cost."""

    def __init__(self, report: SearchReport) -> None:
        self._report = report

    @cached_property
    def _slices(self) -> list[FoundSlice]:
        return [*map(_public, self._report.slices)]

    @property
    def metric(self) -> str:
        """The one that was searched by."""
        return self._report.metric.name

    @property
    def features(self) -> list[str]:
        """The columns that were searched."""
        return list(self._report.features)

    @property
    def notes(self) -> list[str]:
        """What was left out, and what the search could have missed."""
        return list(self._report.notes)

    @overload
    def __getitem__(self, index: int) -> FoundSlice: ...
    @overload
    def __getitem__(self, index: slice) -> list[FoundSlice]: ...
    def __getitem__(self, index: int | slice) -> FoundSlice | list[FoundSlice]:
        return self._slices[index]

    def __len__(self) -> int:
        return len(self._report.slices)

    def _json(self) -> Json:
        from fourfold.views.schema import search_json

        return search_json(self._report)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.weak_slices import search_sections

        return search_sections(self._report, medium)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import search_columns

        return search_columns(self._report)

    def __reduce__(self) -> tuple[type[Self], tuple[SearchReport]]:
        slices = [each._replace(report=worked_out(each.report)) for each in self._report.slices]
        return type(self), (self._report._replace(whole=worked_out(self._report.whole), slices=slices),)
