"""How often `compare` calls two equally good models different, and how often it finds a better one."""

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.simulation import populations
from benchmarks.simulation.populations import Population, shared_noise
from benchmarks.simulation.table import Table, chance_error, percent, stream
from benchmarks.simulation.trials import batches, plan_for, task_of
from fourfold.evaluation.assessment import assess
from fourfold.evaluation.differences import differences
from fourfold.inputs.sampling import Sampling
from fourfold.options import Options

TRIALS = 2000
METRICS = [
    "roc_auc",
    "average_precision",
    "accuracy",
    "precision",
    "recall",
    "f1",
    "mcc",
    "log_loss",
    "brier",
]
AUC, BETTER_AUC = 0.85, 0.88
# The correlation of two models' scores within a class
AGREEMENT = 0.6


class Design(NamedTuple):
    name: str
    draw: object
    positives: int
    prevalence: float
    auc: float = AUC  # the baseline's
    drops_clusters: bool = False


DESIGNS = [
    Design("Plain", populations.plain, 100, 0.05),
    Design("Plain", populations.plain, 500, 0.5),
    Design("Negatives down-sampled", populations.downsampled, 200, 0.01),
    Design("Two sampling rates as well", populations.stratified, 200, 0.2),
    Design("Ten rows a customer", populations.mixed_clusters, 50, 0.3),
    Design("Ten rows a customer", populations.mixed_clusters, 200, 0.3),
    Design("Clusters and weights", partial(populations.pure_clusters, weighted=True), 100, 0.1),
]
# Here some tests are known to use less than 3 of their 5%. Only the upper target is checked.
CAUTIOUS = [
    Design("Plain", populations.plain, 5, 0.05),
    Design("Plain", populations.plain, 10, 0.05),
    Design("Plain, AUC 0.7", populations.plain, 10, 0.05, 0.7),
    Design("Plain, AUC 0.7", populations.plain, 100, 0.05, 0.7),
    Design("Highest negatives all kept", populations.hard_negatives, 200, 0.01),
]
NAIVE = Design(
    "Ten rows a customer, without `cluster=`", populations.mixed_clusters, 200, 0.3, drops_clusters=True
)


def rival(rng, sample, population, other):
    """Another model's scores on the same rows. Its own errors, too, are alike within a cluster."""
    truth, scores, sampling = sample
    clusters = sampling.clusters
    own = rng.standard_normal(len(truth)) if clusters is None else shared_noise(rng, clusters)
    noise = AGREEMENT * (scores - population.shift * truth) + math.sqrt(1 - AGREEMENT**2) * own
    return sample._replace(scores=other.scores(truth, noise))


def compared(design, auc, seed, trials, metrics=METRICS):
    """Each trial's differences from a baseline to a challenger with this AUC."""
    models = Population(design.prevalence, design.auc), Population(design.prevalence, auc)
    rng, plan, options = (
        stream(seed, (design.name, design.positives, auc)),
        plan_for(metrics, True),
        Options(),
    )
    threshold = models[0].probabilities(models[0].thresholds().mean())
    for size in batches(trials):
        tasks = []
        for _ in range(size):
            first = design.draw(rng, models[0], design.positives)
            for model, (truth, scores, sampling) in zip(
                models, (first, rival(rng, first, *models)), strict=True
            ):
                sampling = Sampling(len(truth)) if design.drops_clusters else sampling
                tasks.append(task_of(plan, (truth, model.probabilities(scores), sampling), threshold))
        assessed = assess(tasks, options)
        yield from (differences(*assessed[place : place + 2], options) for place in range(0, 2 * size, 2))


def false_alarms(design, seed, trials, metrics=METRICS):
    alarms = defaultdict(list)
    for found in compared(design, design.auc, seed, trials, metrics):
        for name, difference in found.items():
            alarms[name].append(difference.p_value < 0.05)
    return {name: np.mean(alarms[name]) for name in metrics}


def _alarm_table(what, designs, least, seed, trials):
    table = Table(
        f"False alarms in % {what}, at p < 0.05. {trials:,} trials a row (error {chance_error(trials)}).",
        ["Design", "Positives", *METRICS],
    )
    for design in designs:
        rates, where = false_alarms(design, seed, trials), f"{design.name}, {design.positives} positives"
        shown = (table.checked(f"{name} ({where})", rates[name], least, 0.07) for name in METRICS)
        table.add(design.name, design.positives, *shown)
    return table


def tables(seed, effort):
    trials = round(TRIALS * effort)
    equal = _alarm_table("for equal models", DESIGNS, 0.03, seed, trials)
    equal.add(NAIVE.name, NAIVE.positives, *map(percent, false_alarms(NAIVE, seed, trials).values()))
    yield equal
    yield _alarm_table("where the tests are cautious", CAUTIOUS, 0, seed, trials)

    unequal = Table(
        f"A roc_auc of {BETTER_AUC} against {AUC}, in %. {trials:,} trials a row.",
        ["Design", "Positives", "The interval holds the difference", "Found better"],
    )
    for design in DESIGNS:
        found = [each["roc_auc"] for each in compared(design, BETTER_AUC, seed, trials, ["roc_auc"])]
        held = np.mean([each.low <= BETTER_AUC - AUC <= each.high for each in found if each.method])
        wins = np.mean([each.p_value < 0.05 and each.value > 0 for each in found])
        unequal.add(design.name, design.positives, percent(held), percent(wins))
    yield unequal
