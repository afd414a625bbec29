"""Score metrics, their variances and their sketches, for many rankings in each pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fourfold.arrays import Array, Nest, summed
from fourfold.measure.distributed.backend import Bucket
from fourfold.measure.distributed.job import Job, Problems
from fourfold.measure.distributed.rankings import Key, Piece, Rankings
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.metrics.spans import ScoreMetric, Span
from fourfold.summaries.sketch import BINS, Sketch, SketchPlan, class_shares, outline
from fourfold.uncertainty.influence import BaseMoments, RankingTerms, span_sums, span_weights
from fourfold.uncertainty.spread import unit_shares
from fourfold.uncertainty.tables import Sizes

SHARE = ""


class _UnansweredError(Exception):
    """Carries what a metric wants read from each span next."""


class _Replay:
    """Spans that answer from the passes made so far, so that one more pass serves every ranking's next step."""

    def __init__(self, answers: list[list[Any]]) -> None:
        self._answers = iter(answers)

    def map(self, read: Callable[[Span], Any]) -> list[Any]:
        if (answer := next(self._answers, None)) is None:
            raise _UnansweredError(read)
        return answer


def _prepared(
    rankings: Rankings, metrics: Mapping[Key, Sequence[ScoreMetric]]
) -> dict[Key, list[ScoreMetric]]:
    ready = {key: list(each) for key, each in metrics.items()}
    pending: dict[tuple[Key, int], list[list[Any]]] = {
        (k, n): [] for k in ready for n in range(len(ready[k]))
    }
    while True:
        reads: dict[Key, dict[int, Callable[[Span], Any]]] = {}
        for (key, number), answers in list(pending.items()):
            try:
                ready[key][number] = metrics[key][number].prepared(_Replay(answers))
                del pending[key, number]
            except _UnansweredError as question:
                reads.setdefault(key, {})[number] = question.args[0]
        if not reads:
            return ready

        def ask(piece: Piece, reads: Any = reads) -> dict[int, Any]:
            return {number: read(piece.span) for number, read in reads[piece.key].items()}

        for key, by_span in rankings.map("Fitting", ask, reads.__contains__).items():
            for number in reads[key]:
                pending[key, number].append([each[number] for each in by_span])


class RankedProblems:
    """The score metrics of many rankings. The two passes that measure them also sketch the curves of some."""

    def __init__(
        self,
        job: Job,
        rankings: Rankings,
        metrics: Mapping[Key, Sequence[ScoreMetric]],
        sizes: Mapping[Key, Sizes],
        pictured: Mapping[int, float | None],
        by_rows: bool,
    ) -> None:
        """`pictured` has the thresholds of those problems, and `by_rows` asks for the variance of independent rows."""
        self._job, self._rankings, self._sizes = job, rankings, sizes
        ready, drawn = _prepared(rankings, metrics), {(problem, WHOLE) for problem in pictured}

        def first(piece: Piece) -> tuple[list[Array], Any]:
            own = [np.array(metric.terms(piece.span), float) for metric in ready[piece.key]]
            return own, outline(piece.span) if piece.key in drawn else None

        self.terms = terms = dict[Key, list[RankingTerms]]()
        plans: dict[Key, SketchPlan] = {}
        for key, by_span in rankings.map("Ranking", first, ready.__contains__).items():
            own, outlines = zip(*by_span, strict=True)
            terms[key] = [*map(RankingTerms.of, ready[key], zip(*own, strict=True))]
            if key in drawn:
                plans[key] = SketchPlan.of([*outlines], int(job.rows[WHOLE]), pictured[key[0]])

        def second(piece: Piece) -> tuple[Array, list[Array], Any]:
            key, span, squares = piece.key, piece.span, piece.squares
            own = terms[key] if by_rows else []
            known = BaseMoments.of([each.metric for each in own], span, squares)
            weights = [] if piece.table.norms is None else [span_weights(span, squares)]
            counted = plans[key].sums(span, squares) if key in drawn else None
            return span_sums(own, span, sizes[key], known, lambda: squares), weights, counted

        wanted = {*terms} if by_rows else drawn
        found = rankings.map("Measuring the uncertainty", second, wanted.__contains__)
        # The `span_sums` of independent rows, and any `span_weights`
        self.of_rows = {
            key: summed([each[:2] for each in by_span]) for key, by_span in found.items() if by_rows
        }
        self._plans, self._counted = plans, {key: [each[2] for each in found[key]] for key in drawn}

    def sketches(self, problems_of: Problems, level: float) -> dict[int, Sketch]:
        job, whole = self._job, np.sum(self._rankings.totals[0, WHOLE])
        plans = {key[0]: plan.fitted(self._counted[key]) for key, plan in self._plans.items()}
        clustered = _cluster_sums(job, problems_of, plans, whole) if job.clustered else {}
        return {
            problem: plan.finished(self._counted[problem, WHOLE], whole, level, clustered.get(problem))
            for problem, plan in plans.items()
        }

    def by_unit(self, names: Sequence[str], read: Callable[[Sums, Array], Nest]) -> dict[int, Nest]:
        """By group. `read` gets the units' sums of influences by truth, problem, named metric and unit.

        The name SHARE stands for an influence of 1.
        """
        job, sorter, terms, sizes = self._job, self._rankings.sorter, self.terms, self._sizes
        clustered, problems = job.clustered, len(sorter.layout.dtypes)

        def entries(bucket: Bucket) -> Iterator[Entries]:
            for piece in sorter.pieces(bucket, terms.__contains__, members=True):
                assert piece.table.members is not None
                assert piece.units is not None
                (problem, group), span, rows = piece.key, piece.span, piece.table.members
                shares = unit_shares(rows.sampling, span.whole / span.scale, clustered)
                amounts, by_block = np.zeros((len(rows.truth), len(names))), np.empty((len(span.scores), 2))
                if SHARE in names:
                    amounts[:, names.index(SHARE)] = shares
                for found in terms[piece.key]:
                    if np.isfinite(found.value):
                        with np.errstate(all="ignore"):
                            by_block[:, 1], by_block[:, 0] = found.influence(span, sizes[piece.key])
                        amounts[:, names.index(found.metric.name)] = (
                            shares * by_block[rows.blocks, rows.truth]
                        )
                yield Entries(group, piece.units, problems * rows.truth.astype(np.int64) + problem, amounts)

        def read_table(sums: Sums) -> dict[int, Nest]:
            return {sums.group: read(sums, sums.table(2 * problems).reshape(2, problems, len(names), -1))}

        return job.unit_sums(
            self._rankings.buckets, entries, (job.entries * problems, len(names)), read_table
        )


def _cluster_sums(
    job: Job, problems_of: Problems, plans: dict[int, SketchPlan], whole: Array
) -> dict[int, tuple[Array, Array, Array]]:
    stride = max(len(plan.cutoffs) for plan in plans.values()) * BINS

    def entries(rows: CodedBatch) -> Iterator[Entries]:
        shares = unit_shares(rows.sampling, whole, clustered=True)
        for problem, truth, scores, _ in problems_of(rows):
            if problem in plans:
                slots = problem * stride + plans[problem].slots(scores)
                yield Entries(WHOLE, rows.units, slots, class_shares(shares, truth))

    def read(sums: Sums) -> dict[int, tuple[Array, Array, Array]]:
        found, (problems, slots) = {}, divmod(sums.slots, stride)
        for problem, plan in plans.items():
            own = problems == problem
            found[problem] = plan.cluster_sums(sums.units[own], slots[own], sums.amounts[own])
        return found

    return job.by_unit(entries, (len(plans), 2), read)
