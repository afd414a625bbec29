"""Opens saved summaries, merges them with others, and says which two do not belong together."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import cast

from fourfold.batches.accumulator import Accumulator, left_out_by
from fourfold.errors import InputError, InputWarning, shown, warn
from fourfold.output import AnyPath
from fourfold.results.confusion import Confusion
from fourfold.results.ranking import Summary
from fourfold.results.summary import average_of, core_of, set_aside_of, wrap
from fourfold.summaries.bundle import SetAside, counted_twice, merged_set_aside
from fourfold.summaries.merging import Core, merge_cores
from fourfold.summaries.saved.reading import read_summary


def merge(parts: Iterable[Summary | Accumulator | AnyPath] | AnyPath) -> Summary:
    """One summary from many, with one sort. It equals the summary of all their rows.

    Rows that would count twice are refused, as where a merged file lies beside its parts.

    Args:
        parts: Summaries, accumulators or paths of saved summaries. A path may be a folder or a pattern.

    >>> import fourfold as ff
    >>> ff.merge([ff.confusion([1, 0], [1, 1]), ff.confusion([1, 0], [0, 0])])
    Confusion(tp=1, fp=1, fn=1, tn=1)
    """
    single = isinstance(parts, str | bytes | os.PathLike | Summary) or not isinstance(parts, Iterable)
    given = [parts] if single else [*cast(Iterable[object], parts)]
    names: list[str] = []
    summaries: list[Summary] = []
    uncounted: list[SetAside] = []
    earlier: dict[int, str] = {}  # by each object's id, which stays its own as long as `given` holds it
    for number, part in enumerate(given):
        name = f"the summary at position {number}"
        if isinstance(part, str | os.PathLike):
            from fourfold.sources.source import expand

            paths = expand(os.fspath(part))
            summaries += map(load, paths)
            names += paths
        elif not isinstance(part, Summary | Accumulator):
            raise InputError(f"Only summaries and their files can be merged, not {shown(part)}.")
        elif earlier.setdefault(id(part), name) != name:
            raise counted_twice(earlier[id(part)], name)
        elif isinstance(part, Accumulator) and not part.rows:
            # A worker may have got no rows, or only some that were dropped, ignored or not answered.
            aside, notes = left_out_by(part)
            uncounted.append(aside)
            for note in notes:
                warn(note, InputWarning)
        else:
            summaries.append(part.summary() if isinstance(part, Accumulator) else part)
            names.append(name)
    if not summaries:
        raise InputError("There are no summaries to merge. Pass one or more that have counted some rows.")
    cores: list[Core] = [core_of(summary) for summary in summaries]
    try:
        whole = merge_cores(cores)
    except InputError as error:
        first, last, reason = _conflict(cores, error)
        raise InputError(f"Cannot merge {names[first]} with {names[last]}. {reason}") from None
    aside = merged_set_aside(cores, [*map(set_aside_of, summaries)], names, uncounted)
    # As with +, the first summary of many classes says how they are averaged.
    averages = (average_of(each) for each in summaries if not isinstance(each, Confusion))
    return wrap(whole, next(averages, None), aside)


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


def load(path: AnyPath) -> Summary:
    """Read a summary that `save()` or `fourfold summarize` wrote to `path`. Nothing in it is run as code."""
    core, average, aside = read_summary(path)
    return wrap(core, average, aside)
