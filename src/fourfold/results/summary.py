"""What every public summary has: metrics as attributes, `sum()` and `save()`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, counted, joined, listed, option, shown, some_classes, warn_undefined
from fourfold.metrics import class_scores, counts
from fourfold.metrics import classes as formulas
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import Metric
from fourfold.summaries.bundle import NOTHING, SetAside, merged_set_aside
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import LabelTally, PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.merging import Core, merge_cores

C = TypeVar("C", bound=Core, covariant=True)
M = TypeVar("M", bound=ClassTally | ScoreMatrix, covariant=True)
S = TypeVar("S", bound="BaseSummary[Core]")
T = TypeVar("T")
_FACES: dict[type[Core], type[Any]] = {}  # the public class of each kind of core


class BaseSummary(Generic[C]):
    """The public face of a core: a tally, table or matrix from `fourfold.summaries`."""

    __slots__ = ("_average", "_core", "_set_aside")
    _core: C
    _average: str | None  # over classes
    _set_aside: SetAside

    def __init_subclass__(cls, of: type[Core] | None = None) -> None:
        super().__init_subclass__()
        if of is not None:
            _FACES[of] = cls

    def __init__(self) -> None:
        way = (
            "confusion(y_true, y_pred)" if "Confusion" in type(self).__name__ else "ranking(y_true, y_score)"
        )
        raise TypeError(f"Build a {type(self).__name__} with fourfold.{way}.")

    @property
    def rows(self) -> int:
        """How many rows it summarizes."""
        core: Core = self._core
        return core.sampling.rows if isinstance(core, ScoreMatrix) else core.rows

    @property
    def answer_rate(self) -> float:
        """The share of rows that were answered, where `abstain=` named the predictions that mean no answer."""
        if (answers := self._set_aside.answers) is None:
            raise InputError(f"answer_rate needs a summary that was built with {option('abstain')}.")
        return answers.value(class_scores.answer_rate, "")

    def _like(self, kind: type[S], core: Core, average: str | None = None) -> S:
        """Another summary of the same rows."""
        return holding(kind, core, average, self._set_aside)

    def _value(self, metric: Any) -> float:
        """A metric's value, with a warning if it is undefined."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load()`, `merge()` and the commands read. It appears whole or not at all."""
        from fourfold.summaries.saved.writing import save

        save(self._core, self._average, self._set_aside, path)

    def __add__(self, other: BaseSummary[Core]) -> Self:
        if not isinstance(other, BaseSummary):
            return NotImplemented
        cores, asides = [self._core, other._core], [self._set_aside, other._set_aside]
        both, average = merge_cores(cores), (self if isinstance(self, ByClass) else other)._average
        aside = merged_set_aside(cores, asides, ["one summary", "the other"], may_repeat=True)
        # Tables of the labels 1 and 0, and of 1 and -1, together have three classes.
        return wrap(both, average, aside)

    def __radd__(self, other: int) -> Self:
        # sum() starts from 0.
        return self if other == 0 else NotImplemented

    def __reduce__(self) -> tuple[object, ...]:
        return holding, (type(self), self._core, self._average, self._set_aside)


class ByClass(BaseSummary[M]):
    """What the summaries of many classes share."""

    __slots__ = ()

    def average(self, average: str) -> Self:
        """The same summary, whose metrics are "macro", "micro", "weighted" or "samples" averages."""
        return self._like(type(self), self._core, formulas.check_average(average, self._core.averages))

    @property
    def classes(self) -> list[Label]:
        """As declared, or else the labels that occur or that the columns of scores stand for, in order."""
        return list(self._core.classes)

    def _place_of(self, label: Label) -> int:
        if label not in (classes := self._core.classes):
            raise KeyError(f"{shown(label)} is not one of the classes {listed(classes)}.")
        return classes.index(label)

    def __iter__(self) -> Iterator[Label]:
        return iter(self._core.classes)

    def _ipython_key_completions_(self) -> list[Label]:
        return list(self)

    def __repr__(self) -> str:
        noun = ("label", "labels") if isinstance(self._core, LabelTally) else ("class", "classes")
        classes = f"{counted(len(self.classes), *noun)}: {listed(self.classes)}"
        return f"<{type(self).__name__} of {counted(self.rows, 'row')} with {classes}>"


# These are functions because a public method would be a promise to users.
def holding(kind: type[S], core: Core, average: str | None = None, set_aside: SetAside = NOTHING) -> S:
    """A public summary of this class around a core."""
    summary = kind.__new__(kind)
    summary._core, summary._average, summary._set_aside = core, average, set_aside
    return summary


def wrap(core: Core, average: str | None = None, set_aside: SetAside = NOTHING) -> Any:
    """The same, of the class that suits the core."""
    kind = next(face for of, face in _FACES.items() if isinstance(core, of))
    return holding(kind, core, average if issubclass(kind, ByClass) else None, set_aside)


def core_of(summary: BaseSummary[C]) -> C:
    return summary._core


def average_of(summary: BaseSummary[Core]) -> str | None:
    return summary._average


def set_aside_of(summary: BaseSummary[Core]) -> SetAside:
    return summary._set_aside


def average_needed(name: str, classes: Sequence[Label], choices: Sequence[str], fix: str) -> InputError:
    return InputError(
        f"There are {len(classes):,} classes, {listed(classes)}, so {name} needs an average over them: "
        f"{listed(choices).replace(' and ', ' or ')}. {fix}"
    )


def average_refused(name: str) -> InputError:
    return InputError(
        f"{name} reads all classes at once, so {option('average')} does not apply. Leave it out."
    )


def warned(metric: Metric, value: float, sizes: Mapping[str, float] = {}) -> float:
    """The value, with a warning if it is undefined. `sizes` are of the margins that the metric needs."""
    if math.isnan(value):
        warn_undefined(f"{metric.name} is undefined: {metric.why_undefined(sizes)}.")
    return value


def warn_of_gaps(
    name: str, value: float, classes: Sequence[Label] | None, left: Array, unearned: Array | None = None
) -> float:
    """Say where an average met 0/0: in which classes or, with none given, in how many rows.

    `left` flags those left out of the average, and `unearned` those that got its worst value.
    """

    def where(marks: Array) -> str:
        if classes is None:
            return counted(int(marks.sum()), "row")
        return some_classes(list(compress(classes, marks)))

    clauses = [f"leaves out {where(left)}, with no case to judge it on"] if left.any() else []
    if unearned is not None and unearned.any():
        clauses.append(f"gives no credit for {where(unearned)}, where the predictions make it 0/0")
    if math.isnan(value):
        warn_undefined(f"{name} is undefined: it is 0/0 throughout.")
    elif clauses:
        warn_undefined(f"The average of {name} {joined(clauses)}.")
    return value


def tally_value(tally: ClassTally, metric: Metric, average: str | None, fix: str) -> float:
    """A metric of many classes, with a warning where it meets 0/0. `fix` says how to give an average."""
    if metric is formulas.hamming_loss and isinstance(tally, PairTally):
        metric = counts.error_rate
    if whole := tally.whole_metrics.get(metric.name):
        if average is not None:
            raise average_refused(metric.name)
        return warned(whole, tally.value(whole, ""))
    if not isinstance(metric, CountMetric):
        raise InputError(f"{metric.name} needs one label for each row.")
    if average is None:
        raise average_needed(metric.name, tally.classes, tally.averages, fix)
    value = tally.value(metric, formulas.check_average(average, tally.averages))
    if average == "micro":
        return warn_of_gaps(metric.name, value, None, np.array(False))
    by_row = isinstance(tally, LabelTally) and average == "samples"
    cells = tally.row_cells if isinstance(tally, LabelTally) and by_row else tally.cells
    left = np.isnan(formulas.class_values(metric, cells))
    # A class with no true rows weighs nothing in a weighted average anyway.
    counts_here = formulas.support(cells) > 0 if average == "weighted" else True
    counts_here = counts_here if by_row else counts_here & tally.naming.averaged
    unearned = np.isnan(metric(cells)) & ~left & counts_here
    return warn_of_gaps(metric.name, value, None if by_row else tally.classes, left & counts_here, unearned)


def attribute(read: Callable[[Any], T], meaning: str) -> T:
    """A property in one line."""
    return cast(T, property(read, doc=meaning))


def metric_attribute(metric: Metric, meaning: str | None = None) -> float:
    """It is documented by the metric's own definition, unless it means something else here."""
    return attribute(lambda summary: summary._value(metric), meaning or metric.meaning)
