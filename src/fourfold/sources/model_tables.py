"""A table for each model. Side by side, they have a row for each ID that any of them has."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePath

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, counted, option, shown
from fourfold.inputs.column import Column, as_text, refuse_gaps, same_kind, stacked
from fourfold.inputs.groups import group_rows, one_of_each
from fourfold.sources.joining import Join, SideBySide, alike_ids, distinct_id_codes, id_at, with_gaps
from fourfold.sources.source import display_name, expand, file_sources
from fourfold.sources.table import Request, Table
from fourfold.wording.labels import without_folders

# Their covariance grows with the square of the number, and its root with the cube.
MOST_MODELS = 1000
Fetching = Callable[..., dict[Request, Column]]


def by_model(given: object) -> dict[str, object]:
    """A mapping as it is, or each of several files under what tells its path from the others'. Else nothing."""
    if isinstance(given, Mapping):
        # A dict of columns is a frame.
        are_tables = all(file_sources(each) or hasattr(each, "columns") for each in given.values())
        is_frame = any(isinstance(each, list | tuple) for each in given.values())
        return {str(name): each for name, each in given.items()} if are_tables and not is_frame else {}
    sources = file_sources(given)
    # Beside other paths, a folder holds the parts of one model's table.
    is_alone = sum(len(source.paths) for source in sources) == 1
    files = {
        replace(source, paths=(os.path.abspath(path),)): replace(source, paths=(path,))
        for source in sources
        for typed in source.paths
        for path in ([typed] if os.path.isdir(typed) and not is_alone else expand(typed))
    }
    if len(files) < 2:
        return {}
    shared = os.path.commonpath(whole := [file.paths[0] for file in files])
    # Below the root alone, a path would be as good as absolute.
    ends = (
        [os.path.relpath(path, shared) for path in whole]
        if PurePath(shared).name
        else without_folders(whole, whole)
    )
    paths = [PurePath(display_name(end)) for end in ends]
    folders = [path.parent.as_posix() for path in paths]
    bare = [os.path.splitext(path.as_posix().removesuffix(".gz").removesuffix(".zst"))[0] for path in paths]
    inside = [file.table or file.sheet or file.where or name for file, name in zip(files, bare, strict=True)]
    choices = [folders] if len({path.name for path in paths}) == 1 else []
    choices += [bare, [*map(PurePath.as_posix, paths)], inside]
    if (names := next((each for each in choices if len(set(each)) == len(each)), None)) is None:
        raise InputError("Two models come from one file. Name each, in a mapping: {'old': ..., 'new': ...}.")
    return dict(zip(names, files.values(), strict=True))


def split_by_model(table: Table, column: str) -> dict[str, Table]:
    """The rows of each model of a table in long form, in the order in which the models first appear."""
    (models,) = table.fetch([Request(column := table.resolve(column), "key")], False)
    refuse_gaps(models, "model")
    codes, names = group_rows(models) if len(models.values) else (models.values, models.values)
    if not 2 <= len(names) <= MOST_MODELS:
        raise InputError(
            f"{option('model')} needs a column that names from 2 to {MOST_MODELS:,} models, and {models.name} has "
            f"{counted(len(names), 'value')}."
        )
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    fetched = lru_cache(1)(table.fetched)  # every model is asked for the same columns
    return {
        as_text(name): _OneModel(table, column, as_text(name), rows, fetched)
        for name, rows in sorted(zip(names, groups, strict=True), key=lambda model: model[1][0])
    }


class _OneModel(Table):
    def __init__(self, whole: Table, column: str, model: str, rows: Array, fetched: Fetching) -> None:
        others = [name for name in whole.columns if name != column]
        super().__init__(others, whole.origin, from_file=whole.from_file)
        self.notes, self.trec = whole.notes, whole.trec
        self._whole, self._model, self._rows, self._fetched = whole, model, rows, fetched

    @property
    def name(self) -> str:
        return f"the model {shown(self._model)} of {self._whole.name}"

    def homes(self, name: str) -> dict[Table, str]:
        return self._whole.homes(name)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        return [column.take(self._rows) for column in self._fetched(tuple(requests)).values()]


class ModelTables(SideBySide):
    """A model's column is called `model.column`.

    With `shares_columns` there is no other table, so a plain name stands for a column on which the tables agree.
    """

    def __init__(self, tables: Mapping[str, Table], on: Sequence[str], shares_columns: bool) -> None:
        super().__init__([*tables.values()], on)
        self.tables, self.origin, models = tables, [*dict.fromkeys(self.origin)], [*tables]
        for side, column in self._own_columns():
            self._add(f"{models[side]}.{column}", side, column)
            if shares_columns:
                self._add(column, side, column)

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        ids, columns = self._read(requests)
        for table, own in zip(self.sides, ids, strict=True):
            if not len(own[0].values):
                raise InputError(f"{table.name} has no rows. Leave that model out.")
        every = np.concatenate(codes := distinct_id_codes(ids))
        if len(every) == every.max() + 1 and not self.trec:
            raise InputError(
                f"No ID is in two of the {len(ids):,} tables, and each is taken as one model's answers on the same "
                f"rows. Check {option('on')}. If they are the parts of one table, put them into one file."
            )
        keys = [stacked(alike_ids(each)).take(one_of_each(every)) for each in zip(*ids, strict=True)]

        def column(request: Request) -> Column:
            if (name := request.column) in self.on:
                return keys[self.on.index(name)]
            sides = self._homes[name]
            return _agreed(name, [columns[at][request] for at in sides], [codes[at] for at in sides], keys)

        return [*map(column, requests)]


def _agreed(name: str, parts: list[Column], codes: list[Array], ids: list[Column]) -> Column:
    """One model's column, or that of several which agree, with gaps for the IDs that they lack."""
    is_plain = all(each.levels is None for each in parts)
    whole, ours = stacked(parts if is_plain or len(parts) == 1 else same_kind(parts)), np.concatenate(codes)
    gaps = whole.missing()
    filled = np.arange(len(ours)) if gaps is None else np.flatnonzero(~gaps)
    source = np.full(len(ids[0].values), -1)
    source[ours[filled[::-1]]] = filled[::-1]
    if parts[1:] and (differs := whole.values[filled] != whole.values[source[ours[filled]]]).any():
        row = int(filled[differs.reshape(len(filled), -1).any(axis=1).argmax()])
        other = int(source[ours[row]])
        raise InputError(
            f"The tables disagree on {shown(name)} for the ID {shown(id_at(ids, int(ours[row])))}: it is "
            f"{shown(whole.value(other))} at {whole.place(other)}, and {shown(whole.value(row))} at "
            f"{whole.place(row)}. Check that they are about the same cases."
        )
    column = with_gaps(whole._replace(absent=None), source)
    return column if column.absent is None else column._replace(place=ids[0].place)


def model_tables_of(table: Table) -> ModelTables | None:
    sides = table.sides if isinstance(table, Join) else (table,)
    return next((side for side in sides if isinstance(side, ModelTables)), None)
