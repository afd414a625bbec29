"""The notes that say what was done with `ignore`, `abstain`, `flatten` and the like."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.arrays import Label
from fourfold.errors import counted, joined, option, shown, some_classes
from fourfold.wording.notes import MOST_SLICES, note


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
        f"Each of the {elements:,} elements is a row. The intervals take the {items:,} items along the first axis "
        "as the independent units."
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
