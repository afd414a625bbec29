"""Keeps predicted labels: one to a row in room that does not grow with the rows, and several as summaries."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Self, TypeVar

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.batches.batch import CheckedBatch
from fourfold.batches.known_labels import KnownLabels, Locate
from fourfold.batches.store import BATCH_ROWS, Store
from fourfold.errors import InputError
from fourfold.inputs.classes import binary_calls, coded
from fourfold.inputs.column import Column
from fourfold.inputs.labels import in_order, rows_with
from fourfold.inputs.sampling import Sampling
from fourfold.kernels import PairCounter, totals
from fourfold.summaries.binary.tally import Tally, cell_codes, of_cells, tally_flags
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.answers import rank_classes, refuse_positive, tally_classes
from fourfold.summaries.classes.naming import Naming, merged_naming
from fourfold.summaries.classes.pair_tally import PairTally, merge_pairs, tally_pairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix, merge_matrices
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.cores import merge_class_tallies
from fourfold.summaries.merging import Labels


class LabelStore(Store[PairTally]):
    """Counts each pair of labels, and leaves it to the result to tell two classes from many."""

    holds = "predicted labels"

    def __init__(self, positive: Label, classes: list[Label] | None) -> None:
        super().__init__(positive, classes)
        if positive is not None and classes is not None:
            self.known.binary_labels()
        # Counts at once the batches that are like the last checked one
        self._counter: PairCounter | None = None

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"_counter": None}

    def check_labels(self, new: list[Label], locate: Locate) -> None:
        (self.known.check if self.known.positive is None else self.known.check_binary)(new, locate)

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        if new := self.known.checked(truth, answers, self.check_labels):
            self.known.add(new)
        self.add_checked(truth, answers, sampling)
        dtypes, run = (truth.values.dtype, answers.values.dtype), self.known.integers
        countable = run.start == 0 < run.stop <= PairCounter.MOST_CLASSES and sampling.masses is None
        self._counter = None
        if (
            countable
            and truth.levels is answers.levels is None
            and all(dtype.kind != "f" for dtype in dtypes)
        ):
            self._counter = PairCounter(np.zeros((run.stop, run.stop), np.int64), *dtypes)

    def try_fast_path(self, truth: Array, answers: Array) -> bool:
        counter = self._counter
        return (counter is not None and counter.add(truth, answers)) or super().try_fast_path(truth, answers)

    def flush(self) -> None:
        super().flush()
        if self._counter is not None and (matrix := self._counter.matrix).any():
            true, predicted = matrix.nonzero()
            sampling = Sampling(len(true), counts=matrix[true, predicted] * 1.0)
            matrix[:] = 0
            self.enqueue(CheckedBatch(Column("y_true", true), Column("y_pred", predicted), sampling))

    def reduce(self, batch: CheckedBatch) -> None:
        true, answers, declared = coded(batch.truth), coded(batch.answers), self.known.classes
        classes = declared or in_order(list(dict.fromkeys(true.found + answers.found)))
        index = {label: place for place, label in enumerate(classes)}
        true_codes, answer_codes = [
            column.recoded([index.setdefault(label, len(index)) for label in column.found])
            for column in (true, answers)
        ]
        naming = Naming(classes, list(index)[len(classes) :], bool(declared), bool(declared))
        self.add_part(tally_pairs(naming, true_codes, answer_codes, batch.sampling))

    def entries(self, part: PairTally) -> int:
        return len(part.masses) + len(part.classes)

    def merged(self, parts: Sequence[PairTally]) -> PairTally:
        return merge_pairs(parts)

    def pairs(self, rows: int) -> PairTally:
        self.reduce_queue()
        return replace(self.merge_parts(), rows=rows)

    def summary(self, rows: int) -> Core:
        return self.pairs(rows)


class CallStore(LabelStore):
    """Counts binary calls as 1 and 0, since the negative label may be yet to come."""

    holds = "scores cut at a threshold"

    def __init__(self, positive: Label, classes: list[Label] | None) -> None:
        super().__init__(1, [0, 1])
        self.sides = KnownLabels(positive, classes)

    def labels(self) -> list[Label]:
        return list(self.sides.labels)

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        self.sides.add(self.sides.checked(truth, None, self.sides.check_binary))
        flags = rows_with(truth, 1 if self.sides.positive is None else self.sides.positive)
        super().add(Column(truth.name, flags.view(np.uint8)), answers, sampling)

    def absorb(self, other: Self) -> None:
        self.sides.absorb(other.sides, self.sides.check_binary)
        super().absorb(other)

    def summary(self, rows: int) -> Core:
        return binary_tally(self.pairs(rows), (1, 0))._replace(labels=self.sides.binary_labels())


def binary_tally(pairs: PairTally, labels: Labels) -> Tally:
    positive, _ = labels
    is_positive = np.array([label == positive for label in pairs.classes + pairs.naming.invalid])
    truth = is_positive[pairs.true]
    says_positive = is_positive[pairs.predicted]
    called = binary_calls(truth, says_positive, ~says_positive & (pairs.predicted < len(pairs.classes)))
    flags = truth.view(np.uint8), called.view(np.uint8)
    weights, counts = (None, pairs.masses * 1.0) if pairs.norms is None else (pairs.masses, None)
    tally = tally_flags(
        *flags,
        Sampling(pairs.rows, weights, counts, pairs.clusters, pairs.cluster_names, pairs.strata),
        labels,
    )
    if pairs.norms is None:
        return tally
    _, norms = totals(cell_codes(*flags), 4, pairs.norms)
    of_rows = of_cells(tally.cells, norms, pairs.rows, labels)
    return of_rows if pairs.clusters is None else tally._replace(squares=of_rows.gram.diagonal())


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
