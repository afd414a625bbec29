"""What a leaderboard says."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.errors import counted, joined, option
from fourfold.wording.notes import note

MOST_NAMED = 4


@note
def outcome(metric: str, contenders: Sequence[str], models: int) -> str:
    best, *others = contenders
    if not others:
        return f"{best} is clearly the best of {models:,} on {metric}."
    named = joined(others) if len(others) <= MOST_NAMED else counted(len(others), "other model")
    if len(contenders) == models > 2:
        return f"{best} comes first on {metric}, but any of the {models:,} may be the best."
    return f"{best} comes first on {metric}, but {named} cannot be told from the best."


@note
def allowance(in_reach: int) -> str:
    if in_reach == 1:
        return "No other model is close, so the intervals need no allowance for picking one."
    return f"The intervals allow for picking among the {in_reach:,} that could have come first."


@note
def few_replicates(needed: int) -> str:
    return (
        "Allowing for the pick takes the bootstrap far into its tails, where it is rough. "
        f"Give {option('replicates', needed)} or more."
    )
