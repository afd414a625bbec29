"""The way from a call's arguments to its report."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fourfold.analysis.report import Report
from fourfold.analysis.reporting import report_of
from fourfold.analysis.standings import Standings, standings_of
from fourfold.arrays import Values
from fourfold.errors import UndefinedMetricWarning, option
from fourfold.measure.memory.standings import study_jointly
from fourfold.measure.memory.study import study_rows, study_summary
from fourfold.measure.plans import TunedThreshold
from fourfold.measure.record import Study
from fourfold.measure.selection import SummaryFunction
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.tables import load
from fourfold.results.threshold_choice import ThresholdChoice, tuning_table, usable_threshold
from fourfold.results.wrapping import public_confusion, public_ranking
from fourfold.summaries.bundle import Summaries
from fourfold.wording import meaning_notes


def report_on_rows(y_true: Values, models: list[Model], options: Options) -> Report:
    return report_of(_study(y_true, models, with_plain_thresholds(options)), options)


def standings_on_rows(inputs: Inputs, options: Options) -> Standings:
    return standings_of(study_jointly(inputs, with_plain_thresholds(options), call_own), options)


def report_on_summary(summaries: Summaries, notes: Sequence[str], options: Options) -> Report:
    if options.interval not in ("auto", None):
        summaries.set_aside.require_units(option("interval", options.interval))
    if summaries.set_aside.loose_elements and options.interval is not None:
        options, notes = replace(options, interval=None), [*notes, str(meaning_notes.loose_elements())]
    study = study_summary(summaries, with_plain_thresholds(options), call_own)
    return report_of(study._replace(notes=[*notes, *study.notes]), options)


def _study(y_true: Values, models: list[Model], options: Options) -> Study:
    if options.data is None:
        return study_rows(load(y_true, models, options), options, call_own)
    from fourfold.measure.backends import backend_or_options, with_implied_columns

    with backend_or_options(y_true, models, options) as way:
        if isinstance(way, Options):
            way = with_implied_columns(way)
            return study_rows(load(y_true, models, way), way, call_own)
        from fourfold.measure.distributed.study import study_unloaded
        from fourfold.measure.thresholding import RankingSource, with_source

        return with_source(
            study_unloaded(way, y_true, models, options),
            RankingSource(y_true, models, options, way.table.version),
        )


def with_plain_thresholds(options: Options) -> Options:
    """A chosen threshold becomes its number, and the table by which the rows that it was tuned on are known."""

    def plain(given: object) -> object:
        if isinstance(given, Mapping):
            return {name: plain(each) for name, each in given.items()}
        return (
            TunedThreshold(usable_threshold(given), tuning_table(given))
            if isinstance(given, ThresholdChoice)
            else given
        )

    return options if options.threshold is None else replace(options, threshold=plain(options.threshold))


def call_own(metric: SummaryFunction, summaries: Summaries) -> float:
    summary = public_confusion(summaries) if summaries.ranking is None else public_ranking(summaries)
    with warnings.catch_warnings(action="ignore", category=UndefinedMetricWarning):
        return float(metric.function(summary))
