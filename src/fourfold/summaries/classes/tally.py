"""What the predicted labels of many classes are reduced to: a 2x2 table for each class, and how they vary."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from numbers import Real
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.groups import ONE_GROUP, Groups, dot, group_numbers
from fourfold.inputs.sampling import Sampling
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts
from fourfold.metrics.classes import ClassTables, WholeMetric
from fourfold.metrics.counts import (
    FN,
    FP,
    MARGINS,
    NEGATIVES,
    POSITIVES,
    TN,
    TP,
    CountMetric,
    as_tables,
    mask,
)
from fourfold.metrics.means import Linearized
from fourfold.metrics.metric import Metric
from fourfold.summaries.binary.tally import Tally, tally_flags
from fourfold.uncertainty.averages import Jackknife, averaged_units, seen_effect
from fourfold.uncertainty.limits import Allowance, Missed
from fourfold.uncertainty.spread import Spread, Units, effective_size, gram_by_slot, sum_by_unit
from fourfold.uncertainty.statistic import Statistic
from fourfold.uncertainty.tables import Tables, covariance, missed_in_cells, units_in

_OCCURS = "tp fp fn"
# A table's true negatives are what its placements leave, so an entry that is listed as one drops out of it.
UNJUDGED = TN
# A metric's name, its average and its argument
VarianceKey: TypeAlias = tuple[str, str, object]


class Naming(NamedTuple):
    classes: list[Label]
    invalid: list[Label]  # answers outside the classes; their codes follow those of the classes
    declared: bool = False  # the classes are fixed, by the user or by the columns of a matrix
    ordered: bool = False  # the user gave their order
    scale: Sequence[Label] | None = None  # of an ordered categorical, from lowest to highest
    background: tuple[Label, ...] = ()  # the classes that averages leave out

    @property
    def averaged(self) -> Array:
        """Marks the other classes."""
        marks = np.ones(len(self.classes), bool)
        marks[[self.classes.index(label) for label in self.background]] = False
        return marks

    def positions(self) -> Array | None:
        """Where each class stands on an ordered scale, if that is known."""
        if self.ordered:
            return np.arange(len(self.classes), dtype=float)
        # A grade that these rows happen to lack still lies between its neighbours.
        if all(isinstance(label, Real) and abs(label) < 1e300 for label in self.classes):
            return np.array(self.classes, float)
        grades = {label: grade for grade, label in enumerate(self.scale or ())}
        return np.array([*map(grades.get, self.classes)], float) if grades.keys() >= {*self.classes} else None

    @property
    def width(self) -> int:
        """How many codes there are."""
        return len(self.classes) + len(self.invalid)

    def why_unordered(self) -> str | None:
        if self.positions() is not None:
            return None
        return f"it needs the order of {listed(self.classes)}. List them in order as {option('classes')}"


class Placements(NamedTuple):
    """Where entries stand in the classes' tables. In every table not listed, an entry is a true negative."""

    entries: Array
    labels: Array  # indexes into the classes, and then into the invalid answers
    cells: Array  # TP, FP, FN or UNJUDGED


class ClusterSums(NamedTuple):
    """What is left of units that were too many to keep."""

    clustered: bool
    grams: Array
    within_strata: Array | None
    effective_rows: Array
    spreads: dict[VarianceKey, Spread]


class ClassLinearized(NamedTuple):
    value: Array
    influence: Array  # of each entry
    # The trials behind the value as a proportion of its range, and what they would be with no clusters
    trials: Array
    row_trials: Array
    missed: Missed
    allowance: Allowance


def variance_key(metric: Metric, average: str) -> VarianceKey:
    return metric.name, average, metric.argument


@dataclass(eq=False)
class ClassTally(ABC):
    """An entry is a row, or all the rows that are alike. Nothing here grows as classes × classes."""

    averages: ClassVar[tuple[str, ...]]
    whole_metrics: ClassVar[dict[str, WholeMetric]]

    naming: Naming
    rows: int
    masses: Array  # of each entry: int64, or float64 if weighted
    # The groups of the entries lead the axes of every array.
    groups: Groups = field(default=ONE_GROUP, kw_only=True)
    cluster_sums: ClusterSums | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def sampling(self) -> Sampling:
        """The entries as rows that vary just as the original rows do."""

    @property
    @abstractmethod
    def placements(self) -> Placements: ...

    @abstractmethod
    def _of_entries(self, metric: Metric) -> Linearized:
        """A metric that is no average over classes."""

    @abstractmethod
    def reweighted(self, masses: Array) -> Self:
        """The same entries in a bootstrap replicate. It gives values only."""

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def classes(self) -> list[Label]:
        return self.naming.classes

    @property
    def clustered(self) -> bool:
        return (self.cluster_sums or self.sampling).clustered

    @property
    def weighted(self) -> bool:
        return self.sampling.weights is not None

    @cached_property
    def units(self) -> Units:
        return Units(self.sampling, self.groups)

    @property
    def effective_rows(self) -> Array:
        return (self.cluster_sums or self.units).effective_rows

    @cached_property
    def mass(self) -> Array:
        return self.groups.total(self.masses)

    @cached_property
    def _places(self) -> Array:
        """Of each placement, in a flattened array by cell, group and label."""
        (entries, labels, cells), width = self.placements, self.naming.width
        return cells.astype(np.int64) * (self.groups.count * width) + self.groups.flat(labels, width, entries)

    def _summed(self, amounts: Array) -> Array:
        """The entries' amounts in the four cells of each class, and then of each invalid answer."""
        (entries, labels, _), groups, width = self.placements, self.groups, self.naming.width
        sums = np.bincount(self._places, amounts[entries], 4 * groups.count * width)
        sums = sums.astype(amounts.dtype, copy=False).reshape(4, *groups.shape, width)
        whole = groups.total(amounts)
        sums[TN] = whole[..., None] - sums.sum(axis=0)
        if amounts.dtype.kind == "f":
            # The difference loses a light rest beside a heavy class, and leaves rounding in place of a 0.
            for label in np.flatnonzero((sums[TN] < whole[..., None] / 4).reshape(-1, width).any(axis=0)):
                rest = amounts.copy()
                rest[entries[labels == label]] = 0
                sums[TN, ..., label] = groups.total(rest)
        return as_tables(sums)

    @cached_property
    def _all_cells(self) -> Array:
        return self._summed(self.masses)

    @property
    def cells(self) -> Array:
        """TP, FP, FN and TN of each class against the rest."""
        return self._all_cells[..., : len(self.classes), :]

    @cached_property
    def shares(self) -> Array:
        return self.cells / self.mass[..., None, None]

    @cached_property
    def has_unjudged(self) -> bool:
        return bool((self.placements.cells == UNJUDGED).any())

    @cached_property
    def _judged(self) -> Array:
        """The share of the mass that is in each class's table, with an axis for the cells. An empty one gets 1."""
        if not self.has_unjudged:
            return np.ones(1)
        shares = self.shares.sum(axis=-1, keepdims=True)
        return np.where(shares > 0, shares, 1)

    @cached_property
    def _tables(self) -> ClassTables:
        return ClassTables(self.cells, self.naming.averaged)

    def invalid(self) -> dict[Label, float]:
        """The mass of each invalid answer, commonest first."""
        given = zip(self.naming.invalid, self._all_cells[len(self.classes) :, FP].tolist(), strict=True)
        return dict(sorted((pair for pair in given if pair[1]), key=lambda pair: (-pair[1], str(pair[0]))))

    @cached_property
    def _squares(self) -> Array:
        """The diagonal of each Gram matrix as it would be with no clusters, where that is all of it."""
        if not self.weighted:
            return self.shares / self.mass[..., None, None]
        return self._summed(self.units.of_rows.shares**2)[..., : len(self.classes), :]

    @cached_property
    def grams(self) -> Array:
        """For each class, as `uncertainty.tables` defines it."""
        if not self.clustered:
            return self._squares[..., None] * np.eye(4)
        if self.cluster_sums is not None:
            return self.cluster_sums.grams
        return self.products(np.asarray(self.units.clusters), self.units.shares)

    @cached_property
    def within_strata(self) -> Array | None:
        """The same about the means of any strata."""
        if self.cluster_sums is not None or (strata := self.sampling.strata) is None:
            return self.cluster_sums and self.cluster_sums.within_strata
        units = np.asarray(self.units.clusters)
        stretched, codes, pulled = self.units.design.in_strata(self.units.shares, units)
        by_stratum = group_numbers(self.groups.flat(codes, len(strata.sizes)))[0]
        return self.products(units, stretched) - self.products(by_stratum, pulled)

    def products(self, units: Array, shares: Array) -> Array:
        """For each class, the sums over some units of the products of their shares in its cells. Both are by entry."""
        size, is_class = len(self.classes), self.placements.labels < len(self.classes)
        entries, labels, cells = (part[is_class] for part in self.placements)
        grams, wholes = np.zeros((*self.groups.shape, size, 4, 4)), np.bincount(units, shares)
        grams[..., TN, TN] = self.groups.dot(shares, wholes[units])[..., None]
        if len(entries):
            # Only the units that meet a class have more than true negatives in its table.
            by_cell = shares[entries] * (cells == np.arange(4)[:, None])
            kept, parts = sum_by_unit(units[entries], labels, by_cell)
            wholes = wholes[units[entries[kept]]]
            parts[TN] = np.maximum(wholes - parts.sum(axis=0), 0)
            slots, flat = self.groups.flat(labels[kept], size, entries[kept]), grams.reshape(-1, 4, 4)
            flat[:, TN, TN] -= np.bincount(slots, wholes**2, len(flat))
            flat += gram_by_slot(parts, slots, len(flat))
        has_mass = self.cells > 0
        return np.maximum(grams, 0) * has_mass[..., None] * has_mass[..., None, :]

    @property
    def class_tables(self) -> Tables:
        scale = self._judged**2
        squares = self._squares / scale if self.clustered else None
        return Tables(self.cells, self.grams / scale[..., None], squares)

    @cached_property
    def _class_effects(self) -> Array:
        """How many rows of a class bunch together, as the design effect on how often it occurs."""
        if not self.clustered:
            return np.ones(1)
        occurs = mask(_OCCURS) - dot(self.shares, mask(_OCCURS))[..., None] / self._judged
        variances = covariance(occurs, self.grams, occurs), dot(self._squares, occurs**2)
        return seen_effect(*variances, self.row_units(_OCCURS), self.class_units(_OCCURS))

    @cached_property
    def _jackknife(self) -> Jackknife:
        units = effective_size(self.shares, self._squares) / self._class_effects[..., None]
        return Jackknife(self._tables, self.shares, units, missed_in_cells(self.shares, self._squares))

    @cached_property
    def correct(self) -> Array:
        """Marks the entries with no mistake."""
        right = np.ones(len(self.masses), bool)
        right[self.placements.entries[np.isin(self.placements.cells, (FP, FN))]] = False
        return right

    def table(self, place: int) -> Tally:
        """One class against the rest."""
        labels = (self.classes[place], None)
        if self.sampling.clusters is None and not self.has_unjudged:
            gram = self.grams[place] if self.weighted or self.clustered else None
            squares = self._squares[place] if self.clustered else None
            return Tally(self.cells[place].copy(), self.rows, labels, gram, squares=squares)
        cells, own = np.full(len(self.masses), TN), self.placements.labels == place
        cells[self.placements.entries[own]] = self.placements.cells[own]
        rows, sampling = self.rows, self.sampling
        if len(left := self.placements.entries[own & (self.placements.cells == UNJUDGED)]):
            kept = np.delete(np.arange(rows), left)
            cells, rows, sampling = cells[kept], len(kept), judged_sampling(sampling, kept, labels[0])
        flags = (np.isin(cells, side).view(np.uint8) for side in ((TP, FN), (TP, FP)))
        return tally_flags(next(flags), next(flags), sampling, labels)._replace(rows=rows)

    def value(self, metric: Metric, average: str) -> float:
        """`average` applies to a count metric; the others read all classes at once."""
        if averaged := _as_average(metric, average):
            return float(self._tables.average(*averaged))
        return float(self._of_entries(metric).value)

    def linearized(self, metric: Metric, average: str) -> ClassLinearized:
        """A macro or weighted average takes each influence from leaving a unit out, since its counts may be tiny."""
        rows, all_rows = self.effective_rows, self.units.of_rows.effective_rows
        if not (averaged := _as_average(metric, average)):
            value, influence, trials = self._of_entries(metric)
            missed = Missed.between(metric.bounds[0], value, metric.bounds[1], trials * all_rows)
            allowance = Allowance.none(value)
            return ClassLinearized(value, influence, trials * rows, trials * all_rows, missed, allowance)
        (counted, average), groups = averaged, self.groups
        row_units = _scarcest(counted, self.row_units)
        units = _scarcest(counted, self.class_units) if self.clustered else row_units
        if average == "micro":
            value = counted(self._tables.pooled)
            slopes = np.moveaxis(formulas.micro_gradient(counted, self._tables, self.shares), -1, 0)
            allowance = Allowance.none(value)
            trials = np.minimum(dot(units, self.naming.averaged), rows)
            row_trials = np.minimum(dot(row_units, self.naming.averaged), all_rows)
            missed = Missed.between(counted.bounds[0], value, counted.bounds[1], row_trials)
        else:
            found = self._jackknife.of(counted, average, row_units / self._class_effects)
            (value, weights, _), slopes, missed, allowance = found
            trials = averaged_units(weights, units, rows)
            row_trials = averaged_units(weights, row_units, all_rows) if self.clustered else trials
        gains = np.zeros((4, *groups.shape, self.naming.width))
        with np.errstate(invalid="ignore"):
            np.subtract(slopes[:TN], slopes[TN], out=gains[:TN, ..., : len(self.classes)])
            gains[UNJUDGED, ..., : len(self.classes)] = -slopes[TN]
            by_placement, shares = gains.reshape(-1)[self._places], self.masses / groups.each(self.mass)
            influence = np.bincount(self.placements.entries, by_placement, len(self.masses))
            influence = influence - groups.each(groups.total(influence * shares))
        return ClassLinearized(value, influence, trials, row_trials, missed, allowance)

    def class_units(self, cells: str) -> Array:
        """For each class, the effective number of independent units in some of its cells."""
        return units_in(self.shares, self.grams, cells)[0] if self.clustered else self.row_units(cells)

    def row_units(self, cells: str) -> Array:
        """The same, as if there were no clusters."""
        return effective_size(dot(self.shares, mask(cells)), dot(self._squares, mask(cells)))

    def statistic(self, metric: Metric, average: str, found: ClassLinearized | None = None) -> Statistic:
        """`found` spares the work of `linearized`, if that has been done."""
        found, rows = found or self.linearized(metric, average), self.effective_rows
        if self.cluster_sums is None:
            spread = self.units.spread(found.influence)
        elif (key := variance_key(metric, average)) in self.cluster_sums.spreads:
            spread = self.cluster_sums.spreads[key]
        else:
            raise InputError(f"The clusters of these rows are gone. Ask for {metric.name} with the rows.")
        no_skill, units = self._no_skill(metric, average), self.units.of_rows
        no_skill, trials = no_skill + np.zeros(np.shape(rows)), np.fmin(found.trials, rows)
        own = Statistic(found.value, no_skill, trials, self.mass, spread.variance, found.missed)
        if self.clustered or spread.totals is not None:
            row_trials = np.fmin(found.row_trials, units.effective_rows)
            own = own.under(spread, units.squares(found.influence), row_trials)
        return own._replace(allowance=found.allowance)

    @cached_property
    def _guessed(self) -> ClassTables:
        """Of random answers that name each class as often as this model does."""
        shares = self.shares / self._judged
        rate = np.minimum(shares[..., TP] + shares[..., FP], 1)
        tables = counts.from_rates(np.nan_to_num(counts.prevalence.of_shares(shares)), rate, rate)
        return ClassTables(tables * self._judged, self.naming.averaged)

    def _no_skill(self, metric: Metric, average: str) -> Array | float:
        if isinstance(metric, WholeMetric):
            if self.has_unjudged:
                return np.nan
            counted = self.naming.averaged if metric.same_as else 1
            return metric.no_skill(formulas.support(self.shares) * counted)
        averaged = _as_average(metric, average)
        return self._guessed.average(*averaged).round(15) + 0.0 if averaged else np.nan


def judged_sampling(sampling: Sampling, rows: Array, label: Label) -> Sampling:
    """Of the rows in which a label is not ignored."""
    if not len(rows):
        raise InputError(f"The label {shown(label)} is ignored in every row, so it has nothing to evaluate.")
    return sampling.take(rows)


def _scarcest(metric: CountMetric, units_of: Callable[[str], Array]) -> Array:
    if metric.among is None and NEGATIVES in metric.needs:
        return np.minimum(units_of(MARGINS[POSITIVES]), units_of(MARGINS[NEGATIVES]))
    return units_of(metric.among or _OCCURS)


def _as_average(metric: Metric, average: str) -> tuple[CountMetric, str] | None:
    """The count metric and its average over classes, if the metric is one."""
    if isinstance(metric, CountMetric):
        return (metric, average) if average in formulas.AVERAGES else None
    return metric.same_as if isinstance(metric, WholeMetric) else None
