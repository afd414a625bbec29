"""A leaderboard as JSON and as a table."""

from __future__ import annotations

from fourfold.analysis.standings import Standings
from fourfold.version import __version__
from fourfold.views.schema import SCHEMA, Json, given, trainings_json
from fourfold.views.tidy import Columns, as_columns


def leaderboard_json(board: Standings) -> Json:
    return {
        "schema": SCHEMA,
        "kind": "leaderboard",
        "problem": board.kind,
        "level": board.level,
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
                "metrics": {metric: vars(each) for metric, each in model.estimates.items()},
            }
            for name, model in board.models.items()
        },
        **(trainings_json(board.trainings) if board.trainings else {}),
        "notes": board.notes,
        "input": given(board.provenance),
        "options": dict(board.settings),
        "version": __version__,
    }


def leaderboard_columns(board: Standings) -> Columns:
    rows = [
        {"rank": model.rank, "model": name, "contender": model.is_contender, "metric": metric, **vars(each)}
        for name, model in board.models.items()
        for metric, each in model.estimates.items()
    ]
    return as_columns(rows, list(rows[0]))
