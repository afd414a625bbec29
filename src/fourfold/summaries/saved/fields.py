"""The fields that several kinds of summary share. Reading checks each, since the kernels trust their input."""

from __future__ import annotations

from numbers import Number
from typing import TypeVar, cast

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import listed
from fourfold.inputs.classes import MOST_CLASSES
from fourfold.inputs.labels import in_order
from fourfold.inputs.numbers import total_limit
from fourfold.inputs.sampling import Sampling, Strata
from fourfold.summaries.classes.naming import Naming
from fourfold.summaries.merging import DIGEST, HasUnits, Labels, digests, refuse_unlabelled
from fourfold.summaries.saved.container import require
from fourfold.summaries.saved.labels import label_from_json, label_to_json

T = TypeVar("T")
Fields = dict[str, object]  # arrays and JSON values
# What rounding may add to a sum, as a share of it; and the share of a total whose square underflows.
ROUNDING, NEGLIGIBLE = 1e-6, 1e-150


def narrowed(amounts: Array) -> Array:
    """Whole numbers from 0 up, in the smallest type that holds them."""
    return (
        amounts if amounts.dtype.kind == "f" else amounts.astype(np.min_scalar_type(amounts.max(initial=0)))
    )


def side_fields(labels: Labels) -> Fields:
    positive, negative = map(label_to_json, labels)
    return {"positive": positive, "negative": negative}


def naming_fields(naming: Naming, average: str | None) -> Fields:
    return {
        "classes": [*map(label_to_json, naming.classes)],
        "invalid_answers": [*map(label_to_json, naming.invalid)] or None,
        "classes_fixed": naming.declared,
        "classes_ordered": naming.ordered,
        "average": average,
    }


def unit_fields(units: HasUnits, clusters: Array | None = None) -> Fields:
    if units.cluster_names is None:
        return {}
    fields: Fields = {
        "cluster_digests": digests(units.cluster_names).view(np.uint64),
        "cluster": None if clusters is None else narrowed(clusters),
    }
    if (strata := units.strata) is not None:
        refuse_unlabelled([strata])
        fields |= {
            "stratum_digests": digests(strata.names).view(np.uint64),
            "stratum": narrowed(strata.codes),
        }
        fields |= {"stratum_sizes": narrowed(strata.sizes), "strata_of_clusters": strata.of_clusters}
    return fields


def sampling_fields(sampling: Sampling) -> Fields:
    return {
        "rows": sampling.rows,
        "weight": sampling.weights,
        "count": None if sampling.counts is None else narrowed(sampling.counts.astype(np.int64)),
        **unit_fields(sampling, sampling.clusters),
    }


class FieldReader:
    """Hands out each field once, checked."""

    def __init__(self, fields: Fields) -> None:
        self._fields = {name: value for name, value in fields.items() if value is not None}

    def has(self, name: str) -> bool:
        return name in self._fields

    def under(self, prefix: str) -> FieldReader:
        """Takes the fields whose names start so."""
        names = [name for name in self._fields if name.startswith(prefix)]
        return FieldReader({name.removeprefix(prefix): self._fields.pop(name) for name in names})

    def finish(self) -> None:
        require(not self._fields, f"it must not have {listed(self._fields)}")

    def value(self, name: str, kind: type[T]) -> T:
        value = self._fields.pop(name, None)
        require(type(value) is kind, f"{name} must be given, as {kind.__name__}")
        return cast(T, value)

    def array(self, name: str, *shape: int | None) -> Array:
        """None stands for any length."""
        array = self.value(name, np.ndarray)
        require(
            array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True)),
            f"the shape of {name} must fit the other fields",
        )
        require(array.dtype.kind != "f" or not np.isnan(array).any(), f"{name} must not be NaN")
        return array

    def flags(self, name: str, *shape: int | None) -> Array:
        array = self.array(name, *shape)
        require(array.dtype.kind == "b", f"{name} must be of type bool")
        return array

    def indexes(self, name: str, length: int | None, size: int) -> Array:
        array = self.array(name, length)
        require(
            array.dtype.kind in "iu" and (not array.size or 0 <= int(array.min()) <= int(array.max()) < size),
            f"{name} must be whole numbers from 0 to {size - 1}",
        )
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

    def _labels(self, name: str) -> list[Label]:
        labels = [*map(label_from_json, self.value(name, list))]
        require(labels and None not in labels, f"{name} must list labels")
        return labels

    def naming(self) -> Naming:
        classes = self._labels("classes")
        invalid = self._labels("invalid_answers") if self.has("invalid_answers") else []
        fixed, ordered = self.value("classes_fixed", bool), self.value("classes_ordered", bool)
        require(len(classes) <= MOST_CLASSES, f"there must be at most {MOST_CLASSES:,} classes")
        require(len({*classes, *invalid}) == len(classes + invalid), "each label must be listed once")
        require(fixed or not (ordered or invalid), "only fixed classes have an order or invalid answers")
        if not fixed:
            require(
                len({isinstance(c, Number) for c in classes}) == 1, "classes must not mix text and numbers"
            )
            require(classes == in_order(classes), "classes that are not fixed must be sorted")
        background = self._labels("background") if self.has("background") else []
        require({*background} <= {*classes}, "the background must be among the classes")
        return Naming(classes, invalid, fixed, ordered, background=tuple(background))

    def average(self, choices: tuple[str, ...]) -> str | None:
        average = self.value("average", str) if self.has("average") else None
        require(average in (None, *choices), f"average must be one of {listed(choices)}")
        return average

    @property
    def has_clusters(self) -> bool:
        return self.has("cluster_digests") or self.has("cluster_names")

    def cluster_names(self) -> Array:
        """Their digests, but for versions 1 and 2."""
        field = "cluster_digests" if (are_digests := self.has("cluster_digests")) else "cluster_names"
        if isinstance(self._fields.get(field), list):
            labels = self._labels(field)
            names, distinct = np.fromiter(labels, object, len(labels)), len(set(labels))
        else:
            names = self.array(field, None)
            distinct = len(np.unique(names))
        require(distinct == len(names) > 0, f"{field} must list each cluster once")
        require(not are_digests or names.dtype == np.uint64, f"{field} must be of type uint64")
        return names.view(DIGEST) if are_digests else names

    def strata(self, units: int) -> Strata | None:
        if not self.has("stratum_digests"):
            return None
        names = self.array("stratum_digests", None)
        require(
            names.dtype == np.uint64 and len(np.unique(names)) == len(names),
            "stratum_digests must be distinct uint64",
        )
        codes, sizes = (
            self.indexes("stratum", units, len(names)),
            self.indexes("stratum_sizes", len(names), 2**53),
        )
        require(
            (sizes >= np.maximum(np.bincount(codes, minlength=len(names)), 1)).all(),
            "stratum_sizes must hold their units",
        )
        return Strata(codes, names.view(DIGEST), sizes, self.value("strata_of_clusters", bool))

    def clusters(self, length: int) -> tuple[Array | None, Array | None, Strata | None]:
        """Each entry's cluster, their names and their strata."""
        if not self.has_clusters:
            return None, None, None
        names = self.cluster_names()
        clusters = self.indexes("cluster", length, len(names))
        require(np.bincount(clusters, minlength=len(names)).all(), "each cluster must have a row")
        return clusters, names, self.strata(len(names))

    def sampling(self, rows: int) -> Sampling:
        require(self.value("rows", int) == rows > 0, "rows must be the number of rows stored, above 0")
        design: list[Array | None] = []
        for name, kind in (("weight", "f"), ("count", "i")):
            amounts = self.amounts(name, rows) if self.has(name) else None
            require(
                amounts is None or (amounts.dtype.kind == kind and amounts.all()),
                f"{name} must be {'float64' if kind == 'f' else 'integers'} above 0",
            )
            design.append(None if amounts is None else amounts.astype(np.float64, copy=False))
        weights, counts = design
        sampling = Sampling(rows, weights, counts, *self.clusters(rows))
        with np.errstate(over="ignore"):
            masses = sampling.masses
            require(masses is None or np.isfinite(masses.sum()), "the total of weight × count is too large")
        return sampling
