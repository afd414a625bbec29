"""Saves and loads summaries of every kind, with the fields that say what their rows meant."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from fourfold.errors import InputError, listed, shown
from fourfold.inputs.meaning import ScoreType, ScoreTypeName
from fourfold.inputs.sampling import WeightRange
from fourfold.output import SUMMARY_FILE, AnyPath, check_outputs, identity, replacing
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import ANSWERS, Core, SetAside
from fourfold.summaries.classes.score_matrix import ScoreMatrix, why_not_probabilities
from fourfold.summaries.cores import UNMARKED, mark_of
from fourfold.summaries.saved import kinds
from fourfold.summaries.saved.container import SIGNATURE, BrokenRule, read_fields, require, write_fields
from fourfold.summaries.saved.fields import FieldReader, Fields
from fourfold.summaries.saved.kinds import pair_fields, read_pairs
from fourfold.summaries.saved.labels import label_from_json, label_to_json

SUFFIX, OF_ANSWERS = ".ffs", "answers_"

_READERS: dict[str, Callable[[FieldReader], Core]] = {
    "confusion": kinds.read_confusion,
    "ranking": kinds.read_ranking,
    "multiclass_confusion": kinds.read_multiclass_confusion,
    "multilabel_confusion": kinds.read_multilabel_confusion,
    "multiclass_ranking": partial(kinds.read_class_ranking, multilabel=False),
    "multilabel_ranking": partial(kinds.read_class_ranking, multilabel=True),
}


class SavedSummary(NamedTuple):
    core: Core
    average: str | None
    set_aside: SetAside


def _name(path: AnyPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A saved summary needs a path, not {shown(path)}.")
    return os.fspath(path)


def _fields(core: Core, average: str | None) -> Fields:
    if isinstance(core, Tally):
        return kinds.confusion_fields(core)
    if isinstance(core, ScoreTable):
        return kinds.ranking_fields(core)
    if isinstance(core, ScoreMatrix):
        return kinds.class_ranking_fields(core, average)
    return kinds.class_confusion_fields(core, average)


def save(core: Core, average: str | None, set_aside: SetAside, path: AnyPath) -> None:
    inputs = {*(set_aside.parts or {}).values()}
    # A summary that was only loaded loses nothing by going back to its file, in the newest version.
    is_resaved = [*map(identity, inputs)] == [identity(_name(path))] and type(read(path).core) is type(core)
    check_outputs([(_name(path), SUMMARY_FILE)], () if is_resaved else inputs)
    # By a mark drawn at random, a copy of a small table is told from one that agrees with it by chance.
    marks = [mark or int.from_bytes(os.urandom(8)) for mark in set_aside.parts or [mark_of(core)]]
    fields = _fields(core, average) | _meaning_fields(core, set_aside) | {"parts": np.array(marks, np.uint64)}
    with replacing(path) as draft, open(draft, "wb") as stream:
        write_fields(stream, {name: value for name, value in fields.items() if value is not None})
        if draft.is_file():
            # Otherwise a power cut could leave the new name on an unwritten file.
            stream.flush()
            os.fsync(stream.fileno())


def read(path: AnyPath) -> SavedSummary:
    name = _name(path)
    if name == "-":
        raise InputError("A saved summary cannot be read from -. Name its file.")
    try:
        with open(os.path.expanduser(name), "rb") as stream:
            found, checksum = read_fields(stream, name)
        fields = FieldReader(found)
        kind = fields.value("kind", str)
        require(kind in _READERS, f"kind must be one of {listed(_READERS)}")
        core, set_aside = _with_score_type(_READERS[kind](fields), fields), _read_set_aside(fields)
        average = None if isinstance(core, Tally | ScoreTable) else fields.average(core.averages)
        marks = _marks(fields) if fields.has("parts") else [mark_of(core) or _mark_of_file(name, checksum)]
        fields.finish()
    except IsADirectoryError:
        raise InputError(f"{name} is a folder. To read all the summaries in it, use merge().") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
    except BrokenRule as rule:
        raise InputError(f"{name} is not a valid summary: {rule}. Make it again from the rows.") from None
    return SavedSummary(core, average, set_aside._replace(parts=dict.fromkeys(marks, name)))


def _marks(fields: FieldReader) -> list[int]:
    marks = fields.array("parts", None)
    require(marks.dtype == np.uint64 and len(marks) and UNMARKED not in marks, "parts must be uint64 above 0")
    return marks.tolist()


def _mark_of_file(name: str, checksum: bytes) -> int:
    """For a small table of version 1 or 2, which only its place on the disk tells from others."""
    path = os.path.expanduser(name)
    place = repr((identity(path), os.stat(path).st_mtime_ns))
    return int.from_bytes(hashlib.sha256(checksum + place.encode()).digest()[:8])


def is_summary(path: str) -> bool:
    """By its name or its first bytes. A pipe is left unread, since it can be read only once."""
    if path.endswith(SUFFIX):
        return True
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as stream:
        return stream.read(len(SIGNATURE)) == SIGNATURE


def _meaning_fields(core: Core, aside: SetAside) -> Fields:
    fields: Fields = {
        "score_type": core.score_type.value if isinstance(core, ScoreTable | ScoreMatrix) else None,
        "ignored": aside.ignored or None,
        "ignored_labels": [*map(label_to_json, aside.ignored_labels)] or None,
        "elements": aside.loose_elements or None,
    }
    if not isinstance(core, Tally | ScoreTable):
        fields["background"] = [*map(label_to_json, core.naming.background)] or None
    if (weights := aside.weights) is not None:
        lightest = {label: each for label, each in weights.lightest.items() if np.isfinite(each)}
        fields["weight_range"] = np.array([*weights[:3], *lightest.values()], float)
        fields["lightest_labels"] = [*map(label_to_json, lightest)]
    if aside.answers is not None:
        fields |= {OF_ANSWERS + name: value for name, value in pair_fields(aside.answers).items()}
    return fields


def _with_score_type(core: Core, fields: FieldReader) -> Core:
    if not (isinstance(core, ScoreTable | ScoreMatrix) and fields.has("score_type")):
        return core
    name, names = fields.value("score_type", str), get_args(ScoreTypeName)
    require(name in names, f"score_type must be one of {listed(names)}")
    if isinstance(core, ScoreTable):
        outside, core = core.outside_unit_range(), core._replace(score_type=ScoreType(name))
    else:
        require(name != "confidence", "a confidence is one score for each row")
        outside, core = why_not_probabilities(core, None, False), replace(core, score_type=ScoreType(name))
    require(not outside or name not in ("probability", "confidence"), f"a {name} must lie in [0, 1]")
    require(name != "logit" or core.scores.dtype.kind == "f", "logits must be floats")
    return core


def _read_set_aside(fields: FieldReader) -> SetAside:
    aside = SetAside(loose_elements=fields.has("elements") and fields.value("elements", bool))
    if fields.has("weight_range"):
        labels = [*map(label_from_json, fields.value("lightest_labels", list))]
        found = fields.array("weight_range", 3 + len(labels))
        require(
            found.dtype == np.float64 and np.isfinite(found).all() and found.min() > 0,
            "weight_range must be above 0",
        )
        mass, typical, heaviest, *lightest = found
        aside = aside._replace(
            weights=WeightRange(mass, typical, heaviest, dict(zip(labels, lightest, strict=True)))
        )
    if fields.has("ignored"):
        count, labels = fields.value("ignored", int), fields.value("ignored_labels", list)
        require(count > 0 and labels, "ignored must be above 0, and ignored_labels must list labels")
        aside = aside._replace(ignored=count, ignored_labels=tuple(map(label_from_json, labels)))
    if fields.has(OF_ANSWERS + "rows"):
        own = fields.under(OF_ANSWERS)
        answers = read_pairs(own, ANSWERS)
        own.finish()
        require(not answers.true.any(), "answers_truth must be 0")
        aside = aside._replace(answers=answers)
    return aside
