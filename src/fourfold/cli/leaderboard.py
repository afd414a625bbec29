"""`fourfold leaderboard`"""

from functools import partial
from typing import TYPE_CHECKING, Annotated

from fourfold.cli.columns import choose_truth, is_column
from fourfold.cli.commands import flag
from fourfold.cli.delivery import Attachment, DeliveryWithMethods, forget_plot_backend
from fourfold.cli.flags import (
    COLUMNS,
    OUTPUT,
    Fold,
    Label,
    Measures,
    ModelThresholds,
    Query,
    Rows,
    Run,
    Source,
    comma_lists,
)
from fourfold.cli.models import given_twice, split_name, thresholds_of
from fourfold.cli.running import tell
from fourfold.errors import option

if TYPE_CHECKING:
    from fourfold.sources import Table

LEADERBOARD_EXAMPLES = """
fourfold leaderboard test.csv --label y --score 'xgb_*' --score baseline
fourfold leaderboard runs/*.csv --on id --label y --score p --metric log_loss
fourfold leaderboard truth.csv --join 'answers/*.csv' --on id --prediction answer
fourfold leaderboard digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
fourfold leaderboard qrels.txt --join 'runs/*' --html board.html
"""


def leaderboard(
    *,
    label: Label = None,
    score: Annotated[
        list[str] | None,
        flag(
            COLUMNS, "COL", "Scores: each column of a list or pattern is a model. NAME=PATTERN is one model."
        ),
    ] = None,
    prediction: Annotated[list[str] | None, flag(COLUMNS, "COL", "Predicted labels, named likewise.")] = None,
    threshold: ModelThresholds = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    rows: Rows,
    measures: Measures,
    delivery: DeliveryWithMethods,
    plot: Annotated[str | None, flag(OUTPUT, "FILE", "Also draw the intervals, as PNG, SVG or PDF.")] = None,
    source: Source,
) -> None:
    """Rank models, and name those that may be the best.

    The first --metric ranks them. If each model has a file of its own, give their ID column as --on, and name
    the files as FILE or, if the truth is apart, with --join. --score or --prediction is then the column in each.
    """
    import fourfold
    from fourfold.api.entrants import taken_columns
    from fourfold.options import Options
    from fourfold.results.leaderboard import save_board_plot
    from fourfold.views.plots import check_drawing

    options = source.options() | rows.options() | measures.options()
    delivery.check_paths(source.paths(), plot)
    if plot is not None:
        forget_plot_backend()
        check_drawing(plot)
    with source.opened(as_models=True) as table:
        if not (prediction or score):
            prediction, score = _guessed(table)
        truth = choose_truth(
            table, source, label, {n: n for n in prediction or []}, {n: n for n in score or []}, "leaderboard"
        )
        options |= {"data": table, "query": query, "fold": fold, "run": run}
        taken = taken_columns(truth, Options(**options))
        labels, scores = (_models(table, typed, taken) for typed in (prediction, score))
        options["threshold"] = thresholds_of(threshold or [], labels, scores)
        result = fourfold.leaderboard(truth, labels, scores, **options)
    charts = [] if plot is None else [Attachment(plot, partial(save_board_plot, result))]
    delivery.deliver(result, result.notes, charts)


def _guessed(table: "Table") -> tuple[list[str], list[str]]:
    """The predicted labels or the scores, if each model has a file whose names leave no doubt."""
    from fourfold.sources import guess_columns
    from fourfold.sources.model_tables import model_tables_of

    if (models := model_tables_of(table)) is None:
        return [], []
    guess = guess_columns(next(iter(models.tables.values())).columns)
    role, column = ("y_score", guess.score) if guess.score else ("y_pred", guess.prediction)
    if column is None:
        return [], []
    tell(f"Going by the column names: {option(role, column)}")
    return ([], [column]) if guess.score else ([column], [])


def _models(table: "Table", typed: list[str] | None, taken: list[str]) -> dict[str, list[str]]:
    from fourfold.api.entrants import model_columns

    named: dict[str, list[str]] = {}
    plain = []
    for entry in typed or []:
        name, columns = split_name(table, entry)
        if not name:
            plain += [entry] if is_column(table, entry) else comma_lists([entry])
        elif name in named:
            raise given_twice(name)
        else:
            named[name] = comma_lists([columns])
    unnamed = model_columns(table, "--score", plain or None, taken)
    if twice := unnamed.keys() & named.keys():
        raise given_twice(min(twice))
    return unnamed | named
