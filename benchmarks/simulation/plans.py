"""Runs each planned study many times, and holds its margin or its power against the plan's."""

from functools import partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri, softmax
from scipy.stats import multivariate_normal

import fourfold as ff
from benchmarks.simulation.table import Table, stream, trials_note
from benchmarks.simulation.trainings import in_runs
from benchmarks.simulation.trials import stacked

TRIALS, POWER, PILOT_ROWS = 2000, 0.8, 24_000
MARGIN_SLACK, POWER_SLACK = 0.1, 0.05
ROWS_AT_ONCE = 300_000

# A source gives the columns of a study of some size, and the output of the old and of the new model.


def two_scores(random, truth, skills, correlation=0.7):
    shared, own = random.normal(size=len(truth)), random.normal(size=(2, len(truth)))
    noise = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return [expit(skill * (truth - 0.5) + each) for skill, each in zip(skills, noise, strict=True)]


def plain(random, rows, skills=(1.4, 1.65), prevalence=0.2, correlation=0.7):
    truth = random.random(rows) < prevalence
    return {"y_true": truth}, two_scores(random, truth, skills, correlation)


def down_sampled(random, rows):
    columns, outputs = plain(random, rows, prevalence=0.4)
    return columns | {"weights": np.where(columns["y_true"], 1, 5) * random.uniform(1, 3, rows)}, outputs


def clustered(random, rows):
    truth, cluster = random.random(rows) < 0.3, np.arange(rows) // 20
    site, gain = random.normal(0, [[0.6], [0.3]], (2, rows))[:, cluster]
    return {"y_true": truth, "cluster": cluster}, two_scores(random, truth, (1.4 + site, 1.65 + site + gain))


def five_classes(random, rows):
    truth, shared = random.choice(5, rows, p=[0.45, 0.25, 0.15, 0.1, 0.05]), random.normal(size=(rows, 5))
    return {"y_true": truth}, [
        softmax(skill * np.eye(5)[truth] + shared + 0.5 * random.normal(size=(rows, 5)), axis=1)
        for skill in (1.8, 2.0)
    ]


def queries(random, rows):
    truth = (np.arange(rows) % 10 == 0) | (random.random(rows) < 0.15)
    return {"y_true": truth, "query": np.arange(rows) // 10}, two_scores(random, truth, (1.0, 1.25))


def three_runs(random, rows):
    """The runs differ only by their noise, since a pilot's three could not show how their skill varies."""
    truth, hard = random.random(rows // 3) < 0.3, random.normal(size=rows // 3)
    return in_runs({"y_true": truth}, 3), [
        expit(np.tile(skill * (truth - 0.5) + hard, 3) + 0.5 * random.normal(size=3 * len(truth)))
        for skill in (1.4, 1.55)
    ]


def binormal(metric, values, prevalence, correlation=0.5):
    """A source whose models have these values, and whose estimates have this correlation."""
    # A model is right, on a row or on a pair, if a normal value is below its bar. Two pairs share half their noise.
    bars, shared = ndtri(values), 0.5 if metric == "roc_auc" else 1 - 1e-8

    def covariance(first, second, rho):
        both = multivariate_normal(cov=[[1, shared * rho], [shared * rho, 1]]).cdf(bars[[first, second]])
        return both - values[first] * values[second]

    wanted = correlation * np.sqrt(covariance(0, 0, 1) * covariance(1, 1, 1))
    latent = brentq(lambda rho: covariance(0, 1, rho) - wanted, 0, 0.999)
    return partial(plain, skills=2 * np.sqrt(shared) * bars, prevalence=prevalence, correlation=latent)


def _assumed():
    for metric, value, prevalence, margin in (
        ("recall", 0.9, 0.1, 0.03),
        ("recall", 0.98, 0.3, 0.03),
        ("specificity", 0.7, 0.4, 0.1),
        ("roc_auc", 0.75, 0.5, 0.08),
        ("roc_auc", 0.95, 0.05, 0.02),
    ):
        given = {"expected": value, "prevalence": prevalence, "margin": margin}
        yield metric, given, binormal(metric, (value, value), prevalence)
    rates = {"recall": 0.85, "specificity": 0.85}
    yield "f1", {"expected": rates, "prevalence": 0.1, "margin": 0.04}, binormal("f1", (0.85, 0.85), 0.1)
    for metric, value, other, prevalence in (
        ("recall", 0.9, 0.8, 0.2),
        ("roc_auc", 0.7, 0.5, 0.5),
        ("roc_auc", 0.9, 0.85, 0.2),
    ):
        given = {"expected": value, "prevalence": prevalence, "against": other}
        yield metric, given, binormal(metric, (value, value), prevalence)
    for metric, value, gain, prevalence in (
        ("accuracy", 0.8, 0.04, 0.5),
        ("recall", 0.75, 0.15, 0.3),
        ("roc_auc", 0.8, 0.04, 0.3),
    ):
        given = {"expected": value, "prevalence": prevalence, "difference": gain}
        yield metric, given, binormal(metric, (value, value + gain), prevalence)


PILOTS = [
    (plain, "average_precision", 0.05),
    (plain, "log_loss", 0.02),
    (down_sampled, "roc_auc", 0.03),
    (down_sampled, "f1", 0.04),
    (clustered, "roc_auc", 0.04),
    (clustered, "recall", 0.05),
    (five_classes, "f1", 0.04),
    (five_classes, "accuracy", 0.03),
    (queries, "ndcg_at_k", 0.03),
    (three_runs, "roc_auc", 0.04),
]


def _compared(metric, columns, outputs):
    return ff.compare(**columns, y_score=dict(zip(("old", "new"), outputs, strict=True)), metrics=[metric])


def studies(random, source, metric, rows, trials):
    """Many at once, as the slices of one table."""
    for start in range(0, trials, step := max(ROWS_AT_ONCE // rows, 1)):
        samples = [source(random, rows) for _ in range(min(step, trials - start))]
        yield from _compared(metric, *stacked(samples)).slices.values()


def reached(random, source, metric, aim, rows, trials):
    """The mean margin, or the power."""
    found = studies(random, source, metric, rows, max(trials // 10, 20) if "margin" in aim else trials)
    if "margin" in aim:
        return np.mean([(own := each.models["old"][metric]).high - own.low for each in found]) / 2
    if "against" in aim:
        return np.mean([each.models["old"][metric].low > aim["against"] for each in found])
    return np.mean([each["new"][metric].p_value < 0.05 for each in found])


def plans(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(
        f"Planned studies, at 80% power. A pilot has {PILOT_ROWS:,} rows. {trials_note(trials, 'power')}",
        ["From", "Metric", "Aim", "Rows", "Margin over the aim, %", "Power"],
        trials,
    )

    def add(basis, metric, given, source, random, trials):
        rows = ff.plan(metric, **given).rows
        aim = {name: given[name] for name in ("margin", "difference", "against") if name in given}
        what, found = f"{basis}, {metric}, {aim}", reached(random, source, metric, aim, rows, trials)
        if "margin" not in aim:
            cells = "", table.rate(what, found, POWER - POWER_SLACK, POWER + POWER_SLACK)
        else:
            cells = f"{100 * found / aim['margin']:.0f}", ""
            table.misses += [f"{what} gives {found:.3g}"] * bool(
                abs(found / aim["margin"] - 1) > MARGIN_SLACK
            )
        table.add(basis, metric, *(f"{name} {value:.2g}" for name, value in aim.items()), f"{rows:,}", *cells)

    for metric, given, source in _assumed():
        value = given["expected"] if metric != "f1" else "recall and specificity 0.85"
        add(
            f"{value}, prevalence {given['prevalence']}",
            metric,
            given,
            source,
            stream(seed, (metric, given)),
            trials,
        )
    for source, metric, margin in PILOTS:
        random, basis = stream(seed, (source.__name__, metric)), "Pilot: " + source.__name__.replace("_", " ")
        pilot = _compared(metric, *source(random, PILOT_ROWS))
        # The pilot's own difference is too rough to stand for the true one.
        gain = np.mean([each["new"][metric].value for each in studies(random, source, metric, 30_000, 20)])
        add(basis, metric, {"pilot": pilot.models["old"], "margin": margin}, source, random, trials)
        add(basis, metric, {"pilot": pilot, "difference": gain}, source, random, trials)
    yield table
