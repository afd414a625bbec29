"""Reads rows of which few have a truth, as a stratified sample: the labelled rows of a cell stand for the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, joined, listed, on_command_line, option, shown
from fourfold.inputs.column import Column, with_levels
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.labels import is_multilabel
from fourfold.inputs.sampling import Labelling
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.rows import gather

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


def _key(column: Column) -> Key:
    gaps = column.missing()
    values = column.values if gaps is None else np.where(gaps, -np.inf, column.values)
    codes, distinct = group_numbers(values.view(np.uint8) if values.dtype == bool else values)
    return (
        Key(values, True, column)
        if column.levels is None and len(distinct) > QUANTILES
        else Key(codes, False, column)
    )


def _called(model: Model, options: Options) -> Column | None:
    """The predicted labels, the highest column of scores, or which side of the threshold a score is on."""
    name, predicted, scores = model
    if predicted is not None or scores.levels is not None:
        return None if predicted is None or is_multilabel(predicted) else predicted
    if scores.values.ndim == 2:
        return Column(f"the highest of {scores.name}", scores.values.argmax(axis=1))
    given, stated = (
        each.get(name) if isinstance(each, Mapping) else each
        for each in (options.threshold, options.score_type)
    )
    threshold = getattr(given, "threshold", given) if given is not None else 0 if stated == "logit" else 0.5
    sign, side = ("<=", np.less_equal) if stated == "lower" else (">=", np.greater_equal)
    return Column(f"{scores.name} {sign} {threshold:g}", side(scores.values, threshold))


def check_judged(given: Values, models: Sequence[str]) -> None:
    if isinstance(given, Mapping) and (strays := [name for name in given if name not in models]):
        raise InputError(
            f"{option('judge')} names {listed(strays)}, which is no model here. Give one judge, or one by each "
            "model's name."
        )


def judges_of(models: Sequence[Model], options: Options) -> dict[str, Column]:
    check_judged(given := options.judge, names := [model.name for model in models])
    if isinstance(given, Mapping):
        return {name: as_column(each, f"judge[{name!r}]") for name, each in given.items()}
    return {} if given is None else dict.fromkeys(names, as_column(given, "judge"))


def _keys(models: Sequence[Model], judges: Mapping[str, Column], options: Options) -> list[Key]:
    """From the most telling to the least."""
    values, scores = list[Key](), list[Key]()
    for model in models:
        called = None if options.outcome is not None else _called(model, options)
        values += [] if called is None else [_key(called)._replace(is_score=False)]
        if model.name in judges:
            key = _key(judges[model.name])
            (scores if key.is_score else values).append(key)
        if options.outcome is None and model.scores is not None and model.scores.levels is None:
            highest = model.scores.values.reshape(len(model.scores.values), -1).max(axis=1)
            scores.append(Key(highest, True, Column(model.scores.name, highest)))
    return values + scores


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
        return np.where(np.maximum(labels, expected) >= FEWEST_OF_VALUE, np.arange(len(labels)), len(labels))[
            codes
        ]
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
        order, sizes = np.argsort(cells, kind="stable"), np.bincount(cells)
        labels, parts, starts = (
            np.bincount(cells, labelled),
            np.zeros(len(cells), int),
            np.cumsum(sizes) - sizes,
        )
        # The first key always splits: rows may have been labelled by it.
        for cell in np.flatnonzero(labels >= (FEWEST_OF_RANGE if number else 1)).tolist():
            rows = order[starts[cell] : starts[cell] + sizes[cell]]
            parts[rows] = _parts(key, rows, labelled) + 2
        cells = group_numbers(cells * (parts.max() + 1) + parts)[0]
    return cells


class Population(NamedTuple):
    """All the rows, as weights and strata of the labelled ones."""

    options: Options
    labelling: Labelling
    judges: dict[str, Column]
    notes: list[str]

    def settle(self, inputs: Inputs) -> Inputs:
        """`inputs` were read with these options, and with the judges among their columns."""
        strata = inputs.sampling.strata
        assert strata is not None
        own = self.labelling._replace(sizes=self.labelling.sizes[strata.names])
        inputs.sampling = inputs.sampling._replace(strata=strata._replace(labelling=own))
        inputs.judges = {
            name: each.take(inputs.columns["\0row"].astype(np.intp)) for name, each in self.judges.items()
        }
        del inputs.columns["\0row"]
        inputs.notes += self.notes
        return inputs


def population_of(truth: Column, models: Sequence[Model], options: Options) -> Population | None:
    """None where every row has its truth, so that there is nothing to stand in for."""
    options.refuse(
        ["fold", "run", "abstain", "flatten", "entities", "counts"], "few of the rows are labelled"
    )
    if options.outcome is None:
        options.refuse(["query"], "few of the rows are labelled, and a list is scored whole")
    judges, rows = judges_of(models, options), np.arange(len(truth.values))
    answers = [each for model in models for each in model[1:] if each is not None]
    strata = [] if options.strata is None else [as_column(options.strata, "strata")]
    (kept, *_), sampling, _ = gather(
        [Column(truth.name, rows), *answers, *strata], [*judges.values()], weights=options.weights
    )
    masses, gaps = np.zeros(len(rows)), truth.missing()
    masses[kept.values] = 1 if sampling.weights is None else sampling.weights
    if gaps is None or not masses[gaps].any():
        options.refuse(["judge"], "every row has its truth")
        return None
    if not (labelled := ~gaps & (masses > 0)).any():
        raise InputError(f"No row of {truth.name} is labelled. Choose some to label with fourfold's sample.")
    # In a sample that was drawn by strata their sizes are known, and only a judge could add to them.
    is_drawn = bool(strata) and sampling.weights is not None and not judges
    first = [_key(each)._replace(is_score=False) for each in strata]
    keys = [] if is_drawn else _keys(models, judges, options)
    cells = _cells(group_numbers(first[0].values)[0] if first else 0 * rows, keys, labelled)
    whole, seen, squares = (
        np.bincount(cells, each) for each in (masses, masses * labelled, (masses / masses.max()) ** 2)
    )
    with np.errstate(all="ignore"):
        weights = np.where(labelled, masses * (whole / seen)[cells], 0)
        sizes = np.full(len(whole), np.inf) if is_drawn else (whole / masses.max()) ** 2 / squares
    unknown = masses * (seen == 0)[cells]
    sides = {
        model.name: _mass_by_call(_called(model, options), unknown)
        for model in models
        if options.outcome is None
    }
    labelling = Labelling(
        sizes, int((masses > 0).sum()), sampling.weights is None, float(unknown.sum()), sides
    )
    notes = [_assumption(labelling, labelled, "stratum" if is_drawn else _cell_words(first, keys, judges))]
    if unknown.any():
        notes.append(_empty_cells(cells, unknown, masses.sum(), first + keys))
    if options.cluster is not None:
        # Clusters cross the cells, which then give weights alone.
        cells, labelling = (
            cells * 0 if not is_drawn else cells,
            labelling._replace(sizes=np.full(len(whole), np.inf)),
        )
    return Population(options.but(weights=weights, strata=cells), labelling, judges, notes)


def _mass_by_call(called: Column | None, masses: Array) -> dict[Label, float]:
    if called is None or not masses.any() or called.name.startswith("the highest"):
        return {}
    coded = with_levels(called)
    return dict(zip(coded.levels or (), np.bincount(coded.values, masses).tolist(), strict=False))


def _cell_words(strata: Sequence[Key], keys: Sequence[Key], judges: Mapping[str, Column]) -> str:
    calls = [
        key for key in keys if not key.is_score and not any(key.column is each for each in judges.values())
    ]
    words = ["stratum"] * len(strata) + ["prediction"] * bool(calls) + ["judge's answer"] * bool(judges)
    return joined(words + ["range of score"] * any(key.is_score for key in keys)) if words or keys else ""


def _assumption(labelling: Labelling, labelled: Array, cell: str) -> str:
    return (
        f"{labelled.sum():,} of {counted(labelling.rows, 'row')} are labelled, and stand for the others"
        + (f" of the same {cell}. Among such rows, the" if cell else ". The")
        + " labelled ones are taken to have been chosen by chance."
    )


def _empty_cells(cells: Array, unknown: Array, whole: float, keys: Sequence[Key]) -> str:
    masses = np.bincount(cells, unknown)
    largest = [
        " and ".join(filter(None, (key.among(np.flatnonzero(cells == cell)) for key in keys)))
        or "the values are rare"
        for cell in np.argsort(-masses)[: min(3, np.count_nonzero(masses))].tolist()
    ]
    return (
        f"No row is labelled in {counted(int(np.count_nonzero(masses)), 'cell')}, with {unknown.sum() / whole:.2%} of "
        f"the rows: where {'; where '.join(dict.fromkeys(largest))}. The values are of the other rows, and the "
        "intervals take in all that these could hold."
    )


def refuse_biased_drop(truth: Column, models: Sequence[Model], options: Options) -> None:
    """Rows that were chosen for labelling by their predictions are no sample of the rest."""
    gaps, (_, predicted, scores) = truth.missing(), models[0]
    if (
        gaps is None
        or truth.repeats is not None
        or not 0.5 < gaps.mean() < 1
        or None in options.meaning.ignore
    ):
        return
    answers = predicted if scores is None or scores.values.ndim > 1 else scores
    answers = answers or _called(models[0], options)
    if answers is None or answers.values.ndim > 1 or len(answers.values) != len(gaps):
        return
    key = _key(answers)
    codes = (
        np.searchsorted(np.quantile(key.values, np.arange(1, 10) / 10, method="lower"), key.values)
        if key.is_score
        else key.values
    )
    kept, dropped = (np.bincount(codes, marks, codes.max() + 1) for marks in (~gaps, gaps))
    # Half the summed gaps between the two distributions, beyond three times what chance gives
    shares = (kept + dropped) / len(gaps)
    noise = np.sqrt(shares * (1 - shares) / kept.sum()).sum() / 2
    if np.abs(kept / kept.sum() - dropped / dropped.sum()).sum() / 2 > 0.05 + 3 * noise:
        raise InputError(
            f"{truth.name} is empty in {gaps.mean():.0%} of the rows, whose values of {answers.name} differ clearly "
            f"from the others'. Dropping them would bias every figure. Give {option('missing', 'unlabelled')}, so that "
            f"the labelled rows stand for them. If they are no part of the question, give "
            + (option("ignore", "") if on_command_line.get() else "ignore=float('nan')")
            + "."
        )


def refuse_unknown(inputs: Inputs) -> None:
    """Only a report's intervals can take in a cell with no label."""
    strata = inputs.sampling.strata
    if strata and strata.labelling and strata.labelling.unknown:
        raise InputError(
            f"{inputs.notes[-1].partition(' The values')[0]} Label some of those, or use evaluate."
        )
