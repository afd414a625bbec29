"""The commands that come before the labels: `plan` sizes a test set, and `sample` chooses its rows."""

import sys
from typing import TYPE_CHECKING, Any

import fourfold
from fourfold.cli.commands import (
    COLUMNS,
    INTERVALS,
    METRICS,
    OUTPUT,
    READING,
    ROWS,
    comma_lists,
    flag,
    one_or_named,
)
from fourfold.cli.delivery import Delivery
from fourfold.cli.flags import (
    AVERAGE,
    LEVEL,
    POSITIVE,
    SCORE_TYPE,
    Columns,
    Problem,
    named,
    split_name,
    typed_models,
)
from fourfold.cli.running import emit, tell, tell_notes
from fourfold.errors import InputError, option

if TYPE_CHECKING:
    from fourfold.results.evaluation import Comparison, Evaluation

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

    def _measured(self) -> "Evaluation | Comparison":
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


def _of_outcomes(options: dict[str, Any]) -> "Evaluation | Comparison":
    """Of one model or of several, whichever the pilot has."""
    from fourfold.api.evaluate import report_on_rows
    from fourfold.options import Options
    from fourfold.reading.outcomes import graded
    from fourfold.results.evaluation import Comparison, Evaluation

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
        from fourfold.results.result import formatted
        from fourfold.results.sample import check_sample_file
        from fourfold.views.document import printable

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
