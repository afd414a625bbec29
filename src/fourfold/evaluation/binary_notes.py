"""Says in plain words what the numbers of a binary report could hide."""

from __future__ import annotations

import math
from collections.abc import Mapping

from fourfold.analysis.estimates import Estimate
from fourfold.errors import joined, option
from fourfold.metrics import counts
from fourfold.metrics.metric import Metric
from fourfold.summaries.binary.tally import Tally
from fourfold.uncertainty.influence import Sizes
from fourfold.uncertainty.ranked import excess_weight
from fourfold.wording.numbers import number

FEW_UNITS = 30
# From here on, down-sampling raises average precision by more than about 0.01.
HEAVY_NEGATIVE = 0.04

_INFINITE = {
    "positive_likelihood_ratio": "there are no false positives",
    "negative_likelihood_ratio": "there are no true negatives",
    "log_loss": "some row gives its true class a probability of exactly 0",
}


def notes(
    tally: Tally,
    sizes: Sizes,
    has_predictions: bool,
    clustered: bool,
    metrics: Mapping[str, Metric],
    estimates: Mapping[str, Estimate],
) -> list[str]:
    found = _against_commonest(tally) if has_predictions and "accuracy" in estimates else []
    found += undefined_notes(metrics, estimates, counts.margins(tally.cells))
    if "roc_auc" in estimates and estimates["roc_auc"].high < 0.5:
        found.append(
            "roc_auc is clearly below 0.5: negatives tend to score higher. Scores are never flipped, so check "
            f"that they are for the positive class, or change {option('positive')}."
        )
    if tally.cells.dtype.kind == "f":
        found += _heavy_negatives(sizes, estimates)
    if any(estimate.method for estimate in estimates.values()):
        found += _too_few(tally, sizes, clustered)
    return found


def undefined_notes(
    metrics: Mapping[str, Metric], estimates: Mapping[str, Estimate], margins: dict[str, float]
) -> list[str]:
    """One note for each reason that a value is not a finite number."""
    names_by_reason: dict[str, list[str]] = {}
    for name, estimate in estimates.items():
        if math.isnan(estimate.value):
            names_by_reason.setdefault(f"undefined: {metrics[name].why_undefined(margins)}", []).append(name)
        elif math.isinf(estimate.value) and name in _INFINITE:
            names_by_reason[f"infinite: {_INFINITE[name]}"] = [name]
    return [
        f"{joined(names)} {'are' if names[1:] else 'is'} {why}." for why, names in names_by_reason.items()
    ]


def commonest_note(accuracy: float, no_skill: float, answer: str) -> str:
    return (
        f"Accuracy ({number(accuracy)}) is no better than always answering the commonest class, {answer} "
        f"({number(no_skill)}). Judge this model by recall, precision or MCC instead."
    )


def _against_commonest(tally: Tally) -> list[str]:
    tp, fp, fn, tn = tally.cells.tolist()
    says_yes = tp + fn > fp + tn
    # Against a constant answer, only the rows answered otherwise can gain or lose.
    gained, lost = (tn, fn) if says_yes else (tp, fp)
    if gained > lost * (1 + 1e-12):
        return []
    label = tally.labels[0 if says_yes else 1]
    answer = ("positive" if says_yes else "negative") if label is None else repr(label)
    return [commonest_note(counts.accuracy(tally.cells), counts.accuracy.no_skill(tally.cells), answer)]


def _heavy_negatives(sizes: Sizes, estimates: Mapping[str, Estimate]) -> list[str]:
    harms = ["average_precision is likely too high"] * ("average_precision" in estimates)
    if any(estimate.method == "sandwich" for estimate in estimates.values()):
        harms.append("the intervals of the calibration line may be too narrow")
    if not harms:
        return []
    excess = excess_weight(sizes)
    # Unless a negative weighs well over twice a positive, the note on small samples says enough.
    if not (sizes.positives and excess > max(HEAVY_NEGATIVE, 1.5 / sizes.positives)):
        return []
    return [
        f"A typical negative weighs as much as {1 + excess * sizes.positives:,.0f} positives. Unless the "
        f"top-scoring negatives were all kept, {joined(harms)}. Keep more of those negatives."
    ]


def _too_few(tally: Tally, sizes: Sizes, clustered: bool) -> list[str]:
    scarce = [(float(n), side) for n, side in zip(sizes, ("positive", "negative"), strict=False) if n]
    scarce = [(round(size), side) for size, side in scarce if round(size) < FEW_UNITS]
    if not scarce:
        return []
    if clustered:
        amounts = "the equivalent of " + joined([f"{n} cluster{'s' * (n != 1)} with {s}s" for n, s in scarce])
    else:
        amounts = joined([f"{n} {side}{'s' * (n != 1)}" for n, side in scarce])
        amounts = amounts if tally.cells.dtype.kind == "i" else f"the equivalent of {amounts}"
    return [f"With only {amounts}, too few for precise results, the intervals are wide and approximate."]
