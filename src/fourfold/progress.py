"""Lets long work say how far it is. Nobody listens unless the command line does."""

from collections.abc import Callable
from contextvars import ContextVar

# Called with what is being done and the fraction done, or None if that is unknown.
listener: ContextVar[Callable[[str, float | None], None]] = ContextVar("listener", default=lambda *_: None)
