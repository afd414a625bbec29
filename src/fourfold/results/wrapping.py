"""Puts the public classes around what `fourfold.summaries` holds, and takes them off again."""

from __future__ import annotations

from typing import TypeAlias, overload

from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import ClassConfusion, Confusion
from fourfold.results.ranking import Ranking
from fourfold.results.summary import average_of, core_of, holding, set_aside_of
from fourfold.results.thinned import ThinnedClassRanking, ThinnedRanking, sketched
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import NOTHING, Core, SetAside, SketchedRanking, Summaries
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally

Summary: TypeAlias = Confusion | Ranking | ClassConfusion | ClassRanking
AnyRanking: TypeAlias = Ranking | ClassRanking | ThinnedRanking | ThinnedClassRanking


@overload
def wrap(core: Tally, average: str | None = None, set_aside: SetAside = NOTHING) -> Confusion: ...
@overload
def wrap(core: ScoreTable, average: str | None = None, set_aside: SetAside = NOTHING) -> Ranking: ...
@overload
def wrap(core: ScoreMatrix, average: str | None = None, set_aside: SetAside = NOTHING) -> ClassRanking: ...
@overload
def wrap(core: ClassTally, average: str | None = None, set_aside: SetAside = NOTHING) -> ClassConfusion: ...
def wrap(core: Core, average: str | None = None, set_aside: SetAside = NOTHING) -> Summary:
    if isinstance(core, Tally):
        return holding(Confusion, core, None, set_aside)
    if isinstance(core, ScoreTable):
        return holding(Ranking, core, None, set_aside)
    if isinstance(core, ScoreMatrix):
        return holding(ClassRanking, core, average, set_aside)
    return holding(ClassConfusion, core, average, set_aside)


def unwrap(summary: Summary | AnyRanking) -> Summaries:
    if isinstance(summary, ThinnedRanking):
        return Summaries(ranking=sketched(summary))
    if isinstance(summary, ThinnedClassRanking):
        return Summaries(ranking={label: sketched(each) for label, each in summary.items()})
    core = core_of(summary)
    if isinstance(core, Tally | ClassTally):
        return Summaries(confusion=core, average=average_of(summary), set_aside=set_aside_of(summary))
    return Summaries(ranking=core, average=average_of(summary), set_aside=set_aside_of(summary))


def public_confusion(summaries: Summaries) -> Confusion | ClassConfusion | None:
    if summaries.confusion is None:
        return None
    return wrap(summaries.confusion, summaries.average, summaries.set_aside)


def public_ranking(summaries: Summaries) -> AnyRanking | None:
    """A table or matrix that may share memory with the user's arrays must be `detached()` first."""
    ranking = summaries.ranking
    if isinstance(ranking, SketchedRanking):
        return ThinnedRanking(ranking)
    if isinstance(ranking, dict):
        return ThinnedClassRanking({label: ThinnedRanking(each) for label, each in ranking.items()})
    return None if ranking is None else wrap(ranking, summaries.average, summaries.set_aside)


def public_summary(summaries: Summaries) -> Summary | AnyRanking | None:
    return public_confusion(summaries) if summaries.ranking is None else public_ranking(summaries)
