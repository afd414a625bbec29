"""Takes rows a batch at a time."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from numpy import ndarray

from fourfold.arrays import Label, Values
from fourfold.batches.batch import NO_ROWS, TagBatch, add_tags, kept_of, read_batch, tokens_of
from fourfold.batches.store import Store
from fourfold.errors import InputError, InputWarning, counted, option, shown, warn
from fourfold.inputs.elements import class_axis_of, shape_of
from fourfold.inputs.labels import declared_classes, one_label
from fourfold.inputs.meaning import PLAIN, ScoreType, ScoreTypeName
from fourfold.inputs.scores import AS_GIVEN
from fourfold.measure.plans import lone_metric
from fourfold.metrics.classes import LABEL_AVERAGES, check_average
from fourfold.metrics.own import OwnFormula
from fourfold.options import Entities, Missing, Options, OwnFunction, Use, options_for
from fourfold.reading.entities import Tokens, checked_for_tags, in_order_of_ids
from fourfold.reading.inputs import Model
from fourfold.reading.problem import Earlier
from fourfold.reading.rows import dropped_note
from fourfold.results.ranking import Summary
from fourfold.results.summary import wrap
from fourfold.summaries.bundle import NOTHING, SetAside, merge_set_aside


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
        given = {name: value for name, value in locals().items() if name != "self"}
        given["classes"] = declared_classes(in_order_of_ids(classes) if entities else classes)
        given["positive"] = one_label(positive)
        given["average"] = average and check_average(average, LABEL_AVERAGES)
        if metrics is not None:
            given["metrics"] = [metrics] if isinstance(metrics, str) or callable(metrics) else list(metrics)
        self._options = Options.of_rows(given)
        # With no option that changes the rows, a batch may go straight to the store.
        self._is_plain = ScoreType.named(score_type) is ScoreType.UNSTATED and self._options.meaning == PLAIN
        self._keeps_scores = metrics is None or _need_scores(given["metrics"])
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
            self._store: Store | None = None
            self._tagged: list[TagBatch] = []
            self._set_aside, self._dropped, self._class_axis = [NOTHING], 0, self._options.class_axis

    @property
    def rows(self) -> int:
        """How many rows have been counted."""
        with self._lock:
            return self._store.rows if self._store else sum(batch.rows for batch in self._tagged)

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
        if weights is counts is cluster is strata is None and type(y_true) is ndarray:
            counter = self._store and self._store.counter
            if counter and y_score is None and type(y_pred) is ndarray and counter.add(y_true, y_pred):
                return
            with self._lock:
                if self._store is not None and self._store.takes_at_once(y_true, y_pred, y_score):
                    return
        design = {"weights": weights, "counts": counts, "cluster": cluster, "strata": strata}
        options = self._options.but(**design, class_axis=self._class_axis)
        if options.entities:
            batch = TagBatch.of(y_true, Model("", y_pred, y_score), options)
            with self._lock:
                add_tags(self._tagged, batch)
                self._dropped += batch.dropped
        elif not self._add_rows(y_true, y_pred, y_score, options):
            return
        if self._class_axis is None:
            # Padding may make a later batch as long as there are classes.
            shape, found = shape_of(y_true), shape_of(y_pred if y_score is None else y_score)
            if len(found) > len(shape) > 1:
                with suppress(InputError):  # the shapes leave it in doubt
                    self._class_axis = class_axis_of(found, shape, None, "")

    def _add_rows(self, y_true: Values, y_pred: Values, y_score: Values, options: Options) -> bool:
        """Says whether they were elements of sequences or images."""
        with self._lock:
            store, needs_labels = self._store, y_score is not None or options.fold_case
            known = [*store.known.labels] if store and needs_labels else []
        earlier = Earlier(known, store.form.kind if store else None, self._keeps_scores)
        inputs = read_batch(y_true, y_pred, y_score, options, earlier)
        kept, aside = inputs.sampling.rows and kept_of(inputs, options, earlier), inputs.set_aside()
        with self._lock:
            if kept:
                is_plain = self._is_plain and (y_score is None or self._keeps_scores)
                store = self._store or Store(kept[0], self._options)
                store.add(*kept, is_plain and inputs.readings[0] == AS_GIVEN)
                self._store = store
            self._dropped += inputs.dropped
            self._add_set_aside([] if aside == NOTHING else [aside])
        return inputs.are_elements

    def _add_set_aside(self, parts: list[SetAside]) -> None:
        self._set_aside += parts
        # Waiting for as many parts as the first has entries keeps the work linear in the clusters.
        first = self._set_aside[0].answers
        if len(self._set_aside) > (1 if first is None else len(first.masses)):
            self._set_aside = [merge_set_aside(self._set_aside)]

    def summary(self) -> Summary:
        """What `confusion()` or `ranking()` gives for all the rows so far. Later batches leave it unchanged."""
        summary, notes = self._noted_summary()
        for note in notes:
            warn(note, InputWarning)
        return summary

    def _left_out(self) -> tuple[SetAside, list[str]]:
        """The rows that it does not count, and the note on those that it dropped."""
        return merge_set_aside(self._set_aside), [dropped_note(self._dropped)] if self._dropped else []

    def _noted_summary(self) -> tuple[Summary, list[str]]:
        if self._options.entities:
            raise InputError("Entities have no summary. Add accumulators with +, and pass one to evaluate().")
        with self._lock:
            aside, notes = self._left_out()
            if self._store is None:
                fix = "Pass it to merge() as it is to keep the rows that were ignored or not answered."
                raise InputError(" ".join([NO_ROWS, *notes, *[fix] * (aside != NOTHING)]))
            return wrap(self._store.summary(), self._options.average, aside), notes

    def _absorb(self, other: Accumulator) -> None:
        """Only for an accumulator that no other thread has yet."""
        with other._lock:
            if other._store is not None:
                self._store = self._store or Store(other._store.form, self._options)
                self._store.absorb(other._store)
            for batch in other._tagged:
                add_tags(self._tagged, batch)
            self._dropped += other._dropped
            self._class_axis = other._class_axis if self._class_axis is None else self._class_axis
            self._add_set_aside(other._set_aside)

    def __copy__(self) -> Accumulator:
        twin = Accumulator()
        twin._options, twin._is_plain, twin._keeps_scores = self._options, self._is_plain, self._keeps_scores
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
        holds = "" if self._store is None else f" with {self._store.form.holds}"
        return f"<Accumulator of {counted(self.rows, 'row')}{holds}>"


def _need_scores(metrics: Sequence[str | OwnFunction]) -> bool:
    """Whether any of these metrics reads more than the predicted labels."""
    if not metrics or not all(
        isinstance(each, str) or isinstance(getattr(each, "definition", 0), OwnFormula) for each in metrics
    ):
        raise InputError(
            f"Here {option('metrics')} must list names, such as 'f1', or formulas of the counts, not {shown(metrics)}."
        )
    found = [lone_metric(name, Options()) for name in metrics if name not in ("all", "default")]
    return len(found) < len(metrics) or any(each.of_scores or each.of_probabilities for each in found)


# These are functions because a public method would be a promise to users.
def held_by(accumulator: Accumulator, options: Options) -> tuple[Summary | Tokens, list[str], Options]:
    """What a report reads, the notes that `summary()` would give as warnings, and the report's options."""
    own = accumulator._options
    options = replace(options, metrics=own.metrics) if options.metrics is None else options
    if not own.entities:
        return *accumulator._noted_summary(), options
    options.refuse(["threshold", *options_for(Use.ROWS)], "it must be given when the accumulator is built")
    with accumulator._lock:
        tokens = tokens_of(accumulator._tagged, accumulator._left_out()[1])
    return tokens, [], options.but(entities=own.entities, average=options.average or own.average)


def left_out_by(accumulator: Accumulator) -> tuple[SetAside, list[str]]:
    with accumulator._lock:
        return accumulator._left_out()
