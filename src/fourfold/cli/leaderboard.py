"""`fourfold leaderboard`"""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated

from fourfold.cli.columns import choose_truth, is_column
from fourfold.cli.compare import thresholds_of
from fourfold.cli.delivery import WHERE, PaperDelivery
from fourfold.cli.flags import COLUMNS, Fold, Label, Measures, Query, Rows, Run, Source, comma_lists, flag
from fourfold.cli.running import tell
from fourfold.errors import InputError, option, shown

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
    threshold: Annotated[
        list[str] | None, flag(COLUMNS, "T", "Positive means score >= T. NAME=T sets it for one model.")
    ] = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    rows: Rows,
    measures: Measures,
    delivery: PaperDelivery,
    plot: Annotated[str | None, flag(WHERE, "FILE", "Also draw the intervals, as PNG, SVG or PDF.")] = None,
    source: Source,
) -> None:
    """Put models in order, and name those that may be the best.

    The first --metric ranks them. Several files of --join are one model each. So are the FILEs, if there is
    --on and no --join. Then --score or --prediction names the column in each.
    """
    import fourfold
    from fourfold.api.entrants import taken_columns
    from fourfold.options import Options
    from fourfold.results.leaderboard import save_board_plot
    from fourfold.views.plots import check_drawing

    options = source.options() | rows.options() | measures.options()
    delivery.check_paths(source.paths(), plot)
    if plot is not None:
        os.environ.pop("MPLBACKEND", None)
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
        options["threshold"] = thresholds_of(threshold or [], [name for name in scores if name not in labels])
        result = fourfold.leaderboard(truth, labels, scores, **options)
    delivery.deliver(result, result.notes, (plot, partial(save_board_plot, result)))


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
        name, is_named, columns = ("", "", entry) if is_column(table, entry) else entry.partition("=")
        if not (name and is_named):
            plain += [entry] if is_column(table, entry) else comma_lists([entry])
        elif named.setdefault(name, (found := comma_lists([columns]))) is not found:
            raise InputError(f"The model {shown(name)} is given twice. Give each model once.")
    unnamed = model_columns(table, "--score", plain or None, taken)
    if twice := unnamed.keys() & named.keys():
        raise InputError(f"The model {shown(min(twice))} is given twice. Give each model once.")
    return unnamed | named
