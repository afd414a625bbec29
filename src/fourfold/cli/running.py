"""What every command shares: its streams, its progress bar, and how it ends."""

from __future__ import annotations

import _thread
import errno
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import IO

import click

from fourfold import errors, progress
from fourfold.errors import InputError, on_command_line
from fourfold.views.document import printable

REQUIREMENT_FAILED, BAD_INPUT = 1, 2
# Python's own status for an uncaught error is 1, which CI would take for a failed requirement.
INTERNAL_ERROR = 70
# Work that ends sooner than this shows no progress, and never loads the code that draws it.
PATIENCE_SECONDS = 0.7
_ENDING_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGBREAK")
    if hasattr(signal, name)
]
# Libraries turn a signal's exception into errors of their own, so only this says why a run ended.
_received: list[int] = []


def run(app: click.Command) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # nohup has SIGHUP ignored.
    handled = [number for number in _ENDING_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    try:
        sys.unraisablehook = _swallowed
        for number in handled:
            signal.signal(number, _leave)
        # On Windows, Click would expand a pattern of columns, such as 'p_*', into the names of files.
        app(prog_name="fourfold", windows_expand_args=False)
    except Exception as error:
        if not _received:
            sys.__excepthook__(type(error), error, error.__traceback__)
        tell("This is a bug in fourfold. Please report it, with the lines above.")
        sys.exit(INTERNAL_ERROR)
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
        if _received:
            sys.exit(128 + _received[0])


def _leave(number: int, _: FrameType | None) -> None:
    """By way of an exception, so that scratch files and drafts are removed."""
    _received.append(number)
    # A terminal that closes sends SIGHUP twice. Only Ctrl-C can cut the tidying short.
    if number == signal.SIGINT or not _received[1:]:
        sys.exit(128 + number)


def _swallowed(problem: sys.UnraisableHookArgs) -> None:
    """An exception goes no further than a finalizer, so a signal that came during one is taken again."""
    if not _received:
        sys.__unraisablehook__(problem)
    elif problem.exc_type is SystemExit:
        threading.Timer(0.01, _thread.interrupt_main).start()


def _warned(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    """Another library's warning is about its caller's code, which the user cannot change."""
    if category.__module__ == errors.__name__:
        tell(f"Warning: {message}")


@contextmanager
def as_command() -> Iterator[None]:
    """Messages name flags, and an InputError ends the run with its message and status 2."""
    on_command_line.set(True)
    if sys.stderr is not None and sys.stderr.isatty():
        progress.listener.set(_Bar())
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _warned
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
        _hide_progress()


def tell(message: str) -> None:
    """Say something that is no result, on stderr."""
    _write(sys.stderr, "\n".join(map(printable, message.split("\n"))) + "\n")


def tell_notes(notes: Iterable[str]) -> None:
    for note in notes:
        tell(f"Note: {note}")


def emit(text: str) -> None:
    """Print a result, on stdout."""
    _write(sys.stdout, text)


def _write(stream: IO[str] | None, text: str) -> None:
    _hide_progress()
    if stream is None or _received:
        return
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has seen enough, such as `head`, changes neither the files nor the exit status.
        # Windows calls a closed pipe an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL) and stream is sys.stdout:
            raise InputError(f"Cannot write the result: {error.strerror}.") from error


class _Bar:
    """Shows how far long work is: on stderr, and only on a terminal."""

    def __init__(self) -> None:
        self._doing, self._is_over = "", threading.Event()
        self._drawing: threading.Thread | None = None

    def __call__(self, doing: str, fraction: float | None) -> None:
        self._doing = printable(doing) + ("" if fraction is None else f" {fraction:.0%}")
        if self._drawing is None:
            self._is_over.clear()
            self._drawing = threading.Thread(target=self._draw, daemon=True)
            self._drawing.start()

    def _draw(self) -> None:
        if self._is_over.wait(PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        console = Console(stderr=True, color_system=None)
        with Progress(
            *columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as bar:
            task = bar.add_task(self._doing, total=None)
            while not self._is_over.wait(0.1):
                bar.update(task, description=self._doing)

    def hide(self) -> None:
        self._is_over.set()
        if self._drawing is not None:
            self._drawing.join()
        self._drawing = None


def _hide_progress() -> None:
    """Clear the line for other output. The bar comes back if work goes on."""
    if isinstance(bar := progress.listener.get(), _Bar):
        bar.hide()
