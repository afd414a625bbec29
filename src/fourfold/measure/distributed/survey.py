"""The first pass: finds a few rows that show everything which the checks and the plan depend on.

These representatives are the first row with each label, slice, gap and kind of number. The in-memory code
runs on them as on any table, so it raises the errors and makes the choices that it would with all the rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError
from fourfold.inputs.binning import Binning
from fourfold.inputs.column import Column, Place, as_text, position, same_kind, share_levels, stacked
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.labels import Spelling, entries_among, trimmed
from fourfold.inputs.meaning import Meaning
from fourfold.inputs.numbers import same_numbers
from fourfold.inputs.scores import row_sums
from fourfold.measure.distributed.backend import Backend, Batch, Dataset, scattered
from fourfold.sources.labels import as_number, unwrapped
from fourfold.sources.table import Look, Request, Table

SAMPLE_PER_BUCKET = 64
# Of one column's labels, or of slices. More would not be a few rows.
MOST_REPRESENTATIVES = 100_000
LABELS_SEEN, ROWS_OF_A_LABEL = 4, 256
KEPT, WEIGHTLESS, UNANSWERED, INCOMPLETE = range(4)


class Roles(NamedTuple):
    """What the requested columns are for, each named by its place among the requests."""

    requests: list[Request]
    truth: list[int]
    predicted: list[list[int]]  # for each model
    scores: list[list[int]]
    own: dict[str, int]  # by name, those that users' metrics read
    binnings: dict[int, Binning]  # of the columns that are cut into bins or periods
    partitions: list[list[int]]  # the columns that are crossed, for each way of slicing the rows
    meaning: Meaning
    spelling: Spelling
    missing: str
    by: list[int]
    query: list[int]
    weights: list[int]
    counts: list[int]
    cluster: list[int]
    strata: list[int]
    fold: list[int]
    run: list[int]

    def unsliced(self) -> set[int]:
        """The places of the columns that serve for something other than slicing."""
        sampling = [self.query, self.weights, self.counts, self.cluster, self.strata, [*self.own.values()]]
        return {at for places in (self.truth, *self.predicted, *self.scores, *sampling) for at in places}

    def tidied(self, columns: list[Column]) -> list[Column]:
        """Labels that stand for a gap are marked, and a model's scores take one type. Any further columns go."""
        columns = [
            self._with_gaps(column) if request.role == "label" else column
            for column, request in zip(columns, self.requests, strict=False)
        ]
        for at, binning in self.binnings.items():
            columns[at] = binning.floored(columns[at])
        for places in self.scores:
            if places[1:] and all(columns[at].levels is None for at in places):
                for at, column in zip(places, same_numbers([columns[at] for at in places]), strict=True):
                    columns[at] = column
        return columns

    def _with_gaps(self, column: Column) -> Column:
        cleaned = self.spelling.cleaner()
        if not any(blank := [cleaned(level) is None for level in column.levels or ()]):
            return column
        gaps = np.array(blank)[column.values]
        return column._replace(absent=gaps if column.absent is None else gaps | column.absent)

    def states(self, columns: list[Column]) -> Array:
        """For each row: KEPT, WEIGHTLESS (as an ignored row is), UNANSWERED, or INCOMPLETE plus the number of the
        first argument that it lacks.
        """
        predicted = [[] if self.missing == "invalid" else places for places in self.predicted]
        answers = [argument for pair in zip(predicted, self.scores, strict=True) for argument in pair]
        own = [[at] for at in self.own.values()]
        others = [self.strata, self.query, *own, self.weights, self.counts, self.cluster]
        arguments = [self.truth, *answers, *others]
        states = np.zeros(len(columns[0].values), np.int16)
        for at in (at for places in self.predicted for at in places if self.meaning.abstain):
            states[_spelled_like(columns[at], self.meaning.abstain)] = UNANSWERED
        answered = states == KEPT
        for number in reversed(range(len(arguments))):
            for at in arguments[number]:
                if (gaps := columns[at].missing()) is not None:
                    states[gaps & answered if 0 < number <= len(answers) else gaps] = INCOMPLETE + number
        if self.meaning.ignore:
            states[_spelled_like(columns[self.truth[0]], self.meaning.ignore)] = WEIGHTLESS
        for column in (columns[at] for at in (*self.weights, *self.counts)):
            if column.levels is None and column.values.ndim == 1:
                zeros = column.values == 0
                states[zeros if column.absent is None else zeros & ~column.absent] = WEIGHTLESS
        return states


def _spelled_like(column: Column, labels: Sequence[Label]) -> Array:
    """Marks the rows that may have one of the labels, or a gap for None. Only all the labels together settle
    how text is read, so the representatives confirm this later.
    """

    def spelling(label: Label) -> Label:
        text = unwrapped(trimmed(as_text(label)))
        return text.casefold() if (number := as_number(text)) is None else number

    wanted = {spelling(label) for label in labels if label is not None}
    named: list[Label] = [each for each in wanted if not isinstance(each, str)]
    if column.levels is not None:
        named = [level for level in column.levels if spelling(level) in wanted]
    return entries_among(column, named + [None] * (None in labels))


class Excerpt(NamedTuple):
    """A few rows, with nothing of the others."""

    rows: int  # that they were taken from
    columns: list[Column]
    positions: Array

    @classmethod
    def of(cls, columns: list[Column]) -> Excerpt:
        return cls(rows := len(columns[0].values), columns, np.arange(rows))

    def take(self, rows: Array) -> Excerpt:
        return Excerpt(self.rows, [detached(column, rows) for column in self.columns], self.positions[rows])

    def followed_by(self, after: Excerpt, requests: Sequence[Request]) -> Excerpt:
        columns = [*map(one_after_another, self.columns, after.columns, requests)]
        positions = np.append(self.positions, after.positions + self.rows)
        return Excerpt(self.rows + after.rows, columns, positions)


class Survey(NamedTuple):
    representatives: Excerpt  # its columns have `repeats`
    crowded: set[str]  # "labels" or "slices", if there were too many to keep a row of each
    sample: list[list[Column]]  # rows from which ranges are chosen


def value_codes(column: Column) -> Array:
    """A small number for each distinct value, and 0 for a gap."""
    gaps = column.missing()
    values = column.values if gaps is None else np.where(gaps, column.values.dtype.type(0), column.values)
    codes = group_numbers(values.view(np.uint8) if values.dtype == bool else values)[0] + 1
    return codes if gaps is None else np.where(gaps, 0, codes)


def combination_codes(columns: Sequence[Column]) -> Array:
    codes = value_codes(columns[0])
    for more in map(value_codes, columns[1:]):
        codes = group_numbers(codes * (more.max() + 1) + more)[0]
    return codes


def first_rows(codes: Array) -> tuple[Array, Array]:
    """The codes that occur, and the first row with each."""
    used = np.flatnonzero(np.bincount(codes))
    if len(used) <= 8:
        return used, np.array([(codes == code).argmax() for code in used.tolist()])
    rows = np.full(used[-1] + 1, len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    return used, rows[used]


def _number_kinds(column: Column) -> Array:
    """Sets apart the numbers that some check refuses, and the largest."""
    values = column.values
    kinds = np.zeros(len(values), np.uint8)
    if column.levels is None and values.dtype != bool:
        largest = np.fmax.reduce(values, axis=None)
        marks = [values < 0, values < 0.5, values > 1, values == largest]
        marks += [np.isinf(values), values != np.floor(values)]
        if values.dtype.kind in "iu" and values.itemsize == 8:
            with np.errstate(invalid="ignore"):
                marks.append(values.astype(float).astype(values.dtype) != values)
        for bit, marked in enumerate(marks):
            kinds |= (marked if marked.ndim == 1 else marked.any(axis=1)).view(np.uint8) << bit
    return kinds


def _matrix_kinds(scores: Array) -> Array:
    """Sets apart the rows that do not sum to 1, and those whose highest score is shared or infinite."""
    with np.errstate(all="ignore"):
        tied = np.count_nonzero(scores == scores.max(axis=1, keepdims=True), axis=1) > 1
        return 4 * np.isinf(scores.max(axis=1)) + 2 * row_sums(scores)[1] + tied


def _representatives(roles: Roles, among: Excerpt) -> Survey:
    columns = among.columns
    states = roles.states(columns)
    state_count, chosen, crowded = int(states.max()) + 1, [], set()

    def choose(codes: Array, repeats: Array | None, of: str = "labels") -> tuple[Array, Array]:
        """The first row with each code in each state, and how many rows it stands for."""
        codes = codes if state_count == 1 else codes.astype(np.int64) * state_count + states
        used, rows = first_rows(codes)
        earliest = np.argsort(rows)[:MOST_REPRESENTATIVES]
        if len(earliest) < len(rows):
            crowded.add(of)
        chosen.append(rows[earliest])
        return rows[earliest], np.bincount(codes, repeats)[used[earliest]]

    def traits(column: Column, request: Request) -> Array:
        if request.role == "key":
            gaps = column.missing()
            return np.zeros(len(states), np.uint8) if gaps is None else gaps.view(np.uint8)
        return value_codes(column) if request.role == "label" else _number_kinds(column)

    found = [choose(traits(c, r), c.repeats) for c, r in zip(columns, roles.requests, strict=True)]
    for places in roles.scores:
        parts = [columns[at] for at in places if columns[at].levels is None]
        if parts[1:] or (parts and parts[0].values.ndim == 2):
            choose(_matrix_kinds(np.column_stack([part.values for part in parts])), None)
    # Where scores have two readings, the first rows of each of a few labels break the tie.
    truth = columns[roles.truth[0]].values
    for row in found[roles.truth[0]][0][:LABELS_SEEN] if any(roles.scores) else ():
        chosen.append(np.flatnonzero(truth == truth[row])[:ROWS_OF_A_LABEL])
    for places in roles.partitions:
        choose(combination_codes([columns[at] for at in places]), None, "slices")
    for at in roles.strata:
        choose(value_codes(columns[at]), None)
    few = among.take(kept := np.unique(np.concatenate(chosen)))
    for at, (rows, counts) in enumerate(found):
        repeats = np.zeros(len(kept), np.int64)
        repeats[np.searchsorted(kept, rows)] = counts
        few.columns[at] = few.columns[at]._replace(repeats=repeats)
    return Survey(few, crowded, [])


def detached(column: Column, rows: Array) -> Column:
    """Some rows, with nothing of the others."""
    column = column.take(rows)._replace(place=position)
    if not column.levels:
        return column
    used, codes = np.unique(column.values, return_inverse=True)
    return column._replace(values=codes, levels=[column.levels[code] for code in used.tolist()])


def _widened(piece: Column, shape: tuple[int, ...]) -> Column:
    """A batch with gaps alone cannot tell how many scores a row has."""
    if piece.values.shape[1:] == shape:
        return piece
    if (gaps := piece.missing()) is None or not gaps.all():
        raise InputError(f"The rows of {piece.name} differ in length. Give each row as many scores.")
    return piece._replace(values=np.full((len(gaps), *shape), np.nan), levels=None, absent=None)


def one_after_another(first: Column, second: Column, request: Request) -> Column:
    """One batch may hold as a number what another holds as text."""
    if not (len(first.values) and len(second.values)):
        return first if len(first.values) else second
    shape = max(first.values.shape[1:], second.values.shape[1:])
    pieces = [_widened(first, shape), _widened(second, shape)]
    if all(piece.levels is not None for piece in pieces):
        pieces = share_levels(pieces)
    elif request.role != "number" or any(piece.levels is not None for piece in pieces):
        pieces = same_kind(pieces)
    else:
        pieces = same_numbers(pieces)
    repeats = None if first.repeats is None else np.append(first.repeats, np.asarray(second.repeats))
    return stacked(pieces)._replace(place=position, repeats=repeats)


def survey(batches: Dataset[Batch], roles: Roles, bucket_rows: int) -> Survey | None:
    step = max(1, bucket_rows // SAMPLE_PER_BUCKET)

    def read(batch: Batch) -> Survey:
        every = Excerpt.of(roles.tidied(batch.columns))
        sample = every.take(kernels.sample_rows(every.rows, -(-every.rows // step)))
        return _representatives(roles, every)._replace(sample=[sample.columns])

    def merge(before: Survey, after: Survey) -> Survey:
        both = before.representatives.followed_by(after.representatives, roles.requests)
        found = _representatives(roles, both)
        before.sample.extend(after.sample)
        return Survey(found.representatives, found.crowded | before.crowded | after.crowded, before.sample)

    return batches.reduce("Checking the rows", read, merge)


class Representatives(Table):
    """The representatives, as a table whose messages name their places in the whole."""

    def __init__(self, backend: Backend, roles: Roles, found: Excerpt) -> None:
        whole = backend.table
        super().__init__(whole.columns, whole.origin, from_file=whole.from_file)
        self.notes, self._whole = whole.notes, whole

        def place(row: int) -> Place:
            return backend.place(int(found.positions[row]))

        columns = (column._replace(place=place) for column in found.columns)
        self._columns = dict(zip(roles.requests, columns, strict=True))

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        return [self._columns[request] for request in requests]

    def look(self, names: Sequence[str], how: Look) -> list[tuple[str | None, ...]]:
        return self._whole.look(names, how)


def random_rows(batches: Dataset[Batch], requests: Sequence[Request], rows: int, most: int) -> list[Column]:
    """Up to about so many, or all if they are fewer. They go by their numbers, whatever the batches."""

    def read(batch: Batch) -> Excerpt:
        numbers = ((every := Excerpt.of(batch.columns)).positions + batch.first).view(np.uint64)
        return every.take(np.flatnonzero(scattered(numbers[:, None], -(-rows // most)) == 0))

    return batches.total("Drawing a sample", read, lambda a, b: a.followed_by(b, requests)).columns
