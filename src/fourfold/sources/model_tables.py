"""A table for each model, side by side. It has a row for each ID that any of them has."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from fourfold.arrays import Array
from fourfold.errors import InputError, option, shown
from fourfold.inputs.column import Column
from fourfold.inputs.keys import group_numbers, one_of_each
from fourfold.inputs.levels import same_kind, stacked
from fourfold.sources.joining import Join, comparable_ids, id_at, order_of_ids
from fourfold.sources.paths import display_name, expand
from fourfold.sources.source import file_sources
from fourfold.sources.table import Request, Table


def by_model(given: object) -> dict[str, object]:
    """A mapping as it is, or each of several files under what tells its path from the others'. Else nothing."""
    if isinstance(given, Mapping):
        # A dict of columns is a frame.
        are_tables = all(file_sources(each) or hasattr(each, "columns") for each in given.values())
        is_frame = any(isinstance(each, list | tuple) for each in given.values())
        return {str(name): each for name, each in given.items()} if are_tables and not is_frame else {}
    files = {
        os.path.abspath(path): replace(source, paths=(path,))
        for source in file_sources(given)
        for typed in source.paths
        for path in expand(typed)
    }
    if len(files) < 2:
        return {}
    shared = os.path.commonpath([*files])
    paths = [PurePath(display_name(os.path.relpath(path, shared))) for path in files]
    folders = [path.parent for path in paths]
    bare = [PurePath(str(path).removesuffix(".gz").removesuffix(".zst")).with_suffix("") for path in paths]
    choices = [folders] * (len({path.name for path in paths}) == 1) + [bare, paths]
    names = next(each for each in choices if len(set(each)) == len(each))
    return {name.as_posix(): source for name, source in zip(names, files.values(), strict=True)}


class ModelTables(Table):
    """A model's column is called `model.column`.

    With `shares_columns` there is no other table, so a plain name stands for a column on which the tables agree.
    """

    def __init__(self, tables: Mapping[str, Table], on: Sequence[str], shares_columns: bool) -> None:
        self.tables, first = tables, next(iter(tables.values()))
        self._ids = {model: [table.resolve(name) for name in on] for model, table in tables.items()}
        self.on = [first.resolve(name) for name in on]
        self._homes: dict[
            str, dict[str, str]
        ] = {}  # for each of our columns, its name in each table that has it
        for model, _table in tables.items():
            for column in self.columns_of(model):
                self._homes[f"{model}.{column}"] = {model: column}
                if shares_columns:
                    self._homes.setdefault(column, {})[model] = column
        origin = [name for table in tables.values() for name in table.origin]
        super().__init__(
            [*self.on, *self._homes], origin, from_file=any(t.from_file for t in tables.values())
        )
        self.trec = first.trec

    def columns_of(self, model: str) -> list[str]:
        """As its own table calls them, without the IDs."""
        return [column for column in self.tables[model].columns if column not in self._ids[model]]

    def fetch(self, requests: Sequence[Request], drop_unmatched: bool) -> list[Column]:
        ids, read = [], {}
        for model, table in self.tables.items():
            keys = [Request(name, "key") for name in self._ids[model]]
            own = {
                each: each._replace(column=self._homes[each.column][model])
                for each in requests
                if model in self._homes.get(each.column, ())
            }
            distinct = list(dict.fromkeys([*keys, *own.values()]))
            found = dict(zip(distinct, table.fetch(distinct, False), strict=True))
            ids.append([found[key] for key in keys])
            read[model] = {ours: found[theirs] for ours, theirs in own.items()}
            self.add_notes(table.notes)
        rows, keys_of_all = self._matched(ids)

        def column(request: Request) -> Column:
            if request.column in self.on:
                return keys_of_all[self.on.index(request.column)]
            holders = {model: own[request] for model, own in read.items() if request in own}
            return self._spread(request.column, holders, rows, keys_of_all)

        return [*map(column, requests)]

    def _matched(self, ids: list[list[Column]]) -> tuple[dict[str, Array], list[Column]]:
        """Our row for each row of each table, and our ID columns."""
        for table, own in zip(self.tables.values(), ids, strict=True):
            if not len(own[0].values):
                raise InputError(f"{table.name} has no rows. Leave that model out.")
        values = comparable_ids(ids)
        for own, each in zip(ids, values, strict=True):
            order_of_ids(own, each)
        codes = group_numbers(np.concatenate(values))[0]
        rows = np.split(codes, np.cumsum([len(each) for each in values])[:-1])
        if len(codes) == codes.max() + 1:
            raise InputError(
                f"No ID is in two of the {len(ids):,} tables, and each is taken as one model's answers on the same "
                f"rows. Check {option('on')}. If they are the parts of one table, put them into one file."
            )
        keys = [stacked(same_kind(each)).take(one_of_each(codes)) for each in zip(*ids, strict=True)]
        return dict(zip(self.tables, rows, strict=True)), keys

    def _spread(
        self, name: str, holders: Mapping[str, Column], rows: Mapping[str, Array], ids: list[Column]
    ) -> Column:
        """One model's column, or that of several which agree, with gaps for the IDs that they lack."""
        parts = list(holders.values())
        is_plain = all(each.levels is None for each in parts)
        whole = stacked(parts if is_plain or len(parts) == 1 else same_kind(parts))
        ours = np.concatenate([rows[model] for model in holders])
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
        lacking, column = source < 0, whole.take(np.maximum(source, 0))
        if not lacking.any():
            return column._replace(name=f"column {shown(name)}", absent=None)
        absent = np.broadcast_to(lacking.reshape(-1, *[1] * (column.values.ndim - 1)), column.values.shape)
        return column._replace(name=f"column {shown(name)}", absent=absent, place=ids[0].place)


def model_tables_of(table: Table) -> ModelTables | None:
    last = table.sides[1] if isinstance(table, Join) else table
    return last if isinstance(last, ModelTables) else None
