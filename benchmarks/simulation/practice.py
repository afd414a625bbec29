"""Designs from practice. They were written after the method was fixed, and it must never be tuned on them.

Each draws `copies` times its usual sample: the columns, and the model's output.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, ndtri, softmax

from benchmarks.simulation.problems import POPULATION_ROWS, Problem


@dataclass(frozen=True)
class Practice(Problem):
    sample: Callable
    copies: int = 1

    def draw(self, rng, gains=(0,)):
        columns, output = self.sample(rng, self.copies)
        return columns, [output]

    def enlarged(self):
        rows = len(self.sample(np.random.default_rng(0), 1)[1])
        return replace(self, copies=4 * POPULATION_ROWS // rows)


def _risks(rng, truth, prevalence, gap, shift=0.0):
    """Calibrated where there is no shift."""
    return expit(logit(prevalence) + gap * (gap * (truth - 0.5) + shift + rng.standard_normal(len(truth))))


def _scored_first(rng, size, centre, spread):
    risks = expit(rng.normal(centre, spread, size))
    return rng.random(size) < risks, risks


def matched_controls(rng, copies):
    """60 cases and 180 controls, in three age bands whose controls were sampled at different rates."""
    band = np.tile(np.repeat([0, 1, 2, 0, 1, 2], [10, 20, 30, 30, 60, 90]), copies)
    truth = np.tile(np.arange(240) < 60, copies)
    weights = np.where(truth, 1, np.take([12, 5, 2], band))
    return {"y_true": truth, "weights": weights, "strata": 3 * truth + band}, _risks(
        rng, truth, 0.2, 1.6, 0.3 * band
    )


def by_root_of_risk(rng, copies):
    """About 800 rows are labelled, each with a chance that follows the root of its score."""
    truth, risks = _scored_first(rng, 6000 * copies, -5, 2.5)
    chances = np.clip(np.sqrt(risks), 0.02, 1)
    kept = rng.random(len(truth)) < chances
    return {"y_true": truth[kept], "weights": 1 / chances[kept]}, risks[kept]


def moderation_tiers(rng, copies):
    """300 posts from each of three ranges of the score, which hold 90, 8 and 2% of all."""
    tier, edges = np.tile(np.repeat([0, 1, 2], 300), copies), np.array([0, 0.9, 0.98, 1])
    risks = expit(-5 + 2.5 * ndtri(rng.uniform(edges[tier], edges[tier + 1])))
    return {"y_true": rng.random(len(tier)) < risks, "weights": np.diff(edges)[tier], "strata": tier}, risks


def equal_languages(rng, copies):
    """80 rows of each of ten languages, weighted by traffic. The model is worse in the rarer ones."""
    language = np.tile(np.repeat(np.arange(10), 80), copies)
    truth = rng.random(len(language)) < 0.3
    risks = expit(
        logit(0.3) + 2 * ((2.4 - 0.15 * language) * (truth - 0.5) + rng.standard_normal(len(truth)))
    )
    return {"y_true": truth, "weights": 1 / (1 + language) ** 1.5, "strata": language}, risks


def clicks(rng, copies):
    """Every click, and one in 25 of the other impressions."""
    truth, risks = _scored_first(rng, 12_000 * copies, -5, 1.3)
    kept = truth | (rng.random(len(truth)) < 0.04)
    return {"y_true": truth[kept], "weights": np.where(truth, 1, 25)[kept]}, risks[kept]


def clinics_in_regions(rng, copies):
    """Four clinics from each of ten regions of different size, and 30 patients from each clinic."""
    clinic = np.arange(1200 * copies) // 30
    region, own = clinic // 4 % 10, rng.standard_normal((2, 40 * copies))[:, clinic]
    truth = rng.random(len(clinic)) < expit(-2 + 0.2 * region + 0.4 * own[0])
    columns = {"y_true": truth, "cluster": clinic, "strata": region, "weights": 1 + region % 4}
    return columns, _risks(rng, truth, 0.25, 1.5, 0.3 * own[1] + 0.1 * region)


def both_eyes(rng, copies):
    """150 patients. The two eyes mostly share the disease, and the quality of their images."""
    patient = np.arange(300 * copies) // 2
    own = rng.standard_normal((2, 150 * copies))[:, patient]
    truth = 0.9 * own[0] + 0.44 * rng.standard_normal(len(patient)) > 0.9
    return {"y_true": truth, "cluster": patient}, _risks(rng, truth, 0.18, 2.2, 0.8 * own[1])


def heavy_users(rng, copies):
    """300 users, of whom a few have most of the sessions."""
    user = np.repeat(np.arange(300 * copies), np.minimum(rng.zipf(1.9, 300 * copies), 150))
    own = rng.standard_normal((2, 300 * copies))[:, user]
    truth = rng.random(len(user)) < expit(-1 + own[0])
    return {"y_true": truth, "cluster": user}, _risks(rng, truth, 0.3, 1.4, 0.5 * own[1])


def by_amount(rng, copies):
    """2,000 payments, each weighted by its amount. Large frauds are harder to see."""
    sizes = rng.standard_normal(2000 * copies).clip(-3, 3)
    truth = rng.random(len(sizes)) < 0.06
    return {"y_true": truth, "weights": np.exp(1.1 * sizes)}, _risks(
        rng, truth, 0.06, 2.5, -0.25 * sizes * truth
    )


def balanced_classes(rng, copies):
    """40 rows of each of eight classes, weighted back to shares that fall from one class to the next."""
    truth, shares = np.tile(np.repeat(np.arange(8), 40), copies), 0.6 ** np.arange(8)
    scores = 2 * (rng.standard_normal((len(truth), 8)) + 2 * np.eye(8)[truth]) + np.log(shares)
    return {"y_true": truth, "weights": shares[truth], "strata": truth}, softmax(scores, axis=1)


BINARY = ("roc_auc", "average_precision", "recall", "precision", "f1", "log_loss")
# Each with its metrics
DESIGNS = {
    "Cases and matched controls, in strata": (matched_controls, BINARY),
    "Labelled by the root of the risk": (by_root_of_risk, BINARY),
    "Three tiers of moderation, in strata": (moderation_tiers, BINARY),
    "Ten languages sampled alike, in strata": (equal_languages, BINARY),
    "Clicks, with 4% of the rest": (clicks, ("roc_auc", "average_precision", "log_loss", "brier")),
    "Clinics within regions, in strata": (clinics_in_regions, BINARY),
    "Both eyes of 150 patients": (both_eyes, BINARY),
    "300 users, a few of them heavy": (heavy_users, BINARY),
    "Payments weighted by amount": (by_amount, BINARY),
    "Balanced classes, reweighted, in strata": (balanced_classes, ("accuracy", "f1", "roc_auc", "log_loss")),
}
