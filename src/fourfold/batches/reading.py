"""Passes an accumulator's batches through the reader, and cuts them down to what its metrics need."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fourfold.arrays import Label, Values
from fourfold.batches.of_labels import CallStore, LabelSetScoreStore, LabelSetStore, LabelStore, binary_tally
from fourfold.batches.of_scores import ClassScoreStore, ScoreStore
from fourfold.batches.store import Store
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column, from_codes
from fourfold.inputs.elements import class_axis_of, shape_of
from fourfold.inputs.meaning import Meaning, ScoreType
from fourfold.inputs.numbers import as_numbers, reaches, why_no_probabilities
from fourfold.inputs.scores import class_scores, top_classes
from fourfold.measure.plans import lone_metric, refuse_threshold
from fourfold.metrics.catalog import Kind
from fourfold.metrics.own import OwnFormula
from fourfold.options import Options, OwnFunction
from fourfold.reading import signs
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import BY_SUMMARY, Asked
from fourfold.reading.reader import Earlier, read
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.answers import called_at, rank_classes, read_classes
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.score_matrix import ScoreMatrix

# Of a table of scores, so many rows are looked at for signs of another meaning.
ROWS_SEEN = 4096
_STORES_OF_SCORES: dict[str, type[Store[Any]]] = {
    "binary": ScoreStore,
    "multiclass": ClassScoreStore,
    "multilabel": LabelSetScoreStore,
}


class Form(NamedTuple):
    """What every batch must share. The scores may have settled the positive label and the classes."""

    store: type[Store[Any]]
    kind: Kind
    positive: Label
    classes: list[Label] | None
    score_type: ScoreType = ScoreType.UNSTATED


class Batch(NamedTuple):
    inputs: Inputs
    # None where no row is left
    answers: Column | None = None
    form: Form | None = None


def need_scores(metrics: Sequence[str | OwnFunction] | None) -> bool:
    """Whether any of these metrics reads more than the predicted labels."""
    if metrics is None:
        return True
    if not metrics or not all(
        isinstance(each, str) or isinstance(getattr(each, "definition", 0), OwnFormula) for each in metrics
    ):
        raise InputError(
            f"Here {option('metrics')} must list names, such as 'f1', or formulas of the counts, not {shown(metrics)}."
        )
    found = [lone_metric(name, Options()) for name in metrics if name not in ("all", "default")]
    return len(found) < len(metrics) or any(each.of_scores or each.of_probabilities for each in found)


def class_axis_in(y_true: Values, answers: Values) -> int | None:
    """That of a batch of sequences or images, where its shapes leave no doubt."""
    shape, found = shape_of(y_true), shape_of(answers)
    with suppress(InputError):
        return class_axis_of(found, shape, None, "") if len(found) > len(shape) > 1 else None
    return None


def read_batch(y_true: Values, y_pred: Values, y_score: Values, options: Options, earlier: Earlier) -> Batch:
    takes_both = options.score_type == "confidence" or options.abstain is not None
    if (y_pred is None) == (y_score is None) and not (y_pred is not None and takes_both):
        raise InputError(
            f"Give either predicted labels as {option('y_pred')} or scores as {option('y_score')}. "
            "To measure both, keep an accumulator for each."
        )
    if y_pred is not None and y_score is not None and not earlier.keeps_scores:
        y_score, options = None, options.but(score_type=None)
    # Later rows may bring more labels, so two are not yet a binary problem.
    asked = Asked(positive=False, many=y_score is None, ranks=earlier.keeps_scores)
    inputs = read(y_true, [Model("", y_pred, y_score)], options, asked, earlier)
    if not inputs.sampling.rows:
        return Batch(inputs)
    _, answers, scores = inputs.models[0]
    if scores is None:
        refuse_threshold(options.threshold, "each row has its predicted label")
        store = LabelSetStore if inputs.kind == "multilabel" else LabelStore
        return Batch(inputs, answers, Form(store, inputs.kind, inputs.positive, inputs.classes))
    if not earlier.keeps_scores:
        return _as_labels(inputs, scores, options, [*earlier.labels])
    if scores.meaning.score_type is ScoreType.CONFIDENCE:
        if options.positive is None and options.classes is None:
            raise InputError(
                "A confidence means one thing among two classes and another among more, and a batch may lack "
                f"some. Give the accumulator {option('positive')} or {option('classes')}."
            )
        inputs = inputs.ranked_by_confidence()
    scores, kind = inputs.models[0].scores, inputs.kind
    return Batch(
        inputs,
        scores,
        Form(_STORES_OF_SCORES[kind], kind, inputs.positive, inputs.classes, scores.meaning.score_type),
    )


def _as_labels(inputs: Inputs, scores: Column, options: Options, known: list[Label]) -> Batch:
    """Each row's class of highest score, or the labels whose scores reach the threshold."""
    threshold, score_type, truth = options.threshold, scores.meaning.score_type, inputs.truth
    form = Form(CallStore, inputs.kind, inputs.positive, inputs.classes)
    if inputs.kind == "multiclass":
        refuse_threshold(threshold, "each row gets its class of highest score")
        found = class_scores(truth, scores, inputs.classes or known or None)
        top = Column(scores.name, top_classes(found.scores, found.classes)[0], found.classes)
        return Batch(inputs, top, form._replace(store=LabelStore, classes=found.classes))
    if threshold is None:
        threshold = score_type.default_threshold
        if (why := why_no_probabilities(scores, as_numbers(scores), score_type)) or threshold is None:
            raise InputError(
                f"These metrics need predicted labels, and the scores have no default threshold, since {why}. "
                f"Give the accumulator {option('threshold')} or, for log odds, {option('score_type', 'logit')}."
            )
    if inputs.kind == "binary":
        calls = reaches(as_numbers(as_column(scores, "y_score")), threshold, score_type).view(np.uint8)
        return Batch(inputs, Column(scores.name, calls), form)
    matrix = rank_classes(truth, scores, inputs.sampling, inputs.classes)
    inputs.truth = truth._replace(values=matrix.truth, levels=None, headers=None, unjudged=matrix.unjudged)
    called = Column(scores.name, called_at(matrix, threshold))
    return Batch(inputs, called, form._replace(store=LabelSetStore, classes=matrix.classes))


def of_all_batches(core: Core, store: Store[Any], form: Form, options: Options) -> Core:
    """What one call would make of all the rows. Any one batch may lack a class, or show a sign by chance."""
    if isinstance(core, PairTally):
        return _of_pairs(core, store, form, options)
    if isinstance(core, ScoreTable):
        if form.score_type is ScoreType.UNSTATED and core.scores[-1] >= 0.5:
            _refuse_odd_scores(core)
        return core._replace(score_type=form.score_type)
    if isinstance(core, ScoreMatrix):
        core = replace(core, score_type=form.score_type)
        if core.multilabel:
            scores = Column("y_score", core.scores, meaning=Meaning(form.score_type))
            signs.refuse_one_hot_logits(truth := Column("y_true", core.truth, unjudged=core.unjudged), scores)
            if options.average == "samples" or not (signs.is_one_hot(truth) and signs.are_exclusive(scores)):
                return core
            core = replace(core, truth=core.truth.argmax(axis=1))
        return replace(core, naming=core.naming._replace(background=options.meaning.unaveraged(core.classes)))
    return core


def _of_pairs(pairs: PairTally, store: Store[Any], form: Form, options: Options) -> Core:
    """Reads a row for each pair of labels, which stands for all that have it."""
    labels = pairs.classes + pairs.naming.invalid
    repeats = (
        pairs.masses if pairs.norms is None else np.rint((pairs.masses / pairs.norms) ** 2).astype(np.int64)
    )
    truth, predicted = (
        from_codes(name, codes, labels)._replace(repeats=repeats)
        for name, codes in (("y_true", pairs.true), ("y_pred", pairs.predicted))
    )
    options = options.but(classes=form.classes, score_type=None, abstain=None, flatten=False, class_axis=None)
    inputs = read(truth, [Model("", predicted, None)], options, BY_SUMMARY)
    if inputs.kind == "binary":
        return binary_tally(pairs, store.known.binary_labels())
    read_classes(inputs.truth, inputs.models[0].predicted, None, inputs.sampling, form.classes)
    return replace(pairs, naming=pairs.naming._replace(background=options.meaning.unaveraged(pairs.classes)))


def _refuse_odd_scores(table: ScoreTable) -> None:
    rows, running = min(table.rows, ROWS_SEEN), np.cumsum(table.masses)
    sides, blocks = np.divmod(
        np.searchsorted(running, (np.arange(rows) + 0.5) / rows * running[-1]), len(table.scores)
    )
    signs.refuse_odd_scores(
        Column("y_true", 1 - sides), None, Column("y_score", table.scores[blocks]), 1, None, None
    )
