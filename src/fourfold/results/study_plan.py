"""What `plan` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fourfold.arrays import Label
from fourfold.results.result import Result

if TYPE_CHECKING:
    from fourfold.analysis.planning import Sizing
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns


class StudyPlan(Result):
    """The smallest test set that reaches a margin or a power. A count that does not apply is None."""

    def __init__(self, sizing: Sizing) -> None:
        self._sizing = sizing

    @property
    def rows(self) -> int:
        return self._sizing.needed.rows

    @property
    def per_class(self) -> dict[Label, int]:
        """The rows of each true class."""
        return dict(self._sizing.needed.classes)

    @property
    def positives(self) -> int | None:
        return next(iter(self.per_class.values())) if self._sizing.is_binary else None

    @property
    def negatives(self) -> int | None:
        return None if self.positives is None else self.rows - self.positives

    @property
    def clusters(self) -> int | None:
        return self._sizing.needed.clusters

    @property
    def queries(self) -> int | None:
        return self._sizing.needed.queries

    @property
    def notes(self) -> list[str]:
        """What the plan takes for granted."""
        return list(self._sizing.notes)

    def _json(self) -> Json:
        from fourfold.views.schema import plan_json

        return plan_json(self._sizing)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.study_plan import plan_sections

        return plan_sections(self._sizing, medium)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import plan_columns

        return plan_columns(self._sizing)
