"""Names for the types that annotations share, and what is done alike to all the arrays of a record.

A record is any nest of tuples and dicts of arrays.
"""

from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any, TypeAlias, TypeVar

import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]
# A list, NumPy array, pandas, Polars or Arrow column, or CPU tensor; with data=, a column's name.
Values: TypeAlias = Any

# A class, or a slice's value: text, a number or a boolean
Label: TypeAlias = Hashable


Nest = TypeVar("Nest")


_NESTED = (tuple, dict, list)


def combined(parts: Sequence[Nest], join: Callable[[Sequence[Any]], Array]) -> Nest:
    """One record from several of the same form, with `join` applied to the arrays in each place."""
    return _combined(parts, join)


def _combined(parts: Sequence[Any], join: Callable[[Sequence[Any]], Array]) -> Any:
    first = parts[0]
    if isinstance(first, tuple):
        fields = [None if each[0] is None else _combined(each, join) for each in zip(*parts, strict=True)]
        return tuple.__new__(type(first), fields)
    if isinstance(first, dict):
        return {name: _combined([part[name] for part in parts], join) for name in first}
    if isinstance(first, list):
        return [entry for part in parts for entry in part]
    return None if first is None else join(parts)


def _mapped(part: Any, change: Callable[[Any], Array]) -> Any:
    """`combined` for one record. It is three times as fast, which a report on few rows notices."""
    if isinstance(part, tuple):
        fields = [
            None if each is None else _mapped(each, change) if isinstance(each, _NESTED) else change(each)
            for each in part
        ]
        return tuple.__new__(type(part), fields)
    if isinstance(part, dict):
        return {name: _mapped(each, change) for name, each in part.items()}
    return part if part is None or isinstance(part, list) else change(part)


def stacked(groups: Sequence[Nest]) -> Nest:
    """From the records of single groups, which have no group axis."""
    return (
        combined(groups, np.array) if groups[1:] else _mapped(groups[0], lambda each: np.asarray(each)[None])
    )


def of_group(record: Nest, index: Any) -> Nest:
    """With each array indexed alike. A number leaves no group axis."""
    return _mapped(record, itemgetter(index))


def concatenated(parts: Sequence[Nest]) -> Nest:
    return combined(parts, np.concatenate)


def summed(parts: Sequence[Nest]) -> Nest:
    return combined(parts, lambda arrays: sum(arrays[1:], arrays[0]))
