"""The order of the parts of an evaluation or a comparison."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.analysis.charts import Pictures
from fourfold.analysis.gates import Check
from fourfold.analysis.report import Report, challengers
from fourfold.views.charts.periods import change_chart, period_lines
from fourfold.views.contents.checks import check_sections
from fourfold.views.contents.classes import class_sections, top_label_sections
from fourfold.views.contents.comparison import difference_sections, other_differences
from fourfold.views.contents.confusion import calibration_sections, confusion_sections, curve_sections
from fourfold.views.contents.findings import changes, findings
from fourfold.views.contents.metrics import metric_section, other_metrics
from fourfold.views.contents.opening import opening, operating_point, record_section
from fourfold.views.contents.slices import gap_sections, slice_sections
from fourfold.views.contents.trainings import training_sections
from fourfold.views.document import Bullets, Curves, Medium, Section
from fourfold.wording.labels import label


def report_sections(
    report: Report, pictures: Pictures, medium: Medium, checks: Sequence[Check] = ()
) -> list[Section]:
    """A page is read from its top, so there the gate and the notes come early.

    A terminal leaves its last lines in view."""
    is_comparison, notes = bool(challengers(report)), Bullets(report.whole.notes, "notes")
    metrics = difference_sections(report, medium) if is_comparison else [metric_section(report, medium)]
    confusion = confusion_sections(report, pictures, medium)
    # In text, a comparison keeps to its differences.
    classes = class_sections(report, medium) if medium.is_page or not is_comparison else []
    slices = [*slice_sections(report, medium), *gap_sections(report)]
    trainings = training_sections(report, medium)
    noted = [Section("Notes", [notes])] if notes.items else []
    head, gate = opening(report), check_sections(checks) if checks else []
    if name := ", ".join(map(label, report.whole.key)) or report.settings.get("slice"):
        head = head._replace(title=f"{head.title}, in the slice {name}")
    if not medium.is_page:
        changed = [Section("Changes over time", [Bullets(changes(report))])] if report.changes else []
        return [head, *changed, *confusion, *metrics, *trainings, *classes, *slices, *noted, *gate]
    drawn = report.changes if report.changes and period_lines(report) else ()
    charts = {f"change-{number}": change_chart(report, each) for number, each in enumerate(drawn)}
    return [
        head._replace(blocks=[*head.blocks, *operating_point(report)]),
        *(section._replace(title="Requirements") for section in gate),
        Section("Findings", [Bullets(findings(report), "findings"), *[Curves(charts)] * bool(charts)]),
        *noted,
        *metrics,
        *calibration_sections(report, pictures),
        *trainings,
        *confusion,
        *classes,
        *top_label_sections(report),
        *curve_sections(report, pictures),
        *slices,
        *(other_differences(report, medium) if is_comparison else other_metrics(report)),
        record_section(report),
    ]
