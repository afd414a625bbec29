"""The `fourfold` command. Each command loads what it needs when it runs, so that start-up stays short."""

import gc

import click

from fourfold.cli.commands import command
from fourfold.cli.compare import COMPARE_EXAMPLES, compare
from fourfold.cli.evaluate import EVALUATE_EXAMPLES, evaluate
from fourfold.cli.find_slices import FIND_SLICES_EXAMPLES, find_slices
from fourfold.cli.leaderboard import LEADERBOARD_EXAMPLES, leaderboard
from fourfold.cli.plan import PLAN_EXAMPLES, plan
from fourfold.cli.running import run
from fourfold.cli.summaries import MERGE_EXAMPLES, SUMMARIZE_EXAMPLES, merge, summarize
from fourfold.cli.table import TABLE_EXAMPLES, table
from fourfold.cli.threshold import THRESHOLD_EXAMPLES, threshold
from fourfold.version import __version__


@click.group(
    epilog="Start with: fourfold evaluate predictions.csv\n\n"
    "Exit status: 0 done, 1 a requirement failed, 2 bad input or usage.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="fourfold %(version)s")
def app() -> None:
    """How good is a classifier, really? Exact metrics with honest error bars."""


app.add_command(command(evaluate, EVALUATE_EXAMPLES))
app.add_command(command(compare, COMPARE_EXAMPLES))
app.add_command(command(find_slices, FIND_SLICES_EXAMPLES))
app.add_command(command(leaderboard, LEADERBOARD_EXAMPLES))
app.add_command(command(threshold, THRESHOLD_EXAMPLES))
app.add_command(command(plan, PLAN_EXAMPLES))
app.add_command(command(table, TABLE_EXAMPLES))
app.add_command(command(summarize, SUMMARIZE_EXAMPLES))
app.add_command(command(merge, MERGE_EXAMPLES))


def main() -> None:
    # Searching the libraries for garbage, as they load and again at exit, is much of a short run.
    gc.freeze()
    gc.set_threshold(100_000)
    run(app)
