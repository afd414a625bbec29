"""The notes on a search for slices."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from fourfold.errors import listed, option
from fourfold.wording import numbers
from fourfold.wording.notes import Note, note


@note
def searched_columns(columns: Sequence[str]) -> str:
    return f"Searched {listed(columns, 30)}. {option('features')} chooses the columns."


@note
def not_searched(columns: Sequence[str], holding: str) -> str:
    return f"Left out as {holding}: {listed(columns)}."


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
    return (
        f"There are more slices, which cost less or are less clear. {option('limit', 2 * limit)} shows more."
    )


@note
def allowance(level: float) -> str:
    return (
        f"The {numbers.percent(level)} interval in each slice's first sentence allows for the search. "
        "Those in its table do not."
    )


@note
def could_miss(metric: str, gaps: Mapping[float, float], are_clustered: bool) -> str:
    """Given, for some shares of the rows, the gap that would probably have been found; or NaN if none would."""
    sizes = [
        f"{'any' if math.isnan(gap) else f'one under {gap:.2g}'} in {share:.0%} of the rows"
        for share, gap in gaps.items()
    ]
    return (
        f"It could miss a gap in {metric}: {', or '.join(sizes)}"
        + ", and larger ones that lie in a few clusters" * are_clustered
        + ". It also misses what takes three columns to describe."
    )
