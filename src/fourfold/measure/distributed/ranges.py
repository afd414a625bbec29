"""Cuts rankings into ranges of scores, chosen from a sample, and sends each row to its range's bucket."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.inputs.groups import group_numbers, one_of_each
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import sortable
from fourfold.inputs.sampling import Sampling
from fourfold.measure.distributed.backend import Routed, as_records, has_field
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.survey import SAMPLE_PER_BUCKET
from fourfold.measure.distributed.units import key_numbers, scattered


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
        fields += [("group", "u2")] * (sample.slices is not None)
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
