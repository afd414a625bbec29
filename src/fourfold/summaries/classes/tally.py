"""What the predicted labels of many classes are reduced to: a 2x2 table for each class, and how they vary."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import listed, option
from fourfold.inputs.keys import group_numbers
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.classes import Fitted, WholeMetric
from fourfold.metrics.counts import MARGINS, NEGATIVES, POSITIVES, CountMetric
from fourfold.metrics.metric import Metric
from fourfold.summaries.binary.tally import Tally, cell_codes, tally_flags
from fourfold.uncertainty.classes import Measure, averaged_units
from fourfold.uncertainty.tables import effective_size

TP, FP, FN, TN = range(4)


class Naming(NamedTuple):
    classes: list[Any]
    invalid: list[Any]  # answers outside the classes; their codes follow those of the classes
    declared: bool = False  # the classes are fixed, by the user or by the columns of a matrix
    ordered: bool = False  # the user gave their order
    scale: Sequence[Any] | None = None  # of an ordered categorical, from lowest to highest

    def positions(self) -> Array | None:
        """Where each class stands on an ordered scale, if that is known."""
        if self.ordered:
            return np.arange(len(self.classes), dtype=float)
        # A grade that these rows happen to lack still lies between its neighbours.
        if all(isinstance(label, Real) for label in self.classes) and max(map(abs, self.classes)) < 1e300:
            return np.array(self.classes, float)
        grades = {label: grade for grade, label in enumerate(self.scale or ())}
        return np.array([*map(grades.get, self.classes)], float) if grades.keys() >= {*self.classes} else None

    def why_unordered(self) -> str | None:
        if self.positions() is not None:
            return None
        return f"it needs the order of {listed(self.classes)}. List them in order as {option('classes')}"


class Marks(NamedTuple):
    """Where entries stand in the classes' tables. In every table not listed, an entry is a true negative."""

    entries: Array
    labels: Array  # indexes into the classes, and then into the invalid answers
    cells: Array  # TP, FP or FN


@dataclass(eq=False)
class ClassTally(ABC):
    """An entry is a row, or all the rows that are alike. Nothing here grows as classes × classes."""

    averages: ClassVar[tuple[str, ...]]
    whole_metrics: ClassVar[dict[str, WholeMetric]]

    naming: Naming
    rows: int
    masses: Array  # of each entry: int64, or float64 if weighted

    @property
    @abstractmethod
    def sampling(self) -> Sampling:
        """The entries as rows that vary just as the original rows do."""

    @property
    @abstractmethod
    def marks(self) -> Marks: ...

    @abstractmethod
    def no_skill(self, metric: WholeMetric) -> float: ...

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @abstractmethod
    def reweighted(self, masses: Array) -> Self:
        """The same entries in a bootstrap replicate. It gives values only."""

    @property
    def classes(self) -> list[Any]:
        return self.naming.classes

    def _summed(self, amounts: Array) -> Array:
        """The entries' amounts in the four cells of each class, and then of each invalid answer."""
        entries, labels, cells = self.marks
        size, whole = len(self.classes) + len(self.naming.invalid), amounts.sum()
        sums = np.zeros((size, 4), amounts.dtype)
        np.add.at(sums.reshape(-1), labels * 4 + cells, amounts[entries])
        sums[:, TN] = whole - sums.sum(axis=1)
        # The difference loses a light rest beside a heavy class, and leaves rounding in place of a 0.
        for label in np.flatnonzero(sums[:, TN] < whole / 4) if amounts.dtype.kind == "f" else ():
            sums[label, TN] = np.delete(amounts, entries[labels == label]).sum()
        return sums

    @cached_property
    def _all_cells(self) -> Array:
        return self._summed(self.masses)

    @property
    def cells(self) -> Array:
        """TP, FP, FN and TN of each class against the rest."""
        return self._all_cells[: len(self.classes)]

    @property
    def shares(self) -> Array:
        return self.cells / self.masses.sum()

    def invalid(self) -> dict[Any, Any]:
        """The mass of each invalid answer, commonest first."""
        given = zip(self.naming.invalid, self._all_cells[len(self.classes) :, FP].tolist(), strict=True)
        return dict(sorted((pair for pair in given if pair[1]), key=lambda pair: (-pair[1], str(pair[0]))))

    @cached_property
    def grams(self) -> Array:
        """For each class, as `uncertainty.tables` defines it."""
        size, sampling = len(self.classes), self.sampling
        totals = sampling.unit_sums(np.ones(len(self.masses)))
        if sampling.clusters is None:
            return self._summed(totals**2)[:size, :, None] * np.eye(4)
        entries, labels, cells = (part[self.marks.labels < size] for part in self.marks)
        grams = np.zeros((size, 4, 4))
        grams[:, TN, TN] = np.square(totals).sum()
        if len(entries):
            # Only the clusters that meet a class have more than true negatives in its table.
            places, meetings = group_numbers(sampling.clusters[entries] * size + labels)
            clusters, owners = np.divmod(meetings, size)
            parts = np.bincount(places * 4 + cells, sampling.shares()[entries], 4 * len(meetings)).reshape(
                -1, 4
            )
            parts[:, TN] = np.maximum(totals[clusters] - parts.sum(axis=1), 0)
            grams[:, TN, TN] -= np.bincount(owners, totals[clusters] ** 2, size)
            for first, second in np.ndindex(4, 4):
                grams[:, first, second] += np.bincount(owners, parts[:, first] * parts[:, second], size)
        has_mass = self.cells > 0
        return np.maximum(grams, 0) * has_mass[:, :, None] * has_mass[:, None, :]

    @cached_property
    def effective_rows(self) -> float:
        return self.sampling.effective_size(np.ones(len(self.masses)))

    @cached_property
    def correct(self) -> Array:
        """Marks the entries with no mistake."""
        right = np.ones(len(self.masses), bool)
        right[self.marks.entries[self.marks.cells != TP]] = False
        return right

    def table(self, place: int) -> Tally:
        """One class against the rest."""
        labels = (self.classes[place], None)
        if self.sampling.clusters is None:
            gram = self.grams[place] if self.masses.dtype.kind == "f" else None
            return Tally(self.cells[place].copy(), self.rows, labels, gram)
        cells, own = np.full(len(self.masses), TN), self.marks.labels == place
        cells[self.marks.entries[own]] = self.marks.cells[own]
        flags = (np.isin(cells, side).view(np.uint8) for side in ((TP, FN), (TP, FP)))
        return tally_flags(next(flags), next(flags), self.sampling, labels)._replace(rows=self.rows)

    def value(self, metric: Metric, average: str) -> float:
        """`average` applies to a count metric; the others read all classes at once."""
        metric, average = _as_average(metric, average)
        if isinstance(metric, CountMetric) and average in formulas.AVERAGES:
            return formulas.averaged(metric, self.cells, average)
        return self.fit(metric, average).value

    def fit(self, metric: Metric, average: str) -> Fitted:
        metric, average = _as_average(metric, average)
        if not isinstance(metric, CountMetric):
            return formulas.mean(
                {"accuracy": self.correct, "error_rate": ~self.correct}[metric.name], self.masses
            )
        gradient = formulas.averaged_gradient(metric, self.shares, average)
        gains = np.vstack([gradient - gradient[:, [TN]], np.zeros((len(self.naming.invalid), 4))])
        entries, labels, cells = self.marks
        influence = gradient[:, TN].sum() + np.bincount(entries, gains[labels, cells], len(self.masses))
        return Fitted(
            self.value(metric, average), influence, self._units(metric, average) / self.effective_rows
        )

    def class_units(self, cells: str) -> Array:
        """For each class, the effective number of independent units in some of its cells."""
        return effective_size(self.shares, self.grams, cells)

    def _units(self, metric: CountMetric, average: str) -> float:
        groups = [MARGINS[POSITIVES], MARGINS[NEGATIVES]] if NEGATIVES in metric.needs else ["tp fp fn"]
        groups = [metric.among] if metric.among else groups
        units = np.min([self.class_units(cells) for cells in groups], axis=0)
        if average == "micro":
            return min(float(units.sum()), self.effective_rows)
        values = formulas.class_values(metric, self.cells)
        weights, _ = formulas.class_weights(values, formulas.support(self.cells), average)
        return averaged_units(weights, units, self.effective_rows)

    def measure(self, metric: Metric, average: str) -> Measure:
        value, influence, trials = self.fit(metric, average)
        no_skill = (
            self.no_skill(metric) if isinstance(metric, WholeMetric) else self._guessed(metric, average)
        )
        return Measure(value, self.sampling.variance(influence), trials * self.effective_rows, no_skill)

    def _guessed(self, metric: Any, average: str) -> float:
        """What random answers score that name each class as often as this model does."""
        if average not in formulas.AVERAGES:
            return np.nan
        rate = np.minimum(self.shares[:, TP] + self.shares[:, FP], 1)
        guessed = counts.from_rates(counts.prevalence(self.cells), rate, rate)
        return round(formulas.averaged(metric, guessed, average), 15) + 0.0


def _as_average(metric: Metric, average: str) -> tuple[Metric, str]:
    """With one label to a row, balanced accuracy is macro recall."""
    is_balanced = metric is formulas.WHOLE_METRICS[counts.balanced_accuracy.name]
    return (counts.recall, "macro") if is_balanced else (metric, average)


def marks_of(entries: Array, labels: Array, is_true: Array, is_predicted: Array) -> Marks:
    return Marks(entries, labels, cell_codes(is_true.view(np.uint8), is_predicted.view(np.uint8)))
