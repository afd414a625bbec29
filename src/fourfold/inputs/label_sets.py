"""Reads rows that may have several labels: indicator matrices, dense or sparse, and lists of labels."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, UnmatchedScoresError, listed, option, shown
from fourfold.inputs.classes import ClassCodes, check_class_count, class_codes, true_labels
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_cells, as_tuples, is_absent, is_list, list_cells
from fourfold.inputs.labels import in_order, is_listed
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.scores import column_classes, column_names, in_class_order, named_classes, stems

_CONTAINERS = (list, tuple, set, frozenset, np.ndarray)


class _SparseRows(Sequence[Label]):
    """A SciPy matrix as the levels of a column, so that its rows can be lined up and dropped like others."""

    def __init__(self, matrix: Values) -> None:
        self.matrix = matrix.tocsr(copy=True)
        self.matrix.sum_duplicates()
        self.matrix.eliminate_zeros()

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, row: int) -> Label:  # type: ignore[override]  # rows are never sliced
        return tuple(self.matrix[[row]].indices.tolist())


def as_labels(values: Values, name: str) -> Column:
    """One label for each row, or several."""
    if hasattr(type(values), "tocsr") and values.ndim == 2:
        return Column(name, np.arange(values.shape[0]), _SparseRows(values))
    try:
        return as_cells(values, name)
    except InputError:
        cells = list_cells(values, name)
        if not cells or not all(is_list(cell) or is_absent(cell) for cell in cells):
            raise
    return as_cells(as_tuples(cells), name)


class _Items(NamedTuple):
    """All the labels of all rows, one after another."""

    rows: Array
    labels: Column
    matrix: Column | None = None  # for an indicator matrix, its shape and names; `labels` are then positions


def _items(rows: Array, labels: Column, source: Column, width: int | None = None) -> _Items:
    labels = labels._replace(name=source.name, place=lambda item: source.place(int(rows[item])))
    if (gaps := labels.missing()) is not None:
        raise InputError(
            f"{source.name} has a missing value among the labels at {labels.place(int(gaps.argmax()))}. Remove it."
        )
    return _Items(rows, labels, None if width is None else source._replace(values=np.empty((0, width))))


def _indicators(column: Column, rows: Array, places: Array, entries: Array, width: int) -> _Items:
    if (entries != 1).any():
        bad = int((entries != 1).argmax())
        raise InputError(
            f"{column.name} has {shown(entries[bad].item())} at {column.place(int(rows[bad]))}, but a matrix of "
            f"labels holds only 0 and 1. For masks or sequences, give {option('flatten', True)}. Scores go in "
            f"{option('y_score')}, after the true labels; to list each row's labels, use sets."
        )
    return _items(rows, Column("", places), column, width)


def _read(column: Column, beside_lists: bool) -> _Items:
    values, levels = column.values, column.levels
    if isinstance(levels, _SparseRows):
        found = levels.matrix[values].tocoo()
        return _indicators(column, found.row.astype(np.int64), found.col, found.data, found.shape[1])
    if levels is not None and values.ndim == 1 and is_listed(column):
        cells = [tuple(cell) if isinstance(cell, _CONTAINERS) else (cell,) for cell in levels]
        if len({len(cell) for cell in cells}) > 1 or len(cells[0]) < 2 or set(chain(*cells)) - {0, 1}:
            return _listed_items(column, cells)
        values, levels = np.array(cells, bool)[values], None
    if values.ndim == 1:
        return _items(np.arange(len(values)), column, column)
    # Lists that happen to be equally long arrive as a matrix.
    whole = values.dtype.kind != "f"
    if levels is not None or not values.size or (beside_lists and whole and (values >> 1).any()):
        rows = np.repeat(np.arange(len(values)), values.shape[1])
        return _items(rows, Column("", values.reshape(-1), levels), column)
    rows, places = np.divmod(np.flatnonzero(values != 0), values.shape[1])
    return _indicators(column, rows, places, values[rows, places], values.shape[1])


def _listed_items(column: Column, cells: list[tuple[Label, ...]]) -> _Items:
    sizes = np.array([len(cell) for cell in cells])
    flat = as_cells(np.fromiter(chain.from_iterable(cells), object, int(sizes.sum())), column.name)
    rows, picks = expanded_runs(np.cumsum(sizes) - sizes, sizes, column.values)
    return _items(rows, flat.take(picks), column)


def expanded_runs(starts: Array, sizes: Array, chosen: Array) -> tuple[Array, Array]:
    """For the items of some runs in a flat array: each one's index among `chosen`, and its place."""
    lengths = sizes[chosen]
    owners = np.repeat(np.arange(len(chosen)), lengths)
    return owners, np.arange(len(owners)) + (starts[chosen] - (np.cumsum(lengths) - lengths))[owners]


class LabelSets(NamedTuple):
    classes: list[Label]
    invalid: list[Label]  # the answers outside declared classes
    declared: bool  # by the user, or by the columns of a matrix
    # Each label's row, and its index into `classes + invalid`. A label may be listed twice in a row.
    truth: tuple[Array, Array]
    predicted: tuple[Array, Array] | None
    scores: Array | None  # a column for each class
    unjudged: Array | None  # likewise; it marks the ignored cells


def label_sets(
    truth: Column, predicted: Column | None, scores: Column | None, declared: list[Label] | None
) -> LabelSets:
    if scores is not None and scores.values.ndim == 1:
        raise InputError(
            f"{truth.name} has several labels for each row, so {scores.name} needs a column for each label."
        )
    lists = any(c and is_listed(c) and not isinstance(c.levels, _SparseRows) for c in (truth, predicted))
    true = _read(truth, lists)
    answers = None if predicted is None else _read(predicted, lists)
    matrices = [m for m in (true.matrix, answers and answers.matrix, scores) if m is not None]
    classes = declared or _implied_classes(true, matrices)

    def bound(matrix: Column) -> list[Label]:
        assert classes is not None
        if declared is None and true.matrix is not None:
            return _matching_truth(matrix, true.matrix, classes)
        return column_classes(matrix, (), classes)

    def named(items: _Items) -> Column:
        return items.labels if items.matrix is None else items.labels._replace(levels=bound(items.matrix))

    found, invalid, true_places, places = _coded(named(true), answers and named(answers), classes)
    values = None if scores is None else in_class_order(as_numbers(scores), bound(scores), found)
    if (unjudged := truth.unjudged) is not None:
        unjudged = in_class_order(unjudged, bound(true.matrix or truth), found)
    given = None if answers is None else (answers.rows, places)
    return LabelSets(found, invalid, classes is not None, (true.rows, true_places), given, values, unjudged)


def _implied_classes(true: _Items, matrices: list[Column]) -> list[Label] | None:
    if not matrices:
        return None
    if true.matrix is None:
        labels = true_labels(true.labels).found if len(true.rows) else []
        return in_order(column_classes(matrices[0], labels, None))
    width = true.matrix.values.shape[1]
    check_class_count(width, true.matrix.name)
    positions: list[Label] = list(range(width))
    names = next((n for m in matrices if (n := column_names(m)) and len(n) == width), positions)
    if len(set(names)) < width:
        raise InputError(f"The columns {listed(names)} include one name twice. Give each label one column.")
    return names


def _matching_truth(matrix: Column, truth: Column, classes: list[Label]) -> list[Label]:
    """Two tables match by what their names have in common: "is_cat" with "p_cat"."""
    headers = column_names(matrix)
    if headers is None or headers == classes or len(headers) != len(classes):
        return column_classes(matrix._replace(headers=None), (), classes)
    for texts in stems(classes):
        if len(set(texts)) == len(texts) and (names := named_classes(headers, texts)):
            by_stem: dict[Label, Label] = dict(zip(texts, classes, strict=True))
            return [by_stem[name] for name in names]
    raise UnmatchedScoresError(
        f"The names of {matrix.name}, {listed(headers)}, do not match those of {truth.name}, {listed(classes)}. "
        f"Rename them, or match the columns in order by listing {option('classes')}."
    )


def _coded(true: Column, answers: Column | None, classes: list[Label] | None) -> ClassCodes:
    """As `class_codes`, where either side may have no label at all."""
    filled = [side if side and len(side.values) else None for side in (true, answers)]
    stand_in = Column(option("classes"), np.zeros(1, int), classes[:1]) if classes else filled[0] or filled[1]
    if stand_in is None:
        raise InputError(
            f"No row has any label, so the labels are unknown. List them as {option('classes')}."
        )
    found = class_codes(filled[0] or stand_in, filled[1] or stand_in, classes)
    return found._replace(
        truth=found.truth[: len(true.values)], predicted=found.predicted[: None if filled[1] else 0]
    )
