"""`find_slices` on models that are equally good everywhere, and on a planted slice."""

import numpy as np

import fourfold as ff
from benchmarks.simulation.table import Table, percent, stream, trials_note

KINDS = [
    "category",
    "fraction",
    "skewed",
    "count",
    "many categories",
    "gaps",
    "date",
    "flag",
    "category",
    "fraction",
]


def column(random, kind, size):
    draws = {
        "category": lambda: random.choice(list("abcde"), size),
        "fraction": lambda: random.random(size),
        "skewed": lambda: random.lognormal(0, 2, size) * (random.random(size) < 0.6),
        "count": lambda: random.poisson(3, size),
        "many categories": lambda: np.array([f"c{n}" for n in range(200)])[random.zipf(1.3, size) % 200],
        "gaps": lambda: np.where(random.random(size) < 0.1, np.nan, random.normal(size=size)),
        "date": lambda: np.datetime64("2024-01-01") + random.integers(0, 365, size),
        "flag": lambda: random.random(size) < 0.05,
    }
    return draws[kind]()


def columns(random, rows, clusters=None):
    """Twenty of all kinds. With clusters, ten describe the cluster and not the row."""
    import pandas as pd

    own = [column(random, kind, rows) for kind in KINDS]
    size, places = (rows, slice(None)) if clusters is None else (clusters.max() + 1, clusters)
    shared = [column(random, kind, size)[places] for kind in KINDS]
    named = {f"x{number}": each for number, each in enumerate(own + shared)}
    return {name: pd.Categorical(each) if each.dtype.kind == "U" else each for name, each in named.items()}


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def labels(random, rows, errors=0.1):
    truth = random.random(rows) < 0.3
    return {"y_true": truth, "y_pred": truth ^ (random.random(rows) < errors)}


def probabilities(random, rows, prevalence=0.3, separation=2.0):
    truth = random.random(rows) < prevalence
    logits = separation * random.normal(separation * (truth - 0.5)) + np.log(prevalence / (1 - prevalence))
    return {"y_true": truth, "y_score": sigmoid(logits)}


def thinned(random, rows):
    """One in fifty negatives was kept, so a row's weight goes with its loss."""
    given = probabilities(random, rows, 0.5)
    scores = sigmoid(np.log(given["y_score"] / (1 - given["y_score"]) / 50))
    return given | {"y_score": scores, "weights": np.where(given["y_true"], 1.0, 50.0)}


def many_classes(random, rows):
    truth = random.integers(0, 5, rows)
    return {
        "y_true": truth,
        "y_score": random.normal(size=(rows, 5)) * 2 + 4 * np.eye(5)[truth],
        "score_type": "logit",
    }


def two_models(random, rows, errors=0.1):
    given = labels(random, rows, errors)
    changed = np.where(
        random.random(rows) < 0.5, given["y_pred"], given["y_true"] ^ (random.random(rows) < errors)
    )
    return given | {"y_pred": {"old": given["y_pred"], "new": changed}}


def clustered(count, make=labels, spread=0.0):
    """Each cluster has an error rate of its own, of about 5% to 30%. `spread` makes their sizes uneven."""

    def design(random, rows):
        sizes = random.lognormal(0, spread, count)
        clusters = random.choice(count, rows, p=sizes / sizes.sum())
        return make(random, rows, sigmoid(random.normal(-2, 0.7, count))[clusters]) | {"cluster": clusters}

    return design


def weighted(make, spread):
    return lambda random, rows: make(random, rows) | {"weights": random.lognormal(0, spread, rows)}


def searched_by(metric):
    return lambda random, rows: probabilities(random, rows) | {"metric": metric}


EVEN = {
    "labels": labels,
    "rare errors, 1%": lambda random, rows: labels(random, rows, 0.01),
    "probabilities": probabilities,
    "probabilities, 2% positive": lambda random, rows: probabilities(random, rows, 0.02),
    "five classes": many_classes,
    "by roc_auc": searched_by("roc_auc"),
    "by f1": searched_by("f1"),
    "two models": two_models,
    "log-normal weights": weighted(labels, 1.0),
    "negatives thinned 50 to 1": thinned,
    "12 clusters": clustered(12),
    "100 uneven clusters": clustered(100, spread=1.0),
    "400 clusters, weighted": weighted(clustered(400), 0.5),
    "two models, 100 clusters": clustered(100, two_models),
}
AT_EVERY_SIZE = ["labels", "probabilities", "log-normal weights", "100 uneven clusters"]
TRIALS = {1_000: 200, 20_000: 200, 1_000_000: 20}


def even_models(seed, effort):
    """The share of reports that show any slice."""
    trials = {rows: max(round(count * effort), 2) for rows, count in TRIALS.items()}
    table = Table(
        "Reports that show a slice where there is none, in percent. 20 columns.",
        ["Design", *(f"{rows:,} rows, {count} trials" for rows, count in trials.items())],
    )
    for name, design in EVEN.items():
        cells = []
        for rows, table.trials in trials.items():
            if rows == max(trials) and name not in AT_EVERY_SIZE:
                cells.append("")
                continue
            random, shown, features = stream(seed, (name, rows)), 0, None
            for trial in range(table.trials):
                given = design(random, rows)
                if "cluster" in given or trial % 20 == 0:
                    features = columns(random, rows, given.get("cluster"))
                shown += len(ff.find_slices(**given, features=features)) > 0
            cells.append(table.rate(f"{name}, {rows:,} rows", shown / table.trials, most=0.05))
        table.add(name, *cells)
    yield table


def planted_slices(seed, effort):
    """A category of 20% and a range of 15%, at a random place among its values."""
    trials, rows = max(round(200 * effort), 2), 20_000
    table = Table(
        f"A planted pair of 3% of {rows:,} rows, against 10% errors elsewhere, in percent. {trials_note(trials)}",
        ["Design", "Errors", "Ranked first", "Other slices shown", "Interval covers"],
        trials,
    )
    designs = [("labels", 0.35), ("weights", 0.35), ("clusters", 0.35), ("two models", 0.35), ("labels", 0.2)]
    for name, errors in designs:
        random, outcomes, features = stream(seed, (name, errors)), [], {}
        for trial in range(trials):
            features = columns(random, rows) if trial % 20 == 0 else features
            low = random.uniform(0, 0.85)
            inside = (features["x0"] == "b") & (low <= features["x1"]) & (features["x1"] < low + 0.15)
            chances = np.where(inside, errors, 0.1)
            given = labels(random, rows, chances)
            if name == "weights":
                given["weights"] = random.lognormal(0, 0.5, rows)
            elif name == "clusters":
                given["cluster"] = random.integers(0, 100, rows)
            elif name == "two models":
                given["y_pred"] = {
                    "old": given["y_true"] ^ (random.random(rows) < 0.1),
                    "new": given["y_pred"],
                }
            found = ff.find_slices(**given, features=features)
            outcomes.append(_outcome(found, features, inside, chances, name == "two models"))
        first, others, covers = np.nanmean(outcomes, axis=0)
        ranked = table.rate(f"{name}, ranked first", first, least=0.9 if errors == 0.35 else 0)
        table.add(
            name, f"{errors:.0%}", ranked, percent(others), table.rate(f"{name}, coverage", covers, 0.95)
        )
    yield table


def _outcome(found, features, inside, chances, is_paired):
    """It counts as the planted slice if it names its two columns and shares over half of their rows together."""
    if not found:
        return False, False, np.nan
    marked = np.ones(len(inside), bool)
    for name, extent in found[0].where.items():
        values = np.asarray(features[name])
        values = values.astype("datetime64[s]") if values.dtype.kind == "M" else values
        if isinstance(extent, tuple):
            marked &= (extent[0] <= values) & (values < extent[1])
        else:
            marked &= np.isnan(values) if extent is None else values == extent
    is_first = set(found[0].where) == {"x0", "x1"} and (marked & inside).sum() > (marked | inside).sum() / 2
    gap = chances[marked].mean() - (0.1 if is_paired else chances[~marked].mean())
    return is_first, len(found) > 1, found[0].difference.low <= gap <= found[0].difference.high
