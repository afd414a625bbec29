"""`fourfold compare`"""

from typing import TYPE_CHECKING, Annotated

import click

from fourfold.cli.columns import Names, choose_truth, is_column, named, one_or_many
from fourfold.cli.commands import number
from fourfold.cli.flags import COLUMNS, By, ByEach, Fold, Label, Measures, Query, Rows, Run, Source, flag
from fourfold.cli.reporting import Reporting
from fourfold.cli.slices import slice_options
from fourfold.errors import InputError, counted, shown

if TYPE_CHECKING:
    from fourfold.sources import Table

COMPARE_EXAMPLES = """
fourfold compare test.csv --label y --score old --score new
fourfold compare test.csv --score old --score new --threshold new=0.4
fourfold compare a.csv --join b.csv --on id --label a.y --score a.p,b.p
fourfold compare digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
fourfold compare test.csv --score a --score b --require 'roc_auc.low > 0'
"""


def compare(
    *,
    label: Label = None,
    score: Annotated[
        list[str] | None,
        flag(
            COLUMNS,
            "COL",
            "One model's scores: a column, or a pattern for many classes. NAME=COL renames the model.",
        ),
    ] = None,
    prediction: Annotated[
        list[str] | None, flag(COLUMNS, "COL", "One model's predicted labels: a column, or NAME=column.")
    ] = None,
    threshold: Annotated[
        list[str] | None, flag(COLUMNS, "T", "Positive means score >= T. NAME=T sets it for one model.")
    ] = None,
    by: By = None,
    by_each: ByEach = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    rows: Rows,
    measures: Measures,
    report: Reporting,
    source: Source,
) -> None:
    """Test whether other models beat a baseline on the same rows.

    Each --score or --prediction is one model, and the first is the baseline. Requirements are about the
    change: the challenger's metric minus the baseline's.
    """
    import fourfold

    options = source.options() | rows.options() | measures.options(report.required_metrics())
    options |= {"fold": fold, "run": run}
    report.check_paths(source.paths())
    with source.opened() as table:
        models = {"prediction": typed_models(table, prediction), "score": typed_models(table, score)}
        if len(typed := [*(score or []), *(prediction or [])]) == 1 and "=" not in typed[0]:
            # One model is no comparison, so a lone list or pattern is a column for each model.
            models["score" if score else "prediction"] = {column: column for column in named(table, typed)}
        # The parser keeps flags in the order of their first use.
        names = [
            name for kind in click.get_current_context().params if kind in models for name in models[kind]
        ]
        truth = choose_truth(table, source, label, models["prediction"], models["score"])
        if len({*names}) == 1 and len(source.files) > 1:
            raise InputError(
                "The files are read one after another, as the rows of one model. If each holds a model, match "
                "them by an ID column: FIRST --join SECOND --on ID, and name each model's column."
            )
        options |= {"data": table, "query": query} | slice_options(table, by, by_each)
        options["threshold"] = thresholds_of(
            threshold or [], [n for n in models["score"] if n not in models["prediction"]]
        )
        in_order = dict.fromkeys(names) | models["prediction"]
        result = fourfold.compare(truth, in_order, models["score"], **options)
    report.deliver(result)


def typed_models(table: "Table", typed: list[str] | None) -> dict[str, Names]:
    """Each model's columns, by its name."""
    models: dict[str, Names] = {}
    for entry in typed or []:
        name, is_named, columns = ("", "", entry) if is_column(table, entry) else entry.partition("=")
        found = named(table, [columns if is_named else entry])
        if not (is_named and name):
            name = found[0] if len(found) == 1 else entry.strip("*_-. ") or entry
        if name in models:
            raise InputError(f"The model {shown(name)} is given twice. Give each model once.")
        models[name] = one_or_many(found)
    return models


def thresholds_of(typed: list[str], scored: list[str]) -> dict[str, float] | float | None:
    """From one T for all the models with scores, one T for each in order, or NAME=T."""
    pairs = [entry.rpartition("=") for entry in typed]
    try:
        unnamed = [number(value) for name, _, value in pairs if not name]
        by_name = {name: number(value) for name, _, value in pairs if name}
    except ValueError:
        raise InputError(
            f"--threshold takes a number or NAME=number, not {shown(' '.join(typed))}."
        ) from None
    if not typed or not scored:
        return unnamed[0] if unnamed else by_name or None
    if len(unnamed) <= 1 and len(by_name) == len(typed) - len(unnamed):
        return {name: value for name in scored for value in unnamed} | by_name
    if len(unnamed) == len(typed) == len(scored):
        return dict(zip(scored, unnamed, strict=True))
    raise InputError(
        f"It is unclear which of the {len(typed)} thresholds goes with which of the "
        f"{counted(len(scored), 'model')} with scores. Give each once, as --threshold NAME=T."
    )
