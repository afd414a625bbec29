"""Binary tasks from passes over the rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array
from fourfold.evaluation.binary import BinaryTask, Plan
from fourfold.evaluation.scaled.summed import Made, Summed
from fourfold.evaluation.task import Summaries
from fourfold.inputs.labels import rows_with
from fourfold.inputs.numbers import cutoff
from fourfold.measure.columns import Inputs
from fourfold.measure.distributed import measuring
from fourfold.measure.distributed.job import Job, Totals
from fourfold.measure.distributed.ranges import Layer
from fourfold.measure.distributed.rankings import Key, Rankings
from fourfold.measure.distributed.rows import WHOLE, Rows
from fourfold.measure.distributed.sketching import Sketcher
from fourfold.measure.distributed.units import Entries, Sums, unit_shares
from fourfold.metrics.counts import CountMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.results.confusion import Confusion
from fourfold.results.summary import holding
from fourfold.results.thinned import ThinnedRanking
from fourfold.summaries.binary.tally import Tally, cell_codes, of_cells
from fourfold.summaries.bundle import SketchedRanking
from fourfold.uncertainty.influence import Fit, Reading
from fourfold.uncertainty.paired import Pairing, paired_tables


class SummedBinaryTask(Summed, BinaryTask):
    def __init__(self, plan: Plan, tally: Tally, clustered: bool) -> None:
        super().__init__(plan, tally, None)
        self.in_clusters, self.pairings = clustered, {}
        self.fitted: dict[str, Fit] = {}
        self.read: dict[str, Reading] = {}
        self.ranking: ThinnedRanking | None = None

    def fits(self) -> dict[str, Fit]:
        return self.fitted

    def readings(self) -> dict[str, Reading]:
        return self.read

    def summaries(self) -> Summaries:
        return Summaries(holding(Confusion, self.tally) if self.plan.has_predictions else None, self.ranking)


class Calls(NamedTuple):
    """How rows turn into the cells of each model's table."""

    truth: Array  # of each witness
    # For each model with predicted labels, each witness's call if the truth is negative and if it is positive
    answers: list[Array | None]
    thresholds: list[float | None]

    def cells(self, rows: Rows) -> Iterator[Array]:
        truth = self.truth[rows.truth]
        for answers, threshold, predicted, scores in zip(*self[1:], rows.predicted, rows.scores, strict=True):
            called = np.zeros_like(truth)
            if answers is not None:
                called = answers[predicted, truth]
            elif threshold is not None and scores is not None:
                called = (scores >= cutoff(threshold, scores.dtype)).view(np.uint8)
            yield cell_codes(truth, called)

    def joint_cells(self, rows: Rows) -> Iterator[Array]:
        """Each model's cells beside the baseline's."""
        cells = list(self.cells(rows))
        return (4 * cells[0] + own for own in cells)

    def layers(self, rows: Rows) -> Iterator[Layer]:
        truth, columns = self.truth[rows.truth], (scores for scores in rows.scores if scores is not None)
        return (Layer(number, truth, scores) for number, scores in enumerate(columns))


def _calls(witnessed: Sequence[BinaryTask], inputs: Inputs) -> Calls:
    answers: list[Array | None] = []
    for task, model in zip(witnessed, inputs.models, strict=True):
        if model.predicted is None:
            answers.append(None)
        else:
            says_yes, says_no = (rows_with(model.predicted, label) for label in task.plan.labels)
            # An answer that is neither class is wrong, whichever the truth is.
            answers.append(np.column_stack([~says_no, says_yes]).view(np.uint8))
    return Calls(witnessed[0]._source.truth, answers, [task.plan.threshold for task in witnessed])


def binary_tasks(
    job: Job, made: Sequence[tuple[BinaryTask, list[str]]], inputs: Inputs, options: Options
) -> Made:
    witnessed, notes = zip(*made, strict=True)
    calls = _calls(witnessed, inputs)
    joints = job.totals(calls.joint_cells, 16)
    grams = _cluster_grams(job, calls, joints[0].masses.sum(axis=1)) if job.clustered else None
    tasks = [
        [_counted(job, task.plan, model, joint, scope, grams) for scope in range(job.scopes)]
        for model, (task, joint) in enumerate(zip(witnessed, joints, strict=True))
    ]
    scored = [each for each, model in zip(tasks, inputs.models, strict=True) if model.scores is not None]
    if scored:
        # Score metrics are paired only if the baseline has them.
        paired = options.interval is not None and scored[0] is tasks[0] and len(scored) > 1
        with_units = paired or (job.clustered and options.interval is not None)
        with job.rankings(calls.layers, with_units) as rankings:
            fits = _rank(job, rankings, calls, scored, options)
            if with_units:
                _sum_influences(job, rankings, scored, fits, paired)
    return list(zip(tasks, notes, strict=True))


def _cluster_grams(job: Job, calls: Calls, wholes: Array) -> dict[int, Array]:
    """By scope, the Gram matrix of the clusters' shares in all models' cells."""
    models = len(calls.thresholds)

    def entries(rows: Rows) -> Iterator[Entries]:
        for model, cells in enumerate(calls.cells(rows)):
            for scopes in rows.scopings():
                shares = unit_shares(rows.sampling, wholes[scopes], clustered=True)
                yield Entries(scopes, rows.units, 4 * model + cells.astype(int), shares[:, None])

    def read(sums: Sums) -> dict[int, Array]:
        shares = sums.table(4 * models)[..., 0]
        return {sums.scope: np.einsum("ui,uj", shares, shares)}

    return job.by_unit(entries, (models, 1), read)


def _counted(
    job: Job, plan: Plan, model: int, joint: Totals, scope: int, grams: dict[int, Array] | None
) -> SummedBinaryTask:
    masses, norms = joint.within(scope)
    own_norms = None if norms is None else np.hypot.reduce(norms.reshape(4, 4))
    tally, both = (
        of_cells(masses.reshape(4, 4).sum(axis=0), own_norms, int(job.rows[scope]), plan.labels),
        None,
    )
    if grams is not None:
        cells = [*range(4), *range(4 * model, 4 * model + 4)]
        both = grams[scope][np.ix_(cells, cells)]
        tally = tally._replace(known_gram=both[4:, 4:])
    task = SummedBinaryTask(plan, tally, job.clustered)
    if model:
        of_counts = [metric for metric in task.metrics.values() if isinstance(metric, CountMetric)]
        task.pairings = paired_tables(of_counts, masses, norms, both)
    return task


def _by_key(scored: list[list[SummedBinaryTask]]) -> dict[Key, SummedBinaryTask]:
    return {(layer, scope): task for layer, each in enumerate(scored) for scope, task in enumerate(each)}


def _rank(
    job: Job, rankings: Rankings, calls: Calls, scored: list[list[SummedBinaryTask]], options: Options
) -> measuring.Fits:
    """Give the tasks their score metrics, the variances of independent rows, and their curves."""
    tasks, wholes = _by_key(scored), [each[WHOLE] for each in scored]
    metrics = {
        key: [m for m in task.metrics.values() if isinstance(m, ScoreMetric)] for key, task in tasks.items()
    }
    sketcher = Sketcher({layer: task.plan.threshold for layer, task in enumerate(wholes)})
    fits, glimpses = measuring.fit_rankings(rankings, metrics, sketcher.glimpse)
    sketcher.draft(glimpses, wholes[0].rows)
    by_rows = options.interval is not None and not job.clustered
    wanted = fits if by_rows else {key: [] for key in sketcher.keys}
    sizes = {key: tasks[key].sizes for key in wanted}
    readings, counted = measuring.read_variances(rankings, wanted, sizes, sketcher.count)
    for key, task in tasks.items():
        task.fitted = {fit.metric.name: fit for fit in fits[key]}
        task.read = dict(zip(task.fitted, readings.get(key, []), strict=by_rows))
    for layer, sketch in sketcher.finish(
        job, calls.layers, counted, wholes[0].tally.cells, options.level
    ).items():
        task, dtype = wholes[layer], rankings.sorter.layout.dtypes[layer]
        task.ranking = ThinnedRanking(SketchedRanking(sketch, dtype, task.rows, task.plan.labels))
    return fits


def _sum_influences(
    job: Job, rankings: Rankings, scored: list[list[SummedBinaryTask]], fits: measuring.Fits, paired: bool
) -> None:
    """Give the tasks the variances that need sums by unit: of clusters, and of differences."""
    tasks, layers = _by_key(scored), len(scored)
    names = list(dict.fromkeys(name for each in scored for name in each[WHOLE].fitted))
    if not names:
        return
    sizes = {key: task.sizes for key, task in tasks.items()}

    def read(sums: Sums) -> dict[int, Array]:
        positives, negatives = measuring.by_class(sums, layers)
        both, variances = positives + negatives, measuring.class_variances(positives, negatives)
        return {sums.scope: np.dstack([variances, np.square(both - both[:, :1]).sum(axis=0)])}

    entries = measuring.influence_entries(job, rankings, fits, sizes, names)
    found = job.unit_sums(rankings.groups, entries, (job.entries * layers, len(names)), read)
    for (layer, scope), task in tasks.items():
        for name, fit in task.fitted.items():
            *variances, of_difference = found[scope][layer, names.index(name)]
            if job.clustered:
                task.read[name] = measuring.unit_reading(fit, np.array(variances), sizes[layer, scope])
            if paired and layer:
                task.pairings[name] = Pairing(float(of_difference))
