"""SQL that reads numbers as people write them: 0.5, 0,5, 50%, 1,234.5 or inf."""

import re
from collections.abc import Iterable

MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")

_LEAD = "[+-]?[1-9][0-9]{0,2}"
# The one shape that depends on the writer's country: 1,234 and 1.234.
AMBIGUOUS = re.compile(f"{_LEAD}[.,][0-9]{{3}}")
_OTHER_MARK = {".": ",", ",": "."}


def _grouped(mark: str) -> str:
    """Numbers in which `mark` can only separate thousands, since it repeats or the other mark follows."""
    group, decimals = f"[{mark}][0-9]{{3}}", f"[{_OTHER_MARK[mark]}][0-9]*"
    return f"{_LEAD}(?:(?:{group}){{2,}}|(?:{group})+{decimals})"


def _bare(texts: Iterable[str]) -> list[str]:
    return [text.strip().rstrip("%").strip() for text in texts]


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that most of these values prove, if any does."""
    clear = "\n".join(text for text in _bare(texts) if not AMBIGUOUS.fullmatch(text))
    proofs = {
        mark: len(re.findall(f"^(?:[+-]?[0-9]*[{mark}][0-9]+(?:[eE].*)?|{_grouped(other)})$", clear, re.M))
        for mark, other in _OTHER_MARK.items()
    }
    return max(proofs, key=proofs.__getitem__) if any(proofs.values()) else None


def number_sql(text: str, sample: list[str], usual_mark: str) -> str:
    """A DOUBLE from a text expression: NaN where it is missing, NULL where it is no number or ambiguous."""
    mark = decimal_mark(sample) or usual_mark
    other = _OTHER_MARK[mark]
    quick = f"TRY_CAST({text} AS DOUBLE)"
    if mark == ",":
        quick = f"CASE WHEN NOT contains({text}, '.') THEN TRY_CAST(replace({text}, ',', '.') AS DOUBLE) END"
    groups = re.search(f"^{_grouped(other)}$", "\n".join(_bare(sample)), re.M)

    signed = f"replace({text}, '\N{MINUS SIGN}', '-')"
    bare = rf"regexp_replace({signed}, '^[\s\pZ]+|[\s\pZ]*[%\x{{ff05}}]?[\s\pZ]*$', '', 'g')"
    digits = rf"""CASE
        WHEN regexp_full_match({bare}, '{_LEAD}[{other}][0-9]{{3}}')
            THEN {f"replace({bare}, '{other}', '')" if groups else "NULL"}
        WHEN regexp_full_match({bare}, '{_grouped(",")}') THEN replace({bare}, ',', '')
        WHEN regexp_full_match({bare}, '{_grouped(".")}') THEN replace({bare}, '.', '')
        WHEN regexp_full_match({bare}, '{_LEAD}([\pZ''’][0-9]{{3}})+([.,][0-9]*)?')
            THEN regexp_replace({bare}, '[\pZ''’]', '', 'g')
        ELSE {bare} END"""  # noqa: RUF001
    # An exponent, unlike a division, makes 7% the very same float as 0.07.
    exponent = rf"CASE WHEN regexp_matches({text}, '[%\x{{ff05}}]') THEN 'e-2' ELSE '' END"
    missing = ", ".join(f"'{word}'" for word in MISSING_WORDS)
    percent = f"""CASE WHEN suffix({text}, '%') AND NOT contains({text}, '{other}')
        THEN TRY_CAST(replace(replace({text}, ',', '.'), '%', 'e-2') AS DOUBLE) END"""
    thorough = f"""CASE
        WHEN {text} IS NULL OR lower({bare}) IN ({missing}) THEN 'nan'::DOUBLE
        WHEN lower({bare}) IN ('true', 'false') THEN (lower({bare}) = 'true')::DOUBLE
        ELSE TRY_CAST(replace({digits}, ',', '.') || {exponent} AS DOUBLE) END"""
    # COALESCE tries each reading only on the rows that those before it left.
    readings = [percent, quick] if sample and sample[0].endswith("%") else [quick]
    return f"COALESCE({', '.join(readings)}, {thorough})"
