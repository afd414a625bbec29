"""Lines up the classes and the rows of summaries that are added."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import check_class_count
from fourfold.inputs.labels import in_order
from fourfold.summaries.classes.naming import Naming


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
