"""What every command shares: its streams, its progress bar, and how it ends."""

from __future__ import annotations

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import IO

import click

from fourfold.cli.progress_bar import hide_progress, progress_bar
from fourfold.errors import InputError, on_command_line
from fourfold.views.document import printable

REQUIREMENT_FAILED, BAD_INPUT = 1, 2
# Python's own status for an uncaught error is 1, which CI would take for a failed requirement.
INTERNAL_ERROR = 70
_ENDING_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGBREAK")
    if hasattr(signal, name)
]


def run(app: click.Command) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in _ENDING_SIGNALS:
        # nohup has SIGHUP ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _leave)
    try:
        # On Windows, Click would expand a pattern of columns, such as 'p_*', into the names of files.
        app(prog_name="fourfold", windows_expand_args=False)
    except Exception as error:
        sys.__excepthook__(type(error), error, error.__traceback__)
        tell("This is a bug in fourfold. Please report it, with the lines above.")
        sys.exit(INTERNAL_ERROR)


def _leave(number: int, _: FrameType | None) -> None:
    """By way of an exception, so that scratch files and drafts are removed."""
    # A terminal that closes sends SIGHUP twice.
    for each in _ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


@contextmanager
def as_command() -> Iterator[None]:
    """Messages name flags, and an InputError ends the run with its message and status 2."""
    token = on_command_line.set(True)
    try:
        with warnings.catch_warnings(), progress_bar():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            yield
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(BAD_INPUT)
    except MemoryError:
        tell("Error: The rows do not fit in memory. Give --memory-limit, such as --memory-limit 1GB.")
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        on_command_line.reset(token)


def tell(message: str) -> None:
    """Say something that is no result, on stderr."""
    _write(sys.stderr, "\n".join(map(printable, message.split("\n"))) + "\n")


def emit(text: str) -> None:
    """Print a result, on stdout."""
    _write(sys.stdout, text if text.endswith("\n") else text + "\n")


def _write(stream: IO[str] | None, text: str) -> None:
    hide_progress()
    if stream is None:
        return
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has seen enough, such as `head`, changes neither the files nor the exit status.
        if not isinstance(error, BrokenPipeError) and stream is sys.stdout:
            raise InputError(f"Cannot write the result: {error.strerror}.") from error
