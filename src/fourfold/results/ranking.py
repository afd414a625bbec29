"""The rankings that scores give to the rows: of two classes or of each of many, whole or thinned."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import signature
from typing import TYPE_CHECKING, Literal, NoReturn, TypeAlias

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, check_choice, counted, listed, option, shown, warn_undefined
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.numbers import as_numbers, check_number, check_whole, cutoff, not_probabilities
from fourfold.metrics import calibration, class_scores, counts, probabilities, ranks
from fourfold.metrics import classes as formulas
from fourfold.metrics.catalog import METRICS_BY_KIND
from fourfold.metrics.class_scores import TopLabelMetric
from fourfold.metrics.counts import NEGATIVES, POSITIVES, CountMetric
from fourfold.metrics.metric import Metric
from fourfold.metrics.spans import ScoreMetric, Spans
from fourfold.options import OwnFunction
from fourfold.results.confusion import ClassConfusion, Confusion
from fourfold.results.summary import (
    BaseSummary,
    ByClass,
    average_needed,
    average_of,
    average_refused,
    core_of,
    holding,
    metric_attribute,
    set_aside_of,
    warn_of_gaps,
    warned,
    wrap,
)
from fourfold.results.threshold_choice import ThresholdChoice
from fourfold.summaries.binary import table_curves
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import (
    DetCurve,
    GainCurve,
    NetBenefitCurve,
    PrCurve,
    ReliabilityCurve,
    RocCurve,
    with_top,
)
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import SketchedRanking, Summaries
from fourfold.summaries.classes.answers import answers_at, confidence_table, top_answers
from fourfold.summaries.classes.score_matrix import ScoreMatrix, confidence_in, why_not_probabilities
from fourfold.summaries.classes.tally import ClassTally
from fourfold.summaries.sketch import cutoffs_of

if TYPE_CHECKING:
    from fourfold.measure.thresholding import RankingSource
    from fourfold.results.rank_table import RankTable
# With one label to a row, these read the whole row, and not each class against the rest.
OF_WHOLE_ROWS = {metric.name: metric for metric in (class_scores.log_loss, class_scores.brier)}


def score_value(metric: ScoreMetric, spans: Spans) -> float:
    """A metric of one ranking, with a warning if it is undefined."""
    return warned(metric, metric(spans), dict(zip((POSITIVES, NEGATIVES), spans.totals, strict=True)))


def _are_alike(mine: ScoreTable | ScoreMatrix, theirs: ScoreTable | ScoreMatrix, *arrays: str) -> bool:
    are_equal = (np.array_equal(getattr(mine, name), getattr(theirs, name)) for name in arrays)
    return mine.score_type is theirs.score_type and all(are_equal)


class Ranking(BaseSummary[ScoreTable], of=ScoreTable):
    """How many positives and negatives have each distinct score: all that any threshold or curve needs.

    Build one with `ranking()`. Rankings of other rows add with `+`, and `evaluate(ranking)` gives the
    metrics with intervals. A curve's `points=` thins it to about that many points, each still exact.

    >>> import fourfold as ff
    >>> ranked = ff.ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1])
    >>> ranked.roc_auc
    0.75
    >>> ranked.at(0.5)
    Confusion(tp=1, fp=1, fn=1, tn=1)
    """

    __slots__ = ()

    @property
    def positive(self) -> Label:
        """The positive label."""
        return self._core.labels[0]

    def at(self, threshold: float) -> Confusion:
        """The confusion table when `score >= threshold` means positive; for scores of the type "lower", `<=`."""
        return self._like(Confusion, self._core.split(self._core.blocks_from(threshold)))

    def choose_threshold(
        self,
        *,
        maximize: str | OwnFunction | None = None,
        beta: float | None = None,
        fp_cost: float | None = None,
        fn_cost: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_specificity: float | None = None,
        max_alert_rate: float | None = None,
        max_alerts: float | None = None,
        confidence: float | None = None,
    ) -> ThresholdChoice:
        """The best threshold among those that keep every constraint.

        Constraints alone maximize recall, except that `min_recall` alone maximizes specificity. Ties go to
        the highest threshold; for precision and specificity, to the lowest, which finds more positives.
        If no threshold will do, `.threshold` is NaN, with an `UnmetGoalWarning`.

        Args:
            maximize: A metric of the confusion table, such as "f1", "youden_j" or "mcc", or your own formula of
                the counts. If lower is better for that, the lowest is chosen.
            beta: Maximize F-beta.
            fp_cost: The cost of a false positive. With `fn_cost`, minimize the total cost.
            fn_cost: The cost of a false negative.
            min_precision: The least precision to accept.
            min_recall: The least recall to accept.
            min_specificity: The least specificity to accept.
            max_alert_rate: The largest share of rows to call positive.
            max_alerts: The most cases to call positive, out of as many as were ranked.
            confidence: The chance that the constraints hold in the population, not just on these rows.

        >>> import fourfold as ff
        >>> ff.ranking([1, 0, 1, 0], [0.9, 0.6, 0.4, 0.1]).choose_threshold(maximize="f1").threshold
        0.4
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        from fourfold.thresholds.choice import choose
        from fourfold.thresholds.cuts import TableCuts

        if confidence is not None:
            self._set_aside.require_units(option("confidence"))
        return ThresholdChoice(choose(TableCuts(self._core), options), set_aside=self._set_aside)

    roc_auc = metric_attribute(ranks.roc_auc)
    average_precision = metric_attribute(ranks.average_precision)
    gini = metric_attribute(ranks.gini)
    ks = metric_attribute(ranks.ks)
    equal_error_rate = metric_attribute(ranks.equal_error_rate)
    log_loss = metric_attribute(probabilities.log_loss)
    brier = metric_attribute(probabilities.brier)
    calibration_error = metric_attribute(probabilities.calibration_error)
    calibration_slope = metric_attribute(calibration.calibration_slope)
    calibration_intercept = metric_attribute(calibration.calibration_intercept)
    oe_ratio = metric_attribute(calibration.oe_ratio)
    scaled_brier = metric_attribute(calibration.scaled_brier)
    ici = metric_attribute(calibration.ici)

    def partial_auc(self, max_fpr: float, *, standardized: bool = False) -> float:
        """The area under the ROC curve up to `max_fpr`. Standardized, guessing scores 0.5 and perfect 1."""
        metric = ranks.partial_auc.given(max_fpr)
        return metric.standardized(self._value(metric)) if standardized else self._value(metric)

    def recall_at_specificity(self, specificity: float) -> float:
        """The recall where the ROC curve has this specificity. Tied scores earn their expected credit."""
        return self._value(ranks.recall_at_specificity.given(specificity))

    def specificity_at_recall(self, recall: float) -> float:
        """The specificity where the ROC curve first reaches this recall."""
        return self._value(ranks.specificity_at_recall.given(recall))

    def precision_at_recall(self, recall: float) -> float:
        """The precision where the ROC curve first reaches this recall."""
        return self._value(ranks.precision_at_recall.given(recall))

    def table(self, bins: int | None = None, *, at: Values = None, level: float = 0.95) -> RankTable:
        """Deciles, other `bins` of equal size, or the thresholds in `at`: recall and more, with intervals."""
        from fourfold.results.rank_table import RankTable

        return RankTable(self._core, self.at, bins, at, level)

    def roc_curve(self, *, points: int | None = None) -> RocCurve:
        """False and true positive rates at each threshold."""
        thresholds, cells = self._cells(points, "roc_curve", counts.fpr, counts.recall)
        return RocCurve(counts.fpr(cells), counts.recall(cells), self._shown(with_top(thresholds)))

    def det_curve(self, *, points: int | None = None) -> DetCurve:
        """False positive and false negative rates at each threshold."""
        thresholds, cells = self._cells(points, "det_curve", counts.fpr, counts.fnr)
        return DetCurve(counts.fpr(cells), counts.fnr(cells), self._shown(with_top(thresholds)))

    def pr_curve(self, *, points: int | None = None) -> PrCurve:
        """Precision and recall at each threshold."""
        thresholds, cells = self._cells(points, "pr_curve", counts.recall)
        return PrCurve(counts.precision(cells[1:]), counts.recall(cells[1:]), self._shown(thresholds))

    def gain_curve(self, *, points: int | None = None) -> GainCurve:
        """The share of rows called positive, the recall and the lift at each threshold."""
        thresholds, cells = self._cells(points, "gain_curve", counts.recall)
        called = cells[1:, 0] + cells[1:, 1]
        share, gain = called / called[-1], counts.recall(cells[1:])
        return GainCurve(share, gain, gain / share, self._shown(thresholds))

    def reliability_curve(
        self, bins: int = 10, *, strategy: Literal["uniform", "quantile"] = "uniform", level: float = 0.95
    ) -> ReliabilityCurve:
        """Observed against predicted rates, in bins of equal width or (`"quantile"`) of equal mass."""
        self._require_probabilities("reliability_curve")
        check_choice("strategy", strategy, ["uniform", "quantile"])
        curve = table_curves.reliability(self._core, check_whole("bins", bins, 1, 1000), strategy, level)
        unknown = np.full(len(curve.low), np.nan)
        return curve._replace(low=unknown, high=unknown) if self._set_aside.loose_elements else curve

    def net_benefit_curve(self, thresholds: Values = None) -> NetBenefitCurve:
        """The decision curve, by default at thresholds from 0.01 to 0.99."""
        self._require_probabilities("net_benefit_curve")
        risks = (
            np.arange(1, 100) / 100 if thresholds is None else as_numbers(as_column(thresholds, "thresholds"))
        )
        return table_curves.net_benefit(self._core, risks)

    def _shown(self, thresholds: Array) -> Array:
        """In the user's units."""
        return self._core.score_type.turned(thresholds)

    def _cells(self, points: int | None, curve: str, *rates: CountMetric) -> tuple[Array, Array]:
        table = self._core
        kept = (
            None if points is None else table_curves.thinned(table, check_whole("points", points, 2, 10**9))
        )
        thresholds, cells = table_curves.cells_at(table, kept)
        for rate in rates:
            if np.isnan(rate(cells[-1])):
                warn_undefined(f"{curve} is undefined: {rate.why_undefined(counts.margins(cells[-1]))}.")
        return thresholds, cells

    def _value(self, metric: ScoreMetric) -> float:
        if metric.of_probabilities:
            self._require_probabilities(metric.name)
        return score_value(metric, self._core.spans())

    def _require_probabilities(self, name: str) -> None:
        if where := self._core.outside_unit_range():
            raise not_probabilities(name, where)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranking) and _are_alike(self._core, other._core, "scores", "masses")

    def __repr__(self) -> str:
        return f"<Ranking of {counted(self.rows, 'row')} with {counted(len(self._core.scores), 'distinct score')}>"


def matrix_value(
    matrix: ScoreMatrix, metric: Metric, average: str | None, fix: str, source: Column | None = None
) -> float:
    """A metric of many classes, with a warning where it meets 0/0. `fix` says how to give an average."""
    top = own if isinstance(own := METRICS_BY_KIND["multiclass"].get(metric.name), TopLabelMetric) else None
    if top is metric and matrix.multilabel:
        raise InputError(f"{metric.name} needs one label to a row.")
    if top is not None and not matrix.multilabel and average is None:
        if where := why_not_probabilities(matrix, source, summed=True):
            raise not_probabilities(metric.name, where)
        rows, _ = top_answers(matrix)
        table = confidence_table(
            rows.right, confidence_in(matrix.scores, rows.predicted, matrix.score_type), matrix.sampling
        )
        return score_value(top.binary, table.spans())
    if not matrix.multilabel:
        metric = OF_WHOLE_ROWS.get(metric.name, metric)
    if isinstance(metric, ScoreMetric):
        if average is None:
            one_hot = " If each row has just one class, pass y_true.argmax(axis=1)." * matrix.multilabel
            raise average_needed(metric.name, matrix.classes, matrix.averages, fix + one_hot)
        formulas.check_average(average, matrix.averages)
    elif matrix.multilabel:
        raise InputError(f"{metric.name} needs one label for each row.")
    elif average is not None:
        raise average_refused(metric.name)
    if getattr(metric, "of_probabilities", False) and (
        where := why_not_probabilities(matrix, source, not isinstance(metric, ScoreMetric))
    ):
        raise not_probabilities(metric.name, where)
    if isinstance(metric, ScoreMetric) and average == "samples":
        terms = matrix.terms(metric)
        value = float(terms.linearized(matrix.masses).value)
        return warn_of_gaps(metric.name, value, None, np.asarray(terms.denominators) == 0)
    if isinstance(metric, ScoreMetric) and average != "micro":
        values = matrix.class_values(metric)
        left = np.isnan(values) & ((matrix.supports > 0) | (average == "macro")) & matrix.naming.averaged
        return warn_of_gaps(metric.name, matrix.averaged(values, str(average)), matrix.classes, left)
    return warned(metric, matrix.value(metric, str(average)))


class ClassRanking(ByClass[ScoreMatrix], of=ScoreMatrix):
    """The true labels of some rows, with a score for each class.

    Build one with `ranking()`. Those of other rows add with `+`, and `evaluate(ranking)` gives the metrics
    with intervals. `ranking[label]` is that class against the rest, with its curves and thresholds.

    >>> import fourfold as ff
    >>> ranked = ff.ranking([0, 1, 2], [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.2, 0.5, 0.3]])
    >>> ranked.top_k_accuracy(2), ranked[1].roc_auc, round(ranked.average("macro").roc_auc, 3)
    (1.0, 0.5, 0.833)
    """

    __slots__ = ()

    def top(self) -> ClassConfusion:
        """The confusion when each row is given its class of highest score; in a tie, the label that sorts first."""
        if self._core.multilabel:
            raise InputError("Rows may have several labels here, so use .at(threshold).")
        return self._like(ClassConfusion, top_answers(self._core)[0].tally(), self._average)

    def at(self, threshold: float | Mapping[Label, float]) -> ClassConfusion:
        """The confusion when each row is given every label with `score >= threshold`, or >= its own threshold."""
        return self._like(ClassConfusion, answers_at(self._core, threshold), self._average)

    roc_auc = metric_attribute(ranks.roc_auc, "The average ROC AUC of each class against the rest.")
    roc_auc_ovo = metric_attribute(class_scores.roc_auc_ovo)
    average_precision = metric_attribute(
        ranks.average_precision, "The average of each class's against the rest."
    )
    log_loss = metric_attribute(probabilities.log_loss, class_scores.log_loss.meaning)
    brier = metric_attribute(probabilities.brier, class_scores.brier.meaning)
    calibration_error = metric_attribute(
        probabilities.calibration_error,
        "That of the top label's probability or, after `.average()`, the average of each class's own.",
    )

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is among the `k` highest scores. A tie earns its expected credit."""
        return self._value(class_scores.top_k_accuracy.given(k))

    def _value(self, metric: Metric) -> float:
        name, matrix = metric.name, self._core
        is_averaged = isinstance(metric, ScoreMetric) and (matrix.multilabel or name not in OF_WHOLE_ROWS)
        fix = f"Use .average('macro').{name} or, for one class, [{shown(matrix.classes[0])}].{name}."
        return matrix_value(matrix, metric, self._average if is_averaged else None, fix)

    def __getitem__(self, label: Label) -> Ranking:
        return self._like(Ranking, self._core.table(self._place_of(label)).detached())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassRanking) or self.classes != other.classes:
            return False
        return _are_alike(self._core, other._core, "truth", "scores", "masses", "unjudged")


class ThinnedRanking:
    """The exact counts at a few hundred thresholds, from rows on disk or on Spark.

    Its curves are those of a `Ranking`, with a point for each of those thresholds.
    """

    def __init__(self, core: SketchedRanking, source: RankingSource | None) -> None:
        sketch, dtype, rows, labels = core.sketch, core.dtype, core.rows, core.labels
        self.rows, self.positive = rows, labels[0]
        self._core, self._sketch, self._source = core, sketch, source
        self._cutoffs = cutoffs_of(sketch.grid, dtype)
        filled = np.flatnonzero(sketch.masses.any(axis=0))
        # Each band stands at its own threshold, so the curves' points are exact at the thresholds shown.
        scores = np.array([max(self._cutoffs[band], sketch.grid.lowest) for band in filled], dtype)
        self._table = ScoreTable(
            scores, sketch.masses[:, filled], None, rows, labels, score_type=sketch.grid.score_type
        )
        self._bands, self._means = holding(Ranking, self._table), sketch.means[filled]
        self.roc_curve, self.det_curve = self._bands.roc_curve, self._bands.det_curve
        self.pr_curve, self.gain_curve = self._bands.pr_curve, self._bands.gain_curve

    def at(self, threshold: float) -> Confusion:
        """The confusion table at a threshold of the curves, or at 0.01, 0.02 and so on for probabilities."""
        grid = self._sketch.grid
        least = cutoff(grid.score_type.turned(check_number("threshold", threshold)), self._core.dtype)
        if least <= grid.lowest:
            least = self._cutoffs[-1]
        if least not in self._cutoffs:
            raise InputError(
                f"These rows were not counted at {shown(threshold)}. Take a threshold from a curve, or evaluate "
                f"them again with {option('threshold', threshold)}."
            )
        cells, gram, squares = self._sketch.tables.at(self._cutoffs.index(least))
        return holding(Confusion, Tally(cells, self.rows, self._core.labels, gram, squares=squares))

    def table(self, bins: int | None = None, *, at: Values = None, level: float = 0.95) -> RankTable:
        """As `Ranking.table`, with the thresholds that `at` takes.

        A bin is exact, but ends at a threshold of the curves, so their sizes differ by up to about 1% of the rows.
        """
        from fourfold.results.rank_table import RankTable

        return RankTable(self._table, self.at, bins, at, level, self._means)

    def net_benefit_curve(self) -> NetBenefitCurve:
        """At thresholds from 0.01 to 0.99."""
        self._require_probabilities("net_benefit_curve")
        return self._bands.net_benefit_curve()

    def reliability_curve(self) -> ReliabilityCurve:
        """In ten bins of equal width, or of equal mass if every score is small."""
        self._require_probabilities("reliability_curve")
        assert self._sketch.reliability is not None
        return self._sketch.reliability

    def choose_threshold(self, **goal: float | str | None) -> ThresholdChoice:
        """As `Ranking.choose_threshold`, among all the scores. It reads the rows again."""
        from fourfold.thresholds.choice import choose, goal_of

        # A mistyped goal should not have to wait for the rows.
        signature(self._bands.choose_threshold).bind(**goal)
        goal_of(goal, 1)
        if self._source is None:
            raise InputError(
                "A threshold is chosen from the rows, and a found slice or a pickled result does not know where "
                "they are. Evaluate them again."
            )
        with self._source.cuts(self._core) as cuts:
            return ThresholdChoice(choose(cuts, goal))

    def _require_probabilities(self, name: str) -> None:
        grid = self._sketch.grid
        if not grid.are_probabilities:
            reach = f"the scores run from {grid.lowest:.4g} to {grid.highest:.4g}"
            raise not_probabilities(name, grid.score_type.why_no_probabilities() or reach)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Ranking, name):
            raise AttributeError(name)
        raise AttributeError(
            f"{name} needs every score, and rows on disk or on Spark leave only their curves. "
            "Their exact metrics are in the result, such as result['roc_auc']."
        )

    def __repr__(self) -> str:
        return (
            f"<Ranking of {counted(self.rows, 'row')}, thinned to {counted(len(self._cutoffs), 'threshold')}>"
        )


class ThinnedClassRanking(dict[Label, ThinnedRanking]):
    """Each of the largest classes against the rest, by its label."""

    def __missing__(self, label: Label) -> ThinnedRanking:
        raise KeyError(
            f"{shown(label)} has no curves. Only the largest classes keep theirs: {listed(self, 10)}."
        )


# Putting the public classes around what `fourfold.summaries` holds, and taking them off again


Summary: TypeAlias = Confusion | Ranking | ClassConfusion | ClassRanking
AnyRanking: TypeAlias = Ranking | ClassRanking | ThinnedRanking | ThinnedClassRanking


def unwrap(summary: Summary) -> Summaries:
    core, average, aside = core_of(summary), average_of(summary), set_aside_of(summary)
    if isinstance(core, Tally | ClassTally):
        return Summaries(confusion=core, average=average, set_aside=aside)
    return Summaries(ranking=core, average=average, set_aside=aside)


def public_confusion(summaries: Summaries) -> Confusion | ClassConfusion | None:
    core = summaries.confusion
    return None if core is None else wrap(core, summaries.average, summaries.set_aside)


def public_ranking(summaries: Summaries, source: RankingSource | None = None) -> AnyRanking | None:
    """A table or matrix that may share memory with the user's arrays must be `detached()` first."""
    ranking = summaries.ranking
    if isinstance(ranking, SketchedRanking):
        return ThinnedRanking(ranking, source)
    if isinstance(ranking, dict):
        return ThinnedClassRanking({label: ThinnedRanking(each, source) for label, each in ranking.items()})
    return None if ranking is None else wrap(ranking, summaries.average, summaries.set_aside)


def public_summary(summaries: Summaries) -> Summary | AnyRanking | None:
    return public_confusion(summaries) if summaries.ranking is None else public_ranking(summaries)
