"""Keeps batches of tagged tokens. Their entities are found at the end, when the scheme of the tags is known."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Values
from fourfold.batches.batch import own_copy
from fourfold.errors import InputError, option
from fourfold.inputs.column import Column, same_kind, stacked
from fourfold.options import Options
from fourfold.reading.entities import Tokens, are_sentences, checked_for_tags
from fourfold.reading.inputs import Model
from fourfold.reading.problem import BY_SUMMARY, Earlier
from fourfold.reading.reader import read
from fourfold.reading.rows import complete_rows


class TagBatch(NamedTuple):
    columns: dict[str, Column]  # with no view of a caller's array; none, if no token counts
    listed: int  # how many sentences came as lists, which each batch numbers from 0
    dropped: int

    @property
    def rows(self) -> int:
        return len(self.columns["true"].values) if self.columns else 0

    @classmethod
    def of(cls, y_true: Values, model: Model, options: Options) -> TagBatch:
        options.refuse(["strata"], "batches of tags keep only weights and clusters")
        if model.predicted is model.scores is None:
            raise InputError(f"Give predicted tags as {option('y_pred')}, or scores as {option('y_score')}.")
        if isinstance(y_true, Sized) and not len(y_true):
            return cls({}, 0, 0)
        tokens = read(y_true, [model], checked_for_tags(options), BY_SUMMARY, Earlier([], None, False))
        listed, sampling = len(y_true) if are_sentences(y_true) else 0, tokens.sampling
        if not isinstance(tokens, Tokens):
            return cls({}, listed, tokens.dropped)
        columns = {
            "true": tokens.truth,
            "predicted": tokens.models[0].predicted,
            "sentence": tokens.sentences,
        }
        columns["position"] = Column("", tokens.positions)
        if sampling.weights is not None:
            columns["weights"] = Column("weights", sampling.weights)
        if options.cluster is not None:
            names = np.asarray(sampling.cluster_names).tolist()
            columns["cluster"] = Column("cluster", np.asarray(sampling.clusters), names)
        return cls({name: own_copy(each) for name, each in columns.items()}, listed, tokens.dropped)


def refuse_unlike(earlier: Sequence[TagBatch], batch: TagBatch) -> None:
    first = next((each for each in earlier if each.columns), batch)
    if batch.columns and ([*first.columns], first.listed > 0) != ([*batch.columns], batch.listed > 0):
        raise InputError(
            f"Give every batch of tags the same form, and {option('weights')} and {option('cluster')} with all or none."
        )


def tokens_of(batches: Sequence[TagBatch], notes: list[str]) -> Tokens:
    parts, before = [], 0
    for columns, listed, _ in batches:
        if columns:
            own = columns["sentence"]
            parts.append(columns | {"sentence": own._replace(values=own.values + before) if listed else own})
        before += listed
    if not parts:
        raise InputError("This accumulator has no rows yet. Add some with update().")
    whole = {name: stacked(same_kind([part[name] for part in parts])) for name in parts[0]}
    true, sentences = whole["true"], whole["sentence"]
    design = {"weights": whole.get("weights"), "cluster": whole.get("cluster", sentences)}
    sampling = complete_rows(true, [], Options.of_rows(design)).sampling
    models, positions = [Model("", whole["predicted"], None)], whole["position"].values
    return Tokens(true, models, sampling, None, None, notes=notes, sentences=sentences, positions=positions)
