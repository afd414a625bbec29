"""The confusion matrix of many classes, as a list of the cells that hold any rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, option
from fourfold.inputs.groups import ONE_GROUP, Groups, group_numbers, one_of_each
from fourfold.inputs.labels import in_order
from fourfold.inputs.sampling import Sampling, Strata, pooled
from fourfold.metrics import classes as formulas
from fourfold.metrics.classes import MatrixCells, WholeMetric
from fourfold.metrics.counts import FN, FP, TP
from fourfold.metrics.means import Linearized
from fourfold.metrics.metric import Metric
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.classes.naming import Naming, check_truth, merged_naming
from fourfold.summaries.classes.tally import ClassTally, Placements
from fourfold.summaries.merging import check_total, merged_units

# Up to this many cells, counting into a square table is quicker than sorting.
DENSE_CELLS = 1 << 20


@dataclass(eq=False)
class PairTally(ClassTally):
    """An entry for each distinct true and predicted label; with clusters, for each in each cluster."""

    averages = formulas.AVERAGES
    whole_metrics = formulas.WHOLE_METRICS

    true: Array
    predicted: Array
    norms: Array | None = None  # the root of each entry's sum of squared weights; None if unweighted
    clusters: Array | None = None
    cluster_names: Array | None = None
    strata: Strata | None = None

    @property
    def nonzero_norms(self) -> Array | None:
        """The square of a tiny weight may have been rounded to nothing."""
        return None if self.norms is None else np.where(self.norms, self.norms, self.masses)

    @cached_property
    def sampling(self) -> Sampling:
        rows = Sampling(len(self.masses), None, self.masses * 1.0)
        rows = rows if self.norms is None else Sampling.of_totals(self.masses, self.norms)
        return Sampling(*rows[:3], self.clusters, self.cluster_names, self.strata)

    @cached_property
    def placements(self) -> Placements:
        right = self.true == self.predicted
        wrong = np.flatnonzero(~right)
        return Placements(
            np.concatenate([np.arange(len(right)), wrong]),
            np.concatenate([self.true, self.predicted[wrong]]),
            np.concatenate([np.where(right, TP, FN), np.full(len(wrong), FP)]),
        )

    def reweighted(self, masses: Array) -> Self:
        return replace(self, masses=masses)

    def _of_entries(self, metric: Metric) -> Linearized:
        assert isinstance(metric, WholeMetric)
        size, positions = len(self.classes), None
        if metric.ordinal and (reason := self.naming.why_unordered()):
            raise InputError(f"{metric.name} cannot be measured: {reason}.")
        if metric.ordinal and not self.naming.ordered:
            positions = self.naming.positions()
        predicted = np.minimum(self.predicted, size)
        return metric.of_matrix(MatrixCells(self.true, predicted, self.masses, size, positions, self.groups))

    def pooled(self) -> PairTally:
        """With each cell listed once, whatever the clusters."""
        return (
            self
            if self.clusters is None
            else _grouped(replace(self, clusters=None, cluster_names=None, strata=None))
        )

    def matrix(self, shown: list[Label]) -> Array:
        """Truth by rows and predictions by columns, with the invalid answers in one last column.

        `shown` has every class that occurs, and perhaps more.
        """
        index = {label: place for place, label in enumerate(shown)}
        places = np.array([index.get(label, len(shown)) for label in self.classes + self.naming.invalid])
        matrix = np.zeros((len(shown), len(shown) + 1), self.masses.dtype)
        np.add.at(matrix, (places[self.true], places[self.predicted]), self.masses)
        return matrix

    def most_confused(self, limit: int) -> list[tuple[Label, Label, float]]:
        cells = self.pooled()
        wrong = np.flatnonzero(~cells.correct & (cells.predicted < len(self.classes)) & (cells.masses > 0))
        top = wrong[np.argsort(-cells.masses[wrong], kind="stable")[:limit]].tolist()
        return [
            (self.classes[cells.true[n]], self.classes[cells.predicted[n]], cells.masses.item(n)) for n in top
        ]


def group_pairs(
    naming: Naming, true: Array, predicted: Array, clusters: Array | None
) -> tuple[Array, Array, Array, Array | None]:
    """Each row's entry, and each entry's true label, predicted label and cluster."""
    width = naming.width
    entries, pairs = group_numbers(true.astype(np.int64, copy=False) * width + predicted)
    if clusters is not None:
        entries, keys = group_numbers(clusters * len(pairs) + entries)
        clusters, pairs = keys // len(pairs), pairs[keys % len(pairs)]
    return entries, pairs // width, pairs % width, clusters


def tally_entries(
    naming: Naming, true: Array, predicted: Array, sampling: Sampling, groups: Groups = ONE_GROUP
) -> tuple[PairTally, Array]:
    """The tally, and each row's entry in it."""
    owners = sampling.clusters
    if owners is None and groups is not ONE_GROUP:
        owners = groups.flat(np.zeros(1, np.int64), 1)
    entries, true, predicted, owners = group_pairs(naming, true, predicted, owners)
    masses, norms = sampling.totals(entries, len(true))
    if norms is not None:
        # Each entry has a row, though a weight that is tiny beside the largest may be rounded to nothing.
        masses = np.maximum(masses, np.finfo(float).smallest_subnormal)
    clusters = None if sampling.clusters is None else owners
    groups = groups if groups is ONE_GROUP else groups.of_parts(one_of_each(entries))
    tally = PairTally(
        naming, sampling.rows, masses, true, predicted, norms, clusters, *sampling[4:], groups=groups
    )
    return tally, entries


def tally_pairs(naming: Naming, true: Array, predicted: Array, sampling: Sampling) -> PairTally:
    """From each row's index among the classes, and among the classes and invalid answers."""
    width, size = naming.width, len(naming.classes) * naming.width
    if sampling.clusters is not None or size > min(DENSE_CELLS, 16 * sampling.rows):
        return tally_entries(naming, true, predicted, sampling)[0]
    if sampling.weights is None and sampling.counts is None:
        # A piece at a time, the codes of the pairs stay in cache.
        pieces = kernels.run_chunks(
            lambda part: kernels.totals(true[part] * width + predicted[part], size)[0],
            sampling.rows,
            max(1 << 16, 16 * size),
        )
        masses, norms = np.sum(pieces, axis=0), None
    else:
        masses, norms = sampling.totals(true * width + predicted, size)
    used = np.flatnonzero(masses)
    norms = None if norms is None else norms[used]
    return PairTally(naming, sampling.rows, masses[used], used // width, used % width, norms)


def _grouped(tally: PairTally) -> PairTally:
    """With the entries that are alike added up."""
    entries, true, predicted, clusters = group_pairs(
        tally.naming, tally.true, tally.predicted, tally.clusters
    )
    masses, norms = pooled(entries, len(true), tally.masses, tally.norms)
    return replace(tally, masses=masses, true=true, predicted=predicted, norms=norms, clusters=clusters)


def merge_pairs(parts: Sequence[PairTally]) -> PairTally:
    """One tally from many. Classes match by label, so a part may lack some."""
    naming, places = merged_naming([part.naming for part in parts])
    true = np.concatenate([new[part.true] for new, part in zip(places, parts, strict=True)])
    predicted = np.concatenate([new[part.predicted] for new, part in zip(places, parts, strict=True)])
    check_truth(naming, true)
    check_total([part.masses for part in parts])
    masses = np.concatenate([part.masses for part in parts])
    joined = PairTally(naming, sum(part.rows for part in parts), masses, true, predicted)
    if any(part.norms is not None for part in parts):
        joined.norms = np.concatenate([np.sqrt(p.masses) if p.norms is None else p.norms for p in parts])
    if any(part.clusters is not None for part in parts):
        moved, joined.cluster_names, joined.strata = merged_units(parts)
        joined.clusters = np.concatenate([new[part.clusters] for new, part in zip(moved, parts, strict=True)])
    return _grouped(joined)


def pairs_of_binary(tally: Tally) -> PairTally:
    """A part whose rows happened to hold two classes only."""
    by_cluster = tally.cells[None] if tally.cluster_cells is None else tally.cluster_cells
    clusters, cells = np.nonzero(by_cluster)
    # As indexes into the positive and the negative label
    true, predicted = cells % 2, cells // 2
    labels = [tally.labels[side] for side in np.union1d(true, predicted)]
    # Other labels were given a positive class, and may hide invalid answers among the wrong ones.
    if None in labels or not labels or tally.labels not in ((1, 0), (1, -1), (1, None)):
        raise InputError(
            "One summary is of a positive class against the rest, and another treats all classes alike. "
            f"Build both from rows, with the same {option('positive')} or with none."
        )
    # Among many classes, 1.0 goes by the name 1.
    labels = [int(label) if isinstance(label, float) else label for label in labels]
    classes, masses = in_order(labels), by_cluster[clusters, cells]
    places = np.array([classes.index(label) if label in classes else 0 for label in tally.labels])
    pairs = PairTally(Naming(classes, []), tally.rows, masses, places[true], places[predicted])
    if tally.cluster_names is not None:
        pairs.clusters, pairs.cluster_names, pairs.strata = clusters, tally.cluster_names, tally.strata
        if masses.dtype.kind == "f":
            # Only each cell's sum of squared weights matters, so it is shared out in proportion.
            own = tally.gram.diagonal()
            parts = np.ones(4) if tally.squares is None else tally.squares / np.where(own > 0, own, 1)
            pairs.norms = masses * np.sqrt(np.minimum(parts, 1))[cells]
    elif masses.dtype.kind == "f":
        pairs.norms = np.sqrt(np.diag(tally.gram))[cells] * masses.sum()
    return pairs
