"""The checks and steps that all summaries share when they are added."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Number
from typing import Protocol, SupportsFloat, cast

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import group_numbers, group_rows
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import total_error, total_limit
from fourfold.inputs.sampling import Sampling, Strata, strata_of_units

Labels = tuple[Label, Label]  # positive and negative; None where unknown
# What stands for a cluster's name once it has been saved. No column has this type, so none is taken for digests.
DIGEST = np.dtype("V8")


def merged_labels(first: Labels, second: Labels) -> Labels:
    (positive, negative), (other_positive, other_negative) = first, second
    if None not in (positive, other_positive) and positive != other_positive:
        raise InputError(
            f"These summaries have different positive classes, {shown(positive)} and {shown(other_positive)}. "
            f"Build both with the same {option('positive')}."
        )
    if None not in (negative, other_negative) and negative != other_negative:
        raise InputError(
            f"Together these summaries have the labels {listed([positive, negative, other_negative])}, "
            "but a binary problem has two. Correct the labels of one."
        )
    return (
        other_positive if positive is None else positive,
        other_negative if negative is None else negative,
    )


def merged_score_type(types: Sequence[ScoreType]) -> ScoreType:
    first, *others = dict.fromkeys(types)
    if others:
        raise InputError(
            f"One summary has the score type {shown(first.value)} and another {shown(others[0].value)}. "
            f"Build both with the same {option('score_type')}."
        )
    return first


def check_total(masses: Sequence[Array]) -> None:
    """Parts that are each within the limit may not be so together."""
    whole = all(part.dtype.kind != "f" for part in masses)
    if sum(float(part.sum()) for part in masses) > total_limit(whole):
        raise total_error("their counts" if whole else "their weights", whole)


def _plain(name: Label) -> Label:
    """One form for numbers that are equal, such as 7 and 7.0."""
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    name = name.item() if isinstance(name, np.generic) else name
    if not (isinstance(name, Number) and isinstance(name, SupportsFloat)):
        return name
    return int(cast(int, name)) if isinstance(name, int) or float(name).is_integer() else float(name)


def digests(names: Array) -> Array:
    """As docs/format.md defines them. The lowest bit says whether the name was a number."""
    import hashlib
    import json

    from fourfold.summaries.saved.container import label_to_json

    if names.dtype == DIGEST:
        return names
    given = names.tolist()
    # The usual names need no conversion, which would take most of the time.
    texts = (
        str(name)
        if type(name) is int
        else json.dumps(name if type(name) is str else label_to_json(_plain(name)))
        for name in given
    )
    hashes = np.frombuffer(b"".join([hashlib.sha256(text.encode()).digest()[:8] for text in texts]), "<u8")
    return (hashes >> 1 << 1 | isinstance(given[0], Number)).view(DIGEST)


def _are_numbers(names: Array) -> bool:
    return bool(names.view(np.uint64)[0] & 1) if names.dtype == DIGEST else isinstance(names.item(0), Number)


class HasUnits(Protocol):
    @property
    def cluster_names(self) -> Array | None: ...
    @property
    def strata(self) -> Strata | None: ...


def _merged_names(
    names_of_each: Sequence[Array | None], noun: str, argument: str
) -> tuple[list[Array], Array]:
    """Where each summary's names stand among those of all, and those."""
    parts = [names for names in names_of_each if names is not None]
    if len(parts) < len(names_of_each):
        raise InputError(f"Only some of these summaries have {noun}. Build all with {option(argument)}.")
    if len(set(map(_are_numbers, parts))) > 1:
        raise InputError(
            f"One summary names its {noun} like numbers and another like text. Use one type for all."
        )
    if any(part.dtype == DIGEST for part in parts):
        codes, names = group_numbers(np.concatenate([*map(digests, parts)]).view(np.uint64))
        names = names.view(DIGEST)
    else:
        joined = np.concatenate(parts, dtype=None if len({part.dtype for part in parts}) == 1 else object)
        codes, names = group_rows(as_column(joined, argument))
    return np.split(codes, np.cumsum([len(part) for part in parts[:-1]])), names


def refuse_unlabelled(strata: Sequence[Strata]) -> None:
    if any(each.labelling for each in strata):
        raise InputError(
            "These rows stand for unlabelled ones, which a summary does not keep, so it cannot be saved or merged. "
            "Evaluate all the rows together."
        )


def merged_units(parts: Sequence[HasUnits]) -> tuple[list[Array], Array, Strata | None]:
    """Where each summary's units stand among those of all, the names of those, and their strata."""
    strata = [part.strata for part in parts if part.strata]
    refuse_unlabelled(strata)
    if strata:
        by_part, stratum_names = _merged_names(
            [part.strata and part.strata.names for part in parts], "strata", "strata"
        )
    if strata and not any(each.of_clusters for each in strata):
        # A row is in one summary alone.
        ends = np.cumsum([len(each.codes) for each in strata])
        places = np.split(names := np.arange(ends[-1]), ends[:-1])
    else:
        given = [
            None if part.strata and not part.strata.of_clusters else part.cluster_names for part in parts
        ]
        places, names = _merged_names(given, "clusters", "cluster")
    if not strata:
        return places, names, None
    codes = np.concatenate([new[each.codes] for new, each in zip(by_part, strata, strict=True)])
    return (
        places,
        names,
        Strata.of_units(strata_of_units(codes, np.concatenate(places)), stratum_names, strata[0].of_clusters),
    )


def joined_sampling(parts: Sequence[Sampling]) -> Sampling:
    """The rows of each part, one after another."""
    codes = names = strata = None
    if any(part.clusters is not None for part in parts):
        places, names, strata = merged_units(parts)
        codes = np.concatenate([new[part.clusters] for new, part in zip(places, parts, strict=True)])

    def joined(amounts: list[Array | None]) -> Array | None:
        if all(amount is None for amount in amounts):
            return None
        return np.concatenate(
            [np.ones(p.rows) if a is None else a for p, a in zip(parts, amounts, strict=True)]
        )

    weights, counts = joined([part.weights for part in parts]), joined([part.counts for part in parts])
    return Sampling(sum(part.rows for part in parts), weights, counts, codes, names, strata)
