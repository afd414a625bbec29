"""What a plan says of its grounds."""

from __future__ import annotations

from fourfold.errors import counted, option
from fourfold.wording import numbers
from fourfold.wording.notes import note


@note
def from_pilot(rows: int, metric: str, value: float) -> str:
    return f"From a pilot of {counted(rows, 'row')}, with {metric} {numbers.number(value)}"


@note
def from_values(metric: str, value: float, prevalence: float | None) -> str:
    return f"Assuming {metric} {value:.4g}" + (
        "" if prevalence is None else f" and prevalence {prevalence:g}"
    )


@note
def binormal() -> str:
    return (
        "The scores of both classes are taken to be equally spread. If some positives look just like negatives, "
        f"more rows are needed. A {option('pilot')} result would show it."
    )


@note
def even_mistakes() -> str:
    return (
        "The model is taken to make as many false positives as false negatives. If it will not, give its recall "
        f"and its specificity or precision as {option('expected')}."
    )


@note
def assumed_correlation(correlation: float) -> str:
    return (
        f"The two models' estimates are taken to have {option('correlation', correlation)}. The more alike "
        "they are, the fewer rows it takes. A pilot that compares them would show it."
    )


@note
def small_pilot(units: int) -> str:
    return f"The pilot rests on as few as {units:,} independent rows or clusters, so the plan is rough."


@note
def fewest_clusters(count: int) -> str:
    return f"A plan has at least {count} clusters, since fewer say little of how clusters vary."


@note
def weighted_pilot() -> str:
    return (
        "The rows are to be sampled and weighted as the pilot's were. Those of each class are estimated from "
        "its weights."
    )


@note
def of_folds() -> str:
    return "The plan is for a held-out test of trained models. Cross-validation on as many rows is less sure."


@note
def of_runs(runs: int) -> str:
    return f"The plan is for {runs:,} runs, as in the pilot. The rows are those of all the runs together."


@note
def seen_difference() -> str:
    return (
        "The difference is the pilot's own, which luck may have enlarged. "
        f"It is safer to give the smallest {option('difference')} that would matter."
    )


@note
def several_rivals(count: int, is_corrected: bool) -> str:
    corrected = ", and allows for the correction of its p-value" * is_corrected
    return f"The plan is for whichever of the {count:,} challengers needs the most rows{corrected}."
