"""Freezes the manual's examples, at a release: python tests/promises/freeze.py [CHECKOUT]"""

import re
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "support"))

from manual import ROOT, examples, pages  # noqa: E402

if __name__ == "__main__":
    root, released, breaks = (
        Path(sys.argv[1]) if sys.argv[1:] else ROOT,
        HERE / "released",
        HERE / "breaks.toml",
    )
    found = {page.name: text for page in pages(root) if (text := examples(page))}
    shutil.rmtree(released, ignore_errors=True)
    released.mkdir()
    for name, text in found.items():
        (released / name).write_text(text, "utf-8")
    # Nothing has broken these yet, so only the opening comment stays.
    breaks.write_text(re.match(r"(#.*\n)*", breaks.read_text("utf-8"))[0], "utf-8")
