"""How often the 95% intervals hold the true value, and how wide they are."""

import numpy as np

from benchmarks.simulation import designs
from benchmarks.simulation.problems import Real, Tailed
from benchmarks.simulation.table import Table, percent, stream, trials_note
from benchmarks.simulation.trials import coverage

COUNTS = ("accuracy", "precision", "recall", "f1", "specificity", "npv", "balanced_accuracy", "mcc")
LEAST, WIDEST = 0.9, 1.5
LEAST_PLAIN, OVER_PUBLISHED = 0.93, 1.25
TRIALS = 1000


def small(seed, effort):
    trials = round(TRIALS * effort / 2)
    table = Table(
        f"Small samples: the lowest coverage of a cell, then the mean coverage (width). {trials_note(trials, 'cell')}",
        ["Design", "Positives", *designs.AREAS, "Metrics of counts"],
        trials,
    )
    for design in designs.SMALL:
        for positives in design.positives:
            where, rng = f"{design.name}, {positives}", stream(seed, (design.name, positives))
            cells = [
                coverage(cell, rng, trials, metrics=designs.AREAS + COUNTS)
                for cell in design.cells(positives)
            ]
            groups = [[cell[name] for cell in cells] for name in designs.AREAS]
            # Coverage of a count metric jumps with the counts, so its floor is for the mean of the cells.
            lowest = [min(each.rate for each in group) for group in groups]
            lowest.append(min(np.mean([cell[name].rate for cell in cells]) for name in COUNTS))
            groups.append([cell[name] for cell in cells for name in COUNTS])
            shown = [
                f"{table.rate(where, low, design.least)}, {percent(np.mean([each.rate for each in group]))} "
                f"({np.median([each.ratio for each in group]):.2f})"
                for low, group in zip(lowest, groups, strict=True)
            ]
            table.add(design.name, positives, *shown)
    yield table


def is_nearly_perfect(design, metric="roc_auc"):
    """Such a model is held to coverage alone, since its intervals allow for stray mistakes that it seldom makes."""
    truths = design.problem.truths(**design.options)
    return max(truths.get(name, 0) for name in ("roc_auc", metric)) > 0.98


def _against_published(title, chosen, seed, trials):
    table = Table(
        f"{title}: coverage (width), and the width over that of the published interval, where that covers "
        f"{LEAST_PLAIN:.0%}. {trials_note(trials)}",
        ["Design", *(f"{name}{part}" for name in designs.AREAS for part in ("", ", published", ", over it"))],
        trials,
    )
    for design in chosen:
        own, published = (
            coverage(design.problem, stream(seed, design.name), trials, interval, **design.options)
            for interval in ("auto", "published")
        )
        cells = []
        for name in designs.AREAS:
            where, other = f"{name} ({design.name})", published[name]
            most = np.inf if is_nearly_perfect(design) else OVER_PUBLISHED
            over = (
                table.ratio(where, own[name].width / other.width, most) if other.rate >= LEAST_PLAIN else ""
            )
            cells += [table.coverage(where, own[name], LEAST_PLAIN), table.coverage(where, other), over]
        table.add(design.name, *cells)
    return table


def _by_metric(title, chosen, shown, seed, trials):
    table = Table(
        f"{title}: coverage (width). {trials_note(trials)}",
        ["Design", *shown, "Lowest of any metric", "Widest", "Missed"],
        trials,
    )
    for design in chosen:
        found = coverage(design.problem, stream(seed, design.name), trials, **design.options)
        least, widest = (0, np.inf) if design.is_limit else (LEAST, WIDEST)
        held = [name for name in shown if not is_nearly_perfect(design, name)]
        cells = {
            name: table.coverage(f"{name} ({design.name})", own, least, widest if name in held else np.inf)
            for name, own in found.items()
        }
        lowest, widest = min(found, key=lambda n: found[n].rate), max(found, key=lambda n: found[n].ratio)
        table.add(
            design.name,
            *(cells.get(name, "") for name in shown),
            *(f"{name} {cells[name]}" for name in (lowest, widest)),
            f"{sum('*' in cell for cell in cells.values())} of {len(cells)}",
        )
    return table


_SHOWN = {
    "clusters": ("roc_auc", "average_precision", "log_loss", "recall", "f1"),
    "classes": designs.MACRO + designs.AREAS,
    "queries": ("precision_at_k", "recall_at_k", "ndcg_at_k", "mrr"),
}


def plain(seed, effort):
    yield _against_published("Plain rows", designs.PLAIN, seed, round(TRIALS * effort))


def clusters(seed, effort):
    yield _by_metric("Large clusters", designs.CLUSTERS, _SHOWN["clusters"], seed, round(TRIALS * effort))


def classes(seed, effort):
    yield _by_metric(
        "Averages over classes", designs.CLASSES, _SHOWN["classes"], seed, round(TRIALS * effort)
    )


def queries(seed, effort):
    yield _by_metric("Queries", designs.QUERIES, _SHOWN["queries"], seed, round(TRIALS * effort))


def held_out(seed, effort):
    trials = round(TRIALS * effort)
    yield _against_published("Held out, plain rows", designs.HELD_OUT["plain"], seed, trials)
    for kind, shown in _SHOWN.items():
        yield _by_metric(f"Held out, {kind}", designs.HELD_OUT[kind], shown, seed, trials)


_LINE = ("log_loss", "calibration_slope", "calibration_intercept")
_WEIGHED = ("roc_auc", "recall", "f1", "brier")
TAILS = [
    ("Log-normal weights, spread 0.5", Tailed(400, weight_spread=0.5), _WEIGHED),
    ("Log-normal weights, spread 1.5", Tailed(400, weight_spread=1.5), _WEIGHED),
    ("The same, and heavy rows are harder", Tailed(400, weight_spread=1.5, hardness=0.5), _WEIGHED),
    ("Spread 2, and heavy rows are harder", Tailed(400, weight_spread=2, hardness=1), _WEIGHED),
    ("Calibrated scores", Tailed(300, 4), _LINE),
    ("Very sure scores, 0.5% of labels flipped", Tailed(300, 15, flipped=0.005), _LINE),
    ("Very sure scores, 2% of labels flipped", Tailed(150, 8, flipped=0.02), _LINE),
    ("Diabetes: high, naive Bayes, 200 rows", Real("diabetes: high", "naive Bayes", 200), _LINE),
    (
        "Breast cancer: malignant, boosting, 200 rows",
        Real("breast cancer: malignant", "boosting", 200),
        _LINE,
    ),
]


def tails(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(f"Heavy tails: coverage (width). {trials_note(trials)}", ["Design", "Coverage"], trials)
    for name, problem, metrics in TAILS:
        found = coverage(problem, stream(seed, name), trials, metrics=metrics).items()
        table.add(name, ", ".join(f"{n} {table.coverage(f'{n} ({name})', own, LEAST)}" for n, own in found))
    yield table
