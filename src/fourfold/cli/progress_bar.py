"""Shows how far long work is: on stderr, and only on a terminal."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fourfold import progress
from fourfold.views.document import printable

if TYPE_CHECKING:
    from rich.progress import Progress

# Work that ends sooner than this shows nothing, and never loads the code that draws.
PATIENCE_SECONDS = 0.7


class _Bar:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._display: Progress | None = None
        self._state: tuple[str, float | None] = ("", None)

    def __call__(self, doing: str, fraction: float | None) -> None:
        with self._lock:
            self._state = printable(doing), fraction
            if self._timer is None:
                self._timer = threading.Timer(PATIENCE_SECONDS, self._show)
                self._timer.daemon = True
                self._timer.start()
            self._update()

    def _show(self) -> None:
        from rich import progress as parts

        from fourfold.views.terminal import console_for

        with self._lock:
            if self._timer is threading.current_thread():
                self._display = parts.Progress(
                    parts.SpinnerColumn(style="none"),
                    parts.TextColumn("{task.description}", markup=False),
                    parts.TextColumn("{task.fields[done]}"),
                    parts.TimeElapsedColumn(),
                    console=console_for(sys.stderr),
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._display.add_task("", total=None, done="")
                self._update()
                self._display.start()

    def _update(self) -> None:
        if self._display is not None:
            doing, fraction = self._state
            done = "" if fraction is None else f"{fraction:.0%}"
            self._display.update(self._display.task_ids[0], description=doing, done=done)

    def hide(self) -> None:
        with self._lock:
            if self._timer is not None:
                self._timer.cancel()
            if self._display is not None:
                self._display.stop()
            self._timer = self._display = None


@contextmanager
def progress_bar() -> Iterator[None]:
    if sys.stderr is None or not sys.stderr.isatty():
        yield
        return
    token = progress.listener.set(_Bar())
    try:
        yield
    finally:
        hide_progress()
        progress.listener.reset(token)


def hide_progress() -> None:
    """Clear the line for other output. The bar comes back if work goes on."""
    if isinstance(bar := progress.listener.get(), _Bar):
        bar.hide()
