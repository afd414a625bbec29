"""Everything about one model in one call, and the way from any call's arguments to its report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Unpack, cast

from fourfold.analysis.report import Report, report_of
from fourfold.arrays import Values
from fourfold.batches.accumulator import Accumulator, held_by
from fourfold.errors import InputError, option
from fourfold.functions.arguments import ReportOptions, spelled_out
from fourfold.measure.memory.record import record_rows, record_summary
from fourfold.measure.plans import TunedThreshold
from fourfold.options import Options, Use, options_for
from fourfold.reading.entities import Tokens, checked_for_tags, entities_of
from fourfold.reading.inputs import Inputs, Model
from fourfold.reading.tables import load
from fourfold.results.evaluation import Evaluation
from fourfold.results.ranking import Summary, public_summary, unwrap
from fourfold.results.threshold_choice import ThresholdChoice, tuning_table, usable_threshold
from fourfold.summaries.bundle import Summaries

if TYPE_CHECKING:
    from fourfold.measure.distributed.backend import Backend


def report_on_rows(y_true: Values, models: list[Model], options: Options) -> Report:
    if options.entities:
        return _report_on_tokens(all_tokens(y_true, models, options), options)
    options = with_plain_thresholds(options)
    with rows_or_backend(y_true, models, options) as way:
        if isinstance(way, Inputs):
            return report_of(record_rows(way, options), options)
        from fourfold.measure.distributed.record import record_unloaded
        from fourfold.measure.thresholding import RankingSource

        report = report_of(record_unloaded(way, y_true, models, options), options)
        return replace(report, ranked_from=RankingSource(y_true, models, options, way.table.version))


@contextmanager
def rows_or_backend(y_true: Values, models: list[Model], options: Options) -> Iterator[Inputs | Backend]:
    """The rows, unless they are on Spark or too many to load."""
    if options.data is None:
        yield load(y_true, models, options)
        return
    from fourfold.measure.backends import backend_or_options, with_implied_columns

    with backend_or_options(y_true, models, options) as way:
        yield load(y_true, models, with_implied_columns(way)) if isinstance(way, Options) else way


def all_tokens(y_true: Values, models: list[Model], options: Options) -> Tokens:
    with rows_or_backend(y_true, models, checked_for_tags(options)) as way:
        if isinstance(way, Inputs):
            return cast(Tokens, way)
        raise way.refusal(option("entities", True), "Use a part of the rows")


def _report_on_tokens(tokens: Tokens, options: Options) -> Report:
    from fourfold.analysis.entities import entity_report, for_entities

    options, entities = for_entities(options), entities_of(tokens, options.entities == "strict")
    return entity_report(report_of(record_rows(entities.inputs, options), options), entities)


def _report_on_summary(summaries: Summaries, said: Sequence[str], options: Options) -> Report:
    if options.interval not in ("auto", None):
        summaries.set_aside.require_units(option("interval", options.interval))
    if summaries.set_aside.loose_elements and options.interval is not None:
        loose = (
            "The rows are elements of sequences or images, which are not independent, so there are no intervals. "
            f"To get them, build the summary with {option('cluster')}, an ID for each sequence or image."
        )
        options, said = replace(options, interval=None), [*said, loose]
    record = record_summary(summaries, with_plain_thresholds(options))
    return report_of(record._replace(notes=[*said, *record.notes]), options)


def with_plain_thresholds(options: Options) -> Options:
    """A chosen threshold becomes its number, and the table by which the rows that it was tuned on are known."""

    def plain(given: object) -> object:
        if isinstance(given, Mapping):
            return {name: plain(each) for name, each in given.items()}
        if isinstance(given, ThresholdChoice):
            return TunedThreshold(usable_threshold(given), tuning_table(given))
        return given

    return options.but(threshold=plain(options.threshold), present=public_summary)


@spelled_out
def evaluate(
    y_true: Values = None, y_pred: Values = None, y_score: Values = None, **given: Unpack[ReportOptions]
) -> Evaluation:
    """Measure a model: each metric with its interval and no-skill baseline, and notes on what could mislead.

    Args:
        y_true: The true labels, or a summary (such as a `Confusion`) or an `Accumulator` in place of all the rows.
        y_pred: The predicted labels.
        y_score: Scores, higher for more positive; for many classes, a column for each.
        outcome: In place of those three, how well each answer went: pass or fail, or credit from 0 to 1. A list for
            each question holds its attempts. A harness's log in `data` needs none, unless it has several scores.
        entities: Score whole spans of tags such as B-PER. True reads them as conlleval does, and "strict" leaves out
            ill-formed spans. Give a list for each sentence, or a token a row with its sentence as `cluster`.
        positive: The positive label. Not needed for 0 and 1, -1 and 1, or booleans. Among grades, the lowest relevant.
        classes: The classes, in the order of the score columns. Other predictions count as wrong.
        threshold: `score >= threshold` means positive. By default 0.5, if the scores lie in [0, 1].
            Pass what `choose_threshold` returns, and a note says if these are the rows it was tuned on.
            With several labels to a row, it may map each label to its own.
        score_type: "probability", "logit", "confidence" (in the label of `y_pred`), or a marker for which "higher"
            or "lower" is positive.
        ignore: True labels whose rows are left out, such as -100. In a matrix of labels, they mask one cell.
        abstain: Predicted labels that mean no answer. Metrics are of the other rows, beside `answer_rate`.
        background: A class to leave out of averages. Mistakes to and from it still count.
        flatten: Every element of a mask or sequence is a row, and the first axis is the default `cluster`.
        class_axis: The axis of `y_score` that runs over the classes, where the shapes leave it in doubt.
        weights: Sampling weights. Their scale does not matter.
        counts: How many identical cases each row stands for.
        cluster: What makes rows dependent, such as a customer or patient.
        strata: In a stratified sample, the part of the population from which each row or cluster was drawn.
        by: One or more columns to slice by, or `bins` or a `period` of them. Several are crossed.
        by_each: The same, but each column is sliced apart, under one correction for all.
        query: The search query or user that each row was ranked for. With `outcome`, the question it attempts.
        skip_empty_queries: Leave out queries with no relevant row or nothing returned. By default they score 0.
        fold: For out-of-fold predictions, each row's fold. Metrics are averaged over the folds.
        run: The training, sample or repeat that gave each row. Each case has a row in each run, and
            `cluster` names the case.
        missing: "drop" leaves incomplete rows out and says how many; by default they are an error.
            With `classes`, "invalid" counts an empty prediction as a wrong answer. With "unlabelled", the rows that
            have a truth stand for the others that have the same prediction, range of score, stratum and judge.
        judge: A cheap label or score of every row, such as a language model's, which makes few true labels go further.
            It implies "unlabelled". In a comparison it may map each model to its own.
        metrics: The metrics' names, "all", "default", your own `metric`, or functions of the `Ranking` (else the
            `Confusion`).
        average: Over classes: "macro" (the default), "micro", "weighted" or, for multi-label rows, "samples".
        beta: Adds `fbeta`.
        k: The cut-off of the metrics at k; with `query`, 10 by default.
        weight_by: How queries count in `grouped_auc`: by "rows" (the default), "positives" or "equal".
        max_fpr: Adds `partial_auc`.
        prevalence: Adds `ppv_at_prevalence` and `npv_at_prevalence`.
        level: The confidence level of the intervals.
        interval: "auto", "published" (only methods that can be cited), "exact" (Clopper-Pearson),
            "delong", "bootstrap" or None.
        replicates: How many bootstrap replicates to draw.
        seed: The bootstrap's seed.
        data: A path, glob, list of paths, frame or Spark DataFrame. The other arguments then name its columns.
        join: A second file or frame, matched with `data` by the ID column `on`. With `query`, unmatched rows count.
        on: That ID column, or a list of them. TREC files need none.
        encoding: The encoding of text files, if not UTF-8.
        fold_case: Treat labels that differ only by case as one.
        memory_limit: Files that need more than this, such as "1GB", go through the disk. Default: half the memory.

    >>> import fourfold as ff
    >>> result = ff.evaluate(ff.Confusion(tp=26, fp=14, fn=15, tn=58))
    >>> print(result["recall"])
    0.6341 [0.4812, 0.7641]
    """
    options = Options.of_call(y_true, **given)
    if options.outcome is not None:
        from fourfold.reading.outcomes import graded

        with graded([y_true, y_pred, y_score], options) as questions:
            return Evaluation(report_on_rows(*questions))
    if isinstance(y_true, Summary | Accumulator):
        if y_pred is not None or y_score is not None:
            raise InputError(
                "A summary already holds the predictions. Pass it alone, or pass the true labels."
            )
        held, said, options = (
            held_by(y_true, options) if isinstance(y_true, Accumulator) else (y_true, [], options)
        )
        if isinstance(held, Tokens):
            return Evaluation(_report_on_tokens(held, options))
        options.refuse(
            options_for(Use.ROWS), "a summary has no rows, so it must be given when the summary is built"
        )
        return Evaluation(_report_on_summary(unwrap(held), said, options))
    if y_pred is None and y_score is None:
        saved = isinstance(y_true, str | PathLike) and options.data is None
        raise InputError(
            f"Give predicted labels as {option('y_pred')}, or scores as {option('y_score')}."
            + " For a saved summary, pass fourfold.load(path)." * saved
        )
    return Evaluation(report_on_rows(y_true, [Model("", y_pred, y_score)], options))
