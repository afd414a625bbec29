"""SQL that reads numbers as people write them: 0.5, 0,5, 50%, 1,234.5 or inf."""

import re
from collections.abc import Iterable

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!")
MISSING_WORDS = ("", "na", "n/a", "<na>", "nan", "null", "none", "\\n", *_SPREADSHEET_ERRORS)
# Those that only a program writes, as it writes them. No class or ID is called so.
GAP_MARKS = frozenset({"\\N", "NaN", "NaT", "<NA>", *map(str.upper, _SPREADSHEET_ERRORS)})
# What an East Asian keyboard types, and the typographer's minus.
ASCII_FORMS = "0123456789.,%+--"
OTHER_FORMS = "".join(chr(ord(sign) + 0xFEE0) for sign in ASCII_FORMS[:-1]) + "\N{MINUS SIGN}"

_LEAD = "[+-]?[1-9][0-9]{0,2}"
# The one shape that depends on the writer's country: 1,234 and 1.234.
AMBIGUOUS = re.compile(f"{_LEAD}[.,][0-9]{{3}}")
# A number as Python prints it. 007 and 1.10 are codes.
PRINTED = re.compile(r"-?(0|[1-9][0-9]*)(\.0|\.[0-9]*[1-9])?")
# How Python prints a value of NumPy, PyTorch, TensorFlow, JAX or MLlib: tensor(0.9, device='cuda:0').
_WRAPPER = r"(?:tensor|tf\.Tensor|[aA]rray|(?:np|numpy)\.\w+|DenseVector)"
WRAPPED = _WRAPPER + r"\(([^,()\[\]]*|\[[^()]*\])(?:,(?:[^()]|\([^()]*\))*)?\)"
_MISSING_SQL = ", ".join(f"'{word}'" for word in MISSING_WORDS)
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


def may_prove_comma(texts: Iterable[str]) -> bool:
    """A quick test, which clears most files."""
    joined = "\n".join(texts)
    return "," in joined or bool(re.search(r"\.[0-9]{3}\.", joined))


def number_sql(text: str, sample: list[str], usual_mark: str | None) -> tuple[str, str]:
    """A quick and a thorough way to a DOUBLE from a text expression.

    Each gives NaN where the value is missing, and NULL where it cannot read it.
    """
    mark = decimal_mark(sample) or usual_mark
    if mark is None:
        # Beside 950, both 1.200 and 1,200 have two readings. The mark that is not chosen here is refused.
        bare = _bare(sample)
        mark = "," if any(map(str.isdigit, bare)) and not any("," in each for each in bare) else "."
    other = _OTHER_MARK[mark]
    plain = text
    if sample and sample[0].endswith("%"):
        # An exponent, unlike a division, makes 7% the very same float as 0.07.
        plain = f"CASE WHEN suffix({text}, '%') THEN rtrim({text}, ' %') || 'e-2' END"
    if mark == ",":
        plain = f"CASE WHEN NOT contains({text}, '.') THEN replace({plain}, ',', '.') END"
    # COALESCE tries each reading only on the rows that those before it left.
    empty = f"CASE WHEN {text} IS NULL OR {text} = 'NA' THEN 'nan'::DOUBLE END"
    quick = f"COALESCE(TRY_CAST({plain} AS DOUBLE), {empty})"
    groups = re.search(f"^{_grouped(other)}$", "\n".join(_bare(sample)), re.M)
    unwrapped = f"CASE WHEN contains({text}, '(') THEN TRY_CAST({_unwrapped(text)} AS DOUBLE) END"
    return (
        quick,
        f"COALESCE({quick}, {unwrapped}, {_any_spelling(text, other, groups_thousands=bool(groups))})",
    )


def _unwrapped(text: str) -> str:
    return f"regexp_replace({text}, '{WRAPPED}', '\\1', 'g')"


def is_missing_sql(text: str) -> str:
    return f"lower(COALESCE(trim({text}), '')) IN ({_MISSING_SQL})"


def are_lists(sample: list[str]) -> bool:
    filled = [text for text in sample if text.strip().lower() not in MISSING_WORDS]
    # Not all, so that the error for an odd cell names that cell.
    return 2 * sum(bool(re.match(r"\s*([\w.]*\()?\[|\s*\([^()]*,", text)) for text in filled) > len(filled)


def list_sql(text: str) -> str:
    """The numbers of a list as Python or NumPy prints it. NaN for a missing item, and NULL for a bad one."""
    inside = rf"regexp_extract({_unwrapped(text)}, '(?s)^\s*[\[(]+\s*(.*?)[\s,]*[\])]+\s*$', 1)"
    # Where there are commas, spaces separate nothing: [0,1 0,9] is not four numbers.
    items = rf"""CASE WHEN contains({inside}, ',') THEN string_split({inside}, ',')
        ELSE regexp_split_to_array(nullif({inside}, ''), '\s+') END"""
    number = f"CASE WHEN {is_missing_sql('item')} THEN 'nan'::DOUBLE ELSE TRY_CAST(item AS DOUBLE) END"
    return f"list_transform({items}, lambda item: {number})"


def _any_spelling(text: str, other_mark: str, *, groups_thousands: bool) -> str:
    plain = f"translate({text}, '{OTHER_FORMS}', '{ASCII_FORMS}')"
    bare = rf"regexp_replace({plain}, '^[\s\pZ]+|[\s\pZ]*%?[\s\pZ]*$', '', 'g')"
    gap = r"[\pZ\x27\x{2019}]"
    digits = f"""CASE
        WHEN regexp_full_match({bare}, '{_LEAD}[{other_mark}][0-9]{{3}}')
            THEN {f"replace({bare}, '{other_mark}', '')" if groups_thousands else "NULL"}
        WHEN regexp_full_match({bare}, '{_grouped(",")}') THEN replace({bare}, ',', '')
        WHEN regexp_full_match({bare}, '{_grouped(".")}') THEN replace({bare}, '.', '')
        WHEN regexp_full_match({bare}, '{_LEAD}({gap}[0-9]{{3}})+([.,][0-9]*)?')
            THEN regexp_replace({bare}, '{gap}', '', 'g')
        ELSE {bare} END"""
    exponent = f"CASE WHEN contains({plain}, '%') THEN 'e-2' ELSE '' END"
    return f"""CASE
        WHEN lower({bare}) IN ({_MISSING_SQL}) THEN 'nan'::DOUBLE
        WHEN lower({bare}) IN ('true', 'false') THEN (lower({bare}) = 'true')::DOUBLE
        ELSE TRY_CAST(replace({digits}, ',', '.') || {exponent} AS DOUBLE) END"""


def integer_sql(text: str, sql_type: str = "BIGINT") -> str:
    """Whole numbers, from text that is written the one way that they print: 7, and never 007 or 7.0."""
    number = f"TRY_CAST({text} AS {sql_type})"
    return f"CASE WHEN {number}::VARCHAR = trim({text}) THEN {number} END"
