"""The notes on input that seems to mean something other than what it was taken for. Each names the way out."""

from __future__ import annotations

from fourfold.arrays import Label
from fourfold.errors import on_command_line, option, shown
from fourfold.wording.hints import positive_example, recoding_advice
from fourfold.wording.notes import note


def _typed(score_type: str, model: str | None) -> str:
    """Of several models, only the one that is named gets the type."""
    if model is None:
        return option("score_type", score_type)
    return option("score_type", f"{model}={score_type}" if on_command_line.get() else {model: score_type})


@note
def like_confidence(has_labels: bool, model: str | None = None) -> str:
    although = "both classes are predicted" if has_labels else "many rows are negative"
    labels = "" if has_labels else f", and those labels as {option('y_pred')}"
    return (
        f"No score is below 0.5, although {although}. The scores were taken as the chance of the positive class. "
        f"If they are the confidence in the predicted label, give {_typed('confidence', model)}{labels}."
    )


@note
def reversed_scores(metric: str, positive: Label, is_lower: bool, model: str | None = None) -> str:
    opening = f"{_worse_than_chance(metric)}: negatives tend to score {'lower' if is_lower else 'higher'}."
    label = "positive" if positive is None else shown(positive)
    if is_lower:
        return f"{opening} If a high score means {label}, give {_typed('higher', model)}."
    return (
        f"{opening} Scores are never flipped. If they are another class's probabilities, pass those of "
        f"{label}, or correct {option('positive')}. If a low score means {label}, as with some markers, give "
        f"{_typed('lower', model)}."
    )


@note
def reversed_lists(metric: str, is_lower: bool, model: str | None = None) -> str:
    opening = f"{_worse_than_chance(metric)}: relevant rows tend to come last."
    if is_lower:
        return f"{opening} If the highest score is the best, give {_typed('higher', model)}."
    return f"{opening} If the lowest score is the best, as with a rank or a distance, give {_typed('lower', model)}."


@note
def reversed_columns(metric: str, model: str | None = None) -> str:
    return (
        f"{_worse_than_chance(metric)}. Check that each column belongs to its class: {option('classes')} gives "
        f"their order. If a low score means more likely, as with a distance, give {_typed('lower', model)}."
    )


@note
def reversed_in_slice(metric: str) -> str:
    return f"{_worse_than_chance(metric)} in this slice: its positives tend to rank below its negatives."


def _worse_than_chance(metric: str) -> str:
    return f"{metric} is clearly below {'0.5' if metric.endswith('_auc') else 'that of a random order'}"


@note
def like_logits(is_multilabel: bool) -> str:
    gain = (
        "a default threshold and losses"
        if is_multilabel
        else "the ranking metrics and losses of their softmax"
    )
    return (
        f"The scores look like logits, and were ranked as they are. If they are logits, give "
        f"{option('score_type', 'logit')} to get {gain}; if not, {option('score_type', 'higher')}."
    )


@note
def two_columns(classes: list[Label]) -> str:
    return (
        "With a column of scores for each of two classes, the figures are averages over both. For the binary "
        f"report, say which class is positive, {positive_example(classes)}."
    )


@note
def other_codes(true: list[Label], predicted: list[Label]) -> str:
    return recoding_advice(true, predicted)


@note
def like_padding(label: Label) -> str:
    return (
        f"The label {shown(label)} was counted as a class, but it often marks padding or what nobody labelled. "
        f"To leave out the rows where it is the true label, give {option('ignore', label)}."
    )


@note
def like_joined_labels(label: str, separator: str) -> str:
    fix = option("label_separator", separator)
    if not on_command_line.get():
        fix = f"each row's labels as a set or, for a file, data=source(path, {fix})"
    return f"{shown(label)} was counted as one class. If it is several labels, give {fix}."


@note
def like_sequences() -> str:
    return (
        "Each row's list was read as a set, so order and repeats do not count. But the lists have repeats, and "
        f"their lengths match. If they are sequences, such as tags, give {option('flatten', True)}."
    )


@note
def like_mask(labels: int) -> str:
    return (
        f"The matrix of 0 and 1 was read as {labels:,} labels to a row, but it looks like a mask. To count each "
        f"element as a row, give {option('flatten', True)}."
    )
