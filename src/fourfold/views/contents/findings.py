"""Says a report's main figures in plain words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.parts import challengers, first_model
from fourfold.analysis.report import BinaryDetails, ClassDetails, QueryDetails, Report
from fourfold.views.document import short
from fourfold.wording import numbers
from fourfold.wording.labels import label


def findings(report: Report) -> list[str]:
    if challengers(report):
        return list(report.whole.verdicts.values())
    model = first_model(report)
    known = {name: found for name, found in model.estimates.items() if not math.isnan(found.value)}
    if isinstance(model.details, BinaryDetails):
        said = _of_two_classes(model.details, known)
    elif isinstance(model.details, ClassDetails):
        said = _of_classes(model.details, known, report.kind == "multilabel")
    else:
        said = _of_queries(model.details, known)
    return list(said) or [_stands(name, model.estimates[name]) for name in report.main[:2]]


def _of_two_classes(details: BinaryDetails, known: Mapping[str, Estimate]) -> Iterator[str]:
    if auc := known.get("roc_auc"):
        yield f"A positive outscores a negative in {_share(auc, 'pairs')}. Guessing would manage 50%."
    if cells := details.confusion:
        tp, fp, positives, negatives = map(
            numbers.count, (cells.tp, cells.fp, details.positives, details.negatives)
        )
        threshold = details.threshold
        opening = (
            "The model" if threshold is None else f"At the threshold {numbers.exact(threshold)}, the model"
        )
        weighted = "" if isinstance(details.positives, int) else ", by weight"
        yield (
            f"{opening} finds {tp} of {positives} positives, "
            f"and wrongly flags {fp} of {negatives} negatives{weighted}."
        )
    if accuracy := known.get("accuracy"):
        yield f"It {_is_right(accuracy)}"


def _of_classes(details: ClassDetails, known: Mapping[str, Estimate], is_multilabel: bool) -> Iterator[str]:
    if accuracy := known.get("accuracy"):
        how = (
            f"gets every label right on {_share(accuracy, 'rows')}." if is_multilabel else _is_right(accuracy)
        )
        yield f"The model {how}"
    missed = [
        row for row in details.per_class if "recall" in row.estimates and row.estimates["recall"].value < 1
    ]
    if missed:
        weakest = min(missed, key=lambda row: row.estimates["recall"].value)
        found = _share(weakest.estimates["recall"], "its rows")
        yield f"Recall is lowest for “{short(label(weakest.label))}”: the model finds {found}."
    for worst in details.most_confused[:1]:
        yield (
            f"Its commonest mistake is to answer “{short(label(worst.predicted))}” when the truth is "
            f"“{short(label(worst.true))}” (count: {numbers.count(worst.mass)})."
        )


def _of_queries(details: QueryDetails, known: Mapping[str, Estimate]) -> Iterator[str]:
    if auc := known.get("grouped_auc"):
        yield f"Within a query, a relevant row outscores an irrelevant one in {_share(auc, 'pairs')}."
    if recall := known.get("recall_at_k"):
        yield f"On average, a query's top {details.k} holds {_share(recall, 'its relevant rows')}."


def _is_right(accuracy: Estimate) -> str:
    said = f"is right on {_share(accuracy, 'rows')}."
    if math.isnan(accuracy.no_skill):
        return said
    return f"{said} Always answering the commonest class would get {_percent(accuracy.no_skill, accuracy)}."


def _percent(share: float, estimate: Estimate) -> str:
    """To the interval's digits, or closer where that would read as none or all."""
    gap, places = min(share, 1 - share), numbers.places_between(estimate.low, estimate.high, 3) - 2
    places = max(places, -1 - math.floor(math.log10(gap))) if gap > 0 else 0
    return f"{share:.{min(places, 14)}%}"


def _share(estimate: Estimate, of: str) -> str:
    said = f"{_percent(estimate.value, estimate)} of {of}"
    if math.isnan(estimate.low):
        return said
    return f"{said} (plausibly {_percent(estimate.low, estimate)} to {_percent(estimate.high, estimate)})"


def _stands(name: str, estimate: Estimate) -> str:
    figures = " ".join(numbers.with_interval(estimate.value, estimate.low, estimate.high))
    against = (
        ""
        if math.isnan(estimate.no_skill)
        else f", against {numbers.number(estimate.no_skill, 3)} with no skill"
    )
    return f"The model's {short(name)} is {figures.strip()}{against}."
