"""What a plan starts from: a pilot study, or a sample that has the assumed values."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from fourfold.analysis.details import BinaryDetails, ClassDetails, QueryDetails
from fourfold.analysis.differences import Pair
from fourfold.analysis.models import ModelReport
from fourfold.analysis.report import Report
from fourfold.arrays import Array, Label, of_group
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.numbers import check_number
from fourfold.measure.record import OverTrainings
from fourfold.metrics.counts import ALL, MARGINS, NEGATIVES, POSITIVES, CountMetric, from_rates
from fourfold.metrics.metric import NEITHER, Family, Metric, canonical, parse_name
from fourfold.metrics.spans import ScoreMetric
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.differences import Paired
from fourfold.uncertainty.influence import RankingTerms, missed_in_ranking
from fourfold.uncertainty.limits import crossing, is_single
from fourfold.uncertainty.statistic import Statistic, table_statistics
from fourfold.uncertainty.tables import Tables
from fourfold.uncertainty.trainings import TrainingSpread
from fourfold.wording import numbers
from fourfold.wording.labels import row_nouns

# With fewer units than this, a variance is commonly off by a fifth or more, and so is the plan.
ROUGH_BELOW = 50


class Makeup(NamedTuple):
    """What a test set is made of. Each count grows in step with the others."""

    rows: float
    classes: Mapping[Label, float]  # the rows of each; with two, the positive comes first
    clusters: float | None = None
    queries: float | None = None
    is_binary: bool = False

    @property
    def units(self) -> float:
        """How many there are of what is drawn whole."""
        return self.clusters or self.queries or self.rows


class Sample(NamedTuple):
    """One model's metric. The arrays have one group."""

    metric: Metric
    statistic: Statistic
    tables: Tables | None
    runs: TrainingSpread | None = None  # if it is averaged over several runs

    @property
    def value(self) -> float:
        return self.statistic.value.item()

    @property
    def variance(self) -> float:
        found = self.statistic
        return (found.variance if found.clustering is None else found.clustering.jackknife).item()


class Rival(NamedTuple):
    """A second model on the same rows."""

    name: str
    difference: float
    pairing: Paired
    runs: TrainingSpread | None = None


class Pilot(NamedTuple):
    sample: Sample
    makeup: Makeup
    rivals: list[Rival]
    basis: str  # in words
    notes: list[str]
    sample_at: Callable[[float], Sample] | None = None  # if one number was assumed: with another in its place


def pilot_of(report: Report, name: str) -> Pilot:
    metric, first = _metric_in(report, name), report.first_model
    own, trainings, at = first.model, report.whole.trainings, slice(first.group, first.group + 1)
    over = own.trainings[first.group].models[own.name].get(metric.name) if own.trainings else None
    sample = Sample(metric, *of_group((own.found.metrics[metric.name], own.found.tables), at), _runs(over))
    if not math.isfinite(value := sample.value):
        why = first.undefined.get(metric.name, metric.infinite_when)
        raise InputError(f"The pilot's {metric.name} is {value}: {why}. Plan for another metric.")
    if own.interval is None:
        first.summaries.set_aside.require_units("A plan")
        raise InputError(f"The pilot has no intervals. Measure it again without {option('interval', None)}.")
    if is_single(units := sample.statistic.units.item()):
        raise InputError(
            f"The pilot's {metric.name} rests on a single row or cluster, which shows no variation. "
            f"Use a larger pilot, or plan from {option('expected')} values."
        )
    rivals = []
    for rival, changes in report.whole.differences.items():
        if metric.name in changes:
            pair = Pair.of(metric, own, report.whole.analyses[rival], first.group)
            if pair.paired and np.isfinite(pair.statistics[1].value[first.group]):
                pairing = of_group(pair.paired, at)
                rivals.append(Rival(rival, changes[metric.name].value, pairing, _runs(pair.over)))
    if report.challengers and not rivals:
        raise InputError(f"No model of the pilot can be compared with {report.baseline} on {metric.name}.")
    rough = f"The pilot rests on as few as {units:,.0f} independent rows or clusters, so the plan is rough."
    notes = [rough] * (units < ROUGH_BELOW)
    if own.weighted:
        notes.append(
            "The rows are to be sampled and weighted as the pilot's were. Those of each class are estimated from "
            "its weights."
        )
    if trainings:
        notes.append(
            "The plan is for a held-out test of trained models. Cross-validation on as many rows is less sure."
            if trainings.has_folds
            else f"The plan is for {trainings.runs:,} runs, as in the pilot. The rows are those of all runs together."
        )
    size = counted(first.rows, *row_nouns(report.kind))
    basis = f"From a pilot of {size}, with {metric.name} {numbers.number(value)}"
    return Pilot(sample, _makeup(report, sample), rivals, basis, notes)


def _runs(over: OverTrainings | None) -> TrainingSpread | None:
    """A plan is for a held-out test, so folds do not carry over."""
    return over.spread if over and not over.spread.folds else None


def _metric_in(report: Report, name: str) -> Metric:
    measured = report.first_model.estimates
    if (spelled := name if name in measured else canonical(str(name))) not in measured:
        raise InputError(
            f"The pilot did not measure {shown(name)}. Give it there in {option('metrics')}, or plan for one of "
            f"{listed(measured, 30)}."
        )
    metric = report.metrics[spelled]
    if metric.family is Family.BOOTSTRAP:
        raise InputError(
            f"There is no formula for how {spelled} varies, so it cannot be planned for. "
            "Define it with fourfold.metric, or plan for the built-in metric that is most like it."
        )
    return metric


def _makeup(report: Report, sample: Sample) -> Makeup:
    model, found = report.first_model, sample.statistic
    details, rows = model.details, float(model.rows)
    clusters = None if found.clustering is None else found.clustering.number.item()
    if isinstance(details, QueryDetails):
        return Makeup(rows, {}, clusters, details.queries)
    classes = _masses(details)
    if not report.design.weighted:
        # A row with a count is that many cases.
        cases = found.mass.item() if report.kind == "multilabel" else sum(classes.values())
        return Makeup(cases, classes, clusters, is_binary=isinstance(details, BinaryDetails))
    sizes = _effective_sizes(model, sample.tables)
    if report.provenance.counts is not None:
        raise InputError(
            f"A pilot with both {joined([option('weights'), option('counts')])} does not keep its number of "
            "cases. Measure it with one row for each case."
        )
    if sizes is None or report.kind == "multilabel":
        return Makeup(rows, {}, clusters)
    classes = dict(zip(classes, (rows * sizes / sizes.sum()).tolist(), strict=True))
    return Makeup(rows, classes, clusters, is_binary=isinstance(details, BinaryDetails))


def _masses(details: BinaryDetails | ClassDetails) -> dict[Label, float]:
    if isinstance(details, ClassDetails):
        return {row.label: row.support for row in details.per_class}
    return {
        "positive" if details.positive is None else details.positive: details.positives,
        "negative" if details.negative is None else details.negative: details.negatives,
    }


def _effective_sizes(model: ModelReport, tables: Tables | None) -> Array | None:
    """Each class's Kish count. They stand as the classes' rows do, if weights vary alike within each."""
    if tables is not None:
        sizes = tables.of_rows.sizes
        return np.concatenate([sizes.positives, sizes.negatives])
    if not isinstance(tally := model.summaries.confusion, ClassTally):
        return None
    assert isinstance(model.details, ClassDetails)
    positives = tally.class_tables.of_rows.sizes.positives.tolist()
    by_class = dict(zip(tally.naming.classes, positives, strict=False))
    return np.array([by_class[row.label] for row in model.details.per_class])


ROWS = 1e6  # any number would do, since a plan scales it


def assumed_pilot(metric: Metric, expected: float | Mapping[str, float], prevalence: float | None) -> Pilot:
    if not (isinstance(metric, CountMetric) and metric.better != NEITHER) and metric.test != "delong":
        raise InputError(
            f"How {metric.name} varies depends on more than its value. Measure some rows first, and give the "
            f"result as {option('pilot')}."
        )
    is_of_all = getattr(metric, "among", None) == ALL and not isinstance(expected, Mapping)
    if prevalence is None and not is_of_all:
        raise InputError(
            f"The rows that {metric.name} needs depend on the share of them that are positive. "
            f"Give it as {option('prevalence')}."
        )
    share = 0.5 if prevalence is None else check_number("prevalence", prevalence, 1e-9, 1 - 1e-9)
    notes, sample_at = [], None
    if isinstance(expected, Mapping):
        sample = _of_table(metric, _typed_table(metric, expected, share))
    else:
        sample_at = partial(_assumed_sample, metric, share)
        sample = sample_at(check_number("expected", expected, *metric.bounds))
        if metric.test == "delong":
            notes.append(
                "The scores of both classes are taken to be equally spread. If some positives look just like "
                f"negatives, more rows are needed. A {option('pilot')} result would show it."
            )
        if isinstance(metric, CountMetric) and not _is_rate(metric):
            notes.append(
                "The model is taken to make as many false positives as false negatives. If it will not, give its "
                f"recall and its specificity or precision as {option('expected')}."
            )
    classes: dict[Label, float] = {"positive": ROWS * share, "negative": ROWS * (1 - share)}
    makeup = Makeup(ROWS, {}) if prevalence is None else Makeup(ROWS, classes, is_binary=True)
    basis = f"Assuming {metric.name} {sample.value:.4g}"
    basis += "" if prevalence is None else f" and prevalence {prevalence:g}"
    return Pilot(sample, makeup, [], basis, notes, sample_at)


def _is_rate(metric: CountMetric) -> bool:
    """Whether it is a share of one true class or of all the rows, so that nothing else bears on its variance."""
    return metric.among in (MARGINS[POSITIVES], MARGINS[NEGATIVES], ALL)


def binormal_variance(auc: float) -> float:
    """Of one row's share of well-ordered pairs, if both classes' scores can be made normal with one spread."""
    from scipy.special import ndtri, owens_t

    return auc * (1 - auc) - 2 * float(owens_t(ndtri(auc), 1 / math.sqrt(3))) if 0 < auc < 1 else 0.0


def _assumed_sample(metric: Metric, prevalence: float, value: float) -> Sample:
    if isinstance(metric, CountMetric):
        return _of_table(metric, _table_with(metric, value, prevalence))
    (floor, ceiling), tables = metric.bounds, _tables(from_rates(np.asarray(prevalence), 0.5, 0.5))
    each = binormal_variance((value - floor) / (ceiling - floor)) * (ceiling - floor) ** 2
    # A ranking whose wins and losses give that value
    sizes, terms = tables.sizes, np.array([[[value - floor], [ceiling - value], [0], [0]]])
    sums = np.array([each / sizes.of_contrast, [0], [0]])
    found = RankingTerms(cast(ScoreMetric, metric), terms, np.array([value]))
    return Sample(metric, found.statistic(sizes, sizes.rows, sums, missed_in_ranking(sizes)), tables)


def _tables(shares: Array) -> Tables:
    return Tables.of_cases(shares[None] * ROWS)


def _of_table(metric: Metric, shares: Array) -> Sample:
    assert isinstance(metric, CountMetric)
    tables = _tables(shares)
    found = table_statistics([metric], tables)[metric.name]
    if not np.isfinite(found.value):
        raise InputError(f"{metric.name} has no finite value with those. Change {option('expected')}.")
    return Sample(metric, found, tables)


def _table_with(metric: CountMetric, value: float, prevalence: float) -> Array:
    """In shares. Where it matters, there are as many false positives as false negatives."""

    def table(wrong: float) -> Array:
        if _is_rate(metric):
            return from_rates(np.asarray(prevalence), 1 - wrong, wrong)
        each = wrong * min(prevalence, 1 - prevalence)
        return np.array([prevalence - each, each, each, 1 - prevalence - each])

    low, _ = crossing(lambda wrong: not metric.better * (metric(table(wrong)) - value) > 0, 0.0, 1.0)
    if not np.isclose(metric(table(low)), value, rtol=1e-6, atol=1e-9):
        raise InputError(
            f"No table with as many false positives as false negatives has {metric.name} {value:g} at that "
            f"prevalence. Give the recall and the specificity as {option('expected')}."
        )
    return table(low)


def _typed_table(metric: Metric, expected: Mapping[str, float], prevalence: float) -> Array:
    given = {parse_name(str(name)).defined_as: value for name, value in expected.items()}
    if not isinstance(metric, CountMetric):
        raise InputError(f"For {metric.name}, {option('expected')} is one number: its value.")
    if given.keys() not in ({"recall", "specificity"}, {"recall", "precision"}):
        raise InputError(
            f"{option('expected')} takes the metric's value, or else the recall together with the specificity "
            f"or the precision, not {shown(dict(expected))}."
        )
    recall = check_number("expected", given["recall"], 0, 1)
    if "specificity" in given:
        fpr = 1 - check_number("expected", given["specificity"], 0, 1)
    else:
        precision = check_number("expected", given["precision"], 0, 1, ends="(]")
        fpr = recall * prevalence * (1 / precision - 1) / (1 - prevalence)
    if fpr > 1:
        raise InputError(
            "At that recall and prevalence, even flagging every negative gives a higher precision. "
            f"Check {option('expected')}."
        )
    return from_rates(np.asarray(prevalence), recall, fpr)
