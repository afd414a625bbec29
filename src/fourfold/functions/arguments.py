"""Explains, in each function's docstring, the arguments that the functions share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from textwrap import dedent
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])

MEANINGS = {
    "y_true": "The true labels.",
    "y_pred": "The predicted labels.",
    "y_score": "Scores, higher for more positive; for many classes, a column for each.",
    "query": "The search query or user that each row was ranked for.",
    "skip_empty_queries": "Leave out the queries with no relevant row. By default they score 0.",
    "k": "How many of the top places count.",
    "beta": "How many times as much recall counts as precision.",
    "prevalence": "The share of positives where the model will be used.",
    "max_fpr": "The false positive rate up to which the area is taken.",
    "standardized": "Rescale the area so that chance gives 0.5 and a perfect model 1.",
    "recall": "The least recall that a threshold must reach.",
    "specificity": "The least specificity that a threshold must reach.",
    "threshold": "The risk from which a row is treated.",
    "weight_by": 'How queries count: by "rows", "positives" or "equal".',
    "positive": "The positive label. Not needed for 0 and 1, -1 and 1, or booleans.",
    "classes": "The classes, in the order of the score columns. Other predictions count as wrong.",
    "average": 'Over classes: "macro", "micro", "weighted" or, for multi-label rows, "samples".',
    "weights": "Sampling weights. Their scale does not matter.",
    "counts": "How many identical cases each row stands for.",
    "cluster": "What makes rows dependent, such as a customer or patient.",
    "missing": '"drop" leaves incomplete rows out, with a warning. "invalid" counts an empty prediction as wrong.',
    "pos_label": "scikit-learn's name for `positive`.",
    "sample_weight": "scikit-learn's name for `weights`.",
    "score_type": '"probability", "logit", "confidence" (in `y_pred`), or "higher" or "lower" for a marker.',
    "ignore": "True labels whose rows are left out, such as -100.",
    "abstain": "Predicted labels that mean no answer.",
    "background": "A class to leave out of averages.",
    "flatten": "Every element of a mask or sequence is a row.",
    "class_axis": "The axis of the scores that runs over the classes, where the shapes leave it in doubt.",
    "fold_case": "Treat labels that differ only by case as one.",
}


def _arguments(function: Callable[..., object]) -> Iterator[str]:
    """From the annotations' text, since `inspect.signature` would slow the import."""
    for name, annotation in function.__annotations__.items():
        if annotation.startswith("Unpack["):
            yield from function.__globals__[annotation.removeprefix("Unpack[")[:-1]].__annotations__
        elif name != "return":
            yield name


def explained(function: Function) -> Function:
    first, _, rest = (function.__doc__ or "").partition("\n")
    prose, prompt, examples = f"{first}\n{dedent(rest)}".rstrip().partition("\n\n" + ">" * 3)
    names = dict.fromkeys(name for name in _arguments(function) if name in MEANINGS)
    lines = "".join(f"\n    {name}: {MEANINGS[name]}" for name in names)
    function.__doc__ = f"{prose}\n\nArgs:{lines}{prompt}{examples}\n"
    return function
