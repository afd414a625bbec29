"""Takes rows a batch at a time."""

from __future__ import annotations

import threading
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

from numpy import ndarray

from fourfold.arrays import Label, Values
from fourfold.batches.of_label_sets import LabelSetScoreStore, LabelSetStore
from fourfold.batches.of_labels import LabelStore
from fourfold.batches.of_scores import ClassScoreStore, ScoreStore
from fourfold.batches.store import Store
from fourfold.errors import InputError, counted, option, shown, warn
from fourfold.inputs.binary import one_label
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_table
from fourfold.inputs.label_sets import as_labels
from fourfold.inputs.labels import declared_classes
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.rows import Missing, check_missing, dropped_note, gather, total_error, total_limit
from fourfold.inputs.sampling import Sampling
from fourfold.results.wrapping import Summary

AnyStore: TypeAlias = Store[Any]


class _Design(NamedTuple):
    """How the rows so far were sampled."""

    weights: float = 0.0  # their total
    counts: float = 0.0
    cluster: Label = None  # the name of one, if there are clusters

    @classmethod
    def of(cls, sampling: Sampling) -> _Design:
        weights, counts = (
            0.0 if each is None else float(each.sum()) for each in (sampling.weights, sampling.counts)
        )
        names = sampling.cluster_names
        return cls(weights, counts, None if names is None else names.item(0))

    def beside(self, other: _Design) -> _Design:
        if (self.cluster is None) != (other.cluster is None):
            raise InputError(
                f"Only some of these rows have clusters. Give {option('cluster')} with every batch."
            )
        if isinstance(self.cluster, Number) != isinstance(other.cluster, Number):
            raise InputError(
                f"Earlier rows name their clusters like {shown(self.cluster)}, and these like "
                f"{shown(other.cluster)}. Use one type for all."
            )
        both = _Design(self.weights + other.weights, self.counts + other.counts, self.cluster)
        for name, total in (("weights", both.weights), ("counts", both.counts)):
            if total > total_limit(name == "counts"):
                raise total_error(name, name == "counts")
        return both


class Accumulator:
    """Takes rows a batch at a time, and gives what one call on all of them would.

    `evaluate(accumulator)` and `summary()` work at any time. Accumulators add with `+`, and can be pickled.
    Several threads may update one.

    Args:
        positive: The positive label. Not needed for 0 and 1, -1 and 1, or booleans.
        classes: The classes, in the order of the score columns. Other predictions count as wrong.
        missing: "drop" leaves incomplete rows out, and the result says how many.

    >>> seen = Accumulator()
    >>> seen.update([1, 0], y_score=[0.9, 0.6])
    >>> seen.update([1, 0], y_score=[0.4, 0.1])
    >>> seen.summary().roc_auc
    0.75
    """

    def __init__(self, *, positive: Label = None, classes: Values = None, missing: Missing = "error") -> None:
        check_missing(missing)
        self._positive, self._classes, self._missing = one_label(positive), declared_classes(classes), missing
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Forget all rows, as at the start of an epoch. The options stay."""
        with self._lock:
            self._store: AnyStore | None = None
            self._design = _Design()
            self._rows = self._dropped = 0

    @property
    def rows(self) -> int:
        """How many rows have been counted."""
        return self._rows

    def update(
        self,
        y_true: Values,
        y_pred: Values = None,
        y_score: Values = None,
        *,
        weights: Values = None,
        counts: Values = None,
        cluster: Values = None,
    ) -> None:
        """Add a batch, with predicted labels or with scores. The arguments mean what they do in `evaluate`.

        What is kept is copied, so buffers may be reused. A batch that raises an `InputError` changes nothing.
        """
        with self._lock:
            store = self._store
            if store is not None and weights is counts is cluster is self._design.cluster is None:
                given, other = (y_score, y_pred) if store.takes_scores else (y_pred, y_score)
                if (
                    other is None
                    and type(y_true) is type(given) is ndarray
                    and store.try_fast_path(y_true, given)
                ):
                    self._rows += len(y_true)
                    return
        if (y_pred is None) == (y_score is None):
            raise InputError(
                f"Give either predicted labels as {option('y_pred')} or scores as {option('y_score')}. "
                "To measure both, keep an accumulator for each."
            )
        answers = as_table(y_score, "y_score") if y_pred is None else as_labels(y_pred, "y_pred")
        (truth, answers), sampling, dropped = gather(
            [as_labels(y_true, "y_true"), answers],
            weights=weights,
            counts=counts,
            cluster=cluster,
            missing=self._missing,
            may_be_empty=True,
        )
        with self._lock:
            if sampling.rows:
                design = self._design
                if not (weights is counts is cluster is design.cluster is None):
                    design, sampling = self._design_with(_Design.of(sampling)), sampling.copy()
                store = self._store_for(self._shape(truth, answers, are_scores=y_pred is None))
                store.add(truth, answers, sampling)
                self._store, self._design = store, design
            self._rows += sampling.rows
            self._dropped += dropped

    def _shape(self, truth: Column, answers: Column, are_scores: bool) -> type[AnyStore]:
        predicted, scores = ([], [answers]) if are_scores else ([answers], [])
        kind = kind_of(
            truth,
            predicted,
            scores,
            positive=self._positive,
            classes=self._classes,
            average=None,
            policy=Policy.BATCH,
        )
        if kind == "multilabel":
            return LabelSetScoreStore if are_scores else LabelSetStore
        if not are_scores:
            return LabelStore
        return ScoreStore if kind == "binary" else ClassScoreStore

    def _store_for(self, shape: type[AnyStore]) -> AnyStore:
        if self._store is None:
            return shape(self._positive, self._classes)
        if type(self._store) is not shape:
            raise InputError(
                f"This accumulator holds {self._store.holds}, and these rows have {shape.holds}. "
                "Give every batch the same form, or keep an accumulator for each."
            )
        return self._store

    def _design_with(self, design: _Design) -> _Design:
        return design if self._store is None else self._design.beside(design)

    def summary(self) -> Summary:
        """What `confusion()` or `ranking()` gives for all the rows so far. Later batches leave it unchanged."""
        summary, notes = self._noted_summary()
        for note in notes:
            warn(note)
        return summary

    def _notes(self) -> list[str]:
        return [dropped_note(self._dropped)] if self._dropped else []

    def _noted_summary(self) -> tuple[Summary, list[str]]:
        with self._lock:
            notes = self._notes()
            if self._store is None:
                raise InputError(
                    " ".join(["This accumulator has no rows yet. Add some with update().", *notes])
                )
            self._store.flush()
            return self._store.summary(self._rows), notes

    def _absorb(self, other: Accumulator) -> None:
        """Only for an accumulator that no other thread has yet."""
        with other._lock:
            if other._store is not None:
                self._design = self._design_with(other._design)
                self._store = self._store_for(type(other._store))
                self._store.flush()
                other._store.flush()
                self._store.absorb(other._store)
            self._rows += other._rows
            self._dropped += other._dropped

    def __copy__(self) -> Accumulator:
        twin = Accumulator(positive=self._positive, classes=self._classes, missing=self._missing)
        twin._absorb(self)
        return twin

    def __getstate__(self) -> dict[str, object]:
        # Of a copy, since another thread may add rows while these are written.
        return {name: value for name, value in vars(self.__copy__()).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __add__(self, other: Accumulator) -> Accumulator:
        if not isinstance(other, Accumulator):
            return NotImplemented
        for name in ("positive", "classes"):
            mine, theirs = (getattr(each, f"_{name}") for each in (self, other))
            if mine != theirs:
                raise InputError(
                    f"One accumulator has {name}={shown(mine)} and the other {name}={shown(theirs)}. "
                    f"Build both with the same {option(name)}."
                )
        both = self.__copy__()
        both._absorb(other)
        return both

    def __radd__(self, other: int) -> Accumulator:
        # sum() starts from 0.
        return self.__copy__() if other == 0 else NotImplemented

    def __repr__(self) -> str:
        holds = "" if self._store is None else f" with {self._store.holds}"
        return f"<Accumulator of {counted(self._rows, 'row')}{holds}>"


# These two are functions because a public method would be a promise to users.
def noted_summary(accumulator: Accumulator) -> tuple[Summary, list[str]]:
    """The summary, with the notes that `summary()` would give as warnings."""
    return accumulator._noted_summary()


def notes_of(accumulator: Accumulator) -> list[str]:
    return accumulator._notes()
