"""How a class, a slice or a metric is named in text."""

from __future__ import annotations

from collections.abc import Mapping


def label(value: object) -> str:
    """A class, or a slice's value."""
    return "(missing)" if value is None else str(value) or "(empty)"


def slice_name(where: Mapping[str, object]) -> str:
    """
    >>> slice_name({"sex": "F", "age": ">= 65"})
    'sex=F, age >= 65'
    """
    named = ((column, label(value)) for column, value in where.items())
    return ", ".join(
        f"{column}{' ' if text.startswith(('< ', '>= ')) else '='}{text}" for column, text in named
    )


_SPELLED = {
    "iou": "IoU",
    "ndcg": "nDCG",
    "oe": "O:E",
    "fbeta": "F-beta",
    "brier": "Brier",
    "youden": "Youden's",
}
_CAPITALS = {"auc", "f1", "fnr", "fpr", "ici", "j", "ks", "mcc", "mrr", "npv", "ovo", "ppv", "roc"}


def metric_title(name: str) -> str:
    """As a paper would print it.

    >>> [metric_title(name) for name in ("roc_auc", "scaled_brier", "recall_at_specificity(0.9)")]
    ['ROC AUC', 'Scaled Brier', 'Recall at specificity (0.9)']
    """
    base, bracket, argument = name.partition("(")
    words = " ".join(
        word.upper() if word in _CAPITALS else _SPELLED.get(word, word) for word in base.split("_")
    )
    capitalized = words if words.startswith("nDCG") else words[:1].upper() + words[1:]
    return f"{capitalized} ({argument}" if bracket else capitalized
