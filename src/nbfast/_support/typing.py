"""Names for types, by their role, and the name of the package."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Scalar: TypeAlias = str | bool | int | float
"""A label, a level or a column's name."""
Key: TypeAlias = tuple[int, ...]
"""The positions of the columns that a term reads."""
Lanes: TypeAlias = tuple[int, ...]
"""For each class in sorted order, where its counts are kept. See `Classes`."""
Tree: TypeAlias = dict[str, Any]
"""Plain values and arrays, as the model file holds them."""

PACKAGE = __name__.removesuffix("._support.typing")
"""The public classes' __module__: pickles name it, and must outlast a private file's move."""
