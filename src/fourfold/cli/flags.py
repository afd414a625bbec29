"""The groups of flags that say where the rows are, which columns to read, what they mean, and what to measure."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Literal

import fourfold
from fourfold.api.compare import model_columns, taken_columns
from fourfold.cli.parsing import (
    COLUMNS,
    INTERVALS,
    METRICS,
    READING,
    ROWS,
    WRONG_ROWS,
    Command,
    comma_lists,
    flag,
    number,
    one_or_many,
    one_or_named,
)
from fourfold.cli.running import tell
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.binning import UNITS, Binning, bins, period
from fourfold.options import Options
from fourfold.reading.questions import logs_in, refuse_scores_as_answers
from fourfold.results.ranking import Summary
from fourfold.sources import open_table
from fourfold.sources.model_tables import model_tables_of
from fourfold.sources.source import expand, source
from fourfold.sources.table import Table, guess_columns, named_as
from fourfold.summaries.saved.reading import is_summary

_ANSWERS = ("y_true", "y_pred", "y_score")
# Flags that commands also take apart from their group
LEVEL = flag(INTERVALS, "P", "The confidence level. Default: 0.95.")
AVERAGE = flag(METRICS, "HOW", "Over classes: macro, micro, weighted or (multi-label) samples.")
POSITIVE = flag(ROWS, "LABEL", "The positive class. Not needed for 0/1, -1/1 or true/false.")
SCORE_TYPE = flag(
    ROWS,
    "TYPE",
    "probability, logit, confidence, higher or lower. MODEL=TYPE sets one model's.",
    partial(one_or_named, "--score-type"),
)


class Source(Command):
    files: list[str] = flag(None, "FILE...")
    where: str | None = flag(READING, "SQL", "Read only the rows that meet this, such as \"country = 'DE'\".")
    join: list[str] = flag(READING, "FILE", "A second table, matched by --on. Several files are its parts.")
    on: list[str] = flag(
        READING, "COL", "The ID column of both tables; a,b for several; row_number for none.", one_or_many
    )
    table: list[str] = flag(
        READING, "NAME", "The table of a DuckDB or SQLite file. A second is for --join, or another model."
    )
    sheet: str | None = flag(READING, "NAME", "The sheet of a workbook.")
    na: list[str] = flag(READING, "CODE", "Codes for a missing value, such as NA,999.")
    columns: list[str] = flag(READING, "A,B,C", "The names of the columns, if FILE has no header.")
    label_separator: str | None = flag(READING, "TEXT", "What stands between a cell's labels, such as '|'.")
    encoding: str | None = flag(READING, "NAME", "If text is not UTF-8: gbk, utf-16, cp1252...")
    fold_case: bool = flag(READING, None, "Treat labels that differ only by case as one.")
    memory_limit: str | None = flag(
        READING, "SIZE", "Larger input goes through the disk. Default: half the memory."
    )

    def options(self, table: Table) -> dict[str, Any]:
        """Those about the rows, as `evaluate` takes them."""
        of_files = ("where", "table", "sheet", "na", "columns", "label_separator")
        given = self.given(READING, ROWS) | {"data": table}
        return {name: value for name, value in given.items() if name not in of_files}

    def opened(self, as_models: bool = False) -> AbstractContextManager[Table]:
        """The table, which `data=` accepts. Standard input can be read only once, so it is opened only once."""
        na = [code for typed in self.na for code in typed.split(",")]
        # --sheet is for whichever of the two tables is a workbook, and --table for a database.
        for_join = _names_workbook(self.join)
        sheet = self.sheet if _names_workbook(self.files) or not for_join else None
        # Where models may have a table each, so may one database.
        are_models = as_models and self.on and not self.join and self.table[1:]
        *tables, joined = (*self.table, None) if are_models else self._tables()
        of_cells = partial(source, na=na, label_separator=self.label_separator)
        of_files = partial(of_cells, self.files, sheet=sheet, columns=comma_lists(self.columns) or None)
        join = (
            of_cells(self.join, sheet=self.sheet if for_join else None, table=joined) if self.join else None
        )
        if outcomes := self.typed.get("outcome"):
            # Where each model has a column, several files are the parts of one table.
            as_models &= not (outcomes[1:] or {*",="} & {*outcomes[0]})
        named = [name for role in _ANSWERS for name in self.typed.get(role, ())]
        return open_table(
            [of_files(table=name) for name in tables],
            join=join,
            on=self.on or None,
            encoding=self.encoding,
            memory_limit=self.memory_limit,
            as_models=as_models,
            model=getattr(self, "model", None),
            where=self.where,
            named=outcomes or named,
            query=getattr(self, "query", None) if outcomes else None,
        )

    def _tables(self) -> tuple[str | None, ...]:
        """That of FILE, and that of --join."""
        from fourfold.sources.formats import is_database

        if len(self.table) > (2 if self.join else 1):
            raise InputError("--table takes one name for FILE, and one for --join.")
        if len(self.table) == 1 and self.join and not is_database(self.files[0]):
            return None, self.table[0]
        return (*self.table, None, None)[:2]

    def paths(self) -> list[str]:
        return expanded([*self.files, *self.join])


def expanded(typed: list[str]) -> list[str]:
    return [path for given in typed for path in expand(given)]


def _names_workbook(paths: list[str]) -> bool:
    return any(path.lower().endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")) for path in paths)


def _classes(typed: list[str]) -> list[str]:
    """Where the flag is repeated, each is one class, so that a name may hold a comma."""
    return typed if typed[1:] else comma_lists(typed)


def _or_empty(labels: list[str]) -> list[str | None]:
    return [label or None for label in labels]


class Rows(Command):
    positive: str | None = POSITIVE
    classes: list[str] = flag(ROWS, "A,B,C", "The classes. Any other prediction is wrong.", _classes)
    weights: str | None = flag(ROWS, "COL", "Sampling weights. Their scale does not matter.")
    counts: str | None = flag(ROWS, "COL", "How many identical cases each row stands for.")
    cluster: str | None = flag(ROWS, "COL", "The customer, patient or other source of several rows.")
    strata: str | None = flag(ROWS, "COL", "In a stratified sample, the group that each row was drawn from.")
    missing: Literal["error", "drop", "invalid", "unlabelled"] | None = flag(
        ROWS,
        "HOW",
        "For gaps: error (the default), drop, invalid (no prediction is wrong), unlabelled (few rows have a truth).",
    )
    score_type: list[str] = SCORE_TYPE
    ignore: list[str] = flag(
        ROWS, "LABEL", "Leave out rows with this true label; '' is an empty cell. Repeatable.", _or_empty
    )
    abstain: list[str] = flag(
        ROWS, "LABEL", "A prediction that means no answer; '' is an empty cell. Repeatable.", _or_empty
    )
    background: str | None = flag(ROWS, "LABEL", "A class to leave out of averages.")
    flatten: bool = flag(ROWS, None, "Cells hold lists, and each element is a row.")
    class_axis: int | None = flag(ROWS, "N", "In nested lists of scores, the classes' axis. Rows are axis 0.")


class Measures(Command):
    metrics: list[str] = flag(METRICS, "NAME", "A metric to show, or 'all', or 'default'. Repeatable.")
    average: str | None = AVERAGE
    beta: float | None = flag(METRICS, "B", "Adds fbeta, where recall counts B times as much.")
    k: int | None = flag(METRICS, "N", "The cut-off of the metrics at k.", names=("-k", "--k"))
    weight_by: str | None = flag(
        METRICS, "HOW", "How queries count in grouped_auc: rows, positives or equal."
    )
    skip_empty_queries: bool = flag(
        METRICS, None, "Leave out queries with no relevant row or nothing returned, which score 0."
    )
    max_fpr: float | None = flag(METRICS, "P", "Adds partial_auc, up to this false positive rate.")
    prevalence: float | None = flag(METRICS, "P", "Adds PPV and NPV at this prevalence.")
    judge: list[str] = flag(
        ROWS,
        "COL",
        "A cheap label of every row, where few have a truth. Or MODEL=COL.",
        partial(one_or_named, "--judge"),
    )
    level: float | None = LEVEL
    interval: Literal["auto", "published", "exact", "delong", "bootstrap", "none"] | None = flag(
        INTERVALS, "HOW", "auto (the default), published, exact, delong, bootstrap or none."
    )
    replicates: int | None = flag(INTERVALS, "N", "For --interval bootstrap. Default: 1000.")
    seed: int | None = flag(INTERVALS, "N", "For --interval bootstrap. Default: 0.")

    def check(self) -> None:
        for name in ("replicates", "seed"):
            if name in self.typed and self.interval != "bootstrap":
                raise InputError(f"--{name} is for the bootstrap. Add --interval bootstrap, or leave it out.")
        self.measures()
        super().check()

    def required_metrics(self) -> list[str]:
        """Those that other flags name. They are measured in any case."""
        return []

    def measures(self) -> dict[str, Any]:
        chosen, required = comma_lists(self.metrics), self.required_metrics()
        return self.given(METRICS, INTERVALS) | {
            "metrics": [*(chosen or ["default"]), *required] if required else chosen or None,
            "interval": None if self.interval == "none" else self.interval or "auto",
        }


class Columns(Source):
    y_true: list[str] = flag(
        COLUMNS, "COL", "The true labels. Several 0/1 columns make a multi-label problem."
    )
    y_score: list[str] = flag(
        COLUMNS, "COL", "Scores, higher for positive. For many classes, repeat it or give a pattern: 'p_*'."
    )
    y_pred: list[str] = flag(COLUMNS, "COL", "Predicted labels.")
    threshold: list[str] = flag(
        COLUMNS, "T", "Positive means score >= T; 0.5 for probabilities. NAME=T sets one model's or label's."
    )

    @property
    def is_about_scores(self) -> bool:
        return "y_pred" in self.without or bool({"threshold", "query"} & {*self.typed})

    @property
    def needs_predictions(self) -> bool:
        return "abstain" in self.typed or self.typed.get("score_type") == ("confidence",)

    def one_model(self, table: Table) -> dict[str, Any]:
        """The columns that were named. Those that were not are taken if their names leave no doubt."""
        given = {role: named(table, getattr(self, role)) for role in _ANSWERS}
        guess = guess_columns([c for c in table.columns if not any(c in names for names in given.values())])
        has_answer = self.y_pred or self.y_score
        if (has_answer or self.is_about_scores) and not self.needs_predictions:
            guess.pop("y_pred", None)
        if has_answer:
            guess.pop("y_score", None)
        found = self._completed(table, given, guess)
        return {role: one_or_many(names) for role, names in found.items()} | self.thresholds({}, {})

    def _completed(
        self, table: Table, given: dict[str, list[str]], guess: dict[str, str]
    ) -> dict[str, list[str]]:
        guessed = {role: [guess[role]] for role in _ANSWERS if role in guess and not given[role]}
        found = given | guessed
        if not found["y_true"] or not (found["y_pred"] or found["y_score"]):
            raise self._unnamed(table, found)
        if guessed and not table.trec:
            tell(f"Going by the column names: {' '.join(option(*each) for each in guessed.items())}")
        return found

    def _unnamed(self, table: Table, found: dict[str, list[str]]) -> InputError:
        """Ends in a command with blanks. A guess at them could lead to a wrong number."""
        if table.trec and not self.join:
            kind, other = ("a TREC run", "QRELS") if table.trec == "run" else ("TREC judgements", "RUN")
            return InputError(f"{table.name} is {kind}. Name the other file too, with --join {other}.")
        wanted = ["the true labels (--label)"] * (not found["y_true"])
        found, hint = found | {"y_true": found["y_true"] or ["COLUMN"]}, ""
        if not (found["y_pred"] or found["y_score"]):
            wanted.append(
                "the scores (--score)"
                + " or predicted labels (--prediction)" * ("y_pred" not in self.without)
            )
            found["y_score"] = ["COLUMN"] * (2 if self.name in ("compare", "leaderboard") else 1)
            hint = " Many classes have a score each, as in --score 'p_*'."
            if wanted[1:] and "outcome" in self.flags:
                hint += " Answers that are already graded need only --outcome."
        models = named_as("model", table.columns)[:1]
        if found["y_score"] == ["COLUMN"] * 2 and not self.on and (models or self.paths()[1:]):
            each = f"value of {shown(models[0])}" if models else "file"
            hint = f" If each {each} is a model, name the ID that matches their rows (--on)."
            found["y_score"] = [guess_columns(table.columns).get("y_score", "COLUMN")]
            found |= {"model": models, "on": named_as("id", table.columns)[:1] or ["COLUMN"]}
        return InputError(
            f"Say which column holds {', and which '.join(wanted)}.{hint}\n"
            f"The columns are {listed(table.columns, 40)}.\n"
            f"Try this, with a name for any COLUMN:\n  {self.line_with(found)}"
        )

    def several_models(self, table: Table, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Each entry is one model. Given the other `options`, so is each column of a list, and each table.

        Only models that have a table each are guessed, since the order of columns would not say which is the baseline.
        """
        given = {"y_true": named(table, self.y_true), "y_pred": self.y_pred, "y_score": self.y_score}
        guess = {role: name for role, name in guess_columns(table.columns).items() if role == "y_true"}
        if not (self.y_pred or self.y_score) and (models := model_tables_of(table)):
            guesses = [guess_columns(own.columns) for own in models.sides]
            guess |= {r: guesses[0][r] for r in ("y_pred", "y_score") if all(r in each for each in guesses)}
            if "y_score" in guess and self.is_about_scores:
                guess.pop("y_pred", None)
        found = self._completed(table, given, guess)
        truth = one_or_many(found["y_true"])
        taken = None if options is None else taken_columns(truth, Options(**options))
        labels, scores = (typed_models(table, found[role], taken) for role in ("y_pred", "y_score"))
        answers = {"y_true": truth, "y_pred": labels or None, "y_score": scores or None}
        return answers | self.thresholds(labels, scores)

    def thresholds(self, labels: Mapping[str, object], scores: Mapping[str, object]) -> dict[str, Any]:
        """From one T for all the models that have only scores, one T for each in order, or NAME=T."""
        scored = [name for name in scores if name not in labels]
        if not (self.threshold and scored):
            return {"threshold": one_or_named("--threshold", self.threshold, number)}
        values = [one_or_named("--threshold", [entry], number) for entry in self.threshold]
        by_name = {name: value for each in values if isinstance(each, dict) for name, value in each.items()}
        unnamed = [each for each in values if not isinstance(each, dict)]
        if len(unnamed) <= 1 and len(by_name) == len(values) - len(unnamed):
            return {"threshold": {name: value for name in scored for value in unnamed} | by_name}
        if len(unnamed) == len(values) == len(scored):
            return {"threshold": dict(zip(scored, unnamed, strict=True))}
        raise InputError(
            f"It is unclear which of the {len(values)} thresholds goes with which of the "
            f"{counted(len(scored), 'model')} with scores. Give each once, as --threshold NAME=T."
        )

    def saved_summary(self) -> Summary | None:
        """The merged files, or None if they are tables."""
        # Of the summaries, and of the tables
        first = {is_summary(path): path for path in reversed(expanded(self.files))}
        if True not in first:
            return None
        if False in first:
            raise InputError(
                f"{first[True]} is a saved summary, and {first[False]} is not. Name summaries alone, or tables alone."
            )
        for name, value in self.given(COLUMNS, READING, ROWS, WRONG_ROWS).items():
            if name != "threshold" and (name, value) != ("missing", "error"):
                raise InputError(
                    f"{option(name)} does not apply to a saved summary, which has no columns or rows to choose "
                    "from. Leave it out, or name the table."
                )
        return fourfold.merge(self.files)


class Problem(Columns, Rows):
    query: str | None = flag(
        COLUMNS, "COL", "The search query that each row was ranked for, or the question it attempts."
    )
    by: list[str] = flag(
        COLUMNS,
        "COL",
        "Slice by this column, its bins (age:40,65 or age:4) or periods (date:week). Repeatable.",
    )
    by_each: list[str] = flag(COLUMNS, "COL", "As --by, but each column apart, not crossed.")
    fold: str | None = flag(COLUMNS, "COL", "For out-of-fold predictions, each row's fold.")
    run: str | None = flag(COLUMNS, "COL", "Each row's seed, sample or repeat. --cluster names the case.")
    model: str | None = flag(
        COLUMNS, "COL", "In a table in long form, each row's model. --on names its case."
    )
    outcome: list[str] = flag(
        COLUMNS, "COL", "Pass or fail, or credit from 0 to 1, in place of labels. One for each model."
    )
    entities: bool = flag(ROWS, None, "Score whole spans of tags such as B-PER, as conlleval does.")
    strict: bool = flag(ROWS, None, "With --entities, leave out ill-formed spans.")

    def options(self, table: Table) -> dict[str, Any]:
        """With `outcome` among them, there is no truth or answer to name. A harness's log needs no flag for that."""
        given = self.given(COLUMNS).items()
        options = super().options(table) | {name: value for name, value in given if name not in _ANSWERS}
        if options.pop("strict", False):
            if not self.entities:
                raise InputError("--strict is for spans of tags. Add --entities, or leave it out.")
            options["entities"] = "strict"
        for name in options.keys() & {"by", "by_each", "features"}:
            options[name] = _slice_columns(table, options[name])
        refuse_scores_as_answers(
            table, [name for name in self.y_pred + self.y_score if name in table.columns]
        )
        has_labels = self.y_true or self.y_pred or self.y_score
        if self.outcome and has_labels:
            raise InputError(
                "--outcome takes the place of --label, --prediction and --score. Leave those out."
            )
        if self.outcome or (not has_labels and logs_in(table)):
            options["outcome"] = _outcomes(table, self.outcome)
        return options


def _entries(table: Table, typed: list[str]) -> list[str]:
    """Each is a column, or else a comma list."""
    is_whole = {entry: "," not in entry or table.has(entry) for entry in typed}
    return [name for entry in typed for name in ([entry] if is_whole[entry] else comma_lists([entry]))]


def named(table: Table, typed: list[str]) -> list[str]:
    """The columns, where `*` stands for any text."""
    names = [name for entry in _entries(table, typed) for name in table.matching(entry)]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"The column {shown(twice[0])} is named twice. Name it once.")
    return names


def split_name(table: Table, entry: str) -> tuple[str, str]:
    """The two sides of NAME=COLUMNS. The name is empty if there is none, or if a column is called just that."""
    name, is_named, columns = entry.partition("=")
    return (name, columns) if is_named and not table.has(entry) else ("", entry)


def _each_once(models: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [name for name, times in Counter(name for name, _ in models).items() if times > 1]:
        raise InputError(f"The model {shown(twice[0])} is given twice. Give each model once.")
    return dict(models)


def typed_models(table: Table, typed: list[str], taken: list[str] | None = None) -> dict[str, Any]:
    """Each model's columns, by its name. With `taken`, each other column of a list or pattern is a model."""
    entries = [split_name(table, entry) for entry in typed]
    if taken is not None:
        plain = _entries(table, [columns for name, columns in entries if not name])
        unnamed = model_columns(table, "--score", plain or None, taken).items()
        return _each_once([*unnamed, *((name, comma_lists([columns])) for name, columns in entries if name)])
    models = []
    for name, columns in entries:
        found = named(table, [columns])
        models.append(
            (name or (columns.strip("*_-. ") or columns if found[1:] else found[0]), one_or_many(found))
        )
    return _each_once(models)


def _outcomes(table: Table, typed: list[str]) -> str | list[str] | dict[str, str] | None:
    entries = [split_name(table, entry) for entry in typed]
    if any(name for name, _ in entries):
        return _each_once([(name or column, column) for name, column in entries])
    return one_or_many(_entries(table, typed))


def _slice_columns(table: Table, typed: list[str]) -> list[str | Binning]:
    typed = [part for entry in typed for part in _parts(table, entry)]
    plain = [entry for entry in typed if ":" not in entry or table.has(entry)]
    named(table, plain)  # refuses a column that is named twice
    return [
        column
        for entry in typed
        for column in (named(table, [entry]) if entry in plain else [_binning(table, entry)])
    ]


def _parts(table: Table, entry: str) -> list[str]:
    """In `sex,age:40,65,date:week`, a comma separates columns unless it lies among edges or in a format."""
    if found := re.fullmatch("(.*?)(:[^:%]*%.*)", entry):
        *others, last = _parts(table, found[1])
        return [entry] if table.has(entry) else [*others, last + found[2]]
    if ":" not in entry or table.has(entry) or table.has(entry.rpartition(":")[0]):
        return [entry]
    parts: list[str] = []
    for piece in entry.split(","):
        if parts and ":" in parts[-1] and ":" not in piece and not (piece and table.has(piece)):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return parts


def _binning(table: Table, typed: str) -> Binning:
    if found := re.fullmatch(f"(.*):({'|'.join(UNITS)})(?::(.*))?", typed, re.S):
        return period(table.resolve(found[1]), found[2], found[3])  # type: ignore[arg-type]
    name, _, rule = typed.rpartition(":")
    column = table.resolve(name)
    try:
        edges = int(rule) if rule.isdecimal() else [*map(number, rule.removesuffix(",").split(","))]
    except ValueError:
        raise InputError(
            f"Cannot read {shown(typed)}. After the colon come edges (40,65 or, for one edge, 65,), a number of "
            f"bins (4), or one of {joined(list(UNITS))}."
        ) from None
    return bins(column, edges)
