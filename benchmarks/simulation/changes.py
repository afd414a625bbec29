"""How often a steady series shows a change over time, and how often a real one is found and dated."""

import numpy as np

import fourfold as ff
from benchmarks.simulation.table import Table, percent, stream, trials_note

TRIALS, MOST_FALSE, LEAST_FOUND = 400, 0.05, 0.9
FIRST_DAY, WEEKS, DROP_AT = np.datetime64("2025-01-06"), 30, 12
# The positives' mean score at which recall is 53%, and 42%. The negatives' is far below.
HIGH, LOW = 0.0753, -0.2019


def weekly(rng, rows=500, prevalence=0.2, weeks=WEEKS, mean=HIGH, wobble=0.0, weighted=False, stay=None):
    """`mean` may have an entry for each week. With `stay`, clusters of 10 rows a week last so many weeks."""
    week = np.arange(weeks).repeat(rows)
    truth = rng.random(len(week)) < prevalence
    scores = np.where(truth, (mean + wobble * rng.normal(size=weeks))[week], -1.5) + rng.normal(
        size=len(week)
    )
    given = {"weights": rng.lognormal(size=len(week))} if weighted else {}
    if stay:
        seat = np.arange(len(week)) % rows // 10
        given["cluster"] = seat * 100 + (week + seat * (stay < weeks)) // stay
        scores += 0.5 * rng.normal(size=given["cluster"].max() + 1)[given["cluster"]]
    by = ff.period(FIRST_DAY + 7 * week, "week")
    metrics = ["roc_auc", "recall", "specificity"]
    return ff.evaluate(truth, y_score=scores, threshold=0, by=by, metrics=metrics, **given).changes


STEADY = {
    "30 weeks of 500 rows": {},
    "6 weeks": {"weeks": 6},
    "200 weeks of 20 rows": {"weeks": 200, "rows": 20},
    "1% positives": {"prevalence": 0.01},
    "A recall of 99%": {"mean": 2.33},
    "Heavy weights": {"weighted": True},
    "Weeks that differ at random": {"wobble": 0.15},
    "Clusters that last a week": {"stay": 1},
    "Clusters that last 5 weeks": {"stay": 5},
    "The same clusters throughout": {"stay": WEEKS},
}
_STEP = np.where(np.arange(WEEKS) < DROP_AT, HIGH, LOW)
# The targets are for the first.
FALLING = {
    "A step, 100 positives a week": {"mean": _STEP},
    "A step, 150 positives a week": {"mean": _STEP, "prevalence": 0.3},
    "A step, 50 positives a week": {"mean": _STEP, "prevalence": 0.1},
    "A step, the same clusters throughout": {"mean": _STEP, "stay": WEEKS},
    "A trend, 100 positives a week": {"mean": np.linspace(HIGH, LOW, WEEKS)},
}


def _is_dated(change):
    return (
        change.shape == "step"
        and abs((np.datetime64(change.since) - FIRST_DAY).astype(int) / 7 - DROP_AT) <= 4
    )


def changes(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(f"Steady series that show a change. {trials_note(trials)}", ["Series", "%"], trials)
    for title, design in STEADY.items():
        rng = stream(seed, title)
        rate = np.mean([bool(weekly(rng, **design)) for _ in range(trials)])
        table.add(title, table.rate(f"False changes ({title})", rate, most=MOST_FALSE))
    yield table
    header = ["Series", "Found in recall", "And a step within 4 weeks of week 13", "And a trend"]
    table = Table(
        f"Recall falls from 53% to 42% in 30 weeks of 500 rows. {trials_note(trials)}", header, trials
    )
    for number, (title, design) in enumerate(FALLING.items()):
        rng, least = stream(seed, title), LEAST_FOUND * (number == 0)
        found = [each for _ in range(trials) for each in weekly(rng, **design) if each.metric == "recall"]
        table.add(
            title,
            table.rate(f"Changes found ({title})", len(found) / trials, least),
            table.rate(f"Changes dated ({title})", sum(map(_is_dated, found)) / trials, least),
            percent(sum(each.shape == "trend" for each in found) / trials),
        )
    yield table
