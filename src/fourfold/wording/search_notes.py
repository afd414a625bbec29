"""The notes on judgements joined with the rows that a search returned. `tables` names those two, in that order."""

from __future__ import annotations

from collections.abc import Sequence

from fourfold.arrays import Label
from fourfold.errors import counted, listed
from fourfold.wording.notes import note


@note
def unjudged_rows(rows: int, tables: tuple[str, str]) -> str:
    has = counted(rows, "returned row has", "returned rows have")
    return f"{has} no judgement in {tables[0]}, and count{'s' * (rows == 1)} as not relevant."


@note
def unreturned_rows(rows: int) -> str:
    return (
        f"{counted(rows, 'relevant row was', 'relevant rows were')} not returned, and count{'s' * (rows == 1)} "
        "against recall, average precision and nDCG. grouped_auc and no skill are of the returned rows."
    )


def _queries(some: Sequence[Label], queries: int, table: str, other: str) -> str:
    verb = "is" if queries == 1 else "are"
    examples = "such as " * (queries > len(some)) + listed(some)
    return f"{counted(queries, 'query', 'queries')} of {table} ({examples}) {verb} not in {other}"


@note
def unjudged_queries(some: Sequence[Label], queries: int, tables: tuple[str, str], kept: int | None) -> str:
    """`kept` is the number of queries in both tables, if the others are left out."""
    outcome = "so none of the rows is relevant" if kept is None else "and left out"
    return f"{_queries(some, queries, tables[1], tables[0])}, {outcome}."


@note
def unanswered_queries(some: Sequence[Label], queries: int, tables: tuple[str, str], kept: int | None) -> str:
    if kept is None:
        return f"{_queries(some, queries, *tables)}. A query with nothing returned scores 0."
    return (
        f"{_queries(some, queries, *tables)}, and left out. Scored as 0, as with trec_eval -c, they would "
        f"multiply each mean but grouped_auc by {kept / (kept + queries):.4g}."
    )


@note
def rows_of_no_query(facts: str) -> str:
    return f"{facts} Their query is unknown, so they are left out, which flatters the ranking."


@note
def trec_rules(run: str) -> str:
    return (
        f"{run} is a TREC run, so trec_eval's rules apply: ties are broken by document name, and a query "
        "with no relevant row scores 0."
    )
