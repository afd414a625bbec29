"""What `plan` returns, and how it is shown."""

from fourfold.analysis.planning import Size, Sizing
from fourfold.errors import counted
from fourfold.results.result import Result
from fourfold.views.contents.pieces import listing_note
from fourfold.views.document import Cell, Medium, Paragraph, Section, TextTable
from fourfold.views.schema import Json, stamped
from fourfold.views.tidy import Columns, Row, as_columns
from fourfold.wording import numbers
from fourfold.wording.labels import label


class StudyPlan(Result):
    """The smallest test set that reaches a margin or a power. A count that does not apply is None.

    Attributes:
        rows: How many it takes.
        positives: Those of them that are positive.
        negatives: Those of them that are negative.
        clusters: The clusters that they lie in.
        queries: The queries that they lie in.
        per_class: The rows of each true class.
        notes: What the plan takes for granted.
    """

    def __init__(self, plan: Sizing) -> None:
        self._plan, size, self.notes = plan, plan.needed, list(plan.notes)
        self.rows, self.clusters, self.queries = size.rows, size.clusters, size.queries
        self.per_class = dict(size.classes)
        self.positives, self.negatives = (self._counts(size).get(side) for side in ("positives", "negatives"))

    def _counts(self, size: Size) -> dict[str, int]:
        sides = zip(
            ("positives", "negatives"), size.classes.values() if self._plan.is_binary else (), strict=False
        )
        found = {"rows": size.rows, **dict(sides), "queries": size.queries, "clusters": size.clusters}
        return {name: count for name, count in found.items() if count is not None}

    def _json(self) -> Json:
        plan, aim = self._plan, self._plan.aim
        data: Json = {"metric": plan.metric, "level": aim.level}
        data["aim"] = {aim.measure: aim.target, "difference": aim.difference, "against": aim.against}
        data |= {**self._counts(plan.needed), aim.measure: plan.needed.reached}
        data["per_class"] = [{"class": name, "rows": rows} for name, rows in self.per_class.items()]
        return stamped("plan", data | {"notes": plan.notes})

    def _columns(self) -> Columns:
        """A row for the whole test set, and one for each class."""
        plan, classes = self._plan, {} if self._plan.is_binary else self.per_class
        whole: Row = {"metric": plan.metric, **dict.fromkeys(["class"] * bool(classes))}
        rows: list[Row] = [
            {"metric": plan.metric, "class": label(name), "rows": n} for name, n in classes.items()
        ]
        whole |= {**self._counts(plan.needed), plan.aim.measure: plan.needed.reached}
        return as_columns([whole, *rows])

    def _sections(self, medium: Medium) -> list[Section]:
        def counts(size: Size) -> dict[str, int]:
            if self.queries != self.rows:
                return self._counts(size)
            return {"questions": size.rows} | ({"clusters": size.clusters} if size.clusters else {})

        def row(name: str, size: Size) -> list[Cell]:
            reached = f"±{size.reached:.3g}" if plan.aim.measure == "margin" else f"{size.reached:.1%}"
            texts = [name, *map(numbers.count, counts(size).values()), reached]
            return [Cell(text, tone="strong" if size is plan.needed else "plain") for text in texts]

        plan, (half, twice) = self._plan, self._plan.beside
        header = ["size", *counts(plan.needed), plan.aim.measure]
        sizes = [row("half", half), row("planned", plan.needed), row("twice", twice)]
        answer = Paragraph(_answer(plan), "strong"), TextTable(header, sizes, "l".ljust(len(header), "r"))
        sections = [Section("Size of the test set", [Paragraph(plan.basis)]), Section("", answer)]
        if not plan.is_binary and (count := len(self.per_class)):
            rows = [[label(name), numbers.count(n)] for name, n in self.per_class.items()]
            table = TextTable(["class", "rows"], rows[: medium.classes.of(count)], "lr")
            note = listing_note(f"The first {len(table.rows)} of {count:,}.", len(table.rows) < count)
            sections.append(Section("Each class", [table, *note]))
        return sections + Section.of_notes(plan.notes)


def _answer(plan: Sizing) -> str:
    aim, size, level = plan.aim, plan.needed, numbers.percent(plan.aim.level)
    are_questions = size.queries == size.rows  # graded answers have a row for each
    needs = f"It takes {counted(size.rows, 'question' if are_questions else 'row')}"
    size = size._replace(queries=None) if are_questions else size
    if plan.is_binary:
        needs += " ({:,} positive and {:,} negative)".format(*size.classes.values())
    for count, nouns in ((size.queries, ("query", "queries")), (size.clusters, ("cluster", "clusters"))):
        needs += f" in {counted(count, *nouns)}" if count else ""
    if aim.measure == "margin":
        subject = f"the difference in {plan.metric}" if plan.of_difference else plan.metric
        return f"{needs} to measure {subject} to ±{aim.target:g}, with {level} confidence."
    if aim.against is not None:
        claim = f"that {plan.metric} differs from {aim.against:g}"
    else:
        amount = "each difference" if aim.difference is None else f"a difference of {aim.difference:.3g}"
        claim = f"{amount} in {plan.metric}"
    return f"{needs} to show {claim}, with {numbers.percent(aim.target)} power and {level} confidence."
