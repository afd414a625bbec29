"""Gives a search for slices the rows of a table that is not loaded.

A sample shows which columns are features, and where to cut them into bins. One pass counts their categories, and a
shuffle deals the rows into random parts, with a byte or two for each feature. The search then sums over those.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, DType, of_group
from fourfold.inputs.binning import bin_codes, moments_of
from fourfold.inputs.column import Column, as_text, with_levels
from fourfold.inputs.containers import as_column
from fourfold.inputs.features import MOST_CATEGORIES, SAMPLE_ROWS, Feature, as_feature
from fourfold.inputs.groups import ONE_GROUP
from fourfold.inputs.numbers import as_numbers
from fourfold.measure.distributed.backend import Batch, Bucket, Dataset, Item, Mapped, Routed, changed_error
from fourfold.measure.distributed.job import Job, key_numbers
from fourfold.measure.distributed.mistakes import with_unread
from fourfold.measure.distributed.record import record_of
from fourfold.measure.distributed.rows import CodedBatch
from fourfold.measure.distributed.survey import (
    detached,
    first_rows,
    one_after_another,
    random_rows,
    value_codes,
)
from fourfold.measure.record import Record
from fourfold.measure.search.rows import Part, SearchedColumns, SearchRows, Subset, typed_columns
from fourfold.options import Options
from fourfold.reading.slice_columns import SliceColumn
from fourfold.sources.table import Request

# So many of a column's commonest values are followed from batch to batch.
MOST_FOLLOWED = 4 * MOST_CATEGORIES


class FeatureReader(NamedTuple):
    column: SliceColumn
    request: Request
    feature: Feature  # its codes are of no use here

    @property
    def dtype(self) -> DType:
        return np.min_scalar_type(self.feature.size + 1)

    def _cut(self, given: Column) -> Column:
        return self.column.cut(as_column(given, self.column.argument))

    def commonest(self, column: Column) -> Column:
        """A row for each of the commonest values, with `repeats`."""
        if column.repeats is None and self.column.binning:
            column = self.column.binning.floored(column)
        used, rows = first_rows(codes := value_codes(column))
        counts = np.bincount(codes, column.repeats)[used]
        top = np.argsort(-counts, kind="stable")[:MOST_FOLLOWED]
        return detached(column, rows[top])._replace(repeats=counts[top])

    def completed(self, commonest: Column) -> FeatureReader:
        """With the rare values that the sample lacked."""
        few = commonest.take(np.arange(min(len(commonest.values), MOST_CATEGORIES)))
        found = as_feature(self.feature.name, self._cut(few._replace(repeats=None)))
        if found.kind == "categories":
            order = np.argsort(-np.bincount(found.codes, few.repeats)[: found.size], kind="stable")
            found = found._replace(values=[found.values[at] for at in order])
        elif self.feature.size and not (found.kind == "numbers" and found.is_exact):
            found = self.feature._replace(is_exact=False)
        return self._replace(feature=found)

    def bins(self, given: Column) -> Array:
        column, (_, kind, _, values, _), size = self._cut(given), self.feature, self.feature.size
        if (gaps := column.missing()) is not None and gaps.all():
            codes = gaps * size
        elif kind == "numbers":
            codes = bin_codes(as_numbers(column), cast(list[float], values[1:]))
        elif kind == "dates":
            moments, edges = moments_of(column.levels or ()), np.array(values[1:], "datetime64[s]")
            codes = np.where(np.isnat(moments), size + 1, edges.searchsorted(moments, "right"))[column.values]
        else:
            places, column = {as_text(value): code for code, value in enumerate(values)}, with_levels(column)
            by_level = np.array([places.get(as_text(level), size + 1) for level in column.levels or ()])
            codes = by_level[column.values]
        return (codes if gaps is None else np.where(gaps, size, codes)).astype(self.dtype)


def _from_sample(job: Job, wanted: SearchedColumns) -> tuple[list[FeatureReader], CodedBatch]:
    """The features, and the sample's complete rows."""
    (backend, roles, _, (whole, *_), _), sample = job.table, dict[Request, Column]()

    def fetch(more: Iterable[Request]) -> dict[Request, Column]:
        requests = [*dict.fromkeys([*roles.requests, *more])]
        columns = random_rows(backend.batches(requests), requests, whole.rows, SAMPLE_ROWS)
        sample.update(zip(requests, columns, strict=True))
        return sample

    typed, readers = typed_columns(backend.table, wanted.columns, fetch, guess=backend.table.from_file), {}
    for column, (request, values) in zip(wanted.columns, typed.values(), strict=True):
        if feature := wanted.feature(column, values, len(values.values) / whole.rows):
            readers[feature.name] = FeatureReader(column, request, feature)
    if (rows := job.coder(Batch([sample[request] for request in roles.requests], 0))) is None:
        raise backend.refusal("A search among so few complete rows", "Keep those in a table of their own")
    features = [own.feature._replace(codes=own.feature.codes[rows.kept]) for own in readers.values()]
    scores = None if rows.scores[0] is None else Column("", rows.scores[0])
    features = wanted.screened(features, job.inputs.truth.take(rows.truth), scores)
    return [readers[feature.name] for feature in features], rows


def _completed(readers: list[FeatureReader], batches: Dataset[list[Column]]) -> list[FeatureReader]:
    """One pass counts the values of the features that have a bin for each."""
    few = {at: own for at, own in enumerate(readers) if own.feature.is_exact and own.feature.kind != "dates"}

    def count(columns: list[Column]) -> dict[int, Column]:
        return {at: own.commonest(columns[at]) for at, own in few.items()}

    def merge(a: dict[int, Column], b: dict[int, Column]) -> dict[int, Column]:
        return {at: own.commonest(one_after_another(a[at], b[at], own.request)) for at, own in few.items()}

    counted = batches.total("Counting the categories", count, merge) if few else {}
    return [own.completed(counted[at]) if at in few else own for at, own in enumerate(readers)]


class StoredRows(SearchRows):
    def __init__(self, job: Job, wanted: SearchedColumns, cleanup: ExitStack) -> None:
        backend, roles = job.table[:2]
        if any(each.dtype == object for each in job.sample.columns.values()):
            raise backend.refusal("A search by a metric that reads a column of text", "Store it as numbers")
        if job.clustered:
            job.refuse_large("cluster", job.sample.units, f"Use smaller clusters, or {backend.way_out}")
        (readers, sample), first = _from_sample(job, wanted), len(roles.requests)
        batches = backend.batches([*roles.requests, *(own.request for own in readers)])
        self._readers = readers = _completed(readers, batches.map(lambda batch: batch.columns[first:]))

        def binned(batch: Batch) -> CodedBatch | None:
            bins = map(FeatureReader.bins, readers, batch.columns[first:])
            return (rows := job.coder(batch)) and rows._replace(bins=tuple(own[rows.kept] for own in bins))

        example = sample._replace(bins=tuple(np.zeros(0, own.dtype) for own in readers))
        self._job, self._enter = job, cleanup.enter_context
        self._rows = self._enter(job.but(batches=batches.map(binned)).gathered("Dealing the rows", example))
        if self._rows.total("Counting", lambda rows: len(rows.truth)) != job.size:
            raise changed_error()
        features, parts = [own.feature for own in readers], self._rows.map(partial(_part, job))
        super().__init__(job.inputs, job.models, features, wanted.skipped, _part(job, sample), parts)

    def stored(self, parts: Dataset[Item]) -> Dataset[Item]:
        assert isinstance(parts, Mapped)

        def route(bucket: Bucket, work: Callable[[Bucket], Any] = parts.work) -> Iterator[Routed]:
            pickled = pickle.dumps(work(bucket), pickle.HIGHEST_PROTOCOL)
            yield np.array([bucket.number]), np.frombuffer(pickled, f"V{len(pickled)}")

        size = 1 + self._job.inputs.truth.rows // self._job.bucket_rows
        shuffle = parts.source.shuffle("Finding the losses", route, np.dtype(np.uint8), size, reused=True)
        return self._enter(shuffle).map(lambda bucket: pickle.loads(bucket.records.data))

    def record(self, subset: Subset, options: Options, metrics: Sequence[str] | None) -> Record:
        whole = self._job

        def chosen(rows: CodedBatch) -> CodedBatch | None:
            places, weights = Part(rows.bins, whole.answers(rows)).chosen(subset)
            return of_group(rows._replace(weights=weights), places) if len(places) else None

        job = whole.but(batches=self._rows.map(chosen), models=self.only(metrics), options=options)
        if subset.factors is not None:
            job.sample = job.sample._replace(weights=np.ones(len(job.sample.truth)))
        record = record_of(job.but(size=None, has_curves=metrics is None))
        if metrics is not None:
            return record
        readers = {run.feature: self._readers[run.feature] for run in subset.rule}

        def marks(columns: Sequence[Column]) -> Array:
            bins = dict(zip(readers, map(FeatureReader.bins, readers.values(), columns), strict=True))
            return subset.marks(bins, len(columns[0].values))

        record = record._replace(provenance=self.inputs.provenance)
        return with_unread(record, whole, [own.request for own in readers.values()], marks)


def _part(job: Job, rows: CodedBatch) -> Part:
    """As in memory, a row in strata counts as a cluster."""
    models = job.answers(rows)
    if job.has_design:
        units = key_numbers(rows.units)
        sampling = rows.sampling._replace(clusters=units, cluster_names=np.arange(units.max() + 1))
        models = [model.take(np.arange(len(units)), sampling, ONE_GROUP) for model in models]
    return Part(rows.bins, models)
