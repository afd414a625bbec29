"""Whether other models beat a baseline on the same rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from fourfold.api.studies import report_on_rows
from fourfold.arrays import Label, Values
from fourfold.errors import InputError, listed, option
from fourfold.options import Interval, MetricChoice, Missing, Options, ScoreTypes
from fourfold.reading.inputs import Model
from fourfold.results.evaluation import Comparison
from fourfold.results.threshold_choice import ThresholdChoice

Models = Mapping[str, Values] | Sequence[str] | None
Threshold = float | ThresholdChoice


def compare(
    y_true: Values,
    y_pred: Models = None,
    y_score: Models = None,
    *,
    positive: Label | None = None,
    classes: Values = None,
    threshold: Threshold | Mapping[Any, Threshold | Mapping[Any, Threshold]] | None = None,
    score_type: ScoreTypes = None,
    ignore: Values = None,
    abstain: Values = None,
    background: Label | None = None,
    flatten: bool = False,
    class_axis: int | None = None,
    weights: Values = None,
    counts: Values = None,
    cluster: Values = None,
    by: Values = None,
    by_each: Values = None,
    query: Values = None,
    skip_empty_queries: bool = False,
    fold: Values = None,
    run: Values = None,
    missing: Missing = "error",
    metrics: MetricChoice = None,
    average: str | None = None,
    beta: float | None = None,
    k: int | None = None,
    weight_by: str | None = None,
    max_fpr: float | None = None,
    prevalence: float | None = None,
    level: float = 0.95,
    interval: Interval | None = "auto",
    replicates: int = 1000,
    seed: int = 0,
    data: Any = None,
    join: Any = None,
    on: str | Sequence[str] | None = None,
    encoding: str | None = None,
    fold_case: bool = False,
    memory_limit: str | int | None = None,
) -> Comparison:
    """Compare models on the same rows: paired differences from the first, with intervals and p-values.

    The other options are those of `evaluate`.

    Args:
        y_true: The true labels.
        y_pred: A mapping or frame of each model's predicted labels. With `data`, a list of columns will do.
        y_score: The same for scores. The first model of `y_pred`, or else of these, is the baseline.
        threshold: One for all the models, or a mapping of each model's name to its own.
        score_type: Likewise.
        metrics: The verdict is about the first. By default it is about `roc_auc`, or `accuracy` without scores.

    >>> truth = [1, 1, 1, 0, 0, 0]
    >>> result = compare(truth, y_pred={"old": [1, 0, 0, 0, 0, 1], "new": [1, 1, 0, 0, 0, 0]})
    >>> result["new"]["accuracy"].p_value
    0.5
    """
    checked = Options.of_call(locals())
    models = named_models(y_pred, y_score, checked)
    if len(models) < 2:
        raise InputError(
            f"A comparison needs two or more models, the baseline first. Give them as {option('y_score')} "
            f"or {option('y_pred')}."
        )
    return Comparison(report_on_rows(y_true, models, checked))


def named_models(y_pred: Models, y_score: Models, options: Options) -> list[Model]:
    return models_of(by_name(y_pred, "y_pred", options), by_name(y_score, "y_score", options))


def models_of(labels: Mapping[str, Values], scores: Mapping[str, Values]) -> list[Model]:
    """A name that is in both is one model."""
    return [Model(name, labels.get(name), scores.get(name)) for name in {**labels, **scores}]


def by_name(models: Any, argument: str, options: Options) -> dict[str, Values]:
    if models is None:
        return {}
    if hasattr(models, "columns") and not hasattr(models, "column_names"):
        models = {name: models[name] for name in models.columns}
    if isinstance(models, Mapping):
        names, answers = [str(name) for name in models], list(models.values())
    elif (
        options.data is not None
        and isinstance(models, list | tuple)
        and all(isinstance(m, str) for m in models)
    ):
        names = answers = list(models)
    else:
        raise InputError(f"{argument} must map each model's name to its answers: {{'old': ..., 'new': ...}}.")
    if len(set(names)) < len(names):
        raise InputError(f"The models {listed(names)} include one name twice. Give each model once.")
    return dict(zip(names, answers, strict=True))
