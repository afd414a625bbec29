"""How often a threshold chosen with 95% confidence keeps its constraint in the population, and at what cost."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.simulation import populations
from benchmarks.simulation.populations import Population
from benchmarks.simulation.table import Table, chance_error, percent, stream
from fourfold import UnmetGoalWarning
from fourfold import ranking as ranking_of

TRIALS = 2000
LEAST = 0.94

FRAUD = Population(prevalence=0.02, auc=0.99)
COMMON = Population(prevalence=0.2, auc=0.95)
# Precision rises to a peak of 0.77 and falls again, since the very highest scores are negatives.
POOR_TOP = Population(prevalence=0.2, auc=0.95, spread=0.4)
# Every threshold has a precision just short of the goal, so any threshold that is offered is wrong.
FLAT = Population(prevalence=0.895, auc=0.5)

PRECISION = ("min_precision", 0.9)
GOALS = (PRECISION, ("min_recall", 0.9), ("min_specificity", 0.95), ("max_alert_rate", 0.1))


DRAWS = {
    "plain": populations.plain,
    "down-sampled": partial(populations.downsampled, kept=10),
    "uneven weights": populations.uneven,
    "clusters": populations.pure_clusters,
    "mixed clusters": populations.mixed_clusters,
    "clusters, down-sampled": partial(populations.pure_clusters, weighted=True),
    "8 large clusters": populations.large_clusters,
    "review queue": populations.review_queue,
}


def truths(population, thresholds):
    """What each goal constrains, in the population, signed so that higher is better."""
    (recall, fpr), p = population.rates(thresholds), population.prevalence
    alerts = p * recall + (1 - p) * fpr
    return {
        "min_precision": p * recall / alerts,
        "min_recall": recall,
        "min_specificity": 1 - fpr,
        "max_alert_rate": -alerts,
    }


class Outcome(NamedTuple):
    held: float  # the share of all trials in which no wrong threshold was offered
    declined: float  # the share in which the goal was called unattainable
    held_if_offered: float
    gained: float  # the mean recall of the offered thresholds; for min_recall, their specificity


def outcome(population, goal, thresholds):
    name, limit = goal
    offered = thresholds[~np.isnan(thresholds)]
    if not len(offered):
        return Outcome(1.0, 1.0, np.nan, np.nan)
    true = truths(population, offered)
    wrong = (true[name] < (-limit if name.startswith("max") else limit)).sum()
    gained = true["min_specificity" if name == "min_recall" else "min_recall"].mean()
    trials = len(thresholds)
    return Outcome(1 - wrong / trials, 1 - len(offered) / trials, 1 - wrong / len(offered), gained)


class Cell(NamedTuple):
    name: str
    population: Population
    draw: str
    positives: int  # or clusters with positives
    goals: tuple = (PRECISION,)

    def outcomes(self, seed, trials):
        """For each goal, the outcome without and with confidence."""
        rng, chosen = stream(seed, self), np.empty((len(self.goals), 2, trials))
        with warnings.catch_warnings(action="ignore", category=UnmetGoalWarning):
            for trial in range(trials):
                sample = DRAWS[self.draw](rng, self.population, self.positives)
                ranking = ranking_of(
                    sample.truth, sample.scores, weights=sample.weights, cluster=sample.cluster
                )
                chosen[:, :, trial] = [
                    [ranking.choose_threshold(**{name: limit}, confidence=c).threshold for c in (None, 0.95)]
                    for name, limit in self.goals
                ]
        return {
            goal: [outcome(self.population, goal, thresholds) for thresholds in both]
            for goal, both in zip(self.goals, chosen, strict=True)
        }


CELLS = [
    Cell("Fraud", FRAUD, "plain", 100),
    Cell("Fraud", FRAUD, "plain", 500),
    Cell("Fraud", FRAUD, "down-sampled", 500),
    Cell("Fraud", FRAUD, "down-sampled", 2000),
    Cell("Common", COMMON, "plain", 100, GOALS),
    Cell("Common", COMMON, "plain", 1000, GOALS),
    Cell("Common", COMMON, "down-sampled", 300, GOALS),
    Cell("Common", COMMON, "uneven weights", 1000, GOALS[:2]),
    Cell("Common", COMMON, "clusters", 50, GOALS),
    Cell("Common", COMMON, "clusters", 200),
    Cell("Common", COMMON, "mixed clusters", 200, GOALS),
    Cell("Common", COMMON, "clusters, down-sampled", 200, GOALS),
    Cell("Common", COMMON, "8 large clusters", 2000, (("min_precision", 0.8), ("min_recall", 0.8))),
    Cell("Fraud", FRAUD, "review queue", 500, (PRECISION, ("min_recall", 0.7), ("min_recall", 0.9))),
    Cell("Poor top", POOR_TOP, "plain", 1000, (("min_precision", 0.7),)),
    Cell("Flat", FLAT, "plain", 2000),
]


def thresholds(seed, effort, cells=CELLS):
    trials = round(TRIALS * effort)
    table = Table(
        f"Thresholds, in %. {trials:,} trials a row (error {chance_error(trials)}).",
        [
            *("Population", "Sample", "Positives", "Goal"),
            *("Naive holds", "Holds", "Declined", "Holds if offered", "Naive recall", "Recall"),
        ],
    )
    for cell in cells:
        for (name, limit), (naive, sure) in cell.outcomes(seed, trials).items():
            where = (cell.name, cell.draw, cell.positives, f"{name}={limit}")
            others = (sure.declined, sure.held_if_offered, naive.gained, sure.gained)
            table.add(
                *where,
                percent(naive.held),
                table.rate(f"holding {where}", sure.held, LEAST),
                *("" if np.isnan(rate) else percent(rate) for rate in others),
            )
    return [table]
