"""Keeps scores: one for each row, or one for each class."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Self

import numpy as np

from fourfold.arrays import DType, Label
from fourfold.batches.batch import CheckedBatch, joined_batches
from fourfold.batches.known_labels import Locate
from fourfold.batches.store import GROWTH, Part, Store
from fourfold.errors import InputError, counted, listed, option
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.labels import in_order, rows_with
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import column_classes, column_names, in_class_order
from fourfold.summaries.binary.score_table import ScoreTable, joined_scores, merge_tables, tabulate
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.answers import rank_classes

# Scores with hardly a tie are sorted again only once their number has grown by this factor.
DISTINCT_GROWTH = 32


class _StoreOfScores(Store[Part]):
    takes_scores = True

    def __init__(self, positive: Label, classes: list[Label] | None) -> None:
        super().__init__(positive, classes)
        self.rows: list[CheckedBatch] = []
        # For each dtype met, the score of greatest size: enough to tell if all can be joined exactly.
        self.extremes: dict[DType, int] = {}

    def _extremes_with(self, others: dict[DType, int]) -> dict[DType, int]:
        extremes = self.extremes | {
            dtype: max(score, self.extremes.get(dtype, 0), key=abs) for dtype, score in others.items()
        }
        if len(extremes) > 1:
            joined_scores([np.array([score], dtype) for dtype, score in extremes.items()])
        return extremes

    def _admit(self, truth: Column, scores: Column) -> Column:
        """Check a batch, note its labels, and give its scores as numbers."""
        new, values = self.known.checked(truth, None, self.check_labels), as_numbers(scores)
        if values.dtype.kind != "f" or values.dtype not in self.extremes:
            ends = [0] if values.dtype.kind == "f" else [int(values.min()), int(values.max())]
            self.extremes = self._extremes_with({values.dtype: max(ends, key=abs)})
        if new:
            self.known.add(new)
        return Column(scores.name, values, headers=column_names(scores))

    def absorb(self, other: Self) -> None:
        self.extremes = self._extremes_with(other.extremes)
        if other.rows:
            # Rows keep their order.
            self.reduce_queue()
            self.rows += other.rows
        super().absorb(other)


class ScoreStore(_StoreOfScores[ScoreTable]):
    """Tied scores shrink to a table. Distinct ones stay as rows, which take less room and are sorted once."""

    holds = "one score for each row"

    def __init__(self, positive: Label, classes: list[Label] | None) -> None:
        super().__init__(positive, classes)
        if classes is not None:
            self.known.binary_labels()
        self._row_count = 0
        self._next_try = 0  # the row count at which to look for ties again

    def check_labels(self, new: list[Label], locate: Locate) -> None:
        self.known.check_binary(new, locate)

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        self.add_checked(truth, self._admit(truth, as_column(answers, "y_score")), sampling)

    def compact(self, batch: CheckedBatch) -> CheckedBatch:
        flags = rows_with(batch.truth, 1 if self.known.positive is None else self.known.positive)
        return CheckedBatch(Column("y_true", flags.view(np.uint8)), batch.answers, batch.sampling)

    def absorb(self, other: Self) -> None:
        self._next_try += other._next_try
        super().absorb(other)
        self._row_count = sum(batch.sampling.rows for batch in self.rows)

    def reduce(self, batch: CheckedBatch) -> None:
        self.rows.append(batch)
        self._row_count += batch.sampling.rows
        # With clusters, a table would keep its rows as well.
        if self._row_count >= self._next_try and batch.sampling.clusters is None:
            self._sort()

    def _sort(self) -> ScoreTable:
        """The table of `rows`. It takes their place if it is much shorter."""
        self.rows = [joined_batches(self.rows)]
        truth, scores, sampling = self.rows[0]
        table = tabulate(truth.values, scores.values, sampling, (None, None)).detached()
        if 2 * len(table.scores) <= sampling.rows and not table.keeps_rows:
            self.rows, self._row_count = [], 0
            self.add_part(table)
        else:
            # Scores with hardly a tie are far from repeating, and a sort that finds so is wasted.
            hardly_tied = len(table.scores) > 0.99 * sampling.rows
            self._next_try = (DISTINCT_GROWTH if hardly_tied else GROWTH) * sampling.rows
        return table

    def entries(self, part: ScoreTable) -> int:
        return len(part.scores)

    def merged(self, parts: Sequence[ScoreTable]) -> ScoreTable:
        return merge_tables(parts)

    def summary(self, rows: int) -> Core:
        self.reduce_queue()
        table = self._sort() if self.rows else None
        if table is None or not self.rows:
            table = self.merge_parts()
        elif self.parts:
            table = merge_tables([*self.parts, table])
        return table._replace(labels=self.known.binary_labels())


class ClassScoreStore(_StoreOfScores[None]):
    """Keeps the rows. Which column is which class may depend on labels to come, so the result decides."""

    holds = "a score for each class"
    columns: Column | None = None  # no rows: only the width and the names

    def check_labels(self, new: list[Label], locate: Locate) -> None:
        self.known.check(new, locate)
        assert self.columns is not None
        labels, width = [*self.known.labels, *new], self.columns.values.shape[1]
        if len(labels) > width:
            raise InputError(
                f"{locate(new[-1])}, which makes {len(labels):,} classes, {listed(in_order(labels))}, but the "
                f"scores have {counted(width, 'column')}. Correct the label, or list the {option('classes')}."
            )
        # Missing classes may yet explain any numbers but a far negative one, such as the padding label -100.
        if (
            self.columns.headers is not None
            or not isinstance(new[0], Real)
            or (min(new) < 0 and max(labels) - min(labels) >= width)
        ):
            column_classes(self.columns, labels, None)

    def _aligned(self, scores: Column) -> Column:
        """With its columns in the order of the first batch."""
        assert self.columns is not None
        names, known = column_names(scores), self.columns.headers
        width, wanted = scores.values.shape[1], self.columns.values.shape[1]
        if width == wanted and names == known:
            return scores
        if width == wanted and names and known and len(set(names)) == width and set(names) == set(known):
            return scores._replace(values=in_class_order(scores.values, names, known), headers=known)
        found, earlier = (
            f"the columns {listed(headers)}" if headers else counted(size, "unnamed column")
            for headers, size in ((names, width), (known, wanted))
        )
        raise InputError(f"{scores.name} has {found}, but earlier rows have {earlier}. Keep them the same.")

    def add(self, truth: Column, answers: Column, sampling: Sampling) -> None:
        if self.columns is None:
            shape = (0, answers.values.shape[1])
            self.columns = Column(answers.name, np.empty(shape), headers=column_names(answers))
            if self.known.classes is not None:
                column_classes(self.columns, (), self.known.classes)
        self.add_checked(truth, self._admit(truth, self._aligned(answers)), sampling)

    def absorb(self, other: Self) -> None:
        assert other.columns is not None
        self.columns = self.columns or other.columns
        if self._aligned(other.columns) is not other.columns:
            raise InputError(
                "These accumulators have their score columns in different orders. Use one order."
            )
        super().absorb(other)

    def reduce(self, batch: CheckedBatch) -> None:
        self.rows.append(batch)

    def summary(self, rows: int) -> Core:
        assert self.columns is not None
        self.reduce_queue()
        self.rows = [joined_batches(self.rows)]
        truth, scores, sampling = self.rows[0]
        scores = scores._replace(headers=self.columns.headers)
        return rank_classes(truth, scores, sampling, self.known.classes)
