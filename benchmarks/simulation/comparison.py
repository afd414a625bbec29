"""How often `compare` and the slice flags raise a false alarm, and how often they find what is there."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.stats import multinomial

import fourfold as ff
from benchmarks.simulation import designs, populations
from benchmarks.simulation.designs import Design
from benchmarks.simulation.populations import Population
from benchmarks.simulation.problems import Classes, Clustered, Normal, Queries, zipf
from benchmarks.simulation.table import Table, percent, stream, trials_note
from benchmarks.simulation.trials import alarms, stacked

TRIALS = 600
MOST_ALARMS, MOST_WRONG_PASSES = 0.07, 0.035
BINARY = ("roc_auc", "average_precision", "accuracy", "recall", "f1", "brier")
OF_QUERIES = ("ndcg_at_k", "precision_at_k", "mrr")


def _alarm_table(title, chosen, seed, trials):
    table = Table(
        f"{title}: false alarms at p < 0.05 between equal models, and the power to tell a better one. "
        f"{trials_note(trials)} The power has a third of them.",
        ["Design", "First metric", "False alarms", "Power", "Most false alarms of any metric"],
        trials,
    )
    for design in chosen:
        options = {"metrics": OF_QUERIES if isinstance(design.problem, Queries) else BINARY} | design.options
        rng, first = stream(seed, design.name), options["metrics"][0]
        false = alarms(design.problem, rng, trials, **options)
        power = alarms(design.problem, rng, trials // 3, 1, **options | {"metrics": (first,)})[first]
        shown = {
            name: table.rate(f"{name} ({design.name})", rate, most=MOST_ALARMS)
            for name, rate in false.items()
        }
        worst = max(false, key=false.get)
        table.add(design.name, first, shown[first], percent(power), f"{worst} {shown[worst]}")
    return table


def comparison(seed, effort):
    trials = round(TRIALS * effort)
    tuned = [*designs.PAIRED, *designs.CLUSTERS, *designs.CLASSES, *designs.QUERIES]
    yield _alarm_table("Two models", tuned, seed, trials)
    kept = designs.HELD_OUT
    # A forest is what real scores are compared with, so it cannot be compared itself.
    classes = [each for each in kept["classes"] if "forest" not in each.name]
    yield _alarm_table(
        "Held out",
        [*kept["plain"][1:3], *kept["clusters"], *classes, *kept["queries"]],
        seed,
        trials,
    )


def wrong_passes(cases, margin, gained):
    """The exact chance that the lower limit clears a margin that the challenger truly loses.

    It wins the share `gained` of the cases. Each outcome that matters is a slice, whose rows are counts.
    """
    outcomes = np.array(
        [
            (won, lost, cases - won - lost)
            for won, lost in product(range(60), range(90))
            if won + lost <= cases
        ]
    )
    chances = multinomial.pmf(outcomes, cases, [gained, gained + margin, 1 - 2 * gained - margin])
    outcomes, chances = outcomes[chances > 1e-6], chances[chances > 1e-6]
    old, new = (np.tile(answers, len(outcomes)) for answers in ([0, 1, 1], [1, 0, 1]))
    found = ff.compare(
        np.ones(outcomes.size, int),
        y_pred={"old": old, "new": new},
        counts=outcomes.ravel(),
        by=np.arange(outcomes.size) // 3,
        metrics=["recall"],
    )
    return chances @ [part["new"]["recall"].low > -margin for part in found.slices.values()]


def margins(seed, effort):
    shares = (0, 0.01, 0.03, 0.1)
    table = Table(
        "Wrong passes of `recall.low > -margin` by a model that truly loses the margin, where 2.5 is right. These "
        "are exact, and the highest for models that also win 0, 1, 3 or 10% of the cases. Specificity and accuracy "
        "have the same interval.",
        ["Cases", "Margin 0.02", "Margin 0.05", "Margin 0.1"],
    )
    for cases in (40, 60, 100, 150, 250):
        worst = {
            margin: max(wrong_passes(cases, margin, each) for each in shares) for margin in (0.02, 0.05, 0.1)
        }
        table.add(
            cases,
            *(table.rate(f"{cases} cases at {m}", rate, most=MOST_WRONG_PASSES) for m, rate in worst.items()),
        )
    yield table


def _normal(positives, prevalence=0.2, sample=populations.plain):
    return [Normal(Population(prevalence, 0.9), each, sample) for each in positives]


def _of_rows(problem, rows):
    return [replace(problem, rows=each) for each in rows]


# Each has a problem for each slice. The first slice is the one that may be worse.
SLICED = [
    Design("2 slices of 100 positives", _normal([100, 100])),
    Design("30 slices of 3 to 100 positives", _normal([100, 30, 10, 3, 15] * 6)),
    Design(
        "The same, F1 and average precision", _normal([100, 30, 10, 3, 15] * 6), ("f1", "average_precision")
    ),
    Design("6 slices, two sampling rates", _normal([100, 30] * 3, 0.01, populations.stratified)),
    Design(
        "4 slices of 20 unequal clusters",
        [Clustered(tuple((120 * zipf(20, 0.5)).astype(int)), 1.8, 0.3, 0.2, 0.1, 20)] * 4,
    ),
    Design(
        "50 classes, 6 slices of 100 to 3,000 rows",
        _of_rows(Classes(tuple(zipf(50)), 3.0, 0), [1000, 3000, 300, 100, 100, 100]),
        designs.MACRO,
    ),
    Design("6 slices of 12 to 100 queries", [Queries(each, 1.5, 0.15, 12) for each in (100, 30, 12) * 2]),
]
HELD_OUT_SLICED = [
    Design(
        "Held out: 150 even classes, 5 slices",
        _of_rows(Classes((1,) * 150, 3.5, 0), [1500, 4000, 400, 200, 200]),
        ("f1",),
    ),
]
# The bad slice's gain: an AUC of 0.9 falls to 0.79
WORSE = -4


def flags(design, rng, bad=False):
    """Which slices `evaluate` flags in one report, and which `compare` does."""
    problem = design.problem[0]
    samples = [each.draw(rng, (0, WORSE if bad and not n else 0)) for n, each in enumerate(design.problem)]
    columns, (old, new) = stacked(samples)
    options = columns | problem.options | design.options
    alone = ff.evaluate(**{problem.argument: new}, **options).slices.values()
    paired = ff.compare(**{problem.argument: {"old": old, "new": new}}, **options).slices.values()
    return np.array([[bool(part.worse) for part in alone], [bool(part.worse["new"]) for part in paired]])


def slices(seed, effort):
    trials = max(round(TRIALS * effort / 3), 10)
    table = Table(
        f"Reports that flag any slice when all are alike, and that find a worse one. {trials_note(trials)} "
        "The power has a fifth of them.",
        ["Design", "evaluate: false", "evaluate: power", "compare: false", "compare: power"],
        trials,
    )
    for design in SLICED + HELD_OUT_SLICED:
        rng, cells = stream(seed, design.name), []
        false = np.mean([flags(design, rng).any(axis=1) for _ in range(trials)], axis=0)
        power = np.mean([flags(design, rng, bad=True)[:, 0] for _ in range(trials // 5)], axis=0)
        for rate, found in zip(false, power, strict=True):
            cells += [table.rate(f"False flags ({design.name})", rate, most=MOST_ALARMS), percent(found)]
        table.add(design.name, *cells)
    yield table
