"""Results as JSON, schema 1. Programs rely on every key here."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fourfold.analysis.details import BinaryDetails, Cells, Details, QueryDetails
from fourfold.analysis.entities import EntityDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import GroupReport, Report, baseline, challengers, worse_on
from fourfold.analysis.trainings import ErrorParts, TrainingReport
from fourfold.reading.inputs import Provenance
from fourfold.version import __version__
from fourfold.views.tidy import as_rows, rank_columns, size_counts
from fourfold.wording.labels import condition, range_end

if TYPE_CHECKING:
    from fourfold.analysis.gains import Gains
    from fourfold.analysis.gates import Check
    from fourfold.analysis.planning import Sizing
    from fourfold.analysis.standings import Standings
    from fourfold.analysis.weak_slices import SearchReport, WeakSlice
    from fourfold.thresholds.choice import Choice

SCHEMA = 1
Json: TypeAlias = dict[str, object]


def strict(value: object) -> Any:
    """Plain JSON: a number that is not finite becomes null, and a label of another type becomes text."""
    if isinstance(value, dict):
        return {str(key): strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    return str(value)


def to_json(data: Json) -> str:
    text = json.dumps(strict(data), indent=2, ensure_ascii=False, allow_nan=False)
    # JSON lets these control codes through, and a terminal would act on them.
    return re.sub("[\x7f-\x9f\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def report_json(report: Report, checks: Sequence[Check] = ()) -> Json:
    data: Json = {
        "schema": SCHEMA,
        "kind": report.kind,
        "level": report.level,
        **_group(report, report.whole),
    }
    if report.by:
        data["slices"] = [{"slice": report.where(part), **_group(report, part)} for part in report.slices]
    if report.by_cluster:
        ranges = {name: each[~np.isnan(each)] for name, each in report.by_cluster.items()}
        data["cluster_ranges"] = {
            name: [float(each.min()), float(each.max())] for name, each in ranges.items() if len(each)
        }
    if report.judgings:
        data["judges"] = [{"model": name, **each._asdict()} for name, each in report.judgings.items()]
    if report.gaps:
        data["gaps"] = _gaps(report)
    if report.changes is not None:
        data["changes"] = [each._asdict() | {"difference": vars(each.difference)} for each in report.changes]
    data["main_metrics"] = report.main
    # One slice, or one model of a comparison, has no settings of its own.
    if report.settings:
        data |= {"input": given(report.provenance), "options": dict(report.settings)}
    data["version"] = __version__
    if checks:
        data |= {"passed": all(check.passed for check in checks), "checks": list(map(_check, checks))}
    return data


def _framed(kind: str, of: Report | Standings, body: Json) -> Json:
    """Between what was asked, and what it takes to ask again."""
    opening = {"schema": SCHEMA, "kind": kind, "problem": of.kind, "level": of.level}
    closing = {"input": given(of.provenance), "options": dict(of.settings), "version": __version__}
    return {**opening, **body, **closing}


def gaps_json(report: Report) -> Json:
    body = {"rows": report.whole.rows, "metric": report.gaps[0].metric, "gaps": _gaps(report)}
    return _framed("gaps", report, body)


def _gaps(report: Report) -> list[Json]:
    return [
        {
            "metric": table.metric,
            "slice": report.where(report.slices[gap.slice]),
            "reference": report.where(report.slices[gap.reference]),
            **vars(gap.difference),
        }
        for table in report.gaps
        for gap in table.gaps
    ]


def given(provenance: Provenance) -> Json:
    return {role: names for role, names in provenance._asdict().items() if names is not None}


def trainings_json(found: TrainingReport) -> Json:
    def by_model(entries: Mapping[str, Json]) -> Json:
        return {"metrics": entries[""]} if "" in entries else {"models": dict(entries)}

    def errors(error_parts: Mapping[str, Mapping[str, ErrorParts]]) -> dict[str, Json]:
        return {
            model: {name: each._asdict() for name, each in own.items()} for model, own in error_parts.items()
        }

    each = [
        training._asdict()
        | by_model({model: {name: own[name][n] for name in own} for model, own in found.values.items()})
        for n, training in enumerate(found.trainings)
    ]
    data: Json = {"trainings": each} | ({"folds_pooled": not found.is_averaged} if found.has_folds else {})
    if found.runs > 1:
        differences = (
            {"differences": errors(found.difference_error_parts)} if found.difference_error_parts else {}
        )
        data["standard_errors"] = by_model(errors(found.error_parts)) | differences
    return data


def _group(report: Report, group: GroupReport) -> Json:
    trainings = trainings_json(group.trainings) if group.trainings else {}
    if not challengers(report):
        flags = {} if group.worse is None else {"worse": worse_on(group, "")}
        return {**_model(report, group.models[""]), "notes": group.notes, **flags, **trainings}
    return {
        "rows": group.rows,
        "baseline": baseline(report),
        "models": {
            name: _model(report, model) | {"notes": model.notes} for name, model in group.models.items()
        },
        "differences": {name: _figures(found) for name, found in group.differences.items()},
        "verdicts": dict(group.verdicts),
        "notes": group.notes,
        **({} if group.worse is None else {"worse": dict(group.worse)}),
    } | trainings


def _model(report: Report, model: ModelReport) -> Json:
    return {
        "rows": model.rows,
        **_details(report, model.details),
        "metrics": _figures(model.estimates),
        "undefined": dict(model.undefined),
    }


def _figures(found: Mapping[str, Estimate | Difference]) -> Json:
    return {name: vars(each) for name, each in found.items()}


def _cells(cells: Cells | None) -> Json | None:
    return None if cells is None else cells._asdict()


def _details(report: Report, details: Details) -> Json:
    if isinstance(details, BinaryDetails):
        found = details._asdict() | {"confusion": _cells(details.confusion)}
        # Files give the type among the options, and only if it was stated.
        return {name: value for name, value in found.items() if name != "score_type"}
    if isinstance(details, QueryDetails):
        return {"queries": details.queries, "skipped_queries": details.skipped, "k": details.k}
    data: Json = {
        "average": details.average,
        "classes": [row.label for row in details.per_class],
        "per_class": [
            {
                "class": row.label,
                "support": row.support,
                "confusion": _cells(row.confusion),
                "metrics": _figures(row.estimates),
                **({} if row.threshold is None else {"threshold": row.threshold}),
            }
            for row in details.per_class
        ],
        "averages": {average: _figures(found) for average, found in details.averages.items()},
        "invalid": [{"answer": answer, "count": count} for answer, count in details.invalid.items()],
    }
    if isinstance(details, EntityDetails):
        return data | {"sentences": details.sentences, "mistakes": details.mistakes}
    if report.kind == "multilabel":
        return data | {"threshold": details.threshold}
    return data | {
        "confusion": None if details.confusion is None else details.confusion._asdict(),
        "most_confused": [
            {"true": pair.true, "predicted": pair.predicted, "count": pair.mass}
            for pair in details.most_confused
        ],
    }


def _check(check: Check) -> Json:
    return {
        "condition": str(check.condition),
        "passed": check.passed,
        "metric": check.condition.metric,
        "field": check.condition.field,
        "model": check.challenger,
        "versus": check.baseline,
        "class": check.label,
        "slice": check.where or None,
        "value": check.value,
        "limit": check.condition.limit,
        "margin": check.margin,
        "reason": check.reason,
    }


def choice_json(choice: Choice, provenance: Provenance | None) -> Json:
    data: Json = {
        "schema": SCHEMA,
        "kind": "threshold",
        "rows": choice.table.rows,
        "goal": {"description": choice.goal, "objective": choice.objective, **choice.options},
        "met": choice.met,
        "threshold": choice.closest if choice.met else None,
        "closest_threshold": choice.closest,
        "printed_threshold": choice.printed,
        "confusion": _cells(Cells(*choice.table.cells.tolist())),
        "metrics": {name: {"value": value} for name, value in choice.values.items()},
        "optimistic": True,
        "notes": choice.notes,
    }
    if provenance is not None:
        positive, negative = choice.table.labels
        data |= {"positive": positive, "negative": negative, "input": given(provenance)}
    return data


def leaderboard_json(board: Standings) -> Json:
    body = {
        "joint_level": board.joint_level,
        "rows": board.rows,
        "metric": board.metric,
        "best": board.best,
        "contenders": board.contenders,
        "models": {
            name: {
                "rank": model.rank,
                "behind": model.behind,
                "contender": model.is_contender,
                "metrics": _figures(model.estimates),
            }
            for name, model in board.models.items()
        },
        **(trainings_json(board.trainings) if board.trainings else {}),
        "notes": board.notes,
    }
    return _framed("leaderboard", board, body)


def search_json(report: SearchReport) -> Json:
    whole = report.whole
    models = {"baseline": baseline(whole), "challenger": challengers(whole)[0]} if challengers(whole) else {}
    body = {
        "rows": whole.whole.rows,
        **models,
        "metric": report.metric.name,
        "features": report.features,
        "skipped": dict(report.skipped),
        "tested": report.tested,
        "slices": [*map(_slice_json, report.slices)],
        "detectable": [{"share": each.share, "difference": each.gap} for each in report.detectable],
        "notes": report.notes,
    }
    return _framed("found_slices", whole, body)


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
        "defect": found.defect,
        "rest": rest.get("", rest),
        "rest_at_class_mix": found.at_own_mix,
        "evaluation": report_json(found.report),
    }


def plan_json(plan: Sizing) -> Json:
    aim = plan.aim
    return {
        "schema": SCHEMA,
        "kind": "plan",
        "metric": plan.metric,
        "level": aim.level,
        "aim": {aim.measure: aim.target, "difference": aim.difference, "against": aim.against},
        **size_counts(plan, plan.needed),
        aim.measure: plan.needed.reached,
        "per_class": [{"class": name, "rows": rows} for name, rows in plan.needed.classes.items()],
        "notes": plan.notes,
        "version": __version__,
    }


def rank_json(found: Gains) -> Json:
    return {
        "schema": SCHEMA,
        "kind": "rank_table",
        "rows": found.rows,
        "level": found.level,
        "bins" if found.bins else "thresholds": as_rows(rank_columns(found)),
        "version": __version__,
    }
