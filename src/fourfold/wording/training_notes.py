"""The notes on folds and runs."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.errors import joined, option
from fourfold.wording.notes import note


def _some(names: Sequence[str]) -> str:
    return joined([*names] if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])


@note
def as_trained() -> str:
    return "This is about these trained models."


@note
def split_units(noun: str, has_runs: bool) -> str:
    repeated = f" If the cross-validation was repeated, number the repeats as {option('run')}."
    leak = (
        f"Some {noun} has rows in several folds, so it was scored by a model that was trained on it. That "
        f"flatters the figures, and no interval allows for it. Keep each {noun} in one fold."
    )
    return leak if has_runs else leak + repeated


@note
def folds_lack_a_class() -> str:
    return (
        "Some fold lacks a class, so the folds were pooled before they were measured. Pooling ranks the scores "
        "of different models together, which tends to understate the ROC AUC of a weak one."
    )


@note
def undefined_in_a_fold(names: Sequence[str]) -> str:
    return f"The folds were pooled for {_some(names)}, since some fold has no finite value."


@note
def no_published_interval(names: Sequence[str]) -> str:
    return (
        f"There is no published interval for {_some(names)}: it needs a value from each fold or run, and those "
        f"must vary. Leave {option('interval')} out to get one."
    )


@note
def unequal_folds() -> str:
    return (
        "The folds differ by more than their rows explain, and the intervals allow for that. "
        f"If each fold is a site or a period, give it as {option('cluster')} too."
    )
