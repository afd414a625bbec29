"""The groups of flags that say where the rows are, what they mean, and what to measure."""

from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from fourfold.cli.commands import (
    INTERVALS,
    METRICS,
    READING,
    ROWS,
    Command,
    comma_lists,
    flag,
    one_or_many,
    one_or_named,
)
from fourfold.errors import InputError

if TYPE_CHECKING:
    from fourfold.sources.table import Table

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

    def options(self, table: "Table") -> dict[str, Any]:
        """Those about the rows, as `evaluate` takes them."""
        of_files = ("where", "table", "sheet", "na", "columns", "label_separator")
        given = self.given(READING, ROWS) | {"data": table}
        return {name: value for name, value in given.items() if name not in of_files}

    def opened(self, as_models: bool = False) -> "AbstractContextManager[Table]":
        """The table, which `data=` accepts. Standard input can be read only once, so it is opened only once."""
        from fourfold.sources import open_table
        from fourfold.sources.source import source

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
        named = [name for role in ("y_true", "y_score", "y_pred") for name in self.typed.get(role, ())]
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
    from fourfold.sources.source import expand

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
