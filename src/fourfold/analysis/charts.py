"""The numbers behind the charts of scores. They are a few hundred, however many rows there are."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fourfold.analysis.details import BinaryDetails
from fourfold.analysis.estimates import EstimateTable
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import Report
from fourfold.arrays import Array
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics import counts
from fourfold.metrics.counts import COUNT_METRICS, CountMetric
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import ReliabilityCurve
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.sketch import RISKS, RiskBands, RiskCurve, Sketch, pictured_classes, sketch_table
from fourfold.uncertainty.differences import Bounded
from fourfold.uncertainty.limits import Confidence
from fourfold.uncertainty.statistic import table_statistics, with_weights
from fourfold.uncertainty.tables import Tables
from fourfold.wording.labels import label


class Histogram(NamedTuple):
    edges: Array
    shares: Array  # of the positives and of the negatives, in each bar
    open_ended: bool  # the outer bars also hold scores beyond the edges


class NetBenefit(NamedTuple):
    risks: Array
    model: Bounded
    treat_all: Array


class Picture(NamedTuple):
    thresholds: list[float]  # in the user's units, strictest first; the last calls every row positive
    own: int | None  # where the report's threshold stands among them, if it has one
    cells: Array  # TP, FP, FN and TN at each
    series: dict[str, Bounded]  # each metric at each threshold, and NaN where it is undefined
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
        ranking, details, painter = model.summaries.ranking, model.details, _Painter(model, report)
        if isinstance(ranking, ScoreTable | SketchedRanking) and isinstance(details, BinaryDetails):
            found[name] = painter.picture(ranking, details.threshold, _moving_metrics(report, name))
        elif isinstance(ranking, dict) and not report.challengers:
            found = {label(each): painter.picture(own) for each, own in ranking.items()}
        elif isinstance(ranking, ScoreMatrix) and not report.challengers:
            places = pictured_classes(ranking.supports)
            found = {label(ranking.classes[at]): painter.picture(ranking.table(at)) for at in places}
    return found


def top_label_pictures(report: Report) -> Pictures:
    """Of each model of many classes that has a confidence in its answers. The right ones are the positives."""
    found = {}
    for name, model in report.whole.models.items():
        own, top = model.summaries.ranking, model.summaries.top_label
        top = own if isinstance(own, ScoreTable) and own.score_type is ScoreType.CONFIDENCE else top
        if top is not None:
            found[name] = _Painter(model, report).picture(top)
    return found


def _moving_metrics(report: Report, model: str) -> list[CountMetric]:
    """The usual metrics of a table, and any others that the report was asked for."""
    usual = [metric for metric in COUNT_METRICS.values() if metric.main and metric.parameter is None]
    # Sensitivity takes the place of recall.
    asked = [report.metrics[name] for name in report.main_of[model]]
    metrics = {(getattr(metric, "formula", metric), metric.argument): metric for metric in (*usual, *asked)}
    of_table = [metric for metric in metrics.values() if isinstance(metric, CountMetric) and metric.of_model]
    # One whose parameter is the report's threshold would be wrong at every other.
    return [metric for metric in of_table if not metric.parameter or metric.parameter.name != "threshold"]


class _Painter(NamedTuple):
    """Makes the pictures of one model, with the intervals that `evaluate` gives by formula."""

    model: ModelReport
    report: Report

    @property
    def confidence(self) -> Confidence | None:
        return self.model.model.confidence if self.model.has_intervals else None

    def picture(
        self,
        of: ScoreTable | SketchedRanking,
        threshold: float | None = None,
        moving: Sequence[CountMetric] = (),
    ) -> Picture:
        sketch = sketch_table(of, threshold, self.report.level) if isinstance(of, ScoreTable) else of.sketch
        score_type, are_probabilities = sketch.grid.score_type, sketch.grid.are_probabilities
        cells, kept = sketch.cells, _distinct_tables(sketch, threshold and score_type.turned(threshold))
        thresholds = [score_type.turned(sketch.grid.thresholds[stop]) for stop in kept]
        own = None if threshold is None else thresholds.index(threshold)
        series = self._series([*CURVE_AXES, *moving], sketch.tables.at(np.array(kept)))
        design = self.report.design
        if own is not None and (design.clustered or design.stratified) and not self.report.whole.trainings:
            # A sketch knows no strata or sizes of clusters, so at the report's threshold its own limits are used.
            for name, known in self.model.estimates.items():
                if name in series and known.method not in (None, "bootstrap"):
                    series[name].low[own], series[name].high[own] = known.low, known.high
        return Picture(
            thresholds=thresholds,
            own=own,
            cells=cells[kept],
            series=series,
            moving={metric.name: metric.meaning for metric in moving},
            prevalence=float(counts.prevalence(cells[-1])),
            level=self.confidence.level if self.confidence else None,
            histogram=_histogram(sketch),
            reliability=sketch.reliability,
            risks=sketch.risks if are_probabilities else None,
            curve=sketch.curve,
            net_benefit=self._net_benefit(sketch) if are_probabilities else None,
            score_type=score_type,
        )

    def _series(self, metrics: Sequence[CountMetric], tables: Tables) -> dict[str, Bounded]:
        named = {metric.name: metric for metric in metrics}
        with np.errstate(all="ignore"):
            statistics = table_statistics([*named.values()], tables)
        if (weights := self.model.summaries.set_aside.weights) is not None:
            positive = getattr(self.model.details, "positive", None)
            statistics = with_weights([*named.values()], statistics, weights, tables, positive)
        found = EstimateTable(named, statistics, tables, self.confidence)
        return dict(zip(named, map(Bounded, found.values, found.lows, found.highs), strict=True))

    def _net_benefit(self, sketch: Sketch) -> NetBenefit:
        cells, grid = sketch.cells, sketch.grid
        risks, stops = np.array(RISKS), [grid.thresholds.index(risk) for risk in grid.risks]
        if counts.prevalence(cells[-1]) < 2 * RISKS[0]:
            # Rare events are acted on at lower risks than the hundredths.
            own = grid.score_type.probabilities(np.array(grid.thresholds, float))
            lower = np.flatnonzero((own > 0) & (own < RISKS[0]))[::-1]
            lower = lower[:: max(len(lower) // 20, 1)]
            risks, stops = np.append(own[lower], risks), [*lower.tolist(), *stops]
        # Each risk is a metric of its own, wanted at its own threshold only.
        metrics = [counts.net_benefit.given(risk).called(str(risk)) for risk in risks.tolist()]
        every = np.array([*self._series(metrics, sketch.tables.at(np.array(stops))).values()])
        model = Bounded(*np.diagonal(every, axis1=0, axis2=2))
        return NetBenefit(risks, model, counts.net_benefit.formula(*cells[-1], risks))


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
    shares = np.array([side / (side.sum() or 1) for side in sides])
    rising, is_open = -1 if score_type is ScoreType.LOWER else 1, lowest < edges[0] or highest > edges[-1]
    return Histogram(score_type.turned(np.array(edges))[::rising], shares[:, ::rising], is_open)
