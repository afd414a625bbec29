"""Loads a summary of any kind. Every field is checked, since the kernels trust their input."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from numbers import Number
from typing import TypeVar, cast, get_args

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, shown
from fourfold.inputs.classes import MOST_CLASSES
from fourfold.inputs.labels import in_order
from fourfold.inputs.meaning import ScoreType, ScoreTypeName
from fourfold.inputs.numbers import total_limit
from fourfold.inputs.sampling import Sampling, Strata, WeightRange
from fourfold.metrics.counts import FN, FP, TP
from fourfold.output import AnyPath, identity
from fourfold.summaries.binary.score_table import ScoreTable, tabulate
from fourfold.summaries.binary.tally import Labels, Tally, of_clusters
from fourfold.summaries.bundle import ANSWERS, UNMARKED, SetAside, mark_of
from fourfold.summaries.classes.score_matrix import ScoreMatrix, why_not_probabilities
from fourfold.summaries.classes.tallies import PairTally, group_pairs, tally_label_sets
from fourfold.summaries.classes.tally import ClassTally, Naming
from fourfold.summaries.merging import DIGEST, Core
from fourfold.summaries.saved.container import (
    OF_ANSWERS,
    SIGNATURE,
    BrokenRule,
    Fields,
    label_from_json,
    read_fields,
    require,
)

T = TypeVar("T")
SUFFIX = ".ffs"
# What rounding may add to a sum, as a share of it; and the share of a total whose square underflows.
ROUNDING, NEGLIGIBLE = 1e-6, 1e-150
# A table that is typed in may count up to the largest int64. This is the last float below that.
MOST_TYPED_CASES = 2.0**63 - 1024


def path_name(path: AnyPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A saved summary needs a path, not {shown(path)}.")
    return os.fspath(path)


def is_summary(path: str) -> bool:
    """By its name or its first bytes. A pipe is left unread, since it can be read only once."""
    if path.endswith(SUFFIX):
        return True
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return stream.read(len(SIGNATURE)) == SIGNATURE


def read_summary(path: AnyPath) -> tuple[Core, str | None, SetAside]:
    """With its average over classes."""
    name = path_name(path)
    if name == "-":
        raise InputError("A saved summary cannot be read from -. Name its file.")
    try:
        with open(os.path.expanduser(name), "rb") as stream:
            found, checksum = read_fields(stream, name)
        fields = FieldReader(found)
        kind = fields.choice("kind", READERS) or fields.value("kind", str)
        core, set_aside = _with_score_type(READERS[kind](fields), fields), _set_aside(fields)
        average = None if isinstance(core, Tally | ScoreTable) else fields.choice("average", core.averages)
        if fields.has("parts"):
            parts = fields.array("parts", None, dtype=np.uint64)
            require((marks := parts.tolist()) and UNMARKED not in marks, "parts must be above 0")
        else:
            marks = [mark_of(core) or _mark_of_file(name, checksum)]
        fields.finish()
    except OSError as error:
        if os.path.isdir(os.path.expanduser(name)):
            raise InputError(f"{name} is a folder. To read all the summaries in it, use merge().") from None
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
    except BrokenRule as rule:
        raise InputError(f"{name} is not a valid summary: {rule}. Make it again from the rows.") from None
    return core, average, set_aside._replace(parts=dict.fromkeys(marks, name))


def _mark_of_file(name: str, checksum: bytes) -> int:
    """For a small table of version 1 or 2, which only its place on the disk tells from others."""
    path = os.path.expanduser(name)
    place = repr((identity(path), os.stat(path).st_mtime_ns))
    return int.from_bytes(hashlib.sha256(checksum + place.encode()).digest()[:8])


class FieldReader:
    """Hands out each field once, checked."""

    def __init__(self, fields: Fields) -> None:
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def under(self, prefix: str) -> FieldReader:
        """Takes the fields whose names start so."""
        names = [name for name in self._fields if name.startswith(prefix)]
        return FieldReader({name.removeprefix(prefix): self._fields.pop(name) for name in names})

    def has(self, name: str) -> bool:
        return name in self._fields

    def finish(self) -> None:
        require(not self._fields, f"it must not have {listed(self._fields)}")

    def value(self, name: str, kind: type[T]) -> T:
        value = self._fields.pop(name, None)
        require(type(value) is kind, f"{name} must be given, as {kind.__name__}")
        return cast(T, value)

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        value = self.value(name, str) if self.has(name) else None
        require(value is None or value in choices, f"{name} must be one of {listed(choices)}")
        return value

    def array(self, name: str, *shape: int | None, dtype: type | None = None) -> Array:
        """None stands for any length."""
        array = self.value(name, np.ndarray)
        fits = array.ndim == len(shape) and all(n in (None, array.shape[at]) for at, n in enumerate(shape))
        require(fits, f"the shape of {name} must fit the other fields")
        require(dtype is None or array.dtype == dtype, f"{name} must be of type {np.dtype(dtype)}")
        require(array.dtype.kind != "f" or not np.isnan(array).any(), f"{name} must not be NaN")
        return array

    def indexes(self, name: str, length: int | None, size: int) -> Array:
        array = self.array(name, length)
        fits = array.dtype.kind in "iu" and (
            not array.size or 0 <= int(array.min()) <= int(array.max()) < size
        )
        require(fits, f"{name} must be whole numbers from 0 to {size - 1}")
        return array.astype(np.int64)

    def amounts(self, name: str, *shape: int | None, most_cases: float = total_limit(True)) -> Array:
        """int64 for numbers of cases, and float64 for sums of weights."""
        array = self.array(name, *shape)
        whole = array.dtype.kind in "iu"
        require(whole or array.dtype == np.float64, f"{name} must be integers or float64")
        require(array.min(initial=0) >= 0, f"{name} must not be negative")
        with np.errstate(over="ignore"):
            total = array.sum(dtype=np.float64)
        require(total <= (most_cases if whole else total_limit(False)), f"the total of {name} is too large")
        return array.astype(np.int64) if whole else array

    def norms(self, masses: Array) -> Array | None:
        if masses.dtype.kind != "f":
            return None
        norms = self.amounts("weight_norms", *masses.shape).astype(np.float64, copy=False)
        slack = masses * ROUNDING + masses.sum() * NEGLIGIBLE
        require((norms - masses <= slack).all() and not norms[masses == 0].any(), "a norm is above its total")
        # A norm is its total over the root of the effective number of cases.
        require((masses * 2.0**-32 - norms <= masses.sum() * NEGLIGIBLE).all(), "a norm is too small")
        return norms

    def rows(self, masses: Array, least: int) -> int:
        rows = self.value("rows", int)
        most = total_limit(False) if masses.dtype.kind == "f" else int(masses.sum())
        require(least <= rows <= most, "rows must fit the totals")
        return rows

    def sides(self) -> Labels:
        positive, negative = (label_from_json(self._fields.pop(n, None)) for n in ("positive", "negative"))
        require(negative is None or positive not in (None, negative), "positive must differ from negative")
        return positive, negative

    def labels(self, name: str) -> list[Label]:
        return [*map(label_from_json, self.value(name, list))]

    def _names(self, name: str, is_optional: bool = False) -> list[Label]:
        if is_optional and not self.has(name):
            return []
        require((labels := self.labels(name)) and None not in labels, f"{name} must list labels")
        return labels

    def naming(self) -> Naming:
        classes, invalid = self._names("classes"), self._names("invalid_answers", is_optional=True)
        fixed, ordered = self.value("classes_fixed", bool), self.value("classes_ordered", bool)
        require(len(classes) <= MOST_CLASSES, f"there must be at most {MOST_CLASSES:,} classes")
        require(len({*classes, *invalid}) == len(classes + invalid), "each label must be listed once")
        require(fixed or not (ordered or invalid), "only fixed classes have an order or invalid answers")
        if not fixed:
            kinds = {isinstance(label, Number) for label in classes}
            require(len(kinds) == 1, "classes must not mix text and numbers")
            require(classes == in_order(classes), "classes that are not fixed must be sorted")
        background = self._names("background", is_optional=True)
        require({*background} <= {*classes}, "the background must be among the classes")
        return Naming(classes, invalid, fixed, ordered, background=tuple(background))

    @property
    def has_clusters(self) -> bool:
        return self.has("cluster_digests") or self.has("cluster_names")

    def _ids(self, name: str, noun: str) -> Array:
        """Digests or, in versions 1 and 2, the names of clusters."""
        if name == "cluster_names" and isinstance(self._fields[name], list):
            labels = self._names(name)
            ids, distinct = np.fromiter(labels, object, len(labels)), len(set(labels))
        else:
            ids = self.array(name, None, dtype=None if name == "cluster_names" else np.uint64)
            distinct = len(np.unique(ids))
        require(distinct == len(ids) > 0, f"{name} must list each {noun} once")
        return ids if name == "cluster_names" else ids.view(DIGEST)

    def units(self) -> tuple[Array, Strata | None]:
        """The clusters' names, and their strata."""
        clusters = self._ids("cluster_digests" if self.has("cluster_digests") else "cluster_names", "cluster")
        if not self.has("stratum_digests"):
            return clusters, None
        names = self._ids("stratum_digests", "stratum")
        codes = self.indexes("stratum", len(clusters), len(names))
        sizes = self.indexes("stratum_sizes", len(names), 2**53)
        least = np.bincount(codes, minlength=len(names))
        require((sizes >= np.maximum(least, 1)).all(), "stratum_sizes must hold their units")
        return clusters, Strata(codes, names, sizes, self.value("strata_of_clusters", bool))

    def clusters(self, length: int) -> tuple[Array | None, Array | None, Strata | None]:
        """Each entry's cluster, their names and their strata."""
        if not self.has_clusters:
            return None, None, None
        names, strata = self.units()
        clusters = self.indexes("cluster", length, len(names))
        require(np.bincount(clusters, minlength=len(names)).all(), "each cluster must have a row")
        return clusters, names, strata

    def _by_row(self, name: str, rows: int, kind: str) -> Array | None:
        found, noun = (
            self.amounts(name, rows) if self.has(name) else None,
            "float64" if kind == "f" else "integers",
        )
        require(found is None or (found.dtype.kind == kind and found.all()), f"{name} must be {noun} above 0")
        return found

    def sampling(self, rows: int) -> Sampling:
        require(self.value("rows", int) == rows > 0, "rows must be the number of rows stored, above 0")
        weights, counts = self._by_row("weight", rows, "f"), self._by_row("count", rows, "i")
        sampling = Sampling(rows, weights, None if counts is None else counts * 1.0, *self.clusters(rows))
        with np.errstate(over="ignore"):
            masses = sampling.masses
            require(masses is None or np.isfinite(masses.sum()), "the total of weight × count is too large")
        return sampling


def _are_filled(columns: Array) -> bool:
    # A weight that is tiny beside the largest may have been rounded to nothing.
    return bool(columns.any() if columns.dtype.kind == "f" else columns.any(axis=0).all())


def _confusion(fields: FieldReader) -> Tally:
    if fields.has_clusters:
        names, strata = fields.units()
        cells = fields.amounts("totals", len(names), 4)
        require(_are_filled(cells.T), "each cluster must have a row")
        squares = None
        if cells.dtype.kind == "f" and fields.has("squared_shares"):
            squares = fields.amounts("squared_shares", 4)
            _products(np.diag(squares), cells.sum(axis=0) / cells.sum(), "squared_shares")
        return of_clusters(cells, (names, strata), fields.rows(cells, len(names)), fields.sides(), squares)
    cells = fields.amounts("totals", 4, most_cases=MOST_TYPED_CASES)
    tally = Tally(cells, fields.rows(cells, int(cells.dtype.kind != "f" and cells.any())), fields.sides())
    if fields.has("share_products"):
        tally = tally._replace(known_gram=_products(fields.amounts("share_products", 4, 4), tally.shares))
    return tally


def _products(gram: Array, shares: Array, name: str = "share_products") -> Array:
    most = np.outer(shares, shares)
    require(
        gram.dtype.kind == "f"
        and (gram <= most * (1 + ROUNDING) + NEGLIGIBLE**2).all()
        and (gram.diagonal() >= most.diagonal() * 2.0**-64 - NEGLIGIBLE**2).all()
        and np.allclose(gram, gram.T, ROUNDING, 0)
        and np.linalg.eigvalsh(gram)[0] >= -ROUNDING * gram.max(),
        f"{name} must be sums of products of shares of the totals",
    )
    return gram


def _ranking(fields: FieldReader) -> ScoreTable:
    scores, labels = fields.array("scores", None), fields.sides()
    require(scores.dtype.kind == "f" or scores.itemsize == 8, "scores must be floats, int64 or uint64")
    require(labels[0] is not None, "positive must be given")
    if fields.has_clusters:
        truth = fields.array("truth", len(scores), dtype=bool).view(np.uint8)
        return tabulate(truth, scores, fields.sampling(len(scores)), labels)
    require(len(scores) and (scores[1:] < scores[:-1]).all(), "scores must be distinct, highest first")
    masses = fields.amounts("totals", 2, len(scores))
    require(_are_filled(masses), "each score must have a row")
    return ScoreTable(scores, masses, fields.norms(masses), fields.rows(masses, len(scores)), labels)


def _pairs(fields: FieldReader, naming: Naming) -> PairTally:
    masses = fields.amounts("totals", None)
    require(len(masses) and masses.all(), "totals must be above 0")
    true = fields.indexes("truth", len(masses), len(naming.classes))
    predicted = fields.indexes("predicted", len(masses), naming.width)
    clusters, names, strata = fields.clusters(len(masses))
    entries, *_ = group_pairs(naming, true, predicted, clusters)
    require(entries.max() + 1 == len(masses), "each cell must be listed once")
    norms, rows = fields.norms(masses), fields.rows(masses, len(masses))
    require(norms is None or (norms >= masses * 2.0**-32).all() & norms.all(), "a norm is too small")
    return PairTally(naming, rows, masses, true, predicted, norms, clusters, names, strata)


def _unjudged(fields: FieldReader, rows: int, naming: Naming) -> Array | None:
    if not fields.has("unjudged"):
        return None
    marks = fields.array("unjudged", rows, len(naming.classes), dtype=bool)
    is_judged = naming.declared and not marks.all(axis=1).any()
    require(is_judged, "unjudged needs fixed classes, and a judged cell in each row")
    return marks


def _label_sets(fields: FieldReader) -> ClassTally:
    naming, rows, sides = fields.naming(), None, []
    for side, size in (("truth", len(naming.classes)), ("predicted", naming.width)):
        lengths = fields.indexes(f"{side}_lengths", rows, size + 1)
        labels, rows = fields.indexes(side, int(lengths.sum()), size), len(lengths)
        sides.append((np.repeat(np.arange(rows), lengths), labels))
    sampling = fields.sampling(rows or 0)
    tally = tally_label_sets(naming, sides[0], sides[1], sampling, _unjudged(fields, sampling.rows, naming))
    for (_, labels), other in zip(sides, (FN, FP), strict=True):
        placed = np.isin(tally.placements.cells, (TP, other)).sum()
        require(placed == len(labels), "a row must list each label once, and none that is unjudged")
    return tally


def _matrix(fields: FieldReader, multilabel: bool) -> ScoreMatrix:
    naming = fields.naming()
    size = len(naming.classes)
    require(naming.declared and not naming.invalid and size > 1, "scores need two or more fixed classes")
    scores = fields.array("scores", None, size)
    rows = len(scores)
    read = partial(fields.array, dtype=bool) if multilabel else fields.indexes
    truth = read("truth", rows, size)
    unjudged = _unjudged(fields, rows, naming) if multilabel else None
    require(unjudged is None or not truth[unjudged].any(), "an unjudged label must not be true")
    return ScoreMatrix(naming, truth, scores, fields.sampling(rows), unjudged=unjudged)


def _with_score_type(core: Core, fields: FieldReader) -> Core:
    if isinstance(core, Tally | ClassTally) or not (
        name := fields.choice("score_type", get_args(ScoreTypeName))
    ):
        return core
    if isinstance(core, ScoreTable):
        outside, core = core.outside_unit_range(), core._replace(score_type=ScoreType(name))
    else:
        require(name != "confidence", "a confidence is one score for each row")
        outside, core = why_not_probabilities(core, None, False), replace(core, score_type=ScoreType(name))
    require(not outside or name not in ("probability", "confidence"), f"a {name} must lie in [0, 1]")
    require(name != "logit" or core.scores.dtype.kind == "f", "logits must be floats")
    return core


def _set_aside(fields: FieldReader) -> SetAside:
    ignored, ignored_labels, answers, weights = 0, [], None, None
    if fields.has("weight_range"):
        labels = fields.labels("lightest_labels")
        found = fields.array("weight_range", 3 + len(labels), dtype=np.float64)
        require(np.isfinite(found).all() and found.min() > 0, "weight_range must be above 0")
        mass, typical, heaviest, *lightest = found
        weights = WeightRange(mass, typical, heaviest, dict(zip(labels, lightest, strict=True)))
    if fields.has("ignored"):
        ignored, ignored_labels = fields.value("ignored", int), fields.labels("ignored_labels")
        require(ignored > 0, "ignored must be above 0")
        require(ignored_labels, "ignored_labels must list labels")
    if fields.has(OF_ANSWERS + "rows"):
        answers = _pairs(own := fields.under(OF_ANSWERS), ANSWERS)
        own.finish()
        require(not answers.true.any(), "answers_truth must be 0")
    are_elements = fields.has("elements") and fields.value("elements", bool)
    return SetAside(ignored, tuple(ignored_labels), answers, are_elements, weights=weights)


READERS: dict[str, Callable[[FieldReader], Core]] = {
    "confusion": _confusion,
    "ranking": _ranking,
    "multiclass_confusion": lambda fields: _pairs(fields, fields.naming()),
    "multilabel_confusion": _label_sets,
    "multiclass_ranking": partial(_matrix, multilabel=False),
    "multilabel_ranking": partial(_matrix, multilabel=True),
}
