"""Chooses the rows that are worth a true label, and says what margins they should give."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fourfold.api.compare import compare, named_models
from fourfold.api.evaluate import evaluate, with_plain_thresholds
from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.column import as_text
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import check_whole
from fourfold.inputs.scores import require_predictions
from fourfold.measure import drawing
from fourfold.measure.backends import backend_or_options, table_and_options
from fourfold.measure.drawing import WRONG, Allocation, Presample, Rater
from fourfold.options import Options, ScoreTypes
from fourfold.reading.inputs import Model
from fourfold.reading.rows import check_indexes
from fourfold.reading.tables import column_names
from fourfold.results.sample import Margins, Sample
from fourfold.sources.table import STRATUM, WEIGHT, Record, Table, loose
from fourfold.views.tidy import Columns
from fourfold.wording.notes import positive_example

FEWEST, MOST = 20, 100_000
TRIALS, METRICS = 5, ["precision", "recall", "f1", "accuracy"]
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*(e[-+]?\d+)?|\de-\d+", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?(e[-+][0-9]+)?")


def sample(
    y_pred: Values = None,
    y_score: Values = None,
    *,
    size: int,
    judge: Values = None,
    threshold: Any = None,
    score_type: ScoreTypes = None,
    positive: Label | None = None,
    y_true: str | None = None,
    seed: int = 0,
    data: Any = None,
    join: Any = None,
    on: str | Sequence[str] | None = None,
    encoding: str | None = None,
    memory_limit: str | int | None = None,
) -> Sample:
    """Choose the rows to label, so that few labels give true figures with narrow intervals.

    The other options are those of `evaluate`.

    Args:
        y_pred: The predicted labels. Two columns, or a mapping from names, are models to be compared.
        y_score: The scores, likewise. A pattern such as "p_*", or three columns or more, are one model's classes.
        size: How many rows to choose.
        judge: A cheap label or probability on every row.
        y_true: The column for the true labels, which is added if there is none. By default "label".
        seed: The same seed chooses the same rows.

    >>> rows = sample(y_score=[0.01] * 990 + [0.9] * 10, size=100).to_pandas()
    >>> rows.value_counts(["score", "weight"]).to_dict()
    {(0.01, 11.0): 90, (0.9, 1.0): 10}
    """
    size = check_whole("size", size, FEWEST, MOST)
    reading = {"data": data, "join": join, "on": on, "encoding": encoding, "memory_limit": memory_limit}
    options = Options(threshold=threshold, score_type=score_type, positive=positive, seed=seed, **reading)
    if not (models := _models(y_pred, y_score, options)):
        if judge is None:
            raise InputError(
                f"Give {option('y_score')}, {option('y_pred')} or {option('judge')} to choose the rows by."
            )
        options.refuse(["positive"], "there is no model")
    if not any(model.scores is not None for model in models):
        options.refuse(["threshold", "score_type"], "no scores are given")
    if data is None:
        models, judge, options.data = _as_table(models, judge)
    named = [judge, *(each for model in models for each in model[1:])]
    with table_and_options(options, named) as (table, options):
        models = [
            Model(name, _named(table, labels), _named(table, scores)) for name, labels, scores in models
        ]
        judges = [_judge(table, name) for name in column_names("judge", judge)]
        truth = _truth_column(table, y_true, [*models, *judges])
        raters = _raters(models, judges, with_plain_thresholds(options))
        requests = [request for rater in raters for request in rater.requests]
        with backend_or_options(None, [*models, *judges], options) as way:
            if isinstance(way, Options):
                passes = [drawing.in_memory(table.fetch(requests, False))] * 2
            else:
                passes = [way.batches(requests).reduce, way.whole_batches(requests).reduce]
            presample = drawing.presample_of(passes[0], raters, size, options.seed)
            called = _positive_class(presample, raters[0], positive)
            allocation = Allocation(presample, size, called)
            handles, strata, weights = drawing.drawn(passes[1], raters, allocation, options.seed)
            records = table.take(handles, [name for name, role in requests if role == "number"])
    columns, notes = _columns(table, records, truth)
    return Sample(
        columns | {STRATUM: (strata + 1).tolist(), WEIGHT: weights.tolist()},
        partial(_margins, presample, allocation, raters, called),
        _arguments(truth, models, raters, options),
        [*table.notes, *notes],
    )


def _models(y_pred: Values, y_score: Values, options: Options) -> list[Model]:
    def are_models(given: Values, most: float) -> bool:
        is_list = options.data is not None and isinstance(given, list | tuple)
        return isinstance(given, Mapping) or (is_list and 2 <= len(given) <= most)

    if not (are_models(y_pred, math.inf) or are_models(y_score, 2)):
        return [] if y_pred is y_score is None else [Model("", y_pred, y_score)]
    labels, scores = ({each: each} if isinstance(each, str) else each for each in (y_pred, y_score))
    return named_models(labels, scores, options)


def _as_table(models: list[Model], judge: Values) -> tuple[list[Model], str | None, dict[str, Values]]:
    """Values in memory become columns, beside the position of each row."""
    data: dict[str, Values] = {}

    def column(name: str, values: Values) -> str | None:
        if values is None:
            return None
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise InputError(
                f"{shown(values)} has no rows. If it names a column, give its table as {option('data')}."
            )
        data[name] = values.to_numpy() if hasattr(values, "columns") else values
        return name

    models = [
        Model(name, column(f"{name} prediction".strip(), labels), column(f"{name} score".strip(), scores))
        for name, labels, scores in models
    ]
    judge = column("judge", judge)
    check_indexes(data)
    return models, judge, {"row": range(len(next(iter(data.values())))), **data}


def _named(table: Table, given: Values) -> list[str] | None:
    typed = column_names("each model", given, several=True)
    return [name for entry in typed for name in table.matching(entry)] or None


def _judge(table: Table, name: str) -> Model:
    is_score = any(text and _FRACTION.fullmatch(text) for (text,) in table.look([name], "first"))
    return Model("", None, [table.resolve(name)]) if is_score else Model("", [table.resolve(name)], None)


def _truth_column(table: Table, given: str | None, raters: list[Model]) -> str:
    known = {loose(name): name for name in table.columns}
    if STRATUM in known and WEIGHT in known:
        raise InputError(
            f"{table.name} has the columns {listed([STRATUM, WEIGHT])}, so it is a sample. Choose from all the rows."
        )
    answers = (loose(name) for _, *columns in raters for names in columns for name in names or ())
    taken = {STRATUM, WEIGHT, *answers}
    (truth,) = column_names(
        "y_true", ("true_label" if "label" in taken else "label") if given is None else given
    )
    if loose(truth) in taken:
        raise InputError(
            f"The column {shown(truth)} cannot also hold the truth. Give {option('y_true')} another name."
        )
    return known.get(loose(truth), truth)


def _raters(models: list[Model], judges: list[Model], options: Options) -> list[Rater]:
    def own(argument: str, model: Model) -> Any:
        if not isinstance(given := getattr(options, argument), Mapping):
            return getattr(given, "threshold", given) if model.scores else None
        if strays := given.keys() - {name for name, _, scores in models if scores}:
            raise InputError(f"{option(argument)} names {listed(strays)}, which is no model with scores.")
        return getattr(given.get(model.name), "threshold", given.get(model.name))

    raters = []
    for model in models:
        require_predictions(score_type := ScoreType.named(own("score_type", model)), bool(model.predicted))
        raters.append(Rater(model.predicted, model.scores, score_type, own("threshold", model)))
    return [*raters, *(Rater(labels, scores, is_judge=True) for _, labels, scores in judges)]


def _positive_class(presample: Presample, rater: Rater, positive: Label | None) -> str | None:
    """As the first model's calls spell it. None for many classes."""
    classes = sorted({calls[0] for calls in presample.combinations if calls[0] is not None})
    if not rater.predicted:
        return "1" if presample.is_of_positive or {*classes} == {"0", "1"} else None
    if sum(bool(_FRACTION.fullmatch(name)) for name in classes) > FEWEST:
        raise InputError(
            f"The predictions include {listed(classes[1:3])}. If they are scores, give {option('y_score')}."
        )
    wanted = {"1", "1.0", "true"} if positive is None else {as_text(positive).casefold()}
    if (found := next((name for name in classes if name.casefold() in wanted), None)) or not classes[1:]:
        return found if len(classes) <= 2 or rater.is_judge else None
    if len(classes) == 2 and not rater.is_judge:
        raise InputError(
            f"The predictions are {listed(classes)}. Say which one is positive, {positive_example(classes)}."
        )
    return classes[-1] if rater.is_judge else None


def _columns(table: Table, records: list[Record], truth: str) -> tuple[Columns, list[str]]:
    columns: Columns = {}
    notes = [f"The rows keep what their column {shown(truth)} holds."] * (truth in table.columns)
    for name in dict.fromkeys([*table.columns, *records[0], truth]):
        cells = [record.get(name) for record in records]
        if loose(name) in (STRATUM, WEIGHT):
            notes.append(f"The column {shown(name)} is now {shown(name := f'input_{name}')}.")
        columns[name] = _as_numbers(cells) if table.from_file else cells
    return columns, notes


def _as_numbers(cells: list[object]) -> list[object]:
    """A text file's column, if that changes no cell's spelling, as it would that of 007."""
    if not all(isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) for cell in cells if cell is not None):
        return cells
    numbers = [json.loads(str(cell)) if cell else None for cell in cells]
    return numbers if [None if each is None else str(each) for each in numbers] == cells else cells


def _arguments(truth: str, models: list[Model], raters: list[Rater], options: Options) -> dict[str, Any]:
    """Those that evaluate the rows, or compare the models on them."""

    def by_model(values: Sequence[Any]) -> Any:
        own = (each[0] if isinstance(each, list) and not each[1:] else each for each in values)
        found = {model.name: each for model, each in zip(models, own, strict=False) if each is not None}
        return found or None if models[1:] else next(iter(found.values()), None)

    found = {
        "y_true" if models else "outcome": truth,
        "y_pred": by_model([model.predicted for model in models]),
        "y_score": by_model([model.scores for model in models]),
        "threshold": by_model([rater.threshold for rater in raters]),
        "score_type": by_model([rater.score_type.value for rater in raters]),
        "positive": options.positive,
    }
    sampling = {"weights": WEIGHT, "strata": STRATUM, "missing": "unlabelled"}
    return {name: value for name, value in found.items() if value is not None} | sampling


def _margins(
    presample: Presample, allocation: Allocation, raters: Sequence[Rater], positive: str | None
) -> Margins:
    """Of the first model, or of its difference from a second that answers in the same way.

    Labels are made up for the sample, and evaluated as true ones would be.
    """
    first, *others = raters
    is_paired = bool(others) and not others[0].is_judge and bool(first.predicted) == bool(others[0].predicted)
    calls = np.array([each[: 1 + is_paired] for each in presample.combinations], str)
    if positive is None and not first.is_judge:
        calls = np.unique(calls, return_inverse=True)[1].reshape(calls.shape)
    else:
        calls = (calls == positive).astype(int)
    calls, classes = calls[presample.codes], max(2, calls.max() + 1)
    doubts, basis = allocation.doubts, f"about {WRONG:.0%} of the calls for each rarer class are wrong"
    chances = first.score_type.probabilities(presample.scores)
    are_chances = first.scores and not first.score_type.is_marker and 0 <= chances.min() <= chances.max() <= 1
    if are_chances and not others:
        doubts = np.where(presample.is_of_positive & (calls[:, 0] == 0), chances, 1 - chances)
        basis = "the scores are calibrated"
    metrics = ["prevalence"] if first.is_judge else METRICS
    random = np.random.default_rng(0)

    def some(rows: Array, count: int) -> Array:
        return random.choice(rows, (TRIALS, count), p=presample.weights[rows] / presample.weights[rows].sum())

    def margins(rows: Array, **sampling: Array) -> list[float]:
        called, other = calls[rows, 0], calls[some(np.arange(len(calls)), allocation.planned.sum()), 0]
        # A wrong row is of the second model's class, or else of another.
        other = np.where(other == called, (other + 1) % classes, other)
        other = np.where(calls[rows, -1] == called, other, calls[rows, -1])
        truths, widths = np.where(random.random(rows.shape) < doubts[rows], other, called), []
        options: Any = {"metrics": metrics, "classes": range(classes), **sampling}
        for truth, own in zip(truths, rows, strict=True):
            found = (
                compare(truth, {"a": calls[own, 0], "b": calls[own, 1]}, **options)["b"]
                if is_paired
                else evaluate(truth, calls[own, 0], **options)
            )
            widths.append([found[name].high - found[name].low for name in metrics])
        return (np.sort(widths, axis=0)[TRIALS // 2] / 2).tolist()  # an undefined one sorts last

    strata, planned = allocation.of_pilot, allocation.planned
    chosen = np.hstack([some(np.flatnonzero(strata == at), count) for at, count in enumerate(planned)])
    weights = np.repeat(np.bincount(strata, presample.weights) / planned, planned)
    return Margins(
        ["mean" if name == "prevalence" else name for name in metrics],
        margins(chosen, weights=weights, strata=strata[chosen[0]]),
        margins(some(np.arange(len(calls)), allocation.planned.sum())),
        f"Margins {'of the difference ' * is_paired}to expect, if {basis}",
    )
