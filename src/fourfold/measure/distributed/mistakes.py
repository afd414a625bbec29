"""Finds the worst wrong rows of a table that is not loaded, in one more pass when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from fourfold.arrays import Array, Label, of_group
from fourfold.inputs.column import Column, Place, position
from fourfold.inputs.containers import as_column
from fourfold.measure.backends import reopened
from fourfold.measure.distributed.backend import Batch, Dataset, changed_error
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.survey import Excerpt, detached, random_rows
from fourfold.measure.distributed.units import by_group
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.mistakes import STEP_ROWS, point_of_doubt, worst_first, wrong_rows
from fourfold.measure.record import Record, WrongRows
from fourfold.sources.table import Request

SliceKey: TypeAlias = tuple[Label | None, ...]
# Marks the wanted ones among a model's wrong rows, given those of its baseline if it has one
Marks: TypeAlias = Callable[[WrongRows, WrongRows | None], Array]


class Within(NamedTuple):
    """A found slice: the columns that define it, and what marks its rows from those."""

    requests: Sequence[Request]
    marks: Callable[[Sequence[Column]], Array]


class Unread(NamedTuple):
    """Stands for one model's `WrongRows`."""

    job: Job
    model: int
    within: Within | None

    def read(
        self,
        models: Mapping[str, Unread],
        keys: list[SliceKey],
        marks: Marks,
        limit: int,
        names: Sequence[str],
    ) -> tuple[dict[str, WrongRows], dict[str, Column], int]:
        """Wrong rows with the worst wanted ones of each slice, the named columns, and how many more are wanted."""
        job, table = self.job, self.job.table
        groups = {key: group for group, key in enumerate([(), *(job.slicing.keys if job.slicing else ())])}
        requests = [*table.roles.requests, *(self.within.requests if self.within else ())]
        with reopened(table.backend, job.options, requests) as backend:
            copied = [*dict.fromkeys(Request(backend.table.resolve(name), "key") for name in names)]
            batches, wanted = backend.batches(requests := requests + copied), {groups[key] for key in keys}
            chooser = _Chooser(self, [own.model for own in models.values()], wanted, marks, limit, batches)

            def merge(first: Worst, second: Worst) -> Worst:
                both = chooser.worst(first.excerpt.followed_by(second.excerpt, requests))
                return Worst(both.excerpt, first.rows + second.rows, first.wanted + second.wanted)

            worst = batches.total(
                "Finding the wrong rows", lambda own: chooser.worst(Excerpt.of(own.columns)), merge
            )
            if worst.rows != job.size:
                raise changed_error()
            rows = cast(CodedBatch, chooser.rows(worst.excerpt)[0])
            places = [*map(backend.place, worst.excerpt.positions[rows.kept].tolist())]
        members = dict(chain(*(by_group(np.arange(len(own)), own) for own in rows.groupings())))
        slices = {key: members.get(groups[key], np.zeros(0, int)) for key in keys}
        wrong = (own._replace(slices=slices) for own in chooser.wrong(rows, places.__getitem__))
        columns = {
            name: as_column(column, name).take(np.asarray(rows.kept))
            for (name, _), column in zip(copied, worst.excerpt.columns[-len(copied) :], strict=False)
        }
        return (
            dict(zip(models, wrong, strict=True)),
            columns,
            worst.wanted - chooser.worst(worst.excerpt).wanted,
        )


def with_unread(record: Record, job: Job, within: Within | None = None) -> Record:
    models = enumerate(zip(job.inputs.models, job.models, strict=True))
    wrong: Mapping[str, Any] = {
        given.name: Unread(job, number, within)
        for number, (given, answers) in models
        if wrong_rows(answers, job.inputs.truth, given.predicted)
    }
    return record._replace(wrong=wrong)


class Worst(NamedTuple):
    """Of some batches."""

    excerpt: Excerpt
    rows: int  # the complete ones, whether kept or not
    wanted: int  # likewise


class _Chooser:
    """Keeps the rows that memory's rule puts first in each wanted group. The worst of all are among them."""

    def __init__(
        self,
        of: Unread,
        models: list[int],
        groups: set[int],
        marks: Marks,
        limit: int,
        batches: Dataset[Batch],
    ) -> None:
        job, table, every = of.job, of.job.table, np.arange(of.job.inputs.sampling.rows)
        self._models, self._groups, self._marks, self._limit = models, groups, marks, limit
        self._coder, self._answers, self._within = job.coder, job.answers, of.within
        self._truth = detached(job.inputs.truth, every)
        self._predicted = [own.predicted and detached(own.predicted, every) for own in job.inputs.models]

        def some_scores(model: int) -> Array:
            sample = random_rows(batches, table.roles.requests, table.found.representatives.rows, STEP_ROWS)
            return np.asarray(job.answers(job.coder(Batch(sample, 0)) or job.sample)[model].scores)

        self._doubts = {
            at: point_of_doubt(own.scores, own.plan, partial(some_scores, at))
            for at in models
            if isinstance(own := job.models[at], BinaryAnswers) and own.scores is not None
        }

    def rows(self, among: Excerpt) -> tuple[CodedBatch | None, int]:
        """Those that may be listed, and how many are complete."""
        if (rows := self._coder(Batch(among.columns, 0))) is None or self._within is None:
            return rows, len(rows.truth) if rows else 0
        inside = self._within.marks(among.columns[len(self._coder.roles.requests) :])[rows.kept]
        return of_group(rows, inside) if inside.any() else None, len(inside)

    def wrong(self, rows: CodedBatch, place: Callable[[int], Place] = position) -> Iterator[WrongRows]:
        answers, truth = self._answers(rows), self._truth.take(rows.truth)._replace(place=place)
        for at in self._models:
            predicted = self._predicted[at] and self._predicted[at].take(np.asarray(rows.predicted[at]))
            yield cast(WrongRows, wrong_rows(answers[at], truth, predicted, None, True, self._doubts.get(at)))

    def worst(self, among: Excerpt) -> Worst:
        # The first rows stay too, so that the columns keep their types, and so that some row is left.
        (rows, complete), wanted = self.rows(among), 0
        if rows is None:
            return Worst(among.take(np.zeros(1, int)), complete, 0)
        (first, *others), chosen = self.wrong(rows), [np.zeros(1, int)]
        for kept in others or [first]:
            worst = kept.rows[worst_first(kept, np.flatnonzero(self._marks(kept, first if others else None)))]
            for groups in rows.groupings() if len(worst) else ():
                parts = [own for group, own in by_group(worst, groups[worst]) if group in self._groups]
                chosen += [own[: self._limit] for own in parts]
                wanted += sum(map(len, parts))
        places = np.asarray(rows.kept)[np.concatenate(chosen)]
        return Worst(among.take(np.union1d(places, [0])), complete, wanted)
