"""Makes the report of a record."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from fourfold.analysis.cautions import is_tuned_on
from fourfold.analysis.changes import lasting_changes
from fourfold.analysis.differences import shared_metrics
from fourfold.analysis.flags import FEWEST_TESTED, regressions, untested, worse_than_rest
from fourfold.analysis.models import ModelAnalysis, analyses
from fourfold.analysis.report import GroupReport, Report, RowSource, StudyDesign
from fourfold.errors import InputError, counted, joined, option
from fourfold.measure.record import Record, Slices
from fourfold.measure.slices import UNARRANGED
from fourfold.options import Options
from fourfold.wording import notes


def _miscalibrated(
    slices: Slices, models: dict[str, ModelAnalysis], whole: dict[str, ModelAnalysis]
) -> Iterator[str]:
    """The slices whose probabilities are off in another way than those of all the rows, or clearly further."""
    for name, model in models.items():
        known = {each.way: each.distance for each in whole[name].miscalibrated.get(0, [])}
        found = [
            f"{slices.name(group)} ({joined(ways)})"
            for group, findings in sorted(model.miscalibrated.items())
            if (
                ways := [
                    f"too {each.way}" for each in findings if each.least_distance > known.get(each.way, 0)
                ]
            )
        ]
        if found:
            whose, total = f"For {name}: " * (len(models) > 1), counted(len(slices.keys), "slice")
            yield f"{whose}The probabilities are clearly off in {len(found):,} of {total}: {notes.some(found)}."


def _of_slices(
    record: Record, slices: Slices, options: Options, whole: dict[str, ModelAnalysis]
) -> tuple[list[GroupReport], list[str], bool]:
    """Each slice's report, the notes on those that stand out, and whether some were too small to test."""
    models = analyses(record, slices.statistics, options)
    first, *others = models
    if others:
        flags = dict(zip(others, regressions(*models.values()), strict=True))
    else:
        flags = {
            first: worse_than_rest(models[first], whole[first], slices.arrangement.partitions(slices.keys))
        }
    found, total = [], len(slices.keys)
    for name, own in flags.items():
        worse = [f"{slices.name(group)} ({joined(own[group])})" for group in sorted(own)]
        opening = (
            f"{name} is clearly worse than {first} in some" if others else "Clearly worse than the other"
        )
        more = len(worse) - notes.MOST_NAMED
        named = "; ".join(worse[: notes.MOST_NAMED]) + f"; and {more:,} more" * (more > 0)
        found += [f"{opening} slices, allowing for the number of slices ({total:,}): {named}."] * bool(own)
    found += _miscalibrated(slices, models, whole)
    if small := untested(models[first]):
        some = "; ".join(
            f"{n:,} of {total:,} on {joined(names)}" for n, names in notes.by_value(small).items()
        )
        found.append(
            f"Some slices were not tested, having fewer than {FEWEST_TESTED} "
            f"{'clusters' if record.clustered else 'cases'} behind a metric: {some}. "
            "They may be worse without being flagged."
        )
    parts = [
        GroupReport(models, group, key, {name: own.get(group, []) for name, own in flags.items()})
        for group, key in enumerate(slices.keys)
    ]
    return parts, found, bool(small)


def opening_notes(record: Record) -> list[str]:
    lone = 0 if record.strata is None else int((record.strata.sizes == 1).sum())
    kind = next(iter(record.plans.values())).kind
    unit = "cluster" if record.clustered else {"query": "query", "outcome": "question"}.get(kind, "row")
    said = (
        f"{counted(lone, 'stratum has', 'strata have')} one {unit}, which shows no variation. It counts by its "
        "distance from the mean of the whole sample, which errs toward a wider interval."
    )
    return [*record.notes, *[said] * (lone > 0)]


def design_of(record: Record, options: Options) -> StudyDesign:
    is_tuned_here = any(
        found.tables is not None and is_tuned_on(plan, record.whole.rows.item(), found.tables.at(0))
        for plan, found in zip(record.plans.values(), record.whole.models, strict=True)
    )
    return StudyDesign(
        record.weighted,
        record.clustered,
        record.strata is not None,
        bool(record.strata and record.strata.labelling),
        record.provenance,
        options.recorded(),
        options.replicates,
        is_tuned_here,
        [*options.threshold] if isinstance(options.threshold, Mapping) else options.threshold is not None,
    )


def report_of(record: Record, options: Options) -> Report:
    (first, baseline), *challengers = record.plans.items()
    compared = set()
    for name, plan in challengers:
        if not (shared := shared_metrics(baseline, plan)):
            raise InputError(
                f"{first} and {name} have no metric in common. Give both as scores or both "
                f"as labels, or give the scores a {option('threshold')}."
            )
        compared |= {metric.name for metric in shared}
    # The least p-value that replicates can give must be clear, after the correction for the challengers.
    needed = math.floor(2 * len(challengers) / (1 - options.level) + 1e-6)
    if baseline.selection.bootstrapped and options.replicates < needed:
        raise InputError(
            f"With {options.replicates:,} replicates no difference could be clear at this level. Give at least "
            f"{option('replicates', needed)}, and ten times that for steady limits."
        )
    models, slices = analyses(record, record.whole, options), record.slices
    parts, closing, has_untested = _of_slices(record, slices, options, models) if slices else ([], [], False)
    whole = GroupReport(models, 0, opening=opening_notes(record), closing=closing)
    # These lazy parts are worked out now. Only those of slices wait until they are read.
    _ = whole.notes, whole.verdicts, [model.details for model in whole.models.values()]
    sliced = parts[0].analyses[first] if parts and not challengers else None
    source = RowSource(record.provenance, [*models], options, whole.rows)
    return Report(
        kind=baseline.kind,
        level=options.level,
        metrics={
            name: metric for plan in record.plans.values() for name, metric in plan.selection.metrics.items()
        },
        main=[name for name in baseline.selection.main if not challengers or name in compared],
        main_of={name: plan.selection.main for name, plan in record.plans.items()},
        whole=whole,
        by=slices.by if slices else [],
        slices=parts,
        provenance=record.provenance,
        settings=options.recorded(),
        design=design_of(record, options),
        arrangement=slices.arrangement if slices else UNARRANGED,
        changes=lasting_changes(slices, sliced, models[first]) if slices and sliced else None,
        judgings=record.judgings,
        wrong=record.wrong,
        source=source if (record.wrong or options.entities) and options.data is not None else None,
        emptied=record.emptied,
        has_untested_slices=has_untested,
        by_cluster=record.by_cluster,
    )
