"""What `leaderboard` returns, and how it is shown."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

from fourfold import views
from fourfold.analysis.details import ClassDetails
from fourfold.analysis.estimates import Estimate
from fourfold.analysis.standings import Standings
from fourfold.errors import counted, joined, listed, shown
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.metric import LOWER
from fourfold.metrics.spans import ScoreMetric
from fourfold.output import AnyPath
from fourfold.results.evaluation import ByMetric
from fourfold.results.result import ByKey, LoggableResult
from fourfold.views.contents import about_rows, about_trainings, record_section
from fourfold.views.contents.pieces import averaged_columns, listing_note
from fourfold.views.document import (
    TEXT,
    Block,
    Bullets,
    Caption,
    Cell,
    Column,
    Figure,
    Medium,
    Paragraph,
    Section,
    Term,
    TextTable,
)
from fourfold.views.schema import Json, fields, framed, trainings_json
from fourfold.views.tidy import Columns, Entry, as_columns
from fourfold.wording import notes, numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ON_ONE_SCREEN, MOST_NAMED = 30, 4


class Leaderboard(LoggableResult, ByKey[str, dict[str, Estimate]]):
    """For each model, the best first, its `Estimate` of each metric. The intervals allow for picking the winner.

    Attributes:
        metric: The metric that ranks the models.
        best: The model that comes first on these rows.
        contenders: The models that cannot be told from the best, in order. They include `best`.
        rows: How many the models were measured on.
        level: The confidence level of the intervals.
        notes: What could mislead a reader of these figures.
    """

    def __init__(self, board: Standings) -> None:
        self._board, self.rows, self.level, self.notes = board, board.rows, board.level, list(board.notes)
        self.metric, self.best, self.contenders = board.metric, board.best, board.contenders

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw each model's interval with Matplotlib, on `ax` or in a new figure."""
        return views.plots.show(views.plots.of_leaderboard(self._board), ax)

    def methods(self) -> str:
        """A paragraph for a paper, on the methods that this result used, with its references."""
        return views.methods.leaderboard_methods(self._board)

    @cached_property
    def _found(self) -> dict[str, dict[str, Estimate]]:
        return {name: dict(model.estimates) for name, model in self._board.models.items()}

    def __getitem__(self, model: str) -> dict[str, Estimate]:
        if model not in self._found:
            raise KeyError(f"There is no model {shown(model)}. The models are {listed(self)}.")
        return ByMetric(self._found[model])

    def _json(self) -> Json:
        board = self._board
        models = {
            name: {**fields(own, "rank", "behind"), "contender": own.is_contender, "metrics": self[name]}
            for name, own in board.models.items()
        }
        body = fields(board, "joint_level", "rows", "metric", "best", "contenders") | {"models": models}
        return framed("leaderboard", board, body | trainings_json(board.trainings) | {"notes": board.notes})

    def _columns(self) -> Columns:
        rows = [
            {"rank": own.rank, "model": name, "contender": own.is_contender, "metric": metric, **vars(each)}
            | {"behind": own.behind if metric == self.metric else None, "rows": self._board.rows}
            for name, own in self._board.models.items()
            for metric, each in own.estimates.items()
        ]
        return as_columns(rows)

    def _entries(self) -> list[Entry]:
        return [((model,), found) for model, found in self.items()]

    def _sections(self, medium: Medium) -> list[Section]:
        board = self._board
        lines = about_rows(board.kind, board.rows, board.details, board.provenance)
        head = Section(f"Leaderboard of {len(self):,} models", lines + about_trainings(board.trainings))
        ranking, noted = _ranking(board, medium), Section.of_notes(board.notes, "Notes")
        if not medium.is_page:
            return [head, Section("", [Paragraph(_outcome(board), "strong"), *ranking]), *noted]
        key = Caption(
            f"{board.metrics[board.metric].meaning} The upright mark is the best value. A contender may yet be the "
            "best. Models are compared row by row, so one can be clearly behind even where the intervals overlap."
        )
        found = Section("Findings", [Bullets([_outcome(board)], "findings")])
        record = record_section(board, board.rows, {})
        return [head, found, Section("Models", [key, *ranking], "Models"), *noted, record]


def _outcome(board: Standings) -> str:
    (best, *others), models = board.contenders, len(board.models)
    if not others:
        return f"{best} is clearly the best of {models:,} on {board.metric}."
    if len(board.contenders) == models > 2:
        return f"{best} comes first on {board.metric}, but any of the {models:,} may be the best."
    named = joined(others) if len(others) <= MOST_NAMED else counted(len(others), "other model")
    return f"{best} comes first on {board.metric}, but {named} cannot be told from the best."


def _ranking(board: Standings, medium: Medium) -> list[Block]:
    listed = dict(list(board.models.items())[: ON_ONE_SCREEN if medium == TEXT else None])
    models, found = listed.values(), [model.estimates[board.metric] for model in board.models.values()]
    # The bars are just wide enough for every interval, since the models may differ by little.
    ends = [end for each in found for end in (each.low, each.value, each.high) if math.isfinite(end)]
    room, best, found = (max(ends) - min(ends)) / 20 or 0.01, found[0], found[: len(listed)]
    scale, places = (min(ends) - room, max(ends) + room), numbers.places_between(best.low, best.high, 4)
    names = (Cell(name, tone="strong" if own.is_contender else "plain") for name, own in listed.items())
    bars = (Figure(each, scale, best.value).bar_cell(places) for each in found)
    behind = (numbers.number(each.behind, places) * (each.rank not in (1, None)) for each in models)
    columns: list[Column] = [
        ("model", "l", names),
        ("rank", "r", (str(each.rank or "") for each in models)),
        (Term(board.metric), "r", (Figure(each, places=places).value_cell(places) for each in found)),
        (numbers.interval_head(board.level), "l", bars),
        ("behind", "r", behind),
        ("contender", "l", (Cell("yes" * each.is_contender, tone="good") for each in models)),
    ]
    for name in list(board.metrics)[1:]:
        columns.append((Term(name), "r", [Figure(each.estimates[name]).value_cell() for each in models]))
    columns += averaged_columns([model.averaged for model in models], board.metrics)
    footer = ["Lower is better."] * (board.metrics[board.metric].better == LOWER)
    are_averaged = any(isinstance(metric, CountMetric | ScoreMetric) for metric in board.metrics.values())
    if isinstance(board.details, ClassDetails) and are_averaged:
        footer.append(f"These are {board.details.average} averages.")
    if best.method:
        footer.append(
            f"The intervals allow for a lucky winner among the {board.in_reach:,} that could have come first."
            if board.in_reach > 1
            else "No other model is close, so the intervals need not allow for a lucky winner."
        )
    footer += [notes.AS_TRAINED] * (board.trainings is None)
    if hidden := len(board.models) - len(listed):
        contenders = len({*board.contenders} - {*listed})
        among = f", with {counted(contenders, 'contender')}" * bool(contenders)
        footer.insert(0, listing_note(f"Not shown: {counted(hidden, 'more model')}{among}.")[0].text)
    table = TextTable.of_columns(columns, "standings")
    return [table, *[Paragraph(" ".join(footer), "quiet")] * bool(footer)]


def save_board_plot(board: Leaderboard, path: AnyPath) -> None:
    views.plots.save(views.plots.of_leaderboard(board._board), path)
