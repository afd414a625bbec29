"""Opens a saved summary."""

from fourfold.output import AnyPath
from fourfold.results.wrapping import Summary, wrap
from fourfold.summaries.saved.files import read


def load(path: AnyPath) -> Summary:
    """Read a summary that `save()` or `fourfold summarize` wrote to `path`. Nothing in it is run as code."""
    saved = read(path)
    return wrap(saved.core, saved.average, saved.set_aside)
