"""Writes files whole or not at all, and never over an input."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fourfold.errors import InputError

AnyPath = str | os.PathLike[str]

# These may lead to an ordinary file, which the shell holds open.
_OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a draft beside `path`, with the same suffix, which takes its place if the block succeeds."""
    target = _checked(path)
    try:
        if _is_stream(target) or str(target).startswith(_OPEN_FILES):
            yield target
            return
        target = Path(os.path.realpath(target))
        draft = target.with_name(f".fourfold-{os.urandom(6).hex()}{Path(path).suffix[:16]}")
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        except InputError as error:
            # Whatever wrote the draft knows it only by its hidden name.
            raise InputError(str(error).replace(str(draft), os.fspath(path))) from error.__cause__
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error


def write_whole(path: AnyPath, content: str | bytes) -> None:
    """Text is written as UTF-8."""
    # A draft is new, so appending matters only to a stream, which must keep what it has.
    with replacing(path) as draft, draft.open("ab") as file:
        file.write(content.encode(errors="replace") if isinstance(content, str) else content)


def check_outputs(outputs: Iterable[AnyPath], inputs: Iterable[AnyPath] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or is an input or another output.

    `inputs` are files, not patterns; "-" is standard input.
    """
    taken = {identity(0 if path == "-" else path): "an input" for path in inputs}
    for path in outputs:
        target = _checked(path)
        if _is_stream(target):
            continue
        if role := taken.get(key := identity(target)):
            raise InputError(
                f"{os.fspath(path)} is also {role}, and would be overwritten. Choose another name."
            )
        taken[key] = "another output"


def _checked(path: AnyPath) -> Path:
    name = os.fspath(path)
    if name in ("", "-"):
        raise InputError(f"An output needs a file name, not {name!r}.")
    target = Path(os.path.expanduser(name))
    if name.endswith(("/", os.sep)) or os.path.isdir(target):
        raise InputError(f"Cannot write {name}: it is a folder. Name a file in it.")
    if not os.path.isdir(target.parent):
        raise InputError(f"Cannot write {name}: there is no folder {target.parent}. Create it first.")
    if os.path.islink(os.path.realpath(target)):
        raise InputError(f"Cannot write {name}: it is a link that leads back to itself.")
    if not os.access(target if os.path.exists(target) else target.parent, os.W_OK):
        raise InputError(f"Cannot write {name}: permission denied.")
    return target


def _is_stream(path: Path) -> bool:
    """A pipe or device, such as /dev/null, is written to but never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def identity(file: AnyPath | int) -> object:
    """The same for every name of one file, hard and symbolic links included."""
    with suppress(OSError):
        status = os.stat(file)
        return status.st_dev, status.st_ino
    return file if isinstance(file, int) else os.path.realpath(file)
