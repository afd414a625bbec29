"""The part of a report on slices: those that stand out come first."""

from __future__ import annotations

from fourfold.errors import counted, joined
from fourfold.views.contents.classes import full_listing, with_intervals
from fourfold.views.contents.evaluation import estimate_cell
from fourfold.views.document import Bullets, Cell, Data, Paragraph, Section, Table, label, undefined_reason
from fourfold.wording import numbers

MOST_SLICES, SOME_SLICES = 30, 20
MOST_REASONS = 5
# Up to this many main metrics are all shown. Of more, three are, in this order of preference.
FEW_METRICS = 6
_PREFERRED = {
    "binary": ["roc_auc", "recall", "specificity", "accuracy"],
    "multiclass": ["accuracy", "f1", "roc_auc"],
    "multilabel": ["f1", "precision", "recall"],
}


def slice_sections(result: Data) -> list[Section]:
    if not (slices := result.get("slices")):
        return []
    by = joined(list(slices[0]["slice"]))
    if "differences" not in result:
        parts = [part | {"worse": part.get("worse") or []} for part in slices]
        return [_section(f"Slices by {by}", result, parts)]
    return [
        _section(
            f"{name} minus {result['baseline']}, by {by}",
            result,
            [
                p | {"metrics": p["differences"][name], "worse": p.get("worse", {}).get(name, [])}
                for p in slices
            ],
            name,
        )
        for name in result["differences"]
    ]


def _section(title: str, result: Data, slices: list[Data], challenger: str | None = None) -> Section:
    signed = challenger is not None
    flagged = [part for part in slices if part["worse"]]
    rest = [part for part in slices if not part["worse"]]
    footer = []
    if len(slices) > MOST_SLICES:
        flagged, rest = (sorted(group, key=lambda part: -part["rows"]) for group in (flagged, rest))
        shown = [*flagged, *rest][:SOME_SLICES]
        order = f"the flagged ones ({len(flagged):,} in all), then the largest" if flagged else "the largest"
        text = f"{len(shown)} of {len(slices):,} slices: {order}. {full_listing()} lists them all."
        footer = [Paragraph(text, "quiet")]
    else:
        shown = [*flagged, *rest]
    names = _metrics_to_show(result, shown)
    rows: list[list[Cell | str]] = [
        [
            _name(part),
            numbers.count(part["rows"]),
            *(estimate_cell(part["metrics"].get(n), signed=signed, worse=n in part["worse"]) for n in names),
        ]
        for part in shown
    ]
    table = Table([", ".join(slices[0]["slice"]), "rows", *names], rows, "lr" + "l" * len(names))
    return Section(
        title + with_intervals(table, result), [table, *_reasons(shown, names, challenger), *footer]
    )


def _name(part: Data) -> str:
    return ", ".join(map(label, part["slice"].values()))


def _metrics_to_show(result: Data, slices: list[Data]) -> list[str]:
    main = [name for name in result["main_metrics"] if name in slices[0]["metrics"]]
    if len(main) > FEW_METRICS:
        preferred = [name for name in _PREFERRED.get(result["kind"], []) if name in main]
        main = list(dict.fromkeys([*preferred, *main]))[:3]
    return list(dict.fromkeys([*main, *(name for part in slices for name in part["worse"])]))


def _reasons(slices: list[Data], names: list[str], challenger: str | None) -> list[Bullets]:
    """Why the values that the table shows as undefined are so."""
    holders: dict[str, dict[str, None]] = {}
    for part in slices:
        for name in names:
            if reason := undefined_reason(part, name, challenger):
                holders.setdefault(reason, {})[_name(part)] = None
    items = [
        f"Undefined in {'; '.join(who) if len(who) <= 3 else counted(len(who), 'slice')}: {reason}."
        for reason, who in holders.items()
    ]
    return [Bullets(items[:MOST_REASONS])] if items else []
