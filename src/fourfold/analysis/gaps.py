"""The difference of a metric between each slice and a reference slice."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fourfold.analysis.estimates import Difference, EstimateTable, clipped
from fourfold.analysis.models import ModelAnalysis
from fourfold.analysis.report import Gap, Report
from fourfold.arrays import Array
from fourfold.errors import InputError, listed, option, shown
from fourfold.metrics.metric import measured_name
from fourfold.uncertainty.differences import Bounded, holm, inverted_p, mover, two_sided_p, welch
from fourfold.uncertainty.limits import Confidence, z_score
from fourfold.wording.labels import label, slice_name

# The normal quantiles at which each slice's interval is worked out, to find a gap's p-value between them
SCORES = np.arange(0.25, 7.1, 0.25)


def gap_report(report: Report, metrics: Sequence[str], reference: object = None) -> Report:
    """The report with the gaps in these metrics."""
    if not report.slices:
        raise InputError(
            f"Gaps lie between slices, and this result has none. Name a column with {option('by')}, "
            "in an evaluation of one model."
        )
    parts, record = report.slices, report.slices[0].analyses[""]
    names = [measured_name(metric, report.first_model.estimates) for metric in metrics]
    references = _references(report, record, reference)
    groups = np.flatnonzero(references != np.arange(len(references))).tolist()
    if not groups:
        raise InputError("Gaps need two or more slices, and every row lies in the same one.")

    def gaps(name: str) -> list[Gap]:
        found = _differences(report, name, record, references)
        adjusted = zip(groups, holm([found[at].raw_p_value for at in groups]), strict=True)
        return [Gap(parts[at], parts[references[at]], replace(found[at], p_value=p)) for at, p in adjusted]

    return replace(report, gaps={name: gaps(name) for name in names})


def _references(report: Report, record: ModelAnalysis, given: object) -> Array:
    """For each slice, the number of its reference: by default the largest slice of its partition."""
    partitions = report.arrangement.partitions([part.key for part in report.slices])
    references = np.empty(len(partitions), np.intp)
    for partition in range(partitions[-1] + 1):
        members = np.flatnonzero(partitions == partition)
        references[members] = members[record.rows[members].argmax()]
    if isinstance(given, Mapping):
        given = list(given.items()) if report.arrangement.each else tuple(map(given.get, report.by))
    entries = given if isinstance(given, list) else [given]
    named = [named_slice(report, each, "reference") for each in entries if each is not None]
    if len(set(partitions[named].tolist())) < len(named):
        raise InputError(
            f"{option('reference')} names several slices of the same rows: {shown(given)}. Name one."
        )
    for number in named:
        references[partitions == partitions[number]] = number
    return references


def named_slice(report: Report, given: object, argument: str) -> int:
    """A slice by its key or, as on the command line, by its printed name."""
    names = [slice_name(report.where(part)) for part in report.slices]
    values = [",".join(map(label, report.where(part).values())) for part in report.slices]
    found = [at for at, part in enumerate(report.slices) if given in (part.key, part.slice_key)]
    if report.arrangement.each or not found:
        typed = (at for at in range(len(names)) if str(given) in (names[at], values[at]))
        found = found or list(typed)
    if len(found) != 1:
        choices = listed(names if report.arrangement.each else values)
        fault = "could be several slices" if found else "is not one of the slices"
        raise InputError(f"{option(argument, given)} {fault}. They are {choices}.")
    return found[0]


def _differences(report: Report, name: str, record: ModelAnalysis, references: Array) -> list[Difference]:
    """Each slice minus its reference, before any correction."""
    metric, confidence = report.metrics[name], record.confidence

    def table(at: Confidence | None) -> EstimateTable:
        return EstimateTable({name: metric}, record.found.metrics, record.found.tables, at)

    def gaps(found: Bounded) -> Bounded:
        return mover(found, Bounded(*(each[references] for each in found)))

    def toward_zero(gap: Bounded) -> Array:
        with np.errstate(invalid="ignore"):
            return np.where(gap.value > 0, gap.value - gap.low, gap.high - gap.value)

    own, is_averaged = table(confidence), report.whole.trainings is not None
    estimates = [
        (part.models[""].estimates if is_averaged else own.of_group(group))[name]
        for group, part in enumerate(report.slices)
    ]
    gap = gaps(Bounded(*np.array([(each.value, each.low, each.high) for each in estimates]).T))
    if confidence is None:
        return [Difference(value) for value in gap.value.tolist()]
    scores, reaches = [z_score(confidence.level)], [toward_zero(gap)]
    # Replicates, folds and runs say little of the far tails, so their intervals are stretched in proportion.
    by_formula = record.found.metrics[name].replicates is None and not is_averaged
    for score in SCORES.tolist() if by_formula else ():
        other = table(confidence._replace(level=1 - two_sided_p(score)))
        scores.append(score)
        reaches.append(toward_zero(gaps(Bounded(other.values[0], other.lows[0], other.highs[0]))))
        if not (reaches[-1] < abs(gap.value)).any():
            break
    order = np.argsort(scores)
    by_slice, rising = np.array(reaches)[order].T, np.array(scores)[order]

    def difference(group: int, reference: int) -> Difference:
        value, low, high = (each.item(group) for each in gap)
        methods = {estimates[group].method, estimates[reference].method}
        if not math.isfinite(value) or None in methods:
            return Difference(value)
        if methods == {"delong"}:
            pair, found = [group, reference], record.found.metrics[name]
            units = found.units if record.clustered else record.rows
            margin, p_value = welch(value, found.variance[pair], units[pair], confidence.level)
            return clipped(metric, value, margin, margin, p_value, "delong-unpaired")
        p_value = inverted_p(abs(value), by_slice[group], rising)
        method = "newcombe" if methods == {"wilson"} else "mover"
        return Difference(value, low, high, p_value, method, p_value)

    return [difference(*pair) for pair in enumerate(references.tolist())]
