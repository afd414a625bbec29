"""The notes on a search for slices."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from fourfold.errors import listed, option
from fourfold.wording import numbers
from fourfold.wording.notes import Note, note


@note
def not_searched(columns: Sequence[str], holding: str) -> str:
    return f"Left out as {holding}: {listed(columns)}. {option('features')} chooses the columns."


def skipped_columns(skipped: Mapping[str, str]) -> list[Note]:
    """Given what each holds."""
    return [
        not_searched([name for name in skipped if skipped[name] == holding], holding)
        for holding in dict.fromkeys(skipped.values())
    ]


@note
def answered_rows_only() -> str:
    return "Only the rows with an answer were searched."


@note
def more_slices(limit: int) -> str:
    return f"There are more slices, which stand out less. {option('limit', 2 * limit)} shows more."


@note
def allowance(level: float) -> str:
    return (
        f"The {numbers.percent(level)} interval in each slice's first sentence allows for the search. "
        "Those in its table do not."
    )


@note
def could_miss(metric: str, gaps: Mapping[float, float]) -> str:
    """Given, for some shares of the rows, the gap that would probably have been found; or NaN if none would."""
    sizes = [
        f"in {share:.0%} of the rows, "
        + ("any gap" if math.isnan(gap) else f"a gap of under about {gap:.2g}")
        for share, gap in gaps.items()
    ]
    return f"What it could miss in {metric}: {'; '.join(sizes)}; and trouble that takes three columns to describe."
