"""What leaderboards, plans and searches for slices say of their grounds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from fourfold.errors import counted, joined, listed, option
from fourfold.wording import numbers

MOST_NAMED = 4


def outcome(metric: str, contenders: Sequence[str], models: int) -> str:
    best, *others = contenders
    if not others:
        return f"{best} is clearly the best of {models:,} on {metric}."
    named = joined(others) if len(others) <= MOST_NAMED else counted(len(others), "other model")
    if len(contenders) == models > 2:
        return f"{best} comes first on {metric}, but any of the {models:,} may be the best."
    return f"{best} comes first on {metric}, but {named} cannot be told from the best."


def selection_allowance(in_reach: int) -> str:
    if in_reach == 1:
        return "No other model is close, so the intervals need not allow for a lucky winner."
    return f"The intervals allow for a lucky winner among the {in_reach:,} that could have come first."


def few_replicates(needed: int) -> str:
    return (
        "There are too few bootstrap samples to allow for a lucky winner, so the intervals are rough. "
        f"Give {option('replicates', needed)} or more."
    )


def from_pilot(rows: int, metric: str, value: float) -> str:
    return f"From a pilot of {counted(rows, 'row')}, with {metric} {numbers.number(value)}"


def from_values(metric: str, value: float, prevalence: float | None) -> str:
    return f"Assuming {metric} {value:.4g}" + (
        "" if prevalence is None else f" and prevalence {prevalence:g}"
    )


def binormal() -> str:
    return (
        "The scores of both classes are taken to be equally spread. If some positives look just like negatives, "
        f"more rows are needed. A {option('pilot')} result would show it."
    )


def even_mistakes() -> str:
    return (
        "The model is taken to make as many false positives as false negatives. If it will not, give its recall "
        f"and its specificity or precision as {option('expected')}."
    )


def assumed_correlation(correlation: float) -> str:
    return (
        f"The two models' estimates are taken to have {option('correlation', correlation)}. The more alike "
        "they are, the fewer rows it takes. A pilot that compares them would show it."
    )


def small_pilot(units: int) -> str:
    return f"The pilot rests on as few as {units:,} independent rows or clusters, so the plan is rough."


def fewest_clusters(count: int) -> str:
    return f"A plan has at least {count} clusters, since fewer say little of how clusters vary."


def weighted_pilot() -> str:
    return (
        "The rows are to be sampled and weighted as the pilot's were. Those of each class are estimated from "
        "its weights."
    )


def of_folds() -> str:
    return "The plan is for a held-out test of trained models. Cross-validation on as many rows is less sure."


def of_runs(runs: int) -> str:
    return f"The plan is for {runs:,} runs, as in the pilot. The rows are those of all the runs together."


def seen_difference() -> str:
    return (
        "The difference is the pilot's own, which luck may have enlarged. "
        f"It is safer to give the smallest {option('difference')} that would matter."
    )


def several_rivals(count: int, is_corrected: bool) -> str:
    corrected = ", and allows for trying so many" * is_corrected
    return f"The plan is for whichever of the {count:,} challengers needs the most rows{corrected}."


def searched_columns(columns: Sequence[str]) -> str:
    return f"Searched {listed(columns, 30)}. {option('features')} chooses the columns."


def not_searched(columns: Sequence[str], holding: str) -> str:
    return f"Left out as {holding}: {listed(columns)}."


def skipped_columns(skipped: Mapping[str, str]) -> list[str]:
    """Given what each holds."""
    return [
        not_searched([name for name in skipped if skipped[name] == holding], holding)
        for holding in dict.fromkeys(skipped.values())
    ]


def answered_rows_only() -> str:
    return "Only the rows with an answer were searched."


def more_slices(limit: int) -> str:
    return (
        f"There are more slices, which cost less or are less clear. {option('limit', 2 * limit)} shows more."
    )


def allowance(level: float) -> str:
    return (
        f"The {numbers.percent(level)} interval in each slice's first sentence allows for the many "
        "slices that were tried. Those in its table do not."
    )


def could_miss(metric: str, gaps: Mapping[float, float], are_clustered: bool, rows: str) -> str:
    """Given, for some shares of the rows, the gap that would probably have been found; or NaN if none would."""
    sizes = [
        f"in a slice with {share:.0%} of the {rows}, {'any gap' if math.isnan(gap) else f'a gap under {gap:.2g}'}"
        for share, gap in gaps.items()
    ]
    return (
        f"The search could miss a worse {metric}: {'; '.join(sizes)}"
        + "; and larger gaps that lie in a few clusters" * are_clustered
        + ". It also misses what takes three columns to describe."
    )
