"""Shows results. A view sees plain data only, so it cannot compute.

Each loads on first use, since most results are only read for their numbers.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["contents", "document", "html", "methods", "plots", "schema", "text", "tidy"]

if TYPE_CHECKING:
    from fourfold.views import contents, document, html, methods, plots, schema, text, tidy
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
