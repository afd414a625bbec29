"""Refuses a table whose other columns show that its rows are not distinct, held-out cases.

Each sign needs both a column's usual name and the matching structure. No row is read unless there is such a name.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

from fourfold.errors import InputError, joined, listed, on_command_line, option, shown
from fourfold.sources.table import LOOK_ROWS, QUERY, STRATUM, WEIGHT, Look, Table, is_varied, loose, named_as

_MOST_IDS = 3  # each takes a pass over the rows
_TRAINING = re.compile(r"train(ing)?([\W_]?(set|data))?|in[\W_]?sample", re.I)
_HELD_OUT = re.compile(r"(test|hold|held|val|dev|eval|out[\W_]?of|oo[fst]).*", re.I)

Row = dict[str, str | None]


def refuse_other_than_cases(table: Table, given: Mapping[str, Sequence[str]]) -> None:
    """`given` has the columns that each option names, with the models' as `y_pred` and `y_score`."""
    if table.is_checked:
        return
    table.is_checked = True
    if table.trec and "run" in table.columns:
        _refuse_runs(next(iter(table.homes("run"))))
    if table.trec:
        return
    refuse_chosen_rows(table, given["weights"], given["by"])
    meant = {name for role, names in given.items() if role not in ("fold", "cluster") for name in names}
    free = [name for name in table.columns if name not in meant]
    ids = list(dict.fromkeys([*given["query"], *named_as("id", free), *given["cluster"]]))
    folds = [name for name in free if name in (*given["fold"], *named_as("fold", free))]
    versions = [*named_as("model", free), *named_as("repeat", free), *folds] if ids else []
    splits = named_as("split", free)
    seen = _look(table, [*splits, *folds, *versions], "distinct")
    values = {name: sorted({row[name] or "" for row in seen}) for name in (seen[0] if seen else ())}
    for name in (name for name in (*splits, *folds) if values.get(name, [])[1:]):
        # A condition on the column says which of its rows are meant.
        if not any(own in home.conditions for home, own in table.homes(name).items()):
            (_refuse_training_rows if name in splits else _refuse_no_fold)(table, name, values[name])
    if versions := [name for name in versions if values.get(name, [])[1:]]:
        _refuse_repeats(table, given, [name for name in ids if name not in versions], versions, folds)
    if ids and given["y_true"] and not (versions or given["cluster"]) and table.parts()[1:]:
        _refuse_a_file_each(table.parts()[:2], ids, given["y_true"][:1])
    if not (ids or given["counts"] or given["weights"]):
        for name in named_as("count", free):
            _refuse_counts(table, given, name)


def _look(table: Table, columns: Iterable[str], how: Look) -> list[Row]:
    names = list(dict.fromkeys(columns))
    try:
        return [dict(zip(names, row, strict=True)) for row in table.look(names, how)] if names else []
    except InputError:  # if the cause matters, reading the rows will name it
        return []


def keeping(table: Table, column: str, value: str | int, relation: str = "=") -> str:
    """How to keep the rows that have a value."""
    name = column if column.isidentifier() else '"' + column.replace('"', '""') + '"'
    value = "'" + value.replace("'", "''") + "'" if isinstance(value, str) else value
    condition = f"{name} is null" if value == "''" else f"{name} {relation} {value}"
    if not all(home.from_file for home in table.homes(column)):
        return f"a filter on the frame, {condition}"
    where = option("where", condition)
    return where if on_command_line.get() else f"fourfold.source(path, {where})"


def refuse_chosen_rows(table: Table, weights: object, by: Sequence[str]) -> None:
    """As `sample` writes them. After a join, the names may have a table's in front."""
    names = {loose(name).rpartition(".")[2]: name for name in table.columns}
    stratum, weight = names.get(STRATUM), names.get(WEIGHT)
    if weights or not (stratum and weight) or weight in by:
        return
    if any(_look(home, [own], "distinct")[1:] for home, own in table.homes(weight).items()):
        raise InputError(
            f"{table.name} has the columns {listed([stratum, weight])}, so its rows seem to have been drawn at "
            f"different rates. Add {option('weights', weight)} and {option('strata', stratum)}. If those are no "
            f"sampling weights, rename either column, or evaluate with {option('by', weight)}."
        )


def _refuse_training_rows(table: Table, column: str, values: list[str]) -> None:
    held_out = sorted(filter(_HELD_OUT.fullmatch, values), key=lambda value: "test" not in value.lower())
    if held_out and any(map(_TRAINING.fullmatch, values)):
        raise InputError(
            f"Column {shown(column)} of {table.name} has {listed(values)}, and rows that a model was trained on "
            f"flatter it. Keep the held-out ones with {keeping(table, column, held_out[0])}. "
            f"To see each part, evaluate with {option('by', column)}."
        )


def _refuse_no_fold(table: Table, column: str, values: list[str]) -> None:
    if {"-1", "-1.0"} & {*values}:
        raise InputError(
            f"Column {shown(column)} of {table.name} has the fold -1, which marks rows that no fold held out. Keep "
            f"the folds with {keeping(table, column, 0, '>=')}, or those rows, if they are a test set, with "
            f"{keeping(table, column, -1)}. To see each part, evaluate with {option('by', column)}."
        )


def _refuse_repeats(
    table: Table, given: Mapping[str, Sequence[str]], ids: list[str], versions: list[str], folds: list[str]
) -> None:
    """Most cases come again with the same truth, and never twice for one model, repeat or fold."""
    apart, truth = [*given["by"], *given["run"]], given["y_true"][:1]
    for first in ids[:_MOST_IDS]:
        rows = _look(table, [first, *ids, *versions, *apart, *truth], "lowest")
        for key in ([first], ids)[: len(ids)]:
            cases, case_of = defaultdict[object, list[Row]](list), itemgetter(*key, *apart)
            for row in rows:
                cases[case_of(row)].append(row)
            repeated = [own for own in cases.values() if own[1:]]
            if len(repeated) > max(1, len(cases) / 2) and all(
                _variety(own, versions) == len(own) and _variety(own, truth) == 1 for own in repeated
            ):
                varying = [name for name in versions if any(_variety(own, [name]) > 1 for own in repeated)]
                _refuse_versions(table, given, key, varying, folds, repeated[0])
                return


def _variety(rows: Iterable[Row], columns: Sequence[str]) -> int:
    return len({tuple(row[name] for name in columns) for row in rows})


def _refuse_versions(
    table: Table,
    given: Mapping[str, Sequence[str]],
    key: list[str],
    varying: list[str],
    folds: list[str],
    case: list[Row],
) -> None:
    models, repeats = named_as("model", varying), named_as("repeat", varying)
    cause = f"Each {listed(key)} of {table.name} comes once for each {listed(models or repeats or varying)}"
    if models and [*given["cluster"]] != key:
        model, on = models[0], ",".join(key)
        one = keeping(table, model, min(row[model] or "" for row in case))
        raise InputError(
            f"{cause}, so these are several models' answers. Keep one, such as with {one}; give compare or "
            f"leaderboard {option('model', model)} and {option('on', on)}; or evaluate each apart with "
            f"{option('by', model)}."
        )
    is_grouped = given["cluster"] or [*given["query"]] == key
    if not models and (not is_grouped or (given["fold"] and repeats)):
        advice = {"fold": [name for name in folds if name in varying], "run": repeats}
        advice["cluster"] = [] if given["query"] else key
        options = [option(role, names[0]) for role, names in advice.items() if names and not given[role]]
        plain = f" Thresholds, summaries and the search for slices take only {options[-1]}."
        raise InputError(
            f"{cause}, so the rows are repeats and not separate cases. Add {joined(options)}."
            + plain * bool(options[1:] and advice["cluster"] and not given["cluster"])
        )


def _refuse_a_file_each(parts: list[Table], ids: list[str], truth: Sequence[str]) -> None:
    """Two files hold the same cases, with a truth that could not agree by chance."""
    first, second = (
        {tuple(row[name] for name in ids): row[truth[0]] for row in _look(part, [*ids, *truth], "first")}
        for part in parts
    )
    shared = [case for case in first if case in second]
    labels = [first[case] for case in shared]
    if 2 * len(shared) > len(first) and labels == [second[case] for case in shared] and is_varied(labels):
        raise InputError(
            f"{parts[0].name} and {parts[1].name} have the same {listed(ids)} with the same truth, so their cases "
            f"would count twice. If each file is a model, give them to compare or leaderboard with "
            f"{option('on', ','.join(ids))}. If they are repeats, add {option('cluster', ids[0])}."
        )


def _refuse_counts(table: Table, given: Mapping[str, Sequence[str]], column: str) -> None:
    """Each row is one cell of a cross-table of the other columns."""
    counts = [row[column] or "" for row in _look(table, [column], "first")]
    if not 3 <= len(counts) < LOOK_ROWS or not all(re.fullmatch(r"[0-9]+(\.0)?", each) for each in counts):
        return
    others = [name for name in table.columns if name not in (column, *named_as("aside", table.columns))]
    rows = _look(table, others, "first")
    # A table of labels alone may leave out its many empty cells.
    is_of_labels = {*others} <= {*given["y_true"], *given["y_pred"]}
    cells = math.prod(_variety(rows, [name]) for name in others)
    if (
        {*counts} != {"1"}
        and _variety(rows, others) == len(counts)
        and (is_of_labels or 2 * len(rows) > cells)
    ):
        raise InputError(
            f"{table.name} has a row for each combination of {listed(others)}, so it looks like a table of counts. "
            f"Add {option('counts', column)}. If each row is one case, say so with {option('by', column)}."
        )


def _refuse_runs(run: Table) -> None:
    rows = _look(run, [QUERY, "run"], "distinct")
    if _variety(rows, [QUERY]) < len(rows):
        raise InputError(
            f"{run.name} holds the runs {listed(dict.fromkeys(row['run'] for row in rows))}, which answer the same "
            "queries. Evaluate one at a time, or give them to compare or leaderboard: as a file each, or with "
            f"{option('model', 'run')}."
        )
