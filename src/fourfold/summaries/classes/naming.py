"""Which classes there are, in which order and which of them averages leave out, also where summaries are added."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number, Real
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import check_class_count
from fourfold.inputs.labels import in_order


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


def merged_naming(parts: Sequence[Naming]) -> tuple[Naming, list[Array]]:
    """The classes of all, and where each part's classes and invalid answers stand among them."""
    first = max(parts, key=lambda part: (part.ordered, part.declared))
    for part in parts:
        if isinstance(part.classes[0], Number) != isinstance(first.classes[0], Number):
            raise InputError(
                f"One summary has labels like {shown(first.classes[0])} and another like "
                f"{shown(part.classes[0])}. Text never equals a number, so use one type for all."
            )
        if (part.declared and set(part.classes) != set(first.classes)) or (
            part.ordered and part.classes != first.classes
        ):
            raise InputError(
                f"One summary has the classes {listed(first.classes)} and another {listed(part.classes)}. "
                f"Build both with the same {option('classes')}."
            )
    labels = in_order(list(dict.fromkeys(label for part in parts for label in part.classes + part.invalid)))
    classes = first.classes if first.declared else labels
    check_class_count(len(classes), "The sum of these summaries")
    index = {label: place for place, label in enumerate(dict.fromkeys(classes + labels))}
    places = [np.array([index[label] for label in part.classes + part.invalid]) for part in parts]
    background = tuple(label for label in classes if any(label in part.background for part in parts))
    for label in background:
        if any(label in part.classes and label not in part.background for part in parts):
            raise InputError(
                f"Only some of these summaries leave the class {shown(label)} out of their averages. "
                f"Build all with the same {option('background')} and {option('ignore')}."
            )
    return first._replace(classes=classes, invalid=list(index)[len(classes) :], background=background), places


def check_truth(naming: Naming, true: Array) -> None:
    if len(true) and (stray := int(true.max()) - len(naming.classes)) >= 0:
        raise InputError(
            f"One summary has the true label {shown(naming.invalid[stray])}, which is not among another's "
            f"declared classes, {listed(naming.classes)}. Build both with the same {option('classes')}."
        )
