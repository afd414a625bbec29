"""Keeps rows that may have several labels. Each batch is summarised as it comes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from fourfold.batches.store import BATCH_ROWS, Store
from fourfold.errors import InputError
from fourfold.inputs.column import Column
from fourfold.inputs.sampling import Sampling
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import ClassConfusion
from fourfold.results.merging import merged
from fourfold.results.summary import core_of, holding
from fourfold.results.wrapping import Summary
from fourfold.summaries.classes.answers import rank_classes, refuse_positive, tally_classes
from fourfold.summaries.classes.merging import merged_naming
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally, Naming

Sets = ClassConfusion | ClassRanking


def _naming(part: Sets) -> Naming:
    core = core_of(part)
    assert isinstance(core, ClassTally | ScoreMatrix)
    return core.naming


class LabelSets(Store[Sets]):
    holds = "several predicted labels to a row"
    naming: Naming | None = None  # of the first batch

    def summarised(self, truth: Column, answers: Column, sampling: Sampling) -> Sets:
        return holding(ClassConfusion, tally_classes(truth, answers, sampling, self.known.classes))

    def _check(self, naming: Naming) -> None:
        self.naming = self.naming or naming
        if naming.declared != self.naming.declared:
            raise InputError("Some rows list their labels and others are a matrix. Give each row a set.")
        merged_naming([self.naming, naming])

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        refuse_positive(self.known.positive)
        part = self.summarised(truth, answers, sampling)
        self._check(_naming(part))
        self.keep(part)

    def absorb(self, other: Self) -> None:
        self._check(_naming(other.parts[0]))
        super().absorb(other)

    def entries(self, part: Sets) -> int:
        return part.rows + BATCH_ROWS

    def merged(self, parts: Sequence[Sets]) -> Sets:
        whole = merged(parts)
        assert isinstance(whole, Sets)
        return whole

    def summary(self, rows: int) -> Summary:
        return self.whole()


class LabelScores(LabelSets):
    holds = "scores for several labels to a row"
    takes_scores = True

    def summarised(self, truth: Column, answers: Column, sampling: Sampling) -> Sets:
        return holding(ClassRanking, rank_classes(truth, answers, sampling, self.known.classes).detached())
