"""Reads a metric's name, which may hold its parameter: `fbeta(2)`, `grouped_auc(equal)`."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from fourfold.errors import InputError, joined, option, shown

_WITH_ARGUMENT = re.compile(r"\s*(\w+)\s*\(\s*['\"]?([^()'\"]*?)['\"]?\s*\)\s*")
# What other fields call some metrics. A result shows the name that was asked for.
ALIASES = {"sensitivity": "recall", "ppv": "precision", "dice": "f1", "iou": "jaccard"}
_OTHER_SPELLINGS = {
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "tpr": "recall",
    "tnr": "specificity",
    "ap": "average_precision",
    "auprc": "average_precision",
    "pr_auc": "average_precision",
    "ece": "calibration_error",
    "lr+": "positive_likelihood_ratio",
    "lr-": "negative_likelihood_ratio",
}


class MetricName(NamedTuple):
    base: str
    argument: float | str | None = None

    @property
    def defined_as(self) -> str:
        """Its name in the catalog."""
        return ALIASES.get(self.base, self.base)

    def __str__(self) -> str:
        return self.base if self.argument is None else f"{self.base}({self.argument})"


def parse_name(text: str) -> MetricName:
    if not (found := _WITH_ARGUMENT.fullmatch(text)):
        return MetricName(text)
    with suppress(ValueError):
        number = float(found[2])
        return MetricName(found[1], int(number) if number.is_integer() and abs(number) < 2**53 else number)
    return MetricName(found[1], found[2])


def canonical(text: str) -> str:
    """The one spelling that results use.

    >>> canonical("fbeta( 2.0 )"), canonical("recall_at_specificity(.90)"), canonical("f1")
    ('fbeta(2)', 'recall_at_specificity(0.9)', 'f1')
    """
    return str(parse_name(text))


def measured_name(asked: str, measured: Collection[str], fault: type[Exception] = InputError) -> str:
    """The spelling under which a result holds a metric. If it holds none, `fault` is raised."""
    asked = getattr(asked, "__name__", asked)
    if (name := asked if asked in measured else canonical(str(asked))) not in measured:
        raise fault(
            f"{shown(asked)} was not measured.{did_you_mean(str(asked), list(measured))} "
            f"This result has {joined(list(measured))}. Add others to {option('metrics')}."
        )
    return name


def did_you_mean(name: str, names: Sequence[str]) -> str:
    import difflib

    spellings = _OTHER_SPELLINGS | ALIASES
    close = difflib.get_close_matches(spellings.get(name.lower(), name.lower()), names, 1, 0.7)
    return f" Did you mean {close[0]}?" if close else ""
