"""What the text of one label cell can stand for."""

import json
import re
from decimal import Decimal
from functools import lru_cache

from fourfold.inputs.spelling import trimmed
from fourfold.sources.number_text import ASCII_FORMS, OTHER_FORMS, WRAPPED

_TO_ASCII = str.maketrans(OTHER_FORMS, ASCII_FORMS)
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False}
# A leading zero (007) or a bare exponent (1e3) marks a code. A comma with three digits could group thousands.
_NUMBER = re.compile(
    r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]*(e[+-]?[0-9]{1,2})?|e[+-][0-9]{1,2}|,([0-9]{1,2}|[0-9]{4,}))?", re.I
)
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
# NumPy puts only spaces between a list's items, and NumPy 2 wraps its scalars in their type's name.
_ITEM = re.compile(rf"""np\.\w+\(({_QUOTED}|[^()]*+)\)|({_QUOTED}|[^,\s\[\]][^,\[\]]*+)""")
# As Python prints them. Other text in round or curly brackets, such as (none), is a name.
_VALUE = rf"(?:{_QUOTED}|-?[0-9.]++|np\.\w+\([^()]*+\))"
_TUPLE_OR_SET = re.compile(
    rf"\(((?:{_VALUE}, ?)++{_VALUE}?)?\)|(?:frozenset\()?\{{({_VALUE}(?:, ?{_VALUE})*+)\}}\)?|(?:frozen)?set\(\)"
)


def unwrapped(text: str) -> str:
    """The number, boolean or list in a printed tensor, such as the 1 of tensor(1). Other text as it is."""
    if "(" not in text or not (match := re.fullmatch(WRAPPED, text)):
        return text
    inner = match[1]
    return (
        inner if inner.startswith("[") or as_number(inner) is not None or inner in ("True", "False") else text
    )


def as_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.lower())


def as_number(text: str) -> int | float | None:
    text = text.translate(_TO_ASCII)
    if not _NUMBER.fullmatch(text):
        return None
    number = Decimal(text.replace(",", "."))
    return int(number) if number == int(number) else float(number)


def as_list(text: str) -> list[str] | None:
    """The items of a cell such as ["a","b"], ['a', 'b'], ['a' 'b'], [a, b], [1 2], ('a',) or {'a', 'b'}."""
    if text.endswith((")", "}")) and (found := _TUPLE_OR_SET.fullmatch(text)):
        text = f"[{found[1] or found[2] or ''}]"
    if not (text.startswith("[") and text.endswith("]")):
        return None
    inside = text[1:-1]
    if re.fullmatch(r"[-0-9.\s]*", inside):
        return [*map(_item, inside.split())]
    if _ITEM.sub("", inside).replace(",", "").strip():
        return None
    return [item for wrapped, plain in _ITEM.findall(inside) if (item := _item(wrapped or plain))]


# Lists repeat their items, which then share one string too.
@lru_cache(1 << 16)
def _item(written: str) -> str:
    return unwrapped(trimmed(_unquoted(written)))


def _unquoted(item: str) -> str:
    if not re.fullmatch(_QUOTED, item):
        return "" if item.strip() == "null" else item
    if "\\" in item:
        try:
            return json.loads(item)
        except ValueError:
            return re.sub(r"""\\(['"\\])""", r"\1", item[1:-1])
    return item[1:-1]
