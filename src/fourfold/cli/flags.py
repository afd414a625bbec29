"""The flags that commands share, in groups. A command takes a group as one parameter (see `commands.command`)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import click

from fourfold import progress
from fourfold.cli.commands import flag
from fourfold.errors import InputError, shown

if TYPE_CHECKING:
    from fourfold.sources import Table

T = TypeVar("T")
# The headings of the help
COLUMNS = "Columns"
READING = "Reading files"
ROWS = "What the rows mean"
METRICS = "Metrics"
INTERVALS = "Intervals"
OUTPUT = "Output"


Label = Annotated[
    list[str] | None, flag(COLUMNS, "COL", "The true labels. Several 0/1 columns make a multi-label problem.")
]
By = Annotated[
    list[str] | None,
    flag(
        COLUMNS,
        "COL",
        "Slice by this column, its bins (age:40,65 or age:4) or periods (date:week). Repeatable.",
    ),
]
ByEach = Annotated[list[str] | None, flag(COLUMNS, "COL", "As --by, but each column apart, not crossed.")]
Query = Annotated[
    str | None,
    flag(COLUMNS, "COL", "The search query that each row was ranked for, or the question it attempts."),
]
Fold = Annotated[str | None, flag(COLUMNS, "COL", "For out-of-fold predictions, each row's fold.")]
Run = Annotated[
    str | None,
    flag(COLUMNS, "COL", "The seed, sample or repeat that gave each row. --cluster names the case."),
]
ModelColumn = Annotated[
    str | None, flag(COLUMNS, "COL", "In a table in long form, each row's model. --on names its case.")
]
Level = Annotated[float, flag(INTERVALS, "P", "The confidence level.")]
Average = Annotated[
    str | None, flag(METRICS, "HOW", "Over classes: macro, micro, weighted or (multi-label) samples.")
]
ModelThresholds = Annotated[
    list[str] | None, flag(COLUMNS, "T", "Positive means score >= T. NAME=T sets it for one model.")
]


@dataclass
class Source:
    """Where the rows are."""

    files: Annotated[list[str], flag(None, "FILE...", "")]
    where: Annotated[
        str | None, flag(READING, "SQL", "Read only the rows that meet this, such as \"country = 'DE'\".")
    ] = None
    join: Annotated[
        list[str] | None,
        flag(READING, "FILE", "A second table, matched by the column --on. Several files are its parts."),
    ] = None
    on: Annotated[
        list[str] | None,
        flag(READING, "COL", "The ID column of both tables; a,b for several; row_number for none."),
    ] = None
    table: Annotated[
        list[str] | None,
        flag(
            READING, "NAME", "The table of a DuckDB or SQLite file. A second is for --join, or another model."
        ),
    ] = None
    sheet: Annotated[str | None, flag(READING, "NAME", "The sheet of a workbook.")] = None
    na: Annotated[list[str] | None, flag(READING, "CODE", "Codes for a missing value, such as NA,999.")] = (
        None
    )
    columns: Annotated[
        list[str] | None, flag(READING, "A,B,C", "The names of the columns, if FILE has no header.")
    ] = None
    label_separator: Annotated[
        str | None, flag(READING, "TEXT", "What stands between the labels in one cell, such as '|'.")
    ] = None
    encoding: Annotated[str | None, flag(READING, "NAME", "If text is not UTF-8: gbk, utf-16, cp1252...")] = (
        None
    )
    fold_case: Annotated[bool, flag(READING, None, "Treat labels that differ only by case as one.")] = False
    memory_limit: Annotated[
        str | None, flag(READING, "SIZE", "Larger input goes through the disk. Default: half the memory.")
    ] = None

    def flags(self) -> dict[str, object]:
        """Those that were given."""
        return {name: value for name, value in asdict(self).items() if name != "files" and value}

    def options(self) -> dict[str, Any]:
        """As `evaluate` takes them, without `data`."""
        of_files = ("files", "where", "table", "sheet", "na", "columns", "label_separator")
        options = {name: value for name, value in asdict(self).items() if name not in of_files}
        return options | {"on": self.on[0] if self.on and len(self.on) == 1 else self.on or None}

    @contextmanager
    def opened(self, as_models: bool = False, model: str | None = None) -> Iterator["Table"]:
        """The table, which `data=` accepts. Standard input can be read only once, so it is opened only once."""
        from fourfold.sources import open_table
        from fourfold.sources.source import source

        na = [code for typed in self.na or [] for code in typed.split(",")]
        # --sheet is for whichever of the two tables is a workbook, and --table for a database.
        for_join = _names_workbook(self.join or [])
        sheet = self.sheet if _names_workbook(self.files) or not for_join else None
        # Where models may have a table each, so may one database.
        models = (
            self.table if as_models and self.on and not self.join and self.table and self.table[1:] else []
        )
        tables = [None, None] if models else self._tables()
        of_cells = partial(source, na=na, label_separator=self.label_separator)
        of_files = partial(of_cells, self.files, sheet=sheet, columns=comma_lists(self.columns) or None)
        data = [of_files(table=name) for name in models or tables[:1]]
        join = self.join and of_cells(self.join, sheet=self.sheet if for_join else None, table=tables[1])
        typed = click.get_current_context().params
        named = [name for role in ("label", "score", "prediction") for name in typed.get(role) or []]
        options = self.options()
        options |= {"join": join, "where": self.where, "model": model, "named": named}
        if outcomes := typed.get("outcome"):
            # Where each model has a column, several files are the parts of one table.
            as_models &= not (outcomes[1:] or {*",="} & {*outcomes[0]})
            options |= {"named": outcomes, "query": typed["query"]}
        del options["fold_case"]  # it is about labels, wherever they come from
        with open_table(data, progress=progress.listener.get(), as_models=as_models, **options) as table:
            yield table

    def _tables(self) -> Sequence[str | None]:
        """That of FILE, and that of --join."""
        from fourfold.sources.formats import is_database

        names: list[str | None] = [*self.table] if self.table else [None]
        if len(names) > (2 if self.join else 1):
            raise InputError("--table takes one name for FILE, and one for --join.")
        if names[1:]:
            return names
        for_join = self.table and self.join and not is_database(self.files[0])
        return [None, *names] if for_join else [*names, None]

    def paths(self) -> list[str]:
        """Every file that will be read."""
        from fourfold.sources.paths import expand

        return [path for given in (*self.files, *(self.join or [])) for path in expand(given)]


def _names_workbook(paths: list[str]) -> bool:
    return any(path.lower().endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")) for path in paths)


@dataclass
class Rows:
    """What the rows mean."""

    positive: Annotated[
        str | None, flag(ROWS, "LABEL", "The positive class. Not needed for 0/1, -1/1 or true/false.")
    ] = None
    classes: Annotated[
        list[str] | None, flag(ROWS, "A,B,C", "The classes. Any other prediction is invalid, and wrong.")
    ] = None
    weight: Annotated[str | None, flag(ROWS, "COL", "Sampling weights. Their scale does not matter.")] = None
    count: Annotated[str | None, flag(ROWS, "COL", "How many identical cases each row stands for.")] = None
    cluster: Annotated[
        str | None, flag(ROWS, "COL", "The customer, patient or other source of several rows.")
    ] = None
    strata: Annotated[
        str | None, flag(ROWS, "COL", "In a stratified sample, the group that each row was drawn from.")
    ] = None
    missing: Annotated[
        Literal["error", "drop", "invalid", "unlabelled"],
        flag(
            ROWS,
            "HOW",
            "For gaps: error, drop, invalid (no prediction is wrong), unlabelled (few rows have a truth).",
        ),
    ] = "error"
    score_type: Annotated[
        list[str] | None,
        flag(ROWS, "TYPE", "probability, logit, confidence, higher or lower. MODEL=TYPE sets one model's."),
    ] = None
    ignore: Annotated[
        list[str] | None,
        flag(ROWS, "LABEL", "Leave out rows with this true label; '' is an empty cell. Repeatable."),
    ] = None
    abstain: Annotated[
        list[str] | None,
        flag(ROWS, "LABEL", "A prediction that means no answer; '' is an empty cell. Repeatable."),
    ] = None
    background: Annotated[str | None, flag(ROWS, "LABEL", "A class to leave out of averages.")] = None
    flatten: Annotated[bool, flag(ROWS, None, "Cells hold lists, and each element is a row.")] = False
    class_axis: Annotated[
        int | None, flag(ROWS, "N", "In nested lists of scores, the axis of the classes. Rows are axis 0.")
    ] = None

    def _meaning(self) -> dict[str, object]:
        """Those that were given."""
        found = {
            "score_type": one_or_named("--score-type", self.score_type, str),
            "ignore": [label or None for label in self.ignore or []] or None,
            "abstain": [label or None for label in self.abstain or []] or None,
            "background": self.background,
            "flatten": self.flatten or None,
            "class_axis": self.class_axis,
        }
        return {name: value for name, value in found.items() if value is not None}

    def options(self) -> dict[str, Any]:
        # Where the flag is repeated, each is one class, so that a name may hold a comma.
        classes = comma_lists(self.classes) if self.classes and len(self.classes) == 1 else self.classes
        return {
            "positive": self.positive,
            "classes": classes or None,
            "weights": self.weight,
            "counts": self.count,
            "cluster": self.cluster,
            "strata": self.strata,
            "missing": self.missing,
            **self._meaning(),
        }


@dataclass
class Measures:
    """What to measure, and how surely."""

    metric: Annotated[
        list[str] | None, flag(METRICS, "NAME", "A metric to show, or 'all', or 'default'. Repeatable.")
    ] = None
    average: Average = None
    beta: Annotated[float | None, flag(METRICS, "B", "Adds fbeta, where recall counts B times as much.")] = (
        None
    )
    k: Annotated[int | None, flag(METRICS, "N", "The cut-off of the metrics at k.", "-k", "--k")] = None
    weight_by: Annotated[
        str | None, flag(METRICS, "HOW", "How queries count in grouped_auc: rows, positives or equal.")
    ] = None
    skip_empty_queries: Annotated[
        bool,
        flag(METRICS, None, "Leave out queries with no relevant row or nothing returned, which score 0."),
    ] = False
    max_fpr: Annotated[
        float | None, flag(METRICS, "P", "Adds partial_auc, up to this false positive rate.")
    ] = None
    prevalence: Annotated[float | None, flag(METRICS, "P", "Adds PPV and NPV at this prevalence.")] = None
    judge: Annotated[
        list[str] | None,
        flag(ROWS, "COL", "A cheap label of every row, where few have a truth. Or MODEL=COL."),
    ] = None
    level: Level = 0.95
    interval: Annotated[
        Literal["auto", "published", "exact", "delong", "bootstrap", "none"],
        flag(INTERVALS, "HOW", "auto, published, exact, delong, bootstrap or none."),
    ] = "auto"
    replicates: Annotated[int | None, flag(INTERVALS, "N", "For --interval bootstrap. Default: 1000.")] = None
    seed: Annotated[int | None, flag(INTERVALS, "N", "For --interval bootstrap. Default: 0.")] = None

    def options(self, required: list[str] | None = None) -> dict[str, Any]:
        """`required` are the metrics that requirements name: they are measured in any case."""
        options = asdict(self)
        for name in ("replicates", "seed"):
            if options[name] is None:
                del options[name]
            elif self.interval != "bootstrap":
                raise InputError(f"--{name} is for the bootstrap. Add --interval bootstrap, or leave it out.")
        if judge := one_or_named("--judge", options.pop("judge"), str):
            options["judge"] = judge
        chosen = comma_lists(options.pop("metric"))
        metrics = [*(chosen or ["default"]), *required] if required else chosen
        return options | {
            "metrics": metrics or None,
            "interval": None if self.interval == "none" else self.interval,
        }


def one_or_named(name: str, typed: list[str] | None, read: Callable[[str], T]) -> T | dict[str, T] | None:
    """Of a flag that takes one VALUE, or NAME=VALUE any number of times."""
    pairs = [entry.rpartition("=") for entry in dict.fromkeys(typed or [])]
    try:
        found = {key: read(value) for key, _, value in pairs}
    except ValueError:
        raise InputError(
            f"{name} takes a number or NAME=number, not {shown(' '.join(typed or []))}."
        ) from None
    if len(found) < len(pairs) or ("" in found and len(found) > 1):
        raise InputError(
            f"{name} takes one value, but is given more than once. To give several, name each: NAME=VALUE."
        )
    return found.get("", found or None)


def comma_lists(values: list[str] | None) -> list[str]:
    entries = [entry.strip() for value in values or [] for entry in value.split(",")]
    if "" in entries:
        raise InputError(
            f"The list {shown(' '.join(values or []))} has an empty entry. Remove the stray comma."
        )
    return entries
