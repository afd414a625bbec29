"""The notes on ranked lists. `tables` names the judgements, and then the rows that a search returned."""

from __future__ import annotations

from fourfold.errors import counted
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


@note
def unjudged_queries(queries: int, tables: tuple[str, str]) -> str:
    return f"Left out {counted(queries, 'query', 'queries')} of {tables[1]} with no judgement in {tables[0]}."


@note
def unanswered_queries(queries: int, tables: tuple[str, str], are_skipped: bool) -> str:
    some = f"{counted(queries, 'query', 'queries')} of {tables[0]} with nothing returned in {tables[1]}"
    return f"Left out {some}." if are_skipped else f"{some} score{'s' * (queries == 1)} 0."


@note
def empty_queries(empty: int, queries: int) -> str:
    has = "has no relevant row, and counts" if empty == 1 else "have no relevant row, and count"
    return f"{empty:,} of {counted(queries, 'query', 'queries')} {has} in the means, as in trec_eval."


@note
def rows_of_no_query(rows: int) -> str:
    return f"Dropped {counted(rows, 'unmatched row')} of no known query."


@note
def trec_ties(run: str) -> str:
    return f"{run} is a TREC run, so ties are broken by document name, as in trec_eval."
