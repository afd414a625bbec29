"""`fourfold gains`"""

from typing import Annotated

from fourfold.cli.columns import choose_columns
from fourfold.cli.commands import flag, number
from fourfold.cli.delivery import Delivery
from fourfold.cli.flags import COLUMNS, Level, Rows, Source, comma_lists
from fourfold.cli.running import tell
from fourfold.cli.summaries import saved_summary
from fourfold.errors import InputError

GAINS_EXAMPLES = """
fourfold gains predictions.csv
fourfold gains test.csv --label fraud --score model --at 0.05,0.1,0.2 -o gains.xlsx
"""
CUTS = "Where to cut"


def gains(
    *,
    label: Annotated[list[str] | None, flag(COLUMNS, "COL", "The true labels.")] = None,
    score: Annotated[list[str] | None, flag(COLUMNS, "COL", "Scores, higher for positive.")] = None,
    bins: Annotated[int | None, flag(CUTS, "N", "Into so many bins of equal size. Default: 10.")] = None,
    at: Annotated[list[str] | None, flag(CUTS, "T", "At these thresholds, such as 0.05,0.1.")] = None,
    level: Level = 0.95,
    delivery: Delivery,
    rows: Rows,
    source: Source,
) -> None:
    """Tabulate deciles, or several thresholds, with error bars.

    FILE may also be saved summaries.
    """
    import fourfold
    from fourfold.results.ranking import Ranking
    from fourfold.results.thinned import ThinnedRanking

    try:
        thresholds = [*map(number, comma_lists(at))] or None
    except ValueError:
        raise InputError(f"--at takes numbers, such as 0.05,0.1, and not {' '.join(at or [])}.") from None
    delivery.check_paths(source.paths())
    ranking: object = saved_summary(source, rows, label=label, score=score)
    if ranking is None:
        with source.opened() as table:
            columns = choose_columns(table, source, label, None, score, command="gains", scores_only=True)
            options = source.options() | rows.options()
            result = fourfold.evaluate(*columns, metrics="roc_auc", data=table, **options)
        ranking = result.ranking
        for note in result.notes:
            tell(f"Note: {note}")
    if not isinstance(ranking, Ranking | ThinnedRanking):
        raise InputError("A table of gains needs two classes, and one score for each row.")
    delivery.deliver(ranking.table(bins, at=thresholds, level=level), [])
