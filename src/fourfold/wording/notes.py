"""The wording of every note. Code that finds something to say makes a record of the facts, and no text."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import NamedTuple, ParamSpec

from fourfold.arrays import Label
from fourfold.errors import counted, joined, option, shown, some_classes
from fourfold.wording.numbers import number

Facts = ParamSpec("Facts")
MOST_ANSWERS, MOST_SLICES = 8, 10
# Longer than a label, or with what could be an ID or an address
_FREE_TEXT, POOLED = re.compile(r"(?s)\A(.{31}|\s*(\S+\s+){3}\S)|\d{4}|@"), "free text"


class Note(NamedTuple):
    topic: str  # the module and name of the function that words it
    facts: tuple[object, ...]

    def __str__(self) -> str:
        return _WORDINGS[self.topic](*self.facts)


_WORDINGS: dict[str, Callable[..., str]] = {}


def note(wording: Callable[Facts, str]) -> Callable[Facts, Note]:
    topic = f"{wording.__module__}.{wording.__name__}"
    _WORDINGS[topic] = wording

    @wraps(wording)
    def record(*facts: Facts.args, **named: Facts.kwargs) -> Note:
        return Note(topic, (*facts, *named.values()))

    return record


# What was measured


@note
def no_threshold(is_binary: bool) -> str:
    wanted = "the confusion table and its metrics" if is_binary else "the metrics of predicted labels"
    return (
        "No threshold was used, because the scores leave [0, 1] and 0.5 means nothing for them. "
        f"Give {option('threshold')} to get {wanted}."
    )


@note
def not_probabilities(is_binary: bool, because: str) -> str:
    names = "log_loss, brier and calibration" if is_binary else "log_loss and brier"
    return f"{names} are left out: they need probabilities, but {because}."


@note
def tuned_here() -> str:
    return "The threshold was tuned on these rows, so the figures at it are optimistic. Measure it on other rows."


@note
def tied_top(rows: int) -> str:
    return (
        f"In {counted(rows, 'row')}, several classes share the top score, and the prediction is the one whose "
        f"label sorts first. With {option('k', 1)}, top_k_accuracy gives each tie its expected credit."
    )


@note
def graded_labels(level: Label | None) -> str:
    relevant = "above 0" if level is None else f"from {level} up"
    return f"The labels are read as grades: nDCG uses them as gains, and any grade {relevant} is relevant."


@note
def no_positions(because: str) -> str:
    return f"Only grouped_auc is given. Each other metric is left out, since {because}."


@note
def skipped_queries(names: list[str], skipped: int, queries: int, having: str) -> str:
    return f"{joined(names)} skip{'s' * (len(names) == 1)} {skipped:,} of {queries:,} queries, for having {having}."


# What the values could hide


@note
def not_finite(names: list[str], is_nan: bool, because: str) -> str:
    return (
        f"{joined(names)} {'are' if names[1:] else 'is'} {'undefined' if is_nan else 'infinite'}: {because}."
    )


@note
def below_chance(metric: str, of_queries: bool) -> str:
    rows = (
        "relevant rows tend to come last"
        if of_queries
        else "a class's own rows tend to rank below the others"
    )
    return f"{metric} is clearly below that of a random order: {rows}."


@note
def no_better_than_commonest(accuracy: float, no_skill: float, answer: str) -> str:
    return (
        f"Accuracy ({number(accuracy)}) is no better than always answering the commonest class, {answer} "
        f"({number(no_skill)}). Judge this model by recall, precision or MCC instead."
    )


def quotable(amounts: Mapping[Label, float]) -> dict[Label, float]:
    """Invalid answers as a report may show them. Those that could repeat a row's own text are pooled, first."""
    short = {
        answer: amount
        for answer, amount in amounts.items()
        if not (isinstance(answer, str) and _FREE_TEXT.search(answer))
    }
    rest = sum(amount for answer, amount in amounts.items() if answer not in short)
    return {POOLED: rest + short.pop(POOLED, 0)} | short if rest else short


def _answers(amounts: Mapping[Label, float], whole: float | None) -> str:
    """The commonest, with their counts or their shares of a whole weight."""
    amounts, words = quotable(amounts), dict[Label, str]({"": "empty", POOLED: POOLED})
    answers = [
        f"{words.get(answer) or shown(answer)} ({f'{amount:,}' if whole is None else f'{amount / whole * 100:.3g}%'})"
        for answer, amount in list(amounts.items())[:MOST_ANSWERS]
    ]
    more = len(amounts) - len(answers)
    return ", ".join(answers) + (f" and {more:,} more" if more else "")


@note
def invalid_binary_answers(counts: Mapping[Label, int]) -> str:
    rows = counted(sum(counts.values()), "row has", "rows have")
    answers = _answers(counts, None)
    return f"{rows} an invalid answer, outside the classes, which counts as wrong: {answers}."


@note
def invalid_answers(amounts: Mapping[Label, float], mass: float, whole: float, weighted: bool) -> str:
    share = f"{mass / whole * 100:.3g}%"
    rows = f"{share} of the weight" if weighted else f"{counted(int(mass), 'row')} ({share})"
    answers = _answers(amounts, whole if weighted else None)
    return f"Invalid answers, outside the classes, count as wrong in {rows}: {answers}."


@note
def never_true(classes: list[Label]) -> str:
    return f"Left out of the averages, with no true rows: {some_classes(classes)}."


@note
def never_seen(classes: list[Label]) -> str:
    return f"Neither true nor predicted, so left out of every average: {some_classes(classes)}."


@note
def only_predicted(classes: list[Label]) -> str:
    return (
        "Predicted but never true, so counted as 0 in macro precision and F1, and left out of recall "
        f"and the ranking metrics: {some_classes(classes)}."
    )


@note
def never_predicted(classes: list[Label]) -> str:
    return f"Never predicted, so counted as 0 in the average of precision: {some_classes(classes)}."


@note
def unlabelled_rows(rows: int) -> str:
    return (
        f"With no true label, {counted(rows, 'row is', 'rows are')} left out of the per-sample recall and "
        "ranking metrics, and out of all per-sample averages where nothing is predicted either."
    )


@note
def labels_like_ids() -> str:
    return "Most rows have a true label that no other row has, as IDs would."


# How far the intervals can be trusted


@note
def heavy_negatives(positives_each: float, of_precision: bool, of_calibration: bool) -> str:
    harms = ["average_precision is likely too high"] * of_precision
    harms += ["the intervals of the calibration line may be too narrow"] * of_calibration
    return (
        f"A typical negative weighs as much as {positives_each:,.0f} positives. Unless the "
        f"top-scoring negatives were all kept, {joined(harms)}. Keep more of those negatives."
    )


@note
def heavy_weights(effective: int, rows: int) -> str:
    return (
        f"A few rows hold much of the weight: {rows:,} rows count as only {effective:,}. Heavier rows may be "
        "missing, so every interval may be too narrow. See whether capping the weights moves the values."
    )


@note
def few_losses(names: list[str], rows: int) -> str:
    return (
        f"{joined(names)} rest{'s' * (len(names) == 1)} on the equivalent of {counted(rows, 'mistake')}. Rare, "
        f"confidently wrong scores may be missing, so the interval{'s' * (len(names) > 1)} may be too narrow. "
        "brier is steadier."
    )


@note
def few_cases(sizes: Mapping[str, int], clustered: bool, weighted: bool) -> str:
    amounts = [
        f"{counted(size, 'cluster')} with {side}s" if clustered else counted(size, side)
        for side, size in sizes.items()
    ]
    few = "the equivalent of " * (clustered or weighted) + joined(amounts)
    return f"With only {few}, too few for precise results, the intervals are wide and approximate."


@note
def scarce_classes(classes: list[Label], under: int, clustered: bool, weighted: bool) -> str:
    amount = "the equivalent of under" if clustered or weighted else "fewer than"
    return (
        f"With {amount} {under} true {'clusters' if clustered else 'rows'} for {some_classes(classes)}, macro "
        "averages are rough and their intervals approximate."
    )


@note
def few_queries(size: int, clustered: bool) -> str:
    units = counted(size, "cluster") if clustered else counted(size, "query", "queries")
    return f"With the equivalent of only {units}, the intervals are wide and approximate."


@note
def narrow_on_few(method: str) -> str:
    return f"On so small a sample, {method} intervals are often too narrow. The default intervals are safer."


@note
def constant_replicates(names: list[str]) -> str:
    return f"The bootstrap replicates of {joined(names)} do not vary, so the default interval is given if there is one."


@note
def undefined_replicates(names: list[str], share: float) -> str:
    return f"Up to {share:.0%} of the bootstrap replicates leave {joined(names)} undefined, and are left out."


# Several models, and slices


@note
def for_models(names: list[str], text: str) -> str:
    return f"For {joined(names)}: {text}"


@note
def untested_slices(by_metric: Mapping[str, int], slices: int, fewest: int, clustered: bool) -> str:
    names: dict[int, list[str]] = {}
    for name, count in by_metric.items():
        names.setdefault(count, []).append(name)
    parts = "; ".join(f"{count:,} of {slices:,} on {joined(own)}" for count, own in names.items())
    return (
        f"Some slices were not tested, having fewer than {fewest} {'clusters' if clustered else 'cases'} behind a "
        f"metric: {parts}. No flag there means nothing."
    )


@note
def worse_slices(flagged: list[tuple[str, list[str]]], slices: int, models: tuple[str, str] | None) -> str:
    """`flagged` has each slice's name and metrics; `models` are a challenger and its baseline."""
    opening = "Clearly worse than the other slices"
    if models is not None:
        opening = "{} is clearly worse than {} in some slices".format(*models)
    some = "; ".join(f"{name} ({joined(metrics)})" for name, metrics in flagged[:MOST_SLICES])
    more = f"; and {len(flagged) - MOST_SLICES:,} more" if len(flagged) > MOST_SLICES else ""
    return f"{opening}, allowing for the number of slices ({slices:,}): {some}{more}."
