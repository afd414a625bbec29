"""The table that `--wrong-rows` writes. It reads the rows again, for the columns that go beside each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fourfold.api.evaluate import load_tokens
from fourfold.arrays import Values
from fourfold.errors import InputError, option
from fourfold.measure.backends import load_all
from fourfold.measure.memory.mistakes import label_codes, wrong_rows
from fourfold.measure.memory.reading import read_answers
from fourfold.measure.record import WrongRows, cells
from fourfold.options import Options
from fourfold.reading.entities import entities_of
from fourfold.reading.inputs import Inputs, Model


class Mistakes(NamedTuple):
    columns: dict[str, list[object]]  # of the rows that are listed
    total: int  # how many rows are wrong


def mistakes(kind: str, y_true: Values, model: Model, options: Options, limit: int) -> Mistakes:
    """The columns of `options.by` are copied beside each row. Without scores, rows keep their order."""
    if kind == "entity":
        from fourfold.analysis.entities import wrong_spans

        entities = entities_of(load_tokens(y_true, [model], options), options.entities == "strict")
        found = wrong_spans(entities, 1)
        return Mistakes(_table(found, entities.inputs, limit), len(found.rows))
    if kind not in ("binary", "multiclass"):
        raise InputError(
            f"{option('wrong_rows')} needs one true class and one answer to a row. Leave it out."
        )
    inputs = load_all(option("wrong_rows"), y_true, [model], options)
    (answers,) = read_answers(inputs, options)
    codes = label_codes(answers)
    wrong = wrong_rows(answers, inputs.truth, inputs.models[0].predicted, most=limit)
    if codes is None or wrong is None:
        raise InputError(
            f"No row is right or wrong until these scores have a {option('threshold')}. Give one."
        )
    return Mistakes(_table(wrong, inputs, limit), int(np.count_nonzero(codes[0] != codes[1])))


def _table(wrong: WrongRows, inputs: Inputs, limit: int) -> dict[str, list[object]]:
    columns = wrong.table(entries := wrong.worst(limit))
    for name, column in inputs.by.items():
        while name in columns:
            name += "_"
        columns[name] = cells(column, wrong.rows[entries])
    return columns
