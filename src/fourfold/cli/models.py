"""Turns what was typed for --score, --prediction and --threshold into named models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fourfold.cli.columns import Names, is_column, named, one_or_many
from fourfold.cli.commands import number
from fourfold.errors import InputError, counted, shown

if TYPE_CHECKING:
    from fourfold.sources import Table


def split_name(table: Table, entry: str) -> tuple[str, str]:
    """The two sides of NAME=COLUMNS. The name is empty if there is none, or if a column is called just that."""
    name, is_named, columns = entry.partition("=")
    return (name, columns) if is_named and not is_column(table, entry) else ("", entry)


def given_twice(model: str) -> InputError:
    return InputError(f"The model {shown(model)} is given twice. Give each model once.")


def typed_models(table: Table, typed: list[str] | None) -> dict[str, Names]:
    """Each model's columns, by its name."""
    models: dict[str, Names] = {}
    for entry in typed or []:
        name, columns = split_name(table, entry)
        found = named(table, [columns])
        if not name:
            name = found[0] if len(found) == 1 else entry.strip("*_-. ") or entry
        if name in models:
            raise given_twice(name)
        models[name] = one_or_many(found)
    return models


def thresholds_of(
    typed: list[str], labels: Mapping[str, object], scores: Mapping[str, object]
) -> dict[str, float] | float | None:
    """From one T for all the models that have only scores, one T for each in order, or NAME=T."""
    scored = [name for name in scores if name not in labels]
    pairs = [entry.rpartition("=") for entry in typed]
    try:
        unnamed = [number(value) for name, _, value in pairs if not name]
        by_name = {name: number(value) for name, _, value in pairs if name}
    except ValueError:
        raise InputError(
            f"--threshold takes a number or NAME=number, not {shown(' '.join(typed))}."
        ) from None
    if not typed or not scored:
        return unnamed[0] if unnamed else by_name or None
    if len(unnamed) <= 1 and len(by_name) == len(typed) - len(unnamed):
        return {name: value for name in scored for value in unnamed} | by_name
    if len(unnamed) == len(typed) == len(scored):
        return dict(zip(scored, unnamed, strict=True))
    raise InputError(
        f"It is unclear which of the {len(typed)} thresholds goes with which of the "
        f"{counted(len(scored), 'model')} with scores. Give each once, as --threshold NAME=T."
    )
