"""Runs the examples of a page of the manual: today's, or the last release's."""

import doctest
import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack, chdir, redirect_stdout
from io import StringIO
from pathlib import Path

import pytest
from local_spark import spark_for_tests

ROOT = Path(__file__).parents[2]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
ON_SPARK = "import SparkSession"


def pages(root=ROOT):
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def examples(page):
    """The page without its prose."""
    return "\n".join(f"{block[0]}\n" for block in BLOCK.finditer(page.read_text("utf-8")))


def as_case(page):
    return pytest.param(page, id=page.stem, marks=[pytest.mark.spark] * (ON_SPARK in examples(page)))


def is_as_shown(source, shown, printed):
    return doctest.OutputChecker().check_output(shown, printed, FLAGS)


def run_examples(text, folder, agrees=is_as_shown):
    """`agrees` judges what an example printed, given its source and what the page shows."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    names = {"__name__": "__main__"}
    with chdir(folder), ExitStack() as stack:
        for language, block in BLOCK.findall(text):
            if ON_SPARK in block:
                # The page's `getOrCreate()` then finds a session on loopback.
                stack.enter_context(spark_for_tests("local[2]"))
            if language == "python":
                exec(compile(block, "example", "exec"), names)
            elif language == "console":
                _run_console(block, agrees)
            else:
                _run_prompts(block, names, agrees)


def _run_prompts(block, names, agrees):
    for example in doctest.DocTestParser().get_examples(block):
        with redirect_stdout(StringIO()) as output:
            exec(compile(example.source, "example", "single"), names)
        shown, printed = example.want, output.getvalue()
        assert agrees(example.source, shown, printed), f">>> {example.source}{printed}\nShown:\n{shown}"


def _run_console(block, agrees):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    for command, shown in COMMAND.findall(block):
        done = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | {"PATH": path, "COLUMNS": "80", "NO_COLOR": "1"},
        )
        told = f"$ {command}\n{done.stdout}"
        assert done.returncode == 0 or (done.returncode == 1 and shown.startswith("FAIL")), told
        assert "Traceback" not in done.stdout, told
        assert not shown.strip() or agrees(command, shown, done.stdout), told
