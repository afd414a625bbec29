"""The `fourfold` command."""

import gc

import click

from fourfold.cli import commands
from fourfold.cli.parsing import ClickCommand, Command
from fourfold.cli.running import run
from fourfold.version import __version__

_COMMANDS: dict[str, type[Command]] = {
    "evaluate": commands.Evaluate,
    "compare": commands.Compare,
    "leaderboard": commands.Rank,
    "threshold": commands.ChooseThreshold,
    "find-slices": commands.FindSlices,
    "gains": commands.TabulateGains,
    "plan": commands.PlanSize,
    "sample": commands.ChooseRows,
    "table": commands.EvaluateCounts,
    "summarize": commands.Summarize,
    "merge": commands.Merge,
}


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrder,
    commands=[ClickCommand(name, command) for name, command in _COMMANDS.items()],
    epilog="Start with: fourfold evaluate predictions.csv\n\n"
    "Exit status: 0 done, 1 a requirement failed, 2 bad input or usage.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="fourfold %(version)s")
def app() -> None:
    """How good is a classifier, really? Exact metrics with honest error bars."""


def main() -> None:
    # Searching the libraries for garbage, as they load and again at exit, is much of a short run.
    gc.freeze()
    gc.set_threshold(100_000)
    run(app)
