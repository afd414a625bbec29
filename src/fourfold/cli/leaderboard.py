"""`fourfold leaderboard`"""

from functools import partial
from typing import Annotated

from fourfold.cli.commands import flag
from fourfold.cli.delivery import Attachment, DeliveryWithMethods, prepare_matplotlib
from fourfold.cli.flags import (
    COLUMNS,
    OUTPUT,
    Fold,
    Label,
    Measures,
    ModelColumn,
    ModelThresholds,
    Query,
    Rows,
    Run,
    Source,
)
from fourfold.cli.grading import Grading
from fourfold.cli.models import chosen_entrants, thresholds_of

LEADERBOARD_EXAMPLES = """
fourfold leaderboard test.csv --label y --score 'xgb_*' --score baseline
fourfold leaderboard runs/*.csv --on id --label y --score p --metric log_loss
fourfold leaderboard long.csv --model model --on id
fourfold leaderboard truth.csv --join 'answers/*.csv' --on id --prediction answer
fourfold leaderboard digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
fourfold leaderboard qrels.txt --join 'runs/*' --html board.html
fourfold leaderboard */samples_*.jsonl --outcome acc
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
    model: ModelColumn = None,
    threshold: ModelThresholds = None,
    query: Query = None,
    fold: Fold = None,
    run: Run = None,
    grading: Grading,
    rows: Rows,
    measures: Measures,
    delivery: DeliveryWithMethods,
    plot: Annotated[str | None, flag(OUTPUT, "FILE", "Also draw the intervals, as PNG, SVG or PDF.")] = None,
    source: Source,
) -> None:
    """Rank models, and name those that may be the best.

    The first --metric ranks them. If each model has a file of its own, give their ID column as --on, and name
    the files as FILE or, if the truth is apart, with --join. --score or --prediction is then the column in each.
    For a table in long form, give --model and --on.
    """
    import fourfold
    from fourfold.results.leaderboard import save_board_plot
    from fourfold.views.plots import check_drawing

    options = source.options() | rows.options() | measures.options()
    delivery.check_paths(source.paths(), plot)
    if plot is not None:
        prepare_matplotlib()
        check_drawing(plot)
    with source.opened(as_models=True, model=model) as table:
        options |= {"data": table, "query": query, "fold": fold, "run": run, "model": model}
        options |= grading.options(table)
        truth, labels, scores = chosen_entrants(source, label, prediction, score, options, "leaderboard")
        options["threshold"] = thresholds_of(threshold or [], labels, scores)
        result = fourfold.leaderboard(truth, labels or None, scores or None, **options)
    charts = [] if plot is None else [Attachment(plot, partial(save_board_plot, result))]
    delivery.deliver(result, result.notes, charts)
