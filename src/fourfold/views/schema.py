"""Results as JSON, schema 1. Programs rely on every key here."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fourfold.analysis.changes import LastingChange
from fourfold.analysis.details import BinaryDetails, Cells, ConfusionMatrix, Details, QueryDetails
from fourfold.analysis.entities import EntityDetails
from fourfold.analysis.estimates import Difference, Estimate
from fourfold.analysis.gates import Check
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import GroupReport, Report
from fourfold.analysis.trainings import ErrorParts, error_parts
from fourfold.measure.record import TrainingStatistics
from fourfold.reading.inputs import Provenance
from fourfold.version import __version__

if TYPE_CHECKING:
    from fourfold.analysis.standings import Standings

SCHEMA = 1
Json: TypeAlias = dict[str, object]


def strict(value: Any) -> Any:
    """Plain JSON. Records become objects, a number that is not finite null, and a label of another type text."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Estimate | Difference | Cells | ConfusionMatrix | ErrorParts | LastingChange):
        value = value._asdict() if isinstance(value, tuple) else vars(value)
    if isinstance(value, dict):
        return {str(key): strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else strict(float(value))
    return str(value)


def to_json(data: Json) -> str:
    text = json.dumps(strict(data), indent=2, ensure_ascii=False, allow_nan=False)
    # JSON lets these control codes through, and a terminal would act on them.
    return re.sub("[\x7f-\x9f\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def report_json(report: Report, checks: Sequence[Check] = ()) -> Json:
    data = {"level": report.level, **_group(report, report.whole)}
    if report.by:
        data["slices"] = [{"slice": report.where(part), **_group(report, part)} for part in report.slices]
    if report.by_cluster:
        data["cluster_ranges"] = cluster_ranges(report)
    if report.judgings:
        data["judges"] = [{"model": name, **each._asdict()} for name, each in report.judgings.items()]
    if report.gaps:
        data["gaps"] = gaps_json(report)
    if report.changes is not None:
        data["changes"] = report.changes
    data["main_metrics"] = report.main
    # One slice, or one model of a comparison, has no settings of its own.
    if report.settings:
        data |= {"input": given(report.provenance), "options": dict(report.settings)}
    data = stamped(report.kind, data)
    if checks:
        data |= {"passed": all(check.passed for check in checks), "checks": list(map(_check, checks))}
    return data


def cluster_ranges(report: Report) -> dict[str, list[float]]:
    """The lowest and the highest of the clusters' own values."""
    known = {name: each[~np.isnan(each)] for name, each in (report.by_cluster or {}).items()}
    return {name: [float(each.min()), float(each.max())] for name, each in known.items() if len(each)}


def fields(of: object, *names: str) -> Json:
    return {name: getattr(of, name) for name in names}


def stamped(kind: str, body: Json) -> Json:
    return {"schema": SCHEMA, "kind": kind, **body, "version": __version__}


def framed(kind: str, of: Report | Standings, body: Json) -> Json:
    """Between what was asked, and what it takes to ask again."""
    closing = {"input": given(of.provenance), "options": dict(of.settings)}
    return stamped(kind, {"problem": of.kind, "level": of.level, **body, **closing})


def gaps_json(report: Report) -> list[Json]:
    return [
        {"metric": name, "slice": report.where(part), "reference": report.where(reference), **vars(found)}
        for name, gaps in report.gaps.items()
        for part, reference, found in gaps
    ]


def given(provenance: Provenance) -> Json:
    return {role: names for role, names in provenance._asdict().items() if names is not None}


def trainings_json(found: TrainingStatistics | None) -> Json:
    def by_model(entries: Mapping[str, object]) -> Json:
        return {"metrics": entries[""]} if "" in entries else {"models": entries}

    if found is None:
        return {}
    each = [
        training._asdict()
        | by_model({model: {m: own[m].by_training[n] for m in own} for model, own in found.models.items()})
        for n, training in enumerate(found.trainings)
    ]
    data: Json = {"trainings": each} | ({"folds_pooled": not found.is_averaged} if found.has_folds else {})
    if found.runs > 1:
        own, paired = ({m: error_parts(each[m]) for m in each} for each in (found.models, found.paired))
        data["standard_errors"] = by_model(own) | ({"differences": paired} if paired else {})
    return data


def _group(report: Report, group: GroupReport) -> Json:
    models = {name: _model(report, model) for name, model in group.models.items()}
    if report.challengers:
        data: Json = {"rows": group.rows, "baseline": report.baseline, "models": models}
        data |= {"differences": group.differences, "verdicts": group.verdicts}
    else:
        data = models[""]
    flags = {} if group.worse is None else {"worse": group.worse if group.differences else group.worse[""]}
    return {**data, "notes": group.notes, **flags, **trainings_json(group.trainings)}


def _model(report: Report, model: ModelReport) -> Json:
    found = {"metrics": model.estimates, "undefined": model.undefined, "notes": model.notes}
    return {"rows": model.rows, **_details(report, model.details), **found}


def _details(report: Report, details: Details) -> Json:
    if isinstance(details, BinaryDetails):
        # Files give the type among the options, and only if it was stated.
        return {name: value for name, value in details._asdict().items() if name != "score_type"}
    if isinstance(details, QueryDetails):
        return {"queries": details.queries, "skipped_queries": details.skipped, "k": details.k}
    data: Json = {
        "average": details.average,
        "classes": [row.label for row in details.per_class],
        "per_class": [
            {"class": row.label, "support": row.support, "confusion": row.confusion, "metrics": row.estimates}
            | ({} if row.threshold is None else {"threshold": row.threshold})
            for row in details.per_class
        ],
        "averages": details.averages,
        "invalid": [{"answer": answer, "count": count} for answer, count in details.invalid.items()],
    }
    if isinstance(details, EntityDetails):
        return data | {"sentences": details.sentences, "mistakes": details.mistakes}
    if report.kind == "multilabel":
        return data | {"threshold": details.threshold}
    pairs = [dict(zip(("true", "predicted", "count"), each, strict=True)) for each in details.most_confused]
    return data | {"confusion": details.confusion, "most_confused": pairs}


def _check(check: Check) -> Json:
    rule = check.condition
    data = {"condition": str(rule), "passed": check.passed, **fields(rule, "metric", "field")}
    data |= {"model": check.challenger, "versus": check.baseline, "class": check.label}
    data |= {"slice": check.where or None, "value": check.value, "limit": rule.limit}
    return data | fields(check, "margin", "reason")
