"""Says a report's main figures in plain words, each beside what no skill would give."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import (
    BinaryDetails,
    ClassDetails,
    ModelReport,
    QueryDetails,
    Report,
    challengers,
    first_model,
)
from fourfold.metrics.classes import support
from fourfold.metrics.counts import FP, TP
from fourfold.summaries.classes.label_tally import LabelTally
from fourfold.views.contents.classes import weakest_first
from fourfold.views.contents.metrics import reads_table
from fourfold.views.document import short
from fourfold.wording import numbers
from fourfold.wording.labels import label

_TIES = "counting a tie as half. Guessing would manage 50%."


def findings(report: Report) -> list[str]:
    if challengers(report):
        return list(report.whole.verdicts.values())
    model = first_model(report)
    known = {name: found for name, found in model.estimates.items() if not math.isnan(found.value)}
    if isinstance(model.details, BinaryDetails):
        said = _of_two_classes(model.details, known, reads_table(report))
    elif isinstance(model.details, ClassDetails):
        said = _of_classes(model, model.details, known)
    else:
        said = _of_queries(model.details, known)
    return list(said) or [_stands(name, model.estimates[name]) for name in report.main[:2]]


def _of_two_classes(details: BinaryDetails, known: Mapping[str, Estimate], with_table: bool) -> Iterator[str]:
    if auc := known.get("roc_auc"):
        yield f"A positive outscores a negative in {share_of(auc, 'pairs')}, {_TIES}"
    if with_table and (cells := details.confusion):
        tp, fp, positives, negatives = map(
            numbers.count, (cells.tp, cells.fp, details.positives, details.negatives)
        )
        threshold = details.threshold
        opening = (
            "The model" if threshold is None else f"At the threshold {numbers.exact(threshold)}, the model"
        )
        weighted = "" if isinstance(details.positives, int) else ", by weight"
        by_chance = (cells.tp + cells.fp) / (sum(cells) or 1) * details.positives
        chance = numbers.count(float(f"{by_chance:.2g}") if by_chance < 10 else round(by_chance))
        yield (
            f"{opening} finds {tp} of {positives} positives, "
            f"and wrongly flags {fp} of {negatives} negatives{weighted}."
        ) + f" Flagging as many at random would find about {chance}." * (by_chance > 0)
    if accuracy := known.get("accuracy"):
        yield f"It {_is_right(accuracy)}"


def _of_classes(model: ModelReport, details: ClassDetails, known: Mapping[str, Estimate]) -> Iterator[str]:
    tally = model.summaries.confusion
    if isinstance(tally, LabelTally) and not tally.cells[:, [TP, FP]].any():
        yield "The model gives no label to any row."
        return
    if (accuracy := known.get("accuracy")) and isinstance(tally, LabelTally):
        unlabelled = float(tally.masses[support(tally.row_cells) == 0].sum() / tally.masses.sum())
        yield (
            f"The model gets every label right on {share_of(accuracy, 'rows')}. "
            f"Giving no label at all would get {percent_beside(unlabelled, accuracy)}."
        )
    elif accuracy:
        yield f"The model {_is_right(accuracy)}"
    for weakest in weakest_first(details.per_class, "recall")[:1]:
        recall = weakest.estimates["recall"]
        yield (
            f"Recall is lowest for “{short(label(weakest.label))}”: the model finds {share_of(recall, 'its rows')}."
        ) + _against(recall, "Giving that answer as often at random would find") * (recall.no_skill > 0)
    supports = {row.label: row.support for row in details.per_class}
    for worst in details.most_confused[:1]:
        yield (
            f"Its commonest mistake is to answer “{short(label(worst.predicted))}” when the truth is "
            f"“{short(label(worst.true))}” "
            f"({numbers.count(worst.mass)} of {numbers.count(supports[worst.true])} such rows)."
        )


def _of_queries(details: QueryDetails, known: Mapping[str, Estimate]) -> Iterator[str]:
    if auc := known.get("grouped_auc"):
        yield f"Within a query, a relevant row outscores an irrelevant one in {share_of(auc, 'pairs')}, {_TIES}"
    # Where no list is longer than k, every order has the same top k.
    if (recall := known.get("recall_at_k")) and recall.no_skill < 1 - 1e-9:
        said = f"On average, a query's top {details.k} holds {share_of(recall, 'its relevant rows')}."
        yield said + _against(recall, "In a random order it would hold")
    if (ndcg := known.get("ndcg_at_k")) and ndcg.no_skill < 1 - 1e-9:
        said = f"The order of the top {details.k} earns {share_of(ndcg, 'the best possible gain')}."
        yield said + _against(ndcg, "A random order would earn")


def _is_right(accuracy: Estimate) -> str:
    said = f"is right on {share_of(accuracy, 'rows')}."
    return said + _against(accuracy, "Always answering the commonest class would get")


def _against(estimate: Estimate, baseline: str) -> str:
    return (
        "" if math.isnan(estimate.no_skill) else f" {baseline} {percent_beside(estimate.no_skill, estimate)}."
    )


def percent_beside(share: float, estimate: Estimate) -> str:
    """To the interval's digits, or closer where that would read as none or all."""
    gap, places = min(share, 1 - share), numbers.places_between(estimate.low, estimate.high, 3) - 2
    places = max(places, -1 - math.floor(math.log10(gap))) if gap > 0 else 0
    return f"{share:.{min(places, 14)}%}"


def share_of(estimate: Estimate, of: str) -> str:
    said = f"{percent_beside(estimate.value, estimate)} of {of}"
    if math.isnan(estimate.low):
        return said
    return f"{said} (plausibly {percent_beside(estimate.low, estimate)} to {percent_beside(estimate.high, estimate)})"


def _stands(name: str, estimate: Estimate) -> str:
    figures = " ".join(numbers.with_interval(estimate.value, estimate.low, estimate.high))
    against = (
        ""
        if math.isnan(estimate.no_skill)
        else f", against {numbers.number(estimate.no_skill, 3)} with no skill"
    )
    return f"The model's {short(name)} is {figures.strip()}{against}."
