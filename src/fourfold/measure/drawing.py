"""Draws a stratified sample in two passes over batches: in memory, from disk or on Spark.

Each row has a random key, and each group keeps its rows of lowest key, so the batches' size does not matter.
The first pass draws a pilot, from which strata are made, and the second counts each stratum and draws from it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError, counted, option
from fourfold.inputs.column import Column
from fourfold.inputs.containers import side_by_side
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import as_numbers, outside_unit_range, reaches
from fourfold.inputs.scores import ScoreReading
from fourfold.measure.distributed.backend import Batch
from fourfold.measure.distributed.survey import combination_codes, first_rows
from fourfold.measure.stratifying import Calls, Design, Pilot, allotted
from fourfold.sources.table import Request, texts_of

PILOT_ROWS, FEWEST_PILOT_ROWS = 1 << 15, 64
MOST_COMBINATIONS = 50_000
BATCH_CELLS = 1 << 20
# Unlike any seed of the user's: rows that were made or split with the same random numbers would not be drawn by chance.
PILOT, SAMPLE, ORDER = range(0xF0F0F0F0, 0xF0F0F0F3)


class Rater(NamedTuple):
    """A model or the judge, with the names of its columns."""

    predicted: list[str] | None
    scores: list[str] | None
    score_type: ScoreType = ScoreType.UNSTATED
    threshold: float | None = None
    is_judge: bool = False

    @property
    def requests(self) -> list[Request]:
        labels = [Request(name, "key") for name in self.predicted or ()]
        return [*labels, *(Request(name, "number") for name in self.scores or ())]

    def read(self, columns: Iterator[Column]) -> tuple[Column, Array]:
        """Each row's class, and its score. Of many, that is the highest, which stays in a matrix."""
        labels, *others = [*islice(columns, len(self.requests))]
        if self.predicted and (self.predicted[1:] or labels.values.ndim > 1):
            raise InputError(
                "A model needs one predicted label in each row. Choose the rows by one of its labels."
            )
        if not self.scores:
            return labels, np.zeros(len(labels.values), np.float32)
        given = side_by_side(
            "the score columns", others if self.predicted else [labels, *others], self.scores
        )
        if (gaps := given.missing()) is not None and not self.is_judge:
            raise InputError(
                f"{given.name} is empty in some rows. Score them, or keep only the rows with a score."
            )
        is_matrix = given.values.ndim == 2
        reading = ScoreReading(self.score_type, is_matrix and self.score_type is ScoreType.LOGIT)
        scores = as_numbers(reading.of_column(given))
        if is_matrix and self.threshold is not None:
            raise InputError(f"{option('threshold')} needs one column of scores: that of the positive class.")
        top = scores.max(axis=1, keepdims=True) if is_matrix else scores
        if self.predicted:
            return labels, top
        is_open = self.threshold is None and self.score_type is ScoreType.UNSTATED and not self.is_judge
        if is_open and (where := outside_unit_range(given, scores)):
            fix = f"what they are, such as {option('score_type', 'logit')}"
            fix = fix if is_matrix else f"from which score a row is positive, as {option('threshold')}"
            raise InputError(f"The scores are no probabilities: {where}. Say {fix}.")
        if is_matrix:
            return Column("", scores.argmax(axis=1)), top
        threshold = self.score_type.default_threshold if self.threshold is None else self.threshold
        if threshold is None:
            raise InputError(f"Say from which score a row is positive, as {option('threshold')}.")
        return Column("", reaches(scores, threshold, self.score_type).view(np.uint8), absent=gaps), top


class Lowest(NamedTuple):
    """Of one group: how many rows it has, and those of lowest key, in that order."""

    rows: int
    keys: Array
    kept: Array


Groups: TypeAlias = dict[Any, Lowest]
# As `Dataset.reduce`
Reduce: TypeAlias = Callable[
    [str, Callable[[Batch], Groups], Callable[[Groups, Groups], Groups]], Groups | None
]


def in_memory(columns: Sequence[Column]) -> Reduce:
    def batch(part: slice) -> Batch:
        def cut(column: Column) -> Column:
            absent = None if column.absent is None else column.absent[part]
            return Column(
                column.name,
                column.values[part],
                column.levels,
                absent,
                lambda row: column.place(part.start + row),
            )

        return Batch([*map(cut, columns)], part.start)

    rows = len(columns[0].values)
    size = max(1 << 12, BATCH_CELLS * rows // max(1, sum(column.values.size for column in columns)))
    return lambda _, read, merge: (
        functools.reduce(merge, kernels.run_chunks(lambda part: read(batch(part)), rows, size))
        if rows
        else None
    )


def _read(raters: Sequence[Rater], batch: Batch) -> tuple[dict[int, Calls], Array, Array]:
    """The combinations of calls by their codes, each row's code, and the first model's scores."""
    columns = iter(batch.columns)
    calls, scores = zip(*(rater.read(columns) for rater in raters), strict=True)
    (first, *others), has_sides = calls, scores[0].ndim == 1 and not raters[0].predicted
    if has_sides and not others and first.absent is None:  # the usual case needs no search for its classes
        return {0: ("0",), 1: ("1",)}, first.values, scores[0]
    used, rows = first_rows(codes := combination_codes(calls))
    texts = zip(*(texts_of(column.take(rows)) for column in calls), strict=True)
    return dict(zip(used.tolist(), texts, strict=True)), codes, scores[0]


def _pass(
    reduce: Reduce,
    doing: str,
    seed: tuple[int, int],
    grouped: Callable[[Batch], tuple[Mapping[int, Any], Array, Callable[[Array], Array]]],
    quota: Callable[[Any, int], int],
) -> Groups:
    """`grouped` gives the groups by code, each row's code, and what to keep of some rows.

    `quota` says how many rows a group keeps, where so many groups are known.
    """

    def read(batch: Batch) -> Groups:
        names, codes, keep = grouped(batch)
        keys = np.random.Generator(np.random.PCG64(seed).advance(batch.first)).random(len(codes))
        counts = np.bincount(codes := codes.astype(np.intp, copy=False))
        used, quotas = np.flatnonzero(counts).tolist(), np.zeros_like(counts)
        quotas[used] = [quota(names[code], len(used)) for code in used]
        # The chance that fewer than the quota pass this is below 1e-12. It spares sorting the rest.
        rows = np.flatnonzero(
            keys < ((quotas + 8 * np.sqrt(quotas) + 30) / np.maximum(counts, 1)).take(codes)
        )
        rows = rows[np.argsort(codes[rows] + keys[rows])]
        parts = np.split(rows, np.searchsorted(codes[rows], used[1:]))
        return {
            names[code]: Lowest(int(counts[code]), keys[own[: quotas[code]]], keep(own[: quotas[code]]))
            for code, own in zip(used, parts, strict=True)
        }

    def merge(first: Groups, second: Groups) -> Groups:
        if len(merged := first | second) > MOST_COMBINATIONS:
            raise InputError(
                f"The predictions have too many values. If they are scores, give {option('y_score')}."
            )
        for name in merged:
            counts, keys, kept = zip(*(each[name] for each in (first, second) if name in each), strict=True)
            order = np.argsort(both := np.concatenate(keys), kind="stable")[: quota(name, len(merged))]
            merged[name] = Lowest(sum(counts), both[order], np.concatenate(kept)[order])
        return merged

    return merge(reduce(doing, read, merge) or {}, {})


def pilot_of(reduce: Reduce, raters: Sequence[Rater], size: int, seed: int) -> Pilot:
    def grouped(batch: Batch) -> tuple[Mapping[int, Calls], Array, Callable[[Array], Array]]:
        names, codes, scores = _read(raters, batch)
        return names, codes, scores.__getitem__

    found = _pass(
        reduce,
        "Reading the answers",
        (PILOT, seed),
        grouped,
        lambda _, groups: max(FEWEST_PILOT_ROWS, PILOT_ROWS // groups),
    )
    if (rows := sum(each.rows for each in found.values())) < size:
        raise InputError(
            f"{option('size', size)} is more than the {counted(rows, 'row')} to choose from. Label them all."
        )
    parts = [found[calls] for calls in sorted(found, key=str)]
    codes = np.repeat(np.arange(len(parts)), [len(part.keys) for part in parts])
    weights = np.array([part.rows / len(part.keys) for part in parts])[codes]
    scores = np.concatenate([part.kept for part in parts])
    is_of_positive = (
        scores.ndim == 1 and bool(raters[0].scores) and raters[0].score_type is not ScoreType.CONFIDENCE
    )
    return Pilot(sorted(found, key=str), codes, weights, scores.ravel().astype(float), is_of_positive)


def drawn(reduce: Reduce, raters: Sequence[Rater], design: Design, seed: int) -> tuple[Array, Array, Array]:
    """The chosen rows in random order: their handles, strata and weights."""
    planned = design.planned

    def grouped(batch: Batch) -> tuple[Mapping[int, int], Array, Callable[[Array], Array]]:
        return (
            dict(enumerate(range(len(planned)))),
            design.strata.of_rows(*_read(raters, batch)),
            batch.handles,
        )

    # The pilot only estimates the strata's sizes, so some may have to make up for others.
    found = _pass(
        reduce, "Drawing the rows", (SAMPLE, seed), grouped, lambda stratum, _: 2 * planned[stratum] + 10
    )
    if len(found) < len(planned):
        raise InputError(
            "The rows changed while they were being read. Save them first, and choose from that copy."
        )
    parts = [found[stratum] for stratum in range(len(planned))]
    chosen = allotted(design.shares, np.array([len(part.keys) for part in parts]), planned.sum())
    handles = np.concatenate([part.kept[:count] for part, count in zip(parts, chosen, strict=True)])
    order = np.random.default_rng((ORDER, seed)).permutation(len(handles))
    strata = np.repeat(np.arange(len(parts)), chosen)[order]
    return handles[order], strata, ([part.rows for part in parts] / chosen)[strata]
