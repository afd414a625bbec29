"""Saves a summary of any kind: the fields that each has, in the order in which they are written."""

import os
from typing import Any

import numpy as np

from fourfold.arrays import Array
from fourfold.inputs.sampling import Sampling
from fourfold.metrics.counts import FN, FP, TP
from fourfold.output import SUMMARY_FILE, AnyPath, check_outputs, identity, replacing
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import SetAside, mark_of
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import PairTally
from fourfold.summaries.classes.tally import UNJUDGED, ClassTally
from fourfold.summaries.merging import Core, HasUnits, digests, refuse_unlabelled
from fourfold.summaries.saved.container import OF_ANSWERS, Fields, label_to_json, write_fields
from fourfold.summaries.saved.reading import path_name, read_summary


def save(core: Core, average: str | None, aside: SetAside, path: AnyPath) -> None:
    inputs, name = {*(aside.parts or {}).values()}, path_name(path)
    # A summary that was only loaded loses nothing by going back to its file, in the newest version.
    is_resaved = [*map(identity, inputs)] == [identity(name)] and type(read_summary(path)[0]) is type(core)
    check_outputs([(name, SUMMARY_FILE)], () if is_resaved else inputs)
    # By a mark drawn at random, a copy of a small table is told from one that agrees with it by chance.
    marks = [mark or int.from_bytes(os.urandom(8)) for mark in aside.parts or [mark_of(core)]]
    fields = _of_core(core, average) | _of_meaning(core, aside) | {"parts": np.array(marks, np.uint64)}
    fields = {field: _encoded(field, value) for field, value in fields.items() if value is not None}
    with replacing(path) as draft, open(draft, "wb") as stream:
        write_fields(stream, fields)
        if draft.is_file():
            # Otherwise a power cut could leave the new name on an unwritten file.
            stream.flush()
            os.fsync(stream.fileno())


def _encoded(field: str, value: Any) -> object:
    """Labels become JSON. Indexes and counts take the smallest type that holds them."""
    if not isinstance(value, np.ndarray):
        return [*map(label_to_json, value)] if isinstance(value, list) else label_to_json(value)
    if field.endswith("digests"):
        return digests(value).view(np.uint64)
    is_whole = value.dtype.kind in "iu" and field not in ("scores", "parts")
    return value.astype(np.min_scalar_type(value.max(initial=0))) if is_whole else value


def _of_core(core: Core, average: str | None) -> Fields:
    if isinstance(core, Tally | ScoreTable):
        kind, sides = "confusion" if isinstance(core, Tally) else "ranking", core.labels
        own = _of_tally(core) if isinstance(core, Tally) else _of_table(core)
        return {"kind": kind, "rows": core.rows, "positive": sides[0], "negative": sides[1], **own}
    names: Fields = {
        "classes": core.classes,
        "invalid_answers": core.naming.invalid or None,
        "classes_fixed": core.naming.declared,
        "classes_ordered": core.naming.ordered,
        "average": average,
    }
    if isinstance(core, PairTally):
        return {"kind": "multiclass_confusion", "rows": core.rows, **names, **_of_pairs(core)}
    if isinstance(core, ClassTally):
        return {"kind": "multilabel_confusion"} | names | _of_sampling(core.sampling) | _of_label_sets(core)
    kind = "multilabel_ranking" if core.multilabel else "multiclass_ranking"
    rows = {"truth": core.truth, "scores": core.scores, "unjudged": core.unjudged}
    return {"kind": kind, **names, **rows, **_of_sampling(core.sampling)}


def _of_tally(tally: Tally) -> Fields:
    if tally.cluster_cells is None:
        return {"totals": tally.cells, "share_products": tally.known_gram}
    squares = tally.squares if tally.weighted else None
    return {"squared_shares": squares, "totals": tally.cluster_cells, **_of_units(tally, None)}


def _of_table(table: ScoreTable) -> Fields:
    if table.members is None or not table.keeps_rows:
        return {"scores": table.scores, "totals": table.masses, "weight_norms": table.norms}
    truth, blocks, sampling = table.members
    return {"truth": truth.astype(bool), "scores": table.scores[blocks], **_of_sampling(sampling)}


def _of_pairs(tally: PairTally) -> Fields:
    cells: Fields = {"rows": tally.rows, "truth": tally.true, "predicted": tally.predicted}
    # The square of a tiny weight may have been rounded to nothing.
    norms = None if tally.norms is None else np.where(tally.norms, tally.norms, tally.masses)
    return cells | {"totals": tally.masses, "weight_norms": norms} | _of_units(tally, tally.clusters)


def _of_label_sets(tally: ClassTally) -> Fields:
    (rows, labels, cells), fields = tally.placements, Fields()
    for side, kept in (("truth", np.isin(cells, (TP, FN))), ("predicted", np.isin(cells, (TP, FP)))):
        fields |= {f"{side}_lengths": np.bincount(rows[kept], minlength=tally.rows), side: labels[kept]}
    if tally.has_unjudged:
        fields["unjudged"] = marks = np.zeros((tally.rows, len(tally.classes)), bool)
        marks[rows[cells == UNJUDGED], labels[cells == UNJUDGED]] = True
    return fields


def _of_sampling(sampling: Sampling) -> Fields:
    rows, weights, counts, clusters, *_ = sampling
    whole = None if counts is None else counts.astype(np.int64)
    return {"rows": rows, "weight": weights, "count": whole, **_of_units(sampling, clusters)}


def _of_units(units: HasUnits, clusters: Array | None) -> Fields:
    fields: Fields = {"cluster_digests": units.cluster_names, "cluster": clusters}
    if (strata := units.strata) is not None:
        refuse_unlabelled([strata])
        fields |= {"stratum_digests": strata.names, "stratum": strata.codes}
        fields |= {"stratum_sizes": strata.sizes, "strata_of_clusters": strata.of_clusters}
    return fields


def _of_meaning(core: Core, aside: SetAside) -> Fields:
    fields: Fields = {
        "score_type": core.score_type.value if isinstance(core, ScoreTable | ScoreMatrix) else None,
        "ignored": aside.ignored or None,
        "ignored_labels": [*aside.ignored_labels] or None,
        "elements": aside.loose_elements or None,
        "background": None if isinstance(core, Tally | ScoreTable) else [*core.naming.background] or None,
    }
    if (weights := aside.weights) is not None:
        lightest = {label: each for label, each in weights.lightest.items() if np.isfinite(each)}
        fields["weight_range"] = np.array([*weights[:3], *lightest.values()], float)
        fields["lightest_labels"] = [*lightest]
    if aside.answers is not None:
        fields |= {OF_ANSWERS + name: value for name, value in _of_pairs(aside.answers).items()}
    return fields
