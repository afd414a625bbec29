"""Reads what a threshold is chosen for, finds the one that serves it best, and says what there is to say about it."""

import math
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, UnmetGoalWarning, joined, one_of, option, shown, warn
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import check_number
from fourfold.metrics import counts
from fourfold.metrics.counts import CALLED, CLEARED, COUNT_METRICS, MARGINS
from fourfold.metrics.metric import HIGHER, LOWER
from fourfold.metrics.own import OwnFormula
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.sketch import shortened
from fourfold.thresholds.cuts import ROUNDING, Cuts, CutSpan, Formula, evidence_at, grid
from fourfold.uncertainty.guarantees import certify_monotone, certify_precision
from fourfold.wording.notes import TUNED_HERE

T = TypeVar("T")

# The goals to fall back on, rising: two significant digits of a share, or of its distance from 1
_SMALL = [digits / 10**places for places in range(7, 2, -1) for digits in range(10, 100)]
_FALLBACKS = [*_SMALL, *(n / 100 for n in range(10, 91)), *(round(1 - x, 7) for x in reversed(_SMALL))]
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
    """One thing to make best, and constraints to keep."""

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
    own = getattr(name, "definition", None)
    if isinstance(own, OwnFormula) and own.better and "beta" not in given:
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


class Choice(NamedTuple):
    goal: str  # in words
    objective: str  # a metric's name, or "cost"
    options: dict[str, float | str]  # those that set the goal
    met: bool
    closest: float  # the threshold if the goal was met, and otherwise the one that comes closest
    printed: str  # the same, in the fewest digits that give this table
    table: Tally
    values: dict[str, float]  # of some metrics of the table
    notes: list[str]
    score_type: ScoreType = ScoreType.UNSTATED


def choose(cuts: Cuts, options: dict[str, Any]) -> Choice:
    positives, negatives = cuts.by_span.masses.sum(axis=1).tolist()
    goal = goal_of(options, positives + negatives)
    if not (positives and negatives):
        raise InputError(
            f"These rows have no {'negatives' if positives else 'positives'}, and a threshold is chosen to "
            f"separate two classes. Add rows of the other class, or check {option('positive')}."
        )
    cut, missed, best = Search(cuts, goal).run()
    # The next score down decides how short the threshold can be printed. Its whole part stays.
    table, (above, _) = cuts.coarse(np.array([cut, min(cut + 1, cuts.blocks)]))
    score, lower = [math.inf, *table.scores.tolist(), -math.inf][above : above + 2]
    whole_digits = len(str(int(abs(score)))) if abs(score) < 1e16 else 1
    short = table.score_type.turned(shortened(score, lower, table.scores.dtype, whole_digits))
    text, tally = repr(short + 0).removesuffix(".0"), cuts.tally(cut)
    notes = [_unmet(goal, missed, best, text)] if missed else []
    if missed:
        warn(notes[0], UnmetGoalWarning)
    shown = (counts.precision, counts.recall, counts.specificity, counts.alert_rate)
    formulas = {metric.name: metric.formula for metric in shown} | {goal.objective: goal.formula}
    with np.errstate(all="ignore"):
        figures = {name: float(formula(*counts.rescaled(tally.cells))) for name, formula in formulas.items()}
    return Choice(
        goal=goal.words(),
        objective=goal.objective,
        options=goal.given,
        met=missed is None,
        closest=table.score_type.turned(score),
        printed=text,
        table=tally,
        values=figures,
        notes=[*notes, *_cautions(goal, tally, missed is None), TUNED_HERE],
        score_type=table.score_type,
    )


def _unmet(goal: Goal, missed: Constraint, best: float, text: str) -> str:
    kept = [each.words() for each in goal.constraints[: goal.constraints.index(missed)]]
    wanted = missed.words() + (f" together with {joined(kept)}" if kept else "")
    some = "" if missed.measure in ("precision", "recall") else " that calls any row positive"
    if goal.confidence is None:
        # Enough digits that a near miss does not read as the goal itself
        near = next((d for d in range(4, 17) if float(f"{best:.{d}g}") != missed.limit), 17)
        figure = f"{float(f'{best:.{near}g}') if missed.per == 1 else best:,.15g}"
        return f"No threshold{some} gives {wanted}. The closest is {text}, with {missed.measure} {figure}."
    said = f"No threshold{some} can be shown to give {wanted} with {goal.confidence * 100:.10g}% confidence."
    if math.isnan(best):
        return f"{said} These rows are too few to promise any {missed.measure}; the closest is {text}."
    instead = missed._replace(limit=float(f"{best:.7g}")).words()
    return f"{said} The most that these rows support is {instead}, at {text}."


def _cautions(goal: Goal, tally: Tally, met: bool) -> list[str]:
    tp, fp, fn, tn = tally.cells.tolist()
    notes = []
    if not tp:
        notes.append(f"At this threshold no {'positive is found' if fp else 'row is called positive'}.")
    elif not fn and not tn:
        notes.append("At this threshold every row is called positive.")
    if met and goal.constraints and goal.confidence is None:
        notes.append(
            "The goal is met on these rows only, and new rows may well miss it. "
            f"Give {option('confidence', 0.95)} to allow for that."
        )
    if "max_alerts" in goal.given and tally.cells.dtype.kind == "f":
        notes.append(
            "Alerts are counted by weight, so a row's weight must be the number of cases it stands for."
        )
    if "max_alerts" in goal.given and goal.confidence is not None:
        notes.append(
            f"The budget holds for the mean number of alerts in {tp + fp + fn + tn:,.10g} new cases. "
            "A single batch may exceed it."
        )
    return notes


class Search:
    """Narrows the allowed cuts by each constraint, and then by the objective. It holds no array of all cuts."""

    def __init__(self, cuts: Cuts, goal: Goal) -> None:
        self._cuts, self._goal = cuts, goal
        # Calling nothing positive can be cheapest, but is no way to meet another goal.
        # No threshold lies above a score of infinity.
        is_cost = goal.better == LOWER or goal.objective not in MAXIMIZABLE
        may_call_none = is_cost and cuts.highest_score != math.inf
        # A cut is allowed if it is in the range, passes each test, and lies in one of the spans.
        self._range = range(0 if may_call_none else 1, cuts.blocks + 1)
        self._tests: list[Callable[[CutSpan], Array]] = []
        self._spans = list(range(len(cuts.starts) - 1))

    def run(self) -> tuple[int, Constraint | None, float]:
        """The best cut. If a constraint cannot be kept: the cut that comes closest, that one, and what could be."""
        keep = self._keep_on_rows if self._goal.confidence is None else self._keep_in_population
        for constraint in self._goal.constraints:
            if (best := keep(constraint)) is not None:
                return self._best(), constraint, best * constraint.per
        return self._best(), None, math.nan

    def _best(self) -> int:
        objective, is_cost = self._goal.objective, self._goal.better == LOWER
        formula = _negated(self._goal.formula) if is_cost else self._goal.formula
        # A metric's rounding is relative to the terms that it subtracts, which are near 1.
        self._keep_highest(formula, self._peaks(formula), 0 if is_cost else 1)
        # For these two, a tie is more positives found for nothing.
        end = -1 if objective in ("precision", "specificity") else 0
        return self._map(lambda span, allowed: int(span.cuts[allowed][end]), [self._spans[end]])[0]

    def _map(self, read: Callable[[CutSpan, Array], T], spans: list[int]) -> list[T]:
        """What is read from each span, given which of its cuts are allowed."""
        within, tests = self._range, tuple(self._tests)

        def read_span(span: CutSpan) -> T:
            allowed = np.zeros(span.cells.shape[1], bool)
            allowed[max(within.start - span.first, 0) : within.stop - span.first] = True
            for test in tests:
                allowed &= test(span)
            return read(span, allowed)

        return self._cuts.map(read_span, spans)

    def _peaks(self, formula: Formula) -> list[float]:
        """The highest value at an allowed cut, in each span that has such cuts."""
        return self._map(
            lambda span, allowed: np.fmax.reduce(span.values(formula), where=allowed, initial=-math.inf),
            self._spans,
        )

    def _keep_from(self, formula: Formula, peaks: list[float], least: float) -> bool:
        """Allows only the cuts with at least this value, if there are any."""
        if found := max(peaks) >= least > -math.inf:
            self._spans = [number for number, peak in zip(self._spans, peaks, strict=True) if peak >= least]
            self._tests.append(lambda span: span.values(formula) >= least)
        return found

    def _keep_highest(self, formula: Formula, peaks: list[float], size: float) -> None:
        """Allows only the cuts that tie for the highest value, if any has a value."""
        self._keep_from(formula, peaks, max(peaks) - ROUNDING * max(abs(max(peaks)), size))

    def _keep_on_rows(self, constraint: Constraint) -> float | None:
        """None if it can be kept, and otherwise the share that is kept in its place."""
        share, own = constraint.share, constraint.formula
        formula, least = (_negated(own), -share) if constraint.is_cap else (own, share)
        # Sums of weights round, and their scale must not decide whether 9 in 10 reaches 0.9.
        slack = ROUNDING * share if self._cuts.by_span.norms is not None and share != 1 else 0
        if self._keep_from(formula, peaks := self._peaks(formula), least - slack):
            return None
        self._keep_highest(formula, peaks, 0)
        return self._map(lambda span, allowed: float(span.values(own)[allowed][0]), self._spans[:1])[0]

    def _keep_in_population(self, constraint: Constraint) -> float | None:
        """Likewise, or NaN if the rows can promise no share."""
        if (floor := 1 - constraint.share if constraint.is_cap else constraint.share) <= 0:
            return None
        certified = self._certifier(constraint)
        if len(passed := certified(floor)):
            self._keep_among(passed)
            return None
        lower = _FALLBACKS[: bisect_left(_FALLBACKS, floor)]
        if not (reached := bisect_left(lower, True, key=lambda goal: not len(certified(goal)))):
            self._keep_on_rows(constraint)
            return math.nan
        self._keep_among(certified(best := lower[reached - 1]))
        return round(1 - best, 7) if constraint.is_cap else best

    def _certifier(self, constraint: Constraint) -> Callable[[float], range | Array]:
        """For a goal, the allowed cuts at which the constraint's proportion is shown to reach it."""
        assert self._goal.confidence is not None
        risk, within = (1 - self._goal.confidence) / len(self._goal.constraints), self._range
        read_at = partial(evidence_at, self._cuts, constraint.good, constraint.bad)
        if constraint.measure == "precision":
            evidence = read_at(cuts := grid(self._cuts))
            allowed = (cuts >= within.start) & (cuts < within.stop)
            return lambda goal: cuts[certify_precision(evidence, goal, risk) & allowed]
        # The others move one way.
        read = cache(lambda cuts: read_at(np.arange(cuts.start, cuts.stop, cuts.step)))
        every, from_top = range(self._cuts.blocks + 1), "fp" in constraint.bad

        def certified(goal: float) -> range:
            passed = certify_monotone(read, every if from_top else every[::-1], goal, risk)
            if from_top:
                # With no alerts there are no false ones, whatever the sample.
                return range(within.start, min(within.stop, max(passed, 1)))
            return range(max(within.start, every.stop - passed, 1), within.stop)

        return certified

    def _keep_among(self, cuts: range | Array) -> None:
        if isinstance(cuts, range):
            ends = self._cuts.spans_with(np.array([cuts[0], cuts[-1]]))
            self._range, self._spans = cuts, list(range(ends[0], ends[-1] + 1))
        else:
            self._spans = self._cuts.spans_with(cuts)
            self._tests.append(lambda span: np.isin(span.cuts, cuts, kind="table"))


def _negated(formula: Formula) -> Formula:
    return lambda tp, fp, fn, tn: -formula(tp, fp, fn, tn)
