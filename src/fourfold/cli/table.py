"""`fourfold table`"""

from typing import Annotated

from fourfold.cli.commands import flag
from fourfold.cli.flags import Measures
from fourfold.cli.reporting import Reporting

CELLS = "The four counts"
TABLE_EXAMPLES = """
fourfold table --tp 26 --fp 14 --fn 15 --tn 58
fourfold table --tp 26 --fp 14 --fn 15 --tn 58 --metric sensitivity,specificity --prevalence 0.02
"""


def table(
    *,
    tp: Annotated[int, flag(CELLS, "N", "True positives.")],
    fp: Annotated[int, flag(CELLS, "N", "False positives.")],
    fn: Annotated[int, flag(CELLS, "N", "False negatives.")],
    tn: Annotated[int, flag(CELLS, "N", "True negatives.")],
    measures: Measures,
    report: Reporting,
) -> None:
    """Measure a 2x2 table that you type in."""
    import fourfold

    options = measures.options(report.required_metrics())
    report.check_paths([])
    report.conclude(fourfold.evaluate(fourfold.Confusion(tp=tp, fp=fp, fn=fn, tn=tn), **options))
