"""The summaries that one model leaves of some rows, and what they keep beside their counts."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from fourfold.arrays import Array, DType, Label
from fourfold.errors import InputError, option
from fourfold.inputs.sampling import Sampling, WeightRange
from fourfold.summaries.binary.score_table import ScoreTable
from fourfold.summaries.binary.tally import Labels, Tally
from fourfold.summaries.classes.answers import LabelPairs
from fourfold.summaries.classes.score_matrix import ScoreMatrix
from fourfold.summaries.classes.tallies import PairTally
from fourfold.summaries.classes.tally import ClassTally, Naming
from fourfold.summaries.merging import Core, digests, merge_cores
from fourfold.summaries.sketch import Sketch
from fourfold.wording.labels import without_folders

ANSWERS = Naming(["answered", "unanswered"], [], declared=True, ordered=True)


def answer_rows(answered: Array, sampling: Sampling) -> LabelPairs:
    """Rows that all ought to be answered, so that the accuracy on them is the answer rate."""
    return LabelPairs(ANSWERS, np.zeros(len(answered), np.int32), (~answered).astype(np.int32), sampling)


class SetAside(NamedTuple):
    ignored: int = 0  # rows
    ignored_labels: tuple[Label, ...] = ()
    answers: PairTally | None = None  # the tally of `answer_rows`, if some predictions mean no answer
    loose_elements: bool = False  # the rows are elements of sequences or images, and have no clusters
    # The mark of each summary whose rows are in this one, and the file that it was read from or else ""
    parts: dict[int, str] | None = None
    weights: WeightRange | None = None  # which no total keeps

    def require_units(self, what: str) -> None:
        if self.loose_elements:
            raise InputError(
                f"{what} needs independent rows, and these are elements of sequences or images. Build the summary "
                f"with {option('cluster')}, an ID for each sequence or image."
            )

    @property
    def origin(self) -> list[str] | None:
        """What a report says that it read, if any of it was saved."""
        files = [*dict.fromkeys((self.parts or {}).values())]
        return [file or "values in memory" for file in without_folders(files, files)] if any(files) else None


NOTHING = SetAside()


def merge_set_aside(parts: Sequence[SetAside]) -> SetAside:
    answers = [part.answers for part in parts if part.answers is not None]
    weights = [part.weights for part in parts if part.weights]
    return SetAside(
        sum(part.ignored for part in parts),
        tuple(dict.fromkeys(label for part in parts for label in part.ignored_labels)),
        cast(PairTally, merge_cores(answers)) if answers else None,
        any(part.loose_elements for part in parts),
        weights=WeightRange.of_parts(weights) if weights else None,
    )


class SketchedRanking(NamedTuple):
    """What rows on disk or on Spark leave of a ranking."""

    sketch: Sketch
    dtype: DType  # of the scores
    rows: int
    labels: Labels


class Summaries(NamedTuple):
    confusion: Tally | ClassTally | None = None
    # Of many classes on disk or on Spark, the largest ones keep a sketch each.
    ranking: ScoreTable | ScoreMatrix | SketchedRanking | dict[Label, SketchedRanking] | None = None
    average: str | None = None  # over classes
    # Of many classes: the right answers against the wrong, by the confidence in them
    top_label: ScoreTable | SketchedRanking | None = None
    set_aside: SetAside = NOTHING


# The mark of rows that nothing tells from others
UNMARKED = 0
# So many distinct counts or fractional scores do not agree by chance. They are sought in a sample of each array.
TELLING_NUMBERS, SAMPLED_NUMBERS = 20, 1000


def _has_weights(core: Core) -> bool | None:
    """None if it adds to either sort: it is empty, was typed in with fractions, or has weights of 1."""
    masses = core.masses
    if isinstance(core, Tally) and (not masses.any() or (core.weighted and core.known_gram is None)):
        return None
    rows = core.sampling.rows if isinstance(core, ScoreMatrix) else core.rows
    return masses.dtype.kind == "f" and (None if masses.sum() == rows and not (masses % 1).any() else True)


def mark_of(core: Core) -> int:
    """64 bits that the same rows give again, unless other rows could well give the same summary."""
    import hashlib

    if isinstance(core, Tally):
        return UNMARKED
    if isinstance(core, ScoreTable):
        arrays, sampling = [core.scores, core.masses], core.members and core.members.sampling
    elif isinstance(core, ScoreMatrix):
        arrays, sampling = [core.scores, core.truth], core.sampling
    else:
        arrays, sampling = [core.masses if isinstance(core, PairTally) else core.cells], core.sampling
    arrays += [each for each in (sampling or ())[1:4] if each is not None]
    samples = [np.asarray(each.flat[:: each.size // SAMPLED_NUMBERS + 1], "<f8") for each in arrays]
    telling = samples[0] if isinstance(core, ClassTally) else samples[0][samples[0] != samples[0].round()]
    if len(np.unique(telling)) < TELLING_NUMBERS:
        return UNMARKED
    if sampling and sampling.cluster_names is not None:
        samples.append(digests(sampling.cluster_names[:TELLING_NUMBERS]))
    return int.from_bytes(hashlib.sha256(b"".join(map(bytes, samples))).digest()[:8])


def merged_set_aside(
    cores: Sequence[Core],
    asides: Sequence[SetAside],
    names: Sequence[str],
    uncounted: Sequence[SetAside] = (),
    may_repeat: bool = False,
) -> SetAside:
    """Refuses summaries whose sum would be wrong.

    `uncounted` are of parts that have no row to count. `may_repeat` lets rows count again, as `a + a` asks,
    unless both sides were read from files.
    """
    example = dict(zip(map(_has_weights, cores), names, strict=True))
    if True in example and False in example:
        raise InputError(
            f"There are weights in {example[True]} and none in {example[False]}, so their rows have no common "
            f"scale. Build all with {option('weights')}, using 1 where that is what a row weighs."
        )
    if len({aside.answers is None for aside in (*asides, *(each for each in uncounted if each.answers))}) > 1:
        raise InputError(
            f"Only some of these summaries count the rows with no answer. Build all with {option('abstain')}."
        )
    parts = [aside.parts or {mark_of(core): ""} for core, aside in zip(cores, asides, strict=True)]
    seen: dict[int, str] = {}
    for own, name in zip(parts, names, strict=True):
        for mark in (own.keys() & seen.keys()) - {UNMARKED}:
            if not may_repeat or (own[mark] and seen[mark]):
                earlier = next(n for each, n in zip(parts, names, strict=True) if mark in each)
                raise counted_twice(seen[mark] or earlier, own[mark] or name)
        seen |= own
    return merge_set_aside([*asides, *uncounted])._replace(parts=seen)


def counted_twice(first: str, second: str) -> InputError:
    if first == second:
        return InputError(f"{first} is given twice, so its rows would count twice. Name it once.")
    return InputError(
        f"The rows that are in both {first} and {second} would count twice: one is a copy of the other, or they "
        "were merged from the same summary. Leave one out, and keep a merged summary apart from its parts."
    )
