"""How often a report flags a slice when all are alike, and how often it finds a bad one."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import fourfold as ff
from benchmarks.simulation import populations
from benchmarks.simulation.comparison import rival
from benchmarks.simulation.populations import Population
from benchmarks.simulation.table import Table, percent, stream
from benchmarks.simulation.trials import plan_for, task_of
from fourfold.evaluation.assessment import assess
from fourfold.evaluation.differences import differences, regressions
from fourfold.evaluation.slices import worse_than_rest
from fourfold.options import Options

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
    Design("Mixed sizes", 100, (3, 10, 30, 100), 0.1, 400),
    Design("Small", 1000, (15,), 0.2, 100),
]


def flags(design, seed, trials, bad=False):
    """Which slices are flagged, by trial, by `evaluate` or `compare`, and by slice. With `bad`, the first is worse."""
    usual, worse = Population(design.prevalence, design.auc), Population(design.prevalence, BAD_AUC)
    rng, options = stream(seed, (design.name, design.slices, bad)), Options()
    plan, threshold = plan_for(list(design.metrics), paired=True), usual.thresholds()[0]
    sizes, models = np.resize(design.positives, design.slices), [usual] * design.slices
    if bad:
        sizes[0], models[0] = BAD_POSITIVES, worse

    def trial():
        old = [design.draw(rng, usual, size) for size in sizes]
        new = [rival(rng, sample, usual, model) for sample, model in zip(old, models, strict=True)]
        both = assess([task_of(plan, sample, threshold) for sample in old + new], options)
        before, after = both[: design.slices], both[design.slices :]
        found = [[differences(*pair, options)] for pair in zip(before, after, strict=True)]
        regressed = [names for (names,) in regressions([each.task for each in before], found, options.level)]
        return [list(map(bool, names)) for names in (worse_than_rest(after, options), regressed)]

    return np.array([trial() for _ in range(trials)])


def _classes(rng, slices):
    """The truth, two equal models, and the options."""
    truth = rng.choice(4, len(slices), p=[0.5, 0.3, 0.15, 0.05])
    models = softmax(2 * np.eye(4)[truth] + rng.standard_normal((2, len(slices), 4)), axis=-1)
    return truth, models, {"by": slices, "classes": range(4)}


def _queries(rng, slices):
    truth = rng.random(10 * len(slices)) < 0.2
    models = 1.5 * truth + rng.standard_normal((2, len(truth)))
    return truth, models, {"by": slices.repeat(10), "query": np.arange(len(truth)) // 10}


def _other_shapes(seed, trials):
    table = Table(
        "Reports in % that flag any of 10 slices that are alike.",
        ["Problem", "Trials", "evaluate", "compare"],
    )
    for name, draw, sizes in (
        ("Four classes, 30 to 300 rows a slice", _classes, (30, 100, 300)),
        ("12 to 100 queries a slice, of ten rows", _queries, (12, 30, 100)),
    ):
        rng, slices, alarms = stream(seed, name), np.arange(10).repeat(np.resize(sizes, 10)), []
        for _ in range(trials):
            truth, (old, new), options = draw(rng, slices)
            alone = ff.evaluate(truth, y_score=new, **options).slices.values()
            paired = ff.compare(truth, y_score={"old": old, "new": new}, **options).slices.values()
            alarms.append([any(part.worse for part in alone), any(part.worse["new"] for part in paired)])
        rates = np.mean(alarms, axis=0)
        table.add(name, trials, *(table.checked(f"False flags ({name})", rate, most=MOST) for rate in rates))
    return table


def tables(seed, effort):
    table = Table(
        f"Reports in % that flag any slice when all are alike, and that find one with a roc_auc of {BAD_AUC} "
        f"and {BAD_POSITIVES} positives (a tenth of the trials).",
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
        trials, cells = max(round(design.trials * effort), 10), []
        alarms = flags(design, seed, trials).any(axis=2).mean(axis=0)
        found = flags(design, seed, trials // 10, bad=True)[:, :, 0].mean(axis=0)
        for command, false, true in zip(("evaluate", "compare"), alarms, found, strict=True):
            cells += [
                table.checked(f"False flags of {command} ({design.name})", false, most=MOST),
                percent(true),
            ]
        table.add(design.name, f"{design.slices:,}", f"{trials:,}", *cells)
    yield table
    yield _other_shapes(seed, max(round(300 * effort), 10))
