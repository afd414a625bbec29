"""Few true labels and a judge on every row, beside the labels alone and, where it is installed, ppi-python."""

import numpy as np

import fourfold as ff
from benchmarks.simulation.table import Table, stream, trials_note
from benchmarks.simulation.trials import judged

TRIALS, ROWS = 1000, 10_000
HARMLESS = 1 / 1.1**2  # a tenth wider
# How often the judge is right on positives and on negatives, the labels, and the least gain
DESIGNS = [
    ("Agrees 95%", (0.95, 0.95), 50, 1.8),
    ("Agrees 95%", (0.95, 0.95), 200, 2.5),
    ("Agrees 95%", (0.95, 0.95), 1000, 2.5),
    ("Agrees 80%", (0.8, 0.8), 50, 1.1),
    ("Agrees 80%", (0.8, 0.8), 200, 1.1),
    ("Says yes too often", (0.98, 0.5), 200, HARMLESS),
    ("Useless", (0.5, 0.5), 50, HARMLESS),
    ("Useless", (0.5, 0.5), 200, HARMLESS),
]
PREVALENCE, RECALL, SPECIFICITY = 0.4, 0.8, 0.85
_HITS, _ALARMS = PREVALENCE * RECALL, (1 - PREVALENCE) * (1 - SPECIFICITY)
TRUTHS = {
    "mean": PREVALENCE,
    "accuracy": _HITS + (1 - PREVALENCE) * SPECIFICITY,
    "recall": RECALL,
    "f1": 2 * _HITS / (_HITS + _ALARMS + PREVALENCE),
}
METRICS = [*TRUTHS][1:]


def _answers(rng, truth, right):
    return truth == (rng.random(len(truth)) < np.where(truth, *right))


def _by_ppi(truth, judge, labels):
    try:
        from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
    except ImportError:
        return None
    given = truth[:labels] * 1.0, judge[:labels] * 1.0, judge[labels:] * 1.0
    low, high = np.ravel(ppi_mean_ci(*given, alpha=0.05))
    return {"mean": ff.Estimate(np.ravel(ppi_mean_pointestimate(*given))[0], low, high)}


def _trial(rng, right, labels):
    truth = rng.random(ROWS) < PREVALENCE
    predicted, judge = _answers(rng, truth, (RECALL, SPECIFICITY)), _answers(rng, truth, right)
    few = np.where(np.arange(ROWS) < labels, truth, np.nan)
    with_judge = {
        **ff.evaluate(outcome=few, judge=judge),
        **ff.evaluate(few, predicted * 1, judge=judge, metrics=METRICS),
    }
    alone = {
        **ff.evaluate(outcome=truth[:labels]),
        **ff.evaluate(truth[:labels], predicted[:labels], metrics=METRICS),
    }
    return with_judge, alone, _by_ppi(truth, judge, labels)


def judges(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(
        f"A judge on {ROWS:,} rows: coverage (gain over the labels alone). {trials_note(trials)}",
        ["Judge", "Labels", *TRUTHS, "mean, by ppi-python"],
        trials,
    )
    for name, right, labels, least in DESIGNS:
        rng = stream(seed, (name, labels))
        runs = zip(*(_trial(rng, right, labels) for _ in range(trials)), strict=True)
        own, alone, peer = (each[0] and judged(each, TRUTHS) for each in runs)
        cells = []
        for metric, found in own.items():
            where, gain = f"{metric} ({name}, {labels})", (alone[metric].width / found.width) ** 2
            # A classifier's metrics have twice the cells for the same labels, and gain less. They must not lose.
            if gain < 0.97 * (floor := least if metric == "mean" else HARMLESS):
                table.misses.append(f"{where} gains {gain:.2f}, against {floor:.2f}")
            cells.append(f"{table.rate(where, found.rate, 0.92)} ({gain:.2f})")
        gain = peer and (alone["mean"].width / peer["mean"].width) ** 2
        table.add(name, labels, *cells, f"{100 * peer['mean'].rate:.1f} ({gain:.2f})" if peer else "")
    yield table
