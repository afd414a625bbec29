"""Measures two classes in passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import TypeAlias, cast

import numpy as np

from fourfold.arrays import Array
from fourfold.measure.distributed.job import Entries, Job, ModelByGroup, Pairing, Spreads, Sums
from fourfold.measure.distributed.rankings import SHARE, BinaryProblem, RankedProblems, ranked
from fourfold.measure.distributed.rows import WHOLE, CodedBatch
from fourfold.measure.memory.binary import binary_summaries
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.binary.tally import of_cells
from fourfold.uncertainty.differences import table_changes
from fourfold.uncertainty.influence import missed_in_ranking
from fourfold.uncertainty.spread import Spread, gram, table_spreads, unit_shares
from fourfold.uncertainty.statistic import table_statistics
from fourfold.uncertainty.tables import Tables

Models: TypeAlias = tuple[int, ...]  # one, or a baseline and a challenger
Metrics: TypeAlias = dict[Models, list[list[CountMetric]]]
# By group: each model's Gram matrix, and the `table_spreads`
InUnits: TypeAlias = dict[int, tuple[Array, dict[Models, dict[str, Spread]]]]


def _problems(job: Job, rows: CodedBatch) -> Iterator[BinaryProblem]:
    """One for each model that has scores."""
    for number, own in enumerate(each for each in job.answers(rows) if each.scores is not None):
        yield BinaryProblem(number, own.truth, own.scores, own.plan.score_type)


def measure_binary(job: Job, found: list[ModelByGroup]) -> None:
    _add_tables(job, found)
    _add_scores(job, found, [at for at, own in enumerate(job.answers(job.sample)) if own.scores is not None])


def _add_tables(job: Job, found: list[ModelByGroup]) -> None:
    """The count metrics. Of each pair of models, the table of one is crossed with that of the other."""
    alone = range(len(found))
    pairs = [(first, second) for first in job.baselines for second in alone[first + 1 :]]

    def crossed(rows: CodedBatch) -> Iterator[Array]:
        cells = [own.cells for own in job.answers(rows)]
        return (4 * cells[first] + cells[second] for first, second in [(0, 0), *pairs])

    joints = dict(zip([(0, 0), *pairs], job.totals(crossed, 16), strict=True))
    counted = [{metric.name: metric for metric in own.plan.selection.of_type(CountMetric)} for own in found]
    # The metrics of each model alone and of each pair, as each of its models has them
    metrics: Metrics = {(model,): [[metric] for metric in counted[model].values()] for model in alone}
    for a, b in pairs:
        metrics[a, b] = [[counted[a][name], own] for name, own in counted[b].items() if name in counted[a]]
    masses = np.array([joints[0, model].masses.reshape(-1, 4, 4).sum(axis=1) for model in alone])
    in_units = _in_units(job, metrics, masses / job.masses[:, None]) if job.has_design else {}
    for group, rows in enumerate(job.rows.tolist()):
        grams, spreads = in_units.get(group, (None, {}))
        for model, own in enumerate(found):
            norms = joints[0, model].within(group)[1]
            norms = None if norms is None else np.hypot.reduce(norms.reshape(4, 4))
            tally = of_cells(masses[model, group], norms, rows, own.plan.labels)
            if grams is not None and job.clustered:
                tally = tally._replace(known_gram=grams[model], squares=tally.gram.diagonal())
            statistics = table_statistics([*counted[model].values()], tally.tables, spreads.get((model,)))
            own.groups[group].metrics.update(statistics)
            own.keep(group, tables=tally.tables, summaries=[binary_summaries(own.plan, tally, None)])
        for a, b in pairs:
            changes = table_changes(metrics[a, b], *joints[a, b].within(group), spreads.get((a, b), {}))
            found[b].changes[a, group] |= changes


def _in_units(job: Job, metrics: Metrics, shares: Array) -> InUnits:
    """`shares` are by model, group and cell."""

    def entries(rows: CodedBatch) -> Iterator[Entries]:
        for model, cells in enumerate(own.cells for own in job.answers(rows)):
            for groups in rows.groupings():
                amounts = unit_shares(rows.sampling, job.masses[groups], clustered=True)
                yield Entries(groups, rows.units, 4 * model + cells.astype(int), amounts[:, None])

    def read(sums: Sums) -> InUnits:
        by_cell = sums.table(4 * len(shares)).reshape(len(shares), 4, -1)
        spreads = {
            models: table_spreads(own, shares[[*models], sums.group], by_cell[[*models]], sums.design)
            for models, own in metrics.items()
        }
        return {sums.group: (np.array([*map(gram, by_cell)]), spreads)}

    return job.by_unit(entries, (len(shares), 1), read)


def _add_scores(job: Job, found: list[ModelByGroup], scored: list[int]) -> None:
    """The score metrics and the curves. Each model that has scores, given by its number, is one binary problem."""
    models, by_rows = [found[at] for at in scored], job.options.interval is not None
    metrics = [model.plan.selection.of_type(ScoreMetric) for model in models]
    if not (any(metrics) or (models and job.has_curves)):
        return
    tables = {
        (problem, group): cast(Tables, own.tables)
        for problem, model in enumerate(models)
        for group, own in enumerate(model.groups)
    }
    sizes, wanted = {key: own.sizes for key, own in tables.items()}, {key: metrics[key[0]] for key in tables}
    rows = [(model, metric.name) for model, own in zip(scored, metrics, strict=True) for metric in own]
    pairing, problems = Pairing(rows, job.baselines), partial(_problems, job)
    with_units = by_rows and bool(rows) and (job.has_design or any(map(pairing.pairs, job.baselines)))
    names = [*{name: 0 for _, name in rows}, *[SHARE] * job.clustered]
    places = [(scored.index(model), names.index(name)) for model, name in rows]

    def read(sums: Sums, by_truth: Array) -> Spreads:
        both = by_truth.sum(axis=0)
        return pairing.spreads(sums.design, both[*np.array(places).T], both[0, -1])

    with ranked(job, problems, with_units) as rankings:
        thresholds = {problem: model.plan.threshold for problem, model in enumerate(models)}
        measured = RankedProblems(rankings, wanted, sizes, thresholds, by_rows)
        in_units = measured.by_unit(names, read) if with_units else {}
    for group in range(job.groups):
        spreads = iter(pairing.kept(found, group, in_units[group]) if in_units else ())
        for problem, model in enumerate(models):
            sums, weights = measured.of_rows.get(key := (problem, group), (repeat(None), ()))
            mass, missed = tables[key].cells.sum(), missed_in_ranking(sizes[key], weights)
            for terms, own in zip(measured.terms[key], sums, strict=False):
                statistic = terms.statistic(sizes[key], mass, own, missed, next(spreads, None))
                model.groups[group].metrics[terms.metric.name] = statistic
    labels = dict.fromkeys(thresholds, found[0].plan.labels)
    for problem, sketch in measured.sketches(problems, labels).items():
        models[problem].keep_summaries(WHOLE, ranking=sketch)
