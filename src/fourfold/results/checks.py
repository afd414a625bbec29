"""What `check` and `gaps` return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from fourfold.analysis.estimates import Difference
from fourfold.analysis.gates import Check, check_gaps
from fourfold.analysis.report import GapTable, Report, SliceKey, slice_key, worked_out
from fourfold.errors import listed, shown
from fourfold.results.result import Result
from fourfold.views.contents.checks import check_sections, failure_lines

if TYPE_CHECKING:
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns


@dataclass(frozen=True, repr=False)
class Checks:
    """The outcome of `check`. It is true if every requirement holds, and prints as a list of them."""

    _checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self._checks)

    @property
    def failures(self) -> list[str]:
        """Sentences on what failed, and by how much."""
        return failure_lines(self._checks)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        from fourfold.views.terminal import to_text

        return to_text(check_sections(self._checks) if self._checks else [])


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
        from fourfold.views.contents.opening import opening
        from fourfold.views.contents.slices import gap_sections

        return [opening(self._report)] * medium.is_page + gap_sections(self._report)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import gap_columns

        return gap_columns(self._report)

    def __reduce__(self) -> tuple[type[Self], tuple[Report, GapTable]]:
        return type(self), (worked_out(self._report), self._table)
