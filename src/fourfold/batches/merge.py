"""Merges summaries and their files, and says which two do not belong together."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import cast

from fourfold.batches.accumulator import Accumulator, notes_of
from fourfold.errors import InputError, shown, warn
from fourfold.output import AnyPath, identity
from fourfold.results.confusion import Confusion
from fourfold.results.summary import average_of, core_of, set_aside_of
from fourfold.results.wrapping import Summary, wrap
from fourfold.summaries.bundle import Core
from fourfold.summaries.cores import is_weighted, merge_cores
from fourfold.summaries.saved.files import read
from fourfold.summaries.set_aside import of_merged_summaries


def merge(parts: Iterable[Summary | Accumulator | AnyPath] | AnyPath) -> Summary:
    """One summary from many, with one sort. It equals the summary of all their rows.

    Args:
        parts: Summaries, accumulators or paths of saved summaries. A path may be a folder or a pattern.

    >>> import fourfold as ff
    >>> ff.merge([ff.confusion([1, 0], [1, 1]), ff.confusion([1, 0], [0, 0])])
    Confusion(tp=1, fp=1, fn=1, tn=1)
    """
    single = isinstance(parts, str | bytes | os.PathLike | Summary) or not isinstance(parts, Iterable)
    given = [parts] if single else cast(Iterable[object], parts)
    names: list[str] = []
    summaries: list[Summary] = []
    files = _FileLoader()
    for number, part in enumerate(given):
        if isinstance(part, str | os.PathLike):
            from fourfold.sources.paths import expand

            paths = expand(os.fspath(part))
            summaries += map(files.load, paths)
            names += paths
        elif isinstance(part, Accumulator) and not part.rows:
            # A worker may have got no rows, or have dropped them all.
            for note in notes_of(part):
                warn(note)
        elif isinstance(part, Summary | Accumulator):
            summaries.append(part.summary() if isinstance(part, Accumulator) else part)
            names.append(f"the summary at position {number}")
        else:
            raise InputError(f"Only summaries and their files can be merged, not {shown(part)}.")
    if not summaries:
        raise InputError("There are no summaries to merge. Pass one or more.")
    cores: list[Core] = [core_of(summary) for summary in summaries]
    try:
        whole = merge_cores(cores)
    except InputError as error:
        first, last, reason = _conflict(cores, error)
        raise InputError(f"Cannot merge {names[first]} with {names[last]}. {reason}") from None
    example = {is_weighted(core): name for core, name in zip(cores, names, strict=True)}
    if len(example) > 1:
        warn(f"There are weights in {example[True]} and none in {example[False]}, whose rows each weigh 1.")
    # As with +, the first summary of many classes says how they are averaged.
    return wrap(
        whole,
        next((average_of(each) for each in summaries if not isinstance(each, Confusion)), None),
        of_merged_summaries([*map(set_aside_of, summaries)]),
    )


class _FileLoader:
    """Loads files, and sees that no rows are counted twice."""

    def __init__(self) -> None:
        self._by_identity: dict[object, str] = {}
        self._by_checksum: dict[bytes, str] = {}

    def load(self, path: str) -> Summary:
        if (earlier := self._by_identity.get(identity(path))) is not None:
            twice = f"{path} is given twice" if earlier == path else f"{earlier} and {path} are the same file"
            raise InputError(f"{twice}, so its rows would count twice. Name it once.")
        saved = read(path)
        # Two small shards may well have the same counts, so this is no error.
        if (earlier := self._by_checksum.setdefault(saved.checksum, path)) != path:
            warn(f"{earlier} and {path} have the same content. If one is a copy, its rows count twice.")
        self._by_identity[identity(path)] = path
        return wrap(saved.core, saved.average, saved.set_aside)


def _conflict(parts: Sequence[Core], error: InputError) -> tuple[int, int, InputError]:
    """The ends of the shortest run of parts that first fails to merge, and why it does."""
    errors = {(0, len(parts) - 1): error}

    def fails(first: int, last: int) -> bool:
        try:
            merge_cores(parts[first : last + 1])
        except InputError as found:
            errors[first, last] = found
        return (first, last) in errors

    last = bisect_left(range(len(parts)), True, key=lambda last: fails(0, last))
    first = bisect_left(range(last), True, key=lambda first: not fails(first, last)) - 1
    return first, last, errors[first, last]
