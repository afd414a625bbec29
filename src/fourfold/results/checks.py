"""What `check` returns."""

from __future__ import annotations

from dataclasses import dataclass

from fourfold.analysis.gates import Check
from fourfold.views.contents.checks import check_sections, failure_lines


@dataclass(frozen=True, repr=False)
class Checks:
    """The outcome of `check`. It is true if every requirement holds, and prints as a list of them."""

    _checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self._checks)

    @property
    def failures(self) -> list[str]:
        """Sentences on what failed, and by how much."""
        return failure_lines(self._checks)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        from fourfold.views.terminal import to_text

        return to_text(check_sections(self._checks))
