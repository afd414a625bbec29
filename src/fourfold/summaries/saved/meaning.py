"""The fields that say what the rows meant: the type of the scores, the background, and what was set aside."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

from fourfold.errors import listed
from fourfold.inputs.meaning import ScoreType, ScoreTypeName
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Tally
from fourfold.summaries.bundle import Core
from fourfold.summaries.classes.score_matrix import ScoreMatrix, why_not_probabilities
from fourfold.summaries.saved.classes import pair_fields, read_pairs
from fourfold.summaries.saved.container import require
from fourfold.summaries.saved.fields import FieldReader, Fields
from fourfold.summaries.saved.labels import label_from_json, label_to_json
from fourfold.summaries.set_aside import ANSWERS, SetAside

OF_ANSWERS = "answers_"


def meaning_fields(core: Core, aside: SetAside) -> Fields:
    fields: Fields = {
        "score_type": core.score_type.value if isinstance(core, ScoreTable | ScoreMatrix) else None,
        "ignored": aside.ignored or None,
        "ignored_labels": [*map(label_to_json, aside.ignored_labels)] or None,
        "elements": aside.loose_elements or None,
    }
    if not isinstance(core, Tally | ScoreTable):
        fields["background"] = [*map(label_to_json, core.naming.background)] or None
    if aside.answers is not None:
        fields |= {OF_ANSWERS + name: value for name, value in pair_fields(aside.answers).items()}
    return fields


def with_score_type(core: Core, fields: FieldReader) -> Core:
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


def read_set_aside(fields: FieldReader) -> SetAside:
    aside = SetAside(loose_elements=fields.has("elements") and fields.value("elements", bool))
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
