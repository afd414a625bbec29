"""A cached property for objects that threads work on side by side."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached_property(Generic[T]):
    """As in functools from Python 3.12. Before that, all instances share one lock, and so threads take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


def altered(original: T, **changes: object) -> T:
    """A copy with other values for some attributes or cached properties."""
    twin = object.__new__(type(original))
    vars(twin).update(vars(original), **changes)
    return twin
