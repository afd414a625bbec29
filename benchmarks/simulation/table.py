"""A section's results, and the targets that they missed."""

import math
import zlib
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Table:
    title: str
    header: list[str]
    trials: float = math.inf  # behind each rate
    rows: list[list[str]] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append([str(cell) for cell in cells])

    def rate(self, what: str, rate: float, least: float = 0.0, most: float = 1.0) -> str:
        """As a percentage. One outside its target is bold, and is recorded if it is two standard errors outside."""
        target = min(max(rate, least), most)
        if abs(rate - target) > 2 * math.sqrt(target * (1 - target) / self.trials):
            self.misses.append(f"{what} is {rate:.1%}, against {target:.1%}")
        return percent(rate) if rate == target else f"**{percent(rate)}**"

    def ratio(self, what: str, ratio: float, most: float = math.inf) -> str:
        """Likewise for a width. The needed width is a quantile, with a relative error of about 1 / √trials."""
        if ratio > most * (1 + 2 / math.sqrt(self.trials)):
            self.misses.append(f"{what} is {ratio:.2f} times as wide, against {most}")
        return f"{ratio:.2f}" if ratio <= most else f"**{ratio:.2f}**"

    def coverage(self, what: str, found, least: float = 0.0, widest: float = math.inf) -> str:
        return f"{self.rate(what, found.rate, least)} ({self.ratio(what, found.ratio, widest)})"

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join([self.title, "", *(f"| {' | '.join(line)} |" for line in lines)])


def percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def chance_error(trials: int, rate: float = 0.05) -> str:
    """The Monte Carlo standard error of a rate, in percentage points."""
    return f"{100 * math.sqrt(rate * (1 - rate) / trials):.2f}"


def trials_note(trials: int, each: str = "row") -> str:
    return f"{trials:,} trials a {each} (error {chance_error(trials)})."


def stream(seed: int, cell: object) -> np.random.Generator:
    """A cell's own random numbers, so that adding a cell changes no other."""
    return np.random.default_rng([seed, zlib.crc32(repr(cell).encode())])
