"""What only a real process shows: pipes, signals, terminals and imports."""

import os
import signal
import subprocess
import sys

import pytest
from command_line import SMALL

import fourfold

pytestmark = pytest.mark.slow

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal or /dev/stdout")

COMMAND = [sys.executable, "-m", "fourfold"]
EVALUATE = [*COMMAND, "evaluate", "small.csv", "--label", "label", "--score", "score"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")} | {
    "TERM": "xterm"
}


def finished(command, **settings):
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT} | settings
    return subprocess.run(command, encoding="utf-8", timeout=120, **settings)


def read_terminal(screen, until=None):
    seen = b""
    while until is None or until not in seen:
        try:
            piece = os.read(screen, 4096)
        except OSError:  # Linux's way to say that the other end is closed
            break
        if not piece:
            break
        seen += piece
    return seen


def test_version():
    assert finished([*COMMAND, "--version"]).stdout == f"fourfold {fourfold.__version__}\n"


def test_a_plain_run_loads_nothing_heavy():
    done = finished([sys.executable, "-X", "importtime", *EVALUATE[1:]])
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "duckdb" in loaded
    assert loaded.isdisjoint({"scipy", "pandas", "polars", "pyarrow", "matplotlib", "jinja2", "pygments"})


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--require", "recall > 0.9"], 1)])
def test_a_closed_pipe_is_quiet_and_keeps_the_status(flags, status):
    reader, writer = os.pipe()
    os.close(reader)
    done = finished([*EVALUATE, *flags], stdout=writer)
    os.close(writer)
    assert done.returncode == status
    assert [line for line in done.stderr.splitlines() if not line.startswith("FAIL")] == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_gets_a_message():
    with open("/dev/full", "w") as full:
        done = finished(EVALUATE, stdout=full, env=ENVIRONMENT | {"PYTHONUNBUFFERED": "1"})
    assert (done.returncode, done.stderr) == (2, "Error: Cannot write the result: No space left on device.\n")


@on_posix
def test_files_that_the_shell_opened_are_not_replaced(folder):
    (folder / "log").write_text("earlier\n")
    with open("small.csv") as rows, open("log", "a") as log:
        piped = [*COMMAND, "evaluate", "-", "-o"]
        assert "is also an input" in finished([*piped, "small.csv"], stdin=rows).stderr
        finished([*piped, "/dev/stdout"], stdin=rows, stdout=log)
    assert (folder / "log").read_text("utf-8").startswith("earlier\nBinary evaluation")


def test_output_is_utf8_whatever_the_locale(folder):
    (folder / "small.csv").write_text(SMALL.replace("north", "北京"), "utf-8")
    assert (
        "北京"
        in finished([*EVALUATE, "--by", "site"], env=ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}).stdout
    )


@on_posix
@pytest.mark.parametrize(("setting", "styled"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_styles_unless_no_color_is_set(setting, styled):
    screen, terminal = os.openpty()
    with subprocess.Popen(EVALUATE, stdout=terminal, env=ENVIRONMENT | setting):
        os.close(terminal)
        seen = read_terminal(screen)
    os.close(screen)
    assert b"roc_auc" in seen
    assert (b"\x1b[" in seen) == styled


@on_posix
def test_long_work_shows_progress_and_ctrl_c_ends_it_quietly(folder, ctrl_c):
    (scratch := folder / "scratch").mkdir()
    screen, terminal = os.openpty()
    slow = [*EVALUATE, "--interval", "bootstrap", "--replicates", "1000000", "--metric", "ici", "-o", "out"]
    with subprocess.Popen(slow, stderr=terminal, env=ENVIRONMENT | {"TMPDIR": str(scratch)}) as process:
        os.close(terminal)
        seen = read_terminal(screen, until=b"Bootstrapping")
        process.send_signal(signal.SIGINT)
        seen += read_terminal(screen)
    os.close(screen)
    assert process.returncode == 130
    assert b"Bootstrapping" in seen
    assert b"Traceback" not in seen
    assert b"\x1b[?25h" in seen  # the cursor is back
    assert sorted(path.name for path in folder.rglob("*")) == ["scratch", "small.csv"]


def test_a_bug_is_not_mistaken_for_a_failed_requirement():
    program = "import fourfold, fourfold.cli; fourfold.evaluate = lambda *a, **k: 1 / 0; fourfold.cli.main()"
    done = finished([sys.executable, "-c", program, *EVALUATE[3:]])
    assert done.returncode == 70
    assert "ZeroDivisionError" in done.stderr


def with_evaluate(body):
    """The command, where `evaluate` first runs these lines."""
    lines = ["import signal, time, warnings, fourfold, fourfold.cli", "real = fourfold.evaluate"]
    lines += ["def patched(*a, **k):", *(f"    {line}" for line in body), "    return real(*a, **k)"]
    lines += ["fourfold.evaluate = patched", "fourfold.cli.main()"]
    return finished([sys.executable, "-c", "\n".join(lines), *EVALUATE[3:]])


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
@pytest.mark.parametrize(
    "body",
    [
        ["try: {}", "except BaseException: raise ImportError from None"],
        ["try: {}", "except BaseException: raise fourfold.InputError('damaged') from None"],
        ["type('Doomed', (), dict(__del__=lambda _: {}))()", "for _ in range(3000): time.sleep(0.1)"],
    ],
    ids=["as a bug", "as bad input", "in a finalizer"],
)
def test_a_signal_ends_the_run_whatever_a_library_makes_of_it(body, name, status, ctrl_c):
    done = with_evaluate([line.format(f"signal.raise_signal(signal.{name})") for line in body])
    assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


def test_only_our_own_warnings_are_shown():
    done = with_evaluate(
        ["warnings.warn('theirs', FutureWarning)", "warnings.warn('ours', fourfold.InputWarning)"]
    )
    assert (done.returncode, done.stderr) == (0, "Warning: ours\n")


def test_matplotlib_neither_warns_nor_logs(folder):
    (folder / "small.csv").write_text(SMALL.replace("north", "\N{ANATOLIAN HIEROGLYPH A001}"), "utf-8")
    (folder / "matplotlibrc").write_text("no.such.key: 1\n")
    done = finished(
        [*EVALUATE, "--by", "site", "--plot", "slices.png"],
        env=ENVIRONMENT | {"MPLCONFIGDIR": "cache", "MPL_IGNORE_SYSTEM_FONTS": "1"},
    )
    assert done.stderr.splitlines() == [
        "Warning: Some names are drawn as boxes. Install a font for them, such as Noto Sans CJK.",
        "Wrote slices.png",
    ]
