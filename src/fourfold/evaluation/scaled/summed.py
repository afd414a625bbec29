"""What the tasks that have no rows share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, TypeAlias

from fourfold.evaluation.task import Task
from fourfold.uncertainty.paired import Pairing

# For each model: its task in each scope, and its notes
Made: TypeAlias = Sequence[tuple[Sequence[Task], list[str]]]


class Summed(Task):
    in_clusters: bool
    pairings: dict[str, Pairing]  # with the baseline

    @property
    def clustered(self) -> bool:
        return self.in_clusters

    def pair(self, challenger: Self, names: Sequence[str]) -> dict[str, Pairing]:
        return {name: challenger.pairings[name] for name in names}
