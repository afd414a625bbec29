"""Lets the search for a threshold read a ranking whose spans are the ranges of a shuffle."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.numbers import sortable
from fourfold.measure.distributed.backend import Result
from fourfold.measure.distributed.binary import binary_problems
from fourfold.measure.distributed.classes import class_problems
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rankings import BinaryProblem, Piece, Rankings, ranked
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.merging import Labels
from fourfold.thresholds.cuts import Cuts
from fourfold.uncertainty.spread import cluster_grams, gram

_KEY = 0, WHOLE


@contextmanager
def range_cuts(job: Job, label: Label | None = None) -> Iterator[Cuts]:
    """Of the one model's scores; with many classes, of those for one label."""
    plan = job.models[0].plan
    problems_of, place, labels = partial(binary_problems, job), 0, plan.labels
    if plan.kind != "binary":
        problems_of, place, labels = (
            partial(class_problems, job, ""),
            plan.classes.index(label),
            (label, None),
        )

    def problem_of(rows: CodedBatch) -> BinaryProblem:
        return next(problem for problem in problems_of(rows) if problem.number == place)._replace(number=0)

    # Counting the rows lets the shuffle tell if they change.
    job.totals(lambda rows: [problem_of(rows).truth], 2)
    with ranked(job, lambda rows: [problem_of(rows)], with_units=False) as rankings:
        yield RangeCuts(job, rankings, problem_of, labels)


class RangeCuts(Cuts):
    def __init__(
        self, job: Job, rankings: Rankings, problem_of: Callable[[CodedBatch], BinaryProblem], labels: Labels
    ) -> None:
        self._job, self._rankings, self._problem_of, self._labels = job, rankings, problem_of, labels
        super().__init__(len(rankings.standings), sum(rankings.totals[_KEY]), job.clustered)

    def read(self, read: Callable[[int, ScoreTable], Result], numbers: Sequence[int]) -> list[Result]:
        rows, labels = int(self._job.rows[WHOLE]), self._labels

        def read_piece(piece: Piece) -> Result:
            return read(piece.span.number, piece.table._replace(rows=rows, labels=labels))

        return self._rankings.map("Searching", read_piece, {_KEY}, {*numbers})[_KEY] if numbers else []

    def cluster_grams(self, cuts: Array, scale: float) -> Array:
        def read(sums: Sums) -> Array:
            first_calls, negative = np.divmod(sums.slots, 2)
            return cluster_grams(
                sums.units, first_calls, sums.amounts[:, 0] * [1 - negative, negative], len(cuts)
            )

        return self._over_clusters(cuts, scale, read)

    def tally(self, cut: int) -> Tally:
        table, (place,) = self.coarse(np.array([cut]))
        tally = table.split(place)
        if not self.clustered:
            return tally
        # With one cut, the slots are TP, FP, FN and TN.
        sums = self._over_clusters(np.array([cut]), self.scale, lambda sums: gram(sums.table(4)[:, 0]))
        return tally._replace(
            known_gram=sums / (tally.cells.sum() * self.scale) ** 2, squares=tally.gram.diagonal()
        )

    def _over_clusters(self, cuts: Array, scale: float, read: Callable[[Sums], Array]) -> Array:
        """Totals what is read from the clusters' scaled masses.

        A row's slot is twice the number of these cuts that leave it uncalled, plus 1 for a negative.
        """
        (table, places), problem_of, size = self.coarse(cuts), self._problem_of, len(cuts)
        lowest_called = sortable(table.scores[places[places > 0] - 1])[::-1]

        def entries(rows: CodedBatch) -> Iterator[Entries]:
            (_, truth, scores, _), masses = problem_of(rows), rows.sampling.masses
            uncalled = size - np.searchsorted(lowest_called, sortable(scores), side="right")
            amounts = np.full(len(truth), scale) if masses is None else masses * scale
            yield Entries(WHOLE, rows.units, 2 * uncalled + 1 - truth, amounts[:, None])

        return self._job.by_unit(entries, (1, 1), lambda sums: {WHOLE: read(sums)})[WHOLE]
