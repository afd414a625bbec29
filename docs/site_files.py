"""A MkDocs hook. The site is the README and all that it leads to, laid out as in the repository, so that the same
links work there and on GitHub."""

import re
from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r'(?:\]\(|<img src=")(?!https?:)([^)"#\s]+)')


def reached(path, found):
    """A dead link is passed over, for MkDocs to report."""
    if path.is_file() and path not in found:
        found.add(path)
        for target in LINK.findall(path.read_text("utf-8")) if path.suffix == ".md" else []:
            reached((path.parent / target).resolve(), found)
    return found


def on_files(files, config):
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path.relative_to(ROOT).as_posix() for path in sorted(reached(ROOT / "README.md", set()))]
    ours = [File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files([*theme, *ours])


def on_page_content(html, **_):
    """In a table, GitHub needs a backslash before a bar in code. Python-Markdown would show it."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)
