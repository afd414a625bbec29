"""A search for slices as JSON, schema 1, and as a table with a row for each slice."""

from __future__ import annotations

from dataclasses import asdict

from fourfold.analysis.parts import baseline, challengers
from fourfold.analysis.weak_slices import SearchReport, WeakSlice
from fourfold.version import __version__
from fourfold.views.schema import SCHEMA, Json, given, report_json, strict
from fourfold.views.tidy import Columns
from fourfold.wording.labels import condition, range_end


def search_json(report: SearchReport) -> Json:
    whole = report.whole
    models = {"baseline": baseline(whole), "challenger": challengers(whole)[0]} if challengers(whole) else {}
    return {
        "schema": SCHEMA,
        "kind": "found_slices",
        "problem": whole.kind,
        "level": whole.level,
        "rows": whole.whole.rows,
        **models,
        "metric": report.metric.name,
        "features": report.features,
        "skipped": dict(report.skipped),
        "tested": report.tested,
        "slices": [*map(_slice_json, report.slices)],
        "detectable": [{"share": each.share, "difference": each.gap} for each in report.detectable],
        "notes": report.notes,
        "input": given(whole.provenance),
        "options": dict(whole.settings),
        "version": __version__,
    }


def _slice_json(found: WeakSlice) -> Json:
    rest = {model: dict(values) for model, values in found.rest.items()}
    return {
        "where": {
            column: [*map(range_end, extent)] if isinstance(extent, tuple) else extent
            for column, extent in found.where.items()
        },
        "condition": condition(found.where),
        "rows": found.report.whole.rows,
        "share": found.share,
        "difference": asdict(found.difference),
        "cost": found.cost,
        "reason": found.reason,
        "foreseen": found.foreseen,
        "rest": rest.get("", rest),
        "rest_at_class_mix": found.at_own_mix,
        "evaluation": report_json(found.report),
    }


def search_columns(report: SearchReport) -> Columns:
    name, is_paired = report.metric.name, bool(challengers(report.whole))
    heads = ["slice", "rows", "metric", "value", "baseline" if is_paired else "rest", "difference"]
    heads += ["low", "high", "p_value", "cost", *["reason"] * (not is_paired)]

    def row(found: WeakSlice) -> list[object]:
        *before, own = (model.estimates[name].value for model in found.report.whole.models.values())
        gap, other = found.difference, before[0] if before else found.rest[""][name]
        opening = [condition(found.where), found.report.whole.rows, name]
        return strict(
            [*opening, own, other, gap.value, gap.low, gap.high, gap.p_value, found.cost, found.reason]
        )

    rows = [*map(row, report.slices)]
    return {head: [each[at] for each in rows] for at, head in enumerate(heads)}
