"""Reduces the columns of a file to a summary."""

from __future__ import annotations

from typing import Any

from fourfold import progress
from fourfold.errors import InputError, option
from fourfold.functions.of_labels import confusion
from fourfold.functions.of_scores import ranking
from fourfold.inputs.column import Column
from fourfold.inputs.containers import as_column
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.one_model import of_confidence
from fourfold.measure.backends import load_all
from fourfold.options import Options
from fourfold.reading.inputs import Model
from fourfold.results.confusion import ClassConfusion
from fourfold.results.summary import core_of
from fourfold.results.wrapping import Summary, wrap
from fourfold.summaries.set_aside import SetAside, answer_rows


def summarize_table(y_true: Any, y_pred: Any, y_score: Any, options: Options) -> tuple[Summary, list[str]]:
    """The summary, and the notes about its rows."""
    if options.flatten and options.cluster is None:
        raise InputError(
            f"With {option('flatten', True)}, a summary needs {option('cluster')}, an ID for each sequence or "
            "image. Their numbers in this file would clash with those in the next."
        )
    models = [Model("", y_pred, y_score)]
    instead = "Summarize fewer at a time and merge the summaries"
    inputs = load_all("Making a summary", y_true, models, options, instead)
    progress.listener.get()("Summarizing", None)
    (model,), (_, weights, counts, clusters, names) = inputs.models, inputs.sampling
    cluster: Column | None = None
    if clusters is not None and names is not None:
        cluster = as_column(names, "cluster").take(clusters)
    truth, scores, positive, classes = inputs.truth, model.scores, inputs.positive, inputs.classes
    if scores is not None and scores.meaning.score_type is ScoreType.CONFIDENCE:
        truth, scores, positive, classes = of_confidence(truth, model.predicted, scores, positive, classes)
    summary = (confusion if scores is None else ranking)(
        truth,
        scores or model.predicted,
        positive=positive,
        classes=classes,
        weights=weights,
        counts=counts,
        cluster=cluster,
    )
    notes = list(inputs.notes)
    if options.fold_case and options.classes is None and isinstance(summary, ClassConfusion):
        notes.append(
            "Another summary may spell these classes differently. To fix the spelling, give --classes."
        )
    asked, labels = inputs.asked, inputs.truth.meaning.ignore if inputs.ignored else ()
    answers = None if asked is None else answer_rows(asked.answered[0], asked.sampling).tally()
    return wrap(core_of(summary), None, SetAside(inputs.ignored, labels, answers)), notes
