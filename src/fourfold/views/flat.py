"""A result as one flat dict of floats, for experiment trackers.

MLflow reads a key as a path: letters, digits, spaces and `_-./`, with no part that is empty or only dots, and
at most 250 characters. Its file store cannot hold both `f1` and `f1/cat`, so the metric always comes last.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.report import ClassDetails, GroupReport, ModelReport, Report
from fourfold.errors import InputError, option, shown
from fourfold.metrics.names import parse_name
from fourfold.wording.labels import label

LONGEST_PART = 48
# Windows drops a space or a dot from the end of a file's name.
_PLAIN = re.compile(r"[\w-]([\w. -]*[\w-])?", re.ASCII)


class Entry(NamedTuple):
    place: tuple[object, ...]  # the slice, model and class that it is about
    name: str
    found: Estimate | Difference | float


def flattened(entries: Iterable[Entry], prefix: str, intervals: bool) -> dict[str, float]:
    flat: dict[str, float] = {}
    for place, name, found in entries:
        key = prefix + "/".join(map(_part, [*place, _without_brackets(name)]))
        for ending, value in _numbers(found, intervals).items():
            if key + ending in flat:
                raise InputError(
                    f"Two numbers would have the key {shown(key + ending)}. Rename yours in {option('metrics')}."
                )
            flat[key + ending] = float(value)
    return flat


def _numbers(found: Estimate | Difference | float, intervals: bool) -> dict[str, float]:
    if not isinstance(found, Estimate | Difference):
        return {"": found}
    numbers = {"": found.value} | ({"_low": found.low, "_high": found.high} if intervals else {})
    if isinstance(found, Difference):
        return {f"_difference{end}": value for end, value in numbers.items()} | {"_p_value": found.p_value}
    return numbers


def _without_brackets(name: str) -> str:
    base, argument = parse_name(name)
    return base if argument is None else f"{base}_{argument}"


def _part(value: object) -> str:
    """A checksum keeps `<50K` apart from `>50K`, whichever other labels a batch holds.

    Letters beyond ASCII stay, but get one too, since the Trainer blanks them on their way to MLflow.
    """
    text = label(value)
    if len(text) <= LONGEST_PART and _PLAIN.fullmatch(text):
        return text
    readable = re.sub(r"[^\w-]+", "_", text[:LONGEST_PART]).strip("_")
    return f"{readable}-{zlib.crc32(ascii(value if value in (None, '') else text).encode()):08x}"


def report_entries(report: Report) -> Iterator[Entry]:
    yield from _of_group((), report.whole)
    for part in report.slices:
        pairs = report.where(part).items()
        yield from _of_group(tuple(each for column, value in pairs for each in (f"by_{column}", value)), part)


def _of_group(place: tuple[object, ...], group: GroupReport) -> Iterator[Entry]:
    for name, model in group.models.items():
        own = (*place, name) if group.differences else place
        yield from _of_model(own, model)
        yield from metric_entries(own, group.differences.get(name, {}))


def _of_model(place: tuple[object, ...], model: ModelReport) -> Iterator[Entry]:
    yield from metric_entries(place, model.estimates)
    if isinstance(details := model.details, ClassDetails):
        for average, estimates in details.averages.items():
            yield from metric_entries((*place, average), estimates)
        for row in details.per_class:
            yield from metric_entries((*place, "class", row.label), row.estimates)


def metric_entries(place: tuple[object, ...], figures: Mapping[str, Estimate | Difference]) -> list[Entry]:
    return [Entry(place, name, found) for name, found in figures.items()]
