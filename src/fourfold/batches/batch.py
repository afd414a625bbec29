"""One batch of an accumulator: read by the one reader, cut down to what its metrics need, and joined to others."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from numbers import Number
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, listed, option
from fourfold.inputs.column import Column, same_kind, share_levels, stacked
from fourfold.inputs.containers import as_column
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import as_numbers, common_numbers, reaches, why_no_probabilities
from fourfold.inputs.sampling import Sampling
from fourfold.inputs.scores import class_scores, column_names, top_classes
from fourfold.measure.plans import refuse_threshold
from fourfold.metrics.catalog import Kind
from fourfold.options import Options
from fourfold.reading.entities import Tokens, are_sentences, checked_for_tags
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.problem import BY_SUMMARY, Asked, Earlier
from fourfold.reading.reader import read
from fourfold.reading.rows import complete_rows
from fourfold.summaries.classes.answers import answers_at, rank_classes, refuse_positive, tally_classes
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.merging import joined_sampling

# What an accumulator may hold
LABELS, CALLS = "predicted labels", "scores cut at a threshold"
SCORES, CLASS_SCORES = "one score for each row", "a score for each class"
SETS, SET_SCORES = "several predicted labels to a row", "scores for several labels to a row"
NO_ROWS = "This accumulator has no rows yet. Add some with update()."


class Batch(NamedTuple):
    truth: Column
    answers: Column  # predicted labels or scores
    sampling: Sampling


Held: TypeAlias = Batch | ClassTally | ScoreMatrix


class Form(NamedTuple):
    """What every batch must share. The scores may have settled the positive label and the classes."""

    holds: str
    kind: Kind
    positive: Label
    classes: list[Label] | None
    sampled: dict[str, str]  # by option, in words
    score_type: ScoreType = ScoreType.UNSTATED
    columns: Sequence[Label] = []  # of a matrix: their names, or else their numbers

    def require(self, later: Form) -> None:
        def unlike(earlier: str, now: str, fix: str) -> InputError:
            return InputError(f"Earlier rows have {earlier}, and these have {now}. {fix}")

        if later.holds != self.holds:
            raise unlike(self.holds, later.holds, "Keep an accumulator for each.")
        for name, words in later.sampled.items():
            if words != self.sampled[name]:
                how = "as ones where the rows weigh 1" if name == "weights" else "in one type for all"
                raise unlike(self.sampled[name], words, f"Give {option(name)} with every batch, {how}.")
        if later.score_type is not self.score_type:
            raise InputError(f"Some of these rows have logits and others not. Give {option('score_type')}.")
        if later.classes != self.classes:
            earlier, now = (f"scores for {listed(each.classes or ())}" for each in (self, later))
            raise unlike(earlier, now, "Give every batch the same classes.")
        ours, theirs = self.columns, later.columns
        if theirs != ours and not (len(ours) == len(theirs) == len({*ours} & {*theirs})):
            raise unlike(_in_words(ours), _in_words(theirs), "Give every batch the same classes.")


def _in_words(columns: Sequence[Label]) -> str:
    if not columns:
        return "their labels in sets"
    are_named = [*columns] != [*range(len(columns))]
    return f"the columns {listed(columns)}" if are_named else counted(len(columns), "unnamed column")


def _sampled(sampling: Sampling) -> dict[str, str]:
    def units(noun: str, names: Array | None) -> str:
        if names is None:
            return f"no {noun}"
        return f"{noun} named by {'numbers' if isinstance(names.item(0), Number) else 'text'}"

    return {
        "weights": "no weights" if sampling.weights is None else "weights",
        "cluster": units("clusters", sampling.cluster_names if sampling.clustered else None),
        "strata": units("strata", sampling.strata and sampling.strata.names),
    }


def read_batch(y_true: Values, y_pred: Values, y_score: Values, options: Options, earlier: Earlier) -> Inputs:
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
    return read(y_true, [Model("", y_pred, y_score)], options, asked, earlier)


def kept_of(inputs: Inputs, options: Options, earlier: Earlier) -> tuple[Form, Held]:
    """Rows with several labels are summarised at once. Others wait for more, and may be views of a caller's arrays."""
    _, answers, scores = inputs.models[0]
    if scores is None:
        refuse_threshold(options.threshold, "each row has its predicted label")
    elif earlier.keeps_scores and scores.meaning.score_type is ScoreType.CONFIDENCE:
        if options.positive is None and options.classes is None:
            raise InputError(
                "A confidence means one thing among two classes and another among more, and a batch may lack "
                f"some. Give the accumulator {option('positive')} or {option('classes')}."
            )
        inputs = inputs.ranked_by_confidence()
        scores = inputs.models[0].scores
    truth, sampling = inputs.truth, inputs.sampling.copy()
    form = Form(LABELS, inputs.kind, inputs.positive, inputs.classes, _sampled(sampling))
    if inputs.kind == "multilabel":
        return _of_sets(form, inputs, options, earlier)
    if truth.repeats is not None:
        sampling = sampling._replace(counts=truth.repeats * 1.0)
    if scores is None:
        return form, Batch(truth, answers, sampling)
    values, score_type = as_numbers(scores), scores.meaning.score_type
    if inputs.kind == "binary":
        values = as_column(Column(scores.name, values), "y_score").values
        form = form._replace(holds=SCORES, score_type=score_type)
        if not earlier.keeps_scores:
            form = form._replace(holds=CALLS, score_type=ScoreType.UNSTATED)
            values = reaches(values, _threshold(scores, options), score_type)
    elif earlier.keeps_scores and values.ndim == 2:
        columns = column_names(scores) or [*range(values.shape[1])]
        form = form._replace(holds=CLASS_SCORES, score_type=score_type, columns=columns)
    else:
        refuse_threshold(options.threshold, "each row gets its class of highest score")
        found = class_scores(truth, scores, inputs.classes or [*earlier.labels] or None)
        top = Column(scores.name, top_classes(found.scores, found.classes)[0], found.classes)
        return form._replace(classes=found.classes), Batch(truth, top, sampling)
    return form, Batch(truth, Column(scores.name, values), sampling)


def _of_sets(form: Form, inputs: Inputs, options: Options, earlier: Earlier) -> tuple[Form, Held]:
    (_, answers, scores), truth, sampling = inputs.models[0], inputs.truth, inputs.sampling.copy()
    refuse_positive(form.positive)
    part: ClassTally | ScoreMatrix
    if scores is None:
        part = tally_classes(truth, answers, sampling, form.classes)
    elif earlier.keeps_scores:
        part = rank_classes(truth, scores, sampling, form.classes).detached()
    else:
        part = answers_at(rank_classes(truth, scores, sampling, form.classes), _threshold(scores, options))
    form = form._replace(holds=SETS, columns=part.classes if part.naming.declared else [])
    if isinstance(part, ScoreMatrix):
        form = form._replace(holds=SET_SCORES, score_type=part.score_type)
    return form, part


def _threshold(scores: Column, options: Options) -> float:
    if options.threshold is not None:
        return options.threshold
    score_type = scores.meaning.score_type
    why = why_no_probabilities(scores, as_numbers(scores), score_type)
    if why or score_type.default_threshold is None:
        raise InputError(
            f"These metrics need predicted labels, and the scores have no default threshold, since {why}. "
            f"Give the accumulator {option('threshold')} or, for log odds, {option('score_type', 'logit')}."
        )
    return score_type.default_threshold


def own_copy(column: Column) -> Column:
    """With no view of a caller's array, and nothing that cannot be pickled."""
    return Column(column.name, column.values.copy(), column.levels)


def joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    truth, answers, samplings = zip(*batches, strict=True)
    return Batch(joined_columns(truth), joined_columns(answers), joined_sampling(samplings))


def joined_columns(columns: Sequence[Column]) -> Column:
    are_numbers = all(column.levels is None for column in columns)
    if are_numbers and (numbers := common_numbers([column.values for column in columns])):
        return Column(columns[0].name, np.concatenate(numbers).view(numbers[0].dtype))
    return own_copy(stacked(share_levels(columns)))


class TagBatch(NamedTuple):
    """Tagged tokens. Their entities are found at the end, when the scheme of the tags is known."""

    columns: dict[str, Column]  # with no view of a caller's array; none, if no token counts
    in_lists: int  # how many sentences came as lists, which each batch numbers from 0
    dropped: int

    @property
    def rows(self) -> int:
        return len(self.columns["true"].values) if self.columns else 0

    @classmethod
    def of(cls, y_true: Values, model: Model, options: Options) -> TagBatch:
        options.refuse(["strata"], "batches of tags keep only weights and clusters")
        if model.predicted is model.scores is None:
            raise InputError(f"Give predicted tags as {option('y_pred')}, or scores as {option('y_score')}.")
        if isinstance(y_true, Sized) and not len(y_true):
            return cls({}, 0, 0)
        tokens = read(y_true, [model], checked_for_tags(options), BY_SUMMARY, Earlier([], None, False))
        in_lists, sampling = len(y_true) if are_sentences(y_true) else 0, tokens.sampling
        if not isinstance(tokens, Tokens):
            return cls({}, in_lists, tokens.dropped)
        columns = {"true": tokens.truth, "predicted": tokens.models[0].predicted}
        columns |= {"sentence": tokens.sentences, "position": Column("", tokens.positions)}
        if sampling.weights is not None:
            columns["weights"] = Column("weights", sampling.weights)
        if options.cluster is not None:
            names = np.asarray(sampling.cluster_names).tolist()
            columns["cluster"] = Column("cluster", np.asarray(sampling.clusters), names)
        return cls({name: own_copy(each) for name, each in columns.items()}, in_lists, tokens.dropped)


def add_tags(earlier: list[TagBatch], batch: TagBatch) -> None:
    first = next((each for each in earlier if each.columns), batch)
    if batch.columns and ([*first.columns], first.in_lists > 0) != ([*batch.columns], batch.in_lists > 0):
        raise InputError(
            f"Give every batch of tags the same form, and {option('weights')} and {option('cluster')} with all or none."
        )
    earlier.append(batch)


def tokens_of(batches: Sequence[TagBatch], notes: list[str]) -> Tokens:
    parts, before = [], 0
    for columns, in_lists, _ in batches:
        if columns:
            own = columns["sentence"]
            sentences = own._replace(values=own.values + before) if in_lists else own
            parts.append(columns | {"sentence": sentences})
        before += in_lists
    if not parts:
        raise InputError(NO_ROWS)
    whole = {name: stacked(same_kind([part[name] for part in parts])) for name in parts[0]}
    true, sentences = whole["true"], whole["sentence"]
    design = {"weights": whole.get("weights"), "cluster": whole.get("cluster", sentences)}
    sampling = complete_rows(true, [], Options.of_rows(design)).sampling
    models, positions = [Model("", whole["predicted"], None)], whole["position"].values
    return Tokens(true, models, sampling, None, None, notes=notes, sentences=sentences, positions=positions)
