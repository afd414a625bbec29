"""The commands. Each is a class: its help, its own flags, and the call that it makes of them."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

import fourfold
from fourfold import progress
from fourfold.analysis.gates import parse
from fourfold.api.evaluate import report_on_rows
from fourfold.cli.delivery import (
    BY_NAME,
    Attachment,
    Delivery,
    MeasuredDelivery,
    Reporting,
    WrongRowFlags,
    prepare_matplotlib,
)
from fourfold.cli.flags import (
    AVERAGE,
    LEVEL,
    POSITIVE,
    SCORE_TYPE,
    Columns,
    Problem,
    Rows,
    expanded,
    named,
    split_name,
    typed_models,
)
from fourfold.cli.parsing import (
    COLUMNS,
    GAPS,
    INTERVALS,
    METRICS,
    OUTPUT,
    READING,
    ROWS,
    Command,
    comma_lists,
    flag,
    number,
    one_or_named,
)
from fourfold.cli.running import REQUIREMENT_FAILED, emit, tell, tell_notes
from fourfold.errors import InputError, UnmatchedScoresError, UnmetGoalWarning, counted, option
from fourfold.functions.of_labels import confusion_of
from fourfold.functions.of_scores import ranking_of
from fourfold.measure.backends import load_all
from fourfold.measure.thresholding import opened_cuts
from fourfold.options import Options
from fourfold.output import CHART_FILE, SUMMARY_FILE, FileKind, check_outputs
from fourfold.reading.inputs import Model, Provenance
from fourfold.reading.outcomes import graded
from fourfold.reading.problem import BY_SUMMARY
from fourfold.results.evaluation import Comparison, Evaluation, with_gaps
from fourfold.results.leaderboard import save_board_plot
from fourfold.results.ranking import Summary, ThinnedRanking
from fourfold.results.result import Format, formatted
from fourfold.results.sample import check_sample_file
from fourfold.results.summary import core_of, set_aside_of
from fourfold.results.threshold_choice import ThresholdChoice
from fourfold.sources.model_tables import model_tables_of
from fourfold.thresholds.choice import choose, goal_of
from fourfold.thresholds.cuts import Cuts, TableCuts
from fourfold.views.document import printable
from fourfold.views.plots import check_drawing

_MODEL, _CELLS = "y_true y_score y_pred positive", "The four counts"


class Evaluate(Problem, Reporting, WrongRowFlags):
    """Measure one model, with error bars and warnings.

    FILE is CSV, TSV, JSON, JSON Lines, Parquet or xlsx, a folder or pattern of them, or - for standard input.
    Columns with usual names, such as label and score, need no flags. FILE may also be saved summaries, a CoNLL
    file, or a log of lm-eval or Inspect.
    """

    examples = """
    fourfold evaluate predictions.csv
    fourfold evaluate logs.parquet --label fraud --score model --by country
    fourfold evaluate digits.csv --label digit --score 'p_*' --html report.html
    fourfold evaluate test.csv --require 'recall >= 0.8' --format markdown
    fourfold evaluate attempts.csv --outcome passed --query task -k 2
    fourfold evaluate tagged.conll --entities
    """
    common = f"{_MODEL} threshold metrics by cluster format html"
    without = "model"

    gaps: list[str] = flag(GAPS, "METRIC", "Show each slice's metric minus the reference's. Repeatable.")
    reference: list[str] = flag(
        GAPS, "VALUE", "That slice; with --by-each, COL=VALUE for each column. Default: the largest."
    )
    require_each_gap: list[str] = flag(
        GAPS, "EXPR", "Exit with status 1 unless every gap meets this, such as 'fpr.high < 0.05'."
    )

    def _gap_metrics(self) -> list[str]:
        return [*comma_lists(self.gaps), *(parse(text).metric for text in self.require_each_gap)]

    def required_metrics(self) -> list[str]:
        return [*super().required_metrics(), *self._gap_metrics()]

    def execute(self) -> None:
        gaps = self._gap_metrics()
        if self.reference and not gaps:
            raise InputError("--reference is for gaps. Name their metric, such as --gaps recall.")
        if gaps and not (self.by or self.by_each):
            raise InputError("Gaps lie between slices. Name their column with --by.")
        thresholds = self.thresholds({}, {})
        if (summary := self.saved_summary()) is not None:
            self.conclude(fourfold.evaluate(summary, **thresholds, **self.measures()))
            return
        with self.opened() as table:
            options = self.options(table) | self.measures()
            try:
                result = fourfold.evaluate(
                    **options | ({} if "outcome" in options else self.one_model(table))
                )
            except UnmatchedScoresError as error:
                if self.y_score[1:]:
                    raise InputError(f"{error} If each --score is a model, use fourfold compare.") from error
                raise
            files = self.wrong_rows_file(result, table)
        self.conclude(with_gaps(result, gaps, self.reference), *files, each_gap=self.require_each_gap)


class EvaluateCounts(Reporting):
    """Measure a 2x2 table that you type in."""

    examples = """
    fourfold table --tp 26 --fp 14 --fn 15 --tn 58
    fourfold table --tp 26 --fp 14 --fn 15 --tn 58 --metric sensitivity,specificity --prevalence 0.02
    """
    # A typed table has no scores, queries, slices or classes to average.
    without = "average k weight_by skip_empty_queries max_fpr require_each_slice judge"

    tp: int = flag(_CELLS, "N", "True positives.")
    fp: int = flag(_CELLS, "N", "False positives.")
    fn: int = flag(_CELLS, "N", "False negatives.")
    tn: int = flag(_CELLS, "N", "True negatives.")

    def execute(self) -> None:
        self.conclude(fourfold.evaluate(fourfold.Confusion(**self.given(_CELLS)), **self.measures()))


class Compare(Problem, Reporting, WrongRowFlags):
    """Test whether other models beat a baseline.

    Each --score or --prediction is one model on the same rows, and the first is the baseline.
    So is each file, or each value of --model, if --on names the ID that matches their rows.
    Requirements are about the change: the challenger's metric minus the baseline's.
    --wrong-rows lists those that a challenger has wrong and the baseline right.
    """

    examples = """
    fourfold compare test.csv --label y --score old --score new
    fourfold compare test.csv --score old --score new --threshold new=0.4
    fourfold compare main.csv branch.csv --on id --require 'roc_auc.low > -0.01'
    fourfold compare long.csv --model model --on id
    fourfold compare digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
    fourfold compare test.csv --score a --score b --require 'roc_auc.low > 0'
    fourfold compare main.eval branch.eval
    """
    common = Evaluate.common

    y_score: list[str] = flag(
        COLUMNS,
        "COL",
        "One model's scores: a column, or a pattern for many classes. NAME=COL renames the model.",
    )
    y_pred: list[str] = flag(COLUMNS, "COL", "One model's predicted labels: a column, or NAME=column.")

    def execute(self) -> None:
        # Where each model has a column, several files after --join are the parts of one table.
        has_columns = any("," in ",".join(typed) for typed in (self.y_score, self.y_pred))
        with self.opened(as_models=not (has_columns and self.join)) as table:
            options, has_tables = self.options(table), model_tables_of(table) is not None
            if "outcome" not in options:
                typed = self.y_score + self.y_pred
                if not has_tables and len(typed) == 1 and not split_name(table, typed[0])[0]:
                    # One model is no comparison, so a lone list or pattern is a column for each model.
                    (self.y_score or self.y_pred)[:] = named(table, typed)
                options |= self.several_models(table, options if has_tables else None)
                # The first that was typed is the baseline, whichever its flag.
                names = [
                    name for role in self.typed if role in ("y_pred", "y_score") for name in options[role]
                ]
                options["y_pred"] = dict.fromkeys(names) | (options["y_pred"] or {}) or None
            result = fourfold.compare(**options, **self.measures())
            files = self.wrong_rows_file(result, table)
        self.conclude(result, *files)


class Rank(Problem, MeasuredDelivery):
    """Rank models, and name those that may be the best.

    The first --metric ranks them. If each model has a file of its own, give their ID column as --on, and name
    the files as FILE or, if the truth is apart, with --join. --score or --prediction is then the column in each.
    For a table in long form, give --model and --on.
    """

    examples = """
    fourfold leaderboard test.csv --label y --score 'xgb_*' --score baseline
    fourfold leaderboard runs/*.csv --on id --label y --score p --metric log_loss
    fourfold leaderboard long.csv --model model --on id
    fourfold leaderboard truth.csv --join 'answers/*.csv' --on id --prediction answer
    fourfold leaderboard digits.csv --label digit --score 'a=a_*' --score 'b=b_*'
    fourfold leaderboard qrels.txt --join 'runs/*' --html board.html
    fourfold leaderboard */samples_*.jsonl --outcome acc
    """
    common = f"{_MODEL} metrics join on format html"
    without = "by by_each"

    y_score: list[str] = flag(
        COLUMNS, "COL", "Scores: each column of a list or pattern is a model. NAME=PATTERN is one model."
    )
    y_pred: list[str] = flag(COLUMNS, "COL", "Predicted labels, named likewise.")
    plot: str | None = flag(OUTPUT, "FILE", "Also draw the intervals, as PNG, SVG or PDF.")

    def outputs(self) -> list[tuple[str | None, FileKind]]:
        return [*super().outputs(), (self.plot, CHART_FILE)]

    def execute(self) -> None:
        if self.plot is not None:
            prepare_matplotlib()
            check_drawing(self.plot)
        with self.opened(as_models=True) as table:
            options = self.options(table)
            options |= {} if "outcome" in options else self.several_models(table, options)
            result = fourfold.leaderboard(**options, **self.measures())
        charts = [] if self.plot is None else [Attachment(self.plot, partial(save_board_plot, result))]
        self.deliver(result, result.notes, *charts)


class FindSlices(Problem, WrongRowFlags):
    """Search for slices where a model is clearly worse.

    Given --score or --prediction twice, it finds where the second model regresses from the first.
    """

    examples = """
    fourfold find-slices predictions.csv
    fourfold find-slices logs.parquet --label y --score p --features city,amount
    fourfold find-slices test.csv --metric recall --threshold 0.2 --html out.html
    fourfold find-slices test.csv --label y --score old --score new
    """
    common = f"{_MODEL} features metric format html"
    without = "by by_each fold run model entities strict"

    y_score: list[str] = flag(COLUMNS, "COL", "A model's scores. For many classes, a list or a pattern.")
    features: list[str] = flag(
        COLUMNS, "COL", "The columns to search. Default: all others but IDs, text, folds and scores."
    )
    metric: str | None = flag(
        METRICS, "NAME", "What worse means. Default: error_rate, or log_loss for probabilities."
    )
    average: str | None = AVERAGE
    level: float | None = LEVEL
    limit: int | None = flag(METRICS, "N", "The most slices to report. Default: 5.")

    def execute(self) -> None:
        with self.opened(as_models=bool(self.outcome)) as table:
            options = self.options(table)
            if "outcome" not in options:
                are_two = max(len(self.y_score), len(self.y_pred)) == 2
                options |= self.several_models(table) if are_two else self.one_model(table)
            try:
                result = fourfold.find_slices(**options, **self.given(METRICS, INTERVALS))
            except UnmatchedScoresError as error:
                raise InputError(
                    f"{error} To search for regressions, give --score twice: two models at a time."
                ) from error
            files = self.wrong_rows_file(result, table)
        self.deliver(result, result.notes, *files)


# Cutting one column of scores


_BEST, _KEEP, _CUTS = "What to make best", "Constraints", "Where to cut"


class _OfScores(Columns, Rows, Delivery):
    without = "y_pred threshold abstain background"

    y_true: list[str] = flag(COLUMNS, "COL", "The true labels.")
    y_score: list[str] = flag(COLUMNS, "COL", "Scores, higher for positive.")


class ChooseThreshold(_OfScores):
    """Choose the threshold that serves a goal best.

    Constraints alone maximize recall, except that --min-recall alone maximizes specificity.
    If no threshold keeps them, the closest is shown and the exit status is 1. FILE may also be saved summaries.
    """

    examples = """
    fourfold threshold tuning.csv --maximize f1
    fourfold threshold tuning.csv --min-precision 0.9 --confidence 0.95
    fourfold threshold tuning.csv --fp-cost 1 --fn-cost 20 --max-alerts 500
    fourfold threshold tuning.csv --min-recall 0.95 --format value
    """

    maximize: str | None = flag(_BEST, "NAME", "A metric, such as f1, youden_j or mcc.")
    beta: float | None = flag(_BEST, "B", "F-beta, where recall counts B times as much.")
    fp_cost: float | None = flag(_BEST, "C", "The cost of a false positive, for least cost.")
    fn_cost: float | None = flag(_BEST, "C", "The cost of a false negative.")
    min_precision: float | None = flag(_KEEP, "P", "The least precision to accept.")
    min_recall: float | None = flag(_KEEP, "P", "The least recall to accept.")
    min_specificity: float | None = flag(_KEEP, "P", "The least specificity to accept.")
    max_alert_rate: float | None = flag(_KEEP, "P", "The largest share to call positive.")
    max_alerts: int | None = flag(_KEEP, "N", "The most of these cases to call positive.")
    confidence: float | None = flag(_KEEP, "P", "The chance that they hold on new data, such as 0.95.")
    format: Literal[Format, "value"] | None = flag(  # type: ignore[assignment]
        OUTPUT, "FORM", f"table, json, markdown, csv, or value for the threshold alone. {BY_NAME}"
    )

    def check(self) -> None:
        self.goal = {
            name: getattr(self, name) for name, each in self.flags.items() if each.heading in (_BEST, _KEEP)
        }
        goal_of(self.goal, 1)
        super().check()

    def execute(self) -> None:
        with (
            self._cuts() as (cuts, provenance, notes),
            warnings.catch_warnings(action="ignore", category=UnmetGoalWarning),
        ):
            choice = choose(cuts, self.goal)
        choice.notes.extend(notes)
        self.deliver(ThresholdChoice(choice, provenance), choice.notes)
        if not choice.met:
            tell(f"Failed: the goal cannot be met: {choice.goal}.")
            sys.exit(REQUIREMENT_FAILED)

    @contextmanager
    def _cuts(self) -> Iterator[tuple[Cuts, Provenance, list[str]]]:
        """The cuts of a table's or a summary's scores, where they came from, and the notes about them."""
        if (summary := self.saved_summary()) is not None:
            if not isinstance(summary, fourfold.Ranking):
                raise InputError("A threshold needs one score for each row. Summarize one --score column.")
            if self.confidence is not None:
                set_aside_of(summary).require_units("--confidence")
            yield TableCuts(core_of(summary)), Provenance(set_aside_of(summary).origin), []
            return
        with self.opened() as table:
            y_true, _, y_score, _ = self.one_model(table).values()
            if not (isinstance(y_true, str) and isinstance(y_score, str)):
                raise InputError(
                    "A threshold is for two classes. Give one --label column and one --score column."
                )
            options = Options(**self.options(table))
            with opened_cuts(y_true, Model("", None, y_score), options) as (cuts, inputs):
                yield cuts, inputs.provenance, inputs.notes


class TabulateGains(_OfScores):
    """Tabulate deciles, or several thresholds, with error bars.

    FILE may also be saved summaries.
    """

    examples = """
    fourfold gains predictions.csv
    fourfold gains test.csv --label fraud --score model --at 0.05,0.1,0.2 -o gains.xlsx
    """

    bins: int | None = flag(_CUTS, "N", "Into so many bins of equal size. Default: 10.")
    at: list[str] = flag(_CUTS, "T", "At these thresholds, such as 0.05,0.1.")
    level: float | None = LEVEL

    def execute(self) -> None:
        try:
            thresholds = [*map(number, comma_lists(self.at))] or None
        except ValueError:
            raise InputError(f"--at takes numbers, such as 0.05,0.1, and not {' '.join(self.at)}.") from None
        ranking: object = self.saved_summary()
        if ranking is None:
            with self.opened() as table:
                result = fourfold.evaluate(metrics="roc_auc", **self.one_model(table), **self.options(table))
            ranking = result.ranking
            tell_notes(result.notes)
        if not isinstance(ranking, fourfold.Ranking | ThinnedRanking):
            raise InputError("A table of gains needs two classes, and one score for each row.")
        self.deliver(ranking.table(self.bins, at=thresholds, **self.given(INTERVALS)), [])


# Before there are labels


_AIM, _ASSUMED = "The aim", "Assumed values, or a pilot"


class PlanSize(Problem, Delivery):
    """Find how many rows a test set needs.

    Give one aim, and either assumed values or a --pilot file. A parameter goes in METRIC: 'ndcg_at_k(5)'.
    """

    examples = """
    fourfold plan recall --expected 0.9 --prevalence 0.1 --margin 0.03
    fourfold plan recall --expected 0.9 --prevalence 0.1 --against 0.8 --power 0.9
    fourfold plan f1 --expected recall=0.8,precision=0.6 --prevalence 0.02 --margin 0.02
    fourfold plan roc_auc --pilot test.csv --score old --score new --difference 0.02
    """
    without = "by by_each model"

    metric: list[str] = flag(None, "METRIC")
    margin: float | None = flag(_AIM, "X", "The half-width of the interval.")
    difference: float | None = flag(_AIM, "X", "Show that two models differ by this much.")
    against: float | None = flag(_AIM, "X", "Show that the metric differs from this value.")
    power: float | None = flag(_AIM, "P", "The chance of showing either. Default: 0.8.")
    expected: list[str] = flag(
        _ASSUMED, "X", "The metric's value, or recall=X with specificity=X or precision=X."
    )
    prevalence: float | None = flag(_ASSUMED, "P", "The share of rows that will be positive.")
    correlation: float | None = flag(_ASSUMED, "R", "Between the two models' estimates. Default: 0.5.")
    files: list[str] = flag(_ASSUMED, "FILE", "Results to plan from, in place of those.", names=("--pilot",))
    y_score: list[str] = flag(COLUMNS, "COL", "One model's scores. Repeat it to plan a comparison.")
    average: str | None = AVERAGE
    level: float | None = LEVEL

    def execute(self) -> None:
        if self.metric[1:]:
            raise InputError(f"Name one metric. A file of results goes after {option('pilot')}.")
        for name in () if self.files else self.given(READING, COLUMNS, ROWS, METRICS):
            raise InputError(f"{option(name)} is about a file of results. Give one as {option('pilot')}.")
        options = self.given(_AIM, _ASSUMED, INTERVALS)
        options["expected"] = one_or_named("--expected", comma_lists(self.expected), float)
        pilot = self._measured() if options.pop("files", None) else None
        result = fourfold.plan(self.metric[0], pilot=pilot, **options)
        self.deliver(result, result.notes)

    def _measured(self) -> Evaluation | Comparison:
        with self.opened(as_models=bool(self.outcome)) as table:
            options = self.options(table) | self.given(METRICS)
            options["metrics"] = self.metric
            if "outcome" in options:
                return _of_outcomes(options)
            tell_notes(table.notes)
            for typed in (self.y_pred, self.y_score):
                # Beside one column of labels, a lone list of two columns is two models, as in `compare`.
                is_lone = len(typed) == 1 and "=" not in typed[0] and len(named(table, self.y_true)) < 2
                if is_lone and len(columns := named(table, typed)) == 2:
                    typed[:] = columns
            if self.y_pred[1:] or self.y_score[1:]:
                return fourfold.compare(**options | self.several_models(table))
            return fourfold.evaluate(**options | self.one_model(table))


def _of_outcomes(options: dict[str, Any]) -> Evaluation | Comparison:
    """Of one model or of several, whichever the pilot has."""
    with graded([], Options.of_call(None, **options), as_models=True) as questions:
        tell_notes(questions.options.data.notes)
        return (Comparison if questions.models[1:] else Evaluation)(report_on_rows(*questions))


class ChooseRows(Columns):
    """Choose the rows to label, so that few labels give true figures.

    It writes them in random order, says what margins to expect, and prints the command that evaluates them.
    """

    examples = """
    fourfold sample scored.parquet --score p --threshold 0.8 --size 1000 -o todo.csv
    fourfold sample scored.csv --score old --score new --size 500 -o todo.xlsx
    fourfold sample answers.csv --judge llm --size 200 -o todo.csv
    """
    common = "size output"
    without = "y_true label_separator fold_case"

    size: int = flag(OUTPUT, "N", "How many rows to choose.")
    output: str = flag(OUTPUT, "FILE", "A new .csv, .tsv, .parquet or .xlsx file.", names=("--output", "-o"))
    seed: int | None = flag(OUTPUT, "N", "The same seed chooses the same rows. Default: 0.")
    y_score: list[str] = flag(
        COLUMNS, "COL", "Scores; for many classes, a pattern: 'p_*'. Give two to compare models."
    )
    judge: str | None = flag(COLUMNS, "COL", "A cheap label or probability on every row.")
    label: str | None = flag(COLUMNS, "COL", "The column for the true labels. Default: label.")
    positive: str | None = POSITIVE
    score_type: list[str] = SCORE_TYPE

    def execute(self) -> None:
        check_sample_file(self.output)
        with self.opened() as table:
            options = self.options(table)
            labels, scores = typed_models(table, self.y_pred), typed_models(table, self.y_score)
            is_named = any(split_name(table, entry)[0] for entry in self.y_score + self.y_pred)
            if is_named or len(labels) > 1 or len(scores) == 2:
                options |= {"y_pred": labels, "y_score": scores} | self.thresholds(labels, scores)
            else:
                for role in self.typed.keys() & {"y_pred", "y_score"}:
                    options[role] = {"model": named(table, getattr(self, role))}
                options |= self.thresholds({}, {})
            result = fourfold.sample(
                size=self.size, judge=self.judge, y_true=self.label, seed=self.seed or 0, **options
            )
        result.save(self.output)
        tell(f"Wrote {self.output}")
        emit(f"{formatted(result, 'table', sys.stdout)}\n{printable(result.command(self.output))}\n")


# Saved summaries


class _Saving(Command):
    output: str = flag(OUTPUT, "FILE", "The summary to write, such as day.ffs.", names=("--output", "-o"))

    def check(self) -> None:
        check_outputs([(self.output, SUMMARY_FILE)], self.paths())

    def save(self, summary: Summary) -> None:
        summary.save(self.output)
        tell(f"Wrote {self.output}: a summary of {counted(summary.rows, 'row')}")


class Summarize(Columns, Rows, _Saving):
    """Save a summary of rows, to merge and evaluate later.

    FILE is any table that `fourfold evaluate` reads. A summary is of scores or of predicted labels.
    """

    examples = """
    fourfold summarize monday.csv -o monday.ffs
    fourfold summarize shard.parquet --label fraud --score model --cluster user -o shard.ffs
    """
    common = "y_true y_score y_pred positive output"
    without = "threshold"

    def execute(self) -> None:
        if self.y_score and self.y_pred and not self.needs_predictions:
            raise InputError("A summary is of --score or of --prediction. Make a summary of each.")
        with self.opened() as table:
            truth, predicted, scores, _ = self.one_model(table).values()
            if predicted and scores and not self.needs_predictions:
                predicted = None
                tell("Using the scores. For a summary of the predicted labels, give --prediction.")
            options, models = Options(**self.options(table)), [Model("", predicted, scores)]
            if options.flatten and options.cluster is None:
                raise InputError(
                    "With --flatten, a summary needs --cluster, an ID for each sequence or image. "
                    "Their numbers in this file would clash with those in the next."
                )
            instead = "Summarize fewer at a time and merge the summaries"
            inputs = load_all("Making a summary", truth, models, options, instead, BY_SUMMARY)
        progress.listener.get()("Summarizing", None)
        summary = (confusion_of if scores is None else ranking_of)(inputs)
        tell_notes(inputs.notes)
        self.save(summary)


class Merge(_Saving):
    """Merge saved summaries into one.

    SUMMARY is a file from `fourfold summarize`, or a folder or pattern of them.
    """

    examples = """
    fourfold merge monday.ffs tuesday.ffs -o both.ffs
    fourfold merge 'days/*.ffs' -o month.ffs
    """

    files: list[str] = flag(None, "SUMMARY...")

    def paths(self) -> list[str]:
        return expanded(self.files)

    def execute(self) -> None:
        progress.listener.get()("Merging", None)
        self.save(fourfold.merge(self.files))
