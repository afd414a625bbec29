"""The `fourfold` command. Each command loads what it needs when it runs, so that start-up stays short."""

from typing import Annotated

import typer

from fourfold.cli.compare import COMPARE_EXAMPLES, compare
from fourfold.cli.evaluate import EVALUATE_EXAMPLES, evaluate
from fourfold.cli.running import command, run
from fourfold.version import __version__

app = typer.Typer(
    help="How good is a classifier, really? Exact metrics with honest error bars.",
    epilog="Start with: fourfold evaluate predictions.csv\n\n"
    "Exit status: 0 done, 1 a requirement failed, 2 bad input or usage.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(epilog=EVALUATE_EXAMPLES)(command(evaluate))
app.command(epilog=COMPARE_EXAMPLES)(command(compare))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fourfold {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run(app)
