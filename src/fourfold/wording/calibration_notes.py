"""The wording of the notes on calibration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fourfold.errors import counted, joined, option
from fourfold.wording.notes import MOST_SLICES, note
from fourfold.wording.numbers import number


class Miscalibration(NamedTuple):
    way: str  # the probabilities are too "high", "low", "extreme" or "timid"
    metric: str  # on which that is clear
    # Its value or, from calibration_error's bins, observed over expected positives or their slope
    figure: float
    distance: float  # of the metric from its right value
    least_distance: float  # that of its nearer limit


_MEANINGS = {"extreme": "lie too near 0 and 1", "timid": "keep too near the prevalence"}


def _evidence(found: Miscalibration) -> str:
    if found.metric != "calibration_error":
        ideal = int(found.metric != "calibration_intercept")
        return f"{found.metric} is {number(found.figure, 2)}, where {ideal} is right"
    if found.way in _MEANINGS:
        return f"they {_MEANINGS[found.way]}"
    return f"there are {number(found.figure, 2)} times as many positives as they expect"


@note
def miscalibrated(findings: Sequence[Miscalibration]) -> str:
    ways = joined([f"too {each.way}" for each in findings])
    return (
        f"The probabilities are clearly {ways}: {'; '.join(map(_evidence, findings))}. "
        "Recalibrate them before reading them as risks."
    )


@note
def miscalibrated_slices(slices: Mapping[str, Sequence[str]], total: int) -> str:
    """`slices` has the ways in which each is off."""
    shown = [
        f"{name} ({joined([f'too {way}' for way in ways])})"
        for name, ways in list(slices.items())[:MOST_SLICES]
    ]
    more = [f"{len(slices) - len(shown):,} more"] * (len(slices) > len(shown))
    return f"The probabilities are clearly off in {len(slices):,} of {counted(total, 'slice')}: {joined(shown + more)}."


@note
def one_bin() -> str:
    return (
        "calibration_error cannot see much here: nearly all scores fall in one of its ten bins, where errors "
        f"cancel. {option('metrics', ['ici'])} needs no bins."
    )
