"""What is left of a ranking that was too large to keep."""

from __future__ import annotations

from inspect import signature
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from fourfold.arrays import Label, Values
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.numbers import check_number, cutoff, not_probabilities
from fourfold.results.confusion import Confusion
from fourfold.results.ranking import Ranking
from fourfold.results.summary import holding
from fourfold.results.threshold_choice import ThresholdChoice
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.table_curves import NetBenefitCurve, ReliabilityCurve
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import SketchedRanking
from fourfold.summaries.sketch import cutoffs_of

if TYPE_CHECKING:
    from fourfold.measure.thresholding import RankingSource
    from fourfold.results.rank_table import RankTable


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
                "A threshold is chosen from the rows, and a pickled result does not know where they are. "
                "Evaluate them again."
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
