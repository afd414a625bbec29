"""Cuts rankings into ranges of scores, each a bucket of a shuffle, and sorts each alone, knowing the mass above it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import group_numbers, one_of_each
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.backend import Bucket, Dataset, Result, Routed, as_records, has_field
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.survey import SAMPLE_PER_BUCKET
from fourfold.measure.distributed.units import added, by_group, key_numbers, scattered
from fourfold.metrics.spans import Span
from fourfold.summaries.binary.score_table import ScoreTable, table_with_members, tabulate


class ScoreRanges:
    """The ranges of one column of scores, in order of group and then of falling score.

    A range may hold many small slices. A score that would fill a range has its own, which is `tied`.
    """

    def __init__(self, keys: Array, groups: Array, with_units: bool) -> None:
        self._keys = np.unique(keys)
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
        self._ranges = [
            ScoreRanges(
                kernels.score_keys(sortable(np.concatenate(each))),
                np.tile(groups, len(each)),
                unit_width is not None,
            )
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
        fields += [("unit", "u8", (unit_width,))] * (unit_width is not None)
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
                    turn = (
                        scattered(totalled["unit"], ranges.buckets[kept])
                        if has_field(totalled, "unit")
                        else 0
                    )
                    yield firsts[kept] + turn, totalled
                    records, found = records[~tied], found[~tied]
                if len(records):
                    yield firsts[found], records

    def scores(self, bucket: int, records: Array) -> Array:
        dtype = self.dtypes[self.problems[bucket]]
        return records["score"].view(_widest(dtype)).astype(dtype)


def _widest(dtype: np.dtype[Any]) -> Any:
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
_NO_LABELS = (None, None)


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


class Sorter(NamedTuple):
    """What a worker needs to turn a bucket into pieces."""

    layout: Layout
    standings: dict[tuple[int, int], Standing]  # by group and the first bucket of the range

    def pieces(
        self,
        bucket: Bucket,
        wanted: Callable[[Key], bool],
        members: bool = False,
        spans: Container[int] | None = None,
    ) -> Iterator[Piece]:
        problem, leader = int(self.layout.problems[bucket.number]), int(self.layout.leaders[bucket.number])
        for group, records in by_group(bucket.records):
            number, above, totals, tie = self.standings[group, leader]
            if not wanted((problem, group)) or (spans is not None and number not in spans):
                continue
            truth, scores = records["truth"].copy(), self.layout.scores(bucket.number, records)
            if members:
                table = table_with_members(truth, scores, sampling_of(records))
            else:
                table = tabulate(truth, scores, sampling_of(records), _NO_LABELS)
            if tie is not None:
                table = table._replace(masses=tie[0], norms=tie[1])
            table = table._replace(score_type=self.layout.score_types[problem])
            span = Span(number, table.scores, table.masses, above, totals, score_type=table.score_type)
            yield Piece((problem, group), span, table, records["unit"] if members else None)


class Rankings:
    def __init__(self, buckets: Dataset[Bucket], layout: Layout) -> None:
        def total(bucket: Bucket) -> dict[tuple[int, int], list[tuple[Array, Array | None]]]:
            leader = int(layout.leaders[bucket.number])
            return {
                (group, leader): [sampling_of(records).totals(1 - records["truth"], 2)]
                for group, records in by_group(bucket.records)
            }

        ranges: dict[Key, dict[int, tuple[Array, Array | None]]] = {}
        for (group, leader), parts in sorted(
            (buckets.reduce("Counting the ranges", total, added) or {}).items()
        ):
            masses, norms = zip(*parts, strict=True)
            whole = (
                np.sum(masses, axis=0)[:, None],
                None if norms[0] is None else np.hypot.reduce(norms)[:, None],
            )
            ranges.setdefault((int(layout.problems[leader]), group), {})[leader] = whole
        self.buckets, self.sorter = buckets, Sorter(layout, {})
        # The positive and the negative mass of each ranking
        self.totals: dict[Key, list[float]] = {}
        for (problem, group), by_leader in ranges.items():
            passed = np.cumsum([[0, 0], *(masses[:, 0] for masses, _ in by_leader.values())], axis=0).tolist()
            totals = self.totals[problem, group] = passed[-1]
            for number, (leader, whole) in enumerate(by_leader.items()):
                tie = whole if layout.tied[leader] else None
                self.sorter.standings[group, leader] = Standing(number, passed[number], totals, tie)

    def map(
        self,
        doing: str,
        read: Callable[[Piece], Result],
        wanted: Callable[[Key], bool] = lambda _: True,
        spans: Container[int] | None = None,
    ) -> dict[Key, list[Result]]:
        """What is read from each range of each ranking, highest scores first. `spans` numbers the ranges to read."""
        sorter = self.sorter

        def read_bucket(bucket: Bucket) -> dict[tuple[Key, int], Any]:
            with np.errstate(all="ignore"):
                return {
                    (piece.key, piece.span.number): read(piece)
                    for piece in sorter.pieces(bucket, wanted, spans=spans)
                }

        # The buckets that share a tie all give the same answer.
        found = self.buckets.reduce(doing, read_bucket, _united) or {}
        results: dict[Key, list[Result]] = {}
        for key, number in sorted(found):
            results.setdefault(key, []).append(found[key, number])
        return results


def _united(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    first.update(second)
    return first
