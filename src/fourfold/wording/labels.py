"""How a class, a slice, a metric or a file is named in a report."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime


def label(value: object) -> str:
    """A class, or a slice's value."""
    return "(missing)" if value is None else str(value) or "(empty)"


def class_name(value: object) -> str:
    """A column of floats holds 1 as 1.0."""
    return label(value).removesuffix(".0") if isinstance(value, float) else label(value)


def slice_name(where: Mapping[str, object]) -> str:
    """
    >>> slice_name({"sex": "F", "age": ">= 65"})
    'sex=F, age >= 65'
    """
    named = ((column, label(value)) for column, value in where.items())
    return ", ".join(
        f"{column}{' ' if text.startswith(('< ', '>= ')) else '='}{text}" for column, text in named
    )


def row_nouns(kind: str) -> tuple[str, str]:
    """What a report's `rows` count: one, and several."""
    return {"outcome": ("question", "questions"), "entity": ("entity", "entities")}.get(kind, ("row", "rows"))


def class_nouns(kind: str) -> tuple[str, str]:
    return {"multiclass": ("class", "classes"), "entity": ("type", "types")}.get(kind, ("label", "labels"))


def without_folders(texts: Sequence[str], paths: Iterable[str]) -> list[str]:
    """Cuts each absolute path, folder or pattern to the end that tells it from the other `paths`.

    >>> without_folders(["/a/x/p.csv and /a/y/p.csv", "/b/1.csv"], ["/a/x/p.csv", "/a/y/p.csv", "/b/*.csv"])
    ['x/p.csv and y/p.csv', '1.csv']
    """
    separator = f"[/{re.escape(os.sep)}]"
    starts = {
        path: [0, *(found.end() for found in re.finditer(f"{separator}(?=.)", path))]
        for path in map(os.path.expanduser, paths)
    }
    ends = Counter(path[at:] for path, own in starts.items() for at in own)
    short: dict[str, str] = {}
    for path in filter(os.path.isabs, starts):
        # What the files that a pattern matches all start with
        fixed = re.sub(f"(?<={separator})((?!{separator}).)*[*?[].*", "", path)
        cuts = [at for at in starts[path][1:] if at <= len(fixed)]
        end = fixed[max(cuts[:1] + [at for at in cuts if ends[path[at:]] == 1], default=0) :]
        short |= {fixed: end, repr(fixed)[1:-1]: repr(end)[1:-1]}
    if not short:
        return [*texts]
    either = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
    known = re.compile(rf"""(?<![^\s'"])({either})""")
    return [known.sub(lambda found: short[found[0]], text) for text in texts]


_SPELLED = {
    "iou": "IoU",
    "ndcg": "nDCG",
    "oe": "O:E",
    "fbeta": "F-beta",
    "brier": "Brier score",
    "jaccard": "Jaccard index",
    "dice": "Dice",
    "gini": "Gini",
    "youden": "Youden's",
}
_CAPITALS = {"auc", "f1", "fnr", "fpr", "ici", "j", "ks", "mcc", "mrr", "npv", "ovo", "ppv", "roc"}


def metric_title(name: str) -> str:
    """As a paper would print it.

    >>> [metric_title(name) for name in ("roc_auc", "scaled_brier", "recall_at_specificity(0.9)")]
    ['ROC AUC', 'Scaled Brier score', 'Recall at specificity (0.9)']
    """
    base, bracket, argument = name.partition("(")
    words = " ".join(
        word.upper() if word in _CAPITALS else _SPELLED.get(word, word) for word in base.split("_")
    )
    capitalized = words if words.startswith("nDCG") else words[:1].upper() + words[1:]
    return f"{capitalized} ({argument}" if bracket else capitalized


def metric_words(name: str) -> str:
    """For the middle of a sentence.

    >>> [metric_words(name) for name in ("roc_auc", "scaled_brier", "brier")]
    ['ROC AUC', 'scaled Brier score', 'Brier score']
    """
    first, title = name.partition("(")[0].partition("_")[0], metric_title(name)
    return title if first in _CAPITALS or first in _SPELLED else title[:1].lower() + title[1:]


def condition(where: Mapping[str, object]) -> str:
    """Of values, ranges [low, high) and None for a missing value.

    >>> condition({"country": "BR", "amount": (500.0, math.inf)}), condition({"age": (40, 65), "sex": None})
    ('country = BR and amount >= 500', '40 <= age < 65 and sex is missing')
    """
    return " and ".join(_clause(column, extent) for column, extent in where.items())


def _clause(column: str, extent: object) -> str:
    if extent is None:
        return f"{column} is missing"
    if not isinstance(extent, tuple):
        text = class_name(extent)
        return f"{column} {text}" if text.startswith(("< ", ">= ")) else f"{column} = {text}"
    low, high = map(range_end, extent)
    low, high = (end if end is None else str(end).removesuffix(".0") for end in (low, high))
    if low is None or high is None:
        return f"{column} >= {low}" if low else f"{column} < {high}" if high else f"{column} is not missing"
    return f"{low} <= {column} < {high}"


def range_end(end: object) -> object:
    """None if the range is open there, and a moment as text."""
    if end in (-math.inf, math.inf, datetime.min, datetime.max):
        return None
    return str(end).removesuffix(" 00:00:00").removesuffix(":00") if isinstance(end, datetime) else end
