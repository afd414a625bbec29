"""A chosen threshold, and what there is to say about it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from fourfold.errors import InputError, UnmetGoalWarning, joined, option, warn
from fourfold.inputs.meaning import ScoreType
from fourfold.metrics import counts
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.thresholds.cuts import Cuts
from fourfold.thresholds.goals import Goal, goal_of
from fourfold.thresholds.search import Search, Shortfall
from fourfold.wording.notes import TUNED_HERE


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
    cut, shortfall = Search(cuts, goal).run()
    # The next score down decides how short the threshold can be printed.
    table, (above, _) = cuts.coarse(np.array([cut, min(cut + 1, cuts.blocks)]))
    threshold = table.score_type.turned(table.scores.item(above - 1) if cut else math.inf)
    text, tally = printed(threshold, table), cuts.tally(cut)
    notes = [_unmet(goal, shortfall, text)] if shortfall else []
    if shortfall:
        warn(notes[0], UnmetGoalWarning)
    shown = (counts.precision, counts.recall, counts.specificity, counts.alert_rate)
    formulas = {metric.name: metric.formula for metric in shown} | {goal.objective: goal.formula}
    with np.errstate(all="ignore"):
        figures = {name: float(formula(*counts.rescaled(tally.cells))) for name, formula in formulas.items()}
    return Choice(
        goal=goal.words(),
        objective=goal.objective,
        options=goal.given,
        met=shortfall is None,
        closest=threshold,
        printed=text,
        table=tally,
        values=figures,
        notes=[*notes, *_cautions(goal, tally, shortfall is None), TUNED_HERE],
        score_type=table.score_type,
    )


def printed(threshold: float, table: ScoreTable) -> str:
    """The threshold, cut to the fewest digits that call the same rows positive. Its whole part stays."""
    if isinstance(threshold, int) or math.isinf(threshold):
        return str(threshold)
    from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

    # From the shortest text that gives this float back in its own dtype: float32 0.7, not 0.699999988.
    shortest, cut = Decimal(str(table.scores.dtype.type(threshold))), table.blocks_from(threshold)
    whole_digits = shortest.adjusted() + 1 if 1 <= abs(threshold) < 1e16 else 1
    outward = ROUND_CEILING if table.score_type is ScoreType.LOWER else ROUND_FLOOR
    for digits in range(whole_digits, 18):
        rounded = float(Context(digits, outward).create_decimal(shortest))
        if math.isfinite(rounded) and table.blocks_from(rounded) == cut:
            threshold = rounded
            break
    return repr(threshold + 0.0).removesuffix(".0")


def _unmet(goal: Goal, shortfall: Shortfall, text: str) -> str:
    missed, best = shortfall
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
