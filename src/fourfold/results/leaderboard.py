"""What `leaderboard` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from fourfold.analysis.estimates import Estimate
from fourfold.errors import listed, shown
from fourfold.results.evaluation import ByMetric
from fourfold.results.result import LoggableResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fourfold.analysis.standings import Standings
    from fourfold.output import AnyPath
    from fourfold.views.document import Medium, Section
    from fourfold.views.schema import Json
    from fourfold.views.tidy import Columns, Entry


class Leaderboard(LoggableResult, Mapping[str, dict[str, Estimate]]):
    """For each model, the best first, its `Estimate` of each metric. The intervals allow for picking the winner."""

    def __init__(self, standings: Standings) -> None:
        self._standings = standings

    @property
    def metric(self) -> str:
        """The metric that ranks the models."""
        return self._standings.metric

    @property
    def best(self) -> str:
        """The model that comes first on these rows."""
        return self._standings.best

    @property
    def contenders(self) -> list[str]:
        """The models that cannot be told from the best, in order. They include `best`."""
        return self._standings.contenders

    @property
    def notes(self) -> list[str]:
        """What could mislead."""
        return list(self._standings.notes)

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw each model's interval with Matplotlib, on `ax` or in a new figure."""
        from fourfold.views.plots import check_drawing, drawn

        check_drawing()
        from fourfold.views.plots.forests import of_leaderboard

        return drawn(of_leaderboard(self._standings), ax)

    def methods(self) -> str:
        """A paragraph for a paper, on the methods that this result used, with its references."""
        from fourfold.views.methods import leaderboard_methods

        return leaderboard_methods(self._standings)

    def __getitem__(self, model: str) -> dict[str, Estimate]:
        if model not in self._standings.models:
            raise KeyError(f"There is no model {shown(model)}. The models are {listed(self)}.")
        return ByMetric(self._standings.models[model].estimates)

    def __iter__(self) -> Iterator[str]:
        return iter(self._standings.models)

    def __len__(self) -> int:
        return len(self._standings.models)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _json(self) -> Json:
        from fourfold.views.schema import leaderboard_json

        return leaderboard_json(self._standings)

    def _sections(self, medium: Medium) -> list[Section]:
        from fourfold.views.contents.leaderboard import leaderboard_sections

        return leaderboard_sections(self._standings, medium)

    def _columns(self) -> Columns:
        from fourfold.views.tidy import leaderboard_columns

        return leaderboard_columns(self._standings)

    def _entries(self) -> list[Entry]:
        from fourfold.views.tidy import metric_entries

        return [entry for model, found in self.items() for entry in metric_entries((model,), found)]


def save_board_plot(board: Leaderboard, path: AnyPath) -> None:
    from fourfold.views.plots import save_drawing
    from fourfold.views.plots.forests import of_leaderboard

    save_drawing(of_leaderboard(board._standings), path)
