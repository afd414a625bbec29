"""Reads named columns from files and frames. DuckDB loads only when a file is opened."""

from fourfold.sources.names import Guess, guess_columns
from fourfold.sources.opening import open_table
from fourfold.sources.table import Loaded, Table

__all__ = ["Guess", "Loaded", "Table", "guess_columns", "open_table"]
