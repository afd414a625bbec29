"""Turns each batch into the complete rows that the representatives stand for, and those into answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import chain, repeat
from typing import Any, NamedTuple, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array
from fourfold.errors import InputError, option
from fourfold.inputs.classes import binary_calls, true_labels
from fourfold.inputs.column import Column, as_text, plain_values, with_levels
from fourfold.inputs.groups import ONE_GROUP, refuse_rounded
from fourfold.inputs.labels import rows_with
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import as_numbers, reaches, sortable
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import chance_of_positive, column_classes, in_class_order, top_classes
from fourfold.measure.distributed.backend import Batch, changed_error
from fourfold.measure.distributed.survey import (
    KEPT,
    UNANSWERED,
    Excerpt,
    Roles,
    combination_codes,
    first_rows,
)
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.slices import Slicing
from fourfold.reading.inputs import Inputs
from fourfold.sources.table import texts_of
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix, confidence_in

# A group is the whole table or one slice of it. The slices are numbered from 1.
WHOLE = 0


class CodedBatch(NamedTuple):
    # A label is given as a representative row that has it, counted among those that were kept.
    truth: Array
    predicted: tuple[Array | None, ...]  # for each model
    scores: tuple[Array | None, ...]
    weights: Array | None
    counts: Array | None
    slices: tuple[Array, ...]  # each row's group, in each partition of the rows
    # Keys have a row of one or two uint64 for each row.
    units: Array  # the cluster, the query or the row's number. In strata a third part is the stratum.
    queries: Array | None
    columns: dict[str, Array]  # those that users' metrics read
    kept: Array | None  # which rows of its batch these are
    bins: tuple[Array, ...] = ()  # in a search, by feature

    @property
    def sampling(self) -> Sampling:
        """With no clusters."""
        return Sampling(len(self.truth), self.weights, self.counts)

    def groupings(self) -> list[Array]:
        """Each row's group: as part of the whole, and then as part of its slice."""
        whole = np.full(self.sampling.rows, WHOLE, np.uint16)
        return [whole, *self.slices]


def _spelled(columns: Sequence[Column], rows: Array) -> list[tuple[str | None, ...]]:
    """The values of some rows as text, since one batch may hold as a number what another holds as text."""
    return list(zip(*(texts_of(column.take(rows)) for column in columns), strict=True))


class Lookup:
    """Gives a row the answer of the representative row that has the same values in some columns."""

    def __init__(self, places: list[int], representatives: list[Column], answers: Array) -> None:
        self._places, self._dtype = places, answers.dtype
        values = _spelled([representatives[at] for at in places], np.arange(len(answers)))
        self._answers = dict(zip(values, answers.tolist(), strict=True))

    def __call__(self, columns: list[Column]) -> Array:
        chosen = [columns[at] for at in self._places]
        used, rows = first_rows(codes := combination_codes(chosen))
        table = np.zeros(used[-1] + 1, self._dtype)
        try:
            table[used] = [self._answers[values] for values in _spelled(chosen, rows)]
        except KeyError:
            raise changed_error() from None
        return table[codes]


def _kept(roles: Roles, columns: list[Column], with_unanswered: bool) -> tuple[list[Column], Array]:
    states = roles.states(columns)
    if not states.any():
        return columns, np.arange(len(states))
    rows = np.flatnonzero((states == KEPT) | (states == UNANSWERED) & with_unanswered)
    return [column.take(rows) for column in columns], rows


class Coder:
    """Small enough to send to every worker."""

    def __init__(self, roles: Roles, found: Excerpt, slicing: Slicing | None, inputs: Inputs) -> None:
        """`inputs` are the representatives as they were read, and `slicing` is of those."""
        self.roles, self._readings = roles, inputs.readings
        self.dtypes = [own.scores and as_numbers(own.scores).dtype for own in inputs.models]
        self._with_unanswered = bool(inputs.answered)
        representatives, kept = _kept(roles, found.columns, self._with_unanswered)
        if len(kept) != inputs.sampling.rows:
            raise InputError(
                f"The labels of {option('ignore')} and {option('abstain')} are written in several ways in these "
                "rows, or otherwise than they were named. Use one spelling in both."
            )
        numbers = np.arange(len(kept), dtype=np.int32)
        groups = np.zeros((len(roles.partitions), len(kept)), np.uint16)
        if slicing:
            partitions = slicing.arrangement.partitions(slicing.keys)
            for at, members in enumerate(slicing.rows()):
                groups[partitions[at], members] = at + 1
        labels = chain(roles.truth, *roles.predicted)
        self._labels = {at: Lookup([at], representatives, numbers) for at in labels}
        self._slices = [*map(Lookup, roles.partitions, repeat(representatives), groups)]
        # None for text
        self._key_types = [own.values.dtype if own.levels is None else None for own in representatives]
        self.strata, self.unit_places = inputs.sampling.strata, roles.cluster or roles.query
        self.unit_width = 2 if self.unit_places and self._key_types[self.unit_places[0]] is None else 1
        if self.strata:
            self.unit_width = 3
            self._strata = Lookup(roles.strata, representatives, self.strata.codes[inputs.sampling.clusters])

    def __call__(self, batch: Batch) -> CodedBatch | None:
        """None if no row is complete."""
        roles = self.roles
        columns, kept = _kept(roles, roles.tidied(batch.columns), self._with_unanswered)
        if not len(kept):
            return None

        def scores(model: int) -> Array | None:
            if (dtype := self.dtypes[model]) is None:
                return None
            parts = [as_numbers(columns[at]) for at in roles.scores[model]]
            given = np.column_stack(parts) if parts[1:] else parts[0]
            return self._readings[model].of_values(given.astype(dtype, copy=False))

        def amounts(places: list[int]) -> Array | None:
            return np.require(as_numbers(columns[places[0]]), np.float64, ["C", "A"]) if places else None

        def keys(places: list[int]) -> Array:
            return _keys(columns[places[0]], self._key_types[places[0]])

        units = keys(self.unit_places) if self.unit_places else (kept + batch.first).view(np.uint64)[:, None]
        queries = (keys(roles.query) if roles.cluster else units) if roles.query else None
        if self.strata:
            units = np.column_stack([units[:, 0], units[:, -1], self._strata(columns).view(np.uint64)])
        return CodedBatch(
            truth=self._labels[roles.truth[0]](columns),
            predicted=tuple(self._labels[at[0]](columns) if at else None for at in roles.predicted),
            scores=tuple(map(scores, range(len(roles.scores)))),
            weights=amounts(roles.weights),
            counts=amounts(roles.counts),
            slices=tuple(lookup(columns) for lookup in self._slices),
            units=units,
            queries=queries,
            columns={name: plain_values(columns[at]) for name, at in roles.own.items()},
            kept=kept,
        )


def _keys(column: Column, dtype: np.dtype[Any] | None) -> Array:
    """A number stands for itself, and text for its 128-bit hash, which no two texts share in practice."""
    refuse_rounded(column)
    if dtype is not None:
        return kernels.score_keys(sortable(column.values.astype(dtype, copy=False)))[:, None]
    column = with_levels(column)
    texts = (as_text(level).encode(errors="surrogatepass") for level in column.levels or ())
    hashes = b"".join([blake2b(text, digest_size=16).digest() for text in texts])
    return np.frombuffer(hashes, np.uint64).reshape(-1, 2)[column.values]


def answers_reader(models: Sequence[Any], inputs: Inputs) -> Callable[[CodedBatch], list[Any]]:
    """From the answers of the representative rows. What it gives is small enough to send to every worker."""
    readers = [
        (_binary_reader if model.plan.kind == "binary" else _class_reader)(number, model, inputs)
        for number, model in enumerate(models)
        if model.plan.kind != "query"
    ]
    return lambda rows: [read(rows) for read in readers]


def _binary_reader(number: int, model: BinaryAnswers, inputs: Inputs) -> Callable[[CodedBatch], Answers]:
    plan, truths, stated, calls = model.plan, model.truth, inputs.readings[number].score_type, None
    if (given := inputs.models[number].predicted) is not None:
        # Each representative's call if the truth is negative, and if it is positive
        says = (rows_with(given, label)[:, None] for label in plan.labels)
        calls = binary_calls(np.arange(2), *says).view(np.uint8)

    def read(rows: CodedBatch) -> Answers:
        truth, scores = truths[rows.truth], rows.scores[number]
        called = np.zeros_like(truth) if calls is None else calls[rows.predicted[number], truth]
        if scores is not None and plan.threshold is not None:
            called = reaches(scores, plan.threshold, stated).view(np.uint8)
        if scores is not None and stated is ScoreType.CONFIDENCE:
            scores = chance_of_positive(scores, called)
        return BinaryAnswers(plan, rows.sampling, ONE_GROUP, truth, called, scores, columns=rows.columns)

    return read


def _class_reader(number: int, model: ClassAnswers, inputs: Inputs) -> Callable[[CodedBatch], Answers]:
    (naming, truths, answers, _), plan, order = cast(LabelPairs, model.labels), model.plan, None
    if model.matrix is not None:
        found = true_labels(inputs.truth, inputs.classes).found
        given = column_classes(inputs.models[number].scores, found, inputs.classes)
        order = in_class_order(np.arange(len(given))[None], given, naming.classes)[0]
    has_confidence = model.confidence is not None

    def read(rows: CodedBatch) -> Answers:
        true, given, scores = truths[rows.truth], rows.predicted[number], rows.scores[number]
        # Where answers are counted, a model with scores alone answers alike in every row.
        predicted, ties, matrix = answers[rows.truth if given is None else given], 0, None
        if scores is not None and order is not None:
            matrix = ScoreMatrix(naming, true, scores[:, order], rows.sampling, ONE_GROUP, plan.score_type)
            if given is None:
                predicted, ties = top_classes(matrix.scores, naming.classes)
            scores = confidence_in(matrix.scores, predicted, plan.score_type) if has_confidence else None
        own = LabelPairs(naming, true, predicted, rows.sampling), matrix, scores
        return ClassAnswers(plan._replace(ties=ties), rows.sampling, ONE_GROUP, *own, columns=rows.columns)

    return read
