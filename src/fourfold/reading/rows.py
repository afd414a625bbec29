"""Lines columns up into complete rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, listed, on_command_line, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_cells, as_column, from_codes
from fourfold.inputs.groups import group_rows
from fourfold.inputs.labels import entries_among, is_multilabel, refuse_near_misses
from fourfold.inputs.meaning import Meaning
from fourfold.inputs.numbers import as_numbers, total_error, total_limit
from fourfold.inputs.sampling import Sampling

# The kernels count the rows of one score range in 32 bits.
MOST_ROWS = 2**32 - 1


class GatheredRows(NamedTuple):
    columns: list[Column]  # those that were required, then those that may have gaps
    sampling: Sampling
    dropped: int  # rows left out because a value was missing


class GatherOptions(TypedDict, total=False):
    weights: Values
    counts: Values
    cluster: Values
    drops: bool
    are_lists: bool
    may_be_empty: bool


def gather(
    required: Sequence[Column],
    optional: Sequence[Column] = (),
    *,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    drops: bool = False,
    are_lists: bool = False,
    may_be_empty: bool = False,
    predictions: int = 0,
    ignored: Array | None = None,
) -> GatheredRows:
    """Check that columns line up and are complete, and remove the rows that weigh nothing or are `ignored`.

    `required` starts with the truth, and then has so many columns of `predictions`. With `drops`, an incomplete row
    is no error. `are_lists` says that the rows are those of ranked lists.
    """
    columns = [*required, *optional]
    if may_be_empty and not len(columns[0].values) and not any(len(column.values) for column in columns):
        return GatheredRows(columns, Sampling(0), 0)
    if weights is counts is cluster is ignored is None:
        # The usual input, for which the steps below would cost more than a small sort.
        _check_alignment(columns)
        if not any(column.missing() is not None for column in required):
            return GatheredRows(columns, Sampling(len(columns[0].values)), 0)
    given = {"weights": weights, "counts": counts, "cluster": cluster}
    design = {name: as_column(values, name) for name, values in given.items() if values is not None}
    _check_alignment([*columns, *design.values()])

    # A row of weight zero is as good as deleted, so nothing else in it is checked.
    weightless = ignored if ignored is not None and ignored.any() else None
    for name in sorted(design.keys() - {"cluster"}):
        design[name], zeros = _checked_amounts(design[name], whole=name == "counts")
        weightless = _either(weightless, zeros)
    incomplete = None
    for column in (*required, *design.values()):
        gaps = column.missing()
        if gaps is not None and weightless is not None:
            gaps = gaps & ~weightless
        if gaps is not None and gaps.any():
            if not drops:
                is_answer = any(column is each for each in required[1 : 1 + predictions])
                is_ranked = are_lists and any(column is each for each in required[:-1])
                raise _missing_error(column, gaps, column is required[0], is_answer, is_ranked)
            incomplete = _either(incomplete, gaps)

    unwanted = _either(weightless, incomplete)
    if unwanted is not None:
        kept = np.flatnonzero(~unwanted)
        if not len(kept) and may_be_empty:
            return GatheredRows(
                columns, Sampling(0), 0 if incomplete is None else required[0].number_of(incomplete)
            )
        if not len(kept):
            raise InputError(
                "The total weight is zero, so nothing is left to evaluate. Give some rows a weight above 0."
                if incomplete is None
                else "Every row has a missing value, so nothing is left to evaluate."
            )
        columns = [column.take(kept) for column in columns]
        design = {name: column.take(kept) for name, column in design.items()}
    dropped = 0 if incomplete is None else required[0].number_of(incomplete)
    return GatheredRows(columns, _sampling(len(columns[0].values), design), dropped)


def _missing_error(
    column: Column, gaps: Array, is_truth: bool, is_answer: bool, is_ranked: bool
) -> InputError:
    first, count = int(gaps.argmax()), column.number_of(gaps)
    more = f" and in {counted(count - 1, 'more row')}" if count > 1 else ""
    fix = f"Fill it in, or leave such rows out with {option('missing', 'drop')}."
    if is_truth and column.values.ndim == 1:
        fix = (
            f"If nobody labelled those rows, give {option('missing', 'unlabelled')}, and the others stand for them. "
            f"Otherwise fill it in, or leave them out with {option('missing', 'drop')}."
        )
    if is_answer and column.values.ndim == 1:
        fix += f" If the model gave no answer, count it as wrong with {option('missing', 'invalid')}."
    if is_truth and column.values.ndim == 2:
        gap = option("ignore", "nan") if on_command_line.get() else "ignore=float('nan')"
        fix += f" To leave out only the cells that nobody labelled, give {gap}."
    if is_ranked:
        fix = (
            "Leaving rows out of ranked lists would flatter them. Give a row that nobody judged the grade 0. If a "
            "row has no score because it was not returned, keep the results in a table of their own, as "
            f"{option('join')}."
        )
    return InputError(
        f"{column.name} has a missing value (empty or NaN) at {column.place(first)}{more}. {fix}"
    )


def no_rows_error(name: str) -> InputError:
    return InputError(f"{name} has no rows, so there is nothing to evaluate.")


def dropped_note(dropped: int) -> str:
    return f"Dropped {counted(dropped, 'row')} with a missing value."


def _either(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first | second


def _check_alignment(columns: list[Column]) -> None:
    first, rows = columns[0], len(columns[0].values)
    for column in columns[1:]:
        if len(column.values) != rows:
            raise InputError(
                f"The lengths differ: {first.name} has {counted(rows, 'row')} and {column.name} has "
                f"{len(column.values):,}. Pass one value of each for every row."
            )
    if rows == 0:
        raise no_rows_error(first.name)
    if rows > MOST_ROWS:
        raise InputError(
            f"{first.name} has more than {MOST_ROWS:,} rows. Summarise it in parts and add them."
        )


def check_indexes(given: Mapping[str, Values]) -> None:
    """Rows match by position, so two pandas indexes must not have the same entries in another order."""
    indexes: list[tuple[str, Values]] = []
    for name, values in given.items():
        if isinstance(values, Column):
            name, index = values.name, values.row_index
        else:
            index = values.index if hasattr(type(values), "iloc") else None
        for first, a in indexes if index is not None else ():
            if len(a) == len(index) and not a.equals(index) and a.isin(index).all() and index.isin(a).all():
                raise InputError(
                    f"The pandas indexes of {first} and {name} have the same entries in another order, from "
                    f"position {np.argmax(a != index)} on. Match rows by index with .reindex(), or by position "
                    "with .to_numpy()."
                )
        if index is not None:
            indexes.append((name, index))


def _checked_amounts(column: Column, whole: bool) -> tuple[Column, Array | None]:
    """Weights or counts as float64, and the rows where they are zero."""
    amounts = as_numbers(column)
    if not (amounts.dtype == np.float64 and amounts.flags.c_contiguous and amounts.flags.aligned):
        amounts = np.array(amounts, np.float64, order="C")
    if column.absent is not None:
        amounts = np.where(column.absent, np.nan, amounts)
    least, most = np.fmin.reduce(amounts), np.fmax.reduce(amounts)
    bad = None
    if least < 0:
        bad, fault = amounts < 0, "negative"
    elif most == np.inf:
        bad, fault = amounts == np.inf, "infinite"
    elif whole and (fractional := amounts % 1 > 0).any():
        bad, fault = fractional, "fractional"
    if bad is not None:
        row = int(bad.argmax())
        noun, fix = ("count", "whole numbers") if whole else ("weight", "finite numbers")
        hint = f" Sampling weights go in {option('weights')}." if fault == "fractional" else ""
        raise InputError(
            f"{column.name} has the {fault} {noun} {shown(column.value(row))} at {column.place(row)}. "
            f"Use {fix} from 0 up.{hint}"
        )
    limit = total_limit(whole)
    if most > limit / len(amounts) and np.nansum(amounts / limit) > 1:
        raise total_error(column.name, whole)
    return column._replace(values=amounts, levels=None), amounts == 0 if least == 0 else None


def _sampling(rows: int, design: dict[str, Column]) -> Sampling:
    weights, counts = (design[name].values if name in design else None for name in ("weights", "counts"))
    clusters = group_rows(design["cluster"]) if "cluster" in design else (None, None)
    return Sampling(rows, weights, counts, *clusters)


class MeantRows(NamedTuple):
    rows: GatheredRows  # those that every model answered
    ignored: int = 0  # rows, or the cells of a matrix of labels
    # With `abstain`: the rows with those that were not answered, and which of them each prediction answers
    asked: GatheredRows | None = None
    answered: Sequence[Array] = ()


def _zero_filled(column: Column, rows: Array) -> Column:
    """With 0 in these rows, whose values are not needed."""
    marks = rows if rows.ndim == column.values.ndim else rows[:, None]
    values = np.where(marks, column.values.dtype.type(0), column.values).view(column.values.dtype)
    absent = column.absent
    return column._replace(
        values=values, absent=None if absent is None else absent & ~(rows if absent.ndim == 1 else marks)
    )


def _without_unused_levels(column: Column) -> Column:
    """With the one word among numbers gone, they are plain numbers again."""
    if column.levels is None or not any(isinstance(level, Number) for level in column.levels):
        return column
    used, codes = np.unique(column.values, return_inverse=True)
    plain = from_codes(column.name, codes, [column.levels[code] for code in used.tolist()])
    return column._replace(values=plain.values, levels=plain.levels)


def gather_meant(
    truth: Column,
    predicted: list[Column],
    scores: list[Column],
    meaning: Meaning,
    keys: Sequence[Column] = (),
    slices: Sequence[Column] = (),
    **options: Unpack[GatherOptions],
) -> MeantRows:
    """As `gather`, which gives the columns back in this order. Only `slices` may have gaps."""
    truth = truth if meaning is truth.meaning else truth._replace(meaning=meaning)
    columns, rows_given = [truth, *predicted, *scores, *keys], len(truth.values)
    labels = range(1, 1 + len(predicted))
    if meaning.background is not None:
        refuse_near_misses("background", [meaning.background], truth)
        if is_multilabel(truth):
            raise InputError(
                f"{option('background')} is for one label to a row. For sequences or masks, add "
                f"{option('flatten', True)}; with several labels to a row, leave that label out of the input."
            )
    if not (meaning.ignore or meaning.abstain) or any(len(column.values) != rows_given for column in columns):
        return MeantRows(gather(columns, slices, predictions=len(predicted), **options))
    ignored: Array | None = None
    count = 0
    if meaning.ignore:
        refuse_near_misses("ignore", meaning.ignore, truth)
        if is_multilabel(truth):
            columns[0], cells = _without_cells(truth, meaning.ignore)
            ignored, count = np.asarray(cells.all(axis=1)), int(cells.sum())
        else:
            ignored = entries_among(truth, meaning.ignore)
            count = truth.number_of(ignored)
        if ignored.all() and rows_given and not options.get("may_be_empty"):
            raise InputError(f"Every row has a label of {option('ignore')}, so nothing is left to evaluate.")
    abstentions = [_abstentions(truth, columns[at], meaning) for at in labels] if meaning.abstain else []
    if meaning.abstain and not abstentions:
        raise InputError(f"{option('abstain')} names predicted labels. Give them as {option('y_pred')}.")
    if abstentions and (unanswered := np.logical_or.reduce(abstentions)).any():
        for at in range(1, 1 + len(predicted) + len(scores)):
            if columns[at].missing() is not None:
                columns[at] = _zero_filled(columns[at], unanswered)
    # The marks travel as columns, so that they lose the same rows as the others.
    beside = [*slices, *(Column("", marks) for marks in abstentions)]
    found = gather(columns, beside, predictions=len(predicted), ignored=ignored, **options)
    own = len(found.columns) - len(abstentions)
    rows = found._replace(columns=found.columns[:own])
    answered = [~each.values for each in found.columns[own:]]
    asked = rows if abstentions else None
    if abstentions and rows.sampling.rows:
        rows = _answered(rows, np.logical_and.reduce(answered), meaning, bool(options.get("may_be_empty")))
    if rows.sampling.rows:
        kept = [_without_unused_levels(c) if at in (0, *labels) else c for at, c in enumerate(rows.columns)]
        rows = rows._replace(columns=kept)
    return MeantRows(rows, count, asked, answered)


def _without_cells(truth: Column, labels: Sequence[Label]) -> tuple[Column, Array]:
    """Marks the cells of a matrix of 0 and 1 that are to be ignored."""
    rows = truth.levels if truth.values.ndim == 1 and isinstance(truth.levels, list) else []
    if all(isinstance(row, tuple) for row in rows) and len({*map(len, rows)}) == 1:
        # A table's column of lists
        matrix = as_cells([*map(list, rows)], truth.name).take(truth.values)
        truth = truth._replace(
            values=matrix.values,
            levels=matrix.levels,
            absent=truth.absent if matrix.absent is None else matrix.absent,
        )
    if truth.values.ndim == 2:
        cells = entries_among(truth, labels)
        values = truth.entries()
        ones = (values == 1) & ~cells
        if (gaps := entries_among(truth, [None]) & ~cells).any() or (cells | ones | (values == 0)).all():
            absent, unjudged = (marks if marks.any() else None for marks in (gaps, cells))
            return truth._replace(values=ones, levels=None, absent=absent, unjudged=unjudged), cells
    raise InputError(
        f"With several labels to a row, {option('ignore')} needs a matrix whose other cells are 0 and 1, and "
        f"{truth.name} is not one. For sequences or masks, add {option('flatten', True)}."
    )


def _abstentions(truth: Column, predicted: Column, meaning: Meaning) -> Array:
    if is_multilabel(truth, predicted):
        raise InputError(
            f"{option('abstain')} needs one label to a row. For sequences, add {option('flatten', True)}."
        )
    refuse_near_misses("abstain", meaning.abstain, predicted)
    return entries_among(predicted, meaning.abstain)


def _answered(rows: GatheredRows, marks: Array, meaning: Meaning, may_be_empty: bool) -> GatheredRows:
    if marks.all():
        return rows
    if not marks.any() and not may_be_empty:
        raise InputError(
            f"No row is left to evaluate: each has a prediction that means no answer ({listed(meaning.abstain)})."
        )
    kept = np.flatnonzero(marks)
    sampling = rows.sampling.take(kept) if len(kept) else Sampling(0)
    return GatheredRows([column.take(kept) for column in rows.columns], sampling, rows.dropped)
