"""Lines columns up into complete rows."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import TypeAlias

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, listed, on_command_line, option
from fourfold.inputs.classes import true_labels
from fourfold.inputs.column import Column, plain_values, refuse_unequal, replace_levels, with_levels
from fourfold.inputs.containers import as_cells, as_column, from_codes
from fourfold.inputs.groups import group_rows
from fourfold.inputs.labels import entries_among, in_order, is_multilabel, refuse_near_misses
from fourfold.inputs.meaning import PLAIN
from fourfold.inputs.numbers import as_numbers, total_error, total_limit
from fourfold.inputs.sampling import Sampling
from fourfold.options import Options, Use
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.slice_columns import slice_columns
from fourfold.wording import notes

# Makes a column, with a value for each row, of what was given under some name.
Reader: TypeAlias = Callable[[Values, str], Column]
# The kernels count the rows of one score range in 32 bits.
MOST_ROWS = 2**32 - 1


def complete_rows(
    truth: Column,
    models: list[Model],
    options: Options,
    reader: Reader = as_column,
    is_batch: bool = False,
) -> Inputs:
    """Without the rows that weigh nothing, are ignored, dropped or unanswered. Only a batch may be left with none."""
    beside = {name: reader(values, name) for name, values in options.given(Use.COLUMN).items()}
    own = {name: reader(values, name) for name, values in (options.columns or {}).items()}
    by = slice_columns(options)
    sliced = [reader(each.given, each.argument) for each in by]
    answers = [each for model in models for each in model[1:] if each]
    if is_batch and not any(len(each.values) for each in (truth, *answers)):
        return Inputs(truth, models, Sampling(0), options.positive, options.classes)
    check_lengths([truth, *answers, *beside.values(), *own.values(), *sliced])
    if options.missing == "invalid":
        models = [each._replace(predicted=_with_empty_answers(each.predicted)) for each in models]
    unwanted, ignored, answered = None, 0, None
    if (meaning := options.meaning) is not PLAIN:
        truth, unwanted, ignored = _without_ignored(truth._replace(meaning=meaning), is_batch)
    if meaning.abstain:
        models, answered = _with_abstentions(truth, models)
    # A row of weight zero is as good as deleted, so nothing else in it is checked.
    for name in ("counts", "weights"):
        if name in beside:
            beside[name], zeros = _checked_amounts(beside[name], whole=name == "counts")
            unwanted = _either(unwanted, zeros)
    incomplete = _incomplete(truth, models, [*beside.values(), *own.values()], unwanted, options)
    kept = None if (unwanted := _either(unwanted, incomplete)) is None else np.flatnonzero(~unwanted)
    if kept is not None and not (len(kept) or is_batch):
        raise InputError(
            "The total weight is zero, so nothing is left to evaluate. Give some rows a weight above 0."
            if incomplete is None
            else "Every row has a missing value, so nothing is left to evaluate."
        )
    inputs = asked = _inputs(truth, models, beside, own, options, kept)
    if answered is not None:
        asked.answered = [*(answered if kept is None else answered[:, kept])]
        rows = np.flatnonzero(answered.all(axis=0) & (True if unwanted is None else ~unwanted))
        inputs = _inputs(truth, models, beside, own, options, rows)
        _keep_asked(inputs, asked, is_batch)
    for each, column in zip(by, sliced, strict=True):
        # Bins are cut from the rows that were asked, and all other rows take the same, so that their slices match.
        column = each.cut(column, kept, asked.sampling.masses)
        asked.by[each.name], inputs.by[each.name] = _taken(column, kept), _taken(column, inputs.kept)
        if inputs.sampling.rows < len(truth.values):
            inputs.given_by[each.name] = column
    if incomplete is not None:
        inputs.dropped = truth.number_of(incomplete)
        inputs.notes.append(dropped_note(inputs.dropped))
    if ignored:
        inputs.ignored = ignored
        inputs.notes.append(notes.ignored_rows(ignored, meaning.ignore, truth.values.ndim == 2))
    return inputs


def _taken(column: Column, rows: Array | None) -> Column:
    return column if rows is None else column.take(rows)


def _either(first: Array | None, second: Array | None) -> Array | None:
    return second if first is None else first if second is None else first | second


def _inputs(
    truth: Column,
    models: list[Model],
    beside: dict[str, Column],
    own: dict[str, Column],
    options: Options,
    kept: Array | None,
) -> Inputs:
    """`beside` has the options' columns, and `own` those of users' metrics."""
    if kept is not None:
        truth, beside = _labels_at(truth, kept), {name: each.take(kept) for name, each in beside.items()}
        models = [Model(name, p and _labels_at(p, kept), s and s.take(kept)) for name, p, s in models]
    rows, query = len(truth.values), beside.get("query")
    inputs = Inputs(
        truth, [*models], Sampling(rows), options.positive, options.classes, query=query, kept=kept
    )
    if beside and rows:
        weights, counts = (beside[name].values if name in beside else None for name in ("weights", "counts"))
        clusters = group_rows(beside["cluster"]) if "cluster" in beside else (None, None)
        inputs.sampling = Sampling(rows, weights, counts, *clusters)
        if "strata" in beside:
            queries = group_rows(query)[0] if query else None
            inputs.sampling = inputs.sampling.stratified(*group_rows(beside["strata"]), queries)
        inputs.trainings = {name: beside[name] for name in ("fold", "run") if name in beside}
    for name, column in own.items():
        inputs.columns[name] = plain_values(_taken(column, kept))
    return inputs


def _labels_at(column: Column, rows: Array) -> Column:
    """With the one word among numbers gone, they are plain numbers again."""
    column = column.take(rows)
    if not (len(rows) and any(isinstance(level, Number) for level in column.listed_levels)):
        return column
    used, codes = np.unique(column.values, return_inverse=True)
    plain = from_codes(column.name, codes, [column.listed_levels[code] for code in used.tolist()])
    return column._replace(values=plain.values, levels=plain.levels)


# Checks


def check_lengths(columns: list[Column]) -> None:
    first, rows = columns[0], len(columns[0].values)
    refuse_unequal(*columns)
    if rows == 0:
        raise no_rows_error(first.name)
    if rows > MOST_ROWS:
        raise InputError(
            f"{first.name} has more than {MOST_ROWS:,} rows. Summarise it in parts and add them."
        )


def no_rows_error(name: str) -> InputError:
    return InputError(f"{name} has no rows, so there is nothing to evaluate.")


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
    amounts = np.ascontiguousarray(as_numbers(column), np.float64)
    amounts = amounts if amounts.flags.aligned else amounts.copy()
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
        noun, fix = ("count", "whole numbers") if whole else ("weight", "finite numbers")
        hint = f" Sampling weights go in {option('weights')}." if fault == "fractional" else ""
        raise InputError(f"{column.has(bad, f'the {fault} {noun}')}. Use {fix} from 0 up.{hint}")
    limit = total_limit(whole)
    if most > limit / len(amounts) and np.nansum(amounts / limit) > 1:
        raise total_error(column.name, whole)
    return column._replace(values=amounts, levels=None), amounts == 0 if least == 0 else None


# Gaps


def _incomplete(
    truth: Column, models: list[Model], others: list[Column], unwanted: Array | None, options: Options
) -> Array | None:
    """Marks the wanted rows that have a gap, if such rows are to be dropped."""
    found = None
    for column in (truth, *(each for model in models for each in model[1:] if each), *others):
        if (gaps := column.missing()) is not None and unwanted is not None:
            gaps = gaps & ~unwanted
        if gaps is None or not gaps.any():
            continue
        if options.missing != "drop":
            count, is_ranked = column.number_of(gaps), not any(column is each for each in others)
            more = f" and in {counted(count - 1, 'more row')}" if count > 1 else ""
            raise InputError(
                f"{column.name} has a missing value (empty or NaN) at {column.place(int(gaps.argmax()))}{more}. "
                + _gap_advice(column, truth, models, is_ranked and options.query is not None)
            )
        found = _either(found, gaps)
    return found


def _gap_advice(column: Column, truth: Column, models: list[Model], is_ranked: bool) -> str:
    if is_ranked:
        return (
            "Leaving rows out of ranked lists would flatter them. Give a row that nobody judged the grade 0. If a "
            "row has no score because it was not returned, keep the results in a table of their own, as "
            f"{option('join')}."
        )
    if column is truth and column.values.ndim == 1:
        return (
            f"If nobody labelled those rows, give {option('missing', 'unlabelled')}, and the others stand for them. "
            f"Otherwise fill it in, or leave them out with {option('missing', 'drop')}."
        )
    fix = f"Fill it in, or leave such rows out with {option('missing', 'drop')}."
    if column is truth:
        return f"{fix} To leave out only the cells that nobody labelled, give {ignore_gaps('nan')}."
    if column.values.ndim == 1 and any(column is model.predicted for model in models):
        return f"{fix} If the model gave no answer, count it as wrong with {option('missing', 'invalid')}."
    return fix


def ignore_gaps(flag_value: str) -> str:
    return option("ignore", flag_value) if on_command_line.get() else "ignore=float('nan')"


def dropped_note(dropped: int) -> str:
    return f"Dropped {counted(dropped, 'row')} with a missing value."


def _with_empty_answers(predicted: Column | None) -> Column | None:
    """A gap becomes the answer "", which is then invalid like any other that is outside the classes."""
    if predicted is None or (gaps := predicted.missing()) is None or is_multilabel(predicted):
        return predicted
    coded = with_levels(predicted)
    levels = [*(coded.levels or ()), ""]
    codes = np.where(gaps, len(levels) - 1, coded.values.astype(np.intp))
    return replace_levels(coded._replace(values=codes, absent=None), levels)


# `ignore`, `background` and `abstain`


def _without_ignored(truth: Column, is_batch: bool) -> tuple[Column, Array | None, int]:
    """The truth, marks for its ignored rows, and how many rows or cells of a matrix are ignored."""
    if (background := truth.meaning.background) is not None:
        refuse_near_misses("background", [background], truth)
        if is_multilabel(truth):
            raise InputError(
                f"{option('background')} is for one label to a row. For sequences or masks, add "
                f"{option('flatten', True)}; with several labels to a row, leave that label out of the input."
            )
    if not (labels := truth.meaning.ignore):
        return truth, None, 0
    refuse_near_misses("ignore", labels, truth)
    if is_multilabel(truth):
        truth, cells = _without_cells(truth, labels)
        rows, count = np.asarray(cells.all(axis=1)), int(cells.sum())
    else:
        count = truth.number_of(rows := entries_among(truth, labels))
    if rows.all() and not is_batch:
        raise InputError(f"Every row has a label of {option('ignore')}, so nothing is left to evaluate.")
    return truth, rows if rows.any() else None, count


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


def _with_abstentions(truth: Column, models: list[Model]) -> tuple[list[Model], Array]:
    """The models, whose gaps are filled where some model gave no answer, and the rows that each one answered."""
    labels, answered = truth.meaning.abstain, np.ones((len(models), len(truth.values)), bool)
    if not any(model.predicted for model in models):
        raise InputError(f"{option('abstain')} names predicted labels. Give them as {option('y_pred')}.")
    for number, predicted in ((at, each) for at, (_, each, _) in enumerate(models) if each):
        if is_multilabel(truth, predicted):
            raise InputError(
                f"{option('abstain')} needs one label to a row. For sequences, add {option('flatten', True)}."
            )
        refuse_near_misses("abstain", labels, predicted)
        answered[number] = ~entries_among(predicted, labels)
    unanswered = ~answered.all(axis=0)

    def filled(column: Column | None) -> Column | None:
        if column is None or column.missing() is None:
            return column
        values, absent = column.values.copy(), column.absences.copy()
        values[unanswered] = absent[unanswered] = 0
        return column._replace(values=values, absent=absent)

    return [Model(name, filled(predicted), filled(scores)) for name, predicted, scores in models], answered


def _keep_asked(inputs: Inputs, asked: Inputs, is_batch: bool) -> None:
    inputs.asked = asked
    if is_batch:
        return
    if not inputs.sampling.rows:
        labels = listed(inputs.truth.meaning.abstain)
        raise InputError(
            f"No row is left to evaluate: each has a prediction that means no answer ({labels})."
        )
    if inputs.classes is None and all(scores.values.ndim == 1 for scores in inputs.scores):
        # A class whose every row was refused must not change the kind of problem.
        left, of_all = (true_labels(each.truth).found for each in (inputs, asked))
        inputs.classes = in_order(of_all) if len(left) < min(len(of_all), 3) else None
