"""The compiled loops that the core does not need, in a folder for each stage.

They are arranged like the core's kernels, whose structs and inline code they share.
"""

from ..core import _kernels  # noqa: F401, since importing it loads Cython's shared support code
