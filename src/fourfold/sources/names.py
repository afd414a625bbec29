"""Finds columns by name."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fourfold.errors import InputError, listed, shown

# The ID columns of TREC files
QUERY, DOCUMENT = "query", "doc"
# The columns that `sample` adds
STRATUM, WEIGHT = "stratum", "weight"
# Given as the ID of tables that have none, it matches their rows by position.
ROW_NUMBER = "row_number"


# Compared without case, spaces, hyphens or underscores.
_USUAL_NAMES = {
    "y_true": "label labels ytrue y truth true groundtruth gold goldlabel target actual truelabel trueclass "
    "actuallabel actualclass 标签 真实标签 真实值",
    "y_score": "score scores yscore yprob yproba prob proba probability predprob predproba ypredprob "
    "ypredproba predictedprobability 分数 得分 概率 预测概率",
    "y_pred": "prediction predictions ypred yhat pred preds predicted predlabel predclass predictedlabel "
    "predictedclass 预测 预测标签",
}
_ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split()}
# Of the columns that say what a row is, compared by their letters and digits alone
_TELLING_NAMES = {
    "id": "id idx index row rowindex uid uuid guid qid case item sample example doc file filename image patient",
    "model": "model modelname modelid modelversion system method algorithm classifier estimator learner learnerid "
    "checkpoint config filter",
    "repeat": "repeat rep repetition replicate run runid seed trial attempt iteration epoch",
    "fold": "fold folds foldid kfold cvfold testfold resample",
    "split": "split set subset dataset datasplit partition phase stage",
    "count": "count counts n freq frequency cases len countstar",
    # What a writer adds to a table of counts
    "aside": "column1 unnamed0 percent percentage prop proportion share",
}
_KINDS = {name: kind for kind, names in _TELLING_NAMES.items() for name in names.split()}


def named_as(kind: str, columns: Iterable[str]) -> list[str]:
    """Those with a usual name for an ID, a model, a repeat, a fold, a split or a count."""

    def kind_of(name: str) -> str | None:
        ends_in_id = re.search(r"[\W_](id|Id|ID)$|[a-z]I[dD]$", name)
        return _KINDS.get(re.sub(r"[\W_]", "", loose(name)), "id" if ends_in_id else None)

    return [name for name in columns if kind_of(name) == kind]


def usual_role(name: str) -> str | None:
    return _ROLES.get(re.sub("[_-]", "", loose(name)))


def guess_columns(columns: Sequence[str]) -> dict[str, str]:
    """The roles that just one column has a usual name for."""
    found = {role: [name for name in columns if usual_role(name) == role] for role in _USUAL_NAMES}
    return {role: names[0] for role, names in found.items() if len(names) == 1}


@lru_cache(1024)  # the files of a table repeat their names
def loose(name: str) -> str:
    """A name without its case and spaces."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def find(name: str, columns: Sequence[str], where: str) -> int:
    """The position of the column with this name, or else with this name apart from case and spaces."""
    matches = [index for index, column in enumerate(columns) if column == name]
    if len(matches) > 1:
        raise InputError(f"{where} has {len(matches)} columns named {shown(name)}. Rename all but one.")
    wanted = loose(name)
    matches = matches or [index for index, column in enumerate(columns) if loose(column) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        alike = listed(columns[index] for index in matches)
        raise InputError(f"{shown(name)} could be any of the columns {alike} of {where}. Name one exactly.")
    import difflib

    by_loose_name = {loose(column): column for column in columns}
    close = difflib.get_close_matches(wanted, by_loose_name, n=2)
    hint = f" Did you mean {' or '.join(shown(by_loose_name[each]) for each in close)}?" if close else ""
    present = f"Its columns are {listed(columns, 40)}." if columns else "It has no columns."
    raise InputError(f"{where} has no column {shown(name)}.{hint} {present}")
