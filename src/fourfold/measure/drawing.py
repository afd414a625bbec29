"""Draws a stratified sample in two passes over batches: in memory, from disk or on Spark.

Each row has a random key, and each group keeps its rows of lowest key, so the batches' size does not matter.
The first pass draws a presample, from which strata are made, and the second counts each stratum and draws from it.

The labels are shared out by a guess at where a model is wrong, which goes by the order of the scores alone. A poor
one costs width: the weights are right in any case.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, of_group
from fourfold.errors import InputError, counted, option
from fourfold.inputs.column import Column
from fourfold.inputs.containers import side_by_side
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import as_numbers, outside_unit_range, reaches
from fourfold.inputs.scores import ScoreReading
from fourfold.measure.distributed.backend import Batch
from fourfold.measure.distributed.survey import combination_codes, first_rows
from fourfold.sources.table import Request, texts_of

PRESAMPLE_ROWS, FEWEST_PRESAMPLED = 1 << 15, 64
MOST_COMBINATIONS = 50_000
BATCH_CELLS = 1 << 20
# Unlike any seed of the user's: rows that were made or split with the same random numbers would not be drawn by chance.
PRESAMPLE, SAMPLE, ORDER = range(0xF0F0F0F0, 0xF0F0F0F3)


# The class that each model, and then the judge, gives a row
Calls: TypeAlias = tuple[str | None, ...]

# A class is taken to be wrong on this share of its rows, or of the other rows if they are fewer.
WRONG = 0.2
# Where another model or a judge disagrees, that is taken to reveal this share of those mistakes.
REVEALED = 0.75
# The labels that go by Neyman's rule, in proportion to the rows (which bounds the weights), and equally to each cell
NEYMAN, PROPORTIONAL, EQUAL = 0.55, 0.3, 0.15
RANGES, LABELS_IN_RANGE = 12, 25
MOST_CELLS, LABELS_IN_CELL = 100, 10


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
        of_scores = others if self.predicted else [labels, *others]
        given = side_by_side("the score columns", of_scores, self.scores)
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


class Presample(NamedTuple):
    """Random rows with each combination of calls, which stand for all that have it."""

    combinations: list[Calls]
    codes: Array  # indexes into them
    weights: Array
    scores: Array  # the first model's, or zeros
    is_of_positive: bool  # they score the positive class, and not the class that is called


class Cell(NamedTuple):
    called: str | None  # the first model's class
    is_pooled: bool  # it holds the classes that are too many for a cell each
    is_disputed: bool


def _cells(presample: Presample, size: int) -> list[Cell]:
    """Of each combination. The commonest one with a class is agreement, however the others spell that class."""
    rows = dict(zip(presample.combinations, np.bincount(presample.codes, presample.weights), strict=True))
    agreed = {calls[0]: calls for calls in sorted(rows, key=rows.__getitem__)}
    classes = Counter[str | None]()
    for calls, count in rows.items():
        classes[calls[0]] += count
    most = max(2, min(size // LABELS_IN_CELL, MOST_CELLS) // (1 + (len(rows) > len(classes))))
    kept = dict(classes.most_common(most))
    return [Cell(c[0] if c[0] in kept else None, c[0] not in kept, c != agreed[c[0]]) for c in rows]


def _error_rate(cell: Cell, rows: Mapping[Cell, float], size: int) -> float:
    agreed, disputed = (rows.get(cell._replace(is_disputed=each), 0) for each in (False, True))
    # A model that calls next to nothing positive may still miss something.
    wrong = WRONG * min(agreed + disputed, max(sum(rows.values()) - agreed - disputed, size / 4))
    revealed = min(REVEALED * wrong, disputed / 2)
    return revealed / disputed if cell.is_disputed else min((wrong - revealed) / agreed, 0.5)


def _doubts(scores: Array, weights: Array, rate: float, are_lowest_surest: bool) -> Array:
    """The chance that each row of a cell is wrong. Mistakes thin out with the share of the rows that are less sure."""
    shares = weights / weights.sum()
    _, tie, tied = np.unique(scores, return_inverse=True, return_counts=True)
    below = (np.bincount(tie, np.cumsum(shares) - shares / 2) / tied)[tie]
    shape = (1 + (1 - below if are_lowest_surest else below) / rate) ** -1.5
    return np.minimum(rate * shape / (shape @ shares), 0.5)


class Allocation:
    """The strata, which are ranges of the score within each cell, and the labels that each is to get."""

    def __init__(self, presample: Presample, size: int, positive: str | None) -> None:
        found, scores, weights = _cells(presample, size), presample.scores, presample.weights
        numbers = {cell: number for number, cell in enumerate(dict.fromkeys(found))}
        self._cells = dict(zip(presample.combinations, map(numbers.__getitem__, found), strict=True))
        of_rows = np.array([*self._cells.values()])[presample.codes]
        members = {cell: np.flatnonzero(of_rows == number) for cell, number in numbers.items()}
        rows = {cell: weights[own].sum() for cell, own in members.items()}
        self.doubts = np.empty(len(of_rows))  # that the first model has each row of the presample wrong
        for cell, own in members.items():
            members[cell] = own = own[np.argsort(scores[own])]
            is_negative = presample.is_of_positive and cell.called != positive
            self.doubts[own] = _doubts(scores[own], weights[own], _error_rate(cell, rows, size), is_negative)
        spread = weights * np.sqrt(self.doubts * (1 - self.doubts))
        labels = NEYMAN * spread / spread.sum() + PROPORTIONAL * weights / weights.sum()
        labels += EQUAL * spread / np.bincount(of_rows, spread)[of_rows] / len(rows)
        edges = [_edges(scores[own], labels[own], size) for own in members.values()]
        self._edges = np.unique(np.concatenate(edges))
        starts = np.cumsum([0, *(len(own) + 1 for own in edges)])
        # The stratum of each cell between each two of all the edges
        ranges = [np.searchsorted(own, [-np.inf, *self._edges], "right") for own in edges]
        self._table = starts[:-1, None] + ranges
        self.of_pilot = self.strata_of(dict(enumerate(presample.combinations)), presample.codes, scores)
        self.shares = np.bincount(self.of_pilot, labels)  # of the labels
        self.planned = allotted(self.shares, np.bincount(self.of_pilot, weights), size)

    def strata_of(self, combinations: Mapping[int, Calls], codes: Array, scores: Array) -> Array:
        cells = [self._cells.get(combinations.get(code, ()), 0) for code in range(max(combinations) + 1)]
        ranges = np.zeros(len(codes), np.min_scalar_type(len(self._edges)))
        for edge in self._edges:  # several times as fast as a binary search
            ranges += scores.reshape(-1) >= edge
        return self._table.take((np.array(cells) * self._table.shape[1]).take(codes) + ranges)


def _edges(scores: Array, labels: Array, size: int) -> Array:
    """Among rising scores. Each range gets about as many labels, as by the cumulative root frequency rule."""
    total = labels.sum()
    count = max(1, min(round(total * RANGES) + 1, int(total * size / LABELS_IN_RANGE)))
    edges = np.unique(scores[np.searchsorted(np.cumsum(labels), total * np.arange(1, count) / count)])
    return edges[edges > scores[0]]


def allotted(shares: Array, rows: Array, size: int) -> Array:
    """Whole labels, by Webster's method. A stratum gets two, which show its variance, and at most its rows."""
    most = np.minimum(np.ceil(rows), size).astype(int)
    owners, seats = np.repeat(np.arange(len(most)), most), np.concatenate([*map(np.arange, most)])
    claims = shares[owners] / (seats + 0.5) + (seats < 2)
    return np.bincount(owners[np.argsort(-claims, kind="stable")[:size]], minlength=len(most))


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
    def cut(column: Column, part: slice) -> Column:
        values, absent = of_group((column.values, column.absent), part)
        return Column(column.name, values, column.levels, absent, lambda row: column.place(part.start + row))

    def reduce(_: str, read: Callable[[Batch], Groups], merge: Callable[[Groups, Groups], Groups]) -> Groups:
        def read_part(part: slice) -> Groups:
            return read(Batch([cut(column, part) for column in columns], part.start))

        return functools.reduce(merge, kernels.run_chunks(read_part, rows, size))

    rows = len(columns[0].values)
    size = max(1 << 12, BATCH_CELLS * rows // max(1, sum(column.values.size for column in columns)))
    return reduce if rows else lambda *_: None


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
        bars = (quotas + 8 * np.sqrt(quotas) + 30) / np.maximum(counts, 1)
        rows = np.flatnonzero(keys < bars.take(codes))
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


def presample_of(reduce: Reduce, raters: Sequence[Rater], size: int, seed: int) -> Presample:
    def grouped(batch: Batch) -> tuple[Mapping[int, Calls], Array, Callable[[Array], Array]]:
        names, codes, scores = _read(raters, batch)
        return names, codes, scores.__getitem__

    def quota(_: Calls, groups: int) -> int:
        return max(FEWEST_PRESAMPLED, PRESAMPLE_ROWS // groups)

    found = _pass(reduce, "Reading the answers", (PRESAMPLE, seed), grouped, quota)
    if (rows := sum(each.rows for each in found.values())) < size:
        raise InputError(
            f"{option('size', size)} is more than the {counted(rows, 'row')} to choose from. Label them all."
        )
    parts = [found[calls] for calls in sorted(found, key=str)]
    codes = np.repeat(np.arange(len(parts)), [len(part.keys) for part in parts])
    weights = np.array([part.rows / len(part.keys) for part in parts])[codes]
    scores = np.concatenate([part.kept for part in parts])
    first = raters[0]
    is_of_positive = scores.ndim == 1 and bool(first.scores) and first.score_type is not ScoreType.CONFIDENCE
    return Presample(sorted(found, key=str), codes, weights, scores.ravel().astype(float), is_of_positive)


def drawn(
    reduce: Reduce, raters: Sequence[Rater], allocation: Allocation, seed: int
) -> tuple[Array, Array, Array]:
    """The chosen rows in random order: their handles, strata and weights."""
    planned = allocation.planned

    def grouped(batch: Batch) -> tuple[Mapping[int, int], Array, Callable[[Array], Array]]:
        strata = allocation.strata_of(*_read(raters, batch))
        return dict(enumerate(range(len(planned)))), strata, batch.handles

    # The presample only estimates the strata's sizes, so some may have to make up for others.
    found = _pass(
        reduce, "Drawing the rows", (SAMPLE, seed), grouped, lambda stratum, _: 2 * planned[stratum] + 10
    )
    if len(found) < len(planned):
        raise InputError(
            "The rows changed while they were being read. Save them first, and choose from that copy."
        )
    parts = [found[stratum] for stratum in range(len(planned))]
    chosen = allotted(allocation.shares, np.array([len(part.keys) for part in parts]), planned.sum())
    handles = np.concatenate([part.kept[:count] for part, count in zip(parts, chosen, strict=True)])
    order = np.random.default_rng((ORDER, seed)).permutation(len(handles))
    strata = np.repeat(np.arange(len(parts)), chosen)[order]
    return handles[order], strata, ([part.rows for part in parts] / chosen)[strata]
