"""Finds the worst wrong rows of a table that is not loaded, in one more pass when they are asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, Label, of_group
from fourfold.inputs.column import Column, Place, position
from fourfold.inputs.containers import as_column
from fourfold.measure.backends import reopened
from fourfold.measure.distributed.backend import Batch, Dataset, changed_error
from fourfold.measure.distributed.job import Job, by_group
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.survey import Excerpt, detached, random_rows
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.mistakes import STEP_ROWS, Wanted, point_of_doubt, worst_first, wrong_rows
from fourfold.measure.record import Record, WrongRows
from fourfold.sources.table import Request


class Unread(NamedTuple):
    """Stands for one model's `WrongRows`."""

    job: Job
    model: int
    # Of a found slice: the columns that define it, and what marks its rows from those
    defining: Sequence[Request] = ()
    within: Callable[[Sequence[Column]], Array] | None = None


def with_unread(record: Record, job: Job, *of_slice: Any) -> Record:
    wrong: Mapping[str, Any] = {
        given.name: Unread(job, number, *of_slice)
        for number, given in enumerate(job.inputs.models)
        if wrong_rows(job.models[number], job.inputs.truth, given.predicted)
    }
    return record._replace(wrong=wrong)


def read_wrong(
    models: Mapping[str, Unread], keys: list[tuple[Label | None, ...]], wanted: Wanted
) -> tuple[dict[str, WrongRows], dict[str, Column], int]:
    """Wrong rows with the worst wanted ones of each slice, the columns to copy, and how many more are wanted.

    Each batch keeps the rows that memory's rule puts first, and so does each merger of two.
    """
    (job, _, defining, within), numbers = next(iter(models.values())), [own.model for own in models.values()]
    group_of = {key: group for group, key in enumerate([(), *(job.slicing.keys if job.slicing else ())])}
    groups, requests = {group_of[key] for key in keys}, [*job.coder.roles.requests, *defining]

    def listed(among: Excerpt) -> tuple[CodedBatch | None, int]:
        """The rows that may be listed, and how many are complete."""
        if (rows := job.coder(Batch(among.columns, 0))) is None or within is None:
            return rows, len(rows.truth) if rows else 0
        inside = within(among.columns[len(job.coder.roles.requests) :])[rows.kept]
        return of_group(rows, inside) if inside.any() else None, len(inside)

    def worst(among: Excerpt) -> tuple[Excerpt, Array]:
        """With the numbers of complete and of wanted rows. The first stay too, to keep the columns' types."""
        (rows, complete), chosen, total = listed(among), [np.zeros(1, int)], 0
        if rows is None:
            return among.take(chosen[0]), np.array([complete, 0])
        first, *others = wrong_in(rows, position)
        for kept in others or [first]:
            marked = wanted.marks(kept, first if others else None)
            order = kept.rows[worst_first(kept, np.flatnonzero(marked))]
            for own in rows.groupings() if len(order) else ():
                parts = [part for group, part in by_group(order, own[order]) if group in groups]
                chosen += [part[: wanted.limit] for part in parts]
                total += sum(map(len, parts))
        places = np.asarray(rows.kept)[np.concatenate(chosen)]
        return among.take(np.union1d(places, [0])), np.array([complete, total])

    def merge(first: tuple[Excerpt, Array], second: tuple[Excerpt, Array]) -> tuple[Excerpt, Array]:
        return worst(first[0].followed_by(second[0], requests))[0], first[1] + second[1]

    with reopened(job.table.backend, job.options, requests) as backend:
        copied = [*dict.fromkeys(map(backend.table.resolve, wanted.columns))]
        requests += [Request(name, "key") for name in copied]
        wrong_in = _wrong_reader(job, numbers, batches := backend.batches(requests))
        excerpts = batches.map(lambda batch: Excerpt.of(batch.columns))
        found, (complete, total) = excerpts.total("Finding the wrong rows", worst, merge)
        if complete != job.size:
            raise changed_error()
        rows = cast(CodedBatch, listed(found)[0])
        places = [*map(backend.place, found.positions[rows.kept].tolist())]
    members = dict(chain(*(by_group(np.arange(len(own)), own) for own in rows.groupings())))
    slices = {key: members.get(group_of[key], np.zeros(0, int)) for key in keys}
    wrong = (own._replace(slices=slices) for own in wrong_in(rows, places.__getitem__))
    last = zip(copied, found.columns[len(requests) - len(copied) :], strict=True)
    columns = {name: as_column(column, name).take(np.asarray(rows.kept)) for name, column in last}
    return dict(zip(models, wrong, strict=True)), columns, int(total - worst(found)[1][1])


def _wrong_reader(job: Job, models: list[int], batches: Dataset[Batch]) -> Callable[..., Iterator[WrongRows]]:
    """Gives some models' wrong rows among any rows, with their places."""
    every, (whole, *_) = np.arange(job.inputs.sampling.rows), job.table.found
    labels = detached(job.inputs.truth, every)
    answers = [model.predicted and detached(model.predicted, every) for model in job.inputs.models]

    def some_scores(model: int) -> Array:
        sample = random_rows(batches, job.coder.roles.requests, whole.rows, STEP_ROWS)
        return np.asarray(job.answers(job.coder(Batch(sample, 0)) or job.sample)[model].scores)

    doubts = {
        at: point_of_doubt(own.scores, own.plan, partial(some_scores, at))
        for at in models
        if isinstance(own := job.models[at], BinaryAnswers) and own.scores is not None
    }

    def read(rows: CodedBatch, place: Callable[[int], Place]) -> Iterator[WrongRows]:
        found, truth = job.answers(rows), labels.take(rows.truth)._replace(place=place)
        for at in models:
            predicted = answers[at] and answers[at].take(np.asarray(rows.predicted[at]))
            yield cast(WrongRows, wrong_rows(found[at], truth, predicted, None, True, doubts.get(at)))

    return read
