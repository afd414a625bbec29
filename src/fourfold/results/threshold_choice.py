"""What `choose_threshold` returns."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

from fourfold import views
from fourfold.errors import InputError
from fourfold.metrics.counts import CELLS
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
    """What `Ranking.choose_threshold` found. Pass it to `evaluate` as `threshold=`, or print it.

    Attributes:
        met: Whether some threshold keeps every constraint.
        threshold: The lowest score to call positive; of the type "lower", the highest. NaN if the goal was not met.
        closest_threshold: The threshold if the goal was met, and otherwise the one that comes closest.
        notes: What could mislead a reader of these figures.
    """

    def __init__(
        self, choice: Choice, provenance: Provenance | None = None, set_aside: SetAside = NOTHING
    ) -> None:
        self._choice, self._provenance, self._set_aside = choice, provenance, set_aside
        self.met, self.closest_threshold, self.notes = choice.met, choice.closest, choice.notes
        self.threshold = choice.closest if choice.met else math.nan

    @cached_property
    def confusion(self) -> Confusion:
        """The table at `closest_threshold`, on the rows that it was tuned on."""
        return holding(Confusion, self._choice.table, None, self._set_aside)

    @property
    def _cells(self) -> dict[str, float]:
        return dict(zip(CELLS, self._choice.table.cells.tolist(), strict=True))

    def _json(self) -> Json:
        choice = self._choice
        data: Json = {"rows": choice.table.rows}
        data["goal"] = {"description": choice.goal, "objective": choice.objective, **choice.options}
        data |= {"met": self.met, "threshold": self.threshold, "closest_threshold": self.closest_threshold}
        data |= {"printed_threshold": choice.printed, "confusion": self._cells}
        data["metrics"] = {name: {"value": value} for name, value in choice.values.items()}
        data |= {"optimistic": True, "notes": choice.notes}
        if self._provenance is not None:
            data["positive"], data["negative"] = choice.table.labels
            data["input"] = views.schema.given(self._provenance)
        return views.schema.stamped("threshold", data)

    def _sections(self, medium: Medium) -> list[Section]:
        return views.contents.choice_sections(self._choice, self._provenance)

    def _columns(self) -> Columns:
        """One row. Unlike JSON, it can hold an infinite threshold."""
        row = {"threshold": self.threshold, "met": self.met, "closest_threshold": self.closest_threshold}
        return views.tidy.as_columns([{**row, **self._cells, **self._choice.values}])

    def _entries(self) -> list[Entry]:
        return [((), {"threshold": self.threshold, **self._choice.values})]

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
