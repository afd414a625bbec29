"""A section's results, and the targets that they missed."""

import math
import zlib
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        self.rows.append([str(cell) for cell in cells])

    def checked(self, what: str, rate: float, least: float = 0.0, most: float = 1.0) -> str:
        """A rate as a percentage. One outside its target is recorded, and shown in bold."""
        if least <= rate <= most:
            return percent(rate)
        self.misses.append(f"{what} is {rate:.2%}, outside {least:.0%} to {most:.0%}")
        return f"**{percent(rate)}**"

    def __str__(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join([self.title, "", *(f"| {' | '.join(line)} |" for line in lines)])


def percent(rate: float) -> str:
    return f"{100 * rate:.1f}"


def chance_error(trials: int, rate: float = 0.05) -> str:
    """The Monte Carlo standard error of a rate, in percentage points."""
    return f"{100 * math.sqrt(rate * (1 - rate) / trials):.2f}"


def stream(seed: int, cell: object) -> np.random.Generator:
    """A cell's own random numbers, so that adding a cell changes no other."""
    return np.random.default_rng([seed, zlib.crc32(repr(cell).encode())])
