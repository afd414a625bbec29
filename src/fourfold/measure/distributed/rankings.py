"""Rankings whose ranges lie in the buckets of a shuffle. Each is sorted alone, knowing the mass above it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array
from fourfold.measure.distributed.backend import Bucket, Dataset, Result
from fourfold.measure.distributed.ranges import Layout, sampling_of
from fourfold.measure.distributed.units import added, by_group
from fourfold.metrics.spans import Span
from fourfold.summaries.binary.score_table import ScoreTable, table_with_members, tabulate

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
