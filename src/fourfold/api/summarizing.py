"""Reduces the columns of a file to a summary."""

from __future__ import annotations

from fourfold import progress
from fourfold.arrays import Values
from fourfold.errors import InputError, option
from fourfold.functions.of_labels import confusion_of
from fourfold.functions.of_scores import ranking_of
from fourfold.measure.backends import load_all
from fourfold.options import Options
from fourfold.reading.inputs import Model
from fourfold.reading.problem import BY_SUMMARY
from fourfold.results.wrapping import Summary


def summarize_table(
    y_true: Values, y_pred: Values, y_score: Values, options: Options
) -> tuple[Summary, list[str]]:
    """The summary, and the notes about its rows."""
    if options.flatten and options.cluster is None:
        raise InputError(
            f"With {option('flatten', True)}, a summary needs {option('cluster')}, an ID for each sequence or "
            "image. Their numbers in this file would clash with those in the next."
        )
    instead = "Summarize fewer at a time and merge the summaries"
    inputs = load_all("Making a summary", y_true, [Model("", y_pred, y_score)], options, instead, BY_SUMMARY)
    progress.listener.get()("Summarizing", None)
    return (confusion_of if y_score is None else ranking_of)(inputs), inputs.notes
