"""The `fourfold` command. Each command loads what it needs when it runs, so that start-up stays short."""

import gc

import click

from fourfold.cli.commands import OrderedGroup, command
from fourfold.cli.compare import COMPARE_EXAMPLES, compare
from fourfold.cli.evaluate import EVALUATE_EXAMPLES, TABLE_EXAMPLES, evaluate, table
from fourfold.cli.find_slices import FIND_SLICES_EXAMPLES, find_slices
from fourfold.cli.gains import GAINS_EXAMPLES, gains
from fourfold.cli.leaderboard import LEADERBOARD_EXAMPLES, leaderboard
from fourfold.cli.plan import PLAN_EXAMPLES, plan
from fourfold.cli.running import run
from fourfold.cli.sample import SAMPLE_EXAMPLES, sample
from fourfold.cli.summaries import MERGE_EXAMPLES, SUMMARIZE_EXAMPLES, merge, summarize
from fourfold.cli.threshold import THRESHOLD_EXAMPLES, threshold
from fourfold.version import __version__


@click.group(
    cls=OrderedGroup,
    epilog="Start with: fourfold evaluate predictions.csv\n\n"
    "Exit status: 0 done, 1 a requirement failed, 2 bad input or usage.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="fourfold %(version)s")
def app() -> None:
    """How good is a classifier, really? Exact metrics with honest error bars."""


_MODEL = "--label --score --prediction --positive"
_REPORT = "--metric --by --cluster --format --html --require"
# A typed table has no scores, queries, slices or classes to average.
_NOT_OF_A_TABLE = "--average --k --weight-by --skip-empty-queries --max-fpr --require-each-slice"

for _command in (
    command(evaluate, EVALUATE_EXAMPLES, f"{_MODEL} --threshold {_REPORT}"),
    command(compare, COMPARE_EXAMPLES, f"{_MODEL} --threshold {_REPORT}"),
    command(leaderboard, LEADERBOARD_EXAMPLES, f"{_MODEL} --metric --join --on --format --html"),
    command(threshold, THRESHOLD_EXAMPLES, without="--abstain --background"),
    command(
        find_slices,
        FIND_SLICES_EXAMPLES,
        f"{_MODEL} --features --metric --format --html",
        "--entities --strict",
    ),
    command(gains, GAINS_EXAMPLES, without="--abstain --background"),
    command(plan, PLAN_EXAMPLES),
    command(sample, SAMPLE_EXAMPLES, without="--label-separator --fold-case"),
    command(table, TABLE_EXAMPLES, without=_NOT_OF_A_TABLE),
    command(summarize, SUMMARIZE_EXAMPLES, f"{_MODEL} --output"),
    command(merge, MERGE_EXAMPLES),
):
    app.add_command(_command)


def main() -> None:
    # Searching the libraries for garbage, as they load and again at exit, is much of a short run.
    gc.freeze()
    gc.set_threshold(100_000)
    run(app)
