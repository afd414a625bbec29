"""The flags that compare slices with each other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from fourfold.cli.commands import flag
from fourfold.cli.flags import comma_lists
from fourfold.errors import InputError

if TYPE_CHECKING:
    from fourfold.results.evaluation import Evaluation

PANEL = "Gaps between slices"


@dataclass
class GapFlags:
    gaps: Annotated[
        list[str] | None, flag(PANEL, "METRIC", "Show each slice's metric minus the reference's. Repeatable.")
    ] = None
    reference: Annotated[
        list[str] | None,
        flag(PANEL, "VALUE", "That slice; with --by-each, COL=VALUE for each column. Default: the largest."),
    ] = None
    require_each_gap: Annotated[
        list[str] | None,
        flag(PANEL, "EXPR", "Exit with status 1 unless every gap meets this, such as 'fpr.high < 0.05'."),
    ] = None

    def metrics(self) -> list[str]:
        from fourfold.analysis.conditions import parse

        return [*comma_lists(self.gaps), *(parse(text).metric for text in self.require_each_gap or [])]

    def check(self, has_slices: bool) -> None:
        if self.reference and not self.metrics():
            raise InputError("--reference is for gaps. Name their metric, such as --gaps recall.")
        if self.metrics() and not has_slices:
            raise InputError("Gaps lie between slices. Name their column with --by.")

    def added_to(self, result: "Evaluation") -> "Evaluation":
        from fourfold.results.evaluation import with_gaps

        return with_gaps(result, metrics, self.reference or []) if (metrics := self.metrics()) else result
