"""The one table of the manual: for each kind of design, the lowest coverage and the widest interval of any cell."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import fourfold as ff
from benchmarks.simulation import designs, populations, practice
from benchmarks.simulation.populations import Population
from benchmarks.simulation.problems import POPULATION_ROWS, Normal, Tailed
from benchmarks.simulation.table import Table, percent, stream, trials_note
from benchmarks.simulation.trials import coverage, differences, judged

TRIALS = 2000
METRICS = ("roc_auc", "average_precision", "recall", "precision", "f1", "brier", "log_loss")
Calibrated = partial(Normal, as_probabilities=True)


class Kind(NamedTuple):
    name: str
    cells: list  # each a problem and its metrics
    least: float
    widest: float
    gain: int | None = None  # of a second model, whose difference is judged


def _cells(positives, sample=populations.plain, aucs=(0.7, 0.85), prevalences=(0.05, 0.3), metrics=METRICS):
    return [
        (Calibrated(Population(p, auc), n, sample), metrics)
        for n in positives
        for p in prevalences
        for auc in aucs
    ]


def _of(chosen):
    return [(design.problem, design.metrics or METRICS) for design in chosen]


_MILD = partial(populations.uneven, spread=0.5)
_QUEUE = partial(_cells, (300, 1500), populations.review_queue, (0.9, 0.99), (0.02,))
KINDS = [
    Kind("Plain rows and mild weights, 10 positives", _cells([10]) + _cells([10], _MILD), 0.93, 1.5),
    Kind("The same, 30 and 100 positives", _cells([30, 100]) + _cells([30, 100], _MILD), 0.93, 1.2),
    Kind("Nearly perfect models", _cells([10, 100], aucs=(0.98,)), 0.93, np.inf),
    Kind("Review queues", _QUEUE(("roc_auc", "recall", "f1")), 0.93, 1.9),
    Kind("Precision in them", _QUEUE(("precision",)), 0.93, 1.15),
    Kind("Heavy weights on hard rows", [(Tailed(400, weight_spread=1.5, hardness=0.5), METRICS)], 0.93, 1.9),
    Kind("Confident mistakes", [(Tailed(300, 15, flipped=0.005), ("log_loss", "brier"))], 0.93, 1.9),
    Kind(
        "Strata of the score or the label",
        _cells([100], populations.by_score) + _cells([200], populations.by_label),
        0.93,
        1.2,
    ),
    Kind("8 to 100 clusters", _of(designs.CLUSTERS), 0.9, 1.5),
    Kind(
        "Averages over 3 to 200 classes", _of(each for each in designs.CLASSES if not each.average), 0.9, 1.5
    ),
    Kind(
        "25 to 300 queries",
        [(each.problem, ("ndcg_at_k", "mrr", "precision_at_k")) for each in designs.QUERIES],
        0.9,
        1.5,
    ),
    Kind("Differences, 20 and 100 positives", _cells([20, 100], aucs=(0.75, 0.9)), 0.93, 1.3, gain=2),
]


def _of_difference(problem, rng, trials, gain, metrics):
    whole = replace(problem, positives=round(POPULATION_ROWS * problem.population.prevalence * 4))
    columns, (old, new) = whole.draw(np.random.default_rng(0), (0, gain))
    true = ff.compare(
        **columns, y_score={"old": old, "new": new}, metrics=metrics, interval=None, **problem.options
    )
    truths = {name: each.value for name, each in true["new"].items()}
    return judged(list(differences(problem, rng, trials, gain, metrics=metrics)), truths)


def _row(table, name, cells, least, widest):
    """`cells` are pairs of a metric and its coverage. A miss is judged by the median cell and the lowest tenth."""
    rates, ratios = np.array([(each.rate, each.ratio) for _, each in cells]).T
    table.add(
        name,
        len(cells),
        table.rate(f"The coverage of {name}", np.quantile(rates, 0.1), least),
        f"{percent(rates.min())} {cells[rates.argmin()][0]}",
        table.ratio(f"The width of {name}", np.median(ratios), widest),
        f"{ratios.max():.2f} {cells[ratios.argmax()][0]}",
        f"{(rates < least).sum()} / {(ratios > widest).sum()}",
    )


def summary(seed, effort):
    trials = round(TRIALS * effort)
    header = [
        "Designs",
        "Cells",
        "Coverage of 9 in 10",
        "Lowest",
        "Median width",
        "Widest",
        "Under / over target",
    ]
    table = Table(
        f"Coverage in %, and width over the needed width. {trials_note(trials, 'cell')}", header, trials
    )
    for name, cells, least, widest, gain in KINDS:
        rng, found = stream(seed, name), []
        for problem, metrics in cells:
            own = (
                coverage(problem, rng, trials, metrics=metrics)
                if gain is None
                else _of_difference(problem, rng, trials, gain, metrics)
            )
            found += own.items()
        _row(table, name, found, least, widest)
    for name, (sample, metrics) in practice.DESIGNS.items():
        found = coverage(practice.Practice(sample), stream(seed, name), trials, metrics=metrics)
        _row(table, name, [*found.items()], 0.9, 1.9)
    yield table
