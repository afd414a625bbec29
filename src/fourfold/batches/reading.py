"""Reads an accumulator's batches as its options say, and cuts them down to what its metrics need."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np

from fourfold.arrays import Label, Values
from fourfold.batches.of_label_sets import LabelSetScoreStore, LabelSetStore
from fourfold.batches.of_labels import CallStore, ClassStore, LabelStore
from fourfold.batches.of_scores import ClassScoreStore, ScoreStore
from fourfold.batches.pixel_pairs import distinct_pairs
from fourfold.batches.store import Store
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.elements import Elements, has_elements
from fourfold.inputs.label_sets import is_multilabel
from fourfold.inputs.labels import in_order
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.numbers import as_numbers, reaches, why_no_probabilities
from fourfold.inputs.one_model import ModelColumns, of_confidence, top_labels
from fourfold.inputs.problem import Policy, kind_of
from fourfold.inputs.rows import GatherOptions, Missing
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.score_columns import class_scores, top_classes
from fourfold.inputs.score_reading import read_scores
from fourfold.measure.plans import lone_metric, refuse_threshold
from fourfold.options import Options
from fourfold.summaries.classes.answers import called_at, rank_classes
from fourfold.summaries.set_aside import SetAside


class ReadBatch(NamedTuple):
    truth: Column
    answers: Column
    sampling: Sampling
    rows: int  # as they were given, before any that are alike became one
    dropped: int
    set_aside: SetAside
    # As the store is to know them. The scores may have settled them.
    positive: Label
    classes: list[Label] | None
    store: type[Store[Any]] = LabelStore


def need_scores(metrics: Sequence[str] | None) -> bool:
    """Whether any of these metrics reads more than the predicted labels."""
    if metrics is None:
        return True
    if not metrics or not all(isinstance(name, str) for name in metrics):
        raise InputError(f"Here {option('metrics')} must list names, such as ['f1'], not {shown(metrics)}.")
    found = [lone_metric(name, Options()) for name in metrics if name not in ("all", "default")]
    return len(found) < len(metrics) or any(each.of_scores or each.of_probabilities for each in found)


class BatchReader(NamedTuple):
    positive: Label
    classes: list[Label] | None
    missing: Missing
    meaning: Meaning
    keeps_scores: bool
    threshold: float | Mapping[Label, float] | None

    def read(
        self,
        y_true: Values,
        y_pred: Values,
        y_score: Values,
        known: list[Label],
        **design: Unpack[GatherOptions],
    ) -> ReadBatch:
        """`known` are the labels of earlier batches."""
        self._check_answers(y_pred is not None, y_score is not None)
        y_score = y_score if y_pred is None or self.keeps_scores else None
        top = self._top_of_tensor(y_true, y_score) if y_pred is None else None
        given, classes = top or (ModelColumns.of(y_true, y_pred, y_score, self.meaning), self.classes)
        if (
            top
            and given.predicted
            and not self.meaning.abstain
            and all(each is None for each in design.values())
        ):
            pairs = distinct_pairs(given.truth, given.predicted, len(top[1]))
            given = given._replace(truth=pairs[0], predicted=pairs[1])
        design["missing"], design["may_be_empty"] = self.missing, True
        (truth, labels, scores, _), found = given.gathered(self.meaning, **design)
        answers, aside = scores or labels, SetAside.of(found, self.meaning, given.are_elements)
        assert answers is not None
        sampling, rows = found.rows.sampling, found.rows.sampling.rows
        if rows and truth.repeats is not None:
            sampling, rows = sampling._replace(counts=truth.repeats * 1.0), int(truth.repeats.sum())
        batch = ReadBatch(truth, answers, sampling, rows, found.rows.dropped, aside, self.positive, classes)
        if not batch.sampling.rows:
            return batch
        if scores is not None:
            return self._of_scores(batch, labels, known)
        refuse_threshold(self.threshold, "each row has its predicted label")
        if _kind(batch, [answers], []) == "multilabel":
            return batch._replace(store=LabelSetStore)
        return batch._replace(store=ClassStore) if top or self.meaning.background is not None else batch

    def _check_answers(self, has_labels: bool, has_scores: bool) -> None:
        score_type = self.meaning.score_type
        takes_both = score_type is ScoreType.CONFIDENCE or bool(self.meaning.abstain)
        if has_labels == has_scores and not (has_labels and takes_both):
            raise InputError(
                f"Give either predicted labels as {option('y_pred')} or scores as {option('y_score')}. "
                "To measure both, keep an accumulator for each."
            )
        if not has_scores and score_type is not ScoreType.UNSTATED:
            raise InputError(f"{option('score_type')} is for scores. Pass them as {option('y_score')}.")

    def _top_of_tensor(self, y_true: Values, y_score: Values) -> tuple[ModelColumns, list[Label]] | None:
        """Finds each element's class where the scores lie. Moving them into rows would cost far more."""
        if (
            self.keeps_scores
            or self.positive is not None
            or not has_elements(y_true, [y_score], self.meaning)
        ):
            return None
        elements = Elements.of(y_true)
        top = top_labels(elements, y_score, "y_score", self.meaning, self.classes)
        return top and (ModelColumns(elements.truth, top[0], None, elements), top[1])

    def _of_scores(self, batch: ReadBatch, labels: Column | None, known: list[Label]) -> ReadBatch:
        truth, score_type = batch.truth, self.meaning.score_type
        # A batch with one label alone cannot tell which of two columns is the positive class's.
        classes = self.classes or (in_order(known) if len(known) == 2 else None)
        scores = read_scores(truth, batch.answers, score_type, self.positive, classes)
        if score_type is ScoreType.CONFIDENCE and labels is not None:
            if self.positive is None and self.classes is None:
                raise InputError(
                    "A confidence means one thing among two classes and another among more, and a batch may lack "
                    f"some. Give the accumulator {option('positive')} or {option('classes')}."
                )
            truth, scores, positive, classes = of_confidence(
                truth, labels, scores, self.positive, self.classes
            )
            return batch._replace(
                truth=truth, answers=scores, positive=positive, classes=classes, store=ScoreStore
            )
        batch = batch._replace(answers=scores)
        kind = _kind(batch, [], [scores])
        if self.keeps_scores:
            stores: dict[str, type[Store[Any]]] = {
                "binary": ScoreStore,
                "multiclass": ClassScoreStore,
                "multilabel": LabelSetScoreStore,
            }
            return batch._replace(store=stores[kind])
        if kind == "multiclass":
            refuse_threshold(self.threshold, "each row gets its class of highest score")
            found = class_scores(truth, scores, self.classes or known or None)
            top = Column(scores.name, top_classes(found.scores, found.classes)[0], found.classes)
            return batch._replace(answers=top, classes=found.classes, store=ClassStore)
        return self._at_threshold(batch)

    def _at_threshold(self, batch: ReadBatch) -> ReadBatch:
        scores, score_type, threshold = batch.answers, self.meaning.score_type, self.threshold
        if threshold is None:
            threshold = score_type.default_threshold
            if (why := why_no_probabilities(scores, as_numbers(scores), score_type)) or threshold is None:
                raise InputError(
                    f"These metrics need predicted labels, and the scores have no default threshold, since {why}. "
                    f"Give the accumulator {option('threshold')} or, for log odds, {option('score_type', 'logit')}."
                )
        if is_multilabel(batch.truth):
            matrix = rank_classes(batch.truth, scores, batch.sampling, self.classes)
            truth = batch.truth._replace(
                values=matrix.truth, levels=None, headers=None, unjudged=matrix.unjudged
            )
            called = Column(scores.name, called_at(matrix, threshold))
            return batch._replace(truth=truth, answers=called, classes=matrix.classes, store=LabelSetStore)
        calls = reaches(as_numbers(as_column(scores, "y_score")), threshold, score_type).view(np.uint8)
        return batch._replace(answers=Column(scores.name, calls), store=CallStore)


def _kind(batch: ReadBatch, predicted: list[Column], scores: list[Column]) -> str:
    return kind_of(
        batch.truth,
        predicted,
        scores,
        positive=batch.positive,
        classes=batch.classes,
        average=None,
        policy=Policy.BATCH,
    )
