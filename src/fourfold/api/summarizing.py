"""Reduces the columns of a file to a summary."""

from __future__ import annotations

from typing import Any

from fourfold import progress
from fourfold.functions.of_labels import confusion
from fourfold.functions.of_scores import ranking
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.measure.backends import load_all
from fourfold.measure.columns import Model
from fourfold.options import Options
from fourfold.results.confusion import ClassConfusion
from fourfold.results.wrapping import Summary


def summarize_table(y_true: Any, y_pred: Any, y_score: Any, options: Options) -> tuple[Summary, list[str]]:
    """The summary, and the notes about its rows."""
    models = [Model("", y_pred, y_score)]
    instead = "Summarize fewer at a time and merge the summaries"
    inputs = load_all("Making a summary", y_true, models, options, instead)
    progress.listener.get()("Summarizing", None)
    (model,), (_, weights, counts, clusters, names) = inputs.models, inputs.sampling
    cluster: Column | None = None
    if clusters is not None and names is not None:
        cluster = as_column(names, "cluster").take(clusters)
    summary = (ranking if y_pred is None else confusion)(
        inputs.truth,
        model.scores if y_pred is None else model.predicted,
        positive=inputs.positive,
        classes=inputs.classes,
        weights=weights,
        counts=counts,
        cluster=cluster,
    )
    notes = list(inputs.notes)
    if options.fold_case and options.classes is None and isinstance(summary, ClassConfusion):
        notes.append(
            "Another summary may spell these classes differently. To fix the spelling, give --classes."
        )
    return summary, notes
