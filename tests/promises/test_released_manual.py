"""The examples of the last release's manual still run and give their values, but for the breaks in CHANGELOG.md."""

import re
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest
from manual import ROOT, as_case, examples, is_as_shown, pages, run_examples

HERE = Path(__file__).parent
RELEASED = {page.stem: page for page in sorted((HERE / "released").glob("*.md"))}
BREAKS = tomllib.loads((HERE / "breaks.toml").read_text("utf-8"))

# Wording, layout and intervals are no promise. That leaves plain Python values and, in text, the figure
# before an interval and a gate's exit status.
NO_PROMISE = re.compile(r"\.(low|high|method|notes|failures|verdicts)\b(?! [<>] )")
PLAIN_VALUE = re.compile(r"[-\d.e]+\s*$|True|False|[(\[{]|Confusion\(")
IN_TEXT = re.compile(r"\d+\.\d+(?= +(?:worse )?\[)|^status \d", re.MULTILINE)


def keeps_values(source, shown, printed):
    if PLAIN_VALUE.match(shown) and not NO_PROMISE.search(source):
        return is_as_shown(source, shown, printed)
    return all(value in printed for value in IN_TEXT.findall(shown))


def upgraded(page, but=None):
    text = examples(page)
    for title, edits in BREAKS.items():
        for old, new in edits.get(page.stem, []) if title != but else []:
            assert old in text, f"{page.name} has no {old!r}"
            text = text.replace(old, new)
    return text


def pages_to_run():
    """tests/test_docs.py already holds those that today's manual repeats to more than this."""
    today = {examples(page) for page in pages()}
    return [
        as_case(page) for name, page in RELEASED.items() if name == "README" or upgraded(page) not in today
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_to_run())
def test_a_released_page_runs_after_its_upgrade_steps(page, tmp_path):
    run_examples(upgraded(page), tmp_path, keeps_values)


@pytest.mark.slow
def test_each_listed_break_still_breaks_its_pages(tmp_path):
    for number, (title, edits) in enumerate(BREAKS.items()):
        for name in edits:
            text = upgraded(RELEASED[name], but=title)
            try:
                run_examples(text, tmp_path / f"{name}-{number}", keeps_values)
            except Exception:  # a changed value, a refusal, or a name that is gone
                continue
            pytest.fail(f"{name} runs without the upgrade step of {title!r}. Take it out of breaks.toml.")


def test_each_break_is_in_the_changelog_with_its_upgrade_step():
    newest = (ROOT / "CHANGELOG.md").read_text("utf-8").split("\n## ")[1]
    entries = [" ".join(entry.split()) for entry in newest.partition("\n### Breaks\n")[2].split("\n- ")[1:]]
    assert [entry for entry in entries if "Upgrade:" not in entry] == []
    assert [title for title in BREAKS if not any(entry.startswith(f"**{title}") for entry in entries)] == []


@pytest.mark.parametrize(
    ("example", "is_kept"),
    [
        (">>> 0.5\n0.75", False),
        (">>> (1, 2)\n(1, 3)", False),
        (">>> print('0.61 [0.5, 0.7]')\n0.62 [0.5, 0.7]", False),
        (">>> print('about 0.62 (0.4 to 0.8)')\n0.62 [0.5, 0.7]", True),
        (">>> print('New words')\nOld words", True),
    ],
)
def test_only_values_are_held_to(example, is_kept, tmp_path):
    with nullcontext() if is_kept else pytest.raises(AssertionError):
        run_examples(f"```pycon\n{example}\n```\n", tmp_path, keeps_values)


def test_a_command_that_is_now_refused_is_noticed(tmp_path):
    with pytest.raises(AssertionError, match="gone"):
        run_examples("```console\n$ fourfold evaluate --gone\nA report\n```\n", tmp_path, keeps_values)
