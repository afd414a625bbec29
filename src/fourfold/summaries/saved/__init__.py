"""The saved format, which docs/format.md describes. Every release reads the files of all earlier ones."""

from typing import TypeAlias

from fourfold.summaries.class_confusion import ClassConfusion
from fourfold.summaries.class_ranking import ClassRanking
from fourfold.summaries.confusion import Confusion
from fourfold.summaries.ranking import Ranking

Summary: TypeAlias = Confusion | Ranking | ClassConfusion | ClassRanking
