"""The `save` method of every summary."""

from __future__ import annotations

import os


class Saveable:
    __slots__ = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load()`, `merge()` and the commands read. It appears whole or not at all."""
        from fourfold.summaries.saved.files import save

        save(self, path)
