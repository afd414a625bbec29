"""Keeps rows that may have several labels. Each batch is summarised as it comes."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self, TypeVar

from fourfold.batches.store import BATCH_ROWS, Store
from fourfold.errors import InputError
from fourfold.inputs.column import Column
from fourfold.inputs.sampling import Sampling
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.answers import rank_classes, refuse_positive, tally_classes
from fourfold.summaries.classes.merging import merged_naming
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.classes.score_matrix import ScoreMatrix, merge_matrices
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.cores import merge_class_tallies

Part = TypeVar("Part", ClassTally, ScoreMatrix)


class _StoreOfSets(Store[Part]):
    naming: Naming | None = None  # of the first batch

    @abstractmethod
    def summarised(self, truth: Column, answers: Column, sampling: Sampling) -> Part: ...

    def _check(self, naming: Naming) -> None:
        self.naming = self.naming or naming
        if naming.declared != self.naming.declared:
            raise InputError("Some rows list their labels and others are a matrix. Give each row a set.")
        merged_naming([self.naming, naming])

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        refuse_positive(self.known.positive)
        part = self.summarised(truth, answers, sampling)
        self._check(part.naming)
        self.add_part(part)

    def absorb(self, other: Self) -> None:
        self._check(other.parts[0].naming)
        super().absorb(other)

    def summary(self, rows: int) -> Core:
        return self.merge_parts()


class LabelSetStore(_StoreOfSets[ClassTally]):
    holds = "several predicted labels to a row"

    def summarised(self, truth: Column, answers: Column, sampling: Sampling) -> ClassTally:
        return tally_classes(truth, answers, sampling, self.known.classes)

    def entries(self, part: ClassTally) -> int:
        return part.rows + BATCH_ROWS

    def merged(self, parts: Sequence[ClassTally]) -> ClassTally:
        return merge_class_tallies(parts)


class LabelSetScoreStore(_StoreOfSets[ScoreMatrix]):
    holds = "scores for several labels to a row"
    takes_scores = True

    def summarised(self, truth: Column, answers: Column, sampling: Sampling) -> ScoreMatrix:
        return rank_classes(truth, answers, sampling, self.known.classes).detached()

    def entries(self, part: ScoreMatrix) -> int:
        return part.sampling.rows + BATCH_ROWS

    def merged(self, parts: Sequence[ScoreMatrix]) -> ScoreMatrix:
        return merge_matrices(parts)
