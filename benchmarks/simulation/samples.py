"""Whether the rows that `sample` chooses give intervals that hold the value of all rows, and how narrow they are."""

import numpy as np

import fourfold as ff
from benchmarks.simulation.table import Table, stream, trials_note
from benchmarks.simulation.trials import judged

TRIALS, ROWS, LEAST = 300, 200_000, 0.93
METRICS = ("precision", "recall", "f1", "accuracy", "roc_auc")
RARE, COMMON = {"precision": 10, "recall": 1.8, "f1": 3.5}, dict.fromkeys(["precision", "recall", "f1"], 1.5)


def _sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def _binary(share, gap, scored=_sigmoid, unseen=0.0, **options):
    """Normal scores with this gap between the classes. The `unseen` positives score as the negatives do."""

    def rows(rng):
        truth = rng.random(ROWS) < share
        marker = rng.normal(gap * (truth & (rng.random(ROWS) >= unseen)))
        logits = gap * marker - gap**2 / 2 + np.log(share / (1 - share))
        return truth, {"y_score": scored(logits), **options}

    return rows


def _judged(rng):
    truth = rng.random(ROWS) < 0.2
    predicted, judge = (truth ^ (rng.random(ROWS) < wrong) for wrong in (0.1, 0.05))
    return truth, {"y_pred": predicted, "judge": judge}


def _classes(rng):
    shares = 1 / np.arange(1, 11) ** 2
    truth = rng.choice(10, ROWS, p=shares / shares.sum())
    logits = 3 * rng.normal(3 * np.eye(10)[truth]) + np.log(shares)
    return truth, {"y_score": logits, "score_type": "logit"}


# The rows, how many are labelled, and the gains that are promised
DESIGNS = {
    "1% positives": (_binary(0.01, 2.8), 2000, RARE),
    "1%, overconfident": (_binary(0.01, 2.8, lambda logits: _sigmoid(4 * logits)), 2000, RARE),
    "1%, no probabilities": (_binary(0.01, 2.8, lambda logits: 50 + logits**3, threshold=50), 2000, RARE),
    "1%, odds 100 times too high": (_binary(0.01, 2.8, lambda logits: _sigmoid(logits + 4.6)), 2000, {}),
    "1%, a weaker model": (_binary(0.01, 1.8, threshold=0.1), 2000, {}),
    "1%, a fifth of them unseen": (_binary(0.01, 2.8, unseen=0.2), 2000, {}),
    "20% positives": (_binary(0.2, 2.3), 2000, COMMON),
    "20%, overconfident": (_binary(0.2, 2.3, lambda logits: _sigmoid(4 * logits)), 2000, COMMON),
    "20%, no probabilities": (_binary(0.2, 2.3, lambda logits: 50 + logits**3, threshold=50), 2000, COMMON),
    "20%, 200 labels": (_binary(0.2, 2.3), 200, {}),
    "20%, scores that run backwards": (_binary(0.2, 2.3, lambda logits: _sigmoid(-logits)), 2000, {}),
    "20%, predictions and a judge": (_judged, 500, {}),
    "10 classes, the rarest 0.6%": (_classes, 2000, {}),
}


def _evaluated(truth, answers, rows, **options):
    own = {name: each[rows] if np.ndim(each) else each for name, each in answers.items() if name != "judge"}
    return ff.evaluate(truth[rows], **own, metrics=METRICS[: 4 + ("y_score" in own)], **options)


def samples(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(
        f"Rows chosen from {ROWS:,}: coverage (gain over random labels). {trials_note(trials)}",
        ["Design", "Labels", *METRICS, "F1's margin over that foretold"],
        trials,
    )
    for title, (population, size, promised) in DESIGNS.items():
        truth, answers = population(rng := stream(seed, title))
        truths = {name: each.value for name, each in _evaluated(truth, answers, slice(None)).items()}
        chosen, plain = [], []
        for trial in rng.integers(2**32, size=trials):
            todo = ff.sample(**answers, size=size, seed=trial)
            rows = todo.to_pandas()
            chosen.append(
                _evaluated(truth, answers, rows["row"], weights=rows["weight"], strata=rows["stratum"])
            )
            plain.append(_evaluated(truth, answers, rng.choice(ROWS, size, replace=False)))
        found, at_random, cells = judged(chosen, truths), judged(plain, truths), dict.fromkeys(METRICS, "")
        for name, own in found.items():
            gain, what = (at_random[name].width / own.width) ** 2, f"{name} ({title})"
            cells[name] = f"{table.rate(what, own.rate, LEAST)} ({gain:.1f})"
            if gain < promised.get(name, 0):
                table.misses.append(f"The gain in {what} is {gain:.2f}, against {promised[name]}")
        table.add(title, f"{size:,}", *cells.values(), f"{found['f1'].width / 2 / todo.margins['f1']:.2f}")
    yield table
