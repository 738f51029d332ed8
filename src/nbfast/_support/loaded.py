"""Finds names in other packages without importing those."""

import sys
from typing import Any


def loaded(module: str, name: str, default: Any = None) -> Any:
    """`default` if the module is not imported, or another thread is half way through it."""
    found = sys.modules.get(module)
    return default if found is None else getattr(found, name, default)
