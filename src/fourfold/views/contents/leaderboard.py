"""A report on a leaderboard."""

from __future__ import annotations

import math

from fourfold.analysis.details import ClassDetails
from fourfold.analysis.standings import Placing, Standings
from fourfold.errors import counted, joined
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import LOWER, Metric
from fourfold.metrics.spans import ScoreMetric
from fourfold.version import __version__
from fourfold.views.contents.metrics import Scale, averaged_rows, full_listing
from fourfold.views.contents.opening import about_rows, pairs_table
from fourfold.views.contents.trainings import about_trainings
from fourfold.views.document import (
    TEXT,
    Block,
    Bullets,
    Caption,
    Cell,
    Figure,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
)
from fourfold.views.schema import given
from fourfold.wording import notes, numbers

ON_ONE_SCREEN, MOST_NAMED = 30, 4


def leaderboard_sections(board: Standings, medium: Medium) -> list[Section]:
    head = Section(
        f"Leaderboard of {len(board.models):,} models",
        [
            *about_rows(board.kind, board.rows, board.details, board.provenance),
            *about_trainings(board.trainings),
        ],
    )
    outcome = _outcome(board)
    noted = [Section("Notes", [Bullets(board.notes)], "Notes")] if board.notes else []
    if not medium.is_page:
        return [head, Section("", [Paragraph(outcome, "strong"), *_ranking(board, medium)]), *noted]
    key = Caption(
        f"{board.metrics[board.metric].meaning} The upright mark is the best value. A contender may yet be "
        "the best. Models are compared row by row, so one can be clearly behind even where the intervals overlap."
    )
    record = {"data": "values in memory", **given(board.provenance), "rows": numbers.count(board.rows)}
    record |= {**board.settings, "level": board.level, "version": f"fourfold {__version__}"}
    return [
        head,
        Section("Findings", [Bullets([outcome], "findings")]),
        Section("Models", [key, *_ranking(board, medium)], "Models"),
        *noted,
        Section("Record", [pairs_table(record)], "Record"),
    ]


def common_scale(board: Standings) -> Scale:
    """Just wide enough for every interval, since the models may differ by little."""
    found = (model.estimates[board.metric] for model in board.models.values())
    ends = [end for each in found for end in (each.low, each.value, each.high) if math.isfinite(end)]
    room = (max(ends) - min(ends)) / 20 or 0.01
    return min(ends) - room, max(ends) + room


def _ranking(board: Standings, medium: Medium) -> list[Block]:
    shown = list(board.models.items())[: ON_ONE_SCREEN if medium == TEXT else None]
    best, scale = board.models[board.best].estimates[board.metric], common_scale(board)
    places = numbers.places_between(best.low, best.high, 4)
    others = list(board.metrics)[1:]

    def row(name: str, model: Placing) -> list[Cell]:
        found = model.estimates[board.metric]
        limits = numbers.interval(found.low, found.high, places)
        return [
            Cell(name, tone="strong" if model.is_contender else "plain"),
            Cell(str(model.rank or "")),
            Cell(numbers.number(found.value, places), drawn=Figure(found, places=places)),
            Cell(limits, drawn=Figure(found, scale, best.value, numbers=False)),
            Cell(numbers.number(model.behind, places) if model.rank not in (1, None) else ""),
            Cell("yes" * model.is_contender, tone="good"),
            *(
                Cell(numbers.number(each.value), drawn=Figure(each))
                for each in map(model.estimates.__getitem__, others)
            ),
        ]

    heads = [Cell(name, drawn=Term(name)) for name in board.metrics]
    header: list[Cell | str] = [
        "model",
        "rank",
        heads[0],
        f"{numbers.percent(board.level)} interval",
        "behind",
        "contender",
    ]
    averaged = averaged_rows([model.averaged for _, model in shown], board.metrics)
    rows = [[*row(*each), *counts] for each, *counts in zip(shown, *averaged.values(), strict=True)]
    table = TextTable(
        [*header, *heads[1:], *averaged], rows, "lrrlrl" + "r" * len([*others, *averaged]), "standings"
    )
    footer = ["Lower is better."] * (board.metrics[board.metric].better == LOWER)
    if isinstance(board.details, ClassDetails) and any(map(_is_averaged, board.metrics.values())):
        footer.append(f"These are {board.details.average} averages.")
    if best.method:
        footer.append(
            f"The intervals allow for a lucky winner among the {board.in_reach:,} that could have come first."
            if board.in_reach > 1
            else "No other model is close, so the intervals need not allow for a lucky winner."
        )
    footer += [notes.AS_TRAINED] * (board.trainings is None)
    if hidden := len(board.models) - len(shown):
        contenders = len({*board.contenders} - {name for name, _ in shown})
        among = f", with {counted(contenders, 'contender')}" * bool(contenders)
        footer.insert(0, f"Not shown: {counted(hidden, 'more model')}{among}. {full_listing()}")
    return [table.without_empty_columns(), *[Paragraph(" ".join(footer), "quiet")] * bool(footer)]


def _is_averaged(metric: Metric) -> bool:
    return isinstance(metric, CountMetric | ScoreMetric)


def _outcome(board: Standings) -> str:
    (best, *others), models = board.contenders, len(board.models)
    if not others:
        return f"{best} is clearly the best of {models:,} on {board.metric}."
    if len(board.contenders) == models > 2:
        return f"{best} comes first on {board.metric}, but any of the {models:,} may be the best."
    named = joined(others) if len(others) <= MOST_NAMED else counted(len(others), "other model")
    return f"{best} comes first on {board.metric}, but {named} cannot be told from the best."
