"""The section on a model's confidence in its answers among many classes."""

from __future__ import annotations

from fourfold.analysis.charts import top_label_pictures
from fourfold.analysis.report import Report
from fourfold.views.charts.top_label import TOP_LABEL_CHARTS
from fourfold.views.contents.figures import interval_head
from fourfold.views.document import Caption, Curves, Section


def top_label_sections(report: Report) -> list[Section]:
    if not (pictures := top_label_pictures(report)):
        return []
    charts = {kind: chart(pictures) for kind, chart in TOP_LABEL_CHARTS.items()}
    key = "Whether the model knows when it is right."
    if any(line.band for chart in charts.values() for line in chart.lines):
        key += f" Bands and whiskers show {interval_head(report)}s for one point at a time."
    return [Section("Confidence", [Caption(key), Curves(charts)], "Confidence")]
