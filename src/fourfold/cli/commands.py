"""Makes a Click command from a function whose annotations describe its flags.

Typer does the like, but it has no shared groups of flags, and loading it adds half to a short run.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import click

from fourfold.cli.running import as_command


class Flag(NamedTuple):
    panel: str | None  # its heading in the help; None for the arguments that have no flag
    metavar: str | None
    help: str
    names: tuple[str, ...] = ()


def flag(panel: str | None, metavar: str | None, help: str, *names: str) -> Flag:
    """For `Annotated[type, flag(...)]`. A list is repeatable, a bool is a switch, a Literal is a choice."""
    return Flag(panel, metavar, help, names)


def command(
    function: Callable[..., None], examples: str, common: str = "", without: str = ""
) -> click.Command:
    """A parameter whose type is a dataclass is a group of flags: each of its fields becomes one.

    The flags in `common` come first in the help. Those in `without` are of a group, but do not apply here.
    """
    groups: dict[str, tuple[type, list[str]]] = {}
    flags: list[inspect.Parameter] = []
    for each in inspect.signature(function, eval_str=True).parameters.values():
        if isinstance(group := each.annotation, type) and dataclasses.is_dataclass(group):
            fields = inspect.signature(group, eval_str=True).parameters
            groups[each.name] = group, list(fields)
            flags += fields.values()
        else:
            flags.append(each)

    def callback(**given: Any) -> None:
        grouped = {
            name: group(**{field: given.pop(field) for field in fields if field in given})
            for name, (group, fields) in groups.items()
        }
        with as_command():
            function(**given, **grouped)

    params = [each for each in map(_parameter, flags) if each.opts[-1] not in without.split()]
    return _Command(
        common.split(),
        function.__name__.replace("_", "-"),
        callback=callback,
        params=params,
        help=function.__doc__,
        epilog=examples,
    )


def _parameter(parameter: inspect.Parameter) -> click.Parameter:
    kind, (panel, metavar, help, names) = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    is_list, default = get_origin(kind) is list, parameter.default
    kind = get_args(kind)[0] if is_list else kind
    kind = (
        click.Choice(get_args(kind)) if get_origin(kind) is Literal else _Number() if kind is float else kind
    )

    def value(_: click.Context, __: click.Parameter, given: tuple[Any, ...]) -> Any:
        if not given:
            return default
        if not is_list and len(set(given)) > 1:
            raise click.BadParameter("it takes one value, but is given more than once.")
        return list(given) if is_list else given[0]

    required = default is parameter.empty
    if panel is None:
        return click.Argument([parameter.name], nargs=-1, required=required, metavar=metavar, callback=value)
    names = (parameter.name, *(names or ["--" + parameter.name.replace("_", "-")]))
    if kind is bool:
        return _Option(panel, names, is_flag=True, help=help)
    help += "" if required or default is None else f" Default: {default}."
    return _Option(
        panel, names, type=kind, multiple=True, required=required, metavar=metavar, help=help, callback=value
    )


def number(text: str) -> float:
    """A whole number that a float would round stays an int, for a threshold among int64 scores."""
    rounded = float(text)
    return int(text) if text.removeprefix("-").isdecimal() and 2**53 <= abs(rounded) <= 2**64 else rounded


class _Number(click.types.FloatParamType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        super().convert(value, param, ctx)
        return number(str(value))


class _Option(click.Option):
    def __init__(self, panel: str, names: tuple[str, ...], **settings: Any) -> None:
        super().__init__(names, **settings)
        self.panel = panel


class OrderedGroup(click.Group):
    """Lists its commands in the order in which they were added."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


class _Command(click.Command):
    def __init__(self, common: list[str], name: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.common = common

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        by_flag = {name: each for each in options for name in each.opts}
        common = [by_flag[name] for name in self.common]
        panels: dict[str, list[tuple[str, str]]] = {}
        for each in dict.fromkeys([*common, *options]):
            if record := each.get_help_record(ctx):
                panel = "Most used" if each in common else getattr(each, "panel", "Help")
                panels.setdefault(panel, []).append(record)
        for panel, records in panels.items():
            with formatter.section(panel):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.epilog:
            # Never wrapped, so that each can be copied.
            examples = self.epilog.strip().splitlines()
            formatter.write("\nExamples:\n" + "".join(f"  {line}\n" for line in examples))
