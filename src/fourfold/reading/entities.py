"""Reads `entities=`: from tagged tokens to a row for each span that the truth or some model marks.

Such a row has its type as its one label, or none. So the counts of a label are those of whole entities.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fourfold.arrays import Array, Label, Values
from fourfold.errors import InputError, counted, listed, option, shown
from fourfold.inputs.column import Column, as_text, replace_levels
from fourfold.inputs.containers import is_list, list_cells
from fourfold.inputs.elements import shape_of
from fourfold.inputs.groups import group_numbers
from fourfold.inputs.numbers import as_numbers
from fourfold.inputs.scores import column_names
from fourfold.inputs.tags import TAG, UNTYPED, Spans, Tagging, scheme_of, type_of
from fourfold.options import Options
from fourfold.reading.inputs import Inputs, Model


def are_sentences(tags: Values) -> bool:
    """As opposed to a token a row."""
    if isinstance(tags, Column):
        return tags.values.ndim > 1 or any(map(is_list, (tags.levels or ())[:100]))
    return len(shape_of(tags)) > 1 or list_cells(tags, "y_true") is not None


def checked_for_tags(options: Options) -> Options:
    unused = "positive", "threshold", "abstain", "background", "counts", "query", "fold", "run", "fold_case"
    options.refuse(unused, "entities are whole spans of the tags in a sentence")
    if options.score_type not in (None, "probability", "logit", "higher"):
        options.refuse(["score_type"], "each token gets the tag of highest score")
    return options.but(classes=in_order_of_ids(options.classes), flatten=True)


def in_order_of_ids(classes: Values) -> Values:
    """Hugging Face's id2label as a list."""
    if isinstance(classes, Mapping) and {*classes} != {*range(len(classes))}:
        raise InputError(f"{option('classes')} must list the tags, or map the numbers from 0 up to them.")
    return [classes[number] for number in range(len(classes))] if isinstance(classes, Mapping) else classes


def top_tags(answers: Column, classes: list[Label] | None) -> Column:
    """Scores become the number of the highest."""
    if answers.values.ndim == 1:
        return answers
    if column_names(answers) not in (None, classes) or len(classes or ()) != answers.values.shape[1]:
        raise InputError(
            f"{answers.name} has {counted(answers.values.shape[1], 'score')} for each token. List their tags in order "
            f"as {option('classes')}, and give the scores as one array. Or give the predicted tags."
        )
    return Column(answers.name, as_numbers(answers).argmax(axis=1), None, answers.missing(), answers.place)


@dataclass(eq=False, repr=False)
class Tokens(Inputs):
    """With a row for each token, whose labels are tags."""

    sentences: Column = field(kw_only=True)  # as the user knows them
    positions: Array = field(kw_only=True)  # in the sentence, where ignored tokens count

    @classmethod
    def of(cls, rows: Inputs, sentences: Column) -> Self:
        """`sentences` has an entry for each token that was given."""
        opens = _openings(sentences)
        kept = np.arange(len(opens)) if rows.kept is None else rows.kept
        positions = kept - np.flatnonzero(opens)[np.cumsum(opens)[kept] - 1]
        rows.truth, rows.are_elements = _as_tags(rows.truth, rows.classes), False
        rows.models = [Model(name, _as_tags(tags, rows.classes), None) for name, tags, _ in rows.models]
        return cls(**vars(rows), sentences=sentences.take(kept), positions=positions)


def _openings(sentences: Column) -> Array:
    opens = sentences.values != np.roll(sentences.values, 1)
    opens[:1] = True
    return opens


def _as_tags(column: Column, classes: list[Label] | None) -> Column:
    codes, found = group_numbers(column.values * 1)
    known = {str(number): tag for number, tag in enumerate(classes or ())} | {"": "O"}
    tags = []
    levels = found.tolist() if column.levels is None else [column.levels[at] for at in found]
    for code, level in enumerate(levels):
        text = as_text(level).strip()
        tags.append(tag := str(known.get(text, text)))
        if not TAG.fullmatch(tag):
            fix = "A tag is O, or B, I, E, S, L or U with its type, as in B-PER."
            if tag.lstrip("-").isdigit():
                fix = f"List the tags that such numbers stand for, in order, as {option('classes')}."
                fix = f"If it is padding, give {option('ignore', int(tag))}." if tag[0] == "-" else fix
            place = column.place(int((codes == code).argmax()))
            raise InputError(f"{column.name} has {shown(tag)} at {place}, which is no tag. {fix}")
    return replace_levels(
        column._replace(values=codes.astype(np.min_scalar_type(len(tags))), absent=None), tags
    )


class Entities(NamedTuple):
    inputs: Inputs  # with a row for each span
    tokens: Tokens
    firsts: Array  # each row's first token
    sentences: Array  # each row's, numbered
    # Of the truth and then of each model: its entities, and the row of each
    spans: Sequence[Spans]
    rows: Sequence[Array]
    scheme: str | None


def entities_of(tokens: Tokens, strict: bool) -> Entities:
    opens, size = _openings(tokens.sentences), tokens.sampling.rows
    _refuse_scattered(tokens.sentences, opens)
    columns = [tokens.truth, *tokens.predictions]
    types = _types(columns)
    taggings = [Tagging.of(column, types, opens) for column in columns]
    scheme = scheme_of(taggings[0], taggings[1:]) if strict else None
    spans = [each.spans(scheme) for each in taggings]
    # A sentence with no span is still one of the sample, so it gets a row of no length.
    sentence = np.cumsum(opens) - 1
    bare = np.delete(np.flatnonzero(opens), np.concatenate([sentence[each.starts] for each in spans]))
    keys = [*(each.starts * (size + 1) + each.ends for each in spans), bare * (size + 2)]
    codes, distinct = group_numbers(np.concatenate(keys))
    rows, firsts = np.split(codes, np.cumsum([*map(len, keys)])[:-1])[:-1], distinct // (size + 1)

    def labels(at: int) -> Column:
        own = np.zeros(len(firsts), np.int32)
        own[rows[at]] = spans[at].types + 1
        return Column(columns[at].name, own, [(), *((name,) for name in types)])

    inputs = Inputs(
        labels(0),
        [Model(model.name, labels(at), None) for at, model in enumerate(tokens.models, 1)],
        tokens.sampling.take(firsts),
        None,
        [*types],
        "multilabel",
        {name: column.take(firsts) for name, column in tokens.by.items()},
        notes=tokens.notes,
        provenance=tokens.provenance,
    )
    return Entities(inputs, tokens, firsts, sentence[firsts], spans, rows, scheme)


def _types(columns: Sequence[Column]) -> list[str]:
    types = sorted({name for column in columns for tag in column.levels or () if (name := type_of(str(tag)))})
    if len({name.casefold() for name in types}) < len(types):
        raise InputError(f"Some of the types {listed(types, 40)} differ only by case. Write each in one way.")
    return types or [UNTYPED]


def _refuse_scattered(sentences: Column, opens: Array) -> None:
    starts = np.flatnonzero(opens)
    for row in np.delete(starts, np.unique(sentences.values[starts], return_index=True)[1])[:1].tolist():
        raise InputError(
            f"The sentence {shown(sentences.value(row))} of {sentences.name} starts again at {sentences.place(row)}. "
            "Keep the tokens of each sentence together and in order, and give each sentence an ID of its own."
        )
