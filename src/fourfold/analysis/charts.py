"""The numbers behind the charts of scores. They are a few hundred, however many rows there are."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import Report, challengers
from fourfold.arrays import Array, Label
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.sampling import WeightRange
from fourfold.metrics import counts
from fourfold.metrics.counts import COUNT_METRICS, CountMetric
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import ReliabilityCurve
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.risks import RiskBands, RiskCurve
from fourfold.summaries.sketch import RISKS, Sketch, pictured_classes, sketch_table
from fourfold.uncertainty.limits import Confidence
from fourfold.uncertainty.statistic import table_statistics, with_weights
from fourfold.uncertainty.tables import Tables
from fourfold.wording.labels import label


class Series(NamedTuple):
    """A metric at each threshold, with its interval. NaN stands for what is undefined."""

    value: Array
    low: Array
    high: Array


class Histogram(NamedTuple):
    edges: Array
    positives: Array  # each bar's share of its class
    negatives: Array
    open_ended: bool  # the outer bars also hold scores beyond the edges


class NetBenefit(NamedTuple):
    risks: Array
    model: Series
    treat_all: Array


class Picture(NamedTuple):
    thresholds: list[float]  # in the user's units, strictest first; the last calls every row positive
    own: int | None  # where the report's threshold stands among them, if it has one
    cells: Array  # TP, FP, FN and TN at each
    series: dict[str, Series]
    moving: dict[str, str]  # the series that the slider shows, and what each means
    prevalence: float
    level: float | None  # None if there are no intervals
    histogram: Histogram
    reliability: ReliabilityCurve | None  # this and the next three need probabilities
    risks: RiskBands | None
    curve: RiskCurve | None
    net_benefit: NetBenefit | None
    score_type: ScoreType


Pictures: TypeAlias = dict[str, Picture]  # by model, or by the name of a class


class _Lift(CountMetric):
    name, bounds = "lift", (0.0, np.inf)
    formula = staticmethod(lambda *cells: counts.recall.formula(*cells) / counts.alert_rate.formula(*cells))


CURVE_AXES = (
    counts.recall,
    counts.precision,
    counts.fpr,
    counts.fnr,
    counts.alert_rate.called("share"),
    _Lift(),
)


def pictures_of(report: Report) -> Pictures:
    """A picture of each binary model that has scores or, for one model of many classes, of the largest."""
    found = {}
    for name, model in report.whole.models.items():
        measure = _TableSeries.like(model, report)
        ranking, details = model.summaries.ranking, model.details
        if isinstance(ranking, ScoreMatrix | dict) and not challengers(report):
            sketches = _class_sketches(ranking, report.level)
            return {label(each): _picture(sketch, None, [], measure) for each, sketch in sketches.items()}
        if isinstance(ranking, ScoreTable | SketchedRanking) and isinstance(details, BinaryDetails):
            sketch = (
                sketch_table(ranking, details.threshold, report.level)
                if isinstance(ranking, ScoreTable)
                else ranking.sketch
            )
            found[name] = _picture(sketch, details.threshold, _moving_metrics(report, name), measure)
    return found


def top_label_pictures(report: Report) -> Pictures:
    """Of each model of many classes that has a confidence in its answers. The right ones are the positives."""
    found = {}
    for name, model in report.whole.models.items():
        own = model.summaries.ranking
        is_of_answers = isinstance(own, ScoreTable) and own.score_type is ScoreType.CONFIDENCE
        if isinstance(
            ranking := own if is_of_answers else model.summaries.top_label, ScoreTable | SketchedRanking
        ):
            sketch = (
                sketch_table(ranking, None, report.level)
                if isinstance(ranking, ScoreTable)
                else ranking.sketch
            )
            found[name] = _picture(sketch, None, [], _TableSeries.like(model, report))
    return found


def _class_sketches(ranking: ScoreMatrix | dict[Label, SketchedRanking], level: float) -> dict[Label, Sketch]:
    """Each class against the rest."""
    if isinstance(ranking, dict):
        return {name: each.sketch for name, each in ranking.items()}
    places = pictured_classes(ranking.supports)
    return {ranking.classes[place]: sketch_table(ranking.table(place), None, level) for place in places}


def _moving_metrics(report: Report, model: str) -> list[CountMetric]:
    """The usual metrics of a table, and any others that the report was asked for."""
    usual = [metric for metric in COUNT_METRICS.values() if metric.main and metric.parameter is None]
    # Sensitivity takes the place of recall.
    asked = [report.metrics[name] for name in report.main_of[model]]
    metrics = {(getattr(metric, "formula", metric), metric.argument): metric for metric in (*usual, *asked)}
    of_table = [metric for metric in metrics.values() if isinstance(metric, CountMetric) and metric.of_model]
    # One whose parameter is the report's threshold would be wrong at every other.
    return [metric for metric in of_table if not metric.parameter or metric.parameter.name != "threshold"]


class _TableSeries(NamedTuple):
    """Gives tables their metrics, with the intervals that `evaluate` gives by formula."""

    confidence: Confidence | None
    reported: Mapping[str, Estimate]
    weights: WeightRange | None
    positive: Label
    has_design: bool

    @classmethod
    def like(cls, model: ModelReport, report: Report) -> _TableSeries:
        confidence = Confidence(report.level, str(report.settings.get("interval", "auto")))
        has_intervals = any(estimate.method for estimate in model.estimates.values())
        return cls(
            confidence if has_intervals else None,
            model.estimates,
            model.summaries.set_aside.weights,
            getattr(model.details, "positive", None),
            (report.design.clustered or report.design.stratified) and not report.whole.trainings,
        )

    def __call__(
        self, metrics: Sequence[CountMetric], tables: Tables, own: int | None = None
    ) -> list[Series]:
        """`own` is the place of the report's table."""
        with np.errstate(all="ignore"):
            statistics = table_statistics(metrics, tables)
        if self.weights is not None:
            statistics = with_weights(metrics, statistics, self.weights, tables, self.positive)
        found = EstimateTable(
            {metric.name: metric for metric in metrics}, statistics, tables, self.confidence
        )
        for row, name in enumerate(found.names if own is not None else ()):
            # A sketch knows no strata or sizes of clusters, so at the report's threshold its own limits are used.
            if (
                (known := self.reported.get(name))
                and self.has_design
                and known.method not in (None, "bootstrap")
            ):
                found.lows[row, own], found.highs[row, own] = known.low, known.high
        return [Series(*figures) for figures in zip(found.values, found.lows, found.highs, strict=True)]


def _picture(
    sketch: Sketch, threshold: float | None, moving: Sequence[CountMetric], measure: _TableSeries
) -> Picture:
    score_type = sketch.grid.score_type
    cells, kept = sketch.cells, _distinct_tables(sketch, threshold and score_type.turned(threshold))
    thresholds = [score_type.turned(sketch.grid.thresholds[stop]) for stop in kept]
    metrics = {metric.name: metric for metric in (*CURVE_AXES, *moving)}
    own = None if threshold is None else thresholds.index(threshold)
    series = measure(list(metrics.values()), sketch.tables.at(np.array(kept)), own)
    return Picture(
        thresholds=thresholds,
        own=own,
        cells=cells[kept],
        series=dict(zip(metrics, series, strict=True)),
        moving={metric.name: metric.meaning for metric in moving},
        prevalence=float(counts.prevalence(cells[-1])),
        level=measure.confidence.level if measure.confidence else None,
        histogram=_histogram(sketch),
        reliability=sketch.reliability,
        risks=sketch.risks if sketch.grid.are_probabilities else None,
        curve=sketch.curve,
        net_benefit=_net_benefit(sketch, measure) if sketch.grid.are_probabilities else None,
        score_type=score_type,
    )


def _distinct_tables(sketch: Sketch, own: float | None) -> list[int]:
    """Of thresholds that give the same table, the report's own, or else the one that is shortest to write."""
    thresholds = sketch.grid.thresholds
    runs = np.split(np.arange(len(thresholds)), np.flatnonzero(sketch.masses.any(axis=0)))
    stops = [
        min(run.tolist(), key=lambda stop: (thresholds[stop] != own, len(repr(thresholds[stop]))))
        for run in runs
        if len(run)
    ]
    # The log odds of a risk has too many digits to show.
    long = {*sketch.grid.risks} - {own, 0.0} if sketch.grid.score_type is ScoreType.LOGIT else set()
    return [stop for stop in stops if thresholds[stop] not in long or stop == stops[-1]]


def _histogram(sketch: Sketch) -> Histogram:
    thresholds, edges, lowest, highest, score_type = sketch.grid
    bars = [bisect_right(edges, threshold, 1, len(edges) - 1) - 1 for threshold in thresholds]
    sides = (np.bincount(bars, masses, len(edges) - 1) for masses in sketch.masses)
    positives, negatives = (side / (side.sum() or 1) for side in sides)
    rising = slice(None, None, -1 if score_type is ScoreType.LOWER else 1)
    return Histogram(
        score_type.turned(np.array(edges))[rising],
        positives[rising],
        negatives[rising],
        lowest < edges[0] or highest > edges[-1],
    )


def _net_benefit(sketch: Sketch, measure: _TableSeries) -> NetBenefit:
    cells, grid = sketch.cells, sketch.grid
    risks, stops = np.array(RISKS), [grid.thresholds.index(risk) for risk in grid.risks]
    if counts.prevalence(cells[-1]) < 2 * RISKS[0]:
        # Rare events are acted on at lower risks than the hundredths.
        own = grid.score_type.probabilities(np.array(grid.thresholds, float))
        lower = np.flatnonzero((own > 0) & (own < RISKS[0]))[::-1]
        lower = lower[:: max(len(lower) // 20, 1)]
        risks, stops = np.append(own[lower], risks), [*lower.tolist(), *stops]
    # Each risk is a metric of its own, wanted at its own threshold only.
    every = measure(
        [counts.net_benefit.given(risk).called(str(risk)) for risk in risks.tolist()],
        sketch.tables.at(np.array(stops)),
    )
    model = Series(*np.diagonal(np.array(every), axis1=0, axis2=2))
    return NetBenefit(risks, model, counts.net_benefit.formula(*cells[-1], risks))
