"""How often a report flags a slice when all are alike, and how often it finds a bad one."""

from typing import NamedTuple

import numpy as np

from benchmarks.simulation import populations
from benchmarks.simulation.comparison import rival
from benchmarks.simulation.populations import Population
from benchmarks.simulation.table import Table, percent, stream
from benchmarks.simulation.trials import plan_for, task_of
from fourfold.evaluation.assessment import assess
from fourfold.evaluation.differences import differences, regressions
from fourfold.evaluation.options import Options
from fourfold.evaluation.slices import worse_than_rest

WATCHED = ["roc_auc", "recall", "specificity"]
BAD_AUC, BAD_POSITIVES = 0.65, 100
MOST = 0.07


class Design(NamedTuple):
    name: str
    slices: int
    positives: tuple  # in each slice, in turn
    prevalence: float
    trials: int
    auc: float = 0.9
    draw: object = populations.plain
    metrics: tuple = tuple(WATCHED)


DESIGNS = [
    Design("Large", 2, (500,), 0.3, 2000),
    Design("Small, rare positives", 2, (15,), 0.02, 2000),
    Design("One large, the rest small", 10, (1000, *[12] * 9), 0.3, 500, auc=0.97),
    Design(
        "The same, for F1 and average precision",
        50,
        (1000, *[12] * 49),
        0.1,
        200,
        0.8,
        metrics=("f1", "average_precision"),
    ),
    Design("Negatives down-sampled", 10, (30,), 0.01, 500, draw=populations.stratified),
    Design("Ten rows a customer", 10, (20,), 0.3, 500, draw=populations.mixed_clusters),
    Design("Mixed sizes", 100, (3, 10, 30, 100), 0.1, 200),
    Design("Small", 1000, (15,), 0.2, 50),
]


def flags(design, seed, trials, paired, bad=False):
    """For each report, which slices are flagged. With `bad`, the first really is worse."""
    usual, worse = Population(design.prevalence, design.auc), Population(design.prevalence, BAD_AUC)
    rng, options = stream(seed, (design.name, design.slices, paired, bad)), Options()
    plan, threshold = plan_for(list(design.metrics), paired), usual.thresholds()[0]

    def assessed(samples):
        return assess([task_of(plan, sample, threshold) for sample in samples], options)

    for _ in range(trials):
        sizes, models = list(np.resize(design.positives, design.slices)), [usual] * design.slices
        if bad:
            sizes[0], models[0] = BAD_POSITIVES, worse
        if not paired:
            samples = [design.draw(rng, *each) for each in zip(models, sizes, strict=True)]
            yield [bool(names) for names in worse_than_rest(assessed(samples), options)]
            continue
        samples = [design.draw(rng, usual, size) for size in sizes]
        before = assessed(samples)
        after = assessed(rival(rng, s, usual, model) for s, model in zip(samples, models, strict=True))
        found = [[differences(*pair, options)] for pair in zip(before, after, strict=True)]
        yield [bool(names) for (names,) in regressions([each.task for each in before], found, options.level)]


def tables(seed, effort):
    table = Table(
        f"Reports in % that flag any slice when all are alike, and that find one with a roc_auc of {BAD_AUC} "
        f"and {BAD_POSITIVES} positives (a fifth of the trials).",
        [
            "Design",
            "Slices",
            "Trials",
            "evaluate: false",
            "evaluate: found",
            "compare: false",
            "compare: found",
        ],
    )
    for design in DESIGNS:
        trials, cells = max(round(design.trials * effort), 5), []
        for paired in (False, True):
            alarms = np.mean([any(each) for each in flags(design, seed, trials, paired)])
            found = np.mean([each[0] for each in flags(design, seed, trials // 5, paired, bad=True)])
            cells += [
                table.checked(f"False flags ({design.name}, {paired=})", alarms, most=MOST),
                percent(found),
            ]
        table.add(design.name, f"{design.slices:,}", f"{trials:,}", *cells)
    yield table
