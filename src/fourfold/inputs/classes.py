"""Turns labels into numbers: an index among many classes, a flag for the positive of two, or a grade."""

from collections.abc import Sequence
from numbers import Number, Real
from typing import Any, NamedTuple, Self

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, UnnamedPositiveError, listed, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.labels import (
    are_other_codes,
    check_types,
    first_labels,
    imply_positive,
    in_order,
    label_sizes,
    one_label,
    padding_among,
    recoding_advice,
    refuse_other_codes,
    refuse_scores,
    rows_with,
    undeclared_error,
)
from fourfold.wording.notes import positive_example

MOST_CLASSES = 100_000
# The first rows usually show every class, which saves a pass over the rest.
FIRST_ROWS = 1 << 12


def check_class_count(count: int, name: str, is_truth: bool = True) -> None:
    if count > MOST_CLASSES:
        fix = "" if is_truth else f" To count free text as wrong answers, list the {option('classes')}."
        raise InputError(
            f"{name} has {count:,} distinct labels, and the limit is {MOST_CLASSES:,} classes. "
            f"Check that it holds labels, and not IDs or measurements.{fix}"
        )


def _highest(values: Array) -> int:
    """The largest of some integers or booleans, where a negative one counts as huge."""
    bits = values.view(f"u{values.itemsize}")
    highest = int(max(kernels.run_chunks(lambda part: bits[part].max(), len(bits), 1 << 20)))
    return 2**64 if values.dtype.kind == "i" and highest > np.iinfo(values.dtype).max else highest


def has_many_labels(columns: Sequence[Column]) -> bool:
    """Whether the columns together hold more than two labels."""
    if any(len(first_labels(c._replace(values=c.values[:FIRST_ROWS]), 3)) > 2 for c in columns):
        return True
    if all(c.levels is None and c.values.dtype.kind != "f" and _highest(c.values) <= 1 for c in columns):
        return False
    return len({label for column in columns for label in first_labels(column, 3)}) > 2


def third_label_hint(columns: Sequence[Column], labels: list[Label]) -> str:
    """Points at the rarest of three labels, which may be a slip in a binary problem."""
    true, predicted = (in_order(list(first_labels(column, 3))) for column in columns)
    if are_other_codes(true, predicted):
        return f" But first: {recoding_advice(true, predicted)}"
    stray = min(reversed(labels), key=lambda label: sum(int(rows_with(c, label).sum()) for c in columns))
    column = next(column for column in columns if rows_with(column, stray).any())
    where = column.has(rows_with(column, stray), "the label")
    return f" If this is a binary problem, correct the third label: {where}."


class Coded(NamedTuple):
    """A column as indexes into its labels."""

    codes: Array  # int32 or int64
    labels: Array
    used: Array  # the indexes that some row has

    @property
    def found(self) -> list[Label]:
        return self.labels[self.used].tolist()

    def recoded(self, places: Sequence[int]) -> Array:
        """Each row's place, given one for each label found."""
        if np.array_equal(self.used, places):
            return self.codes
        table = np.zeros(len(self.labels), np.int32)
        table[self.used] = places
        return table[self.codes]


def coded(column: Column) -> Coded:
    values = column.values
    if column.levels is not None:
        labels = np.fromiter(column.levels, object, len(column.levels))
    elif values.dtype.kind in "iu" and (highest := _highest(values)) < max(FIRST_ROWS, len(values)):
        labels = np.arange(highest + 1)
    else:
        codes, labels = group_numbers(values)
        if labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and not (labels % 1).any():
            labels = labels.astype(np.int64)
        return Coded(codes, labels, np.arange(len(labels)))
    codes = np.require(values, np.int64 if values.itemsize > 4 else np.int32, ["C", "A"])
    sizes, _ = kernels.totals(codes[: 16 * FIRST_ROWS], len(labels))
    if not sizes.all() and len(codes) > 16 * FIRST_ROWS:
        sizes, _ = kernels.totals(codes, len(labels))
    return Coded(codes, labels, np.flatnonzero(sizes))


def true_labels(truth: Column, declared: Sequence[Label] | None = None) -> Coded:
    check_types(truth)
    refuse_scores(truth, True, declared or ())
    labels = coded(truth)
    check_class_count(len(labels.used), truth.name)
    return labels


def true_codes(truth: Column, labels: Coded, classes: Sequence[Label]) -> Array:
    """Each row's index among the classes."""
    index = {label: place for place, label in enumerate(classes)}
    places = [index.get(label, -1) for label in labels.found]
    codes = labels.recoded(places)
    if min(places) < 0:
        raise undeclared_error(truth, int(codes.argmin()), classes)
    return codes


class ClassCodes(NamedTuple):
    classes: list[Label]
    invalid: list[Label]  # the answers outside declared classes
    truth: Array  # indexes into `classes`
    predicted: Array  # indexes into `classes + invalid`


def class_codes(truth: Column, predicted: Column, declared: list[Label] | None = None) -> ClassCodes:
    """Where no classes are declared, they are the labels of both columns, in order."""
    true = true_labels(truth, declared)
    check_types(truth, predicted, declared=declared is not None)
    refuse_scores(predicted, False, declared or ())
    answers = coded(predicted)
    if declared is None:
        check_class_count(len(answers.used), predicted.name, is_truth=False)
    found, given = true.found, answers.found
    refuse_other_codes(found, given, truth.rows, declared)
    classes = declared or in_order(list(dict.fromkeys([*found, *given])))
    check_class_count(len(classes), option("classes") if declared else f"{truth.name} with {predicted.name}")
    index = {label: place for place, label in enumerate(classes)}
    places = [index.setdefault(label, len(index)) for label in given]
    invalid = list(index)[len(classes) :]
    return ClassCodes(classes, invalid, true_codes(truth, true, classes), answers.recoded(places))


# Two classes, of which one is positive


class Sides(NamedTuple):
    positive: Any
    negative: Any  # None if no row has it
    # uint8, with 1 for positive: the truth, then each column of predictions
    flags: list[Array]
    # For each column of predictions, how often each answer outside the classes was given
    invalid: list[dict[Any, int]]


def zero_one_flags(column: Column) -> Array | None:
    """The column as bytes, if it is the usual case: integers or booleans, all 0 or 1."""
    if column.levels is not None or column.values.dtype.kind == "f":
        return None
    values = column.values
    return kernels.as_flags(values if values.flags.c_contiguous and values.flags.aligned else values.copy())


def zero_one_labels(truth: Array, has_zero: bool) -> tuple[Any, Any]:
    """The positive and the negative label. Ones alone do not show whether the negative is 0 or -1."""
    one, zero = (True, False) if truth.dtype.kind == "b" else (1, 0)
    return one, zero if has_zero else None


def mark_positives(
    truth: Column, predictions: Sequence[Column] = (), positive: Any = None, classes: list[Any] | None = None
) -> Sides:
    positive = one_label(positive)
    columns = [truth, *predictions]
    if classes is None and (positive is None or positive == 1):
        usual = [flags for column in columns if (flags := zero_one_flags(column)) is not None]
        if len(usual) == len(columns):
            # argmin stops at the first 0.
            has_zero = any(not flags[flags.view(bool).argmin()] for flags in usual)
            return Sides(*zero_one_labels(truth.values, has_zero), usual, [{} for _ in predictions])

    check_types(truth)
    for column in predictions:
        check_types(truth, column, declared=classes is not None)
    labels = _two_labels(columns) if classes is None else _declared_pair(truth, classes)
    positive = _choose_positive(truth, labels, positive)
    negative = next((label for label in labels if label != positive), None)
    marks = [rows_with(column, positive) for column in columns]
    invalid: list[dict[Any, int]] = [{} for _ in predictions]
    for number, column in enumerate(predictions if classes else ()):
        refuse_scores(column, False, labels)
        says_positive, says_negative = marks[number + 1], rows_with(column, negative)
        marks[number + 1] = binary_calls(marks[0], says_positive, says_negative)
        strays = label_sizes(column, ~(says_positive | says_negative))
        invalid[number] = dict(sorted(strays.items(), key=lambda pair: (-pair[1], str(pair[0]))))
    return Sides(positive, negative, [mark.view(np.uint8) for mark in marks], invalid)


def binary_calls(truth: Array, says_positive: Array, says_negative: Array) -> Array:
    """Which rows count as called positive. An answer that is neither class is wrong, whichever the truth is."""
    return np.where(truth, says_positive, ~says_negative)


def _two_labels(columns: list[Column]) -> list[Any]:
    labels: list[Any] = []
    for column in columns:
        is_truth = column is columns[0]
        found = first_labels(column, 3)
        if not is_truth or len(found) > 2:
            refuse_scores(column, is_truth, labels)
        strays = [label for label in found if label not in labels]
        if len(labels) + len(strays) > 2:
            raise _third_label(column, is_truth, labels, found)
        labels += strays
    return in_order(labels)


def _third_label(column: Column, is_truth: bool, labels: list[Any], found: dict[Any, int]) -> InputError:
    # Blame the rarest of the three, which is the likeliest to be the mistake.
    candidates = [label for label in found if label not in labels]
    stray = min(reversed(candidates), key=lambda label: column.number_of(rows_with(column, label)))
    padding = padding_among(in_order([*found])) if is_truth else None
    stray = stray if padding is None else padding
    others = in_order([*labels, *(label for label in candidates if label != stray)])[:2]
    if padding is not None:
        fix = f"If it marks rows to leave out, give {option('ignore', padding)}."
    elif is_truth:
        fix = (
            f"If the one score is the confidence in a predicted label, give {option('score_type', 'confidence')}. "
            "Otherwise many classes need predicted labels alone or a score for each, with no positive class. If the "
            f"label is a slip, correct it. If it marks rows to leave out, name it with {option('ignore')}."
        )
    elif are_other_codes(labels, found):
        fix = recoding_advice(in_order(labels), in_order(list(found)))
    elif len(labels) < 2 or (isinstance(stray, Number) and not {*labels} <= {*found}):
        fix = "Check that both columns write each class the same way."
    else:
        fix = f"To count it as a wrong answer, declare the two classes: {option('classes', others)}."
        fix += f" If it means no answer, and only answers are to be judged, give {option('abstain', stray)}."
        fix += f" If it is a class that the truth lacks, list all three as {option('classes')}."
    where = column.has(found[stray], "the label")
    return InputError(f"{where}, a third beside {listed(others)}, but a binary problem has two. {fix}")


def _declared_pair(truth: Column, classes: list[Any]) -> list[Any]:
    if len(classes) != 2:
        raise InputError(
            f"{option('classes')} lists {len(classes):,} labels, but one column of scores or a positive "
            f"class makes a binary problem, which has two. For more classes, give {option('y_pred')} alone, "
            "or a column of scores for each."
        )
    for label, row in first_labels(truth, 3).items():
        if label not in classes:
            raise undeclared_error(truth, row, classes)
    return classes


def _choose_positive(truth: Column, labels: list[Any], positive: Any) -> Any:
    has = f"{truth.name} has the label{'s' if len(labels) > 1 else ''} {listed(labels)}"
    if positive is None:
        if imply_positive(labels):
            return True if isinstance(labels[0], bool) else 1
        raise UnnamedPositiveError(f"{has}. Say which one is positive, {positive_example(labels)}.")
    if positive in labels:
        return labels[labels.index(positive)]
    # A batch may hold negatives alone, but a label of another type or case is a slip.
    is_other_type = isinstance(labels[0], Number) != isinstance(positive, Number)
    if labels[1:] or is_other_type or str(labels[0]).strip().casefold() == str(positive).strip().casefold():
        raise InputError(f"{option('positive', positive)} matches no label: {has}. Choose one of those.")
    return positive


# The truth of a search: two labels, or grades of relevance


class Relevance(NamedTuple):
    flags: Array  # uint8, with 1 for relevant
    grades: Array | None  # float64; None if there are just two labels
    returned: Array | None = None  # marks the rows that are in the lists, unless all are
    skips_empty: bool = False  # a query with no relevant row is left out, where it would score 0
    lacks_level: bool = False  # no grade is 0, and the lowest that is relevant was not given

    def take(self, rows: Array) -> Self:
        grades, returned = (None if each is None else each[rows] for each in (self.grades, self.returned))
        return self._replace(flags=self.flags[rows], grades=grades, returned=returned)


def read_relevance(truth: Column, positive: Label, classes: list[Label] | None = None) -> Relevance:
    """Among grades, `positive` is the lowest that is relevant. A row with no judgement is not relevant."""
    if truth.lacking is None:
        return _of_judged_rows(truth, positive, classes)
    judged = np.flatnonzero(~truth.lacking)
    found = _of_judged_rows(truth.take(judged), positive, classes)

    def of_all_rows(values: Array) -> Array:
        spread = np.zeros(len(truth.values), values.dtype)
        spread[judged] = values
        return spread

    grades = None if found.grades is None else of_all_rows(found.grades)
    return found._replace(flags=of_all_rows(found.flags), grades=grades)


def _of_judged_rows(truth: Column, positive: Label, classes: list[Label] | None) -> Relevance:
    if classes is None and truth.levels is None:
        if positive is None and (flags := zero_one_flags(truth)) is not None:
            return Relevance(flags, None)
        labels = set(first_labels(truth, 3))
        # Of two labels, such as 1 and 2, positive= picks one. But joined judgements may list the relevant rows
        # alone, and then their grades have no 0.
        picks_one = one_label(positive) in labels and (truth.lacking is None or 0 in labels)
        if len(labels) > 2 or (not picks_one and truth.values.min() >= 0 and truth.values.max() > 1):
            return _graded(truth, one_label(positive))
    return Relevance(mark_positives(truth, (), positive, classes).flags[0], None)


def _graded(truth: Column, level: Label) -> Relevance:
    grades = truth.values.astype(np.float64)
    if (fractional := (grades != np.floor(grades)) | np.isinf(grades)).any():
        whole = "Grades of relevance are whole numbers"
        scale = "multiply them all by one factor, which changes no metric"
        # Grades recur, or come in steps such as half a star.
        if 2 * len(np.unique(grades)) > len(grades) and not np.array_equal(4 * grades, np.floor(4 * grades)):
            raise InputError(
                f"{truth.has(fractional)}, so it seems to hold scores, which go in {option('y_score')}. "
                f"{whole}: if these are fractional grades, {scale}."
            )
        raise InputError(f"{truth.has(fractional, 'the fractional grade')}. {whole}: {scale}.")
    if grades.min() < 0:
        row = int((grades < 0).argmax())
        raise InputError(
            f"{truth.has(row, 'the grade')}. Grades of relevance are whole numbers from 0 up. Write 0 for a row "
            f"that is not relevant or, if it is padding, give {option('ignore', truth.value(row))}."
        )
    if level is not None and not (isinstance(level, Real) and 0 < float(level) <= grades.max()):
        raise InputError(
            f"{truth.name} holds grades, so {option('positive')} is the lowest grade that is relevant. It "
            f"must be from 1 to {grades.max():g}, not {shown(level)}."
        )
    flags = (grades >= (level or 1)).view(np.uint8)
    return Relevance(flags, grades, lacks_level=level is None and bool(flags.all()))
