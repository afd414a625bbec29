"""Names for the array types that annotations share."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
# A list, NumPy array, pandas, Polars or Arrow column, or CPU tensor; with data=, a column's name.
Values: TypeAlias = Any
