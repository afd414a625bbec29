"""A plan as JSON and as a table."""

from __future__ import annotations

from fourfold.analysis.sizing import Size, Sizing
from fourfold.version import __version__
from fourfold.views.schema import SCHEMA, Json
from fourfold.views.tidy import Columns, as_columns
from fourfold.wording.labels import label


def size_counts(plan: Sizing, size: Size) -> dict[str, int]:
    sides = zip(("positives", "negatives"), size.classes.values(), strict=False) if plan.is_binary else ()
    found = {"rows": size.rows, **dict(sides), "queries": size.queries, "clusters": size.clusters}
    return {name: count for name, count in found.items() if count is not None}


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


def plan_columns(plan: Sizing) -> Columns:
    """A row for the whole test set, and one for each class."""
    whole: dict[str, object] = {"metric": plan.metric, "class": None, **size_counts(plan, plan.needed)}
    whole[plan.aim.measure] = plan.needed.reached
    classes = {} if plan.is_binary else plan.needed.classes
    rows = [whole, *({"metric": plan.metric, "class": label(name), "rows": n} for name, n in classes.items())]
    return as_columns(rows, [name for name in whole if classes or name != "class"])
