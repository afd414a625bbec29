"""Helpers for the tests of files and frames."""

import pytest

from fourfold.errors import InputError
from fourfold.sources import open_table


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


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
