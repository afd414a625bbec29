"""A file, several files, a frame or a join as the rest of fourfold sees it: columns that are found by name."""

from __future__ import annotations

import json
import math
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, pairwise
from typing import Literal, NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, counted, joined, listed, option, shown
from fourfold.inputs.column import Column, as_text
from fourfold.inputs.groups import group_numbers, group_rows, one_of_each
from fourfold.inputs.numbers import widened
from fourfold.sources.labels import Declared, clean_labels

Role = Literal["label", "number", "key"]
TrecFormat = Literal["run", "qrels"]
# Which rows: the first, one of each kind, or all that have some values in the first column, such as the lowest
Look = Literal["first", "distinct", "lowest"]
Record = dict[str, object]  # one row, in plain Python values
LOOK_ROWS = 5000
_BITS_BEYOND_CHANCE = 36
# The ID columns of TREC files
QUERY, DOCUMENT = "query", "doc"
# The columns that `sample` adds
STRATUM, WEIGHT = "stratum", "weight"
# Given as the ID of tables that have none, it matches their rows by position.
ROW_NUMBER = "row_number"


# Compared without case, spaces, hyphens or underscores.
_USUAL_NAMES = {
    "y_true": "label labels ytrue y truth true groundtruth gold goldlabel target actual truelabel trueclass "
    "actuallabel actualclass 标签 真实标签 真实值",
    "y_score": "score scores yscore yprob yproba prob proba probability predprob predproba ypredprob "
    "ypredproba predictedprobability 分数 得分 概率 预测概率",
    "y_pred": "prediction predictions ypred yhat pred preds predicted predlabel predclass predictedlabel "
    "predictedclass 预测 预测标签",
}
_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split()}
# Of the columns that say what a row is, compared by their letters and digits alone
_TELLING_NAMES = {
    "id": "id idx index row rowindex uid uuid guid qid case item sample example doc file filename image patient",
    "model": "model modelname modelid modelversion system method algorithm classifier estimator learner learnerid "
    "checkpoint config filter",
    "repeat": "repeat rep repetition replicate run runid seed trial attempt iteration epoch",
    "fold": "fold folds foldid kfold cvfold testfold resample",
    "split": "split set subset dataset datasplit partition phase stage",
    "count": "count counts n freq frequency cases len countstar",
    # What a writer adds to a table of counts
    "aside": "column1 unnamed0 percent percentage prop proportion share",
}
_KINDS = {name: kind for kind, names in _TELLING_NAMES.items() for name in names.split()}


class Request(NamedTuple):
    column: str
    role: Role


class Log(NamedTuple):
    """What a harness for language models says of its run."""

    model: str
    task: str
    id: str  # the column that names each sample
    scores: Sequence[str]  # the columns that say how well each went
    reducers: Sequence[str] = ()  # of a sample's attempts, unless it is just the mean
    status: str = "success"


class Loaded(NamedTuple):
    labels: dict[str, Column]
    numbers: dict[str, Column]
    keys: dict[str, Column]
    # Turns a label that the user typed or passed into the form that the label columns hold.
    label: Callable[[Label], Label]


def named_as(kind: str, columns: Iterable[str]) -> list[str]:
    """Those with a usual name for an ID, a model, a repeat, a fold, a split or a count."""

    def kind_of(name: str) -> str | None:
        ends_in_id = re.search(r"[\W_](id|Id|ID)$|[a-z]I[dD]$", name)
        return _KINDS.get(re.sub(r"[\W_]", "", loose(name)), "id" if ends_in_id else None)

    return [name for name in columns if kind_of(name) == kind]


def usual_role(name: str) -> str | None:
    return _ROLES.get(re.sub("[_-]", "", loose(name)))


def guess_columns(columns: Sequence[str]) -> dict[str, str]:
    """The roles that just one column has a usual name for."""
    found = {role: [name for name in columns if usual_role(name) == role] for role in _USUAL_NAMES}
    return {role: names[0] for role, names in found.items() if len(names) == 1}


@lru_cache(1024)  # the files of a table repeat their names
def loose(name: str) -> str:
    """A name without its case and spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def find(name: str, columns: Sequence[str], where: str) -> int:
    """The position of the column with this name, or else with this name apart from case and spaces."""
    matches = [index for index, column in enumerate(columns) if column == name]
    if len(matches) > 1:
        raise InputError(f"{where} has {len(matches)} columns named {shown(name)}. Rename all but one.")
    wanted = loose(name)
    matches = matches or [index for index, column in enumerate(columns) if loose(column) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        alike = listed(columns[index] for index in matches)
        raise InputError(f"{shown(name)} could be any of the columns {alike} of {where}. Name one exactly.")
    import difflib

    by_loose_name = {loose(column): column for column in columns}
    close = difflib.get_close_matches(wanted, by_loose_name, n=2)
    hint = f" Did you mean {' or '.join(shown(by_loose_name[each]) for each in close)}?" if close else ""
    present = f"Its columns are {listed(columns, 40)}." if columns else "It has no columns."
    raise InputError(f"{where} has no column {shown(name)}.{hint} {present}")


def cells_of(column: Column) -> list[object]:
    """With None for a gap. A float32 of 0.7 stays 0.7, and so on its side of a threshold."""
    values, levels, gaps = column.values, column.levels, column.missing()
    cells = (widened(values, np.dtype(np.float64)) if values.dtype.kind == "f" else values).tolist()
    for row in () if gaps is None else np.flatnonzero(gaps).tolist():
        cells[row] = None
    return cells if levels is None else [None if code is None else levels[code] for code in cells]


def texts_of(column: Column) -> list[str | None]:
    return [cell if cell is None or type(cell) is str else as_text(cell) for cell in cells_of(column)]


def is_varied(rows: Sequence[object]) -> bool:
    """Whether another file could not have the same rows by chance, as a few labels or sorted ones can."""
    changes = sum(row != following for row, following in pairwise(rows))
    return changes * math.log2(len({*rows}) or 1) >= _BITS_BEYOND_CHANCE


class Table:
    """Named columns. A subclass fetches them; labels are cleaned here, wherever each came from."""

    def __init__(self, columns: list[str], origin: list[str], *, from_file: bool) -> None:
        self.columns = columns
        self.origin = origin
        self.notes: list[str] = []
        self.from_file = from_file
        self.conditions: set[str] = set()  # the columns that its rows were chosen by
        self.version: object = None  # differs once one of its files is written to
        self.is_checked = False  # for being a table of cases
        self.trec: TrecFormat | None = None  # of a join, that of either side
        self.log: Log | None = None  # of one of the `parts`, if a harness wrote it
        self.given_as: str | None = None  # its option, where a join's two frames would have one name

    @property
    def name(self) -> str:
        """The table as a message names it."""
        if self.given_as and not self.from_file:
            return f"{self.origin[0]} in {self.given_as}"
        if len(self.origin) > 2:
            return f"{self.origin[0]} (with {counted(len(self.origin) - 1, 'more file')})"
        return " with ".join(self.origin) if self.from_file else f"the {joined(self.origin)}"

    def has(self, name: str) -> bool:
        """Apart from case and spaces."""
        return loose(name) in map(loose, self.columns)

    def resolve(self, name: str) -> str:
        """The real name of a column."""
        self.discover(str(name))
        return self.columns[find(str(name), self.columns, self.name)]

    def matching(self, pattern: str, passed_over: Container[str] = ()) -> list[str]:
        """The column of this name, or those that match it, where `*` stands for any text.

        `passed_over` are the `loose` names of columns that no pattern stands for.
        """
        if "*" not in pattern or self.has(pattern):
            return [self.resolve(pattern)]
        only_stars = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
        found = [name for name in self.columns if fnmatchcase(name.casefold(), only_stars)]
        if found := [name for name in found if loose(name) not in passed_over]:
            return found
        raise InputError(
            f"No column of {self.name} matches {shown(pattern)}. The columns are {listed(self.columns, 40)}."
        )

    def discover(self, name: str) -> None:
        """Add a column of this name, if it is that of a value inside another column."""

    def homes(self, name: str) -> dict[Table, str]:
        """The files or frames that supply a column, with its name in each."""
        return {self: self.resolve(name)}

    def left_out(self) -> tuple[Table, Array] | None:
        """If a condition chose the rows: the table of them all, and marks on those that it left out."""
        return None

    def may_lack(self, names: Sequence[str]) -> None:
        """If these columns come from a table of their own, the rows that it lacks are empty in them."""

    def fetched(self, requests: Iterable[Request], drop_unmatched: bool = False) -> dict[Request, Column]:
        distinct = list(dict.fromkeys(requests))
        return dict(zip(distinct, self.fetch(distinct, drop_unmatched), strict=True)) if distinct else {}

    def read(
        self,
        *,
        labels: Iterable[str] = (),
        numbers: Iterable[str] = (),
        keys: Iterable[str] = (),
        drop_unmatched: bool = False,
        declared: Declared | None = None,
    ) -> Loaded:
        """Load columns, in the table's row order. The first of `labels` is the truth."""
        roles: dict[Role, Iterable[str]] = {"label": labels, "number": numbers, "key": keys}
        asked = [{name: Request(self.resolve(name), role) for name in roles[role]} for role in roles]
        fetched = self.fetched((request for group in asked for request in group.values()), drop_unmatched)
        raw, *others = ({name: fetched[request] for name, request in group.items()} for group in asked)
        if not self.from_file:
            return Loaded(raw, others[0], others[1], lambda label: label)
        self._refuse_second_header(list(raw.values()))
        cleaned, label = clean_labels(list(raw.values()), declared or Declared())
        return Loaded(dict(zip(raw, cleaned, strict=True)), others[0], others[1], label)

    def _refuse_second_header(self, labels: list[Column]) -> None:
        """Files that were joined end to end may differ in the order of their columns."""
        usual = [name for name in self.columns if usual_role(name)]
        found = [[name for name in usual if name in (column.levels or ())] for column in labels]
        if all(found) and len(names := sorted({*chain(*found)})) > 1:
            raise InputError(
                f"{self.name} has {listed(names)} among its labels, so its header comes again with the columns in "
                "another order. Keep the parts as separate files, and name them all."
            )

    def parts(self) -> list[Table]:
        """If it is several files, one after the other: each of them."""
        return [self]

    def opening(self, rows: int) -> Table:
        """For a look at the columns: a table of at least the first rows, which is quick to read."""
        return self

    def look(self, names: Sequence[str], how: Look) -> list[tuple[str | None, ...]]:
        """Up to `LOOK_ROWS` rows of some columns as text, from a table of any size."""
        notes = [*self.notes]
        columns = self.fetch([Request(self.resolve(name), "key") for name in names], True)
        self.notes[:] = notes
        rows = np.arange(len(columns[0].values))
        if not len(rows) or any(column.values.ndim > 1 for column in columns):
            return []
        if how == "lowest":
            codes = group_rows(columns[0])[0]
            rows = rows[codes < LOOK_ROWS]
            rows = rows[np.argsort(codes[rows], kind="stable")]
        elif how == "distinct":
            codes = np.zeros_like(rows)
            for own, values in map(group_rows, columns):
                codes = group_numbers(codes * len(values) + own)[0]
            rows = one_of_each(codes)
        some = [column.take(rows[:LOOK_ROWS]) for column in columns]
        return list(zip(*map(texts_of, some), strict=True))

    def take(self, handles: Array, numbers: Sequence[str]) -> list[Record]:
        """Some rows, by their positions, with every column. `numbers` are the columns known to hold those."""
        requests = [Request(name, "number" if name in numbers else "key") for name in self.columns]
        cells = [cells_of(column.take(handles)) for column in self.fetch(requests, False)]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*cells, strict=True)]

    def add_notes(self, *notes: str) -> None:
        self.notes[:] = dict.fromkeys([*self.notes, *notes])

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        """One column for each request. Numbers and keys are final; labels are as they were written."""
        raise NotImplementedError


def with_nested_cells(loaded: Loaded, scores: Sequence[str]) -> Loaded:
    """`scores` were read as keys, and become lists of numbers, of any length and depth."""
    for column in loaded.labels.values():
        if any(isinstance(level, str) and level.startswith("[[") for level in column.levels or ()):
            raise InputError(
                f"In a file, {option('flatten', True)} needs a flat list of labels in each cell, but {column.name} "
                "has lists within lists. Write each mask as one list."
            )
    return loaded._replace(numbers=loaded.numbers | {name: _parsed(loaded.keys[name]) for name in scores})


def _parsed(column: Column) -> Column:
    def parsed(cell: Label) -> Label:
        try:
            return json.loads(cell) if isinstance(cell, str) else cell
        except (ValueError, RecursionError):
            raise InputError(
                f"{column.name} has {shown(cell)}. Write the scores of a sequence as JSON, such as [0.1, 0.8]."
            ) from None

    return column if column.levels is None else column._replace(levels=[*map(parsed, column.levels)])
