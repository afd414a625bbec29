"""Takes rows a batch at a time."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple, TypeAlias

from numpy import ndarray

from fourfold.arrays import Label, Values
from fourfold.batches.of_tags import TagBatch, refuse_unlike, tokens_of
from fourfold.batches.reading import Form, class_axis_in, need_scores, of_all_batches, read_batch
from fourfold.batches.store import Store
from fourfold.errors import InputError, InputWarning, counted, listed, option, shown, warn
from fourfold.inputs.labels import declared_classes, one_label
from fourfold.inputs.meaning import PLAIN, ScoreType, ScoreTypeName
from fourfold.inputs.numbers import total_error, total_limit
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import AS_GIVEN
from fourfold.metrics.classes import LABEL_AVERAGES, check_average
from fourfold.options import Entities, Missing, Options, OwnFunction, Use, options_for
from fourfold.reading.entities import Tokens, checked_for_tags, in_order_of_ids
from fourfold.reading.inputs import Model
from fourfold.reading.reader import Earlier
from fourfold.reading.rows import dropped_note
from fourfold.results.wrapping import Summary, wrap
from fourfold.summaries.bundle import NOTHING, SetAside, merge_set_aside

AnyStore: TypeAlias = Store[Any]


class _Design(NamedTuple):
    """How the rows so far were sampled."""

    weights: float = 0.0  # their total
    counts: float = 0.0
    cluster: Label = None  # the name of one, if there are clusters
    strata: Label = None  # likewise

    @classmethod
    def of(cls, sampling: Sampling) -> _Design:
        weights, counts = (
            0.0 if each is None else float(each.sum()) for each in (sampling.weights, sampling.counts)
        )
        names = (
            sampling.cluster_names if sampling.clustered else None,
            sampling.strata and sampling.strata.names,
        )
        return cls(weights, counts, *(None if each is None else each.item(0) for each in names))

    def beside(self, other: _Design) -> _Design:
        for name, noun in (("cluster", "clusters"), ("strata", "strata")):
            earlier, later = getattr(self, name), getattr(other, name)
            if (earlier is None) != (later is None):
                raise InputError(
                    f"Only some of these rows have {noun}. Give {option(name)} with every batch."
                )
            if isinstance(earlier, Number) != isinstance(later, Number):
                raise InputError(
                    f"Earlier rows name their {noun} like {shown(earlier)}, and these like {shown(later)}. "
                    "Use one type for all."
                )
        if bool(self.weights) != bool(other.weights):
            raise InputError(
                f"Only some of these rows have weights, so their scale is unknown. Give {option('weights')} with "
                "every batch, as ones where the rows weigh 1."
            )
        both = self._replace(weights=self.weights + other.weights, counts=self.counts + other.counts)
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
        average: Over classes. With it, two classes are treated alike, even 0 and 1.
        missing: "drop" leaves incomplete rows out, and the result says how many.
        metrics: What `evaluate` is to show. If all are of predicted labels, only counts are kept: scores become
            the class of highest score, or are cut at the threshold.
        threshold: For those cuts: a number or, with several labels to a row, one for each label.
        score_type: This and the rest mean what they do in `evaluate`.

    >>> seen = Accumulator()
    >>> seen.update([1, 0], y_score=[0.9, 0.6])
    >>> seen.update([1, 0], y_score=[0.4, 0.1])
    >>> seen.summary().roc_auc
    0.75
    """

    def __init__(
        self,
        *,
        positive: Label = None,
        classes: Values = None,
        average: str | None = None,
        missing: Missing = "error",
        metrics: str | OwnFunction | Sequence[str | OwnFunction] | None = None,
        threshold: float | Mapping[Label, float] | None = None,
        score_type: ScoreTypeName | None = None,
        ignore: Values = None,
        abstain: Values = None,
        background: Label = None,
        flatten: bool = False,
        class_axis: int | None = None,
        fold_case: bool = False,
        entities: Entities = False,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "metrics")}
        classes = in_order_of_ids(classes) if entities else classes
        given |= {"positive": one_label(positive), "classes": declared_classes(classes)}
        self._options = Options.of_rows(
            given | {"average": average and check_average(average, LABEL_AVERAGES)}
        )
        # With no option that changes the rows, a batch may take the fast path straight to the store.
        is_plain = ScoreType.named(score_type) is ScoreType.UNSTATED and self._options.meaning == PLAIN
        self._metrics = (
            None
            if metrics is None
            else [metrics]
            if isinstance(metrics, str) or callable(metrics)
            else list(metrics)
        )
        self._keeps_scores = need_scores(self._metrics)
        self._is_plain = is_plain and self._keeps_scores
        if self._keeps_scores and threshold is not None:
            raise InputError(
                f"This accumulator keeps the scores, so give {option('threshold')} to evaluate. To keep only counts, "
                f"name metrics of predicted labels, such as {option('metrics', ['f1'])}."
            )
        if entities:
            checked_for_tags(self._options)
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Forget all rows, as at the start of an epoch. The options stay."""
        with self._lock:
            self._store: AnyStore | None = None
            self._form: Form | None = None
            self._design, self._set_aside = _Design(), [NOTHING]
            self._tagged: list[TagBatch] = []
            self._rows = self._dropped = 0
            self._class_axis = self._options.class_axis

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
        strata: Values = None,
    ) -> None:
        """Add a batch, with predicted labels or with scores. The arguments mean what they do in `evaluate`.

        What is kept is copied, so buffers may be reused. A batch that raises an `InputError` changes nothing.
        """
        if self._options.entities:
            options = self._options.but(weights=weights, counts=counts, cluster=cluster, strata=strata)
            options.class_axis = self._class_axis
            self._add_tags(TagBatch.of(y_true, Model("", y_pred, y_score), options))
            if self._class_axis is None:
                self._class_axis = class_axis_in(y_true, y_pred if y_score is None else y_score)
            return
        with self._lock:
            store = self._store
            if (
                store is not None
                and self._is_plain
                and weights
                is counts
                is cluster
                is strata
                is self._design.cluster
                is self._design.strata
                is None
                and not self._design.weights
            ):
                given, other = (y_score, y_pred) if store.takes_scores else (y_pred, y_score)
                if (
                    other is None
                    and type(y_true) is type(given) is ndarray
                    and store.try_fast_path(y_true, given)
                ):
                    self._rows += len(y_true)
                    return
            known = (
                [] if store is None or (y_score is None and not self._options.fold_case) else store.labels()
            )
            earlier = Earlier(known, self._form and self._form.kind, self._keeps_scores)
        options = self._options.but(
            weights=weights, counts=counts, cluster=cluster, strata=strata, class_axis=self._class_axis
        )
        inputs, answers, form = read_batch(y_true, y_pred, y_score, options, earlier)
        sampling, truth, aside = inputs.sampling, inputs.truth, inputs.set_aside()
        if truth.repeats is not None:
            sampling = sampling._replace(counts=truth.repeats * 1.0)
        with self._lock:
            if answers is not None and form is not None:
                design = self._design_with(_Design.of(sampling))
                store = self._store_for(form)
                store.add(truth, answers, sampling.copy())
                self._store, self._form, self._design = store, form, design
                self._rows += truth.rows
                # The fast path would skip what was done to these scores.
                self._is_plain &= inputs.readings[0] == AS_GIVEN
            if self._class_axis is None and inputs.are_elements:
                # Padding may make a later batch as long as there are classes.
                self._class_axis = class_axis_in(y_true, y_pred if y_score is None else y_score)
            self._dropped += inputs.dropped
            self._add_set_aside([] if aside == NOTHING else [aside])

    def _add_tags(self, batch: TagBatch) -> None:
        with self._lock:
            refuse_unlike(self._tagged, batch)
            self._tagged.append(batch)
            self._rows += len(batch.columns["true"].values) if batch.columns else 0
            self._dropped += batch.dropped

    def _add_set_aside(self, parts: list[SetAside]) -> None:
        self._set_aside += parts
        # Waiting for as many parts as the first has entries keeps the work linear in the clusters.
        first = self._set_aside[0].answers
        if len(self._set_aside) > (1 if first is None else len(first.masses)):
            self._set_aside = [merge_set_aside(self._set_aside)]

    def _store_for(self, form: Form) -> AnyStore:
        if self._store is None or self._form is None:
            return form.store(form.positive, form.classes)
        if type(self._store) is not form.store:
            raise InputError(
                f"This accumulator holds {self._store.holds}, and these rows have {form.store.holds}. "
                "Give every batch the same form, or keep an accumulator for each."
            )
        if form.score_type is not self._form.score_type:
            raise InputError(f"Some of these rows have logits and others not. Give {option('score_type')}.")
        if form.classes != self._form.classes:
            raise InputError(
                f"These rows have scores for {listed(form.classes or ())}, and earlier rows for "
                f"{listed(self._form.classes or ())}. Give every batch the same classes."
            )
        return self._store

    def _design_with(self, design: _Design) -> _Design:
        return design if self._store is None else self._design.beside(design)

    def summary(self) -> Summary:
        """What `confusion()` or `ranking()` gives for all the rows so far. Later batches leave it unchanged."""
        summary, notes = self._noted_summary()
        for note in notes:
            warn(note, InputWarning)
        return summary

    def _notes(self) -> list[str]:
        return [dropped_note(self._dropped)] if self._dropped else []

    def _noted_summary(self) -> tuple[Summary, list[str]]:
        if self._options.entities:
            raise InputError("Entities have no summary. Add accumulators with +, and pass one to evaluate().")
        with self._lock:
            notes = self._notes()
            if self._store is None or self._form is None:
                if merge_set_aside(self._set_aside) != NOTHING:
                    notes.append(
                        "Pass it to merge() as it is to keep the rows that were ignored or not answered."
                    )
                raise InputError(
                    " ".join(["This accumulator has no rows yet. Add some with update().", *notes])
                )
            self._store.flush()
            core = of_all_batches(self._store.summary(self._rows), self._store, self._form, self._options)
            return wrap(core, self._options.average, merge_set_aside(self._set_aside)), notes

    def _absorb(self, other: Accumulator) -> None:
        """Only for an accumulator that no other thread has yet."""
        with other._lock:
            if other._store is not None and other._form is not None:
                self._design = self._design_with(other._design)
                self._store, self._form = self._store_for(other._form), other._form
                self._store.flush()
                other._store.flush()
                self._store.absorb(other._store)
            for batch in other._tagged:
                refuse_unlike(self._tagged, batch)
                self._tagged.append(batch)
            self._rows += other._rows
            self._dropped += other._dropped
            self._class_axis = other._class_axis if self._class_axis is None else self._class_axis
            self._is_plain &= other._is_plain
            self._add_set_aside(other._set_aside)

    def __copy__(self) -> Accumulator:
        twin = Accumulator()
        twin._options, twin._metrics, twin._keeps_scores = self._options, self._metrics, self._keeps_scores
        twin._absorb(self)
        return twin

    def __getstate__(self) -> dict[str, object]:
        # Of a copy, since another thread may add rows while these are written.
        return {name: value for name, value in vars(self.__copy__()).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _stated(self) -> dict[str, object]:
        """The options that say what the rows mean."""
        names = ("positive", "classes", "average", "threshold", "fold_case", "entities")
        stated = self._options.meaning._asdict() | {"score_type": self._options.score_type}
        return {name: getattr(self._options, name) for name in names} | stated

    def __add__(self, other: Accumulator) -> Accumulator:
        if not isinstance(other, Accumulator):
            return NotImplemented
        for (name, mine), theirs in zip(self._stated().items(), other._stated().values(), strict=True):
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


# These are functions because a public method would be a promise to users.
def noted_summary(accumulator: Accumulator) -> tuple[Summary, list[str]]:
    """The summary, with the notes that `summary()` would give as warnings."""
    return accumulator._noted_summary()


def tagged_in(accumulator: Accumulator, options: Options) -> tuple[Tokens, Options] | None:
    """If it is for entities: its tokens, and the options of a report on them."""
    if not (own := accumulator._options).entities:
        return None
    options.refuse(["threshold", *options_for(Use.ROWS)], "it must be given when the accumulator is built")
    with accumulator._lock:
        tokens = tokens_of(accumulator._tagged, accumulator._notes())
    return tokens, options.but(entities=own.entities, average=options.average or own.average)


def metrics_of(accumulator: Accumulator) -> list[str | OwnFunction] | None:
    return accumulator._metrics


def left_out_by(accumulator: Accumulator) -> tuple[SetAside, list[str]]:
    """The rows that it does not count, and the note on those that it dropped."""
    with accumulator._lock:
        return merge_set_aside(accumulator._set_aside), accumulator._notes()
