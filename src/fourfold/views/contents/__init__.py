"""Chooses what a text report says about a result, and in which order."""

from __future__ import annotations

from fourfold.views.contents.checks import check_sections
from fourfold.views.contents.classes import class_sections
from fourfold.views.contents.comparison import comparison_sections
from fourfold.views.contents.evaluation import confusion_sections, metric_section, opening
from fourfold.views.contents.slices import slice_sections
from fourfold.views.contents.threshold import threshold_sections
from fourfold.views.document import Bullets, Data, Section


def sections_of(result: Data) -> list[Section]:
    if result["kind"] == "threshold":
        return threshold_sections(result)
    if "differences" in result:
        body = comparison_sections(result)
    elif "per_class" in result:
        body = [metric_section(result), *class_sections(result)]
    else:
        body = [*confusion_sections(result), metric_section(result)]
    notes = [Section("Notes", [Bullets(result["notes"])])] if result["notes"] else []
    return [
        opening(result),
        *body,
        *slice_sections(result),
        *notes,
        *check_sections(result.get("checks", [])),
    ]
