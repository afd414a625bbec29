"""What `evaluate` and `compare` return."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.errors import joined, listed, shown
from fourfold.measure.selection import did_you_mean
from fourfold.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fourfold.analysis.gates import Checks
    from fourfold.output import AnyPath
    from fourfold.summaries.sketches.sketch import Sketch
    from fourfold.views.charts.data import Pictures
    from fourfold.views.document import Section
    from fourfold.views.plots import Kind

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

    def _data(self) -> dict[str, Any]:
        """As `to_dict`, but with NaN, infinity and labels as they are."""
        heading = {"schema": SCHEMA, "kind": self.kind, "level": self.level}
        return heading | self._body() | {"main_metrics": self._main} | self._record | {"version": __version__}

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, with None for a value that is undefined or infinite."""
        return strict(self._data())

    def to_markdown(self) -> str:
        """The printed report as GitHub's Markdown, such as for a pull request."""
        from fourfold.views.markup import to_markdown

        return to_markdown(self._sections())

    def to_html(self, path: AnyPath | None = None) -> str:
        """The report as one HTML page that works offline. It is also written to `path`, if there is one."""
        from fourfold.output import write_whole
        from fourfold.views.html import render

        page = render(self._data(), self._pictures())
        if path is not None:
            write_whole(path, page)
        return page

    def plot(self, kind: Kind, *, ax: Axes | None = None, label: str | None = None) -> Axes:
        """Draw a chart with Matplotlib, on `ax` or in a new figure. A comparison overlays its models.

        `kind` is "roc", "pr", "det", "gain", "lift", "scores", "calibration", "net_benefit", "confusion"
        or "slices". `label` names this result, for when several share the axes.
        """
        from fourfold.views.plots import draw_plot

        return draw_plot(kind, self._data(), self._pictures, ax, label)

    def _save_plot(self, kind: str, path: AnyPath) -> None:
        from fourfold.views.plots import save_plot

        save_plot(kind, self._data(), self._pictures, path)

    def _pictures(self) -> Pictures:
        from fourfold.analysis.charts import pictures_of

        return pictures_of(getattr(self, "models", {"": self}), self._record.get("options", {}))

    def to_pandas(self) -> Any:
        """A pandas frame with a row for each metric of each slice, model and class."""
        from fourfold.views.tidy import tidy_columns, to_pandas

        return to_pandas(tidy_columns(self._data()))

    def to_polars(self) -> Any:
        """As `to_pandas`, but a Polars frame."""
        from fourfold.views.tidy import tidy_columns, to_polars

        return to_polars(tidy_columns(self._data()))

    def check(self, *conditions: str, each_slice: str | Sequence[str] = ()) -> Checks:
        """Test requirements such as "recall >= 0.8" or "roc_auc.low > 0.9". An undefined value fails.

        In a comparison they are about each challenger's difference from the baseline.
        Those in `each_slice` must hold in every slice.

        >>> from fourfold import Confusion, evaluate
        >>> evaluate(Confusion(tp=26, fp=14, fn=15, tn=58)).check("recall >= 0.8").failures
        ['FAIL recall >= 0.8: 0.6341, which is 0.1659 below the limit']
        """
        from fourfold.analysis.gates import check

        return check(self._data(), conditions, [each_slice] if isinstance(each_slice, str) else each_slice)

    def _sections(self) -> list[Section]:
        from fourfold.views.contents import sections_of

        return sections_of(self._data())

    def __repr__(self) -> str:
        from fourfold.views.terminal import to_text

        return to_text(self._sections())

    def _repr_html_(self) -> str:
        from fourfold.views.markup import to_notebook

        return to_notebook(self._sections())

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
    _undefined: dict[str, str]  # why, for each metric that is NaN
    _details: dict[str, Any]
    _sketch: Sketch | None = None  # what charts are drawn from; made from `ranking` when first needed

    @cached_property
    def per_class(self) -> dict[Any, dict[str, Estimate]]:
        """For many classes or labels, each one's metrics against the rest."""
        return {
            row["class"]: {name: Estimate(**fields) for name, fields in row["metrics"].items()}
            for row in self._details.get("per_class", ())
        }

    def __getitem__(self, name: str) -> Estimate:
        if name not in self._estimates:
            hint = did_you_mean(str(name), list(self))
            raise KeyError(f"{shown(name)} was not measured.{hint} This result has {joined(list(self))}.")
        return self._estimates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    def _body(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            **self._details,
            "metrics": {name: dict(vars(estimate)) for name, estimate in self.items()},
            "undefined": self._undefined,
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
                f"{shown(challenger)} is not one of the challengers ({listed(self)}). For a difference, write "
                "result[challenger][metric]; for a model's own value, result.models[model][metric]."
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
                challenger: {name: dict(vars(difference)) for name, difference in found.items()}
                for challenger, found in self.items()
            },
            "verdicts": self.verdicts,
            "notes": self.notes,
            **({} if self.worse is None else {"worse": self.worse}),
            **self._slice_bodies(self.slices),
        }
