"""Makes a Click command from a class whose attributes describe its flags.

Typer does the like, but it has no shared groups of flags, and loading it adds half to a short run.
"""

import inspect
import shlex
from collections.abc import Callable
from contextvars import copy_context
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import click

from fourfold.cli.running import as_command
from fourfold.errors import InputError, flag_of, shown

# The shared headings of the help, which follow a command's own
COLUMNS, ROWS, METRICS, INTERVALS = "Columns", "What the rows mean", "Metrics", "Intervals"
OUTPUT, GAPS, WRONG_ROWS, READING = "Output", "Gaps between slices", "Wrong rows", "Reading files"
_SHARED = (COLUMNS, ROWS, METRICS, INTERVALS, OUTPUT, GAPS, WRONG_ROWS, READING, "Help")


class Flag(NamedTuple):
    heading: str | None  # None for the arguments that have no flag
    metavar: str | None
    help: str = ""
    read: Callable[[Any], object] | None = None  # turns what was typed into what the library takes
    names: tuple[str, ...] = ()


# For `name: type = flag(...)`. A list is repeatable, a bool is a switch, and a Literal is a choice. Any other type
# is required, unless it allows None.
flag: Callable[..., Any] = Flag


class Command:
    """A command inherits from the groups of flags that it takes. Its docstring is its help."""

    examples = ""
    common = ""  # the flags that come first in the help
    without = ""  # those of its groups that do not apply

    def __init__(self, name: str, typed: dict[str, Any]) -> None:
        self.name = name
        # The values of each flag that was given, in the order of first use. A switch has True.
        self.typed = {name: values for name, values in typed.items() if values}
        self.flags: dict[str, Flag] = {}
        for name, kind in get_type_hints(type(self)).items():
            self.flags[name], values = getattr(self, name), typed.get(name, ())
            if kind is bool or get_origin(kind) is list:
                setattr(self, name, bool(values) if kind is bool else list(values))
            elif len({*values}) > 1:
                raise InputError(f"{flag_of(name)} takes one value, but is given more than once.")
            else:
                setattr(self, name, next(iter(values), None))

    def given(self, *headings: str) -> dict[str, Any]:
        """The flags under these headings that were typed, as the library takes them."""
        flags = {name: self.flags[name] for name in self.typed if self.flags[name].heading in headings}
        return {
            name: each.read(getattr(self, name)) if each.read else getattr(self, name)
            for name, each in flags.items()
        }

    def line_with(self, values: dict[str, list[str]]) -> str:
        """The command as it was typed, but with these values for some flags."""
        arguments, flags = list[str](), list[str]()
        for name, typed in (self.typed | values).items():
            if (own := self.flags[name]).heading is None:
                arguments += typed
            else:
                flag = (*own.names, flag_of(name))[0]
                flags += [flag] if typed is True else [word for each in typed for word in (flag, str(each))]
        return shlex.join(["fourfold", self.name, *arguments, *flags])

    def paths(self) -> list[str]:
        """Every file that will be read."""
        return []

    def check(self) -> None:
        """Each group refuses what it can before any work."""

    def execute(self) -> None:
        raise NotImplementedError


class ClickCommand(click.Command):
    def __init__(self, name: str, command: type[Command]) -> None:
        self._class = command
        params = [
            _parameter(name, kind, getattr(command, name))
            for name, kind in get_type_hints(command).items()
            if name not in command.without.split()
        ]
        super().__init__(name, params=params, help=inspect.getdoc(command))

    def invoke(self, ctx: click.Context) -> None:
        def execute() -> None:
            with as_command():
                command = self._class(str(self.name), ctx.params)
                command.check()
                command.execute()

        copy_context().run(execute)  # so that whatever it sets ends with it

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = {str(each.name): each for each in self.get_params(ctx) if isinstance(each, click.Option)}
        panels = {"Most used": [options.pop(name) for name in self._class.common.split()]}
        for name, each in options.items():
            heading = getattr(self._class, name).heading if each in self.params else "Help"
            panels.setdefault(heading, []).append(each)
        for heading in [*(each for each in panels if each not in _SHARED), *_SHARED]:
            if records := [*filter(None, (each.get_help_record(ctx) for each in panels.get(heading, ())))]:
                with formatter.section(heading):
                    formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        # Never wrapped, so that each can be copied.
        examples = self._class.examples.strip().splitlines()
        formatter.write("\nExamples:\n" + "".join(f"  {line.strip()}\n" for line in examples))


def _parameter(name: str, kind: Any, flag: Flag) -> click.Parameter:
    if flag.heading is None:
        return click.Argument([name], nargs=-1, required=True, metavar=flag.metavar)
    names = (name, *(flag.names or [flag_of(name)]))
    if kind is bool:
        return click.Option(names, is_flag=True, help=flag.help)
    if is_optional := get_origin(kind) in (Union, UnionType, list):
        (kind,) = {*get_args(kind)} - {NoneType}
    kind = click.Choice(get_args(kind)) if get_origin(kind) is Literal else kind
    return click.Option(
        names, type=kind, multiple=True, required=not is_optional, metavar=flag.metavar, help=flag.help
    )


def number(text: str) -> float:
    """A whole number that a float would round stays an int, for a threshold among int64 scores."""
    rounded = float(text)
    return int(text) if text.removeprefix("-").isdecimal() and 2**53 <= abs(rounded) <= 2**64 else rounded


def one_or_named(name: str, typed: list[str], read: Callable[[str], object] = str) -> Any:
    """Of a flag that takes one VALUE, or NAME=VALUE any number of times."""
    pairs = [entry.rpartition("=") for entry in dict.fromkeys(typed)]
    try:
        found = {key: read(value) for key, _, value in pairs}
    except ValueError:
        raise InputError(f"{name} takes a number or NAME=number, not {shown(' '.join(typed))}.") from None
    if len(found) < len(pairs) or ("" in found and len(found) > 1):
        raise InputError(
            f"{name} takes one value, but is given more than once. To give several, name each: NAME=VALUE."
        )
    return found.get("", found or None)


def one_or_many(names: list[str]) -> str | list[str] | None:
    return names[0] if len(names) == 1 else names or None


def comma_lists(values: list[str]) -> list[str]:
    entries = [entry.strip() for value in values for entry in value.split(",")]
    if "" in entries:
        raise InputError(f"The list {shown(' '.join(values))} has an empty entry. Remove the stray comma.")
    return entries
