"""The margins that a sample should give: labels are made up for it, and evaluated as true ones would be."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fourfold.api.compare import compare
from fourfold.api.evaluate import evaluate
from fourfold.arrays import Array
from fourfold.measure.drawing import Rater
from fourfold.measure.stratifying import WRONG, Design, Pilot
from fourfold.results.sample import Margins

TRIALS = 5
METRICS = ["precision", "recall", "f1", "accuracy"]


def expected_margins(pilot: Pilot, design: Design, raters: Sequence[Rater], positive: str | None) -> Margins:
    """Of the first model, or of its difference from a second that answers in the same way."""
    first, *others = raters
    is_paired = bool(others) and not others[0].is_judge and bool(first.predicted) == bool(others[0].predicted)
    calls = np.array([each[: 1 + is_paired] for each in pilot.combinations], str)
    if positive is None and not first.is_judge:
        calls = np.unique(calls, return_inverse=True)[1].reshape(calls.shape)
    else:
        calls = (calls == positive).astype(int)
    calls, classes = calls[pilot.codes], max(2, calls.max() + 1)
    doubts, basis = design.doubts, f"about {WRONG:.0%} of the calls for each rarer class are wrong"
    chances = first.score_type.probabilities(pilot.scores)
    if (
        first.scores
        and not (others or first.score_type.is_marker)
        and 0 <= chances.min() <= chances.max() <= 1
    ):
        doubts, basis = (
            np.where(pilot.is_of_positive & (calls[:, 0] == 0), chances, 1 - chances),
            "the scores are calibrated",
        )
    metrics = ["prevalence"] if first.is_judge else METRICS
    random = np.random.default_rng(0)

    def some(rows: Array, count: int) -> Array:
        return random.choice(rows, (TRIALS, count), p=pilot.weights[rows] / pilot.weights[rows].sum())

    def margins(rows: Array, **sampling: Array) -> list[float]:
        called, other = calls[rows, 0], calls[some(np.arange(len(calls)), design.planned.sum()), 0]
        # A wrong row is of the second model's class, or else of another.
        other = np.where(
            calls[rows, -1] == called,
            np.where(other == called, (other + 1) % classes, other),
            calls[rows, -1],
        )
        widths = []
        for truth, own in zip(
            np.where(random.random(rows.shape) < doubts[rows], other, called), rows, strict=True
        ):
            options: Any = {"metrics": metrics, "classes": range(classes), **sampling}
            found = (
                compare(truth, {"a": calls[own, 0], "b": calls[own, 1]}, **options)["b"]
                if is_paired
                else evaluate(truth, calls[own, 0], **options)
            )
            widths.append([found[name].high - found[name].low for name in metrics])
        return (np.sort(widths, axis=0)[TRIALS // 2] / 2).tolist()  # an undefined one sorts last

    strata, planned = design.of_pilot, design.planned
    chosen = np.hstack([some(np.flatnonzero(strata == at), count) for at, count in enumerate(planned)])
    weights = np.repeat(np.bincount(strata, pilot.weights) / planned, planned)
    return Margins(
        ["mean" if name == "prevalence" else name for name in metrics],
        margins(chosen, weights=weights, strata=strata[chosen[0]]),
        margins(some(np.arange(len(calls)), design.planned.sum())),
        f"Margins {'of the difference ' * is_paired}to expect, if {basis}",
    )
