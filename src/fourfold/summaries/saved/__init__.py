"""The saved format, which docs/format.md describes. Every release reads the files of all earlier ones."""

from typing import TypeAlias

from fourfold.results.class_confusion import ClassConfusion
from fourfold.results.class_ranking import ClassRanking
from fourfold.results.confusion import Confusion
from fourfold.results.ranking import Ranking

Summary: TypeAlias = Confusion | Ranking | ClassConfusion | ClassRanking
