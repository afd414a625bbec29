"""Makes a row of each element of masks, tag sequences and tensors of scores."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, option
from fourfold.inputs.column import Column, Place, position
from fourfold.inputs.containers import (
    as_column,
    as_table,
    from_array,
    from_sequence,
    is_list,
    list_cells,
    plain,
    to_numpy,
    unreadable_as_input_error,
)
from fourfold.inputs.meaning import Meaning
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.scores import column_names, top_places


def shape_of(values: Values) -> tuple[int, ...]:
    """Of nested lists, going by the first entry at each depth. A tuple in a list is one label."""
    if isinstance(values, Column):
        return values.values.shape
    if isinstance(values, list):
        return (len(values), *shape_of(values[0])) if values else (0,)
    shape = getattr(values, "shape", ())
    return tuple(shape) if isinstance(shape, tuple) or type(shape).__name__ == "TensorShape" else ()


def has_elements(y_true: Values, answers: Sequence[Values], meaning: Meaning) -> bool:
    """Whether that was asked for, or the shapes allow nothing else."""
    if meaning.flatten or meaning.class_axis is not None:
        return True
    shape = y_true.shape if type(y_true) is np.ndarray else shape_of(y_true)
    return len(shape) > 2 or (len(shape) == 2 and any(_adds_an_axis(shape, each) for each in answers))


def _adds_an_axis(shape: tuple[int, ...], answers: Values) -> bool:
    found = shape_of(answers)
    # scikit-learn's multi-output predict_proba lists an (n, 2) array for each label.
    by_label = isinstance(answers, list) and found == (shape[1], shape[0], 2) and shape[0] != shape[1]
    return len(found) > 2 and not by_label


def _parts(values: Values, name: str) -> Array | list[object]:
    """One array, or the items along the first axis, which may differ in shape."""
    if isinstance(values, Column):
        if values.levels is None and values.absent is None:
            return values.values
        entries = values.entries().astype(object)
        entries[values.absences] = None
        return entries.tolist()
    with unreadable_as_input_error(values, name):
        if isinstance(values, list | tuple):
            return [plain(item, name) for item in values]
        if (cells := list_cells(values, name)) is not None:
            return cells
        array = values if isinstance(values, np.ma.MaskedArray) else to_numpy(values, name)
    if not array.ndim:
        raise InputError(f"{name} needs to be a list or an array, with an entry for each sequence or image.")
    return array


def _item(item: object, name: str) -> Array:
    if isinstance(item, np.ndarray):
        return item
    if isinstance(item, set | frozenset):
        raise InputError(f"{name} holds sets, whose elements have no order to match them by. Use lists.")
    # As objects, numbers beside text stay numbers.
    return np.array(item, object)


def _joined(items: Sequence[Array], name: str) -> Column:
    """Items with the same axes but the first."""
    filled = [item for item in items if item.size]
    if len({item.shape[1:] for item in filled}) > 1:
        raise InputError(f"The items of {name} differ in their number of classes. Give each the same.")
    if any(item.dtype.kind == "O" for item in filled) or len({item.dtype for item in filled}) != 1:
        return from_sequence(list(chain.from_iterable(item.tolist() for item in filled)), name)
    return from_array(np.concatenate(filled).view(filled[0].dtype), name)


def _are_lists_of_text(values: Values) -> bool:
    """The usual form of tags, which is read several times as fast as elements of any shape."""
    are_lists = type(values) is list and {*map(type, values)} == {list}
    return are_lists and isinstance(next(chain.from_iterable(values), None), str)


def _essential(shape: tuple[int, ...]) -> tuple[int, ...]:
    """An axis of length 1, such as a mask's one channel, does not change the order of the elements."""
    return tuple(length for length in shape if length != 1)


def class_axis_of(found: tuple[int, ...], shape: tuple[int, ...], given: int | None, name: str) -> int | None:
    """The axis that scores of the shape `found` have beyond labels of `shape`, or None if they have none."""
    axes = [at for at in range(len(found)) if _essential(found[:at] + found[at + 1 :]) == _essential(shape)]
    if given is not None:
        if not -len(found) <= given < len(found) or given % len(found) not in axes:
            raise InputError(
                f"{name} has the shape {found}, which without {option('class_axis', given)} is not the true "
                f"labels' shape, {shape}. Name the axis that runs over the classes."
            )
        return given % len(found)
    if _essential(found) == _essential(shape):
        return None
    # The first axis runs over the batch, unless nothing else fits.
    axes = [at for at in axes if at] or axes
    if not axes:
        raise InputError(
            f"{name} has the shape {found}, and the true labels {shape}. Give it their shape or, for a score "
            "for each class, one axis more."
        )
    if len(axes) > 1:
        choices = " or ".join(option("class_axis", at) for at in axes)
        raise InputError(
            f"In {name}, of the shape {found}, several axes could be the classes. Say which: {choices}."
        )
    return axes[0]


def classes_last(scores: Array, axis: int | None) -> Array:
    """With a row for each element."""
    if axis is None or scores.shape[axis] == 1:
        return scores.reshape(-1)
    return np.moveaxis(scores, axis, -1).reshape(-1, scores.shape[axis])


def _placed(column: Column, shapes: Sequence[tuple[int, ...]], given: Values) -> Column:
    """Messages name the item that an element belongs to."""

    def of_item(element: int) -> Place:
        item = int(np.searchsorted(np.cumsum([*map(math.prod, shapes)]), element, "right"))
        return given.place(item) if isinstance(given, Column) else position(item)

    return column._replace(place=of_item)


class Elements(NamedTuple):
    """The true label of every element, and the items (sequences or images) that they belong to."""

    truth: Column
    shape: tuple[int, ...] | None  # None if the items differ in shape
    item_shapes: Sequence[tuple[int, ...]]

    @classmethod
    def of(cls, given: Values, name: str) -> Self:
        name, shape = given.name if isinstance(given, Column) else name, None
        shapes: Sequence[tuple[int, ...]]
        if _are_lists_of_text(given):
            column, shapes = from_sequence([*chain.from_iterable(given)], name), [*zip(map(len, given))]
        elif isinstance(parts := _parts(given, name), np.ndarray):
            column, shapes = from_array(parts.reshape(-1), name), [parts.shape[1:]] * len(parts)
            shape = parts.shape
        else:
            items = [_item(item, name) for item in parts]
            column, shapes = _joined([item.reshape(-1) for item in items], name), [i.shape for i in items]
        if shape is None and len(set(shapes)) == 1:
            shape = (len(shapes), *shapes[0])
        return cls(_placed(column, shapes, given), shape, shapes)

    @property
    def numbers(self) -> Array:
        """Of the items."""
        return np.arange(len(self.item_shapes))

    @property
    def items(self) -> Array:
        """Each element's."""
        return np.repeat(self.numbers, [*map(math.prod, self.item_shapes)])

    @property
    def are_nested(self) -> bool:
        return any(math.prod(shape) > 1 for shape in self.item_shapes)

    def tensor(self, values: Values, name: str, class_axis: int | None) -> tuple[Array, int | None] | None:
        """Answers that are one array as they are, with their class axis."""
        if self.shape is None or isinstance(values, list | tuple | Column):
            return None
        if not isinstance(parts := _parts(values, name), np.ndarray):
            return None
        return parts, class_axis_of(parts.shape, self.shape, class_axis, name)

    def answers(self, values: Values, name: str, class_axis: int | None = None) -> Column:
        """An entry for each element or, where there is a class axis, a row of a matrix."""
        if len(shape_of(values)) == 2 and self.shape == shape_of(values)[:1] and class_axis in (None, 1, -1):
            return as_table(values, name)
        if _are_lists_of_text(values) and (own := Elements.of(values, name)).item_shapes == self.item_shapes:
            return own.truth
        if (tensor := self.tensor(values, name, class_axis)) is not None:
            return _placed(from_array(classes_last(*tensor), name), self.item_shapes, values)
        name = values.name if isinstance(values, Column) else name
        items = [_item(item, name) for item in _parts(values, name)]
        if len(items) != len(self.item_shapes):
            raise InputError(
                f"The lengths differ: {self.truth.name} has {counted(len(self.item_shapes), 'item')} and {name} "
                f"has {len(items):,}. Pass one of each for every sequence or image."
            )
        place = values.place if isinstance(values, Column) else position
        axis = self._item_axis(items, name, class_axis)
        rows = []
        for number, (item, shape) in enumerate(zip(items, self.item_shapes, strict=True)):
            if not item.size and not math.prod(shape):
                continue
            own = item.shape if axis is None else item.shape[:axis] + item.shape[axis + 1 :]
            if _essential(own) != _essential(shape):
                raise InputError(
                    f"At {place(number)}, {name} has the shape {item.shape} and {self.truth.name} has {shape}. "
                    "Give each element one answer."
                )
            rows.append(classes_last(item, axis))
        return _placed(_joined(rows, name), self.item_shapes, values)

    def top_labels(
        self,
        scores: Values,
        name: str,
        class_axis: int | None,
        classes: list[Label] | None,
        lowest: bool = False,
    ) -> tuple[Column, list[Label]] | None:
        """Each element's class of highest or `lowest` score, and the classes. None if there is no class axis."""
        tensor = self.tensor(scores, name, class_axis)
        if tensor is None or isinstance(tensor[0], np.ma.MaskedArray) or tensor[0].dtype.kind not in "biuf":
            if (column := self.answers(scores, name, class_axis)).values.ndim == 1:
                return None
            if column_names(column) is not None:
                raise InputError(
                    f"{name} has named columns, which cannot be cut down to labels here. Pass an array."
                )
            values, gaps = as_numbers(column), column.missing()
            tensor = (values if gaps is None else np.where(gaps[:, None], np.nan, values)), 1
        values, axis = tensor
        if axis is None or (size := values.shape[axis]) == 1:
            return None
        if classes is not None and len(classes) != size:
            raise InputError(
                f"{name} has scores for {counted(size, 'class', 'classes')}, but {option('classes')} lists "
                f"{len(classes):,}. List one for each, in order."
            )
        labels: list[Label] = classes or list(range(size))
        values, absent = values * -1.0 if lowest else values, None
        if (places := top_places(values, axis, labels)) is None:
            absent = np.isnan(values).any(axis=axis).reshape(-1)
            places = top_places(np.where(np.isnan(values), 0, values), axis, labels)
        assert places is not None
        levels = None if labels == list(range(size)) else labels
        return Column(name, places, levels, absent, self.truth.place), labels

    def _item_axis(self, items: Sequence[Array], name: str, class_axis: int | None) -> int | None:
        """The class axis within each item, from the first that leaves no doubt."""
        pairs = [(item.shape, own) for item, own in zip(items, self.item_shapes, strict=True) if item.size]
        if not pairs or (class_axis is None and len(pairs[0][0]) <= len(pairs[0][1])):
            return None
        found, shape = next((pair for pair in pairs if len({*pair[0]}) == len(pair[0])), pairs[0])
        axis = class_axis_of((len(items), *found), (len(items), *shape), class_axis, name)
        return axis and axis - 1

    def beside(self, values: Values, name: str) -> Column:
        """Weights, clusters and the like: one for each element, or one for each item."""
        cells = None if isinstance(values, Column | np.ndarray) else list_cells(values, name)
        is_nested = isinstance(values, Column) and any(map(is_list, values.levels or ()))
        if self.are_nested and (cells is not None or is_nested or len(_essential(shape_of(values))) > 1):
            return as_column(self.answers(values, name), name)
        column = as_column(values, name)
        return column.take(self.items) if len(column.values) == len(self.item_shapes) else column


FEW_CELLS = 1 << 12


def distinct_pairs(truth: Column, top: Column, classes: int) -> tuple[Column, Column]:
    """Each pair once, with its `repeats`, if the labels are integers that lie close together. Otherwise as given."""
    true, has_gaps = truth.values, truth.absent is not None or top.absent is not None
    if has_gaps or truth.levels is not None or true.dtype.kind not in "iu" or not len(true):
        return truth, top
    lowest = true.min()
    cells = (int(true.max()) - int(lowest) + 1) * classes
    if cells > max(len(true), FEW_CELLS) or not np.can_cast(true.dtype, np.int64):
        return truth, top

    def count(part: slice) -> Array:
        codes = np.subtract(true[part], lowest, dtype=np.int64)
        codes *= classes
        codes += top.values[part]
        return kernels.totals(codes, cells)[0]

    totals = np.sum(kernels.run_chunks(count, len(true), max(1 << 16, 4 * cells)), axis=0)
    labels, answers = np.divmod(used := np.flatnonzero(totals), classes)
    labels += lowest

    def first_place(pair: int) -> Place:
        return truth.place(int((true == labels[pair]).argmax()))

    true_pairs = Column(truth.name, labels, place=first_place, repeats=totals[used])
    return true_pairs, Column(top.name, answers, top.levels, place=first_place)
