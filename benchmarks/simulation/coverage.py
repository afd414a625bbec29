"""How often the default 95% intervals of the main metrics hold the true value."""

from collections import defaultdict
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.simulation import populations
from benchmarks.simulation.populations import Population
from benchmarks.simulation.table import Table, chance_error, percent, stream
from benchmarks.simulation.trials import batches, covered, plan_for, task_of

TRIALS = 2000
RANKS = ["roc_auc", "average_precision"]
COUNTS = ["accuracy", "precision", "recall", "f1", "specificity", "npv", "balanced_accuracy", "mcc"]
PREVALENCES, AUCS = (0.005, 0.05, 0.5), (0.6, 0.9, 0.98)
LARGE = 1000


class Design(NamedTuple):
    name: str
    draw: object  # None for a plain sample
    least: float
    positives: tuple = (10, 100)
    prevalences: tuple = (0.005, 0.5)
    traits: tuple = ()  # the population's further fields

    def cells(self, positives):
        return [Cell(self, positives, *pair) for pair in product(self.prevalences, AUCS)]


DESIGNS = [
    Design("Plain", None, 0.93, (10, 30, 100, LARGE), PREVALENCES),
    Design("Positives twice as spread", None, 0.93, traits=(2.0,)),
    Design("Negatives twice as spread", None, 0.93, traits=(0.5,)),
    Design("Tied scores", None, 0.93, traits=(1.0, True)),
    Design("Negatives down-sampled", populations.downsampled, 0.92, (10, 100, LARGE), (0.005, 0.05)),
    Design("Two sampling rates as well", populations.stratified, 0.92),
    Design("Highest negatives all kept", populations.hard_negatives, 0.92, prevalences=(0.005,)),
    Design("Clusters of one class", populations.pure_clusters, 0.92, (50,), (0.05, 0.5)),
    Design("Mixed clusters", populations.mixed_clusters, 0.92, (50,), (0.05, 0.5)),
    Design(
        "Clusters and weights", partial(populations.pure_clusters, weighted=True), 0.92, (50,), PREVALENCES
    ),
]


class Cell(NamedTuple):
    design: Design
    positives: int
    prevalence: float
    auc: float

    def __repr__(self):
        return f"{self.design.name}, {self.positives} positives, prevalence {self.prevalence}, AUC {self.auc}"

    @property
    def population(self):
        return Population(self.prevalence, self.auc, *self.design.traits)

    def runs(self, seed, trials):
        """Batches of tasks with their true values: half of them at each of two thresholds."""
        rng, population, plan = stream(seed, self), self.population, plan_for(RANKS + COUNTS)
        of_ranks = population.rank_truths()
        for threshold in population.thresholds():
            draw = self.design.draw or partial(populations.condensed, threshold=threshold)
            for size in batches(trials // 2):
                samples = (draw(rng, population, self.positives) for _ in range(size))
                tasks = [task_of(plan, sample, threshold) for sample in samples]
                yield tasks, of_ranks | population.count_truths(threshold)

    def coverage(self, seed, trials):
        hits = defaultdict(list)
        for tasks, truths in self.runs(seed, trials):
            for name, found in covered(tasks, truths).items():
                hits[name] += found
        return {name: np.nanmean(found) for name, found in hits.items()}


def tables(seed, effort):
    trials = round(TRIALS * effort)
    ranks = Table(
        f"Coverage in %: the lowest, mean and highest cell. {trials:,} trials a cell (error {chance_error(trials)}), "
        f"and three times that for plain samples of {LARGE:,} positives.",
        ["Design", "Positives", "Cells", *RANKS],
    )
    counts = Table(
        "Coverage in % of the count metrics: the mean of the same cells.", ["Design", "Positives", *COUNTS]
    )
    for design in DESIGNS:
        for positives in design.positives:
            # A large plain sample has a target on both sides, which leaves less room for chance.
            most, times = (0.97, 3) if positives >= LARGE and design.draw is None else (1.0, 1)
            found = {cell: cell.coverage(seed, trials * times) for cell in design.cells(positives)}
            spreads = []
            for name in RANKS:
                rates = {cell: each[name] for cell, each in found.items()}
                shown = {
                    c: ranks.checked(f"{name} ({c})", rate, design.least, most) for c, rate in rates.items()
                }
                low, high = min(rates, key=rates.get), max(rates, key=rates.get)
                spreads.append(f"{shown[low]} / {percent(np.mean(list(rates.values())))} / {shown[high]}")
            ranks.add(design.name, positives, len(found), *spreads)
            means = {name: np.mean([each[name] for each in found.values()]) for name in COUNTS}
            where = f"{design.name}, {positives} positives"
            counts.add(
                design.name,
                positives,
                *(counts.checked(f"{n} ({where})", means[n], design.least, most) for n in means),
            )
    return [ranks, counts]
