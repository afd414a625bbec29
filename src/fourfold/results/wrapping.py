"""Puts the public classes around what `fourfold.summaries` holds, and takes them off again."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from fourfold.results.confusion import ClassConfusion, Confusion
from fourfold.results.ranking import ClassRanking, Ranking, ThinnedClassRanking, ThinnedRanking
from fourfold.results.summary import average_of, core_of, set_aside_of, wrap
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import SketchedRanking, Summaries
from fourfold.summaries.classes.tally import ClassTally

if TYPE_CHECKING:
    from fourfold.measure.thresholding import RankingSource


Summary: TypeAlias = Confusion | Ranking | ClassConfusion | ClassRanking
AnyRanking: TypeAlias = Ranking | ClassRanking | ThinnedRanking | ThinnedClassRanking


def unwrap(summary: Summary) -> Summaries:
    core, average, aside = core_of(summary), average_of(summary), set_aside_of(summary)
    if isinstance(core, Tally | ClassTally):
        return Summaries(confusion=core, average=average, set_aside=aside)
    return Summaries(ranking=core, average=average, set_aside=aside)


def public_confusion(summaries: Summaries) -> Confusion | ClassConfusion | None:
    core = summaries.confusion
    return None if core is None else wrap(core, summaries.average, summaries.set_aside)


def public_ranking(summaries: Summaries, source: RankingSource | None = None) -> AnyRanking | None:
    """A table or matrix that may share memory with the user's arrays must be `detached()` first."""
    ranking = summaries.ranking
    if isinstance(ranking, SketchedRanking):
        return ThinnedRanking(ranking, source)
    if isinstance(ranking, dict):
        return ThinnedClassRanking({label: ThinnedRanking(each, source) for label, each in ranking.items()})
    return None if ranking is None else wrap(ranking, summaries.average, summaries.set_aside)


def public_summary(summaries: Summaries) -> Summary | AnyRanking | None:
    return public_confusion(summaries) if summaries.ranking is None else public_ranking(summaries)
