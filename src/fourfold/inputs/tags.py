"""Tags such as B-PER, and the entities that a run of them marks."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.arrays import Array, Label
from fourfold.errors import InputError, listed, option
from fourfold.inputs.column import Column

TAG = re.compile(r"O|([BIESLU])(?:[-_](.+))?", re.DOTALL)
UNTYPED = "entity"
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
# BILOU is BIOES in other letters.
_PARTS = {None: OUTSIDE, "B": BEGIN, "I": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}


def are_tags(labels: Iterable[Label]) -> bool:
    """Whether labels can hardly be anything else: L and S alone may be sizes."""
    found = [TAG.fullmatch(str(label)) for label in labels]
    parts = {each[1] for each in found if each and each[2]}
    return all(found) and ({"B", "I"} <= parts or bool(parts and any(each and not each[1] for each in found)))


def type_of(tag: str) -> str | None:
    found = TAG.fullmatch(tag)
    return found[2] or UNTYPED if found and found[1] else None


class Spans(NamedTuple):
    """In order, with no overlap."""

    starts: Array
    ends: Array  # one past the last token
    types: Array

    def first_overlapping(self, others: Spans) -> Array:
        """For each of the others, one of these, or -1."""
        after = np.searchsorted(self.ends, others.starts, side="right")
        return np.where(np.append(self.starts, np.inf)[after] < others.ends, after, -1)


class Tagging(NamedTuple):
    """Each token's tag, taken apart."""

    name: str
    parts: Array
    types: Array  # -1 outside
    opens: Array  # it is the first of its sentence
    follows: Array  # it comes after a token of its own type, in the same sentence

    @classmethod
    def of(cls, column: Column, types: Sequence[str], opens: Array) -> Tagging:
        """The column's levels are tags."""
        tags, codes = [*map(str, column.levels or ())], {name: code for code, name in enumerate(types)}
        parts = np.array([_PARTS[None if tag == "O" else tag[0]] for tag in tags], np.int8)[column.values]
        own = np.array([codes.get(type_of(tag) or "", -1) for tag in tags], np.int32)[column.values]
        return cls(column.name, parts, own, opens, (own == np.roll(own, 1)) & (own >= 0) & ~opens)

    def spans(self, scheme: str | None = None) -> Spans:
        """As conlleval reads them. With a `scheme`, only those that are well formed in it."""
        # In IOB1, B serves only to part neighbours of one type, as E does in IOE1.
        strays = (self.parts == BEGIN) & ~self.follows
        parts = np.where(strays, OUTSIDE, self.parts) if scheme == "IOB1" else self.parts
        is_open = (parts == BEGIN) | (parts == INSIDE)
        continues = self.follows & np.roll(is_open, 1) & ((parts == INSIDE) | (parts == END))
        starts = np.flatnonzero((parts != OUTSIDE) & ~continues)
        lasts = np.flatnonzero((parts != OUTSIDE) & ~np.roll(continues, -1))
        first, last = parts[starts], parts[lasts]
        kept = {
            None: slice(None),
            "IOB2": first == BEGIN,
            "IOE2": last == END,
            "BIOES": ((first == BEGIN) & (last == END)) | (first == SINGLE),
            "IOB1": (last != BEGIN) | ~np.roll(strays & ~self.opens, -1)[lasts],
            "IOE1": (last == INSIDE) | np.roll(self.follows, -1)[lasts],
        }[scheme]
        return Spans(starts[kept], lasts[kept] + 1, self.types[starts[kept]])

    @property
    def used(self) -> set[int]:
        return {*np.flatnonzero(np.bincount(self.parts)).tolist()} - {OUTSIDE}


_LETTERS = {"IOB": {BEGIN, INSIDE}, "IOE": {INSIDE, END}, "BIOES": {BEGIN, INSIDE, END, SINGLE}}


def scheme_of(truth: Tagging, predictions: Sequence[Tagging]) -> str:
    """The simplest in which every tag can be written, and of two, the one that the truth keeps to."""
    used = truth.used.union(*(each.used for each in predictions))
    family = next(name for name, letters in _LETTERS.items() if used <= letters)
    schemes = [family] if family == "BIOES" else [family + "2", family + "1"]
    kept = {scheme: len(truth.spans(scheme).starts) for scheme in schemes}
    everything = len(truth.spans().starts)
    if everything and not any(kept.values()):
        raise InputError(
            f"No entity of {truth.name} is well formed in {schemes[0]}, which the tags of "
            f"{listed((each.name for each in predictions), 3)} need. Write all in one scheme, or read them "
            f"leniently, with {option('entities', True)}."
        )
    # Annotators slip, so a few ill-formed entities do not rule a scheme out.
    return next((scheme for scheme in schemes if kept[scheme] >= 0.9 * everything), schemes[0])
