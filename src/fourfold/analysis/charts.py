"""Turns a result's summaries into the small, plain data that reports and plots are drawn from."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fourfold.arrays import Array
from fourfold.metrics import counts
from fourfold.metrics.counts import COUNT_METRICS, CountMetric
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.ranking import Ranking
from fourfold.results.summary import core_of
from fourfold.results.thinned import ThinnedClassRanking, sketched
from fourfold.summaries.sketches.grid import RISKS
from fourfold.summaries.sketches.plan import sketch_table
from fourfold.summaries.sketches.sketch import Sketch, pictured_classes
from fourfold.uncertainty.tables import TableIntervals
from fourfold.views.charts.data import Histogram, NetBenefit, Picture, Pictures, Series
from fourfold.views.document import label

if TYPE_CHECKING:
    from fourfold.results.evaluation import Evaluation


class _ShareCalled(CountMetric):
    name, among = "share", counts.ALL
    formula = staticmethod(lambda tp, fp, fn, tn: (tp + fp) / (tp + fp + fn + tn))


class _Lift(CountMetric):
    name, bounds = "lift", (0.0, np.inf)
    formula = staticmethod(lambda *cells: counts.recall.formula(*cells) / _ShareCalled.formula(*cells))


CURVE_AXES = (counts.recall, counts.precision, counts.fpr, counts.fnr, _ShareCalled(), _Lift())


def pictures_of(models: Mapping[str, Evaluation], options: Mapping[str, Any]) -> Pictures:
    """A picture of each binary model that has scores or, for one model of many classes, of the largest."""
    found = {}
    for name, model in models.items():
        methods = [estimate.method for estimate in model.values() if estimate.method]
        measure = Measure(model.level if methods else None, any("clopper" in each for each in methods))
        if isinstance(model.ranking, ClassRanking | ThinnedClassRanking) and len(models) == 1:
            sketches = _class_sketches(model.ranking, model.level)
            return {label(each): picture_of(sketch, None, [], measure) for each, sketch in sketches.items()}
        threshold = model._details.get("threshold")
        if model._sketch is None and isinstance(model.ranking, Ranking):
            model._sketch = sketch_table(core_of(model.ranking), threshold, model.level)
        if model._sketch is not None:
            found[name] = picture_of(model._sketch, threshold, _moving_metrics(model._main, options), measure)
    return found


def _class_sketches(ranking: ClassRanking | ThinnedClassRanking, level: float) -> dict[Any, Sketch]:
    """Each class against the rest."""
    if isinstance(ranking, ThinnedClassRanking):
        return {name: sketched(each).sketch for name, each in ranking.items()}
    matrix = core_of(ranking)
    places = pictured_classes(matrix.supports)
    return {matrix.classes[place]: sketch_table(matrix.table(place), None, level) for place in places}


def _moving_metrics(main: Sequence[str], options: Mapping[str, Any]) -> list[CountMetric]:
    """The usual metrics of a table, and any others that the report was asked for."""
    usable = {
        name: metric if metric.parameter is None else metric.given(options[metric.parameter.name])
        for name, metric in COUNT_METRICS.items()
        if name != "prevalence" and (metric.parameter is None or metric.parameter.name in options)
    }
    return [metric for name, metric in usable.items() if metric.main or name in main]


class Measure:
    """Gives tables their metrics, with the intervals that `evaluate` gives by formula."""

    def __init__(self, level: float | None, exact: bool) -> None:
        self.level, self.exact = level, exact

    def __call__(self, metrics: Sequence[CountMetric], cells: Array, grams: Array) -> list[Series]:
        shares = cells / cells.sum(axis=-1, keepdims=True)
        intervals = None if self.level is None else TableIntervals(shares, grams, self.level, self.exact)
        found = []
        for metric in metrics:
            value = metric(cells)
            low, high = (np.nan, np.nan) if intervals is None else intervals.of(metric)[:2]
            found.append(Series(value, np.minimum(low, value), np.maximum(high, value)))
        return found


def picture_of(
    sketch: Sketch, threshold: float | None, moving: Sequence[CountMetric], measure: Measure
) -> Picture:
    cells, kept = sketch.cells, _distinct_tables(sketch, threshold)
    thresholds = [sketch.grid.thresholds[stop] for stop in kept]
    metrics = {metric.name: metric for metric in (*CURVE_AXES, *moving)}
    series = measure(list(metrics.values()), cells[kept], sketch.grams[kept])
    return Picture(
        thresholds=thresholds,
        own=None if threshold is None else thresholds.index(threshold),
        cells=cells[kept],
        series=dict(zip(metrics, series, strict=True)),
        moving=[metric.name for metric in moving],
        prevalence=float(counts.prevalence(cells[-1])),
        level=measure.level,
        histogram=_histogram(sketch),
        reliability=sketch.reliability,
        net_benefit=_net_benefit(sketch, measure) if sketch.grid.are_probabilities else None,
    )


def _distinct_tables(sketch: Sketch, own: float | None) -> list[int]:
    """Of thresholds that give the same table, the report's own, or else the one that is shortest to write."""
    thresholds = sketch.grid.thresholds
    runs = np.split(np.arange(len(thresholds)), np.flatnonzero(sketch.masses.any(axis=0)))
    return [
        min(run.tolist(), key=lambda stop: (thresholds[stop] != own, len(repr(thresholds[stop]))))
        for run in runs
        if len(run)
    ]


def _histogram(sketch: Sketch) -> Histogram:
    thresholds, edges, lowest, highest = sketch.grid
    bars = [bisect_right(edges, threshold, 1, len(edges) - 1) - 1 for threshold in thresholds]
    sides = (np.bincount(bars, masses, len(edges) - 1) for masses in sketch.masses)
    positives, negatives = (side / (side.sum() or 1) for side in sides)
    return Histogram(np.array(edges), positives, negatives, lowest < edges[0] or highest > edges[-1])


def _net_benefit(sketch: Sketch, measure: Measure) -> NetBenefit:
    cells, risks = sketch.cells, np.array(RISKS)
    stops = [sketch.grid.thresholds.index(risk) for risk in RISKS]
    # Each risk is a metric of its own, wanted at its own threshold only.
    every = measure([counts.net_benefit.given(risk) for risk in RISKS], cells[stops], sketch.grams[stops])
    model = Series(*np.diagonal(np.array(every), axis1=0, axis2=2))
    return NetBenefit(risks, model, counts.net_benefit.formula(*cells[-1], risks))
