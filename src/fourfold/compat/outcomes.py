"""True against predicted labels, read once and then counted in whichever way a function asks."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Values
from fourfold.compat.arguments import (
    BINARY,
    INDICATOR,
    MULTICLASS,
    Target,
    check_lengths,
    classify,
    fix_for,
    is_sparse,
    places,
    read_labels,
    read_weights,
)
from fourfold.errors import InputError, listed
from fourfold.inputs.column import Column
from fourfold.summaries.binary.tally import plain_tally


def _tables(tp: Array, fp: Array, fn: Array, whole: Array | float) -> Array:
    """Rows of TP, FP, FN and TN, with a column for each class or for each row of the input."""
    return np.array([tp, fp, fn, whole - tp - fp - fn])


class LabelPairs(NamedTuple):
    """One label a row. An entry is a true and a predicted class, with the mass of the rows it stands for."""

    classes: Array  # those of either column, rising
    truth: Array
    predicted: Array
    mass: Array  # int64 unless the weights are floats
    weighted: bool

    @property
    def kind(self) -> str:
        return BINARY if len(self.classes) <= 2 else MULTICLASS

    def mistakes(self) -> tuple[Array, Array | None]:
        """How many labels each entry gets wrong, and its weight."""
        return self.truth != self.predicted, self.mass

    def _totals(self, codes: Array, mass: Array, size: int) -> Array:
        return np.bincount(codes, mass, size).astype(self.mass.dtype)

    def by_class(self, labels: Array | None = None) -> Array:
        right = self.truth == self.predicted
        hits, misses = self.mass * right, self.mass * ~right
        # The spare last slot stays empty, and stands for each label that never occurs.
        size = len(self.classes) + 1
        chosen = slice(-1) if labels is None else places(*_comparable(labels, self.classes))
        parts = (self.truth, hits), (self.predicted, misses), (self.truth, misses)
        tp, fp, fn = (self._totals(codes, mass, size)[chosen] for codes, mass in parts)
        cells = _tables(tp, fp, fn, self.mass.sum())
        # scikit-learn's counts are also floats when no row is right, and its report then prints them so.
        return cells if right.any() and not self.weighted else cells.astype(float)

    def by_row(self, labels: Array | None) -> Array:
        raise InputError(
            "Samplewise metrics are not available for one label a row. Pass indicator matrices, "
            "or count by class, such as with average='macro'."
        )

    def among(self, labels: Array | None) -> LabelPairs:
        """The entries of which both classes are listed, numbered as the list is."""
        if labels is None:
            return self
        place = places(self.classes, labels)
        truth, predicted = place[self.truth], place[self.predicted]
        if (truth < 0).all():
            raise InputError(
                f"At least one label specified must be in y_true, but labels= has {listed(labels.tolist()) or 'none'}. "
                f"The classes are {listed(self.classes.tolist())}."
            )
        kept = (truth >= 0) & (predicted >= 0)
        return LabelPairs(labels, truth[kept], predicted[kept], self.mass[kept], self.weighted)

    def matrix(self) -> Array:
        size = len(self.classes)
        return self._totals(self.truth * size + self.predicted, self.mass, size * size).reshape(size, size)


def _comparable(labels: Array, classes: Array) -> tuple[Array, Array]:
    """Where one side is text and the other numbers, scikit-learn matches them as text."""
    if (labels.dtype == object) == (classes.dtype == object):
        return labels, classes
    return labels.astype(str), classes.astype(str)


class Indicators(NamedTuple):
    """Any number of labels a row, as two matrices that are both dense or both sparse."""

    classes: Array
    truth: Values
    predicted: Values
    weights: Array | None

    @property
    def kind(self) -> str:
        return INDICATOR

    def mistakes(self) -> tuple[Array, Array | None]:
        return (self.truth != self.predicted).sum(axis=1), self.weights

    def _cell_masks(self, labels: Array | None) -> tuple[Values, Values, Values]:
        """Where the true positives, false positives and false negatives are."""
        truth, predicted = self.truth != 0, self.predicted != 0
        if labels is not None:
            columns = places(labels, self.classes)
            if (columns < 0).any():
                raise InputError(
                    f"All labels must be in [0, {len(self.classes)}), as they number the columns of the "
                    f"indicator matrices. Leave out {listed(labels[columns < 0].tolist())}."
                )
            truth, predicted = truth[:, columns], predicted[:, columns]
        return truth * predicted, predicted > truth, truth > predicted

    def by_class(self, labels: Array | None = None) -> Array:
        marked = self._cell_masks(labels)
        if self.weights is None:
            tp, fp, fn = (marks.sum(axis=0) for marks in marked)
            return _tables(tp, fp, fn, self.truth.shape[0])
        # Whole weights give floats, as in scikit-learn, unless there is nothing to add up.
        weights = self.weights.astype(float) if any(marks.sum() for marks in marked) else self.weights
        tp, fp, fn = (
            weights @ marks if is_sparse(marks) else np.einsum("i,ij", weights, marks) for marks in marked
        )
        return _tables(tp, fp, fn, weights.sum())

    def by_row(self, labels: Array | None) -> Array:
        tp, fp, fn = (marks.sum(axis=1) for marks in self._cell_masks(labels))
        cells = _tables(tp, fp, fn, len(self.classes if labels is None else labels))
        return cells if self.weights is None else cells * self.weights


Outcomes = LabelPairs | Indicators


def read_outcomes(y_true: Values, y_pred: Values, sample_weight: Values) -> Outcomes:
    columns = read_labels(y_true, "y_true"), read_labels(y_pred, "y_pred")
    rows = columns[0].values.shape[0]
    check_lengths(rows, columns[1].values.shape[0])
    weights = read_weights(sample_weight, rows, flat=True)
    if weights is None and (usual := _zeros_and_ones(*columns)):
        return usual
    truth, predicted = map(classify, columns)
    kinds = {truth.kind, predicted.kind}
    if kinds <= {BINARY, MULTICLASS}:
        return _pairs(truth, predicted, weights)
    if kinds == {INDICATOR}:
        return _indicators(truth, predicted, weights)
    is_odd = truth.kind not in (BINARY, MULTICLASS, INDICATOR) or predicted.kind in (BINARY, MULTICLASS)
    name, odd = ("y_true", truth.kind) if is_odd else ("y_pred", predicted.kind)
    if len(kinds) == 1:
        raise InputError(f"{odd} is not supported for {name}. {fix_for(odd)}")
    raise InputError(
        f"Classification metrics can't handle a mix of {truth.kind} and {predicted.kind} targets. "
        f"See {name}. {fix_for(odd)}"
    )


def _zeros_and_ones(truth: Column, predicted: Column) -> LabelPairs | None:
    """The commonest case, checked and counted in one pass, if both labels occur."""
    tally = plain_tally(truth.values, predicted.values) if truth.levels is predicted.levels is None else None
    if tally is None or len(truth.values) in tally.cells.tolist():
        return None
    true, called = np.array([[1, 0, 1, 0], [1, 1, 0, 0]])[:, found := tally.cells > 0]
    return LabelPairs(np.array([0, 1], truth.values.dtype), true, called, tally.cells[found], False)


def _pairs(truth: Target, predicted: Target, weights: Array | None) -> LabelPairs:
    if (truth.classes.dtype == object) != (predicted.classes.dtype == object):
        raise InputError(
            f"Mix of label input types (string and number): y_true has {listed(truth.classes.tolist(), 3)}, "
            f"and y_pred has {listed(predicted.classes.tolist(), 3)}. Convert one to the other."
        )
    unseen = predicted.classes[places(predicted.classes, truth.classes) < 0]
    classes = np.sort(np.concatenate([truth.classes, unseen])) if len(unseen) else truth.classes
    rows, columns, mass = _entries(truth, predicted, weights)
    rows, columns = places(truth.classes, classes)[rows], places(predicted.classes, classes)[columns]
    return LabelPairs(classes, rows, columns, mass, weights is not None)


def _entries(truth: Target, predicted: Target, weights: Array | None) -> tuple[Array, Array, Array]:
    """The pairs that occur, each once; or the rows themselves, if they are fewer than the possible pairs."""
    width = len(predicted.classes)
    size = len(truth.classes) * width
    if size > truth.rows:
        return truth.values, predicted.values, np.ones(truth.rows, np.int64) if weights is None else weights
    codes = np.multiply(truth.values, width, dtype=np.uint8 if size < 256 else np.int64, casting="unsafe")
    np.add(codes, predicted.values, out=codes, casting="unsafe")
    mass, _ = kernels.totals(codes, size)
    found = np.flatnonzero(mass)
    if weights is not None:
        mass = kernels.totals(codes, size, weights.astype(float, copy=False))[0].astype(weights.dtype)
    return found // width, found % width, mass[found]


def _indicators(truth: Target, predicted: Target, weights: Array | None) -> Indicators:
    if len(truth.classes) != len(predicted.classes):
        raise InputError(
            f"The indicator matrices differ in width: y_true has {len(truth.classes)} columns and y_pred has "
            f"{len(predicted.classes)}. Give both a column for each label."
        )
    if is_sparse(truth.values) or is_sparse(predicted.values):
        from scipy.sparse import csr_array

        return Indicators(truth.classes, csr_array(truth.values), csr_array(predicted.values), weights)
    return Indicators(truth.classes, truth.values, predicted.values, weights)
