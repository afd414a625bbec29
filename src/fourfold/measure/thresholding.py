"""Opens a column of scores for the choice of a threshold, in memory, on disk or on Spark."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from fourfold.arrays import Values
from fourfold.errors import InputError
from fourfold.measure.backends import backend_or_options
from fourfold.measure.memory.reading import binary_answers
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.tables import load
from fourfold.summaries.bundle import SketchedRanking
from fourfold.thresholds.cuts import Cuts, TableCuts


@contextmanager
def opened_cuts(y_true: Values, model: Model, options: Options) -> Iterator[tuple[Cuts, Inputs]]:
    """The cuts of a binary ranking, and its inputs: past memory, a few rows that stand for them."""
    with backend_or_options(y_true, [model], options) as way:
        if isinstance(way, Options):
            inputs = load(y_true, [model], way)
            table = binary_answers(inputs, options)[0].table()
            assert table is not None
            yield TableCuts(table), inputs
            return
        from fourfold.measure.distributed.rankings import range_cuts
        from fourfold.measure.distributed.record import surveyed

        found = surveyed(way, y_true, [model], options, binary_answers)
        with range_cuts(found) as cuts:
            yield cuts, found.inputs


@dataclass(frozen=True)
class RankingSource:
    """The call that a thinned ranking came from, so that its rows can be read again."""

    y_true: Values
    models: list[Model]
    options: Options
    version: object  # of the table

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        # A Spark DataFrame cannot be pickled, and a path may mean other rows where it is unpickled.
        return type(None), ()

    @contextmanager
    def cuts(self, ranking: SketchedRanking) -> Iterator[Cuts]:
        from fourfold.measure.distributed.rankings import range_cuts
        from fourfold.measure.distributed.record import surveyed

        changed = InputError("The rows have changed since they were evaluated. Evaluate them again.")
        with backend_or_options(self.y_true, self.models, self.options) as way:
            if isinstance(way, Options) or way.table.version != self.version:
                raise changed
            found = surveyed(way, self.y_true, self.models, replace(self.options, by=None))
            with range_cuts(found, ranking.labels[0]) as cuts:
                now, before = cuts.by_span.masses.sum(axis=1), ranking.sketch.masses.sum(axis=1)
                if cuts.by_span.rows != ranking.rows or not np.allclose(now, before, rtol=1e-11, atol=0):
                    raise changed
                yield cuts
