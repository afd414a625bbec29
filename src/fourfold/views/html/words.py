"""Says a result's figures in plain words."""

from __future__ import annotations

import math
from typing import Any

from fourfold.errors import counted, joined
from fourfold.metrics.catalog import describe
from fourfold.metrics.metric import LOWER
from fourfold.views.charts.shapes import places_for, printed, short
from fourfold.views.charts.tables import Report, models_of
from fourfold.views.contents.evaluation import sampling_words
from fourfold.views.document import label
from fourfold.wording import numbers

KINDS = {"binary": "Binary", "multiclass": "Multi-class", "multilabel": "Multi-label", "query": "Per-query"}
LONGEST_SENTENCE = 2000
MOST_LISTED = 20


def heading(report: Report) -> str:
    return f"{KINDS[report['kind']]} {'comparison' if 'models' in report else 'evaluation'}"


def title(report: Report) -> str:
    if "models" in report:
        baseline, *challengers = (f"“{short(name, 40)}”" for name in report["models"])
        return f"{joined(challengers) if len(challengers) < 4 else f'{len(challengers)} models'} against {baseline}"
    given = report.get("input", {})
    answers, truth = given.get("y_score", given.get("y_pred")), given.get("y_true")
    if isinstance(answers, str) and isinstance(truth, str):
        return f"How well “{short(answers, 40)}” predicts “{short(truth, 40)}”"
    return "How good is this model?"


def facts(report: Report) -> list[str]:
    model = next(iter(models_of(report).values()))
    found = [counted(report["rows"], "row")]
    if report["kind"] == "binary":
        weighted = "" if isinstance(model["positives"], int) else " by weight"
        named = "" if model["positive"] is None else f" (label {short(model['positive'], 40)})"
        found.append(f"{numbers.count(model['positives'])} positive{weighted}{named}")
    elif report["kind"] == "query":
        found += [
            counted(model["queries"], "query", "queries"),
            *([f"k = {model['k']}"] if model["k"] else []),
        ]
    else:
        nouns = ("class", "classes") if report["kind"] == "multiclass" else ("label", "labels")
        found += [counted(len(model["classes"]), *nouns), f"{model['average']} average"]
    if report.get("threshold") is not None:
        found.append(f"threshold {numbers.exact(report['threshold'])}")
    return found + [short(words) for words in sampling_words(report.get("input", {}))]


def findings(report: Report) -> list[str]:
    if "verdicts" in report:
        return list(report["verdicts"].values())
    said = [
        sentence
        for say in (_ranks, _finds, _is_right, _misses, _confuses, _tops)
        if (sentence := say(report))
    ]
    return said or [_stands(report, name) for name in report["main_metrics"][:2]]


def _known(report: Report, name: str) -> dict[str, Any] | None:
    estimate = report["metrics"].get(name)
    return None if estimate is None or numbers.is_undefined(estimate["value"]) else estimate


def _percent(estimate: dict[str, Any], key: str) -> str:
    """To the interval's digits, or closer where that would read as none or all."""
    share = estimate[key]
    gap, places = min(share, 1 - share), places_for(estimate["low"], estimate["high"]) - 2
    places = max(places, -1 - math.floor(math.log10(gap))) if gap > 0 else 0
    return f"{share:.{min(places, 14)}%}"


def _share(estimate: dict[str, Any], of: str) -> str:
    said = f"{_percent(estimate, 'value')} of {of}"
    if numbers.is_undefined(estimate["low"]):
        return said
    return f"{said} (plausibly {_percent(estimate, 'low')} to {_percent(estimate, 'high')})"


def _ranks(report: Report) -> str | None:
    if report["kind"] == "binary" and (auc := _known(report, "roc_auc")):
        return f"A positive outscores a negative in {_share(auc, 'pairs')}. Guessing would manage 50%."
    if auc := _known(report, "grouped_auc"):
        return f"Within a query, a relevant row outscores an irrelevant one in {_share(auc, 'pairs')}."
    return None


def _finds(report: Report) -> str | None:
    if report["kind"] != "binary" or not report["confusion"]:
        return None
    tp, fp = (numbers.count(report["confusion"][cell]) for cell in ("tp", "fp"))
    positives, negatives = numbers.count(report["positives"]), numbers.count(report["negatives"])
    threshold = report["threshold"]
    opening = "The model" if threshold is None else f"At the threshold {numbers.exact(threshold)}, the model"
    weighted = "" if isinstance(report["positives"], int) else ", by weight"
    return f"{opening} finds {tp} of {positives} positives, and wrongly flags {fp} of {negatives} negatives{weighted}."


def _is_right(report: Report) -> str | None:
    if not (accuracy := _known(report, "accuracy")):
        return None
    how = "gets every label right" if report["kind"] == "multilabel" else "is right"
    sentence = f"{'It' if report['kind'] == 'binary' else 'The model'} {how} on {_share(accuracy, 'rows')}."
    if report["kind"] == "multilabel" or numbers.is_undefined(accuracy["no_skill"]):
        return sentence
    return f"{sentence} Always answering the commonest class would get {_percent(accuracy, 'no_skill')}."


def _misses(report: Report) -> str | None:
    known = [each for each in report.get("per_class", []) if _known(each, "recall")]
    weakest = min(known, key=lambda each: each["metrics"]["recall"]["value"], default=None)
    if weakest is None or weakest["metrics"]["recall"]["value"] == 1:
        return None
    found = _share(weakest["metrics"]["recall"], "its rows")
    return f"Recall is lowest for “{short(label(weakest['class']))}”: the model finds {found}."


def _tops(report: Report) -> str | None:
    if not (recall := _known(report, "recall_at_k")):
        return None
    return f"On average, a query's top {report['k']} holds {_share(recall, 'its relevant rows')}."


def _confuses(report: Report) -> str | None:
    if not report.get("most_confused"):
        return None
    worst = report["most_confused"][0]
    return (
        f"Its commonest mistake is to answer “{short(label(worst['predicted']))}” when the truth is "
        f"“{short(label(worst['true']))}” (count: {numbers.count(worst['count'])})."
    )


def _stands(report: Report, name: str) -> str:
    estimate = report["metrics"][name]
    figures = " ".join(printed(estimate["value"], estimate["low"], estimate["high"]))
    no_skill = estimate["no_skill"]
    against = (
        "" if numbers.is_undefined(no_skill) else f", against {numbers.number(no_skill, 3)} with no skill"
    )
    return f"The model's {short(name)} is {figures.strip()}{against}."


def meaning(name: str, kind: str) -> str:
    metric = describe(name, kind)
    if metric is None:
        return "A function of your own."
    return metric.meaning + " Lower is better." * (metric.better == LOWER)


def record(report: Report) -> list[tuple[str, str]]:
    """What it takes to make the report again."""
    entries = {"data": "values in memory"} | report.get("input", {})
    entries = entries | {"rows": numbers.count(report["rows"])}
    for key in ("positive", "threshold"):
        by_model = {
            name: model[key] for name, model in models_of(report).items() if model.get(key) is not None
        }
        if by_model:
            entries[key] = by_model if len(set(by_model.values())) > 1 else next(iter(by_model.values()))
    entries |= {} if methods(report) else {"interval": "none"}
    entries |= report.get("options", {}) | {
        "level": report["level"],
        "version": f"fourfold {report['version']}",
    }
    return [(key, _listed(value)) for key, value in entries.items()]


def _listed(value: Any) -> str:
    if isinstance(value, dict):
        value = [name if name == entry else f"{name}: {_listed(entry)}" for name, entry in value.items()]
    if not isinstance(value, list):
        return short(value, 300)
    more = f" and {len(value) - MOST_LISTED:,} more" if len(value) > MOST_LISTED else ""
    return ", ".join(short(entry, 300) for entry in value[:MOST_LISTED]) + more


def methods(report: Report) -> dict[str, list[str]]:
    """The metrics whose intervals each method made."""
    found: dict[str, dict[str, None]] = {}
    groups = [("", model["metrics"]) for model in models_of(report).values()]
    groups += [(" (difference)", each) for each in report.get("differences", {}).values()]
    for suffix, group in groups:
        for name, figures in group.items():
            if figures["method"]:
                found.setdefault(figures["method"] + suffix, {})[short(name)] = None
    return {method: list(names) for method, names in found.items()}
