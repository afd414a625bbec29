"""What every metric declares about itself."""

from __future__ import annotations

from typing import Any, Self

from fourfold.errors import InputError, joined, option
from fourfold.inputs.numbers import check_number

HIGHER, LOWER, NEITHER = 1, -1, 0

# The options that metrics take, with the range of each.
PARAMETERS: dict[str, tuple[float, float, str]] = {
    "beta": (0, 1e100, "()"),
    "max_fpr": (0, 1, "(]"),
    "prevalence": (0, 1, "()"),
    "threshold": (0, 1, "[)"),
}


class Metric:
    name: str
    meaning: str  # one line, for a reader who has not met the metric
    bounds: tuple[float, float] = (0.0, 1.0)
    better: int = HIGHER
    main: bool = False  # shown in a report unless other metrics are asked for
    by_default: bool = True  # a report computes it without being asked
    needs: tuple[str, ...] = ()  # the counts that leave it undefined when they are zero
    parameter: str | None = None  # the option that it takes, if any
    argument: Any = None  # that option's value

    def given(self, argument: Any) -> Self:
        """The metric with its option set."""
        assert self.parameter is not None
        if argument is None:
            raise InputError(f"{self.name} needs {option(self.parameter)}.")
        chosen = type(self)()
        vars(chosen).update(vars(self), argument=self.checked(argument))
        return chosen

    def checked(self, argument: Any) -> Any:
        low, high, ends = PARAMETERS[str(self.parameter)]
        return check_number(str(self.parameter), argument, low, high, ends=ends)

    def why_undefined(self, margins: dict[str, float]) -> str:
        empty = [f"no {name}" for name in self.needs if margins.get(name) == 0]
        return "there are " + joined(empty) if empty else "it is 0/0 on these rows"

    def __repr__(self) -> str:
        return f"<metric {self.name}>"
