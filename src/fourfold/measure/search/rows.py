"""The rows and columns of a search. Each feature is reduced to a byte or two a row as soon as it is read.

A search asks only for sums over parts of the rows, and for the records of subsets. In memory there is one part.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from fourfold.arrays import Array, Values
from fourfold.errors import InputError, listed, option
from fourfold.inputs.column import Column, present
from fourfold.inputs.containers import as_column
from fourfold.inputs.features import FEW_VALUES, Feature, as_feature, is_identifier, of_moments, restates
from fourfold.measure.backends import roles_of
from fourfold.measure.distributed.backend import Dataset, Item, Merge, Result
from fourfold.measure.memory.answers import Answers
from fourfold.measure.memory.binary import BinaryAnswers
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.memory.record import record_part
from fourfold.measure.record import Record
from fourfold.metrics.calibration import oe_ratio
from fourfold.metrics.probabilities import brier
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.slice_columns import SliceColumn, given_columns
from fourfold.reading.tables import load
from fourfold.sources.frames import Frame, frame_column
from fourfold.sources.joining import Join
from fourfold.sources.number_text import MISSING_WORDS
from fourfold.sources.table import Request, Role, Table, named_as, usual_role
from fourfold.summaries.classes.answers import LabelPairs

# The pairs grow with the square of this.
MOST_FEATURES = 200
ROWS_INSPECTED = 2000
# Two models' probabilities differ by less than they vary: by at most this share of the larger variance.
ALIKE = 0.8
# Digits, with marks and an exponent. A leading zero makes a code, such as 007.
_NUMBER = re.compile(r"[-+−]?((?!0\d)\d[\d.,' ]*|[.,]\d+|inf(inity)?)(e[-+]?\d+)? ?%?", re.IGNORECASE)

_IDS, _OUTPUTS, _LISTS = "IDs or free text", "labels or a model's answers, going by the name", "lists"
_TRUTH, _RIVALS, _FOLDS = "numbers from which the truth follows", "other models' scores", "folds"
_SCORE_NAME = re.compile(r"(^|[\W_])(p|prob|proba|probability|pred|score|yhat)\d*($|[\W_])", re.IGNORECASE)


class Run(NamedTuple):
    """Consecutive bins of one feature: a range, a category or the missing values."""

    feature: int
    start: int
    stop: int


Rule: TypeAlias = tuple[Run, ...]
FeatureBins: TypeAlias = Sequence[Array] | Mapping[int, Array]  # by feature, each row's
Fetch: TypeAlias = Callable[[list[Request]], dict[Request, Column]]


class Subset(NamedTuple):
    """The rows that meet a rule, or else the `rest`, among those that meet none of the rules set `aside`."""

    rule: Rule = ()
    aside: tuple[Rule, ...] = ()
    hole: Rule | None = None  # the rows that meet this belong to the rest
    is_rest: bool = False
    # If given, the rows of both sides stay, and these multiply their weights: the rest's and its own, by class.
    factors: Array | None = None

    @property
    def rest(self) -> Subset:
        return self._replace(is_rest=not self.is_rest)

    def marks(self, bins: FeatureBins, rows: int) -> Array:
        marked = np.ones(rows, bool)
        for feature, start, stop in self.rule:
            marked &= (start <= bins[feature]) & (bins[feature] < stop)
        if self.hole is not None:
            marked &= ~Subset(self.hole).marks(bins, rows)
        marked = ~marked if self.is_rest else marked
        for rule in self.aside:
            marked &= ~Subset(rule).marks(bins, rows)
        return marked


EVERY_ROW = Subset()


class Part(NamedTuple):
    """Some rows, with all those of their clusters."""

    bins: FeatureBins
    models: Sequence[Answers]

    @property
    def classes(self) -> Array | None:
        """Each row's true one, unless it may have several."""
        if isinstance(model := self.models[0], BinaryAnswers):
            return model.truth
        return pairs.true if isinstance(pairs := getattr(model, "labels", None), LabelPairs) else None

    def chosen(self, subset: Subset) -> tuple[Array, Array | None]:
        """A subset's rows, and the weights of all."""
        rows, weights = self.models[0].sampling[:2]
        if (factors := subset.factors) is None:
            return np.flatnonzero(subset.marks(self.bins, rows)), weights
        own = factors[subset.marks(self.bins, rows).view(np.uint8), self.classes]
        return np.flatnonzero(own), own if weights is None else own * weights


class OnePart(Dataset[Item]):
    def __init__(self, item: Item) -> None:
        self._item = item

    def reduce(self, doing: str, read: Callable[[Item], Result], merge: Merge[Result]) -> Result:
        return read(self._item)

    def map(self, work: Callable[[Item], Result | None]) -> Dataset[Result]:
        return OnePart(cast(Result, work(self._item)))


@dataclass(eq=False)
class SearchRows:
    """In memory. On disk and on Spark, `inputs` and `models` are of the representative rows."""

    inputs: Inputs
    models: Sequence[Answers]
    features: list[Feature]
    skipped: dict[str, str]  # what each column that was left out holds
    sample: Part  # from which bins are chosen
    parts: Dataset[Part]

    def stored(self, parts: Dataset[Item]) -> Dataset[Item]:
        """For what was made from `parts`, and will be read many times."""
        return parts

    def only(self, metrics: Sequence[str] | None) -> list[Answers]:
        return [model if metrics is None else model.only(metrics) for model in self.models]

    def record(self, subset: Subset, options: Options, metrics: Sequence[str] | None) -> Record:
        """On some metrics or else on all, with the curves and the wrong rows."""
        rows, weights = (None, None) if subset is EVERY_ROW else self.sample.chosen(subset)
        models = self.only(metrics)
        if subset.factors is not None:
            sampling = self.inputs.sampling.unclustered()._replace(weights=weights)
            models = [replace(model, sampling=sampling) for model in models]
        named = {given.name: model for given, model in zip(self.inputs.models, models, strict=True)}
        record = record_part(named, rows, options, self.inputs if metrics is None else None)
        if rows is None or not record.wrong:
            return record
        wrong = {name: kept._replace(rows=rows[kept.rows]) for name, kept in record.wrong.items()}
        return record._replace(wrong=wrong)


def searched_answers(inputs: Inputs, options: Options) -> list[Answers]:
    """With `oe_ratio` among the metrics, if the scores allow it: it says which way they are off in a slice."""
    for at, model in enumerate(models := [*read_answers(inputs, options)]):
        if isinstance(model, BinaryAnswers) and brier.name in (selection := model.plan.selection).metrics:
            selection = selection._replace(metrics=selection.metrics | {oe_ratio.name: oe_ratio})
            models[at] = replace(model, plan=model.plan._replace(selection=selection))
    return models


class SearchedColumns:
    """Those that were named, or else all the others of a table but what is no feature."""

    def __init__(
        self, features: Values, y_true: Values, models: list[Model], options: Options, table: Table | None
    ) -> None:
        self.may_skip, self.skipped = features is None, dict[str, str]()
        if features is not None:
            if isinstance(features, np.ndarray) and features.ndim == 2:
                features = {f"x{number}": column for number, column in enumerate(features.T)}
            if not (columns := given_columns(features, "features", options, table)):
                raise InputError(f"{option('features')} has no columns. Give one or more.")
        elif table is None:
            raise InputError(
                f"Give the columns to search as {option('features')}: a frame, or a dict of columns. "
                f"Or pass all the columns as {option('data')}, and name the truth and the answers."
            )
        else:
            roles = roles_of(table, y_true, models, options.but(metrics=None))
            used = {request.column for request in roles.requests}
            used |= set(table.on if isinstance(table, Join) else ())
            others = [name for name in table.columns if name not in used]
            self.skipped = {name: _OUTPUTS for name in others if usual_role(name)}
            self.skipped |= dict.fromkeys(named_as("fold", others), _FOLDS)
            self.skipped |= {name: _LISTS for name in getattr(table, "nested", ()) if name in others}
            columns = [SliceColumn(name, name, None, name) for name in others if name not in self.skipped]
        if len(columns) > MOST_FEATURES:
            raise InputError(
                f"There are {len(columns):,} columns to search, and the limit is {MOST_FEATURES}, since each is "
                f"paired with every other. Name the ones that matter with {option('features')}."
            )
        self.columns = columns

    def feature(self, column: SliceColumn, values: Values, share: float = 1) -> Feature | None:
        """From the values of some share of the rows. None if the column is left out."""
        if isinstance(found := _feature(column, values, self.may_skip, share), Feature):
            return found
        self.skipped[column.name] = found
        return None

    def screened(self, features: list[Feature], truth: Column, scores: Column | None) -> list[Feature]:
        """Without what the truth follows from, and other models' scores. One feature at least must be left."""
        for each in features if self.may_skip else ():
            if (is_score := _is_a_score(each, scores)) or restates(each, truth):
                self.skipped[each.name] = _RIVALS if is_score else _TRUTH
        if features := [each for each in features if each.name not in self.skipped]:
            return features
        others = f" {listed(self.skipped)} would be left out." if self.skipped else ""
        raise InputError(
            f"There is no column to search, beside the truth and the answers.{others} "
            f"Add columns that describe the rows, or name some with {option('features')}."
        )


def loaded_rows(y_true: Values, models: list[Model], wanted: SearchedColumns, options: Options) -> SearchRows:
    features, coded = [], {}
    for column, values in zip(wanted.columns, _values(wanted.columns, options), strict=True):
        if feature := wanted.feature(column, values):
            features.append(feature)
            name = f"column {column.name!r}" if column.is_named else column.argument
            # As columns to slice by, the codes are checked against the others and lose the same rows.
            index = values.index if hasattr(values, "iloc") else None
            coded[feature.name] = Column(name, feature.codes, row_index=index)
    inputs = load(y_true, models, options.but(by_each=coded or None, join=None))
    features = [feature._replace(codes=inputs.by[feature.name].values) for feature in features]
    features = wanted.screened(features, inputs.truth, inputs.models[0].scores)
    inputs = replace(inputs, by={}, provenance=inputs.provenance._replace(by_each=None))
    whole = Part([feature.codes for feature in features], searched_answers(inputs, options))
    return SearchRows(inputs, whole.models, features, wanted.skipped, whole, OnePart(whole))


def _is_a_score(feature: Feature, scores: Column | None) -> bool:
    """Whether it holds probabilities that are named as a score, or that are much like the model's own."""
    if feature.kind != "numbers" or feature.size <= FEW_VALUES:
        return False
    edges, step = np.array(feature.values, float), 1 + len(feature.codes) // ROWS_INSPECTED
    if edges[0] < 0 or edges[-1] > 1:
        return False
    if (is_named := bool(_SCORE_NAME.search(feature.name))) or scores is None or scores.values.ndim > 1:
        return is_named
    own, other = scores.values[::step], edges.take(feature.codes[::step], mode="clip")
    with np.errstate(all="ignore"):
        return bool(np.mean((own - other) ** 2) < ALIKE * max(own.var(), other.var()))


def _feature(column: SliceColumn, values: Values, may_skip: bool, share: float) -> Feature | str:
    """Or else what the column holds, if that is a reason to skip it."""
    if column.binning is None and (dates := of_moments(column.name, values)) is not None:
        return dates
    if column.is_named and not isinstance(values, Column):
        try:
            values = frame_column(values, Request(column.given, column.role))
        except InputError:
            if may_skip:
                return _LISTS
            raise
    if may_skip and (values.values.ndim > 1 or any(isinstance(v, tuple) for v in (values.levels or ())[:9])):
        return _LISTS
    if isinstance(values, np.ndarray):
        values = values.reshape(-1)  # for sequences and masks, it may have a value for each element
    read = as_column(values, column.argument)
    if not len(read.values):
        return Feature(column.name, "categories", np.zeros(0, np.uint8), [])
    if may_skip and is_identifier(column.name, read):
        # In a sample, values that come twice in all the rows would repeat this often.
        own = present(read)
        if share == 1 or len(own) - len(np.unique(own)) < share * len(own) / 2:
            return _IDS
    return as_feature(column.name, column.cut(read))


def _values(columns: list[SliceColumn], options: Options) -> Iterator[Values]:
    """Those of a frame come one at a time, and those of files in one pass."""
    table, drops, read = options.data, options.missing == "drop", {}
    if table is not None and not isinstance(table, Frame):
        named = [column for column in columns if column.is_named]
        read = typed_columns(table, named, partial(table.fetched, drop_unmatched=drops), drops)
    for column in columns:
        if isinstance(table, Frame) and column.is_named:
            yield table.as_stored(table.resolve(column.given))
        else:
            yield read.pop(column.name)[1] if read and column.is_named else column.given


def typed_columns(
    table: Table, columns: list[SliceColumn], fetch: Fetch, drops: bool = False, guess: bool = True
) -> dict[str, tuple[Request, Column]]:
    """A file does not say which of its columns hold numbers, so the first rows do, if asked to `guess`."""

    def read(wanted: list[SliceColumn], numbers: list[str]) -> dict[str, tuple[Request, Column]]:
        roles: list[Role] = ["number" if own.name in numbers else own.role for own in wanted]
        asked = [*map(Request, (table.resolve(own.given) for own in wanted), roles)]
        found = fetch(asked)
        return {own.name: (request, found[request]) for own, request in zip(wanted, asked, strict=True)}

    plain = [each for each in columns if guess and each.binning is None]
    first = table.opening(ROWS_INSPECTED).read(keys=[each.given for each in plain], drop_unmatched=drops)
    try:
        loaded = read(columns, [each.name for each in plain if _spells_numbers(first.keys[each.given])])
    except InputError:  # some column turns to text further down
        loaded = read(columns, [])
    for column in plain:
        if _spells_numbers(loaded[column.name][1]):
            with suppress(InputError):
                loaded |= read([column], [column.name])
    return loaded


def _spells_numbers(column: Column) -> bool:
    texts = map(str, (column.levels or ())[:ROWS_INSPECTED])
    written = [text for text in texts if text.lower() not in MISSING_WORDS]
    return bool(written) and all(map(_NUMBER.fullmatch, written))
