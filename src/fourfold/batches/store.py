"""How an accumulator keeps rows. They pass through stages, each of which shares a fixed cost among many batches:

1. a counter or a buffer, for NumPy batches that are like the last one and so need few checks;
2. the queue of checked batches;
3. pieces, each one queue joined, which stay as long as their summary would be no shorter;
4. parts, which are summaries, merged as they pile up.

A store refuses a batch before it changes anything, so that no later step can fail.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Number, Real

import numpy as np
from numpy import ndarray

from fourfold.arrays import Array, DType, Label
from fourfold.batches.batch import CALLS, CLASS_SCORES, LABELS, SCORES, Batch, Form, Held, joined, own_copy
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.classes import binary_calls, check_class_count, coded, mark_positives
from fourfold.inputs.column import Column
from fourfold.inputs.containers import from_codes
from fourfold.inputs.labels import (
    check_types,
    in_order,
    refuse_odd_classes,
    refuse_scores,
    rows_with,
    undeclared_error,
)
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.numbers import total_error, total_limit
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import column_classes, column_names, in_class_order
from fourfold.kernels import PairCounter
from fourfold.options import Options
from fourfold.reading import signs
from fourfold.reading.inputs import Model
from fourfold.reading.problem import BY_SUMMARY, kind_of
from fourfold.reading.reader import read
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.binary.tally import Labels, Tally, tally_flags
from fourfold.summaries.classes.answers import rank_classes, read_classes
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import PairTally, tally_pairs
from fourfold.summaries.classes.tally import Naming
from fourfold.summaries.merging import Core, joined_scores, merge_cores

# Labels are counted while still in a core's cache. Scores are kept, and cost least to allocate in large pieces.
MOST_LABELS, MOST_SCORES = 1 << 17, 1 << 21
QUEUED_ROWS = 1 << 15
# The Python objects of a batch take about as much room as this many rows.
BATCH_ROWS = 64
# Parts are merged once they have grown by the first factor, which keeps the total work linear.
# Scores with hardly a tie are far from repeating, so they are sorted again only after the second.
GROWTH, DISTINCT_GROWTH = 4, 32
# Of a table of scores, so many rows are looked at for signs of another meaning.
ROWS_SEEN = 4096
# Up to this many rows, a Python dict finds the distinct labels sooner than NumPy does.
FEW_ROWS = 256
# More classes are looked over only in the summary, since sorting them for each new one would be slow.
FEW_CLASSES = 300
NO_ROOM = np.empty(0), np.empty(0)


class Store:
    """Batches, pieces and parts are never modified, so stores and their results can share them."""

    def __init__(self, form: Form, options: Options) -> None:
        self.form, self.known, self._options = form, KnownLabels(form), options
        self._rows = 0  # but for those in the counter
        self._totals = [0.0, 0.0]  # of the weights and of the counts
        self._extremes: list[Array] = []  # of the scores, which tell whether all can be joined exactly
        self._like: tuple[DType, DType, tuple[int, ...]] | None = None  # the arrays that need few checks
        self.counter: PairCounter | None = None  # it may be given a batch without a lock
        self._buffer: tuple[Array, Array] = NO_ROOM
        self._queue: list[Batch] = []
        self._pieces: list[Batch] = []
        self._parts: list[Core] = []
        self._buffered = self._queued = self._in_pieces = self._in_parts = 0  # the size of each stage
        # The size at which to summarise the pieces. Which column is which class may depend on labels to come.
        self._next_try = math.inf if form.holds == CLASS_SCORES else 0

    @property
    def rows(self) -> int:
        return self._rows + (int(self.counter.matrix.sum()) if self.counter else 0)

    def takes_at_once(self, truth: Array, y_pred: Array | None, y_score: Array | None) -> bool:
        """Adds unweighted arrays that are like the last batch and surely good. Others need the full checks."""
        are_labels, is_known = self.form.holds == LABELS, self.known.has_integers
        answers, other = (y_pred, y_score) if are_labels else (y_score, y_pred)
        if other is not None or type(answers) is not ndarray or truth.ndim != 1 or not (rows := len(truth)):
            return False
        if self._like != (truth.dtype, answers.dtype, answers.shape[1:]) or truth.shape != answers.shape[:1]:
            return False
        # The least score is NaN, if any is.
        are_odd = not is_known(answers) if are_labels else math.isnan(answers.item(answers.argmin()))
        if are_odd or not is_known(truth):
            return False
        if (needed := self._buffered + rows) > len(self._buffer[0]):
            most = (MOST_LABELS if are_labels else MOST_SCORES) // answers[0].size
            size = max(min(GROWTH * needed, most), rows)
            self._flush()
            self._buffer = np.empty(size, truth.dtype), np.empty((size, *answers.shape[1:]), answers.dtype)
        start, stop = self._buffered, self._buffered + rows
        self._buffer[0][start:stop], self._buffer[1][start:stop] = truth, answers
        self._rows, self._buffered = self._rows + rows, stop
        return True

    def add(self, form: Form, kept: Held, is_plain: bool) -> None:
        """`is_plain` says that the reader changed nothing, so that the next batch may do without it."""
        self.form.require(form)
        _, weights, counts, *_ = kept.sampling
        totals = [0.0 if each is None else float(each.sum()) for each in (weights, counts)]
        if not isinstance(kept, Batch):
            self._admit(self.known.new_among(kept.classes), totals, [])
            self._rows += kept.sampling.rows
            self._add_part(kept)
            return
        truth, answers, sampling = kept
        true, given, are_scores = truth.values, answers.values, form.holds in (SCORES, CLASS_SCORES)
        self._admit(self.known.new_in(kept), totals, [given] * are_scores)
        self._rows += truth.rows
        is_like = (
            is_plain
            and weights is sampling.clusters is None
            and truth.levels is answers.levels is None
            and true.dtype.kind != "f"
            and (given.dtype.kind == "f") == are_scores
            and form.columns == self.form.columns == [*range(len(form.columns))]
        )
        self._like = (true.dtype, given.dtype, given.shape[1:]) if is_like else None
        self._flush()
        self._enqueue(Batch(self._compact(own_copy(truth)), own_copy(answers), sampling), form)

    def absorb(self, other: Store) -> None:
        self.form.require(other.form)
        self._admit(self.known.new_among([*other.known.labels]), other._totals, other._extremes)
        self._flush()
        other._flush()
        self._rows += other._rows
        self._next_try += other._next_try
        for part in other._parts:
            self._add_part(part)
        for batch in other._pieces + other._queue:
            self._enqueue(batch, other.form)

    def _admit(self, labels: list[Label], totals: list[float], scores: list[Array]) -> None:
        """The last checks, and the first changes."""
        totals = [own + added for own, added in zip(self._totals, totals, strict=True)]
        for name, total in zip(("weights", "counts"), totals, strict=True):
            if total > total_limit(name == "counts"):
                raise total_error(name, name == "counts")
        for each in scores:
            if each.dtype.kind != "f" or not self._extremes or each.dtype != self._extremes[0].dtype:
                joined_scores(ends := [*self._extremes, np.array([each.min(), each.max()])])
                self._extremes = [np.sort(np.concatenate(ends))[[0, -1]]]
        self._totals = totals
        if labels:
            self.known.add(labels)

    def _flush(self) -> None:
        """Moves the counted and the buffered rows to the queue."""
        if (counter := self.counter) is not None:
            # A counter adds a batch in one step, and none at all once it waits for no type.
            PairCounter.__init__(counter, matrix := counter.matrix, np.dtype(bytes), np.dtype(bytes))
            self.counter, (true, predicted) = None, matrix.nonzero()
            if len(true):
                self._rows += int(matrix.sum())
                sampling = Sampling(len(true), counts=matrix[true, predicted] * 1.0)
                self._enqueue(Batch(Column("y_true", true), Column("y_pred", predicted), sampling), self.form)
        run = self.known.integers
        if self._like and self.form.holds == LABELS and run.start == 0 < run.stop <= PairCounter.MOST_CLASSES:
            self.counter = PairCounter(np.zeros((run.stop, run.stop), np.int64), *self._like[:2])
        if rows := self._buffered:
            truth, answers = (each[:rows] for each in self._buffer)
            if 4 * rows < 3 * len(self._buffer[0]):  # a view would hold on to the unused room
                truth, answers = truth.copy(), answers.copy()
            self._buffer, self._buffered = NO_ROOM, 0
            compact = self._compact(Column("y_true", truth))
            self._enqueue(Batch(compact, Column("y_score", answers), Sampling(rows)), self.form)

    def _compact(self, truth: Column) -> Column:
        """Beside one score, a byte says whether the row is positive. The negative label may be yet to come."""
        if self.form.holds not in (SCORES, CALLS):
            return truth
        positive = 1 if self.form.positive is None else self.form.positive
        return Column(truth.name, rows_with(truth, positive).view(np.uint8))

    def _enqueue(self, batch: Batch, form: Form) -> None:
        truth, answers, sampling = batch
        if form.columns != self.form.columns:
            answers = Column(answers.name, in_class_order(answers.values, form.columns, self.form.columns))
        self._queue.append(Batch(truth, answers, sampling))
        self._queued += sampling.rows + len(truth.levels or ()) + len(answers.levels or ()) + BATCH_ROWS
        if self._queued >= QUEUED_ROWS:
            self._pieces.append(piece := joined(self._queue))
            self._queue, self._queued = [], 0
            self._in_pieces += piece.sampling.rows
            if self._in_pieces >= self._next_try:
                self._reduce()

    def _reduce(self) -> list[Core]:
        """Makes a part of the pieces. If that would be hardly shorter, they stay, and their summary is returned."""
        self._pieces, self._queue, self._queued = [batch := joined(self._pieces + self._queue)], [], 0
        part, rows = self._summarised(batch), batch.sampling.rows
        self._in_pieces = rows
        if isinstance(part, ScoreMatrix) or (isinstance(part, ScoreTable) and part.keeps_rows):
            self._next_try = math.inf
            return [part]
        if isinstance(part, ScoreTable) and 2 * len(part.scores) > rows:
            self._next_try = (DISTINCT_GROWTH if len(part.scores) > 0.99 * rows else GROWTH) * rows
            return [part]
        self._pieces, self._in_pieces = [], 0
        self._add_part(part)
        return []

    def _summarised(self, batch: Batch) -> Core:
        (truth, answers, sampling), form = batch, self.form
        if form.holds == CLASS_SCORES:
            truth = truth._replace(meaning=self._options.meaning)
            scores = answers._replace(headers=form.columns, meaning=Meaning(form.score_type))
            return rank_classes(truth, scores, sampling, form.classes)
        if form.holds == SCORES:
            table = tabulate(truth.values, answers.values, sampling, (None, None))
            return table.detached()._replace(score_type=form.score_type)
        if form.holds == CALLS:
            return tally_flags(truth.values, answers.values.view(np.uint8), sampling, (None, None))
        # A part that looks binary still merges with those of more classes.
        if kind_of(column_of([*islice(self.known.labels, 3)]), (), (), self._options, BY_SUMMARY) == "binary":
            positive, negative = sides = self.known.sides()
            flags = rows_with(truth, positive)
            called = binary_calls(flags, rows_with(answers, positive), rows_with(answers, negative))
            return tally_flags(flags.view(np.uint8), called.view(np.uint8), sampling, sides)
        # Unlike `tally_classes`, this refuses no sign that some of the rows may show by chance.
        true, given, is_declared = coded(truth), coded(answers), bool(form.classes)
        classes = form.classes or in_order(list(dict.fromkeys(true.found + given.found)))
        index = {label: place for place, label in enumerate(classes)}
        codes = [own.recoded([index.setdefault(x, len(index)) for x in own.found]) for own in (true, given)]
        naming = Naming(classes, list(index)[len(classes) :], is_declared, is_declared)
        return tally_pairs(naming, codes[0], codes[1], sampling)

    def _add_part(self, part: Core) -> None:
        self._parts.append(part)
        self._in_parts += _size(part)
        if self._in_parts > GROWTH * _size(self._parts[0]):
            self._merge_parts()

    def _merge_parts(self) -> None:
        if len(self._parts) > 1:
            self._parts = [merge_cores(self._parts)]
            self._in_parts = _size(self._parts[0])

    def summary(self) -> Core:
        """What one call would make of all the rows. Any one batch may lack a class, or show a sign by chance."""
        self._flush()
        if not (loose := self._reduce() if self._pieces or self._queue else []):
            self._merge_parts()
        core, options = merge_cores(self._parts + loose), self._options
        if isinstance(core, ScoreTable) and core.score_type is ScoreType.UNSTATED and core.scores[-1] >= 0.5:
            _refuse_odd_scores(core)
        if isinstance(core, Tally | ScoreTable):
            return core._replace(rows=self._rows, labels=self.known.sides())
        if isinstance(core, PairTally):
            _refuse_odd_pairs(core := replace(core, rows=self._rows), options.but(classes=self.form.classes))
        elif isinstance(core, ScoreMatrix) and _is_one_hot(core) and options.average != "samples":
            core = replace(core, truth=core.truth.argmax(axis=1))
        else:
            return core
        return replace(core, naming=core.naming._replace(background=options.meaning.unaveraged(core.classes)))


def column_of(labels: Sequence[Label]) -> Column:
    """One row for each label."""
    return from_codes("y_true", np.arange(len(labels)), labels)


class KnownLabels:
    """The labels met so far, against which each batch is checked before any of it is kept."""

    def __init__(self, form: Form) -> None:
        self._form, self.labels = form, dict[Label, None]()
        # Consecutive integers that are all known. A batch within them needs no search for new labels.
        self.integers = range(0)
        self._spellings = {str(label) for label in form.classes or ()}
        has_positive = form.holds == LABELS and form.positive is not None
        self._is_binary = has_positive or form.holds in (SCORES, CALLS)
        # No rows: only the width and the names
        self._matrix = Column("y_score", np.empty((0, len(form.columns))), headers=form.columns)
        self.add(form.classes or [])
        if form.classes and self._is_binary:
            self.sides()
        elif form.classes and form.holds == CLASS_SCORES:
            column_classes(self._matrix, (), form.classes)

    def add(self, labels: Sequence[Label]) -> None:
        self.labels.update(dict.fromkeys(labels))
        start, stop = self.integers.start, self.integers.stop
        if not self.integers:
            start = stop = next((int(label) for label in labels if isinstance(label, int)), 0)
        while stop in self.labels:
            stop += 1
        while start - 1 in self.labels:
            start -= 1
        self.integers = range(start, stop)

    def has_integers(self, labels: Array) -> bool:
        # On a short array, argmin costs a fifth of what min does.
        return labels.item(labels.argmin()) in self.integers and labels.item(labels.argmax()) in self.integers

    def new_among(self, labels: Sequence[Label]) -> list[Label]:
        """Those that some other rows would add."""
        if new := [label for label in labels if label not in self.labels]:
            self._check(new, lambda label: f"the new rows have the label {shown(label)}")
        return new

    def new_in(self, batch: Batch) -> list[Label]:
        """Those that a batch would add."""
        (truth, predicted, _), classes = batch, self._form.classes or ()
        new_true = self._unknown(truth)
        new_answers = self._unknown(predicted) if self._form.holds == LABELS else []
        if not (new_true or new_answers):
            return []
        check_types(truth)
        refuse_scores(truth, True, classes)
        if classes and new_true:
            raise undeclared_error(truth, int(rows_with(truth, new_true[0]).argmax()), classes)
        if self._form.holds == LABELS:
            # A short batch may hold invalid answers alone. Only "1" in place of 1 shows a wrong type.
            if not classes or not self._spellings.isdisjoint(map(str, new_answers)):
                check_types(truth, predicted, declared=bool(classes))
            refuse_scores(predicted, False, classes)
        if classes:
            return []

        def locate(label: Label) -> str:
            column = truth if label in new_true else predicted
            return column.has(rows_with(column, label), "the label")

        new = list(dict.fromkeys(new_true + new_answers))
        if len(self.labels) + len(new) <= FEW_CLASSES:
            refuse_odd_classes(in_order([*self.labels, *new]), truth)
        self._check(new, locate)
        return new

    def _unknown(self, column: Column) -> list[Label]:
        values, levels = column.values, column.levels
        if levels is None and values.dtype.kind != "f" and self.has_integers(values):
            return []
        if levels is not None and len(levels) <= len(values) and all(map(self.labels.__contains__, levels)):
            return []
        if len(values) > FEW_ROWS:
            labels = coded(column)
            # As the column spells them: `coded` turns 1.0 into 1.
            found = labels.found if levels else labels.labels[labels.used].astype(values.dtype).tolist()
        else:
            distinct = list(dict.fromkeys(values.tolist()))
            found = distinct if levels is None else [levels[code] for code in distinct]
        return [label for label in found if label not in self.labels]

    def _check(self, new: list[Label], locate: Callable[[Label], str]) -> None:
        """Refuse new labels that cannot stand beside the known ones. `locate` says where a label is."""
        earlier, count = next(iter(self.labels), new[0]), len(self.labels) + len(new)
        if isinstance(earlier, Number) != isinstance(new[0], Number):
            raise InputError(
                f"The label types differ: {locate(new[0])}, and earlier rows have {shown(earlier)}. "
                "Text never equals a number, so convert one to the other."
            )
        check_class_count(count, "With these rows, the accumulator")
        if self._is_binary and count > 2:
            # The positive label is never the stray one.
            *pair, stray = sorted([*self.labels, *new], key=lambda label: label != self._form.positive)[:3]
            raise InputError(
                f"{locate(stray if stray in new else new[0])}, a third beside {listed(in_order(pair))}, but a "
                "binary problem has two. For more classes, pass predicted labels or a score for each class, "
                f"with no {option('positive')}."
            )
        if self._is_binary:
            self.sides(new)
        elif self._form.holds == CLASS_SCORES:
            labels, width = [*self.labels, *new], len(self._form.columns)
            if count > width:
                raise InputError(
                    f"{locate(new[-1])}, which makes {count:,} classes, {listed(in_order(labels))}, but the "
                    f"scores have {counted(width, 'column')}. Correct the label, or list the {option('classes')}."
                )
            # Missing classes may yet explain any numbers but a far negative one, such as the padding label -100.
            if (
                column_names(self._matrix)
                or not isinstance(new[0], Real)
                or (min(new) < 0 and max(labels) - min(labels) >= width)
            ):
                column_classes(self._matrix, labels, None)

    def sides(self, new: Sequence[Label] = ()) -> Labels:
        """The positive and the negative label, just as one call on all the rows chooses them."""
        marks = mark_positives(column_of([*self.labels, *new]), (), self._form.positive, self._form.classes)
        return marks.positive, marks.negative


def _size(part: Core) -> int:
    """In a unit that grows with the cost of merging it."""
    if isinstance(part, Tally):
        return BATCH_ROWS + (0 if part.cluster_cells is None else len(part.cluster_cells))
    if isinstance(part, PairTally):
        return len(part.masses) + len(part.classes)
    return len(part.scores) if isinstance(part, ScoreTable) else BATCH_ROWS + part.sampling.rows


def _is_one_hot(matrix: ScoreMatrix) -> bool:
    if not matrix.multilabel:
        return False
    truth = Column("y_true", matrix.truth, unjudged=matrix.unjudged)
    scores = Column("y_score", matrix.scores, meaning=Meaning(matrix.score_type))
    signs.refuse_one_hot_logits(truth, scores)
    return signs.is_one_hot(truth) and signs.are_exclusive(scores)


def _refuse_odd_pairs(pairs: PairTally, options: Options) -> None:
    """Reads a row for each pair of labels, which stands for all that have it."""
    labels, repeats = pairs.classes + pairs.naming.invalid, np.rint(np.asarray(pairs.sampling.counts))
    truth, predicted = (
        from_codes(name, codes, labels)._replace(repeats=repeats.astype(np.int64))
        for name, codes in (("y_true", pairs.true), ("y_pred", pairs.predicted))
    )
    options = options.but(score_type=None, abstain=None, flatten=False, class_axis=None)
    inputs = read(truth, [Model("", predicted, None)], options, BY_SUMMARY)
    read_classes(inputs.truth, inputs.models[0].predicted, None, inputs.sampling, options.classes)


def _refuse_odd_scores(table: ScoreTable) -> None:
    rows, running = min(table.rows, ROWS_SEEN), np.cumsum(table.masses)
    places = np.searchsorted(running, (np.arange(rows) + 0.5) / rows * running[-1])
    sides, blocks = np.divmod(places, len(table.scores))
    truth, scores = Column("y_true", 1 - sides), Column("y_score", table.scores[blocks])
    signs.refuse_odd_scores(truth, None, scores, 1, None, None)
