"""Compiled loops, in a folder for each stage. What all the stages share is beside this file.

Each ``.pyx`` is one extension, and a ``.pxi`` is a part of one of them. A ``.pxd`` holds structs
and inline code that several share, and ``simd/`` the vector inner loops.

No extension cimports another, because that would compile the package's name in and break
vendoring. They hand each other structs in capsules.
"""

import importlib
import os
import sys

# setup.py puts Cython's own support code in one more extension, which the others import by its bare
# name. That name changes with the build. A host that compiles the sources has no such extension.
for _name in {file.partition(".")[0] for file in os.listdir(__path__[0])}:
    if _name.startswith("_nbfast_") and _name.endswith("_shared"):
        sys.modules.setdefault(_name, importlib.import_module(f".{_name}", __name__))
