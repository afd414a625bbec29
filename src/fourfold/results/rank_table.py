"""What `Ranking.table` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fourfold.results.result import Result
from fourfold.summaries.binary.rank_table import RankBins

if TYPE_CHECKING:
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns


class RankTable(Result):
    """A ranking in bins of equal size, such as deciles. Print it, or take its columns as a frame."""

    def __init__(self, bins: RankBins, asked: int) -> None:
        self._bins, self._asked = bins, asked

    def _json(self) -> Json:
        from fourfold.views.schema import rank_json

        return rank_json(self._bins)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.rank_table import rank_sections

        return rank_sections(self._bins, self._asked)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import rank_columns

        return rank_columns(self._bins)
