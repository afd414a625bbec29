"""Names for the types that annotations share."""

from collections.abc import Hashable
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, DType]
# A list, NumPy array, pandas, Polars or Arrow column, or CPU tensor; with data=, a column's name.
Values: TypeAlias = Any

# A class, or a slice's value: text, a number or a boolean
Label: TypeAlias = Hashable
