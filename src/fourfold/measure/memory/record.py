"""Makes the record of rows in memory, or of a summary. Small slices are measured many at a time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fourfold import progress
from fourfold.arrays import Array, concatenated, stacked
from fourfold.errors import InputError, on_command_line
from fourfold.inputs.column import Column
from fourfold.inputs.groups import ONE_GROUP
from fourfold.inputs.sampling import Sampling
from fourfold.measure.answer_rates import rate_answers, rate_plan, with_answer_rates
from fourfold.measure.memory.answers import Answers, in_batches, pair, taken
from fourfold.measure.memory.binary import binary_summaries, measure_tables
from fourfold.measure.memory.mistakes import wrong_rows
from fourfold.measure.memory.reading import multiclass_answers, multilabel_answers, read_answers
from fourfold.measure.memory.trainings import read_trainings, with_trainings
from fourfold.measure.plans import (
    MetricPlan,
    Scoring,
    SummaryFunction,
    binary_plan,
    class_plan,
    own_metrics,
    refuse_threshold,
)
from fourfold.measure.record import (
    ModelStatistics,
    Record,
    Slices,
    Statistics,
    WrongRows,
    has_few_clusters,
    with_cluster_values,
    with_emptied_slices,
)
from fourfold.measure.slices import Slicing, slice_rows
from fourfold.metrics.own import OwnMean
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Provenance
from fourfold.summaries.binary.score_table import RankOrder, ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import LabelTally, PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.limits import Missed
from fourfold.uncertainty.spread import Units
from fourfold.uncertainty.statistic import Statistic
from fourfold.wording import notes


def record_rows(inputs: Inputs, options: Options) -> Record:
    progress.listener.get()("Measuring", None)
    inputs, trainings = read_trainings(inputs)
    slicing = slice_rows(inputs.by, options.by_each is not None) if inputs.by else None
    models = dict(zip((model.name for model in inputs.models), read_answers(inputs, options), strict=True))
    record = record_answers(models, slicing, options)
    if trainings is not None:
        over = partial(with_trainings, models=models, trainings=trainings)
        record = record._replace(whole=over(record.whole, groups=[np.arange(inputs.sampling.rows)]))
        if slicing and record.slices:
            found = over(record.slices.statistics, groups=slicing.rows())
            record = record._replace(slices=record.slices._replace(statistics=found))
    if inputs.judges:
        from fourfold.measure.judging import judgings

        measure = partial(record_rows, options=options)
        record = record._replace(judgings=judgings(record, inputs, measure, options.interval is not None))
    if has_few_clusters(record, options):
        clusters = slice_rows({"": Column("", np.asarray(inputs.sampling.clusters))})
        plain = [replace(model, sampling=inputs.sampling.unclustered()) for model in models.values()]
        record = with_cluster_values(record, _measure_slices(plain, clusters, options.but(interval=None)))
    return of_inputs(record._replace(wrong=_wrong(models, inputs, slicing=slicing)), inputs, options)


def _wrong(
    models: dict[str, Answers], inputs: Inputs, rows: Array | None = None, slicing: Slicing | None = None
) -> dict[str, WrongRows]:
    """The models have those `rows` of the inputs, or all."""
    truth, found = inputs.truth if rows is None else inputs.truth.take(rows), {}
    for name, predicted, _ in inputs.models:
        predicted = predicted if rows is None else predicted and predicted.take(rows)
        if kept := wrong_rows(models[name], truth, predicted, slicing, every=len(models) > 1):
            found[name] = kept
    return found


def of_inputs(record: Record, inputs: Inputs, options: Options) -> Record:
    """With what is known of the rows besides: their notes and source, and how many each model answered."""
    record = with_emptied_slices(record._replace(notes=inputs.notes, provenance=inputs.provenance), inputs)
    if (asked := inputs.asked) is None:
        return record
    rates: dict[str, Answers] = dict(zip(record.plans, rate_answers(asked, options), strict=True))
    slicing = slice_rows(asked.by, options.by_each is not None) if asked.by else None
    return with_answer_rates(record, record_answers(rates, slicing, options))


def record_part(
    named: dict[str, Answers], rows: Array | None, options: Options, inputs: Inputs | None
) -> Record:
    """Some rows, or all, under the plans that were made for all. Given their `inputs`, it keeps the wrong ones."""
    models = named if rows is None else dict(zip(named, taken([*named.values()], rows), strict=True))
    record = record_answers(models, None, options)
    if inputs is None or rows is None:
        return record
    return record._replace(provenance=inputs.provenance, wrong=_wrong(models, inputs, rows))


def record_answers(
    named: dict[str, Answers], slicing: Slicing | None, options: Options, whole: Statistics | None = None
) -> Record:
    """`whole` has the built-in metrics of all the rows, if they are known."""
    models, slices = list(named.values()), None
    sampling = models[0].sampling
    whole = _completed(whole or _measure(models, options), models, None, options)
    if slicing is not None:
        found = _completed(_measure_slices(models, slicing, options), models, slicing, options)
        slices = Slices(slicing.by, slicing.keys, found, slicing.arrangement)
    plans = {name: model.plan for name, model in named.items()}
    return Record(plans, whole, slices, sampling.clustered, sampling.weights is not None, sampling.strata)


def _measure_slices(models: Sequence[Answers], slicing: Slicing, options: Options) -> Statistics:
    measure = partial(_measure, options=options, of_slices=True)
    return concatenated(in_batches(measure, models, slicing.order, slicing.bounds))


def _measure(models: Sequence[Answers], options: Options, of_slices: bool = False) -> Statistics:
    units, groups, variances = models[0].units(), models[0].groups, options.interval is not None
    rows, pairs = groups.sizes(models[0].sampling.rows), variances and len(models) > 1
    # What a slice's tally has worked out grows with the classes, so it is made again if it is asked for.
    summaries = not (of_slices and models[0].plan.classes)
    baseline, found = models[0].measured(units, variances, pairs, summaries), []
    for model in models:
        own = baseline if model is models[0] else model.measured(units, variances, pairs, summaries)
        if pairs and own is not baseline:
            own.statistics.changes.update(pair(baseline, own, model.plan.selection.metrics.values(), units))
        found.append(own.statistics)
    record = Statistics(rows, tuple(found), models[0].weight_range())
    return stacked([record]) if groups is ONE_GROUP else record


def _effective_rows(summaries: Summaries) -> Array:
    source = summaries.confusion or summaries.ranking
    assert isinstance(source, ClassTally | ScoreMatrix)
    return Units(source.sampling).effective_rows


def _add_own_metrics(found: ModelStatistics, plan: MetricPlan) -> None:
    if not (own := plan.selection.of_type(SummaryFunction)):
        return
    groups = [found.summaries_of(group) for group in range(len(found.summaries))]
    values = np.array([[metric(summaries) for metric in own] for summaries in groups]).T
    nan = np.full(len(groups), np.nan)
    units = np.array([*map(_effective_rows, groups)]) if found.tables is None else found.tables.sizes.rows
    for metric, value in zip(own, values, strict=True):
        found.metrics[metric.name] = Statistic(value, nan, units, nan, nan, Missed(nan, nan))


def _completed(
    found: Statistics, models: Sequence[Answers], slicing: Slicing | None, options: Options
) -> Statistics:
    """With the user's own metrics and the bootstrap, which take one group at a time."""
    for model, own in zip(models, found.models, strict=True):
        _add_own_metrics(own, model.plan)
        if metrics := [model.plan.selection.metrics[name] for name in model.plan.selection.bootstrapped]:
            groups = [model] if slicing is None else map(model.part, slicing.rows())
            drawn = stacked([group.replicates(metrics, options) for group in groups])
            for name, replicates in drawn.items():
                own.metrics[name] = own.metrics[name]._replace(replicates=replicates)
    return found


def record_summary(summaries: Summaries, options: Options) -> Record:
    aside = summaries.set_aside
    for metric in own_metrics(options.metrics, {}).values():
        if isinstance(metric, OwnMean):
            raise metric.fault(
                "reads rows, and a summary has none. Pass the rows, or use a formula of the counts."
            )
    # Which predictions meant no answer is forgotten, but the plan needs to know that some could.
    options = options.but(abstain=aside.answers and [None], average=options.average or summaries.average)
    record = _record_counted(summaries, options)
    are_cells = record.plans[""].kind == "multilabel"
    said = [notes.ignored_rows(aside.ignored, aside.ignored_labels, are_cells)] * bool(aside.ignored)
    # The summaries that the result hands out are of the same rows.
    (found,) = record.whole.models
    found = found._replace(summaries=[found.summaries_of(0)._replace(set_aside=aside)])
    whole = record.whole._replace(models=(found,), weights=stacked([aside.weights]) or record.whole.weights)
    record = record._replace(whole=whole, notes=said, provenance=Provenance(aside.origin))
    return with_answer_rates(record, _of_pairs(aside.answers, rate_plan())) if aside.answers else record


def _of_pairs(summary: PairTally, plan: MetricPlan) -> Record:
    metrics = [each for each in plan.selection.metrics.values() if not isinstance(each, SummaryFunction)]
    statistics = {metric.name: summary.statistic(metric, plan.average) for metric in metrics}
    found = ModelStatistics(statistics, {}, [Summaries(summary, None, plan.average)])
    return _record_of(summary, plan, found)


def _record_counted(summaries: Summaries, options: Options) -> Record:
    summary, threshold = summaries.confusion or summaries.ranking, options.threshold
    if isinstance(summary, Tally | ScoreTable):
        return _of_binary(summary, options)
    if isinstance(summary, PairTally):
        refuse_threshold(threshold, "the predicted labels are given")
        return _of_pairs(summary, class_plan("multiclass", options, summary.naming))
    # A LabelTally and a ScoreMatrix keep their rows, so they are measured as rows are.
    if isinstance(summary, LabelTally):
        answers = multilabel_answers(summary, None, None, options, threshold)
    else:
        assert isinstance(summary, ScoreMatrix)
        read = multilabel_answers if summary.multilabel else multiclass_answers
        answers = read(None, summary, None, options, threshold)
    return record_answers({"": answers}, None, options)


def _record_of(summary: PairTally | Tally | ScoreTable, plan: MetricPlan, found: ModelStatistics) -> Record:
    if plan.selection.bootstrapped:
        raise InputError(
            "The bootstrap draws rows, and this input holds none. Pass the rows, or use the default intervals."
            + " For a function of your own, pass interval=None." * (not on_command_line.get())
        )
    # A summary of an early format has only its totals to tell its weights by.
    weights = summary.weight_range() if isinstance(summary, ScoreTable) else None
    whole = stacked([Statistics(np.array(summary.rows), (found,), weights)])
    _add_own_metrics(whole.models[0], plan)
    return Record({"": plan}, whole, None, summary.clustered, summary.weighted, summary.strata)


def _of_binary(summary: Tally | ScoreTable, options: Options) -> Record:
    sampling, table = Sampling(summary.rows), summary if isinstance(summary, ScoreTable) else None
    if isinstance(summary, Tally):
        if not summary.cells.any():
            raise InputError("All four counts are zero, so there is nothing to evaluate.")
        tally, plan = summary, binary_plan(options, summary.labels, options.threshold, has_labels=True)
        if (names := tally.cluster_names) is not None:
            sampling = Sampling(len(names), None, None, np.arange(len(names)), names, tally.strata)
    else:
        sampling = summary.members.sampling if summary.members else sampling
        scoring = Scoring(summary.score_type, summary.outside_unit_range())
        plan = binary_plan(options, summary.labels, options.threshold, scoring, has_labels=False)
        tally = summary.split(0 if plan.threshold is None else summary.blocks_from(plan.threshold))
    ranked, variances = table and RankOrder.of_table(table), options.interval is not None
    found, _ = measure_tables(plan, tally.tables, tally.cluster_shares, ranked, Units(sampling), variances)
    return _record_of(summary, plan, found._replace(summaries=[binary_summaries(plan, tally, table)]))
