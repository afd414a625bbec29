"""`fourfold plan`"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from fourfold.cli.columns import choose_columns, choose_truth, named
from fourfold.cli.commands import flag
from fourfold.cli.delivery import Delivery
from fourfold.cli.flags import (
    COLUMNS,
    Average,
    Fold,
    Label,
    Level,
    ModelThresholds,
    Query,
    Rows,
    Run,
    Source,
    comma_lists,
    one_or_named,
)
from fourfold.cli.grading import Grading
from fourfold.cli.models import thresholds_of, typed_models
from fourfold.cli.running import tell
from fourfold.errors import InputError, option

if TYPE_CHECKING:
    from fourfold.results.evaluation import Comparison, Evaluation
    from fourfold.sources import Table

AIM, ASSUMED = "The aim", "Assumed values, or a pilot"
PLAN_EXAMPLES = """
fourfold plan recall --expected 0.9 --prevalence 0.1 --margin 0.03
fourfold plan recall --expected 0.9 --prevalence 0.1 --against 0.8 --power 0.9
fourfold plan f1 --expected recall=0.8,precision=0.6 --prevalence 0.02 --margin 0.02
fourfold plan roc_auc --pilot test.csv --score old --score new --difference 0.02
"""


@dataclass
class PilotSource(Source):
    files: Annotated[
        list[str], flag(ASSUMED, "FILE", "Results to plan from, in place of assumed values.", "--pilot")
    ] = None  # type: ignore[assignment]


@dataclass
class PilotColumns:
    label: Label = None
    score: Annotated[
        list[str] | None, flag(COLUMNS, "COL", "One model's scores. Repeat it to plan a comparison.")
    ] = None
    prediction: Annotated[list[str] | None, flag(COLUMNS, "COL", "One model's predicted labels.")] = None
    threshold: ModelThresholds = None
    query: Query = None
    fold: Fold = None
    run: Run = None
    average: Average = None


def plan(
    *,
    metric: Annotated[list[str], flag(None, "METRIC", "")],
    margin: Annotated[float | None, flag(AIM, "X", "The half-width of the interval.")] = None,
    difference: Annotated[float | None, flag(AIM, "X", "Show that two models differ by this much.")] = None,
    against: Annotated[float | None, flag(AIM, "X", "Show that the metric differs from this value.")] = None,
    power: Annotated[float | None, flag(AIM, "P", "The chance of showing either. Default: 0.8.")] = None,
    expected: Annotated[
        list[str] | None,
        flag(ASSUMED, "X", "The metric's value, or recall=X with specificity=X or precision=X."),
    ] = None,
    prevalence: Annotated[
        float | None, flag(ASSUMED, "P", "The share of rows that will be positive.")
    ] = None,
    correlation: Annotated[
        float | None, flag(ASSUMED, "R", "Between the two models' estimates. Default: 0.5.")
    ] = None,
    level: Level = 0.95,
    delivery: Delivery,
    columns: PilotColumns,
    grading: Grading,
    rows: Rows,
    source: PilotSource,
) -> None:
    """Find how many rows a test set needs.

    Give one aim, and either assumed values or a --pilot file. A parameter goes in METRIC: 'ndcg_at_k(5)'.
    """
    import fourfold

    if len(metric) > 1:
        raise InputError(f"Name one metric. A file of results goes after {option('pilot')}.")
    delivery.check_paths(source.paths() if source.files else [])
    unused = [*source.flags(), *(name for name, value in (vars(columns) | vars(grading)).items() if value)]
    unused += [name for name, value in vars(rows).items() if value != getattr(Rows, name)]
    if unused and not source.files:
        raise InputError(f"{option(unused[0])} is about a file of results. Give one as {option('pilot')}.")
    result = fourfold.plan(
        metric[0],
        margin=margin,
        difference=difference,
        against=against,
        power=power,
        expected=one_or_named("--expected", comma_lists(expected), float),
        prevalence=prevalence,
        correlation=correlation,
        pilot=_measured(metric[0], source, columns, grading, rows) if source.files else None,
        level=level,
    )
    delivery.deliver(result, result.notes)


def _measured(
    metric: str, source: Source, columns: PilotColumns, grading: Grading, rows: Rows
) -> "Evaluation | Comparison":
    import fourfold

    options: dict[str, Any] = source.options() | rows.options() | {"metrics": [metric]}
    options |= {name: getattr(columns, name) for name in ("query", "fold", "run", "average")}
    with source.opened(as_models=bool(grading.outcome)) as table:
        if "outcome" in (options := options | grading.options(table)):
            return _of_outcomes(table, columns, options)
        for note in table.notes:
            tell(f"Note: {note}")
        prediction, score = (
            _apart(table, columns.label, each) for each in (columns.prediction, columns.score)
        )
        if len(score) < 2 and len(prediction) < 2:
            found = choose_columns(table, source, columns.label, prediction, score)
            threshold = one_or_named("--threshold", columns.threshold, float)
            return fourfold.evaluate(*found, data=table, threshold=threshold, **options)
        labels, scores = (typed_models(table, typed) for typed in (prediction, score))
        truth = choose_truth(table, source, columns.label, labels, scores)
        thresholds = thresholds_of(columns.threshold or [], labels, scores)
        return fourfold.compare(truth, labels, scores, data=table, threshold=thresholds, **options)


def _of_outcomes(table: "Table", columns: PilotColumns, options: dict[str, Any]) -> "Evaluation | Comparison":
    """Of one model or of several, whichever the pilot has."""
    from fourfold.api.evaluate import report_on_rows
    from fourfold.options import Options
    from fourfold.reading.outcomes import graded
    from fourfold.results.evaluation import Comparison, Evaluation

    checked = Options.of_call(None, data=table, threshold=columns.threshold, **options)
    with graded([], checked, as_models=True) as questions:
        for note in questions.options.data.notes:
            tell(f"Note: {note}")
        return (Comparison if questions.models[1:] else Evaluation)(report_on_rows(*questions))


def _apart(table: "Table", label: list[str] | None, typed: list[str] | None) -> list[str]:
    """Beside one column of labels, a lone list of two columns is two models, as in `compare`."""
    if typed and not typed[1:] and "=" not in typed[0] and len(named(table, label)) < 2:
        columns = named(table, typed)
        return columns if len(columns) == 2 else typed
    return typed or []
