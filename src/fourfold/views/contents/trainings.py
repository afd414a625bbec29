"""The part of a report on folds and runs: each one's values, and how much of the uncertainty is theirs."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from fourfold.analysis.report import Report, baseline, challengers
from fourfold.analysis.trainings import ErrorParts, TrainingReport
from fourfold.errors import counted
from fourfold.metrics.catalog import LEADING, WATCHED
from fourfold.views.contents.metrics import full_listing, metric_heads
from fourfold.views.document import Block, Cell, Medium, Paragraph, Section, TextTable
from fourfold.wording import numbers
from fourfold.wording.labels import label

MOST_COLUMNS = 5


def about_trainings(found: TrainingReport | None) -> list[Paragraph]:
    if found is None:
        return []
    count, runs = len(found.trainings), counted(found.runs, "run")
    if not found.has_folds:
        return [Paragraph(f"Averaged over {runs}")]
    folds = counted(count, "fold") + f" in {runs}" * bool(found.runs)
    return [Paragraph(f"{'Averaged' if found.is_averaged else 'Pooled'} over {folds} of cross-validation")]


def training_sections(report: Report, medium: Medium) -> list[Section]:
    if (found := report.whole.trainings) is None:
        return []
    usual = [name for name in (*LEADING[report.kind], *WATCHED[report.kind]) if name in report.main]
    names = list(dict.fromkeys([*(usual if len(report.main) > MOST_COLUMNS else ()), *report.main]))
    if challengers(report):
        names = [name for name in names if all(name in own for own in found.values.values())]
    shown = names[: 1 if challengers(report) else MOST_COLUMNS]
    return [*_each_training(found, shown, medium), *_error_parts(report, found, names[:MOST_COLUMNS])]


def _each_training(found: TrainingReport, names: Sequence[str], medium: Medium) -> list[Section]:
    columns = [own[name] for own in found.values.values() for name in names]
    if all(math.isnan(value) for column in columns for value in column):
        return []
    keys, is_comparison = ["run"] * bool(found.runs) + ["fold"] * found.has_folds, len(found.values) > 1
    count = len(found.trainings)
    listed = count if count <= medium.slices.whole else medium.slices.chosen
    rows = [
        [
            ", ".join(label(key) for key in (each.run, each.fold) if key is not None),
            numbers.count(each.rows),
            *(numbers.number(column[n], 3) for column in columns),
        ]
        for n, each in enumerate(found.trainings[:listed])
    ]
    heads = [Cell(model) for model in found.values] if is_comparison else metric_heads(names)
    blocks: list[Block] = [TextTable([", ".join(keys), "rows", *heads], rows, "lr" + "r" * len(columns))]
    if listed < count:
        blocks.append(Paragraph(f"The first {listed} of {count:,}. {full_listing()}", "quiet"))
    if not is_comparison or medium.is_page:
        pooled = "Counts, curves and any table of classes are of all the rows together"
        blocks.append(
            Paragraph(pooled + ", and leave out the luck of the runs" * bool(found.runs) + ".", "quiet")
        )
    title = f"{names[0]} in each {keys[-1]}" if is_comparison else f"Each {keys[-1]}"
    return [Section(title, blocks, f"{keys[-1].title()}s")]


def share_of_runs(parts: ErrorParts) -> float:
    """Of the variance."""
    return parts.runs**2 / (parts.rows**2 + parts.runs**2) if parts.rows or parts.runs else math.nan


def _error_parts(report: Report, found: TrainingReport, names: Sequence[str]) -> list[Section]:
    entries: Mapping[str, ErrorParts]
    if challengers(report):
        head, subject = f"minus {baseline(report)}", f" of the difference in {names[0]}" if names else ""
        entries = {
            m: own[n] for m, own in found.difference_error_parts.items() for n in names[:1] if n in own
        }
    else:
        head, subject, own = "metric", "", found.error_parts[""]
        entries = {name: own[name] for name in names if name in own}
    rows = [
        [name, numbers.number(parts.rows), numbers.number(parts.runs), f"{share:.0%}"]
        for name, parts in entries.items()
        if not math.isnan(share := share_of_runs(parts))
    ]
    if not rows:
        return []
    table = TextTable([head, "from the rows", "from the runs", "runs' share"], rows, "lrrr")
    key = "Each is a standard error. More runs shrink only the second; the first needs more cases."
    return [Section(f"Where the uncertainty{subject} comes from", [table, Paragraph(key, "quiet")])]
