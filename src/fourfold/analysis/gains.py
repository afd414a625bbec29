"""What calling the top of a ranking positive gives, at several thresholds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from fourfold.analysis.estimates import Estimate
from fourfold.analysis.report import first_model
from fourfold.analysis.reporting import report_of
from fourfold.measure.memory.record import record_summary
from fourfold.options import Options
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import SetAside, Summaries

RATES = ("alert_rate", "precision", "recall", "specificity")


class Gain(NamedTuple):
    threshold: float
    flagged: float
    found: float  # the positives among those
    rates: dict[str, Estimate]


def gains_at(tables: Iterable[tuple[float, Tally]], aside: SetAside, level: float) -> list[Gain]:
    """The rates are those that `evaluate` gives each table."""
    options = Options(metrics=RATES, level=level, interval=None if aside.loose_elements else "auto")
    cuts = []
    for threshold, tally in tables:
        record = record_summary(Summaries(tally, set_aside=aside), options)
        estimates, (tp, fp, _, _) = first_model(report_of(record, options)).estimates, tally.cells.tolist()
        cuts.append(Gain(threshold, tp + fp, tp, {name: estimates[name] for name in RATES}))
    return cuts
