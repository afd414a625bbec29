"""The options of `evaluate` and `compare`, checked once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from fourfold.arrays import Values
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.numbers import check_number, check_whole

Interval: TypeAlias = Literal["auto", "delong", "exact", "bootstrap"]
Missing: TypeAlias = Literal["error", "drop", "invalid"]
Statistic: TypeAlias = Callable[[Any], float]
MetricChoice: TypeAlias = str | Sequence[str | Statistic] | Mapping[str, Statistic] | None

MOST_REPLICATES = 1_000_000


@dataclass
class Options:
    # What the rows mean
    positive: Any = None
    classes: Values = None
    threshold: Any = None
    weights: Values = None
    counts: Values = None
    cluster: Values = None
    by: Values = None
    query: Values = None
    missing: Missing = "error"
    # What to measure
    metrics: MetricChoice = None
    average: str | None = None
    beta: float | None = None
    k: int | None = None
    weight_by: str | None = None
    max_fpr: float | None = None
    prevalence: float | None = None
    # How sure
    level: float = 0.95
    interval: Interval | None = "auto"
    replicates: int = 1000
    seed: int = 0
    # Where the columns are
    data: Any = None
    join: Any = None
    on: str | None = None
    encoding: str | None = None
    fold_case: bool = False
    memory_limit: str | int | None = None

    @classmethod
    def of_call(cls, arguments: Mapping[str, Any]) -> Options:
        return cls(**{name: value for name, value in arguments.items() if not name.startswith("y_")})

    def __post_init__(self) -> None:
        self.level = check_number("level", self.level, 0, 1, ends="()")
        self.replicates = check_whole("replicates", self.replicates, 2, MOST_REPLICATES)
        self.seed = check_whole("seed", self.seed, 0, 2**64 - 1)
        if self.interval is not None and self.interval not in get_args(Interval):
            choices = listed([*get_args(Interval), None]).replace(" and ", " or ")
            raise InputError(f"{option('interval')} must be {choices}, not {shown(self.interval)}.")
        if self.missing not in get_args(Missing):
            raise InputError(
                f"{option('missing')} must be 'error', 'drop' or 'invalid', not {shown(self.missing)}."
            )
        if self.missing == "invalid" and self.classes is None:
            raise InputError(
                f"{option('missing', 'invalid')} counts an empty prediction as an answer outside the classes. "
                f"List them as {option('classes')}."
            )
        if self.data is None:
            for name in ("join", "on", "encoding", "fold_case", "memory_limit"):
                if getattr(self, name) is not None and getattr(self, name) is not False:
                    raise InputError(
                        f"{option(name)} applies to a file or frame. Pass one as {option('data')}."
                    )

    def refuse(self, names: Sequence[str], because: str) -> None:
        """An option is never accepted and then ignored."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{option(name)} does not apply here: {because}. Leave it out.")

    def recorded(self) -> dict[str, Any]:
        """The settings that a report keeps, so that it can be made again."""
        names = ["average", "beta", "k", "weight_by", "max_fpr", "prevalence", "missing", "interval"]
        names += ["encoding", "fold_case"] if self.fold_case else ["encoding"]
        names += ["replicates", "seed"] if self.interval == "bootstrap" else []
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}
