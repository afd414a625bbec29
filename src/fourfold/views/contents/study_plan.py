"""A report on the size of a test set."""

from __future__ import annotations

from fourfold.analysis.planning import Size, Sizing
from fourfold.errors import counted
from fourfold.views.contents.metrics import full_listing
from fourfold.views.document import Block, Bullets, Cell, Medium, Paragraph, Section, TextTable
from fourfold.views.tidy import size_counts
from fourfold.wording import numbers
from fourfold.wording.labels import label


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


def plan_sections(plan: Sizing, medium: Medium) -> list[Section]:
    def row(name: str, size: Size) -> list[Cell]:
        reached = f"±{size.reached:.3g}" if plan.aim.measure == "margin" else f"{size.reached:.1%}"
        texts = [name, *map(numbers.count, size_counts(plan, size).values()), reached]
        return [Cell(text, tone="strong" if size is plan.needed else "plain") for text in texts]

    half, twice = plan.beside
    header = ["size", *size_counts(plan, plan.needed), plan.aim.measure]
    rows = [row("half", half), row("planned", plan.needed), row("twice", twice)]
    sizes = TextTable(header, rows, "l" + "r" * (len(header) - 1))
    sections = [
        Section("Size of the test set", [Paragraph(plan.basis)]),
        Section("", [Paragraph(_answer(plan), "strong"), sizes]),
    ]
    if not plan.is_binary and (classes := [*plan.needed.classes.items()]):
        listed = classes if len(classes) <= medium.classes.whole else classes[: medium.classes.chosen]
        blocks: list[Block] = [
            TextTable(["class", "rows"], [[label(name), numbers.count(n)] for name, n in listed], "lr")
        ]
        if len(listed) < len(classes):
            blocks.append(
                Paragraph(f"The first {len(listed)} of {len(classes):,}. {full_listing()}", "quiet")
            )
        sections.append(Section("Each class", blocks))
    return sections + [Section("Notes", [Bullets(plan.notes, "notes")])] * bool(plan.notes)
