"""Keeps predicted labels, in room that does not grow with the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourfold.arrays import Array
from fourfold.batches.batch import Batch
from fourfold.batches.known_labels import Blame
from fourfold.batches.store import Store
from fourfold.inputs.classes import coded, has_usual_positive
from fourfold.inputs.column import Column
from fourfold.inputs.labels import in_order
from fourfold.inputs.sampling import Sampling
from fourfold.kernels import count_batch, totals
from fourfold.summaries.class_confusion import ClassConfusion
from fourfold.summaries.class_tally import Naming
from fourfold.summaries.confusion import Confusion
from fourfold.summaries.merging import Labels
from fourfold.summaries.pair_tally import PairTally, merge_pairs, tally_pairs
from fourfold.summaries.saved import Summary
from fourfold.summaries.tally import Tally, cell_codes, of_cells, tally_flags


class PredictedLabels(Store[PairTally]):
    """Counts each pair of labels, and leaves it to the result to tell two classes from many."""

    holds = "predicted labels"

    def __init__(self, positive: Any, classes: list[Any] | None) -> None:
        super().__init__(positive, classes)
        if positive is not None and classes is not None:
            self.known.sides()
        # Of batches of 0 and 1 that are counted at once: the rows, and the ones in both and in each
        self._ones = (0, 0, 0, 0)
        self._ones_dtypes: tuple[np.dtype[Any], ...] = ()  # of the last checked batch, if it was of that kind

    def check_labels(self, new: list[Any], blame: Blame) -> None:
        (self.known.check if self.known.positive is None else self.known.check_binary)(new, blame)

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        if new := self.known.checked(truth, answers, self.check_labels):
            self.known.add(new)
        dtypes = truth.values.dtype, answers.values.dtype
        are_ones = self.known.run == range(2) and all(dtype.kind != "f" for dtype in dtypes)
        self._ones_dtypes = dtypes if are_ones else ()
        self.take_checked(truth, answers, sampling)

    def take_plain(self, truth: Array, answers: Array) -> bool:
        if (truth.dtype, answers.dtype) == self._ones_dtypes and (found := count_batch(truth, answers)):
            ones = self._ones
            self._ones = ones[0] + found[0], ones[1] + found[1], ones[2] + found[2], ones[3] + found[3]
            return True
        return super().take_plain(truth, answers)

    def drain(self) -> None:
        super().drain()
        rows, tp, positives, called = self._ones
        if rows:
            cells = np.array([tp, called - tp, positives - tp, rows - positives - called + tp], float)
            filled, self._ones = np.flatnonzero(cells), (0, 0, 0, 0)
            truth, predicted = Column("y_true", 1 - filled % 2), Column("y_pred", 1 - filled // 2)
            self.wait(Batch(truth, predicted, Sampling(len(filled), counts=cells[filled])))

    def reduce(self, batch: Batch) -> None:
        true, answers, declared = coded(batch.truth), coded(batch.answers), self.known.classes
        classes = declared or in_order(list(dict.fromkeys(true.found + answers.found)))
        index = {label: place for place, label in enumerate(classes)}
        codes = [
            column.recoded([index.setdefault(label, len(index)) for label in column.found])
            for column in (true, answers)
        ]
        naming = Naming(classes, list(index)[len(classes) :], bool(declared), bool(declared))
        self.keep(tally_pairs(naming, codes[0], codes[1], batch.sampling))

    def entries(self, part: PairTally) -> int:
        return len(part.masses) + len(part.classes)

    def merged(self, parts: Sequence[PairTally]) -> PairTally:
        return merge_pairs(parts)

    def summary(self, rows: int) -> Summary:
        self.settle()
        pairs, known = replace(self.whole(), rows=rows), self.known
        if known.positive is None and not has_usual_positive((), list(known.labels)):
            return ClassConfusion._of(pairs)
        return Confusion._of(_binary_tally(pairs, known.sides()))


def _binary_tally(pairs: PairTally, labels: Labels) -> Tally:
    is_positive = np.array([label == labels[0] for label in pairs.classes + pairs.naming.invalid])
    truth = is_positive[pairs.true]
    # An answer that is neither class is wrong, whichever the truth is.
    called = np.where(pairs.predicted < len(pairs.classes), is_positive[pairs.predicted], ~truth)
    flags = truth.view(np.uint8), called.view(np.uint8)
    weights, counts = (None, pairs.masses * 1.0) if pairs.norms is None else (pairs.masses, None)
    tally = tally_flags(
        *flags, Sampling(pairs.rows, weights, counts, pairs.clusters, pairs.cluster_names), labels
    )
    if pairs.norms is None or pairs.clusters is not None:
        return tally
    _, norms = totals(cell_codes(*flags), 4, pairs.norms)
    return of_cells(tally.cells, norms, pairs.rows, labels)
