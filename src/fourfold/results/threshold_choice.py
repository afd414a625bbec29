"""What `choose_threshold` returns."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

from fourfold.errors import InputError
from fourfold.results.confusion import Confusion
from fourfold.results.result import LoggableResult
from fourfold.results.summary import holding
from fourfold.summaries.bundle import NOTHING, SetAside

if TYPE_CHECKING:
    from fourfold.reading.inputs import Provenance
    from fourfold.summaries.binary.tally import Tally
    from fourfold.thresholds.choice import Choice
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns, Entry


class ThresholdChoice(LoggableResult):
    """What `Ranking.choose_threshold` found. Pass it to `evaluate` as `threshold=`, or print it."""

    def __init__(
        self, choice: Choice, provenance: Provenance | None = None, set_aside: SetAside = NOTHING
    ) -> None:
        self._choice, self._provenance, self._set_aside = choice, provenance, set_aside

    @property
    def met(self) -> bool:
        """Whether some threshold keeps every constraint."""
        return self._choice.met

    @property
    def threshold(self) -> float:
        """The lowest score to call positive; of the type "lower", the highest. NaN if the goal was not met."""
        return self.closest_threshold if self.met else math.nan

    @property
    def closest_threshold(self) -> float:
        """The threshold if the goal was met, and otherwise the one that comes closest."""
        return self._choice.closest

    @cached_property
    def confusion(self) -> Confusion:
        """The table at `closest_threshold`, on the rows that it was tuned on."""
        return holding(Confusion, self._choice.table, None, self._set_aside)

    @property
    def notes(self) -> list[str]:
        return self._choice.notes

    def _json(self) -> Json:
        from fourfold.views.schema import choice_json

        return choice_json(self._choice, self._provenance)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.threshold import choice_sections

        return choice_sections(self._choice, self._provenance)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import choice_columns

        return choice_columns(self._choice)

    def _entries(self) -> list[Entry]:
        from fourfold.views.tidy import Entry

        values = {"threshold": self.threshold, **self._choice.values}
        return [Entry((), name, value) for name, value in values.items()]

    def __repr__(self) -> str:
        printed = self._choice.printed
        found = f"{printed} for" if self.met else f"not met (closest: {printed}):"
        return f"<ThresholdChoice {found} {self._choice.goal}>"


def usable_threshold(choice: ThresholdChoice) -> float:
    if not choice.met:
        raise InputError(f"{choice.notes[0]} To use that one all the same, pass its closest_threshold.")
    return choice.threshold


def tuning_table(choice: ThresholdChoice) -> Tally:
    """The table on the rows that the threshold was tuned on."""
    return choice._choice.table
