"""The commands that save summaries: `summarize` and `merge`."""

from typing import TYPE_CHECKING

import fourfold
from fourfold import progress
from fourfold.cli.commands import OUTPUT, Command, flag
from fourfold.cli.flags import Columns, Rows, expanded
from fourfold.cli.running import tell, tell_notes
from fourfold.errors import InputError, counted
from fourfold.output import SUMMARY_FILE, check_outputs

if TYPE_CHECKING:
    from fourfold.results.wrapping import Summary


class _Saving(Command):
    output: str = flag(OUTPUT, "FILE", "The summary to write, such as day.ffs.", names=("--output", "-o"))

    def check(self) -> None:
        check_outputs([(self.output, SUMMARY_FILE)], self.paths())

    def save(self, summary: "Summary") -> None:
        summary.save(self.output)
        tell(f"Wrote {self.output}: a summary of {counted(summary.rows, 'row')}")


class Summarize(Columns, Rows, _Saving):
    """Save a summary of rows, to merge and evaluate later.

    FILE is any table that `fourfold evaluate` reads. A summary is of scores or of predicted labels.
    """

    examples = """
    fourfold summarize monday.csv -o monday.ffs
    fourfold summarize shard.parquet --label fraud --score model --cluster user -o shard.ffs
    """
    common = "y_true y_score y_pred positive output"
    without = "threshold"

    def execute(self) -> None:
        from fourfold.functions.of_labels import confusion_of
        from fourfold.functions.of_scores import ranking_of
        from fourfold.measure.backends import load_all
        from fourfold.options import Options
        from fourfold.reading.inputs import Model
        from fourfold.reading.problem import BY_SUMMARY

        if self.y_score and self.y_pred and not self.needs_predictions:
            raise InputError("A summary is of --score or of --prediction. Make a summary of each.")
        with self.opened() as table:
            truth, predicted, scores, _ = self.one_model(table).values()
            if predicted and scores and not self.needs_predictions:
                predicted = None
                tell("Using the scores. For a summary of the predicted labels, give --prediction.")
            options, models = Options(**self.options(table)), [Model("", predicted, scores)]
            if options.flatten and options.cluster is None:
                raise InputError(
                    "With --flatten, a summary needs --cluster, an ID for each sequence or image. "
                    "Their numbers in this file would clash with those in the next."
                )
            instead = "Summarize fewer at a time and merge the summaries"
            inputs = load_all("Making a summary", truth, models, options, instead, BY_SUMMARY)
        progress.listener.get()("Summarizing", None)
        summary = (confusion_of if scores is None else ranking_of)(inputs)
        tell_notes(inputs.notes)
        self.save(summary)


class Merge(_Saving):
    """Merge saved summaries into one.

    SUMMARY is a file from `fourfold summarize`, or a folder or pattern of them.
    """

    examples = """
    fourfold merge monday.ffs tuesday.ffs -o both.ffs
    fourfold merge 'days/*.ffs' -o month.ffs
    """

    files: list[str] = flag(None, "SUMMARY...")

    def paths(self) -> list[str]:
        return expanded(self.files)

    def execute(self) -> None:
        progress.listener.get()("Merging", None)
        self.save(fourfold.merge(self.files))
