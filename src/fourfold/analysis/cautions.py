"""Finds what a reader must be told about one model in one group. `wording/notes.py` has the words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.analysis.calibration import is_in_one_bin
from fourfold.analysis.estimates import Estimate
from fourfold.arrays import Array, Label
from fourfold.errors import shown
from fourfold.measure.plans import Plan
from fourfold.measure.record import ModelStatistics, QueryCounts
from fourfold.metrics import classes as formulas
from fourfold.metrics import counts, ranks
from fourfold.metrics.calibration import ici
from fourfold.metrics.counts import FP, TP
from fourfold.metrics.metric import Family
from fourfold.metrics.probabilities import log_loss
from fourfold.metrics.queries import QUERY_METRICS, QueryMetric
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.summaries.classes.pair_tally import PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty import tails
from fourfold.uncertainty.ranked import excess_weight
from fourfold.uncertainty.tables import Sizes, Tables
from fourfold.wording import calibration_notes, notes, search_notes
from fourfold.wording.calibration_notes import Miscalibration
from fourfold.wording.notes import Note

FEW_UNITS, FEW_OF_A_CLASS = 30, 10
# From here on, down-sampling raises average precision by more than about 0.01.
HEAVY_NEGATIVE = 0.04
# Past this many classes, mostly of one row each, the labels look like IDs.
SUSPECT_CLASSES = 100
# The first of these that was measured tells whether the scores run the wrong way.
OF_ORDER = [
    metric.name for metric in (ranks.roc_auc, ranks.gini, ranks.average_precision, *QUERY_METRICS.values())
]


def plan_notes(plan: Plan) -> list[Note]:
    """Those that hold for all the rows, and are not repeated in each slice."""
    return [*plan.notes, *([notes.tied_top(plan.ties)] if plan.ties else [])]


def is_tuned_on(plan: Plan, rows: int, tables: Tables) -> bool:
    """The same table is, to all appearances, of the same rows."""
    tuned = plan.tuned_on
    return bool(tuned and tuned.rows == rows and np.allclose(tuned.shares, tables.shares, rtol=1e-9, atol=0))


class Cautions(NamedTuple):
    plan: Plan
    found: ModelStatistics
    group: int
    rows: int
    estimates: Mapping[str, Estimate]
    undefined: Mapping[str, str]  # why, for each metric that is NaN
    clustered: bool
    weighted: bool
    is_slice: bool

    @property
    def _has_intervals(self) -> bool:
        return any(estimate.method for estimate in self.estimates.values())

    def of_binary(self, tables: Tables) -> Iterator[Note]:
        if is_tuned_on(self.plan, self.rows, tables):
            yield notes.tuned_here()
        if accuracy := self.estimates.get(counts.accuracy.name):
            tp, fp, fn, tn = tables.cells.tolist()
            says_yes = tp + fn > fp + tn
            # Against a constant answer, only the rows answered otherwise can gain or lose.
            gained, lost = (tn, fn) if says_yes else (tp, fp)
            if gained <= lost * (1 + 1e-12):
                label = self.plan.labels[0 if says_yes else 1]
                answer = ("positive" if says_yes else "negative") if label is None else repr(label)
                yield notes.no_better_than_commonest(accuracy.value, accuracy.no_skill, answer)
        yield from self._of_values()
        sizes = tables.sizes
        if self.weighted:
            yield from self._of_heavy_negatives(sizes)
        sides = {"positive": float(sizes.positives), "negative": float(sizes.negatives)}
        scarce = {side: round(size) for side, size in sides.items() if size and round(size) < FEW_UNITS}
        if scarce and self._has_intervals:
            yield notes.few_cases(scarce, self.clustered, self.weighted)
        # A table saved with weights and clusters in format 1 cannot tell one from the other.
        if tables.squares is not None or not self.clustered:
            of_rows = sizes.of_rows or sizes
            yield from self._of_tails(np.array([of_rows.positives, of_rows.negatives]))

    def _of_tails(self, class_sizes: Array) -> Iterator[Note]:
        """From each class's effective number of rows."""
        if not (self._has_intervals and class_sizes.any()):
            return
        effective, scarcest = float(class_sizes.sum()), float(class_sizes[class_sizes > 0].min())
        if self.weighted and tails.has_heavy_weights(effective, scarcest, self.rows):
            yield notes.heavy_weights(round(effective), self.rows)
        metrics = self.plan.selection.metrics
        names = [
            name
            for name, metric in metrics.items()
            if (metric.checked_by or metric).name == log_loss.name and self.estimates[name].method
        ]
        if names:
            behind = tails.rows_behind_loss(self.found.metrics[log_loss.name], self.group)
            # Where a class is scarcer than that, its rows carry the loss, and another note says so.
            if behind < min(tails.ENOUGH_LOSSES, effective - class_sizes.max()):
                yield notes.few_losses(names, max(round(behind), 1))

    def of_calibration(self, findings: Sequence[Miscalibration]) -> Iterator[Note]:
        if findings:
            yield calibration_notes.miscalibrated(findings)
        if ici.name not in self.estimates and is_in_one_bin(self.found.metrics, self.group):
            yield calibration_notes.one_bin()

    def _of_heavy_negatives(self, sizes: Sizes) -> Iterator[Note]:
        metrics = self.plan.selection.metrics
        of_precision = any(metric.family is Family.AVERAGE_PRECISION for metric in metrics.values())
        of_calibration = any(
            self.estimates[n].method == "sandwich" for n, m in metrics.items() if m.of_probabilities
        )
        excess, positives = float(excess_weight(sizes)), float(sizes.positives)
        # Unless a negative weighs well over twice a positive, the note on small samples says enough.
        if (of_precision or of_calibration) and positives and excess > max(HEAVY_NEGATIVE, 1.5 / positives):
            yield notes.heavy_negatives(1 + excess * positives, of_precision, of_calibration)

    def _of_values(self) -> Iterator[Note]:
        names_by_reason: dict[tuple[bool, str], list[str]] = {}
        for name, estimate in self.estimates.items():
            if name in self.undefined:
                names_by_reason.setdefault((True, self.undefined[name]), []).append(name)
            elif math.isinf(estimate.value) and (why := self.plan.selection.metrics[name].infinite_when):
                names_by_reason[False, why] = [name]
        yield from (notes.not_finite(names, *reason) for reason, names in names_by_reason.items())

    def of_order(self) -> Iterator[Note]:
        metric = next((name for name in OF_ORDER if name in self.estimates), None)
        if metric is not None and self.estimates[metric].high < self.estimates[metric].no_skill:
            yield notes.below_chance(metric, self.plan.kind == "query")

    def _classes(self, marked: Array) -> list[Label]:
        return [self.plan.classes[place] for place in np.flatnonzero(marked).tolist()]

    def of_classes(self, tally: ClassTally | None) -> Iterator[Note]:
        if tally is not None:
            yield from self._of_answers(tally)
        elif self.found.by_class and (absent := self._classes(self.found.by_class.supports[self.group] == 0)):
            yield notes.never_true(absent)
        by_row = isinstance(tally, LabelTally) and self.plan.average == "samples" and tally
        if by_row and (empty := int((formulas.support(by_row.row_cells) == 0).sum())):
            yield notes.unlabelled_rows(empty)
        yield from self._of_values()
        if tally is not None and self._has_intervals:
            sizes = tally.class_units(counts.MARGINS[counts.POSITIVES]).round()
            if not self.clustered and (sizes == 1).sum() > max(SUSPECT_CLASSES, self.rows / 2):
                yield notes.labels_like_ids()
            elif scarce := self._classes((sizes > 0) & (sizes < FEW_OF_A_CLASS)):
                yield notes.scarce_classes(scarce, FEW_OF_A_CLASS, self.clustered, self.weighted)
            yield from self._of_tails(
                tally.row_units(counts.MARGINS[counts.POSITIVES])
                if isinstance(tally, PairTally)
                else np.atleast_1d(tally.units.of_rows.effective_rows)
            )

    def _of_answers(self, tally: ClassTally) -> Iterator[Note]:
        cells, whole = tally.cells, tally.mass.item()
        supports, right = formulas.support(cells), cells[:, TP].sum()
        if isinstance(tally, PairTally) and counts.accuracy.name in self.estimates:
            commonest = int(supports.argmax())
            if right <= supports[commonest] * (1 + 1e-12):
                answer = shown(tally.classes[commonest])
                yield notes.no_better_than_commonest(right / whole, supports[commonest] / whole, answer)
        if invalid := tally.invalid():
            entries = np.unique(tally.placements.entries[tally.placements.labels >= len(tally.classes)])
            yield notes.invalid_answers(invalid, tally.masses[entries].sum(), whole, self.weighted)
        is_true, is_given = supports > 0, cells[:, TP] + cells[:, FP] > 0
        if classes := self._classes(~is_true & ~is_given):
            yield notes.never_seen(classes)
        if classes := self._classes(~is_true & is_given):
            yield notes.only_predicted(classes)
        if classes := self._classes(is_true & ~is_given):
            yield notes.never_predicted(classes)

    def of_queries(self, counted: QueryCounts) -> Iterator[Note]:
        queries = counted.queries.item(self.group)
        names_by_cause: dict[tuple[int, str], list[str]] = {}
        for metric in self.plan.selection.of_type(QueryMetric):
            if 0 < (skipped := counted.skipped[metric.name].item(self.group)) < queries:
                names_by_cause.setdefault((skipped, metric.skips), []).append(metric.name)
        empty = counted.empty.item(self.group)
        if any(skipped.item(self.group) < empty for skipped in counted.skipped.values()):
            yield search_notes.empty_queries(empty, queries)
        for (skipped, having), names in names_by_cause.items():
            yield notes.skipped_queries(names, skipped, queries, having)
        sizes = [round(self._units(name)) for name, estimate in self.estimates.items() if estimate.method]
        if sizes and min(sizes) < FEW_UNITS:
            yield notes.few_queries(min(sizes), self.clustered)
        yield from self._of_values()

    def _units(self, name: str) -> float:
        return self.found.metrics[name].units.item(self.group)

    def of_methods(self, interval: str | None) -> Iterator[Note]:
        """On the bootstrap and DeLong's interval."""
        gaps = {
            name: np.isnan(replicates[self.group]).mean()
            for name in self.estimates
            if (replicates := self.found.metrics[name].replicates) is not None and name not in self.undefined
        }
        if constant := [name for name in gaps if self.estimates[name].method != "bootstrap"]:
            yield notes.constant_replicates(constant)
        if frequent := [name for name, share in gaps.items() if share > 0.01]:
            yield notes.undefined_replicates(frequent, max(gaps.values()))
        if interval in ("delong", "bootstrap"):
            names = [
                name
                for name, estimate in self.estimates.items()
                if estimate.method in ("delong", "bootstrap")
            ]
            if any(self._units(name) < FEW_UNITS - 0.5 for name in names if name in self.plan.selection.main):
                yield notes.narrow_on_few(str(self.estimates[names[0]].method))
