"""Which classes there are, in which order, and which of them averages leave out."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import listed, option


class Naming(NamedTuple):
    classes: list[Label]
    invalid: list[Label]  # answers outside the classes; their codes follow those of the classes
    declared: bool = False  # the classes are fixed, by the user or by the columns of a matrix
    ordered: bool = False  # the user gave their order
    scale: Sequence[Label] | None = None  # of an ordered categorical, from lowest to highest
    background: tuple[Label, ...] = ()  # the classes that averages leave out

    @property
    def averaged(self) -> Array:
        """Marks the other classes."""
        marks = np.ones(len(self.classes), bool)
        marks[[self.classes.index(label) for label in self.background]] = False
        return marks

    def positions(self) -> Array | None:
        """Where each class stands on an ordered scale, if that is known."""
        if self.ordered:
            return np.arange(len(self.classes), dtype=float)
        # A grade that these rows happen to lack still lies between its neighbours.
        if all(isinstance(label, Real) and abs(label) < 1e300 for label in self.classes):
            return np.array(self.classes, float)
        grades = {label: grade for grade, label in enumerate(self.scale or ())}
        return np.array([*map(grades.get, self.classes)], float) if grades.keys() >= {*self.classes} else None

    @property
    def width(self) -> int:
        """How many codes there are."""
        return len(self.classes) + len(self.invalid)

    def why_unordered(self) -> str | None:
        if self.positions() is not None:
            return None
        return f"it needs the order of {listed(self.classes)}. List them in order as {option('classes')}"
