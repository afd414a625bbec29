"""What `evaluate` and `compare` return."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Integral, Real
from typing import Any

from fourfold.errors import joined, shown
from fourfold.evaluation.estimates import Difference, Estimate
from fourfold.version import __version__

SCHEMA = 1


def strict(value: Any) -> Any:
    """Plain JSON: a number that is not finite becomes null, and a label of another type becomes text."""
    if isinstance(value, dict):
        return {str(key): strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    return str(value)


def slice_key(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


@dataclass(repr=False, eq=False, kw_only=True)
class _Result:
    kind: str  # "binary", "multiclass", "multilabel" or "query"
    rows: int
    level: float
    notes: list[str]
    by: list[str] = field(default_factory=list)  # the columns that `slices` is keyed by
    _main: list[str]
    _record: dict[str, Any] = field(default_factory=dict)

    def _body(self) -> dict[str, Any]:
        raise NotImplementedError

    def _slice_bodies(self, slices: Mapping[Any, _Result]) -> dict[str, Any]:
        def where(key: Any) -> dict[str, Any]:
            return dict(zip(self.by, key if self.by[1:] else [key], strict=True))

        return (
            {"slices": [{"slice": where(key), **part._body()} for key, part in slices.items()]}
            if self.by
            else {}
        )

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, with None for a value that is undefined or infinite."""
        heading = {"schema": SCHEMA, "kind": self.kind, "level": self.level}
        return strict(
            heading | self._body() | {"main_metrics": self._main} | self._record | {"version": __version__}
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Result) and self.to_dict() == other.to_dict()


@dataclass(repr=False, eq=False, kw_only=True)
class Evaluation(_Result, Mapping[str, Estimate]):
    """One model's metrics by name, each an `Estimate`."""

    confusion: Any  # None where there are no predicted labels and no threshold
    ranking: Any  # None where there are no scores
    # Keyed by the value of `by`, or by a tuple of values for several columns
    slices: dict[Any, Evaluation] = field(default_factory=dict)
    # On a slice, the metrics on which it is clearly worse than the other slices
    worse: list[str] | None = None
    _estimates: dict[str, Estimate]
    _details: dict[str, Any]

    def __getitem__(self, name: str) -> Estimate:
        if name not in self._estimates:
            raise KeyError(f"{shown(name)} was not measured. This result has {joined(list(self))}.")
        return self._estimates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    def _body(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            **self._details,
            "metrics": {name: asdict(estimate) for name, estimate in self.items()},
            "notes": self.notes,
            **({} if self.worse is None else {"worse": self.worse}),
            **self._slice_bodies(self.slices),
        }


@dataclass(repr=False, eq=False, kw_only=True)
class Comparison(_Result, Mapping[str, dict[str, Difference]]):
    """For each challenger by name, its `Difference` from the baseline on each metric."""

    baseline: str
    models: dict[str, Evaluation]  # the baseline first
    verdicts: dict[str, str]  # one sentence for each challenger
    slices: dict[Any, Comparison] = field(default_factory=dict)
    # On a slice, for each challenger, the metrics on which it clearly regresses there
    worse: dict[str, list[str]] | None = None
    _differences: dict[str, dict[str, Difference]]

    def __getitem__(self, challenger: str) -> dict[str, Difference]:
        if challenger not in self._differences:
            raise KeyError(
                f"{shown(challenger)} is no challenger. These are {joined(list(self))}; "
                "each model's own metrics are in .models."
            )
        return self._differences[challenger]

    def __iter__(self) -> Iterator[str]:
        return iter(self._differences)

    def __len__(self) -> int:
        return len(self._differences)

    def _body(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "baseline": self.baseline,
            "models": {name: model._body() for name, model in self.models.items()},
            "differences": {
                challenger: {name: asdict(difference) for name, difference in found.items()}
                for challenger, found in self.items()
            },
            "verdicts": self.verdicts,
            "notes": self.notes,
            **({} if self.worse is None else {"worse": self.worse}),
            **self._slice_bodies(self.slices),
        }
