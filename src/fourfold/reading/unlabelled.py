"""Reads rows of which few have a truth, as a stratified sample: the labelled rows of a cell stand for the others."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.column import Column, code_type, with_levels
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.labels import is_multilabel
from fourfold.inputs.numbers import reaches, threshold_for, why_no_probabilities
from fourfold.inputs.sampling import Labelling
from fourfold.inputs.scores import ScoreReading
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.rows import Reader, check_lengths, complete_rows, ignore_gaps

# A value is a cell of its own from this many labels, and a range of scores from the second.
FEWEST_OF_VALUE, FEWEST_OF_RANGE = 3, 12
# Ranges are joined from this many quantiles of all the rows, and of the labelled ones. Fewer numbers are values.
QUANTILES = 12
# Rows beyond the last label have none by chance only if fewer than this many were to be expected.
BY_CHANCE = 7


class Key(NamedTuple):
    """Something that is known of every row."""

    values: Array
    is_score: bool
    column: Column

    def among(self, rows: Array) -> str:
        """What these rows share, if anything."""
        low, high = self.values[rows].min(), self.values[rows].max()
        if self.is_score:
            return f"{self.column.name} is from {low:.3g} to {high:.3g}"
        return f"{self.column.name} is {shown(self.column.value(rows[0]))}" if low == high else ""


def _key(column: Column, may_be_score: bool = True) -> Key:
    gaps = column.missing()
    values = column.values if gaps is None else np.where(gaps, -np.inf, column.values)
    codes, distinct = group_numbers(values.view(np.uint8) if values.dtype == bool else values)
    is_score = may_be_score and column.levels is None and len(distinct) > QUANTILES
    return Key(values if is_score else codes, is_score, column)


def _called(model: Model, options: Options) -> Column | None:
    """The predicted labels, the highest column of scores, or which side of the threshold a score is on."""
    name, predicted, scores = model
    if options.outcome is not None or predicted is not None or scores.levels is not None:
        return None if predicted is None or is_multilabel(predicted) else predicted
    score_type, given = scores.meaning.score_type, options.threshold
    held = ScoreReading(score_type).of_values(scores.values)
    if held.ndim == 2:
        return Column(f"the highest of {scores.name}", held.argmax(axis=1))
    given = given.get(name) if isinstance(given, Mapping) else given
    if (
        threshold := threshold_for(given, why_no_probabilities(scores, held, score_type), score_type)
    ) is None:
        return None
    return Column(f"{scores.name} {score_type.relation} {threshold:g}", reaches(held, threshold, score_type))


def check_judged(given: Values, models: Sequence[str]) -> None:
    if isinstance(given, Mapping) and (strays := [name for name in given if name not in models]):
        raise InputError(
            f"{option('judge')} names {listed(strays)}, which is no model here. Give one judge, or one by each "
            "model's name."
        )


def _judges(models: Sequence[Model], options: Options) -> dict[str, Column]:
    check_judged(given := options.judge, names := [model.name for model in models])
    if isinstance(given, Mapping):
        return {name: as_column(each, f"judge[{name!r}]") for name, each in given.items()}
    return {} if given is None else dict.fromkeys(names, as_column(given, "judge"))


def _keys(
    models: Sequence[Model], calls: Mapping[str, Column], judges: Mapping[str, Column], graded: bool
) -> list[Key]:
    """From the most telling to the least."""
    keys = list[Key]()
    for name, _, scores in models:
        keys += [_key(calls[name], may_be_score=False)] if name in calls else []
        keys += [_key(judges[name])] if name in judges else []
        if not graded and scores is not None and scores.levels is None:
            highest = scores.values.reshape(len(scores.values), -1).max(axis=1)
            keys.append(Key(highest, True, Column(scores.name, highest)))
    return sorted(keys, key=lambda key: key.is_score)


def _joined(labels: Array, fewest: int) -> Array:
    """Numbers runs of bins that have so many labels each. The last run takes what is left."""
    runs, run, held = np.zeros(len(labels), int), 0, 0
    for place, count in enumerate(labels.tolist()):
        run, held = (run + 1, count) if held >= fewest else (run, held + count)
        runs[place] = run
    return np.minimum(runs, max(run - (held < fewest), 0))


def _parts(key: Key, rows: Array, labelled: Array) -> Array:
    """Splits one cell, by the rows' keys and by which are labelled, and never by their truth."""
    values, marked = key.values[rows], labelled[rows]
    if not key.is_score:
        codes = group_numbers(values)[0]
        labels, expected = np.bincount(codes, marked), np.bincount(codes) * marked.mean()
        # The rare values are one part together.
        return np.where((np.maximum(labels, expected) >= FEWEST_OF_VALUE)[codes], codes, len(labels))
    steps, seen = np.arange(1, QUANTILES) / QUANTILES, values[marked]
    edges = np.unique([np.quantile(each, steps, method="lower") for each in (values, seen)])
    bins = np.searchsorted(edges, values)
    parts = _joined(np.bincount(bins, marked), FEWEST_OF_RANGE)[bins]
    for beyond, outer, part in ((values < seen.min(), 0, -1), (values > seen.max(), parts.max(), -2)):
        if beyond.sum() * marked[(parts == outer) & ~beyond].mean() > BY_CHANCE:
            parts[beyond] = part
    return parts


def _cells(cells: Array, keys: Sequence[Key], labelled: Array) -> Array:
    for number, key in enumerate(keys):
        ends = np.cumsum([0, *np.bincount(cells)])
        order = np.argsort(cells.astype(code_type(len(ends))), kind="stable")  # narrow ones need no comparing
        labels, parts = np.bincount(cells, labelled), np.zeros(len(cells), int)
        # The first key always splits: rows may have been labelled by it.
        for cell in np.flatnonzero(labels >= (FEWEST_OF_RANGE if number else 1)).tolist():
            rows = order[ends[cell] : ends[cell + 1]]
            parts[rows] = _parts(key, rows, labelled) + 2
        cells = group_numbers(cells * (parts.max() + 1) + parts)[0]
    return cells


def labelled_rows(
    truth: Column, models: list[Model], options: Options, reader: Reader, has_intervals: bool
) -> Inputs:
    """With the weights and strata by which they stand for all the rows."""
    options.refuse(
        ["fold", "run", "abstain", "flatten", "entities", "counts"], "few of the rows are labelled"
    )
    if not (graded := options.outcome is not None):
        options.refuse(["query"], "few of the rows are labelled, and a list is scored whole")
    judges, masses, gaps = _judges(models, options), _masses(truth, models, options, reader), truth.missing()
    check_lengths([truth, *judges.values()])
    if gaps is None or not masses[gaps].any():
        options.refuse(["judge"], "every row has its truth")
        return complete_rows(truth, models, options, reader)
    if not (labelled := ~gaps & (masses > 0)).any():
        raise InputError(f"No row of {truth.name} is labelled. Choose some to label with fourfold's sample.")
    calls = {model.name: called for model in models if (called := _called(model, options))}
    strata = [] if options.strata is None else [_key(reader(options.strata, "strata"), may_be_score=False)]
    # In a sample that was drawn by strata their sizes are known, and only a judge could add to them.
    is_drawn = bool(strata) and options.weights is not None and not judges
    keys = [] if is_drawn else _keys(models, calls, judges, graded)
    cells = _cells(strata[0].values if strata else np.zeros(len(masses), int), keys, labelled)
    whole, seen = np.bincount(cells, masses), np.bincount(cells, masses * labelled)
    unknown = masses * (seen == 0)[cells]
    said = _note_on_empty_cells(cells, unknown / masses.sum(), strata + keys, has_intervals)
    with np.errstate(all="ignore"):
        weights = np.where(labelled, masses * (whole / seen)[cells], 0)
        sizes = (whole / masses.max()) ** 2 / np.bincount(cells, (masses / masses.max()) ** 2)
    if is_drawn or options.cluster is not None:
        # Clusters cross any other cells, which then give weights alone.
        cells, sizes = cells * is_drawn, np.full(len(whole), np.inf)
    inputs = complete_rows(truth, models, options.but(weights=weights, strata=cells), reader)
    assert inputs.sampling.strata is not None
    by_call = {
        name: _mass_by_call(calls[name], unknown)
        for name, predicted, scores in models
        if unknown.any() and name in calls and (predicted or scores.values.ndim == 1)
    }
    rows, own = int(np.count_nonzero(masses)), inputs.sampling.strata
    labelling = Labelling(sizes[own.names], rows, options.weights is None, float(unknown.sum()), by_call)
    inputs.sampling = inputs.sampling._replace(strata=own._replace(labelling=labelling))
    inputs.judges = {name: each.take(np.asarray(inputs.kept)) for name, each in judges.items()}
    words = (
        ["stratum"] * len(strata) + ["prediction"] * bool(calls and keys) + ["judge's answer"] * bool(judges)
    )
    words += ["range of score"] * any(key.is_score for key in keys)
    inputs.notes += [_assumption(labelled.sum(), rows, joined(words)), *said]
    return inputs


def _masses(truth: Column, models: list[Model], options: Options, reader: Reader) -> Array:
    """Of all the rows, each of which needs all but its truth."""
    masses = np.zeros(len(truth.values))
    design = Options.of_rows({"weights": options.weights, "strata": options.strata})
    found = complete_rows(Column(truth.name, np.arange(len(masses))), models, design, reader)
    masses[found.truth.values] = 1 if found.sampling.weights is None else found.sampling.weights
    return masses


def _mass_by_call(called: Column, masses: Array) -> dict[Label, float]:
    coded = with_levels(called)
    return dict(zip(coded.levels or (), np.bincount(coded.values, masses).tolist(), strict=False))


def _assumption(labelled: int, rows: int, cell: str) -> str:
    return (
        f"{labelled:,} of {counted(rows, 'row')} are labelled, and stand for the others"
        + (f" of the same {cell}. Among such rows, the" if cell else ". The")
        + " labelled ones are taken to have been chosen by chance."
    )


def _note_on_empty_cells(cells: Array, shares: Array, keys: Sequence[Key], has_intervals: bool) -> list[str]:
    """`shares` are those of their rows. Only intervals can take such cells in, and only if they are the lesser part."""
    if not (count := int(np.count_nonzero(by_cell := np.bincount(cells, shares)))):
        return []
    largest = [
        " and ".join(filter(None, (key.among(np.flatnonzero(cells == cell)) for key in keys)))
        or "the values are rare"
        for cell in np.argsort(-by_cell)[: min(3, count)].tolist()
    ]
    found = (
        f"No row is labelled in {counted(count, 'cell')}, with {shares.sum():.2%} of the rows: where "
        f"{'; where '.join(dict.fromkeys(largest))}."
    )
    if by_cell.sum() > 0.5:
        raise InputError(
            f"{found} Nothing is known of most rows, so no figure is true of them all. Label some of those, such as "
            "with fourfold's sample, or leave them out of the input to measure the rest alone."
        )
    if not has_intervals:
        raise InputError(f"{found} Label some of those, or use evaluate.")
    return [f"{found} The values are of the other rows, and the intervals take in all that these could hold."]


def refuse_biased_drop(truth: Column, models: Sequence[Model], options: Options) -> None:
    """Rows that were chosen for labelling by their predictions are no sample of the rest."""
    gaps, (_, predicted, scores) = truth.missing(), models[0]
    is_meant = None in options.meaning.ignore
    if gaps is None or truth.repeats is not None or not 0.5 < gaps.mean() < 1 or is_meant:
        return
    answers = predicted if scores is None or scores.values.ndim > 1 else scores
    answers = answers or _called(models[0], options)
    if answers is None or answers.values.ndim > 1 or len(answers.values) != len(gaps):
        return
    codes, is_score, _ = _key(answers)
    if is_score:
        codes = np.searchsorted(np.quantile(codes, np.arange(1, 10) / 10, method="lower"), codes)
    kept, dropped = (np.bincount(codes, marks, codes.max() + 1) for marks in (~gaps, gaps))
    # Half the summed gaps between the two distributions, beyond three times what chance gives
    shares = (kept + dropped) / len(gaps)
    noise = np.sqrt(shares * (1 - shares) / kept.sum()).sum() / 2
    if np.abs(kept / kept.sum() - dropped / dropped.sum()).sum() / 2 > 0.05 + 3 * noise:
        raise InputError(
            f"{truth.name} is empty in {gaps.mean():.0%} of the rows, whose values of {answers.name} differ clearly "
            f"from the others'. Dropping them would bias every figure. Give {option('missing', 'unlabelled')}, so that "
            f"the labelled rows stand for them. If they are no part of the question, give {ignore_gaps('')}."
        )
