"""The commands that measure models: `evaluate`, `table`, `compare`, `leaderboard` and `find-slices`."""

from functools import partial

import fourfold
from fourfold.cli.commands import COLUMNS, GAPS, INTERVALS, METRICS, OUTPUT, comma_lists, flag
from fourfold.cli.delivery import Attachment, MeasuredDelivery, Reporting, WrongRowFlags, prepare_matplotlib
from fourfold.cli.flags import AVERAGE, LEVEL, Problem, named, split_name
from fourfold.errors import InputError, UnmatchedScoresError
from fourfold.output import CHART_FILE, FileKind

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
    common = f"{_MODEL} threshold metrics by cluster format html require"
    without = "model"

    gaps: list[str] = flag(GAPS, "METRIC", "Show each slice's metric minus the reference's. Repeatable.")
    reference: list[str] = flag(
        GAPS, "VALUE", "That slice; with --by-each, COL=VALUE for each column. Default: the largest."
    )
    require_each_gap: list[str] = flag(
        GAPS, "EXPR", "Exit with status 1 unless every gap meets this, such as 'fpr.high < 0.05'."
    )

    def _gap_metrics(self) -> list[str]:
        from fourfold.analysis.gates import parse

        return [*comma_lists(self.gaps), *(parse(text).metric for text in self.require_each_gap)]

    def required_metrics(self) -> list[str]:
        return [*super().required_metrics(), *self._gap_metrics()]

    def execute(self) -> None:
        from fourfold.results.evaluation import with_gaps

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
        result = with_gaps(result, gaps, self.reference) if gaps else result
        self.conclude(result, *files, each_gap=self.require_each_gap)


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
        from fourfold.sources.model_tables import model_tables_of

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
        from fourfold.results.leaderboard import save_board_plot
        from fourfold.views.plots import check_drawing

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
