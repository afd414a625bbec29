"""Whether the interval of a gap between two slices holds the true gap, and how wide it is."""

from dataclasses import replace

import numpy as np

import fourfold as ff
from benchmarks.simulation import populations
from benchmarks.simulation.populations import Population
from benchmarks.simulation.problems import Classes, Clustered, Normal, Real, zipf
from benchmarks.simulation.table import Table, stream, trials_note
from benchmarks.simulation.trials import judged, stacked

TRIALS, LEAST = 200, 0.93
METRICS = ("recall", "f1", "roc_auc")


def _normal(auc, positives, sample=populations.plain):
    return Normal(Population(0.2, auc), positives, sample, as_probabilities=True)


_CLUSTERED = Clustered((150,) * 12, 1.8, 0.3, 0.2, 0.1, 20)
_CLASSES = Classes(tuple(zipf(10)), 2.5, 1000, argument="y_score")
# A slice and its reference. With no reference, one sample is dealt into two slices, which share its clusters.
PAIRS = {
    "20 positives against 200": (_normal(0.8, 20), _normal(0.9, 200)),
    "Two sampling rates": tuple(_normal(auc, 100, populations.stratified) for auc in (0.8, 0.9)),
    "Diabetes, 150 rows against 400": tuple(Real("diabetes: high", "kNN", rows) for rows in (150, 400)),
    "10 classes, 150 rows against 1,000": (replace(_CLASSES, rows=150), _CLASSES),
    "12 clusters each": (_CLUSTERED, _CLUSTERED),
    "12 shared clusters": (_CLUSTERED, None),
}


def _gaps(own, reference, rng):
    columns, (output,) = stacked([each.draw(rng, (0,)) for each in (own, reference) if each])
    if reference is None:
        columns["by"] = rng.integers(0, 2, len(output))
    result = ff.evaluate(**columns, **{own.argument: output}, **own.options, metrics=METRICS)
    return {name: result.gaps(name, reference=1)[0] for name in METRICS}


def gaps(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(
        f"Gaps between two slices: coverage (width over needed width). {trials_note(trials)}",
        ["Design", *METRICS],
        trials,
    )
    for title, (own, reference) in PAIRS.items():
        rng, truths = stream(seed, title), [each.truths(metrics=METRICS) for each in (own, reference or own)]
        results = [_gaps(own, reference, rng) for _ in range(trials)]
        found = judged(results, {name: np.subtract(*(each[name] for each in truths)) for name in METRICS})
        table.add(title, *(table.coverage(f"{name} ({title})", found[name], LEAST) for name in METRICS))
    yield table
