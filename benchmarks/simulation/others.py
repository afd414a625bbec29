"""Coverage of the other score metrics, the other intervals, and scores that are not normal. These have no target."""

from collections import defaultdict
from itertools import product, starmap

import numpy as np

from benchmarks.simulation import populations
from benchmarks.simulation.coverage import RANKS
from benchmarks.simulation.populations import Population
from benchmarks.simulation.table import Table, chance_error, percent, stream
from benchmarks.simulation.trials import batches, covered, plan_for, task_of
from fourfold.evaluation.assessment import assess
from fourfold.options import Options

TRIALS = 1000
METRICS = [
    *("log_loss", "brier", "calibration_error", "calibration_slope", "calibration_intercept"),
    *("ks", "equal_error_rate", "partial_auc"),
]
DESIGNS = [
    ("Plain", populations.plain, 10, 0.05),
    ("Plain", populations.plain, 10, 0.5),
    ("Plain", populations.plain, 100, 0.05),
    ("Plain", populations.plain, 1000, 0.5),
    ("Negatives down-sampled", populations.downsampled, 100, 0.005),
    ("Mixed clusters", populations.mixed_clusters, 50, 0.5),
]
# AUC, and overconfidence
MODELS = list(product((0.6, 0.9, 0.98), (1.0, 1.5)))


# The shares of positives and of negatives that score as the other class does
STRAYS = 0.05, 0.005


class WithStrays(Population):
    """A mixture, which no constant was tuned on."""

    def rates(self, threshold):
        recall, fpr = super().rates(threshold)
        return recall + STRAYS[0] * (fpr - recall), fpr + STRAYS[1] * (recall - fpr)

    def sample(self, rng, positives):
        sample = populations.plain(rng, self, positives)
        strays = rng.random(len(sample.truth)) < np.where(sample.truth, *STRAYS)
        return sample._replace(scores=self.scores(sample.truth ^ strays, rng.standard_normal(len(strays))))


def runs(seed, trials, design, auc, overconfidence):
    name, draw, positives, prevalence = design
    population, plan = Population(prevalence, auc, overconfidence=overconfidence), plan_for(METRICS)
    rng, truths = stream(seed, (name, positives, population)), population.rank_truths()
    truths |= population.probability_truths()
    for size in batches(trials):
        samples = (draw(rng, population, positives) for _ in range(size))
        yield (
            [task_of(plan, s._replace(scores=population.probabilities(s.scores)), 0.5) for s in samples],
            truths,
        )


def _other_metrics(seed, trials):
    table = Table(
        f"Coverage in %: the lowest and the mean of {len(MODELS)} cells. "
        f"{trials:,} trials a cell (error {chance_error(trials)}).",
        ["Metric", *(f"{name}, {positives:,} at {share:.1%}" for name, _, positives, share in DESIGNS)],
    )
    hits = defaultdict(list)
    for design, model in product(DESIGNS, MODELS):
        for tasks, truths in runs(seed, trials, design, *model):
            for name, found in covered(tasks, truths).items():
                hits[name, design, model] += found
    for name in METRICS:
        rates = [[np.nanmean(hits[name, design, model]) for model in MODELS] for design in DESIGNS]
        table.add(name, *map(_lowest_and_mean, rates))
    return table


def _against_delong(seed, trials):
    table = Table(
        f"Coverage in % (and mean width) of roc_auc with 10 positives and 1,000 negatives. "
        f"{trials:,} trials (error {chance_error(trials)}).",
        ["AUC", "Default", "DeLong", "Bootstrap"],
    )
    plan = plan_for(["roc_auc"], paired=True)
    for auc in (0.6, 0.9, 0.98):
        population, rng = Population(10 / 1010, auc), stream(seed, ("delong", auc))
        tasks = [task_of(plan, populations.fixed(rng, population, 10), 0.5) for _ in range(trials)]
        cells = []
        for interval in ("auto", "delong", "bootstrap"):
            found = [each.estimates["roc_auc"] for each in assess(tasks, Options(interval=interval))]
            low, high = np.transpose([(each.low, each.high) for each in found])
            cells.append(f"{percent(np.mean((low <= auc) & (auc <= high)))} ({np.mean(high - low):.2f})")
        table.add(auc, *cells)
    return table


def _with_strays(seed, trials):
    table = Table(
        f"Coverage in % with stray scores: the lowest and the mean of 4 cells. "
        f"{trials:,} trials a cell (error {chance_error(trials)}).",
        ["Positives", *RANKS],
    )
    plan = plan_for(RANKS)
    for positives in (10, 30, 100, 1000):
        cells = []
        for population in starmap(WithStrays, product((0.05, 0.5), (0.9, 0.98))):
            rng, truths = stream(seed, (positives, population)), population.rank_truths()
            samples = ((population.sample(rng, positives) for _ in range(size)) for size in batches(trials))
            hits = [covered([task_of(plan, sample, 0.5) for sample in batch], truths) for batch in samples]
            cells.append([np.nanmean(np.concatenate([each[name] for each in hits])) for name in RANKS])
        table.add(positives, *map(_lowest_and_mean, np.transpose(cells)))
    return table


def _lowest_and_mean(rates):
    return f"{percent(min(rates))} / {percent(np.mean(rates))}"


def tables(seed, effort):
    yield _against_delong(seed, round(2 * TRIALS * effort))
    yield _with_strays(seed, round(TRIALS * effort))
    yield _other_metrics(seed, round(TRIALS * effort))
