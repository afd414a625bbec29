"""What `gaps` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from fourfold.analysis import parts
from fourfold.analysis.estimates import Difference
from fourfold.analysis.gates import check_gaps
from fourfold.analysis.parts import SliceKey, slice_key
from fourfold.analysis.report import GapTable, Report
from fourfold.errors import listed, shown
from fourfold.results.checks import Checks
from fourfold.results.result import Result

if TYPE_CHECKING:
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns


class Gaps(Result, Mapping[SliceKey, Difference]):
    """For each slice but the reference, its metric minus the reference's."""

    def __init__(self, report: Report, table: GapTable) -> None:
        self._report, self._table = replace(report, gaps=[table]), table

    @cached_property
    def _by_key(self) -> dict[SliceKey, Difference]:
        return {slice_key(self._report.slices[gap.slice]): gap.difference for gap in self._table.gaps}

    def check(self, *conditions: str) -> Checks:
        """Test requirements that every gap must meet, such as "fpr.high < 0.05". An undefined gap fails."""
        return Checks(check_gaps(self._report, conditions))

    def __getitem__(self, key: SliceKey) -> Difference:
        if key not in self._by_key:
            raise KeyError(f"{shown(key)} is the reference, or no slice. There are gaps for {listed(self)}.")
        return self._by_key[key]

    def __iter__(self) -> Iterator[SliceKey]:
        return iter(self._by_key)

    def __len__(self) -> int:
        return len(self._by_key)

    def _json(self) -> Json:
        from fourfold.views.schema import gaps_json

        return gaps_json(self._report)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.gaps import gap_sections
        from fourfold.views.contents.opening import opening

        return [opening(self._report)] * medium.is_page + gap_sections(self._report)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import gap_columns

        return gap_columns(self._report)

    def __reduce__(self) -> tuple[type[Self], tuple[Report, GapTable]]:
        return type(self), (parts.worked_out(self._report), self._table)
