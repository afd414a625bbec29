"""Cuts rankings into ranges of scores, chosen from a sample, and sends each row to its range's group."""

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
from fourfold.measure.distributed.rows import BatchRows
from fourfold.measure.distributed.survey import SAMPLE_PER_GROUP
from fourfold.measure.distributed.units import key_numbers, scattered


class ScoreRanges:
    """The ranges of one column of scores, in order of scope and then of falling score.

    A range may hold many small slices. A score that would fill a range has its own, which is `tied`.
    """

    def __init__(self, keys: Array, scopes: Array, with_units: bool) -> None:
        self._keys = np.unique(keys)
        wanted = max(1, len(keys) // SAMPLE_PER_GROUP)
        cuts = kernels.choose_splitters(self._places(keys, scopes).view(np.uint64), wanted)
        cuts = cuts[cuts < 2**62].view(np.int64)
        cut_scopes, places = np.divmod(cuts, self._width)
        self.tied = np.append((np.diff(cuts, prepend=-2) == 1) & (places % 2 == 1), False)
        # Only the keys at the cuts are kept, which makes the search short.
        cut_keys = self._keys[places // 2]
        self._keys = np.unique(np.append(cut_keys, keys[:1]))
        self._cuts = self._places(cut_keys, cut_scopes) - (places % 2 == 0)
        # A tie's rows are totalled before they travel, but by unit they may still need several groups.
        hits = np.bincount(self.find(keys, scopes), minlength=len(self.tied))
        self.groups = 1 + (self.tied & with_units) * (hits // SAMPLE_PER_GROUP)

    @property
    def _width(self) -> int:
        return 2 * len(self._keys) + 1

    def _places(self, keys: Array, scopes: Array) -> Array:
        """Integers in the order of (scope, key): odd at a kept key, and even between two."""
        at = np.searchsorted(self._keys, keys)
        return scopes * np.int64(self._width) + 2 * at + (self._keys.take(at, mode="clip") == keys)

    def find(self, keys: Array, scopes: Array) -> Array:
        places = self._places(keys, scopes)
        if (size := int(places.max()) + 1) < len(places):
            return np.searchsorted(self._cuts, np.arange(size))[places]
        return np.searchsorted(self._cuts, places)


class Layer(NamedTuple):
    """Binary rows to be ranked: one model's scores, for one class. Those with one number rank together."""

    number: int
    truth: Array  # uint8
    scores: Array
    score_type: ScoreType


class Layout:
    """Where the rows of every ranking go."""

    def __init__(self, sample: BatchRows, layers: Iterable[Layer], unit_width: int | None) -> None:
        """From a sample of rows with their layers. `unit_width` is None if rows need not keep their units."""
        by_number: dict[int, list[Array]] = {}
        self.score_types: dict[int, ScoreType] = {}
        for layer in layers:
            self.score_types[layer.number] = layer.score_type
            by_number.setdefault(layer.number, []).append(layer.scores)
        columns = [by_number[number] for number in range(len(by_number))]
        self.dtypes = [each[0].dtype for each in columns]
        self._ranges = [
            ScoreRanges(
                kernels.score_keys(sortable(np.concatenate(each))),
                np.tile(scopes, len(each)),
                unit_width is not None,
            )
            for each in columns
            for scopes in sample.scopings()
        ]
        counts = np.concatenate([each.groups for each in self._ranges])
        sizes = [each.groups.sum() for each in self._ranges]
        self._starts = np.cumsum([0, *sizes])
        # By group: its layer, whether it holds a tie, and the first group of its range
        self.layers = np.repeat(np.arange(len(sizes)) // len(sample.scopings()), sizes)
        self.tied = np.repeat(np.concatenate([each.tied for each in self._ranges]), counts)
        self.leaders = np.repeat(np.cumsum(counts) - counts, counts)
        fields: list[tuple[Any, ...]] = [("score", "u8"), ("truth", "u1")]
        fields += [("scope", "u2")] * (sample.slices is not None)
        fields += [("weight", "f8")] * (sample.sampling.weights is not None)
        fields += [("count", "f8")] * bool(sample.sampling.counts is not None or self.tied.any())
        fields += [("unit", "u8", (unit_width,))] * (unit_width is not None)
        self.dtype = np.dtype(fields)

    def route(self, rows: BatchRows, layers: Iterable[Layer]) -> Iterator[Routed]:
        scopings = rows.scopings()
        size, weights, counts, _, _ = rows.sampling
        for number, truth, scores, _ in layers:
            wide = scores.astype(_widest(scores.dtype), order="C", copy=False)
            keys = kernels.score_keys(sortable(wide))
            fields = {"score": wide.view(np.uint64), "truth": truth, "weight": weights, "count": counts}
            for at, scopes in enumerate(scopings, number * len(scopings)):
                ranges, start = self._ranges[at], self._starts[at]
                records = as_records(self.dtype, size, scope=scopes, unit=rows.units, **fields)
                found, firsts = ranges.find(keys, scopes), start + np.cumsum(ranges.groups) - ranges.groups
                if ranges.tied.any() and (tied := ranges.tied[found]).any():
                    kept, totalled = _totalled(records[tied], found[tied])
                    turn = (
                        scattered(totalled["unit"], ranges.groups[kept]) if has_field(totalled, "unit") else 0
                    )
                    yield firsts[kept] + turn, totalled
                    records, found = records[~tied], found[~tied]
                if len(records):
                    yield firsts[found], records

    def scores(self, group: int, records: Array) -> Array:
        dtype = self.dtypes[self.layers[group]]
        return records["score"].view(_widest(dtype)).astype(dtype)


def _widest(dtype: np.dtype[Any]) -> Any:
    return np.float64 if dtype.kind == "f" else np.uint64 if dtype == np.uint64 else np.int64


def sampling_of(records: Array) -> Sampling:
    return Sampling(
        len(records),
        *(records[name].copy() if has_field(records, name) else None for name in ("weight", "count")),
    )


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
        # The square of a weight far below the largest is lost, as it would be in memory.
        norms = np.where(norms > 0, norms, masses)
        totalled["weight"], totalled["count"] = norms * (norms / masses), np.square(masses / norms)
    return ranges[rows], totalled
