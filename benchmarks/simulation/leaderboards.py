"""Whether the winner's interval holds its true value, and whether a truly best model is among the contenders."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

import fourfold as ff
from benchmarks.simulation.table import Table, stream, trials_note
from benchmarks.simulation.trainings import in_runs

TRIALS, LEAST = 400, 0.93
BEST_SKILL, RUN_SPREAD, SITE_SPREAD = 1.4, 0.15, 0.4


class Field(NamedTuple):
    """Models whose scores are their skill on positives, plus normal noise of which a part is shared."""

    models: int
    behind: float  # how far the last one's skill is behind the first's
    correlation: float
    metric: str = "roc_auc"
    rows: int = 400
    sampling: str = "rows"

    @property
    def skills(self):
        return BEST_SKILL - np.linspace(0, self.behind, self.models)

    def truths(self):
        of_sites, of_runs = (
            SITE_SPREAD**2 * ("clusters" in self.sampling),
            RUN_SPREAD**2 * ("runs" in self.sampling),
        )
        if self.metric == "accuracy":
            return ndtr(self.skills / 2)
        return ndtr(self.skills / np.sqrt(2 + of_sites / 2 + of_runs))

    def draw(self, random):
        truth, cluster = random.random(self.rows) < 0.3, np.arange(self.rows) // 10
        columns, site, shared = {"y_true": truth}, 0, random.normal(size=self.rows)
        if "clusters" in self.sampling:
            columns |= {
                "cluster": cluster,
                "weights": np.where(truth, 1, 3) * random.uniform(1, 3, self.rows),
            }
            site = random.normal(0, SITE_SPREAD, (self.models, self.rows))[:, cluster]

        def scores(skills):
            own = np.sqrt(1 - self.correlation) * random.normal(size=(self.models, self.rows))
            return (skills[:, None] + site) * (truth - 0.5) + np.sqrt(self.correlation) * shared + own

        if "runs" in self.sampling:
            return in_runs(columns, 3), np.hstack(
                [scores(random.normal(self.skills, RUN_SPREAD)) for _ in range(3)]
            )
        return columns, scores(self.skills)

    def board(self, random):
        columns, scores = self.draw(random)
        named = {str(number): each for number, each in enumerate(scores)}
        if self.metric == "accuracy":
            return ff.leaderboard(**columns, y_pred={name: each > 0 for name, each in named.items()})
        return ff.leaderboard(**columns, y_score=named)


FIELDS = [
    *(Field(*each) for each in product((5, 20, 100), (0, 0.8), (0, 0.8))),
    Field(20, 0, 0, rows=80),
    Field(20, 0, 0.8, "accuracy"),
    Field(20, 0, 0, "accuracy", rows=80),
    Field(20, 0, 0.5, sampling="weights, 40 clusters"),
    Field(10, 0, 0.8, sampling="3 runs"),
]


def outcomes(field, random, trials):
    """By trial: the winner's value, limits and truth, whether the first model contends, and how many do."""
    truths = field.truths()
    for _ in range(trials):
        board = field.board(random)
        found = board[board.best][field.metric]
        yield (
            found.value,
            found.low,
            found.high,
            truths[int(board.best)],
            "0" in board.contenders,
            len(board.contenders),
        )


def leaderboards(seed, effort):
    trials = round(TRIALS * effort)
    table = Table(
        f"Leaderboards. In brackets: the width over the needed width. {trials_note(trials)}",
        [
            "Models",
            "Equal",
            "Correlation",
            "Metric",
            "Sample",
            "Winner covered",
            "Best contends",
            "Contenders",
        ],
        trials,
    )
    for field in FIELDS:
        found = np.array([*outcomes(field, stream(seed, tuple(field)), trials)])
        value, low, high, truth, contends, contenders = found.T
        covered = table.rate(f"coverage ({field})", np.mean((low <= truth) & (truth <= high)), LEAST)
        ratio = np.mean(high - low) / (2 * np.quantile(abs(value - truth), 0.95))
        table.add(
            field.models,
            "no" if field.behind else "yes",
            field.correlation,
            field.metric,
            f"{field.rows} rows" + f", {field.sampling}" * (field.sampling != "rows"),
            f"{covered} ({ratio:.2f})",
            table.rate(f"best contends ({field})", contends.mean(), LEAST),
            f"{contenders.mean():.1f}",
        )
    yield table
