"""What a threshold is chosen for: one thing to make best, and constraints to keep."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from fourfold.errors import InputError, joined, one_of, option, shown
from fourfold.inputs.numbers import check_number
from fourfold.metrics import counts
from fourfold.metrics.counts import CALLED, CLEARED, COUNT_METRICS, MARGINS
from fourfold.metrics.metric import HIGHER, LOWER
from fourfold.metrics.own import OwnFormula
from fourfold.thresholds.cuts import Formula

MAXIMIZABLE = [
    name
    for name, metric in COUNT_METRICS.items()
    if metric.better == HIGHER and metric.bounds[1] == 1 and metric.parameter in (None, counts.BETA)
]


class Constraint(NamedTuple):
    """A floor under the proportion good / (good + bad), or a cap on its complement."""

    measure: str
    formula: Formula
    good: str
    bad: str
    is_cap: bool = False
    limit: float = math.nan
    per: float = 1  # what the limit is out of: the whole mass, for a count

    @property
    def share(self) -> float:
        return self.limit / self.per

    def words(self) -> str:
        return f"{self.measure} {'<=' if self.is_cap else '>='} {self.limit:,.15g}"


_BUDGET = Constraint("alert_rate", counts.alert_rate.formula, MARGINS[CLEARED], MARGINS[CALLED], is_cap=True)
# Where they conflict, the earlier are kept and a later one gives way.
_CONSTRAINTS = {
    "max_alerts": _BUDGET._replace(measure="alerts"),
    "max_alert_rate": _BUDGET,
    "min_specificity": Constraint("specificity", counts.specificity.formula, "tn", "fp"),
    "min_recall": Constraint("recall", counts.recall.formula, "tp", "fn"),
    "min_precision": Constraint("precision", counts.precision.formula, "tp", "fp"),
}


class Goal(NamedTuple):
    objective: str  # a metric's name, or "cost"
    formula: Formula  # of the objective
    better: int
    constraints: list[Constraint]
    confidence: float | None
    given: dict[str, Any]  # the options that were set

    def words(self) -> str:
        aim = f"{'highest' if self.better == HIGHER else 'lowest'} {self.objective}"
        if "fp_cost" in self.given:
            aim = "least cost, at {fp_cost:g} a false positive and {fn_cost:g} a false negative"
        elif "beta" in self.given:
            aim += " (beta {beta:g})"
        kept = f" with {joined([each.words() for each in self.constraints])}" if self.constraints else ""
        sure = "" if self.confidence is None else f", at {self.confidence * 100:.10g}% confidence"
        return aim.format(**self.given) + kept + sure


def goal_of(options: dict[str, Any], whole: float) -> Goal:
    """Check the options of `choose_threshold`, for rows of this total mass."""
    given = {name: value for name, value in options.items() if value is not None}
    if "max_alerts" in given and "max_alert_rate" in given:
        raise InputError(f"{option('max_alerts')} and {option('max_alert_rate')} set one budget. Omit one.")
    constraints = []
    for name, constraint in _CONSTRAINTS.items():
        if name in given:
            high, ends, per = (math.inf, "()", whole) if name == "max_alerts" else (1, "(]", 1)
            given[name] = check_number(name, given[name], 0, high, ends=ends)
            constraints.append(constraint._replace(limit=given[name], per=per))
    if "confidence" in given:
        given["confidence"] = check_number("confidence", given["confidence"], 0.5, 1, ends="[)")
        if not constraints:
            raise InputError(
                f"{option('confidence')} is the chance that a constraint holds, but there is none. "
                f"Add one, such as {option('min_precision', 0.9)}, or leave it out."
            )
    objective = _cost(given) if given.keys() & {"fp_cost", "fn_cost"} else _metric(given, constraints)
    return Goal(*objective, constraints, given.get("confidence"), given)


def _cost(given: dict[str, Any]) -> tuple[str, Formula, int]:
    for name in ("maximize", "beta"):
        if name in given:
            raise InputError(f"{option(name)} and the costs each say what is best. Give only one of them.")
    for name in ("fp_cost", "fn_cost"):
        if name not in given:
            raise InputError(f"Least cost needs the cost of both errors. Give {option(name)} too.")
        given[name] = check_number(name, given[name], 0, 1e100, ends="()")
    fp_cost, fn_cost = float(given["fp_cost"]), float(given["fn_cost"])
    return "cost", lambda tp, fp, fn, tn: (fp_cost * fp + fn_cost * fn) / (tp + fp + fn + tn), LOWER


def _metric(given: dict[str, Any], constraints: list[Constraint]) -> tuple[str, Formula, int]:
    if not given:
        raise InputError(
            f"Say what the threshold is for, such as {option('maximize', 'f1')}, {option('min_precision', 0.9)}, "
            f"{option('max_alerts', 100)}, or {option('fp_cost', 1)} with {option('fn_cost', 20)}."
        )
    only_recall = [each.measure for each in constraints] == ["recall"]
    name = given.get("maximize", "fbeta" if "beta" in given else "specificity" if only_recall else "recall")
    if (
        isinstance(own := getattr(name, "definition", None), OwnFormula)
        and own.better
        and "beta" not in given
    ):
        given["maximize"] = own.name
        return own.name, own.ready().formula, own.better
    if not isinstance(name, str) or name not in MAXIMIZABLE:
        raise InputError(
            f"{option('maximize')} must be {one_of(MAXIMIZABLE)}, or your own formula of the counts with a better "
            f"direction, not {shown(name)}."
        )
    if name in ("precision", "recall", "specificity", "npv") and not constraints:
        other = "min_recall" if name in ("precision", "specificity") else "min_specificity"
        raise InputError(
            f"{name} alone is best at an extreme threshold that is of no use. Add a constraint, "
            f"such as {option(other, 0.8)}."
        )
    metric = COUNT_METRICS[name]
    if metric.parameter is None:
        if "beta" in given:
            raise InputError(f"{option('beta')} applies to fbeta, not to {name}. Leave it out.")
        return name, metric.formula, HIGHER
    beta = given["beta"] = metric.given(given.get("beta")).argument
    return name, lambda tp, fp, fn, tn: metric.formula(tp, fp, fn, tn, beta), HIGHER
