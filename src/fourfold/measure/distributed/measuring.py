"""Score metrics, their variances and their sketches, for many rankings in each pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fourfold.arrays import Array, combined
from fourfold.measure.distributed.backend import Bucket
from fourfold.measure.distributed.job import Job, Problems
from fourfold.measure.distributed.rankings import Key, Piece, Rankings
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.units import Entries, Sums
from fourfold.metrics.spans import ScoreMetric, Span
from fourfold.summaries.sketches.plan import BINS, SketchPlan, SpanOutline, SpanSums, class_shares, outline
from fourfold.summaries.sketches.sketch import Sketch
from fourfold.uncertainty.influence import BaseMoments, RankingTerms, span_sums, span_weights
from fourfold.uncertainty.spread import unit_shares
from fourfold.uncertainty.tables import Sizes

SHARE = ""
TermsByRanking = dict[Key, list[RankingTerms]]
# Other work that is done in the same pass, so that it needs no sort of its own
AlsoRead = Callable[[Piece], object]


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


def first_pass(
    rankings: Rankings, metrics: Mapping[Key, Sequence[ScoreMetric]], also: AlsoRead
) -> tuple[TermsByRanking, dict[Key, list[Any]]]:
    """Each metric's terms, and so its value."""
    ready = _prepared(rankings, metrics)

    def read(piece: Piece) -> tuple[list[Array], object]:
        return [np.array(metric.terms(piece.span), float) for metric in ready[piece.key]], also(piece)

    terms, others = _apart(rankings.map("Ranking", read, ready.__contains__))
    found = {
        key: [RankingTerms.of(*pair) for pair in zip(ready[key], zip(*by_span, strict=True), strict=True)]
        for key, by_span in terms.items()
    }
    return found, others


def _apart(pairs: dict[Key, list[Any]]) -> Iterator[dict[Key, list[Any]]]:
    return ({key: [pair[side] for pair in by_span] for key, by_span in pairs.items()} for side in (0, 1))


def second_pass(
    rankings: Rankings, terms: TermsByRanking, sizes: Mapping[Key, Sizes], also: AlsoRead
) -> tuple[dict[Key, tuple[Array, list[Array]]], dict[Key, list[Any]]]:
    """The `span_sums` of independent rows and any `span_weights`. A ranking with no metrics is visited for `also`."""

    def read(piece: Piece) -> tuple[tuple[Array, list[Array]], object]:
        found, span = terms[piece.key], piece.span
        known = BaseMoments.of([each.metric for each in found], span, piece.squares)
        weights = [] if piece.table.norms is None else [span_weights(span, piece.squares)]
        return (span_sums(found, span, sizes[piece.key], known, lambda: piece.squares), weights), also(piece)

    sums, others = _apart(rankings.map("Measuring the uncertainty", read, terms.__contains__))
    return {key: combined(by_span, partial(np.sum, axis=0)) for key, by_span in sums.items()}, others


def influence_entries(
    job: Job, rankings: Rankings, terms: TermsByRanking, sizes: Mapping[Key, Sizes], names: Sequence[str]
) -> Callable[[Bucket], Iterator[Entries]]:
    """Each row's share times its influence on each named metric, in the slot 2 × problem + truth.

    The name SHARE stands for an influence of 1.
    """
    sorter, clustered = rankings.sorter, job.clustered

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
                    amounts[:, names.index(found.metric.name)] = shares * by_block[rows.blocks, rows.truth]
            yield Entries(group, piece.units, 2 * problem + rows.truth.astype(np.int64), amounts)

    return entries


def by_class(sums: Sums, problems: int) -> tuple[Array, Array]:
    """The sums of the positives and of the negatives, each by problem, metric and unit."""
    table = sums.table(2 * problems)
    return table[1::2], table[::2]


class Sketcher:
    """Sketches some problems' rankings. Call `outline` in the first pass, then `plan`, and `count` in a second pass."""

    def __init__(self, thresholds: dict[int, float | None]) -> None:
        self._thresholds = thresholds  # by layer
        self._plans: dict[int, SketchPlan] = {}
        self.keys = {(problem, WHOLE) for problem in thresholds}

    def outline(self, piece: Piece) -> SpanOutline | None:
        return outline(piece.span) if piece.key in self.keys else None

    def plan(self, outlines: dict[Key, list[Any]], rows: int) -> None:
        for problem, threshold in self._thresholds.items():
            self._plans[problem] = SketchPlan.of(outlines[problem, WHOLE], rows, threshold)

    def count(self, piece: Piece) -> SpanSums | None:
        return self._plans[piece.key[0]].sums(piece.span, piece.squares) if piece.key in self.keys else None

    def finish(
        self, job: Job, problems_of: Problems, counted: dict[Key, list[Any]], whole: Array, level: float
    ) -> dict[int, Sketch]:
        """`whole` is the mass of all the rows."""
        plans = {problem: plan.fitted(counted[problem, WHOLE]) for problem, plan in self._plans.items()}
        clustered = _cluster_sums(job, problems_of, plans, whole) if job.clustered else {}
        return {
            problem: plan.finished(counted[problem, WHOLE], whole, level, clustered.get(problem))
            for problem, plan in plans.items()
        }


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

    def read(sums: Sums) -> dict[tuple[int, int], Array]:
        found, (problems, slots) = {}, divmod(sums.slots, stride)
        for problem, plan in plans.items():
            own = problems == problem
            found[problem, 0], found[problem, 1], found[problem, 2] = plan.cluster_sums(
                sums.units[own], slots[own], sums.amounts[own]
            )
        return found

    found = job.by_unit(entries, (len(plans), 2), read)
    return {problem: (found[problem, 0], found[problem, 1], found[problem, 2]) for problem in plans}
