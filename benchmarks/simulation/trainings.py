"""Intervals and tests with `fold=` and `run=`. Each trial compares a model with an equal and with a better one."""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import expit, ndtri, softmax
from scipy.stats import t as student
from sklearn.datasets import load_digits

import fourfold as ff
from benchmarks.simulation.learners import LEARNERS, out_of_fold, random_network, split
from benchmarks.simulation.table import Table, percent, stream, trials_note
from benchmarks.simulation.trials import judged

TRIALS, LEAST_COVERAGE, MOST_ALARMS = 400, 0.92, 0.07
MODELS = ("first", "equal", "better")
METRICS = ("roc_auc", "accuracy")
ROWS, FRESH_ROWS = 200, 1000
SCHEMES = {"5": (5, 1), "10": (10, 1), "5, four times": (5, 4)}


# A source gives true labels, and the features that each of the models sees.


def noise(random, rows):
    truth, features = random.random(rows) < 0.4, random.normal(size=(3, rows, 5))
    features[2, :, 0] += truth
    return truth, features


def signal(random, rows):
    """The equal models share their informative features, so they differ only by the luck of training."""
    truth, features = random.random(rows) < 0.4, random.normal(size=(3, rows, 5))
    features[:, :, :2] = features[0, :, :2] + np.outer(truth, [0.9, 0.6])
    features[2, :, 2] += 1.1 * truth
    return truth, features


_digits = cache(lambda: load_digits(return_X_y=True))


def digits(random, rows):
    """Is a handwritten digit odd? The equal models see ten pixels of two images of it, and the better one more."""
    images, labels = _digits()
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    digit = random.integers(10, size=rows)
    one, other = images[
        order[(np.cumsum(sizes) - sizes)[digit] + random.integers(sizes[digit], size=(2, rows))]
    ]
    return digit % 2 == 1, [one[:, 18:28] / 8, other[:, 18:28] / 8, one[:, 18:38] / 8]


def _on_fresh_rows(random, source, learner, rows, trials):
    """The metrics of the learner on new cases, averaged over training sets of this size."""
    found = []
    for _ in range(trials):
        truth, features = source(random, rows + FRESH_ROWS)
        scores = learner(features[0], truth, np.arange(len(truth)) < rows)
        found.append([ff.roc_auc(truth[rows:], scores), np.mean((scores >= 0.5) == truth[rows:])])
    return dict(zip(METRICS, np.mean(found, axis=0), strict=True))


def cross_validated(random, source, learner, folds, repeats, **options):
    truth, features = source(random, ROWS)
    splits = [split(random, truth, folds) for _ in range(repeats)]
    scores = [np.concatenate([out_of_fold(learner, own, truth, fold) for fold in splits]) for own in features]
    if repeats > 1:
        options |= {"run": np.repeat(range(repeats), ROWS), "cluster": np.tile(range(ROWS), repeats)}
    return ff.compare(
        np.tile(truth, repeats),
        y_score=dict(zip(MODELS, scores, strict=True)),
        fold=np.concatenate(splits),
        threshold=0.5,
        metrics=METRICS,
        **options,
    )


def nadeau_bengio(result, model, name, folds):
    """The p-value of the corrected resampled t-test."""
    gains = np.array(
        [each["models"][model][name] - each["models"]["first"][name] for each in result["trainings"]]
    )
    error = np.sqrt(gains.var(ddof=1) * (1 / len(gains) + 1 / (folds - 1)))
    return 2 * student.sf(abs(gains.mean()) / error, len(gains) - 1) if error else 1.0


def _rejections(results, model, name):
    return np.mean([each[model][name].raw_p_value < 0.05 for each in results])


def _cells(table, what, results, truths, name):
    covered = judged([each.models["first"] for each in results], truths)[name]
    return [
        table.coverage(f"{name} ({what})", covered, LEAST_COVERAGE),
        table.rate(f"false alarms of {name} ({what})", _rejections(results, "equal", name), most=MOST_ALARMS),
    ]


def folds(seed, effort):
    yield _cross_validations(seed, round(TRIALS * effort), ("5", "10"))


def repeats(seed, effort):
    yield _cross_validations(seed, round(TRIALS * effort), ("5, four times",))


def _cross_validations(seed, trials, schemes):
    table = Table(
        f"Cross-validation on {ROWS} rows. In brackets: the width over the needed width, and the power of Nadeau "
        f"and Bengio's test. {trials_note(trials)}",
        ["Data", "Learner", "Folds"]
        + [
            f"{name}: {what}"
            for name in ("AUC", "Accuracy")
            for what in ("coverage", "false alarms", "power")
        ],
        trials,
    )
    for source, learner, scheme in product((noise, signal, digits), LEARNERS, schemes):
        what, (count, repeats) = f"{source.__name__}, {learner}, {scheme}", SCHEMES[scheme]
        random, cells = stream(seed, what), []
        truths = _on_fresh_rows(random, source, LEARNERS[learner], ROWS - ROWS // count, trials)
        results = [cross_validated(random, source, LEARNERS[learner], count, repeats) for _ in range(trials)]
        plain = [each.to_dict() for each in results]
        for name in METRICS:
            theirs = np.mean([nadeau_bengio(each, "better", name, count) < 0.05 for each in plain])
            # With repeats, the manual says that their test has more power, at the price of false alarms.
            ours = table.rate(
                f"power of {name} ({what})", _rejections(results, "better", name), theirs * (repeats == 1)
            )
            cells += [*_cells(table, what, results, truths, name), f"{ours} ({percent(theirs)})"]
        table.add(source.__name__, learner, scheme, *cells)
    return table


# A study gives the cases' columns, and a function from a run's skill to its output on them.


def scored(random, rows):
    truth, hard = random.random(rows) < 0.3, random.normal(size=rows)
    return {"y_true": truth}, lambda skill: expit(
        (1.4 + skill) * (truth - 0.5) + 0.9 * hard + 0.4 * random.normal(size=rows)
    )


def weighted_in_clusters(random, rows):
    cluster = np.arange(rows) // 8
    truth, site = random.random(rows) < 0.3, random.normal(size=rows)[cluster]
    hard, columns = random.normal(size=rows), {"cluster": cluster, "weights": np.where(truth, 1.0, 3.0)}
    return {"y_true": truth, **columns}, lambda skill: expit(
        (1.4 + skill + 0.6 * site) * (truth - 0.5) + 0.9 * hard + 0.4 * random.normal(size=rows)
    )


def sampled_answers(random, rows):
    """A language model's answers among four choices, which change from one sample to the next."""
    truth, leaning = random.integers(4, size=rows), random.normal(size=(rows, 4))
    return {"y_true": truth}, lambda skill: (
        (1.6 + skill) * np.eye(4)[truth] + leaning + 0.5 * random.gumbel(size=(rows, 4))
    ).argmax(axis=1)


def many_scores(random, rows):
    truth, leaning = random.integers(4, size=rows), random.normal(size=(rows, 4))
    return {"y_true": truth}, lambda skill: softmax(
        (1.4 + skill) * np.eye(4)[truth] + leaning + 0.4 * random.normal(size=(rows, 4)), axis=1
    )


def queries(random, rows):
    rows *= 2
    truth, hard = (np.arange(rows) % 8 == 0) | (random.random(rows) < 0.15), random.normal(size=rows)
    return {
        "y_true": truth,
        "query": np.arange(rows) // 8,
    }, lambda skill: (1 + skill) * truth + hard + 0.4 * random.normal(size=rows)


STUDIES = {
    "Binary": (scored, "y_score", ("roc_auc", "f1")),
    "Weights and 40 clusters": (weighted_in_clusters, "y_score", ("roc_auc", "recall")),
    "Sampled answers": (sampled_answers, "y_pred", ("accuracy", "f1")),
    "Four classes' scores": (many_scores, "y_score", ("log_loss", "roc_auc")),
    "80 queries": (queries, "y_score", ("ndcg_at_k", "mrr")),
}
CASES, SPREAD, GAIN = 320, 0.2, 0.35


def in_runs(columns, runs):
    """The long form: each case once in each run."""
    rows = len(columns["y_true"])
    columns = columns if "query" in columns else {"cluster": np.arange(rows)} | columns
    return {name: np.tile(values, runs) for name, values in columns.items()} | {
        "run": np.repeat(range(runs), rows)
    }


def compared_runs(random, title, runs, spread):
    """`spread` is the standard deviation of a run's skill."""
    study, argument, metrics = STUDIES[title]
    columns, output = study(random, CASES)
    models = {
        name: np.concatenate([output(skill) for skill in random.normal(gain, spread, runs)])
        for name, gain in zip(MODELS, (0, 0, GAIN), strict=True)
    }
    return ff.compare(**in_runs(columns, runs), **{argument: models}, metrics=metrics)


def _mean_metrics(outputs, metrics):
    found = [ff.evaluate(**each, metrics=metrics, interval=None) for each in outputs]
    return {name: np.mean([each[name].value for each in found]) for name in metrics}


def truths_of_runs(random, title, spread, rows=20_000):
    """Over runs whose skills are evenly spaced quantiles, each on many new cases."""
    study, argument, metrics = STUDIES[title]
    skills = ndtri(np.arange(0.5, 20) / 20)
    drawn = ((*study(random, rows), skill) for skill in spread * skills / skills.std())
    return _mean_metrics((columns | {argument: output(skill)} for columns, output, skill in drawn), metrics)


def _networks(random, runs, trials):
    """Networks that differ only by their seed, all trained on one set of rows."""
    known = digits(random, 300)

    def scores(truth, features, model):
        both = np.vstack([known[1][model], features[model]])
        return random_network(random, both, np.append(known[0], truth), np.arange(len(both)) < 300)

    fresh = (digits(random, 2000) for _ in range(1000))
    truths = _mean_metrics(({"y_true": each[0], "y_score": scores(*each, 0)} for each in fresh), METRICS)
    results = []
    for _ in range(trials):
        truth, features = digits(random, CASES)
        models = [
            np.concatenate([scores(truth, features, model) for _ in range(runs)]) for model in (0, 0, 2)
        ]
        named = dict(zip(MODELS, models, strict=True))
        results.append(ff.compare(**in_runs({"y_true": truth}, runs), y_score=named, metrics=METRICS))
    return results, truths


def runs(seed, effort):
    trials, of_metric = round(TRIALS * effort), ("Metric", "Coverage", "False alarms")
    table = Table(
        f"Several runs on the same cases. In brackets: the width over the needed width. {trials_note(trials)}",
        ["Design", "Runs", "Their skill varies", *of_metric, "Power", *of_metric],
        trials,
    )

    def add(title, count, varies, results, truths):
        first, second = truths
        one, other = (_cells(table, f"{title}, {count}, {varies}", results, truths, name) for name in truths)
        table.add(
            title, count, varies, first, *one, percent(_rejections(results, "better", first)), second, *other
        )

    for title in STUDIES:
        for count, spread in product((3, 5, 10) if title == "Binary" else (3, 10), (0, SPREAD)):
            random = stream(seed, (title, count, spread))
            results = [compared_runs(random, title, count, spread) for _ in range(trials)]
            add(title, count, "yes" if spread else "no", results, truths_of_runs(random, title, spread))
    for count in (3, 5, 10):
        add("Networks on digits", count, "by seed", *_networks(stream(seed, count), count, trials))
    yield table
