"""Reduces a column to a few hundred bins, so that a search can try every range of them or every category."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.inputs.binning import bin_codes, moments_of, roundest, written
from fourfold.inputs.column import Column
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.numbers import EXACT_INTEGERS, cutoff, integer_size
from fourfold.kernels import find_bins, run_chunks

MOST_BINS, MOST_CATEGORIES = 200, 10_000
FEW_VALUES, ROWS_INSPECTED = 12, 5000
SAMPLE_ROWS = 1 << 15  # from which the bins' edges are chosen

# A value, None for a missing one, or a range [low, high)
Extent: TypeAlias = Label | tuple[float, float] | tuple[datetime, datetime] | None
FeatureKind: TypeAlias = Literal["categories", "numbers", "dates"]

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index)$|^unnamed: 0$)|[a-z](Id|ID)$")


class Feature(NamedTuple):
    """The bins below `size` hold values. Bin `size` holds the missing ones, and the next the rarest categories."""

    name: str
    kind: FeatureKind
    codes: Array  # each row's bin
    values: Sequence[Label]  # each bin's category, the commonest first, or its lower edge
    is_exact: bool = True  # a bin holds no value but that one

    @property
    def size(self) -> int:
        return len(self.values)

    def extent(self, start: int, stop: int) -> Extent:
        """What the bins from `start` up to `stop` hold."""
        if start == self.size:
            return None
        is_one_number = self.kind == "numbers" and self.is_exact and stop == start + 1
        if self.kind == "categories" or is_one_number or self.values[start] == math.inf:
            return self.values[start]
        lowest, highest = (datetime.min, datetime.max) if self.kind == "dates" else (-math.inf, math.inf)
        return self.values[start] if start else lowest, self.values[stop] if stop < self.size else highest


def of_moments(name: str, values: Values) -> Feature | None:
    """For a column of moments or durations, which as a `Column` would have a text for each."""
    dtype = getattr(values, "dtype", None)
    if (isinstance(dtype, np.dtype) and dtype.kind == "m") or str(dtype).startswith("Duration"):
        seconds = np.asarray(values) / np.timedelta64(1, "s")
        return as_feature(f"{name} (seconds)", Column(name, seconds)) if len(seconds) else None
    if getattr(dtype, "tz", None) is not None:  # pandas; times are read as the clock showed them
        values = values.dt.tz_localize(None) if hasattr(values, "dt") else values.tz_localize(None)
    elif str(dtype).startswith("Date") and hasattr(values, "is_null"):  # Polars
        values = values.dt.replace_time_zone(None) if getattr(dtype, "time_zone", None) else values
    elif not isinstance(dtype, np.dtype) or dtype.kind != "M":
        return None
    moments = np.asarray(values).astype("datetime64[s]")
    gaps = np.isnat(moments)
    return None if gaps.all() else _of_dates(name, moments.view(np.int64), gaps if gaps.any() else None)


def is_identifier(name: str, column: Column) -> bool:
    """Whether a column only tells rows apart: as IDs, free text and row numbers do."""
    values, rows = column.values, len(column.values)
    if column.levels is not None:
        return 2 * len(column.levels) > rows and _as_moments(column.levels) is None
    if values.dtype.kind not in "iu":
        return False
    if not (_ID.search(name) or int(values.max()) - int(values.min()) + 1 == rows):
        return False
    distinct = len(group_numbers(values)[1])
    return 2 * distinct > rows if _ID.search(name) else distinct == rows


def restates(feature: Feature, truth: Column) -> bool:
    """Whether the true class follows from a measurement, as being late does from the delay."""
    if feature.kind != "numbers" or feature.size <= FEW_VALUES or truth.values.ndim > 1:
        return False
    step = 1 + len(feature.codes) // ROWS_INSPECTED
    codes, (classes, names) = feature.codes[::step], group_numbers(truth.values[::step] * 1)
    size = len(names)
    counts = np.bincount(codes.astype(np.intp) * size + classes, minlength=(feature.size + 1) * size)
    table = counts.reshape(-1, size)[: feature.size]
    # The mistakes of guessing each bin's commonest class, and those of one guess for all
    by_bin, overall = table.sum() - table.max(axis=1).sum(), table.sum() - table.sum(axis=0).max()
    return bool(overall >= feature.size and by_bin <= 0.05 * overall)


def as_feature(name: str, column: Column) -> Feature:
    gaps, values, levels = column.missing(), column.values, column.levels
    if gaps is not None and gaps.all():
        return Feature(name, "categories", np.zeros(len(gaps), np.uint8), [])
    if levels is None and values.dtype.kind != "b" and not _ID.search(name):
        return _of_numbers(name, values, gaps)
    if levels is None:
        values, distinct = group_numbers(
            values if gaps is None else np.where(gaps, values[gaps.argmin()], values)
        )
        levels = distinct.tolist()
    elif column.scale is None and (moments := _as_moments(levels)) is not None:
        return _of_dates(name, moments[values], gaps)
    return _of_categories(name, values, levels, gaps)


def _as_moments(levels: Sequence[Label]) -> Array | None:
    """In seconds, if all are dates. A missing one may have left a level behind."""
    if np.isnat(moments_of(levels[:2])).all():
        return None
    moments = moments_of(levels)
    unread = (levels[at] for at in np.flatnonzero(np.isnat(moments)).tolist())
    return moments.view(np.int64) if all(level == "NaT" for level in unread) else None


def _marked(codes: Array, gaps: Array | None, size: int) -> Array:
    if gaps is not None:
        codes[gaps] = size
    return codes


def _of_categories(name: str, codes: Array, levels: Sequence[Label], gaps: Array | None) -> Feature:
    counts = np.bincount(codes if gaps is None else codes[~gaps], minlength=len(levels))
    kept = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), MOST_CATEGORIES)]
    places = np.full(len(levels), len(kept) + 1, np.min_scalar_type(len(kept) + 1))
    places[kept] = np.arange(len(kept))
    return Feature(
        name, "categories", _marked(places[codes], gaps, len(kept)), [levels[at] for at in kept.tolist()]
    )


def _landmarks(values: Array, gaps: Array | None) -> tuple[Array, bool]:
    """The distinct values of a sample if they are few, which the flag says, or else its quantiles."""
    present = values if gaps is None else values[~gaps]
    if len(present) > SAMPLE_ROWS:
        present = present[np.random.default_rng(0).integers(0, len(present), SAMPLE_ROWS)]
    ranked = np.sort(present)
    distinct = ranked[np.append(True, ranked[1:] != ranked[:-1])]
    if len(distinct) <= MOST_BINS:
        return distinct, True
    quantiles = ranked[np.linspace(0, len(ranked) - 1, MOST_BINS).astype(int)]
    # A value that many rows share, such as 0, gets a bin of its own.
    shared = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    following = distinct[np.minimum(np.searchsorted(distinct, shared) + 1, len(distinct) - 1)]
    return np.union1d(quantiles, following), False


def _binned(values: Array, edges: Sequence[float], gaps: Array | None) -> Array:
    codes = np.empty(len(values), np.uint8)
    if integer_size(values) >= EXACT_INTEGERS:
        return _marked(bin_codes(values, edges).astype(np.uint8), gaps, len(edges) + 1)
    padded = np.full(255, np.nan)  # which no value reaches
    padded[: len(edges)] = edges if values.itemsize == 8 else [cutoff(edge, values.dtype) for edge in edges]

    def fill(part: slice) -> None:
        find_bins(np.require(values[part], np.float64, ["C", "A"]), padded, codes[part])

    run_chunks(fill, len(values))
    return _marked(codes, gaps, len(edges) + 1)


def _of_numbers(name: str, values: Array, gaps: Array | None) -> Feature:
    if values.dtype.kind in "iu" and int(values.max()) - int(low := values.min()) < MOST_BINS:
        offsets = (values - low).astype(np.uint8)
        used = np.bincount(offsets if gaps is None else offsets[~gaps], minlength=MOST_BINS) > 0
        codes = (np.cumsum(used) - 1).astype(np.uint8).take(offsets)
        starts = [int(low) + offset for offset in np.flatnonzero(used).tolist()]
        return Feature(name, "numbers", _marked(codes, gaps, len(starts)), starts)
    marks, are_few = _landmarks(values, gaps)
    points = written(marks)
    are_few &= all(isinstance(point, int) or point == float(f"{point:.7g}") for point in points)  # and short
    edges = points[1:] if are_few else [roundest(*pair) for pair in pairwise(points)]
    codes = _binned(values, edges, gaps)
    is_exact = are_few and bool(((marks.take(codes, mode="clip") == values) | (codes == len(marks))).all())
    return Feature(name, "numbers", codes, [points[0], *edges], is_exact)


def _of_dates(name: str, seconds: Array, gaps: Array | None) -> Feature:
    marks = _landmarks(seconds, gaps)[0].astype("datetime64[s]")
    edges = marks.copy()
    # Each edge goes back to the start of the longest period that still lies above the mark before it.
    for unit in ("m", "h", "D", "M"):
        starts = marks[1:].astype(f"datetime64[{unit}]")
        edges[1:] = np.where(starts > marks[:-1], starts, edges[1:])
    return Feature(name, "dates", _binned(seconds, edges[1:].view(np.int64).tolist(), gaps), edges.tolist())
