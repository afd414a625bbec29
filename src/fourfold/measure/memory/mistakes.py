"""Finds the rows that a model gets wrong, and how sure of each it was."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.inputs.column import Column, with_levels
from fourfold.inputs.meaning import ScoreType
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.classes import ClassAnswers
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import MOST_LISTED, WrongRows
from fourfold.measure.slices import Slicing
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix

STEP_ROWS = 1 << 16
# Many classes keep more, so that each pair of them has its share.
MOST_OF_CLASSES = 10 * MOST_LISTED
# Says, for some wrong rows, how far the scores lean to the wrong answer
Sureness: TypeAlias = Callable[[Array], Array]
# Set by a command that will write the rows
keeps_all: ContextVar[bool] = ContextVar("keeps_all", default=False)


class Wanted(NamedTuple):
    limit: int  # for each slice and challenger
    true: Label | None
    predicted: Label | None
    columns: Sequence[str]

    def marks(self, kept: WrongRows, baseline: WrongRows | None) -> Array:
        marked = np.ones(len(kept.rows), bool) if baseline is None else ~np.isin(kept.rows, baseline.rows)
        for side, given in (("true", self.true), ("predicted", self.predicted)):
            if given is not None:
                column = with_levels(kept.columns[side])
                meant = np.flatnonzero([is_meant(level, given) for level in column.levels or ()])
                marked &= np.isin(column.values, meant) & ~column.absences
        return marked


def is_meant(label: Label, given: Label) -> bool:
    return label == given or str(label).removesuffix(".0") == str(given)


def wrong_rows(
    answers: Answers,
    truth: Column,
    predicted: Column | None,
    slicing: Slicing | None = None,
    every: bool = False,
    doubt: float | None = None,
) -> WrongRows | None:
    """The worst, or every one, and only then has it `slices`. The columns are those that were given.

    A batch of a larger table needs the `point_of_doubt` of all the rows.
    """
    if isinstance(answers, BinaryAnswers) and answers.plan.has_predictions:
        codes, most = (answers.truth, answers.predicted), MOST_LISTED
    elif isinstance(answers, ClassAnswers) and isinstance(answers.labels, LabelPairs):
        codes, most = (answers.labels.true, answers.labels.predicted), MOST_OF_CLASSES
    else:
        return None
    sureness, every = _sureness(answers, *codes, doubt), every or slicing is not None or keeps_all.get()
    rows = np.flatnonzero(codes[0] != codes[1]) if every else _worst(*codes, sureness, most)
    slices = dict(zip(slicing.keys, slicing.rows(), strict=True)) if slicing else {}
    if every or len(rows) < most:
        slices[()] = rows
    columns = {"true": truth.take(rows), **_answers(answers, predicted, rows)}
    return WrongRows(rows, columns, sureness and sureness(rows), slices)


def worst_first(kept: WrongRows, entries: Array) -> Array:
    """Without scores, and among ties, they stay in the order of the rows."""
    sureness = kept.confidence
    return entries if sureness is None else entries[np.argsort(-sureness[entries], kind="stable")]


def _worst(true: Array, predicted: Array, sureness: Sureness | None, most: int) -> Array:
    """The worst `most` and some others. Without scores the first are the worst, so few rows need be read."""
    parts, kept, bar = [], 0, None
    for start in range(0, len(true), STEP_ROWS):
        step = slice(start, start + STEP_ROWS)
        rows = np.flatnonzero(true[step] != predicted[step]) + start
        parts.append(rows if sureness is None or bar is None else rows[sureness(rows) > bar])
        kept += len(parts[-1])
        if sureness is None and kept >= most:
            return np.concatenate(parts)[:most].copy()
        if sureness is not None and kept >= 2 * most:
            found = sureness(rows := np.concatenate(parts))
            bar = np.partition(found, -most)[-most]
            is_kept = found > bar
            is_kept[np.flatnonzero(found == bar)[: most - is_kept.sum()]] = True
            parts, kept = [rows[is_kept]], most
    return np.concatenate(parts)


def _sureness(answers: Answers, true: Array, predicted: Array, doubt: float | None) -> Sureness | None:
    if isinstance(answers, BinaryAnswers) and (scores := answers.scores) is not None:
        middle = point_of_doubt(scores, answers.plan) if doubt is None else doubt
        return lambda rows: (scores[rows].astype(float) - middle) * (1.0 - 2.0 * true[rows])
    if isinstance(answers, ClassAnswers) and (matrix := answers.matrix) is not None:

        def lead(rows: Array) -> Array:
            with np.errstate(invalid="ignore"):
                found = _scores_of(matrix, rows, predicted) - _scores_of(matrix, rows, true)
            return np.where(np.isnan(found), -np.inf, found)

        return lead
    if isinstance(answers, ClassAnswers) and (confidence := answers.confidence) is not None:
        return lambda rows: confidence[rows].astype(float)
    return None


def point_of_doubt(scores: Array, plan: MetricPlan, sample: Callable[[], Array] | None = None) -> float:
    """The score that says least. Probabilities count by what they give the wrong class, whatever the threshold."""
    if plan.score_type is ScoreType.LOGIT:
        return 0.0
    if not plan.score_type.is_marker and scores.min() >= 0 and scores.max() <= 1:
        return 0.5
    if plan.threshold is not None and np.isfinite(plan.threshold):
        return plan.score_type.turned(plan.threshold)
    spread = sample() if sample else scores[:: 1 + len(scores) // STEP_ROWS]
    finite = spread[np.isfinite(spread)]
    return float(np.median(finite)) if len(finite) else 0.0


def _scores_of(matrix: ScoreMatrix, rows: Array, codes: Array) -> Array:
    """NaN for an answer that is no class."""
    is_class = codes[rows] < len(matrix.classes)
    return np.where(is_class, matrix.scores[rows, np.where(is_class, codes[rows], 0)], np.nan)


def _answers(
    answers: BinaryAnswers | ClassAnswers, predicted: Column | None, rows: Array
) -> dict[str, Column]:
    if isinstance(answers, BinaryAnswers):
        positive, negative = answers.plan.labels
        names = [f"not {positive}" if negative is None else negative, positive]
        called = Column("", answers.predicted[rows], names) if predicted is None else predicted.take(rows)
        found = {"predicted": called}
        if answers.scores is not None:
            found["score"] = Column("", answers.plan.score_type.turned(answers.scores[rows]))
        return found
    pairs = cast(LabelPairs, answers.labels)
    found = {"predicted": Column("", pairs.predicted[rows], [*pairs.naming.classes, *pairs.naming.invalid])}
    if (matrix := answers.matrix) is not None:
        # Logits are held as log odds, which their owner would not recognise: those are given as the softmax.
        kind = matrix.score_type
        for name, codes in (("score", pairs.predicted), ("true_score", pairs.true)):
            scores = kind.turned(kind.probabilities(_scores_of(matrix, rows, codes)))
            found[name] = Column("", scores, absent=np.isnan(scores))
    elif answers.confidence is not None:
        found["score"] = Column("", answers.confidence[rows])
    return found
