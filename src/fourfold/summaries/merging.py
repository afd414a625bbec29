"""Adds summaries of any kind, and refuses those that do not belong together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, repeat
from numbers import Number
from typing import Any, Protocol, SupportsFloat, cast

import numpy as np

from fourfold import kernels
from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option, shown
from fourfold.inputs.classes import check_class_count
from fourfold.inputs.containers import as_column
from fourfold.inputs.groups import ONE_GROUP, group_numbers, group_rows
from fourfold.inputs.labels import in_order
from fourfold.inputs.meaning import ScoreType
from fourfold.inputs.numbers import common_numbers, sortable, total_error, total_limit
from fourfold.inputs.sampling import Sampling, Strata, strata_of_units
from fourfold.inputs.scores import in_class_order
from fourfold.metrics.counts import FP
from fourfold.summaries.binary.score_table import Members, ScoreTable, of_members, restored
from fourfold.summaries.binary.tally import Labels, Tally, of_clusters
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import LabelTally, PairTally, grouped
from fourfold.summaries.classes.tally import ClassTally, Naming, Placements

# What a public summary holds, and what a saved file does.
Core = Tally | ClassTally | ScoreTable | ScoreMatrix
# What stands for a cluster's name once it has been saved. No column has this type, so none is taken for digests.
DIGEST = np.dtype("V8")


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


def _merged_names(given: Sequence[Array | None], noun: str, argument: str) -> tuple[list[Array], Array]:
    """Where each summary's names stand among those of all, and those."""
    parts = [names for names in given if names is not None]
    if len(parts) < len(given):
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


def _merged_units(parts: Sequence[HasUnits]) -> tuple[list[Array], Array, Strata | None]:
    """Where each summary's units stand among those of all, the names of those, and their strata."""
    strata = [part.strata for part in parts if part.strata]
    refuse_unlabelled(strata)
    if strata:
        given = [part.strata and part.strata.names for part in parts]
        by_part, stratum_names = _merged_names(given, "strata", "strata")
    if strata and not any(each.of_clusters for each in strata):
        # A row is in one summary alone.
        ends = np.cumsum([len(each.codes) for each in strata])
        places = np.split(names := np.arange(ends[-1]), ends[:-1])
    else:
        given = [None if own.strata and not own.strata.of_clusters else own.cluster_names for own in parts]
        places, names = _merged_names(given, "clusters", "cluster")
    if not strata:
        return places, names, None
    codes = strata_of_units(_moved(by_part, (each.codes for each in strata)), np.concatenate(places))
    return places, names, Strata.of_units(codes, stratum_names, strata[0].of_clusters)


def joined_sampling(parts: Sequence[Sampling]) -> Sampling:
    """The rows of each part, one after another."""
    codes = names = strata = None
    if any(part.clusters is not None for part in parts):
        places, names, strata = _merged_units(parts)
        codes = _moved(places, (part.clusters for part in parts))

    def joined(amounts: list[Array | None]) -> Array | None:
        if all(amount is None for amount in amounts):
            return None
        pairs = zip(parts, amounts, strict=True)
        return np.concatenate([np.ones(part.rows) if own is None else own for part, own in pairs])

    weights, counts = joined([part.weights for part in parts]), joined([part.counts for part in parts])
    return Sampling(sum(part.rows for part in parts), weights, counts, codes, names, strata)


def _moved(places: Sequence[Array], codes: Iterable[Any]) -> Array:
    """Each part's codes in the terms of the whole, one part after another."""
    return np.concatenate([new[own] for new, own in zip(places, codes, strict=True)])


def joined_scores(parts: list[Array]) -> Array:
    as_floats = np.result_type(*(part.dtype for part in parts)).kind == "f"
    for part in parts:
        if as_floats and part.dtype.kind != "f" and max(int(part.max()), -int(part.min())) > 2**53:
            raise InputError(
                f"One ranking has {part.dtype} scores too large to merge exactly with the other's dtype. "
                "Give both the same dtype."
            )
    parts = common_numbers(parts) or parts
    return np.concatenate(parts).view(parts[0].dtype)


def _made_from(core: Core) -> str:
    if isinstance(core, ScoreTable):
        return "one score for each row"
    return "a score for each class" if isinstance(core, ScoreMatrix) else "predicted labels"


def merge_cores(parts: Sequence[Any]) -> Core:
    """All at once, where adding one by one would sort each time."""
    first, *rest = parts
    if not rest:
        return cast(Core, first)
    if other := next((made for made in map(_made_from, rest) if made != _made_from(first)), None):
        raise InputError(f"One summary is of {_made_from(first)} and another of {other}. Build all alike.")
    # Parts that are each within the limit may not be so together.
    whole = all(part.masses.dtype.kind != "f" for part in parts)
    if sum(float(part.masses.sum()) for part in parts) > total_limit(whole):
        raise total_error("their counts" if whole else "their weights", whole)
    if isinstance(first, ScoreTable):
        return _of_tables(parts)
    # Parts of rows labelled -1, 0 and 1 can each look binary.
    if all(isinstance(part, Tally) for part in parts) and not {(1, 0), (1, -1)} <= {p.labels for p in parts}:
        return _of_tallies(parts)
    parts = [_pairs_of_binary(part) if isinstance(part, Tally) else part for part in parts]
    if len({part.multilabel for part in parts}) > 1:
        fix = "Build both alike" if isinstance(first, ScoreMatrix) else "Give each row's labels as a set"
        raise InputError(f"One summary has one label for each row and another has several. {fix}.")
    merge = {ScoreMatrix: _of_matrices, PairTally: _of_pairs, LabelTally: _of_label_sets}[type(parts[0])]
    return merge(parts, *_merged_naming([part.naming for part in parts]))


def _merged_labels(parts: Sequence[Tally | ScoreTable]) -> Labels:
    positives, negatives = ([*dict.fromkeys(side)] for side in zip(*(p.labels for p in parts), strict=True))
    positives, negatives = ([label for label in side if label is not None] for side in (positives, negatives))
    if positives[1:]:
        raise InputError(
            f"These summaries have different positive classes, {shown(positives[0])} and {shown(positives[1])}. "
            f"Build both with the same {option('positive')}."
        )
    if negatives[1:]:
        raise InputError(
            f"Together these summaries have the labels {listed([*positives, *negatives])}, "
            "but a binary problem has two. Correct the labels of one."
        )
    return next(iter(positives), None), next(iter(negatives), None)


def _merged_score_type(parts: Sequence[ScoreTable | ScoreMatrix]) -> ScoreType:
    first, *others = dict.fromkeys(part.score_type for part in parts)
    if others:
        raise InputError(
            f"One summary has the score type {shown(first.value)} and another {shown(others[0].value)}. "
            f"Build both with the same {option('score_type')}."
        )
    return first


def _joined_norms(parts: Sequence[ScoreTable | PairTally]) -> Array | None:
    if all(part.norms is None for part in parts):
        return None
    return np.hstack([np.sqrt(part.masses) if part.norms is None else part.norms for part in parts])


def _of_tallies(parts: Sequence[Tally]) -> Tally:
    labels, parts = _merged_labels(parts), [part for part in parts if part.cells.any()] or parts[-1:]
    if not parts[1:]:
        return parts[0]._replace(labels=labels)
    cells, rows = np.sum([part.cells for part in parts], axis=0), sum(part.rows for part in parts)

    def pooled(products: list[Any]) -> Any:
        return sum(own * (p.cells.sum() / cells.sum()) ** 2 for own, p in zip(products, parts, strict=True))

    if all(part.cluster_names is None for part in parts):
        is_known = any(part.known_gram is not None for part in parts)
        return Tally(cells, rows, labels, pooled([part.gram for part in parts]) if is_known else None)
    places, names, strata = _merged_units(parts)
    by_cluster, squares = np.zeros((len(names), 4), cells.dtype), [part.squares for part in parts]
    for own, part in zip(places, parts, strict=True):
        by_cluster[own] += part.cluster_cells
    merged = None if any(own is None for own in squares) else pooled(squares)
    return of_clusters(by_cluster, (names, strata), rows, labels, merged)


def _of_tables(parts: Sequence[ScoreTable]) -> ScoreTable:
    score_type, labels = _merged_score_type(parts), _merged_labels(parts)
    places = kernels.locate(sortable(scores := joined_scores([part.scores for part in parts])))
    distinct, blocks = restored(places.scores, scores.dtype), places.blocks
    if any(part.keeps_rows for part in parts):
        sampling = joined_sampling([part.members.sampling if part.members else Sampling(0) for part in parts])
        truth, own, _ = zip(*(cast(Members, part.members) for part in parts), strict=True)
        moved = _moved(np.split(blocks, np.cumsum([len(part.scores) for part in parts[:-1]])), own)
        table = of_members(distinct, Members(np.concatenate(truth), moved, sampling), labels)
        return table._replace(score_type=score_type)

    def totals(amounts: Array) -> Array:
        return np.stack([np.bincount(blocks, side, len(distinct)) for side in amounts])

    masses, rows = np.hstack([part.masses for part in parts]), sum(part.rows for part in parts)
    if (norms := _joined_norms(parts)) is not None:
        scale = kernels.unit_scale(norms.max())
        norms = np.sqrt(totals(np.square(norms * scale))) / scale
    masses = totals(masses).astype(masses.dtype)
    return ScoreTable(distinct, masses, norms, rows, labels, score_type=score_type)


def _merged_naming(parts: Sequence[Naming]) -> tuple[Naming, list[Array]]:
    """The classes of all, and where each part's classes and invalid answers stand among them."""
    first = max(parts, key=lambda part: (part.ordered, part.declared))
    for part in parts:
        if isinstance(part.classes[0], Number) != isinstance(first.classes[0], Number):
            raise InputError(
                f"One summary has labels like {shown(first.classes[0])} and another like "
                f"{shown(part.classes[0])}. Text never equals a number, so use one type for all."
            )
        if (part.declared and set(part.classes) != set(first.classes)) or (
            part.ordered and part.classes != first.classes
        ):
            raise InputError(
                f"One summary has the classes {listed(first.classes)} and another {listed(part.classes)}. "
                f"Build both with the same {option('classes')}."
            )
    labels = in_order(list(dict.fromkeys(label for part in parts for label in part.classes + part.invalid)))
    classes = first.classes if first.declared else labels
    check_class_count(len(classes), "The sum of these summaries")
    index = {label: place for place, label in enumerate(dict.fromkeys(classes + labels))}
    places = [np.array([index[label] for label in part.classes + part.invalid]) for part in parts]
    background = tuple(label for label in classes if any(label in part.background for part in parts))
    for label in background:
        if any(label in part.classes and label not in part.background for part in parts):
            raise InputError(
                f"Only some of these summaries leave the class {shown(label)} out of their averages. "
                f"Build all with the same {option('background')} and {option('ignore')}."
            )
    return first._replace(classes=classes, invalid=list(index)[len(classes) :], background=background), places


def _check_truth(naming: Naming, true: Array) -> None:
    if len(true) and (stray := int(true.max()) - len(naming.classes)) >= 0:
        raise InputError(
            f"One summary has the true label {shown(naming.invalid[stray])}, which is not among another's "
            f"declared classes, {listed(naming.classes)}. Build both with the same {option('classes')}."
        )


def _of_pairs(parts: Sequence[Any], naming: Naming, places: list[Array]) -> Core:
    """Classes match by label, so a part may lack some."""
    true, predicted = _moved(places, (p.true for p in parts)), _moved(places, (p.predicted for p in parts))
    _check_truth(naming, true)
    masses, rows = np.concatenate([part.masses for part in parts]), sum(part.rows for part in parts)
    joined = PairTally(naming, rows, masses, true, predicted, _joined_norms(parts))
    if any(part.clusters is not None for part in parts):
        moved, joined.cluster_names, joined.strata = _merged_units(parts)
        joined.clusters = _moved(moved, (part.clusters for part in parts))
    return grouped(joined)


def _of_label_sets(parts: Sequence[Any], naming: Naming, places: list[Array]) -> Core:
    entries, labels, cells = zip(*(part.placements for part in parts), strict=True)
    moved = map(np.add, entries, accumulate((len(part.masses) for part in parts), initial=0))
    joined = Placements(np.concatenate([*moved]), _moved(places, labels), np.concatenate(cells))
    _check_truth(naming, joined.labels[joined.cells != FP])
    return LabelTally.of_rows(naming, joined, joined_sampling([part.sampling for part in parts]))


def _of_matrices(parts: Sequence[Any], naming: Naming, places: list[Array]) -> Core:
    def lined_up(matrices: Iterable[Array]) -> list[Array]:
        return [*map(in_class_order, matrices, (part.classes for part in parts), repeat(naming.classes))]

    truths, unjudged = [part.truth for part in parts], None
    truth = np.concatenate(lined_up(truths)) if parts[0].multilabel else _moved(places, truths)
    scores = joined_scores(lined_up(part.scores for part in parts))
    sampling = joined_sampling([part.sampling for part in parts])
    if any(part.unjudged is not None for part in parts):
        marks = (np.zeros_like(part.truth) if part.unjudged is None else part.unjudged for part in parts)
        unjudged = np.concatenate(lined_up(marks))
    return ScoreMatrix(naming, truth, scores, sampling, ONE_GROUP, _merged_score_type(parts), unjudged)


def _pairs_of_binary(tally: Tally) -> PairTally:
    """A part whose rows happened to hold two classes only."""
    by_cluster = tally.cells[None] if tally.cluster_cells is None else tally.cluster_cells
    clusters, cells = np.nonzero(by_cluster)
    # As indexes into the positive and the negative label
    true, predicted = cells % 2, cells // 2
    labels = [tally.labels[side] for side in np.union1d(true, predicted)]
    # Other labels were given a positive class, and may hide invalid answers among the wrong ones.
    if None in labels or not labels or tally.labels not in ((1, 0), (1, -1), (1, None)):
        raise InputError(
            "One summary is of a positive class against the rest, and another treats all classes alike. "
            f"Build both from rows, with the same {option('positive')} or with none."
        )
    # Among many classes, 1.0 goes by the name 1.
    labels = [int(label) if isinstance(label, float) else label for label in labels]
    classes, masses = in_order(labels), by_cluster[clusters, cells]
    places = np.array([classes.index(label) if label in classes else 0 for label in tally.labels])
    pairs = PairTally(Naming(classes, []), tally.rows, masses, places[true], places[predicted])
    if tally.cluster_names is not None:
        pairs.clusters, pairs.cluster_names, pairs.strata = clusters, tally.cluster_names, tally.strata
        if masses.dtype.kind == "f":
            # Only each cell's sum of squared weights matters, so it is shared out in proportion.
            own = tally.gram.diagonal()
            parts = np.ones(4) if tally.squares is None else tally.squares / np.where(own > 0, own, 1)
            pairs.norms = masses * np.sqrt(np.minimum(parts, 1))[cells]
    elif masses.dtype.kind == "f":
        pairs.norms = np.sqrt(np.diag(tally.gram))[cells] * masses.sum()
    return pairs
