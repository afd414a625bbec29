"""Runs the `fourfold` command inside the test's process."""

import json
import os
import shlex
from pathlib import Path

from click.testing import CliRunner

from fourfold.cli import app

EXAMPLES = Path(__file__).parents[2] / "examples"

# At 0.5, `score` has TP 3, FP 1, FN 2 and TN 4, and orders 19 of the 25 pairs rightly. `new` is perfect.
SMALL = """\
id,label,score,new,site
a,1,0.9,0.9,north
b,1,0.8,0.8,north
c,1,0.6,0.7,south
d,1,0.45,0.9,south
e,1,0.15,0.6,south
f,0,0.7,0.1,north
g,0,0.4,0.2,north
h,0,0.3,0.3,south
i,0,0.2,0.1,south
j,0,0.1,0.2,north
"""


def run(line, *more, status=0, stdin=None):
    """`line` is split as a shell would; `more` are passed as they are."""
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if os.name == "nt" else "\\"  # there it parts folders
    done = CliRunner().invoke(
        app,
        [*words, *more],
        stdin,
        {"COLUMNS": "80"},
        catch_exceptions=False,
        prog_name="fourfold",
    )
    assert done.exit_code == status, done.output
    return done


def as_json(line, *more, **settings):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(line, *more, "--format", "json", **settings).stdout, parse_constant=refuse)


def refusal(line, *more, **settings):
    """The message of a run that must end with status 2 and no result."""
    done = run(line, *more, status=2, **settings)
    assert done.stdout == ""
    return done.stderr
