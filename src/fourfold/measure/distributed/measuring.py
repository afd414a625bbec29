"""Score metrics and their variances, for many rankings in each pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from fourfold.arrays import Array
from fourfold.measure.distributed.backend import Group
from fourfold.measure.distributed.job import Job
from fourfold.measure.distributed.rankings import Key, Piece, Rankings
from fourfold.measure.distributed.units import Entries, Sums, unit_shares
from fourfold.metrics.spans import ScoreMetric, Span, Spans
from fourfold.uncertainty.influence import Fit, Reading, Sizes, fits_of, readings_of

SHARE = ""

Fits = dict[Key, list[Fit]]
# Other work that shares a pass, and so its sort
Rider = Callable[[Piece], Any]


class _UnansweredError(Exception):
    """Carries what a metric wants read from each span next."""


class _Replay:
    """Spans that answer from the passes made so far, so that one more pass serves every ranking's next step."""

    def __init__(self, answers: list[list[Any]]) -> None:
        self._answers = iter(answers)

    def map(self, read: Callable[[Span], Any]) -> list[Any]:
        if (answer := next(self._answers, None)) is None:
            raise _UnansweredError(read)
        return answer


def _prepared(
    rankings: Rankings, metrics: Mapping[Key, Sequence[ScoreMetric]]
) -> dict[Key, list[ScoreMetric]]:
    ready = {key: list(each) for key, each in metrics.items()}
    pending: dict[tuple[Key, int], list[list[Any]]] = {
        (k, n): [] for k in ready for n in range(len(ready[k]))
    }
    while True:
        reads: dict[Key, dict[int, Callable[[Span], Any]]] = {}
        for (key, number), answers in list(pending.items()):
            try:
                ready[key][number] = metrics[key][number].prepared(cast(Spans, _Replay(answers)))
                del pending[key, number]
            except _UnansweredError as question:
                reads.setdefault(key, {})[number] = question.args[0]
        if not reads:
            return ready

        def ask(piece: Piece, reads: Any = reads) -> dict[int, Any]:
            return {number: read(piece.span) for number, read in reads[piece.key].items()}

        for key, by_span in rankings.map("Fitting", ask, reads.__contains__).items():
            for number in reads[key]:
                pending[key, number].append([each[number] for each in by_span])


def fit_rankings(
    rankings: Rankings, metrics: Mapping[Key, Sequence[ScoreMetric]], rider: Rider = lambda _: None
) -> tuple[Fits, dict[Key, list[Any]]]:
    """The first pass: each metric's terms, and so its value."""
    ready = _prepared(rankings, metrics)

    def read(piece: Piece) -> tuple[list[Array], Any]:
        return [np.array(metric.terms(piece.span), float) for metric in ready[piece.key]], rider(piece)

    terms, ridden = _apart(rankings.map("Ranking", read, ready.__contains__))
    return {key: fits_of(ready[key], by_span) for key, by_span in terms.items()}, ridden


def _apart(pairs: dict[Key, list[Any]]) -> Iterator[dict[Key, list[Any]]]:
    return ({key: [pair[side] for pair in by_span] for key, by_span in pairs.items()} for side in (0, 1))


def read_variances(
    rankings: Rankings, fits: Fits, sizes: Mapping[Key, Sizes], rider: Rider = lambda _: None
) -> tuple[dict[Key, list[Reading]], dict[Key, list[Any]]]:
    """The second pass, for independent rows. A ranking with an empty list of fits is visited for the rider."""

    def read(piece: Piece) -> tuple[Array, Any]:
        variances = [fit.variances(piece.span, sizes[piece.key], piece.squares) for fit in fits[piece.key]]
        return np.array(variances).reshape(-1, 2), rider(piece)

    variances, ridden = _apart(rankings.map("Measuring the uncertainty", read, fits.__contains__))
    return {key: readings_of(fits[key], by_span, sizes[key]) for key, by_span in variances.items()}, ridden


def influence_entries(
    job: Job, rankings: Rankings, fits: Fits, sizes: Mapping[Key, Sizes], names: Sequence[str]
) -> Callable[[Group], Iterator[Entries]]:
    """Each row's share times its influence on each named metric, in the slot 2 × layer + truth.

    The name SHARE stands for an influence of 1.
    """
    sorter, clustered = rankings.sorter, job.clustered

    def entries(group: Group) -> Iterator[Entries]:
        for piece in sorter.pieces(group, fits.__contains__, members=True):
            assert piece.table.members is not None
            assert piece.units is not None
            (layer, scope), span, (truth, blocks, sampling) = piece.key, piece.span, piece.table.members
            shares = unit_shares(sampling, span.whole / span.scale, clustered)
            amounts, table = np.zeros((len(truth), len(names))), np.empty((len(span.scores), 2))
            if SHARE in names:
                amounts[:, names.index(SHARE)] = shares
            for fit in fits[piece.key]:
                if np.isfinite(fit.value):
                    with np.errstate(all="ignore"):
                        table[:, 1], table[:, 0] = fit.influence(span, sizes[piece.key])
                    amounts[:, names.index(fit.metric.name)] = shares * table[blocks, truth]
            yield Entries(scope, piece.units, 2 * layer + truth.astype(np.int64), amounts)

    return entries


def by_class(sums: Sums, layers: int) -> tuple[Array, Array]:
    """The sums of the positives and of the negatives, each by unit, layer and metric."""
    table = sums.table(2 * layers)
    return table[:, 1::2], table[:, ::2]


def class_variances(positives: Array, negatives: Array) -> Array:
    """By layer and metric: from all rows, from the positives and from the negatives."""
    sides = positives + negatives, positives, negatives
    return np.stack([np.einsum("ulm,ulm->lm", side, side) for side in sides], axis=-1)


def unit_reading(fit: Fit, variances: Array, sizes: Sizes) -> Reading:
    total, positives, negatives = variances if np.isfinite(fit.value) else np.full(3, np.nan)
    return Reading(fit.value, total, positives, negatives, sizes)
