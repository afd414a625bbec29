"""Reads many rankings in each pass: for their metrics and variances, their sketches, or a threshold.

Each ranking is cut into ranges of scores, each a bucket of a shuffle, which is sorted alone, knowing the mass above it.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, DType, Label, Nest, summed
from fourfold.inputs.groups import group_numbers, one_of_each
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.backend import (
    Bucket,
    Dataset,
    Result,
    Routed,
    as_records,
    changed_error,
    has_field,
    scattered,
)
from fourfold.measure.distributed.job import Entries, Job, Sums, by_group, key_numbers
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.distributed.survey import SAMPLE_PER_BUCKET
from fourfold.metrics.spans import ScoreMetric, Span
from fourfold.summaries.binary.score_table import ScoreTable, table_with_members, tabulate
from fourfold.summaries.binary.table_curves import class_shares
from fourfold.summaries.binary.tally import Labels, Tally
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.sketch import BINS, SketchPlan, outline
from fourfold.thresholds.cuts import Cuts
from fourfold.uncertainty.influence import BaseMoments, RankingTerms, span_sums, span_weights
from fourfold.uncertainty.spread import cluster_grams, gram, unit_shares
from fourfold.uncertainty.tables import Sizes


class ScoreRanges:
    """The ranges of one column of scores, in order of group and then of falling score.

    A range may hold many small slices. A score that would fill a range has its own, which is `tied`.
    """

    def __init__(self, scores: Array, groups: Array, with_units: bool) -> None:
        self._keys = np.unique(keys := kernels.score_keys(sortable(scores)))
        wanted = max(1, len(keys) // SAMPLE_PER_BUCKET)
        cuts = kernels.choose_splitters(self._places(keys, groups).view(np.uint64), wanted)
        cuts = cuts[cuts < 2**62].view(np.int64)
        cut_groups, places = np.divmod(cuts, self._width)
        self.tied = np.append((np.diff(cuts, prepend=-2) == 1) & (places % 2 == 1), False)
        # Only the keys at the cuts are kept, which makes the search short.
        cut_keys = self._keys[places // 2]
        self._keys = np.unique(np.append(cut_keys, keys[:1]))
        self._cuts = self._places(cut_keys, cut_groups) - (places % 2 == 0)
        # A tie's rows are totalled before they travel, but by unit they may still need several buckets.
        hits = np.bincount(self.find(keys, groups), minlength=len(self.tied))
        self.buckets = 1 + (self.tied & with_units) * (hits // SAMPLE_PER_BUCKET)

    @property
    def _width(self) -> int:
        return 2 * len(self._keys) + 1

    def _places(self, keys: Array, groups: Array) -> Array:
        """Integers in the order of (group, key): odd at a kept key, and even between two."""
        at = np.searchsorted(self._keys, keys)
        return groups * np.int64(self._width) + 2 * at + (self._keys.take(at, mode="clip") == keys)

    def find(self, keys: Array, groups: Array) -> Array:
        places = self._places(keys, groups)
        if (size := int(places.max()) + 1) < len(places):
            return np.searchsorted(self._cuts, np.arange(size))[places]
        return np.searchsorted(self._cuts, places)


class BinaryProblem(NamedTuple):
    """Binary rows to be ranked: one model's scores, for one class. Those with one number rank together."""

    number: int
    truth: Array  # uint8
    scores: Array
    score_type: ScoreType

    @classmethod
    def of_class(cls, number: int, matrix: ScoreMatrix, place: int) -> BinaryProblem:
        truth = (matrix.truth == place).view(np.uint8)
        return cls(number, truth, matrix.scores[:, place].copy(), matrix.score_type)


class Layout:
    """Where the rows of every ranking go."""

    def __init__(self, sample: CodedBatch, problems: Iterable[BinaryProblem], unit_width: int | None) -> None:
        """From a sample of rows with their problems. `unit_width` is None if rows need not keep their units."""
        by_number: dict[int, list[Array]] = {}
        self.score_types: dict[int, ScoreType] = {}
        for problem in problems:
            self.score_types[problem.number] = problem.score_type
            by_number.setdefault(problem.number, []).append(problem.scores)
        columns = [by_number[number] for number in range(len(by_number))]
        self.dtypes = [each[0].dtype for each in columns]
        self._with_units = unit_width is not None
        self._ranges = [
            ScoreRanges(np.concatenate(each), np.tile(groups, len(each)), self._with_units)
            for each in columns
            for groups in sample.groupings()
        ]
        counts = np.concatenate([each.buckets for each in self._ranges])
        sizes = [each.buckets.sum() for each in self._ranges]
        self._starts = np.cumsum([0, *sizes])
        # By bucket: its problem, whether it holds a tie, and the first bucket of its range
        self.problems = np.repeat(np.arange(len(sizes)) // len(sample.groupings()), sizes)
        self.tied = np.repeat(np.concatenate([each.tied for each in self._ranges]), counts)
        self.leaders = np.repeat(np.cumsum(counts) - counts, counts)
        fields: list[tuple[Any, ...]] = [("score", "u8"), ("truth", "u1")]
        fields += [("group", "u2")] * bool(sample.slices)
        fields += [("weight", "f8")] * (sample.sampling.weights is not None)
        fields += [("count", "f8")] * bool(sample.sampling.counts is not None or self.tied.any())
        fields += [("unit", "u8", (unit_width,))] * self._with_units
        self.dtype = np.dtype(fields)

    def route(self, rows: CodedBatch, problems: Iterable[BinaryProblem]) -> Iterator[Routed]:
        groupings = rows.groupings()
        size, weights, counts = rows.sampling[:3]
        for number, truth, scores, _ in problems:
            wide = scores.astype(_widest(scores.dtype), order="C", copy=False)
            keys = kernels.score_keys(sortable(wide))
            fields = {"score": wide.view(np.uint64), "truth": truth, "weight": weights, "count": counts}
            for at, groups in enumerate(groupings, number * len(groupings)):
                ranges, start = self._ranges[at], self._starts[at]
                records = as_records(self.dtype, size, group=groups, unit=rows.units, **fields)
                found, firsts = ranges.find(keys, groups), start + np.cumsum(ranges.buckets) - ranges.buckets
                if ranges.tied.any() and (tied := ranges.tied[found]).any():
                    kept, totalled = _totalled(records[tied], found[tied])
                    turn = scattered(totalled["unit"], ranges.buckets[kept]) if self._with_units else 0
                    yield firsts[kept] + turn, totalled
                    records, found = records[~tied], found[~tied]
                if len(records):
                    yield firsts[found], records

    def scores(self, bucket: int, records: Array) -> Array:
        dtype = self.dtypes[self.problems[bucket]]
        return records["score"].view(_widest(dtype)).astype(dtype)


def _widest(dtype: DType) -> Any:
    return np.float64 if dtype.kind == "f" else np.uint64 if dtype == np.uint64 else np.int64


def sampling_of(records: Array) -> Sampling:
    weights, counts = (
        records[name].copy() if has_field(records, name) else None for name in ("weight", "count")
    )
    return Sampling(len(records), weights, counts)


def _totalled(records: Array, ranges: Array) -> tuple[Array, Array]:
    """One record for each range, class and unit, with the same mass and the same sum of squared weights."""
    codes = 2 * ranges + records["truth"]
    if has_field(records, "unit"):
        codes = key_numbers(records["unit"]) * (int(codes.max()) + 1) + codes
    rows = one_of_each(codes := group_numbers(codes)[0])
    masses, norms = sampling_of(records).totals(codes, len(rows))
    totalled = records[rows]
    if norms is None:
        totalled["count"] = masses
    else:
        totalled["weight"], totalled["count"] = Sampling.of_totals(masses, norms)[1:3]
    return ranges[rows], totalled


# A ranking's problem and group
Key: TypeAlias = tuple[int, int]
ByRanking: TypeAlias = Mapping[Key, Sequence[ScoreMetric]]
Thresholds: TypeAlias = Mapping[int, float | None]  # by problem
Problems: TypeAlias = Callable[[CodedBatch], Iterable[BinaryProblem]]


class Standing(NamedTuple):
    """Where a range stands in its ranking."""

    number: int
    above: list[float]
    totals: list[float]
    # For a tie, which several buckets may share: the whole range's masses and norms
    tie: tuple[Array, Array | None] | None


@dataclass
class Piece:
    """One range of one ranking, sorted."""

    key: Key
    span: Span
    table: ScoreTable
    units: Array | None  # of the table's members, if it has them

    @cached_property
    def squares(self) -> Array:
        return self.table.squares(self.span, slice(None))


@contextmanager
def ranked(job: Job, problems_of: Problems, with_units: bool) -> Iterator[Rankings]:
    layout = Layout(job.sample, problems_of(job.sample), job.coder.unit_width if with_units else None)

    def route(rows: CodedBatch) -> Iterator[Routed]:
        return layout.route(rows, problems_of(rows))

    with job.batches.shuffle("Splitting by score", route, layout.dtype, len(layout.problems), True) as found:
        rankings = Rankings(job, found, layout)
        if not math.isclose(sum(rankings.totals.get((0, WHOLE), [])), job.masses[WHOLE], rel_tol=1e-11):
            raise changed_error()
        yield rankings


class Rankings:
    def __init__(self, job: Job, buckets: Dataset[Bucket], layout: Layout) -> None:
        def total(bucket: Bucket) -> dict[tuple[int, int], list[tuple[Array, Array | None]]]:
            leader = int(layout.leaders[bucket.number])
            return {
                (group, leader): [sampling_of(records).totals(1 - records["truth"], 2)]
                for group, records in by_group(bucket.records)
            }

        self.job, self.buckets, self.layout = job, buckets, layout
        self.standings: dict[tuple[int, int], Standing] = {}  # by group and the first bucket of the range
        # The positive and the negative mass of each ranking. Its standings share the list, which grows to the total.
        self.totals, numbers = dict[Key, list[float]](), Counter[Key]()
        for (group, leader), parts in sorted(buckets.total("Counting the ranges", total).items()):
            key, (masses, norms) = (int(layout.problems[leader]), group), zip(*parts, strict=True)
            own, passed, tie = np.sum(masses, axis=0), self.totals.setdefault(key, [0, 0]), None
            if layout.tied[leader]:
                tie = own[:, None], None if norms[0] is None else np.hypot.reduce(norms)[:, None]
            self.standings[group, leader] = Standing(numbers[key], [*passed], passed, tie)
            passed[:], numbers[key] = (own + passed).tolist(), numbers[key] + 1

    def pieces(
        self, bucket: Bucket, keys: Container[Key], members: bool = False, spans: Container[int] | None = None
    ) -> Iterator[Piece]:
        """Of the rankings that are wanted and, if `spans` numbers any, of those ranges."""
        problem, leader = int(self.layout.problems[bucket.number]), int(self.layout.leaders[bucket.number])
        for group, records in by_group(bucket.records):
            number, above, totals, tie = self.standings[group, leader]
            if (problem, group) not in keys or (spans is not None and number not in spans):
                continue
            rows = records["truth"].copy(), self.layout.scores(bucket.number, records), sampling_of(records)
            table = (table_with_members if members else tabulate)(*rows, (None, None))
            if tie is not None:
                table = table._replace(masses=tie[0], norms=tie[1])
            table = table._replace(score_type=self.layout.score_types[problem])
            span = Span(number, table.scores, table.masses, above, totals, score_type=table.score_type)
            yield Piece((problem, group), span, table, records["unit"] if members else None)

    def map(
        self, doing: str, read: Callable[[Piece], Any], keys: set[Key], spans: Container[int] | None = None
    ) -> dict[Key, list[Any]]:
        """What is read from each range of each ranking, highest scores first."""

        def read_bucket(bucket: Bucket) -> dict[tuple[Key, int], Any]:
            with np.errstate(all="ignore"):
                pieces = self.pieces(bucket, keys, spans=spans)
                return {(piece.key, piece.span.number): read(piece) for piece in pieces}

        # The buckets that share a tie all give the same answer.
        found = self.buckets.total(doing, read_bucket, operator.ior) if keys else {}
        results: dict[Key, list[Any]] = {}
        for key, number in sorted(found):
            results.setdefault(key, []).append(found[key, number])
        return results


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


def _prepared(rankings: Rankings, metrics: ByRanking) -> dict[Key, list[ScoreMetric]]:
    ready = {key: list(each) for key, each in metrics.items()}
    pending = {(key, number): list[list[Any]]() for key in ready for number in range(len(ready[key]))}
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

        for key, by_span in rankings.map("Fitting", ask, {*reads}).items():
            for number in reads[key]:
                pending[key, number].append([each[number] for each in by_span])


class RankedProblems:
    """The score metrics of many rankings. The two passes that measure them also sketch the curves of some."""

    def __init__(
        self,
        rankings: Rankings,
        metrics: ByRanking,
        sizes: Mapping[Key, Sizes],
        pictured: Thresholds,
        by_rows: bool,
    ) -> None:
        """`pictured` has the thresholds of those problems, and `by_rows` asks for the variance of independent rows."""
        self._rankings, self._sizes, job = rankings, sizes, rankings.job
        ready, drawn = _prepared(rankings, metrics), {(at, WHOLE) for at in pictured if job.has_curves}

        def first(piece: Piece) -> tuple[list[Array], Any]:
            own = [np.array(metric.terms(piece.span), float) for metric in ready[piece.key]]
            return own, outline(piece.span) if piece.key in drawn else None

        self.terms = terms = dict[Key, list[RankingTerms]]()
        plans: dict[Key, SketchPlan] = {}
        for key, by_span in rankings.map("Ranking", first, {*ready}).items():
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
        found = rankings.map("Measuring the uncertainty", second, wanted)
        # The `span_sums` of independent rows, and any `span_weights`
        self.of_rows = {key: summed([own[:2] for own in found[key]]) for key in found if by_rows}
        self._plans, self._counted = plans, {key: [each[2] for each in found[key]] for key in drawn}

    def sketches(self, problems_of: Problems, labels: Mapping[int, Labels]) -> dict[int, SketchedRanking]:
        """By problem, of those that were pictured."""
        job, whole, found = self._rankings.job, np.sum(self._rankings.totals[0, WHOLE]), {}
        plans = {key[0]: plan.fitted(self._counted[key]) for key, plan in self._plans.items()}
        clustered = _cluster_sums(job, problems_of, plans, whole) if job.clustered and plans else {}
        for at, plan in plans.items():
            sketch = plan.finished(self._counted[at, WHOLE], whole, job.options.level, clustered.get(at))
            dtype = self._rankings.layout.dtypes[at]
            found[at] = SketchedRanking(sketch, dtype, int(job.rows[WHOLE]), labels[at])
        return found

    def by_unit(self, names: Sequence[str], read: Callable[[Sums, Array], Nest]) -> dict[int, Nest]:
        """By group. `read` gets the units' sums of influences by truth, problem, named metric and unit.

        The name SHARE stands for an influence of 1.
        """
        job, rankings, terms, sizes = self._rankings.job, self._rankings, self.terms, self._sizes
        problems = len(rankings.layout.dtypes)

        def entries(bucket: Bucket) -> Iterator[Entries]:
            for piece in rankings.pieces(bucket, terms, members=True):
                assert piece.table.members is not None
                assert piece.units is not None
                (problem, group), span, rows = piece.key, piece.span, piece.table.members
                shares = unit_shares(rows.sampling, span.whole / span.scale, job.clustered)
                amounts, by_block = np.zeros((len(rows.truth), len(names))), np.empty((len(span.scores), 2))
                if SHARE in names:
                    amounts[:, names.index(SHARE)] = shares
                for found in terms[piece.key]:
                    if np.isfinite(found.value):
                        with np.errstate(all="ignore"):
                            by_block[:, 1], by_block[:, 0] = found.influence(span, sizes[piece.key])
                        influences = by_block[rows.blocks, rows.truth]
                        amounts[:, names.index(found.metric.name)] = shares * influences
                yield Entries(group, piece.units, problems * rows.truth.astype(np.int64) + problem, amounts)

        def read_table(sums: Sums) -> dict[int, Nest]:
            return {sums.group: read(sums, sums.table(2 * problems).reshape(2, problems, len(names), -1))}

        return job.by_unit(entries, (problems, len(names)), read_table, rankings.buckets)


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


@contextmanager
def range_cuts(job: Job, label: Label | None = None) -> Iterator[Cuts]:
    """Of the one model's scores; with many classes, of those for one label."""
    plan = job.models[0].plan
    place = None if plan.kind == "binary" else plan.classes.index(label)

    def problems_of(rows: CodedBatch) -> list[BinaryProblem]:
        (own,) = job.answers(rows)
        if place is None:
            return [BinaryProblem(0, own.truth, own.scores, plan.score_type)]
        return [BinaryProblem.of_class(0, own.matrix, place)]

    # Counting the rows lets the shuffle tell if they change.
    job.totals(lambda rows: [problems_of(rows)[0].truth], 2)
    with ranked(job, problems_of, with_units=False) as rankings:
        yield RangeCuts(rankings, problems_of, plan.labels if place is None else (label, None))


class RangeCuts(Cuts):
    """Lets the search for a threshold read the ranges as the spans of one ranking."""

    def __init__(self, rankings: Rankings, problems_of: Problems, labels: Labels) -> None:
        self._job, self._rankings, self._problems_of, self._labels = (
            rankings.job,
            rankings,
            problems_of,
            labels,
        )
        super().__init__(len(rankings.standings), sum(rankings.totals[0, WHOLE]), rankings.job.clustered)

    def read(self, read: Callable[[int, ScoreTable], Result], numbers: Sequence[int]) -> list[Result]:
        rows, labels = int(self._job.rows[WHOLE]), self._labels

        def read_piece(piece: Piece) -> Result:
            return read(piece.span.number, piece.table._replace(rows=rows, labels=labels))

        return (
            self._rankings.map("Searching", read_piece, {(0, WHOLE)}, {*numbers})[0, WHOLE] if numbers else []
        )

    def cluster_grams(self, cuts: Array, scale: float) -> Array:
        def read(sums: Sums) -> Array:
            first_calls, negative = np.divmod(sums.slots, 2)
            by_class = sums.amounts[:, 0] * [1 - negative, negative]
            return cluster_grams(sums.units, first_calls, by_class, len(cuts))

        return self._over_clusters(cuts, scale, read)

    def tally(self, cut: int) -> Tally:
        table, (place,) = self.coarse(np.array([cut]))
        tally = table.split(place)
        if not self.clustered:
            return tally
        # With one cut, the slots are TP, FP, FN and TN.
        sums = self._over_clusters(np.array([cut]), self.scale, lambda sums: gram(sums.table(4)[:, 0]))
        known = sums / (tally.cells.sum() * self.scale) ** 2
        return tally._replace(known_gram=known, squares=tally.gram.diagonal())

    def _over_clusters(self, cuts: Array, scale: float, read: Callable[[Sums], Array]) -> Array:
        """Totals what is read from the clusters' scaled masses.

        A row's slot is twice the number of these cuts that leave it uncalled, plus 1 for a negative.
        """
        (table, places), problems_of, size = self.coarse(cuts), self._problems_of, len(cuts)
        lowest_called = sortable(table.scores[places[places > 0] - 1])[::-1]

        def entries(rows: CodedBatch) -> Iterator[Entries]:
            [(_, truth, scores, _)], masses = problems_of(rows), rows.sampling.masses
            uncalled = size - np.searchsorted(lowest_called, sortable(scores), side="right")
            amounts = np.full(len(truth), scale) if masses is None else masses * scale
            yield Entries(WHOLE, rows.units, 2 * uncalled + 1 - truth, amounts[:, None])

        return self._job.by_unit(entries, (1, 1), lambda sums: {WHOLE: read(sums)})[WHOLE]
