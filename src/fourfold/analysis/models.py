"""One model's part of a report: its estimates, its details and its notes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fourfold.analysis.calibration import Miscalibration, is_in_one_bin, miscalibrated
from fourfold.analysis.details import Details, binary_details, class_details, class_rows, query_details
from fourfold.analysis.estimates import Estimate, EstimateTable
from fourfold.analysis.trainings import RowsPart, averaged_estimate, level_for_folds, training_notes
from fourfold.arrays import Array, of_group
from fourfold.errors import counted, joined, option, shown, some_classes
from fourfold.measure.plans import MetricPlan
from fourfold.measure.record import QueryCounts, Record, Statistics
from fourfold.metrics import counts, ranks
from fourfold.metrics.calibration import ici
from fourfold.metrics.catalog import HEADLINE
from fourfold.metrics.classes import class_values, support
from fourfold.metrics.counts import FP, NEGATIVES, POSITIVES, TP, CountMetric
from fourfold.metrics.metric import Metric, by_name
from fourfold.metrics.queries import QUERY_METRICS, QueryMetric
from fourfold.metrics.spans import ScoreMetric
from fourfold.options import Options
from fourfold.summaries.bundle import Summaries
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import LabelTally, PairTally
from fourfold.summaries.classes.tally import ClassTally
from fourfold.uncertainty.differences import Paired
from fourfold.uncertainty.limits import Confidence, is_single
from fourfold.uncertainty.statistic import Statistic, with_unknown, with_weights
from fourfold.uncertainty.tables import Tables
from fourfold.wording import notes
from fourfold.wording.numbers import number

FEW_UNITS, FEW_OF_A_CLASS = 30, 10
# Past this many classes, mostly of one row each, the labels look like IDs.
SUSPECT_CLASSES = 100
# The first of these that was measured tells whether the scores run the wrong way.
OF_ORDER = [
    metric.name for metric in (ranks.roc_auc, ranks.gini, ranks.average_precision, *QUERY_METRICS.values())
]


class ModelAnalysis:
    """One model in all the groups of a record."""

    def __init__(
        self, record: Record, found: Statistics, name: str, options: Options, baseline: ModelAnalysis | None
    ) -> None:
        """`found` is the record's part for all the rows, or for the slices."""
        self.name, self.plan, self._baseline = name, record.plans[name], baseline
        self.level, self.interval = options.level, options.interval
        self.confidence = None if self.interval is None else Confidence(self.level, self.interval)
        self.clustered, self.weighted = record.clustered, record.weighted
        self.of_slices = found is not record.whole
        self.rows, self.weights, self.trainings = found.rows, found.weights, found.trainings
        labelling = record.strata and record.strata.labelling
        call = self.plan.labels[0] if self.plan.threshold is None else True
        self._unknown: tuple[float, float | None] = labelling.unknown_to(name, call) if labelling else (0, 0)
        own, self._paired = found.models[[*record.plans].index(name)], dict[str, Paired]()
        self.found = own._replace(metrics=self.settled(own.metrics, tables=own.tables))

    @cached_property
    def table(self) -> EstimateTable:
        metrics = self.plan.selection.metrics
        return EstimateTable(metrics, self.found.metrics, self.found.tables, self.confidence)

    def __getstate__(self) -> dict[str, object]:
        # A summary that is yet to be built refers to the rows.
        return vars(self) | {"found": self.found._replace(summaries=[])}

    def settled(
        self, found: dict[str, Statistic], group: int | slice = slice(None), tables: Tables | None = None
    ) -> dict[str, Statistic]:
        """With what only a whole group shows: the range of its weights, and whether a slice is one cluster."""
        if self.weights is not None:
            metrics = [*self.plan.selection.metrics.values()]
            found = with_weights(metrics, found, of_group(self.weights, group), tables, self.plan.labels[0])
            if self._unknown[0]:
                # Those of single classes that were not asked for all run from 0 to 1.
                defined, own = self.plan.selection.metrics, of_group(self.weights, group)
                found = {
                    name: with_unknown(defined.get(name, HEADLINE[0]), each, *self._unknown, own, tables)
                    for name, each in found.items()
                }
        if self.of_slices and self.clustered and not self.trainings:
            found = {name: each.within_lone_clusters() for name, each in found.items()}
        return found

    @cached_property
    def miscalibrated(self) -> dict[int, list[Miscalibration]]:
        """By group."""
        if self.plan.kind != "binary":
            return {}
        return miscalibrated(self.plan.selection, self.found.metrics, self.table, self.confidence)

    @cached_property
    def is_one_cluster(self) -> Array:
        """By group."""
        numbers = [own.number for each in self.found.metrics.values() if (own := each.clustering)]
        return np.asarray(is_single(np.fmin.reduce([np.full(len(self.rows), np.inf), *numbers])))

    def paired(self, name: str) -> Paired | None:
        """How a metric's difference from the baseline varies in each group, if that was measured."""
        before = self._baseline.found.metrics.get(name) if self._baseline else None
        if name not in self._paired and before and (change := self.found.changes.get(name)):
            metric = self.plan.selection.metrics[name]
            self._paired[name] = Paired.of(metric, change, before, self.found.metrics[name])
        return self._paired.get(name)

    def rows_part(self, name: str, group: int) -> RowsPart:
        own = self.found.metrics[name].clustering
        freedom = own.freedom.item(group) if own else math.inf
        return RowsPart(self.level, freedom, self.interval == "published")

    def estimates(self, group: int) -> dict[str, Estimate]:
        pooled, metrics = self.table.of_group(group), self.plan.selection.metrics
        if self.trainings is None:
            return pooled
        found = self.trainings[group].models[self.name]
        return {
            name: averaged_estimate(metrics[name], each, found[name], self.rows_part(name, group))
            for name, each in pooled.items()
        }


class ModelReport:
    """One model on all the rows, or on one slice. Each part is worked out when it is first read."""

    def __init__(self, model: ModelAnalysis, group: int) -> None:
        self.model, self.plan, self.group, self.rows = model, model.plan, group, model.rows.item(group)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"summaries": self.summaries}

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return self.model.estimates(self.group)

    @cached_property
    def summaries(self) -> Summaries:
        found, weights = self.model.found.summaries_of(self.group), of_group(self.model.weights, self.group)
        return found._replace(set_aside=found.set_aside._replace(weights=weights))

    def left_out(self, metric: Metric) -> int:
        """How many rows the "samples" average skips, as the metric is undefined there."""
        tally, scores = self.summaries.confusion, self.summaries.ranking
        if isinstance(metric, CountMetric) and isinstance(tally, LabelTally):
            return int(np.isnan(class_values(metric, tally.row_cells)).sum())
        if isinstance(metric, ScoreMetric) and isinstance(scores, ScoreMatrix):
            negatives = ~scores.truth if scores.unjudged is None else ~scores.truth & ~scores.unjudged
            sides = {POSITIVES: scores.truth, NEGATIVES: negatives}
            return int(np.sum(~np.all([sides[side].any(axis=1) for side in metric.needs], axis=0)))
        return 0

    @property
    def rows_averaged(self) -> dict[str, int]:
        """Behind each metric whose "samples" average leaves some out."""
        metrics = self.plan.selection.metrics if self.plan.average == "samples" else {}
        return {name: self.rows - count for name in metrics if (count := self.left_out(metrics[name]))}

    @property
    def has_intervals(self) -> bool:
        return any(estimate.method for estimate in self.estimates.values())

    @property
    def is_tuned_here(self) -> bool:
        """Whether its threshold was chosen on these rows. The same table is, to all appearances, of the same rows."""
        if not ((tuned := self.plan.tuned_on) and tuned.rows == self.rows and (tables := self._tables)):
            return False
        return np.allclose(tuned.shares, tables.shares, rtol=1e-9, atol=0)

    @property
    def _clustered(self) -> bool:
        return self.model.clustered and not (self.model.of_slices and self.model.is_one_cluster[self.group])

    @property
    def _tables(self) -> Tables | None:
        tables = self.model.found.tables
        return tables and tables.at(self.group)

    @property
    def _tally(self) -> ClassTally | None:
        if self.model.found.tables is not None:
            return None
        return tally if isinstance(tally := self.summaries.confusion, ClassTally) else None

    @cached_property
    def undefined(self) -> dict[str, str]:
        """Why, for each metric that is NaN."""
        names = [name for name, each in self.estimates.items() if math.isnan(each.value)]
        tables = self._tables
        margins = counts.margins(tables.cells) if names and tables else {}
        return {
            name: self.plan.selection.metrics[name].why_undefined(margins)
            if math.isnan(self.model.found.metrics[name].value.item(self.group))
            else "some run has no value"
            for name in names
        }

    @cached_property
    def details(self) -> Details:
        plan, found = self.plan, self.model.found
        if tables := self._tables:
            return binary_details(plan, tables.cells)
        if found.queries:
            return query_details(plan, found.queries, self.group)
        tally, scores = self._tally, of_group(found.by_class, self.group)
        rows = class_rows(plan, tally, scores, self.model.of_slices, self._table_of)
        return class_details(plan, tally, rows, self._table_of)

    def _table_of(
        self, metrics: Sequence[Metric], found: dict[str, Statistic], tables: Tables | None
    ) -> EstimateTable:
        model, confidence = self.model, self.model.confidence
        if confidence and model.trainings:
            confidence = confidence._replace(level=level_for_folds(model.trainings[self.group], model.level))
        return EstimateTable(by_name(*metrics), model.settled(found, self.group), tables, confidence)

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must be told."""
        model, plan, group = self.model, self.plan, self.group
        said = [*self._of_order()]
        # Scores that run backwards are not to be recalibrated.
        off = [] if said and not model.of_slices else model.miscalibrated.get(group, [])
        said += [] if model.of_slices else _plan_notes(plan)
        if model.trainings:
            published = model.interval == "published"
            said += training_notes(model.trainings[group], model.name, plan.selection.main, published)
        if tables := self._tables:
            said += [*self._of_binary(tables), *self._of_calibration(off)]
        elif queries := model.found.queries:
            said += self._of_queries(queries)
        else:
            said += self._of_classes(self._tally)
        return [*said, *self._of_methods()]

    def _of_binary(self, tables: Tables) -> Iterator[str]:
        if self.is_tuned_here:
            yield notes.TUNED_HERE
        if accuracy := self.estimates.get(counts.accuracy.name):
            tp, fp, fn, tn = tables.cells.tolist()
            says_yes = tp + fn > fp + tn
            # Against a constant answer, only the rows answered otherwise can gain or lose.
            gained, lost = (tn, fn) if says_yes else (tp, fp)
            if gained <= lost * (1 + 1e-12):
                label = self.plan.labels[0 if says_yes else 1]
                answer = ("positive" if says_yes else "negative") if label is None else repr(label)
                yield _no_better_than_commonest(accuracy.value, accuracy.no_skill, answer)
        yield from self._of_values()
        sizes = (tables if self._clustered else tables.of_rows).sizes
        sides = {"positive": float(sizes.positives), "negative": float(sizes.negatives)}
        scarce = [
            f"{counted(n, 'cluster')} with {side}s" if self._clustered else counted(n, side)
            for side, size in sides.items()
            if size and (n := round(size)) < FEW_UNITS
        ]
        if scarce and self.has_intervals:
            few = "the equivalent of " * (self._clustered or self.model.weighted) + joined(scarce)
            yield f"With only {few}, too few for precise results, the intervals are wide and approximate."

    def _of_calibration(self, findings: Sequence[Miscalibration]) -> Iterator[str]:
        if findings:
            ways, evidence = joined([f"too {each.way}" for each in findings]), "; ".join(map(str, findings))
            yield f"The probabilities are clearly {ways}: {evidence}. Recalibrate them before reading them as risks."
        if ici.name not in self.estimates and is_in_one_bin(self.model.found.metrics, self.group):
            yield (
                "calibration_error cannot see much here: nearly all scores fall in one of its ten bins, where errors "
                f"cancel. {option('metrics', ['ici'])} needs no bins."
            )

    def _of_values(self) -> Iterator[str]:
        reasons = {}
        for name, estimate in self.estimates.items():
            if name in self.undefined:
                reasons[name] = f"undefined: {self.undefined[name]}"
            elif math.isinf(estimate.value) and (why := self.plan.selection.metrics[name].infinite_when):
                reasons[name] = f"infinite: {why}"
        for reason, names in notes.by_value(reasons).items():
            yield f"{joined(names)} {'are' if names[1:] else 'is'} {reason}."

    def _of_order(self) -> Iterator[str]:
        metric = next((name for name in OF_ORDER if name in self.estimates), None)
        if metric is not None and self.estimates[metric].high < self.estimates[metric].no_skill:
            rows = "a class's own rows tend to rank below the others"
            rows = "relevant rows tend to come last" if self.plan.kind == "query" else rows
            yield f"{metric} is clearly below that of a random order: {rows}."

    def _naming(self, marked: Array, words: str) -> list[str]:
        """A note that names the marked classes, if there are any."""
        classes = [self.plan.classes[place] for place in np.flatnonzero(marked).tolist()]
        return [words.format(some_classes(classes))] if classes else []

    def _of_classes(self, tally: ClassTally | None) -> Iterator[str]:
        if tally is not None:
            yield from self._of_answers(tally)
        elif self.model.found.by_class:
            is_absent = self.model.found.by_class.supports[self.group] == 0
            yield from self._naming(is_absent, "Left out of the averages, with no true rows: {}.")
        by_row = isinstance(tally, LabelTally) and self.plan.average == "samples" and tally
        if by_row and (empty := int((support(by_row.row_cells) == 0).sum())):
            yield (
                f"With no true label, {counted(empty, 'row is', 'rows are')} left out of recall and the ranking "
                "metrics. A row with no predicted label either is left out of every average over rows."
            )
        yield from self._of_values()
        if tally is None or not self.has_intervals:
            return
        units = tally.class_units if self._clustered else tally.row_units
        sizes = units(counts.MARGINS[counts.POSITIVES]).round()
        if not self._clustered and (sizes == 1).sum() > max(SUSPECT_CLASSES, self.rows / 2):
            yield "Most rows have a true label that no other row has, as IDs would."
            return
        is_scarce, few = (sizes > 0) & (sizes < FEW_OF_A_CLASS), f"fewer than {FEW_OF_A_CLASS}"
        are_rows = not (self._clustered or self.model.weighted)
        few = f"{few} rows" if are_rows else f"the equivalent of {few} independent cases"
        rough = f"{'their' if is_scarce.sum() > 1 else 'its'} figures are rough"
        yield from self._naming(
            is_scarce, f"With {few} of {{}}, {rough}, and so is any average that counts all classes alike."
        )

    def _of_answers(self, tally: ClassTally) -> Iterator[str]:
        cells, whole = tally.cells, tally.mass.item()
        supports, right = support(cells), cells[:, TP].sum()
        if isinstance(tally, PairTally) and counts.accuracy.name in self.estimates:
            commonest = int(supports.argmax())
            if right <= supports[commonest] * (1 + 1e-12):
                answer = shown(tally.classes[commonest])
                yield _no_better_than_commonest(right / whole, supports[commonest] / whole, answer)
        if invalid := tally.invalid():
            entries = np.unique(tally.placements.entries[tally.placements.labels >= len(tally.classes)])
            mass = tally.masses[entries].sum()
            share = f"{mass / whole * 100:.3g}%"
            by_weight = self.model.weighted
            rows = f"{share} of the weight" if by_weight else f"{counted(int(mass), 'row')} ({share})"
            answers = notes.answers(invalid, whole if by_weight else None)
            yield f"Invalid answers, outside the classes, count as wrong in {rows}: {answers}."
        is_true, is_given = supports > 0, cells[:, TP] + cells[:, FP] > 0
        yield from self._naming(
            ~is_true & ~is_given, "Neither true nor predicted, so left out of every average: {}."
        )
        yield from self._naming(
            ~is_true & is_given,
            "Predicted but never true, so counted as 0 in macro precision and F1, and left out of recall "
            "and the ranking metrics: {}.",
        )
        yield from self._naming(
            is_true & ~is_given, "Never predicted, so counted as 0 in the average of precision: {}."
        )

    def _of_queries(self, tally: QueryCounts) -> Iterator[str]:
        queries, empty = tally.queries.item(self.group), tally.empty.item(self.group)
        if any(skipped.item(self.group) < empty for skipped in tally.skipped.values()):
            has = "has no relevant row, and counts" if empty == 1 else "have no relevant row, and count"
            yield f"{empty:,} of {counted(queries, 'query', 'queries')} {has} in the means, as in trec_eval."
        causes = {
            metric.name: f"{skipped:,} of {queries:,} queries, for having {metric.skips}"
            for metric in self.plan.selection.of_type(QueryMetric)
            if 0 < (skipped := tally.skipped[metric.name].item(self.group)) < queries
        }
        for cause, names in notes.by_value(causes).items():
            yield f"{joined(names)} skip{'s' * (len(names) == 1)} {cause}."
        sizes = [round(self._units(name)) for name, estimate in self.estimates.items() if estimate.method]
        if sizes and min(sizes) < FEW_UNITS:
            nouns = ["question"] if self.plan.kind == "outcome" else ["query", "queries"]
            units = counted(min(sizes), *(["cluster"] if self._clustered else nouns))
            yield f"With the equivalent of only {units}, the intervals are wide and approximate."
        yield from self._of_values()

    def _units(self, name: str) -> float:
        return self.model.found.metrics[name].units.item(self.group)

    def _of_methods(self) -> Iterator[str]:
        """On the bootstrap and DeLong's interval: of the pooled rows, from which that of folds or runs is made."""
        estimates = self.model.table.of_group(self.group) if self.model.trainings else self.estimates
        gaps = {
            name: np.isnan(replicates[self.group]).mean()
            for name in estimates
            if (replicates := self.model.found.metrics[name].replicates) is not None
            and name not in self.undefined
        }
        if unfit := [name for name in gaps if estimates[name].method != "bootstrap"]:
            yield (
                f"For {joined(unfit)}, these rows have too few mistakes, clusters or rows of a class to be "
                "resampled. The default interval is given in place of the bootstrap's, if there is one."
            )
        if frequent := [name for name, share in gaps.items() if share > 0.01 and name not in unfit]:
            most = max(gaps[name] for name in frequent)
            yield f"Up to {most:.0%} of the bootstrap replicates leave {joined(frequent)} undefined, and are left out."
        by_delong = (name for name in self.plan.selection.main if estimates[name].method == "delong")
        if any(self._units(name) < FEW_UNITS - 0.5 for name in by_delong):
            yield "On so small a sample, DeLong's intervals are often too narrow. The default intervals are safer."


def _plan_notes(plan: MetricPlan) -> list[str]:
    """Those that hold for all the rows, and are not repeated in each slice."""
    tied = (
        f"In {counted(plan.ties, 'row')}, several classes share the top score, and the prediction is the one whose "
        f"label sorts first. With {option('k', 1)}, top_k_accuracy gives each tie its expected credit."
    )
    return [*plan.notes, *[tied] * bool(plan.ties)]


def _no_better_than_commonest(accuracy: float, no_skill: float, answer: str) -> str:
    return (
        f"Accuracy ({number(accuracy)}) is no better than always answering the commonest class, {answer} "
        f"({number(no_skill)}). Judge this model by recall, precision or MCC instead."
    )


def analyses(record: Record, found: Statistics, options: Options) -> dict[str, ModelAnalysis]:
    """By model, the baseline first."""
    models: dict[str, ModelAnalysis] = {}
    for name in record.plans:
        models[name] = ModelAnalysis(record, found, name, options, next(iter(models.values()), None))
    return models
