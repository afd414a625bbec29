"""The words of every note on rows, models and slices."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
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
        "No threshold was used, because the scores go outside 0 to 1, and 0.5 means nothing for them. "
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
        f"With no true label, {counted(rows, 'row is', 'rows are')} left out of recall and the ranking metrics. "
        "A row with no predicted label either is left out of every average over rows."
    )


@note
def labels_like_ids() -> str:
    return "Most rows have a true label that no other row has, as IDs would."


# How far the intervals can be trusted


@note
def lone_strata(count: int, unit: str) -> str:
    return (
        f"{counted(count, 'stratum has', 'strata have')} one {unit}, which shows no variation. It counts by its "
        "distance from the mean of the whole sample, which errs toward a wider interval."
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
    cases = (
        f"the equivalent of fewer than {under} independent cases"
        if clustered or weighted
        else f"fewer than {under} rows"
    )
    return (
        f"With {cases} of {some_classes(classes)}, {'their' if classes[1:] else 'its'} figures are rough, "
        "and so is any average that counts all classes alike."
    )


@note
def few_queries(size: int, clustered: bool, are_questions: bool) -> str:
    nouns = ["cluster"] if clustered else ["question"] if are_questions else ["query", "queries"]
    units = counted(size, *nouns)
    return f"With the equivalent of only {units}, the intervals are wide and approximate."


@note
def delong_on_few() -> str:
    return "On so small a sample, DeLong's intervals are often too narrow. The default intervals are safer."


@note
def not_bootstrapped(names: list[str]) -> str:
    return (
        f"For {joined(names)}, these rows have too few mistakes, clusters or rows of a class to be resampled. The "
        "default interval is given in place of the bootstrap's, if there is one."
    )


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
        f"metric: {parts}. They may be worse without being flagged."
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


class Miscalibration(NamedTuple):
    way: str  # the probabilities are too "high", "low", "extreme" or "timid"
    metric: str  # on which that is clear
    # Its value or, from calibration_error's bins, observed over expected positives or their slope
    figure: float
    distance: float  # of the metric from its right value
    least_distance: float  # that of its nearer limit


_MEANINGS = {"extreme": "lie too near 0 and 1", "timid": "stay too near the average risk"}


def _evidence(found: Miscalibration) -> str:
    if found.metric != "calibration_error":
        ideal = int(found.metric != "calibration_intercept")
        return f"{found.metric} is {number(found.figure, 2)}, where {ideal} is right"
    if found.way in _MEANINGS:
        return f"they {_MEANINGS[found.way]}"
    return f"there are {number(found.figure, 2)} times as many positives as they expect"


@note
def miscalibrated(findings: Sequence[Miscalibration]) -> str:
    ways = joined([f"too {each.way}" for each in findings])
    return (
        f"The probabilities are clearly {ways}: {'; '.join(map(_evidence, findings))}. "
        "Recalibrate them before reading them as risks."
    )


@note
def miscalibrated_slices(slices: Mapping[str, Sequence[str]], total: int) -> str:
    """`slices` has the ways in which each is off."""
    shown = [
        f"{name} ({joined([f'too {way}' for way in ways])})"
        for name, ways in list(slices.items())[:MOST_SLICES]
    ]
    more = [f"{len(slices) - len(shown):,} more"] * (len(slices) > len(shown))
    return f"The probabilities are clearly off in {len(slices):,} of {counted(total, 'slice')}: {joined(shown + more)}."


@note
def one_bin() -> str:
    return (
        "calibration_error cannot see much here: nearly all scores fall in one of its ten bins, where errors "
        f"cancel. {option('metrics', ['ici'])} needs no bins."
    )


def _some(names: Sequence[str]) -> str:
    return joined([*names] if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])


@note
def as_trained() -> str:
    return "This is about these trained models."


@note
def split_units(noun: str, has_runs: bool) -> str:
    repeated = f" If the cross-validation was repeated, number the repeats as {option('run')}."
    leak = (
        f"Some {noun} has rows in several folds, so it was scored by a model that was trained on it. That "
        f"flatters the figures, and no interval allows for it. Keep each {noun} in one fold."
    )
    return leak if has_runs else leak + repeated


@note
def folds_lack_a_class() -> str:
    return (
        "Some fold lacks a class, so the folds were pooled before they were measured. Pooling ranks the scores "
        "of different models together, which tends to understate the ROC AUC of a weak one."
    )


@note
def undefined_in_a_fold(names: Sequence[str]) -> str:
    return f"The folds were pooled for {_some(names)}, since some fold has no finite value."


@note
def no_published_interval(names: Sequence[str]) -> str:
    return (
        f"There is no published interval for {_some(names)}: it needs a value from each fold or run, and those "
        f"must vary. Leave {option('interval')} out to get one."
    )


@note
def unequal_folds(fold: Label | None, metric: str, value: float, rest: float) -> str:
    return (
        f"Fold {shown(fold)} stands out most: its {metric} is {number(value, 3)}, against {number(rest, 3)} in the "
        "others. The folds differ by more than their rows explain, and the intervals allow for that. "
        f"If each fold is a site or a period, give it as {option('cluster')} too."
    )


def _either(labels: Sequence[Label]) -> str:
    return " or ".join("missing" if label is None else shown(label) for label in labels)


@note
def ignored_rows(count: int, labels: Sequence[Label], are_cells: bool = False) -> str:
    return f"Left out {counted(count, 'cell' if are_cells else 'row')} whose true label is {_either(labels)}."


@note
def unanswered_rows(unanswered: int, asked: int, models: int) -> str:
    whose = "the other" if models == 1 else "the same"
    return (
        f"{unanswered:,} of {counted(asked, 'row')} got no answer{' from some model' * (models > 1)}. Every metric "
        f"but answer_rate is of {whose} {counted(asked - unanswered, 'row')}"
        f"{', which all the models answered' * (models > 1)}."
    )


@note
def emptied_slices(names: list[str]) -> str:
    more = [f"{len(names) - MOST_SLICES:,} more"] * (len(names) > MOST_SLICES)
    return f"With no row left, these slices are not listed: {joined(names[:MOST_SLICES] + more)}."


@note
def background(classes: Sequence[Label]) -> str:
    return f"Left out of the averages, though mistakes to and from it count: {some_classes(classes)}."


@note
def elements_as_rows(elements: int, items: int) -> str:
    return (
        f"Each of the {elements:,} elements is a row. The intervals take the {items:,} sequences or images as "
        "independent, and not their elements."
    )


@note
def loose_elements() -> str:
    return (
        "The rows are elements of sequences or images, which are not independent, so there are no intervals. To get "
        f"them, build the summary with {option('cluster')}, an ID for each sequence or image."
    )


@note
def marker_without_threshold(score_type: str) -> str:
    return (
        f"With {option('score_type', score_type)} there is no default threshold, and no metric of probabilities. "
        f"Give {option('threshold')} to get the metrics of predicted labels."
    )


@note
def right_against_wrong() -> str:
    return (
        "These scores are the confidence in answers among many classes, so the positives are the right answers: "
        "prevalence is the accuracy, and calibration_error is that of the top label."
    )


@note
def unjudged_rows(rows: int, tables: tuple[str, str]) -> str:
    has = counted(rows, "returned row has", "returned rows have")
    return f"{has} no judgement in {tables[0]}, and count{'s' * (rows == 1)} as not relevant."


@note
def unreturned_rows(rows: int) -> str:
    return (
        f"{counted(rows, 'relevant row was', 'relevant rows were')} not returned, and count{'s' * (rows == 1)} "
        "against recall, average precision and nDCG. grouped_auc and the no-skill values use returned rows only."
    )


@note
def unjudged_queries(queries: int, tables: tuple[str, str]) -> str:
    return f"Left out {counted(queries, 'query', 'queries')} of {tables[1]} with no judgement in {tables[0]}."


@note
def unanswered_queries(queries: int, tables: tuple[str, str], are_skipped: bool) -> str:
    some = f"{counted(queries, 'query', 'queries')} of {tables[0]} with nothing returned in {tables[1]}"
    return f"Left out {some}." if are_skipped else f"{some} score{'s' * (queries == 1)} 0."


@note
def empty_queries(empty: int, queries: int) -> str:
    has = "has no relevant row, and counts" if empty == 1 else "have no relevant row, and count"
    return f"{empty:,} of {counted(queries, 'query', 'queries')} {has} in the means, as in trec_eval."


@note
def rows_of_no_query(rows: int) -> str:
    return f"Dropped {counted(rows, 'unmatched row')} of no known query."


@note
def trec_ties(run: str) -> str:
    return f"{run} is a TREC run, so ties are broken by document name, as in trec_eval."
