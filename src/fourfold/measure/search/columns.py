"""Loads the rows of a search. Each feature is reduced to a byte or two a row as soon as it is read."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.features import FEW_VALUES, Feature, as_feature, is_identifier, of_moments, restates
from fourfold.measure.backends import backend_or_options, roles_of
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.slice_columns import SliceColumn, given_columns
from fourfold.reading.tables import load
from fourfold.sources.frames import Frame, frame_column
from fourfold.sources.joining import Join
from fourfold.sources.number_text import MISSING_WORDS
from fourfold.sources.table import Request, Table, named_as, usual_role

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


class SearchInput(NamedTuple):
    inputs: Inputs
    features: list[Feature]
    skipped: dict[str, str]  # what each column that was left out holds


def load_features(y_true: Values, models: list[Model], features: Values, options: Options) -> SearchInput:
    if options.data is None:
        if features is None:
            raise InputError(
                f"Give the columns to search as {option('features')}: a frame, or a dict of columns. "
                f"Or pass all the columns as {option('data')}, and name the truth and the answers."
            )
        return _loaded(y_true, models, options, _given(features, options, None), None, False)
    with backend_or_options(y_true, models, options) as way:
        if isinstance(way, Options):
            table, skipped = way.data, dict[str, str]()
            if features is None:
                names, skipped = _other_columns(table, y_true, models, way)
                columns = [SliceColumn(name, name, None, name) for name in names]
            else:
                columns = _given(features, options, table)
            # Only now is it known how much has to fit in memory.
            named = [column.given for column in columns if column.is_named]
            with backend_or_options(y_true, models, replace(way, by_each=named or None)) as way:
                if isinstance(way, Options):
                    way = replace(way, by_each=None, join=None)
                    found = _loaded(y_true, models, way, columns, table, features is None)
                    return found._replace(skipped=skipped | found.skipped)
        raise way.refusal("The search for slices", "Search a random sample of the rows")


def _given(features: Values, options: Options, table: Table | None) -> list[SliceColumn]:
    if isinstance(features, np.ndarray) and features.ndim == 2:
        features = {f"x{number}": column for number, column in enumerate(features.T)}
    if not (columns := given_columns(features, "features", options, table)):
        raise InputError(f"{option('features')} has no columns. Give one or more.")
    return columns


def _other_columns(
    table: Table, y_true: Values, models: list[Model], options: Options
) -> tuple[list[str], dict[str, str]]:
    used = {request.column for request in roles_of(table, y_true, models, options.but(metrics=None)).requests}
    used |= set(table.on if isinstance(table, Join) else ())
    others = [name for name in table.columns if name not in used]
    skipped = {name: _OUTPUTS for name in others if usual_role(name)}
    skipped |= dict.fromkeys(named_as("fold", others), _FOLDS)
    return [name for name in others if name not in skipped], skipped


def _loaded(
    y_true: Values,
    models: list[Model],
    options: Options,
    columns: list[SliceColumn],
    table: Table | None,
    may_skip: bool,
) -> SearchInput:
    if len(columns) > MOST_FEATURES:
        raise InputError(
            f"There are {len(columns):,} columns to search, and the limit is {MOST_FEATURES}, since each is paired "
            f"with every other. Name the ones that matter with {option('features')}."
        )
    features, skipped, coded = [], {}, {}
    for column, values in zip(columns, _values(columns, table, options), strict=True):
        feature = _feature(column, values, may_skip)
        if isinstance(feature, str):
            skipped[column.name] = feature
            continue
        features.append(feature)
        name = f"column {column.name!r}" if column.is_named else column.argument
        # As columns to slice by, the codes are checked against the others and lose the same rows.
        coded[feature.name] = Column(
            name, feature.codes, row_index=values.index if hasattr(values, "iloc") else None
        )
    if not features:
        raise _nothing_to_search(skipped)
    inputs = load(y_true, models, replace(options, by_each=coded))
    features = [feature._replace(codes=inputs.by[feature.name].values) for feature in features]
    skipped |= {each.name: _TRUTH for each in features if may_skip and restates(each, inputs.truth)}
    skipped |= {
        each.name: _RIVALS for each in features if may_skip and _is_a_score(each, inputs.models[0].scores)
    }
    if not (features := [each for each in features if each.name not in skipped]):
        raise _nothing_to_search(skipped)
    provenance = inputs.provenance._replace(by_each=None)
    return SearchInput(replace(inputs, by={}, provenance=provenance), features, skipped)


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


def _nothing_to_search(skipped: dict[str, str]) -> InputError:
    others = f" {listed(skipped)} would be left out." if skipped else ""
    return InputError(
        f"There is no column to search, beside the truth and the answers.{others} "
        f"Add columns that describe the rows, or name some with {option('features')}."
    )


def _feature(column: SliceColumn, values: Values, may_skip: bool) -> Feature | str:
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
        return _IDS
    return as_feature(column.name, column.cut(read))


def _values(columns: list[SliceColumn], table: Table | None, options: Options) -> Iterator[Values]:
    """Those of a frame come one at a time, and those of files in one pass."""
    named = [column for column in columns if column.is_named]
    read = {} if table is None or isinstance(table, Frame) else _read(table, named, options.missing == "drop")
    for column in columns:
        if isinstance(table, Frame) and column.is_named:
            yield table.as_stored(table.resolve(column.given))
        else:
            yield read.pop(column.name) if read and column.is_named else column.given


def _read(table: Table, columns: Sequence[SliceColumn], drop_unmatched: bool) -> dict[str, Column]:
    """A file does not say which of its columns hold numbers, so the first rows do."""

    def read(wanted: Sequence[SliceColumn], guessed: Collection[str]) -> dict[str, Column]:
        numbers = {each.name: each.given for each in wanted if each.role == "number" or each.name in guessed}
        keys = [each.given for each in wanted if each.name not in numbers]
        found = table.read(numbers=[*numbers.values()], keys=keys, drop_unmatched=drop_unmatched)
        return {
            each.name: (found.numbers if each.name in numbers else found.keys)[each.given] for each in wanted
        }

    plain = [column for column in columns if column.binning is None]
    first = table.opening(ROWS_INSPECTED).read(
        keys=[each.given for each in plain], drop_unmatched=drop_unmatched
    )
    try:
        loaded = read(columns, {each.name for each in plain if _spells_numbers(first.keys[each.given])})
    except InputError:  # some column turns to text further down
        loaded = read(columns, ())
    for column in plain:
        if _spells_numbers(loaded[column.name]):
            with suppress(InputError):
                loaded |= read([column], [column.name])
    return loaded


def _spells_numbers(column: Column) -> bool:
    texts = map(str, (column.levels or ())[:ROWS_INSPECTED])
    written = [text for text in texts if text.lower() not in MISSING_WORDS]
    return bool(written) and all(map(_NUMBER.fullmatch, written))
