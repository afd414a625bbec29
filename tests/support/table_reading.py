"""Helpers for the tests of files and frames."""

import os

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fourfold.errors import InputError
from fourfold.sources import open_table


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def saved(name, **columns):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    if name.endswith(".parquet"):
        pq.write_table(pa.table(columns), name)
    else:
        pd.DataFrame(columns, dtype=object).to_csv(name, index=False)
    return name


def workbook(name="a.xlsx", merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for area in merged:
            sheet.merge_cells(area)
    book.save(name)
    return name


def cells(column):
    """A column as plain values, with None where one is missing."""
    missing = column.missing()
    return [
        None if missing is not None and missing[r] else column.value(r) for r in range(len(column.values))
    ]


def load(data, labels=(), numbers=(), keys=(), drop_unmatched=False, **options):
    with open_table(data, **options) as table:
        return table.read(
            labels=labels, numbers=numbers, keys=keys, drop_unmatched=drop_unmatched
        ), table.notes


def read(data, labels=("label",), numbers=("score",), keys=(), **options):
    """The columns as lists: labels, then numbers, then keys."""
    loaded, _ = load(data, labels, numbers, keys, **options)
    return [
        cells(column) for group in (loaded.labels, loaded.numbers, loaded.keys) for column in group.values()
    ]


def refusal(data, *columns, **options):
    with pytest.raises(InputError) as caught:
        read(data, *columns, **options)
    return str(caught.value)
